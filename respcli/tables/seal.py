"""A checksum of a whole Parquet file, where other readers pass over it and writers drop it.

Parquet's page checksums leave out the page headers and the footer, which holds the column
names and our facts, and Polars neither writes nor checks them. A checksum among the metadata
would outlive an edit in R, and call the edit damage. So the seal stands in the gap between
the data and the footer: readers reach both by their offsets, and never look there.
"""

import struct
import zlib

from respcli.errors import InputError

_MARK = b"respcli seal"
#: The mark, the file's length, and the CRC-32 of all its bytes but the seal's.
_SEAL = struct.Struct(f"<{len(_MARK)}sQI")
#: A Parquet file ends with its footer's length and "PAR1".
_ENDING = struct.Struct("<I4s")


def sealed(parquet: bytes) -> bytes:
    """Return a Parquet file with a seal before its footer."""
    view = memoryview(parquet)
    footer = len(view) - _ENDING.size - _ENDING.unpack(view[-_ENDING.size :])[0]
    seal = _SEAL.pack(_MARK, len(view) + _SEAL.size, zlib.crc32(view))
    return b"".join([view[:footer], seal, view[footer:]])


def check_seal(parquet: bytes, source: str) -> bool:
    """Refuse a file that changed after it was sealed, and tell whether it has a seal."""
    start = parquet.rfind(_MARK, 0, len(parquet) - _SEAL.size + len(_MARK))
    if start < 0 or len(parquet) < _SEAL.size:
        return False
    _, length, checksum = _SEAL.unpack_from(parquet, start)
    if length != len(parquet):  # Another program has appended rows, or the words are data.
        return False
    view = memoryview(parquet)
    if zlib.crc32(view[start + _SEAL.size :], zlib.crc32(view[:start])) != checksum:
        raise InputError(
            f"{source} is damaged: it no longer matches its checksum. "
            "Restore it from a copy, or make it again."
        )
    return True
