"""Input files as named bytes, taken out of any archive."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from respcli.errors import InputError
from respcli.ingest import limits
from respcli.ingest.options import DEFAULT_ENCODING
from respcli.tables.files import read_bytes
from respcli.wording import listing

_COMPRESSED = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY&SY": bz2.open, rb"\xfd7zXZ": lzma.open}
_ZIP = b"PK\x03\x04"


@dataclass(frozen=True)
class File:
    """A file's contents. ``part`` is the sheet or R object asked for as ``FILE#PART``."""

    name: str
    data: bytes
    part: str | None = None

    @property
    def is_workbook(self) -> bool:
        """Whether this is a spreadsheet: `load` has unpacked every other zip archive."""
        return self.data.startswith((_ZIP, b"\xd0\xcf\x11\xe0"))

    @property
    def unicode_form(self) -> str:
        """UTF-8, unless a byte-order mark or the like shows UTF-16 or UTF-32."""
        return json.detect_encoding(self.data)

    def choose(self, names: Sequence[str]) -> str:
        """Return the sheet or object that was asked for, or the only one."""
        if self.part is None and len(names) == 1:
            return names[0]
        if not names:
            raise InputError(f"{self.name} holds no table. Save a data frame or a matrix.")
        if self.part is None or self.part not in names:
            raise InputError(
                f"{self.name} holds these tables: {listing(names, 12)}. "
                f"Choose one as {self.name}#NAME."
            )
        return self.part

    def text(self, encoding: str) -> str:
        """Return the contents as text, with every kind of line end as a line feed."""
        encoding = self.unicode_form if encoding == DEFAULT_ENCODING else encoding
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), encoding).read()
        except LookupError as error:
            raise InputError(f'--encoding "{encoding}" is unknown. Try cp1252.') from error
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not text in the encoding {encoding.removesuffix('-sig')}. Name "
                "its encoding, such as --encoding cp1252, or save it as UTF-8."
            ) from error


@contextmanager
def damaged(name: str, kind: str, *errors: type[BaseException]) -> Iterator[None]:
    """Turn a library's complaint about a file into a message that names the file."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        reason = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"{name} cannot be read as {kind} ({reason}). Export it again.") from error


def load(path: Path) -> list[File]:
    """Return the file at a path (``-`` is standard input), or the files in a zip archive."""
    file = _read(path)
    allowed = max(limits.FREE_EXPANSION, limits.MAX_EXPANSION * len(file.data))
    allowed = min(allowed, limits.MAX_BYTES)
    # An encrypted or unsupported zip member is a RuntimeError.
    faults = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)
    with damaged(file.name, "an archive", zipfile.BadZipFile, *faults):
        for magic, opener in _COMPRESSED.items():
            if re.match(magic, file.data):
                with opener(io.BytesIO(file.data)) as stream:  # type: ignore[operator]
                    file = replace(file, data=stream.read(allowed + 1))
                limits.refuse_over(len(file.data), allowed, "unpacked bytes", file.name)
        files = _members(file, allowed) if file.data.startswith(_ZIP) else [file]
    if not files or not all(each.data for each in files):
        raise InputError(f"{file.name} is empty. The export, or the command before, failed.")
    return files


def _read(path: Path) -> File:
    if path == Path("-"):
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("no input. Name a file, or pipe one in.")
        file = File("standard input", sys.stdin.buffer.read(limits.MAX_BYTES + 1))
        limits.refuse_over(len(file.data), limits.MAX_BYTES, "bytes", file.name)
        return file
    part = None
    whole, _, fragment = str(path).rpartition("#")
    if whole and not os.path.exists(path) and os.path.isfile(whole):
        path, part = Path(whole), fragment
    if os.path.isfile(path):
        limits.refuse_over(path.stat().st_size, limits.MAX_BYTES, "bytes", str(path))
    return File(str(path), read_bytes(path), part)


def _members(file: File, allowed: int) -> list[File]:
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        members = archive.infolist()
        limits.refuse_over(len(members), limits.MAX_MEMBERS, "files in an archive", file.name)
        size = sum(member.file_size for member in members)
        limits.refuse_over(size, allowed, "unpacked bytes", file.name)
        names = archive.namelist()
        if "[Content_Types].xml" in names or "mimetype" in names:
            return [file]
        files = [
            File(f"{file.name}/{member.filename}", archive.open(member).read(member.file_size))
            for member in sorted(members, key=lambda member: member.filename)
            # macOS adds hidden companions of each file.
            if not member.is_dir() and not Path(member.filename).name.startswith(".")
        ]
    if any(each.data.startswith(_ZIP) for each in files):
        raise InputError(f"{file.name} holds a workbook or another archive. Unpack it first.")
    return files
