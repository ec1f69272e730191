"""Replacing person ids with keyed hashes."""

import hmac
import logging
import re

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean import roles
from respcli.ingest.clean.numbers import by_distinct
from respcli.ingest.clean.rows import as_text
from respcli.tables.responses import ROLES
from respcli.wording import listing

log = logging.getLogger(__name__)

MIN_KEY_BYTES = 16
#: 80 bits: among ten million persons, two share a pseudonym with odds of 4 in 10^11.
_DIGITS = 20
_PERSONAL = re.compile(
    r"(first|last|given|family|full|middle|sur|student|candidate)?name|e?mail(address)?"
    r"|ip(address)?|(tele)?phone(number)?|address|(id|student|candidate)number|sisid|login"
    r"|dob|dateofbirth|birthdate"
)


def checked_key(key: bytes) -> bytes:
    """Return the key without the line end that editors add, if it is long enough."""
    key = key.rstrip(b"\r\n")
    if len(key) < MIN_KEY_BYTES:
        raise InputError(
            f"the pseudonym key has under {MIN_KEY_BYTES} bytes, so it could be guessed. "
            "Make one with `openssl rand -hex 32 > FILE`."
        )
    return key


def pseudonymize(responses: pl.DataFrame, key: bytes) -> pl.DataFrame:
    """Replace each id with its HMAC-SHA-256, and drop the columns that would give it away."""

    def hashed(ids: pl.Series) -> pl.Series:
        digests = [hmac.digest(key, each.encode(), "sha256").hex()[:_DIGITS] for each in ids]
        return pl.Series(digests, dtype=pl.String)

    persons = responses["person"]
    telling = [c.name for c in responses if c.name not in ROLES and _identifies(c, persons)]
    if telling:
        log.warning("Left out columns that identify persons: %s.", listing(telling, 20))
    return responses.drop(telling).with_columns(by_distinct(persons, hashed))


def _identifies(column: pl.Series, persons: pl.Series) -> bool:
    """Whether a column is personal by its name, repeats the id, or is text unique to a person."""
    if _PERSONAL.fullmatch(roles.plain(column.name)) or roles.is_usual(column.name, "person"):
        return True
    if not (column.dtype == pl.String or column.dtype.is_numeric()):
        return False
    pairs = pl.DataFrame({"person": persons, "value": column}).drop_nulls().unique()
    if pairs.height and (as_text(pairs["value"]) == pairs["person"]).all():
        return True
    unshared = pairs["value"].n_unique() > 0.9 * pairs.height
    return column.dtype == pl.String and pairs["person"].n_unique() >= 10 and unshared
