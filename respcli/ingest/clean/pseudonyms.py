"""Replacing person ids with keyed hashes."""

import hmac
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean.rows import as_text, existing
from respcli.ingest.clean.working import ATTEMPT
from respcli.tables.files import read_bytes

MIN_KEY_BYTES = 16
#: 80 bits: among ten million persons, two share a pseudonym with odds of 4 in 10^11.
_DIGITS = 20
#: An id this short stands in a name such as "Week 12" by chance.
_BRIEF = 3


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


def without_ids(frames: Sequence[pl.DataFrame], key: bytes, from_files: bool) -> list[pl.DataFrame]:
    """Return the frames with pseudonyms for persons, and for assessments that could name one.

    An assessment could if its name holds a sitter's id, or if it is one person's file.
    """
    if "assessment" in frames[0].columns:
        name, person = pl.col("assessment"), pl.col("person").str.to_lowercase()
        alone = pl.len().over(name) == 1
        holds = name.str.to_lowercase().str.contains(person, literal=True)
        naming = (holds & (alone | (person.str.len_chars() > _BRIEF))) | (alone & from_files)
        sitters = pl.concat(frame.select(name, "person") for frame in frames).unique()
        names = sitters.filter(naming)["assessment"].unique()
        frames = [f.with_columns(name.replace(names, pseudonymize(names, key))) for f in frames]
    return [frame.with_columns(pseudonymize(frame["person"], key)) for frame in frames]


def counted_attempts(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    """Number each person's attempts from 1, unless they are counted so: "s123-2" holds an id."""
    written = as_text(frame[name])
    if written.str.contains(r"^\d\d?\+?$").all() and not written.equals(frame["person"]):
        return frame
    taker = existing(frame, "person", "assessment")
    return frame.with_columns(pl.col(ATTEMPT).rank("dense").over(taker).cast(pl.Int64).alias(name))


def pseudonymize(persons: pl.Series, key: bytes) -> pl.Series:
    """Return each id's HMAC-SHA-256."""
    ids = persons.drop_nulls().unique()
    digests = [hmac.digest(key, each.encode(), "sha256").hex()[:_DIGITS] for each in ids]
    return persons.replace(ids, pl.Series(digests, dtype=pl.String))
