"""A fingerprint of a frame's values, whatever the order of its rows and columns.

Each row is mixed into 64 bits, and the sorted row words go through SHA-256. The arithmetic
is spelt out because Polars' own hashes and text forms may change between its versions. It
tells inputs apart; it is no seal against someone who forges a row on purpose.
"""

import hashlib
import json

import numpy as np
import polars as pl

from respcli.tables.ids import unnamed

#: Rows mixed at a time: few enough for the working arrays to stay in the processor's cache.
_PIECE_ROWS = 32_768
_STEP = np.uint64(0x9E3779B97F4A7C15)
_NULL = np.uint64(0xFFF7A5A5A5A5A5A5)
_LOW_BYTES = np.array([2 ** (8 * size) - 1 for size in range(9)], dtype=np.uint64)


def digest(frame: pl.DataFrame) -> str:
    """Return the fingerprint as 64 hexadecimal digits."""
    names = sorted(frame.columns)
    columns = [unnamed(frame[name]) for name in names]
    rows = np.zeros(frame.height, dtype="<u8")
    for start in range(0, frame.height, _PIECE_ROWS):
        piece = rows[start : start + _PIECE_ROWS]
        for column in columns:
            piece[:] = _mix(piece + _words(column.slice(start, _PIECE_ROWS)))
    rows.sort()
    hasher = hashlib.sha256(json.dumps(names).encode())
    hasher.update(rows.data)
    return hasher.hexdigest()


def _mix(words: np.ndarray) -> np.ndarray:
    """Scramble 64-bit words one to one, with the SplitMix64 step (Steele et al. 2014)."""
    words = words + _STEP
    words ^= words >> np.uint64(30)
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words


def _words(values: pl.Series) -> np.ndarray:
    """Return one word for each value."""
    dtype = values.dtype
    if dtype.is_float():
        # Adding zero turns -0.0 into 0.0, and NaN has many bit patterns.
        floats = values.cast(pl.Float64).to_numpy() + 0.0
        words = np.where(np.isnan(floats), np.nan, floats).view(np.uint64)
    elif dtype.is_temporal() or dtype == pl.Boolean or (dtype.is_integer() and dtype != pl.Int128):
        integers = values.to_physical().cast(pl.Int64, wrap_numerical=True)
        words = integers.fill_null(0).to_numpy().view(np.uint64)
    elif dtype in (pl.String, pl.Categorical, pl.Enum):
        words = _text_words(values.cast(pl.String).fill_null(""))
    else:
        words = _text_words(pl.Series([repr(value) for value in values.to_list()]))
    return np.where(values.is_null().to_numpy(), _NULL, words) if values.has_nulls() else words


def _text_words(texts: pl.Series) -> np.ndarray:
    """Mix each text's UTF-8 eight bytes at a time, with their place and the text's length."""
    lengths = texts.str.len_bytes().to_numpy().astype(np.int64)
    data = texts.str.join("").cast(pl.Binary).item() + bytes(8)
    at_each_byte = np.ndarray(len(data) - 7, dtype="<u8", buffer=data, strides=(1,))
    starts = np.cumsum(lengths) - lengths

    def word(start: np.ndarray, length: np.ndarray, place: np.ndarray | int) -> np.ndarray:
        rest = length - 8 * place
        value = at_each_byte[start + 8 * place] & _LOW_BYTES[np.minimum(rest, 8)]
        return _mix(value + rest.astype(np.uint64) * _STEP)

    if lengths.max() <= 8:
        return word(starts, lengths, 0)
    counts = np.maximum((lengths + 7) // 8, 1)
    firsts = np.cumsum(counts) - counts
    places = np.arange(counts.sum()) - np.repeat(firsts, counts)
    words = word(np.repeat(starts, counts), np.repeat(lengths, counts), places)
    return np.add.reduceat(words, firsts)
