"""Replacing person ids with keyed hashes."""

import hmac
from pathlib import Path

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean.numbers import by_distinct
from respcli.tables.files import read_bytes

MIN_KEY_BYTES = 16
#: 80 bits: among ten million persons, two share a pseudonym with odds of 4 in 10^11.
_DIGITS = 20


def checked_key(given: bytes | Path) -> bytes:
    """Return the key without the line end that editors add, if it is long enough."""
    if isinstance(given, str):  # A file's name, taken for the key, would be easy to guess.
        raise InputError("give --pseudonymize-key as bytes, or as the Path of the key's file.")
    key = (given if isinstance(given, bytes) else read_bytes(given)).rstrip(b"\r\n")
    if len(key) < MIN_KEY_BYTES:
        raise InputError(
            f"the pseudonym key has under {MIN_KEY_BYTES} bytes, so it could be guessed. "
            "Make one with `openssl rand -hex 32 > FILE`."
        )
    return key


def pseudonymize(persons: pl.Series, key: bytes) -> pl.Series:
    """Return each id's HMAC-SHA-256."""

    def hashed(ids: pl.Series) -> pl.Series:
        digests = [hmac.digest(key, each.encode(), "sha256").hex()[:_DIGITS] for each in ids]
        return pl.Series(digests, dtype=pl.String)

    return by_distinct(persons, hashed)
