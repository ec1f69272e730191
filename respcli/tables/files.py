"""Reading inputs, and writing outputs whole or not at all.

Every output is first written in full as a hidden draft in its target's folder. Only when all
drafts are on disk do they take their targets' names.
"""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal, Self

from respcli.errors import InputError, RespcliError

_DRAFT_PREFIX = ".respcli-draft-"
#: No living run keeps a draft this long, so an older one was left by a run that was killed.
_STALE_SECONDS = 24 * 3600
#: Another run holds a folder for milliseconds. A longer hold is the caller's own, as in
#: `flock results respcli ...`, and would never end.
_LOCK_SECONDS = 10
#: Names that promise a format in which no table is written.
_OTHER_FORMATS = (
    ".tsv .tab .txt .jsonl .ndjson .xml .html .htm .pdf .xls .xlsx .ods .sav .dta .rds .rda "
    ".rdata .feather .arrow .nc .db .sqlite .zip .gz .bz2 .xz .zst"
)


def table_format(path: Path) -> Literal["parquet", "csv", "json"]:
    """Return the format that a table's file name asks for, or refuse one that cannot be given."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS.split():
        raise InputError(
            f"{path}: a table is not written as {suffix}. End the name in .parquet, .csv or .json."
        )
    return "csv" if suffix == ".csv" else "json" if suffix == ".json" else "parquet"


def read_bytes(path: Path) -> bytes:
    """Return a file's contents, or raise an error that names it."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a file.") from error
    except OSError as error:
        raise RespcliError(f"cannot read {path}: {error.strerror}.") from error


def is_stream(path: Path) -> bool:
    """Tell a device or named pipe, which is written into, from a file, which is replaced."""
    if path == Path("/dev/stdout") or path.parent == Path("/dev/fd"):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


class Outputs:
    """Files that appear together, for the owner alone, when the `with` block ends well."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._drafts: dict[Path, Path | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._cleanup:
            if failure is None:
                self._commit()

    def add_folder(self, folder: Path) -> None:
        """Create a folder and its parents; those that end up empty are removed again."""
        if not os.path.isdir(folder):
            self.add_folder(folder.parent)
            with _blaming(folder):
                folder.mkdir(mode=0o700, exist_ok=True)
            self._cleanup.callback(_remove_if_empty, folder)

    def add(self, path: Path, data: bytes | None) -> None:
        """Draft a file's next contents; None removes the file."""
        if os.path.isdir(path):
            raise RespcliError(f"cannot write {path}: it is a folder.")
        with _blaming(path):
            if data is None:
                self._drafts[path.parent.resolve() / path.name] = None
            elif is_stream(path):
                with suppress(BrokenPipeError), path.open("ab") as stream:
                    stream.write(data)
            else:
                target = Path(os.path.realpath(path))
                with suppress(FileNotFoundError):
                    target.lstat()  # A name that is too long must fail before any file moves in.
                descriptor, name = tempfile.mkstemp(prefix=_DRAFT_PREFIX, dir=target.parent)
                self._drafts[target] = draft = Path(name)
                self._cleanup.callback(draft.unlink, missing_ok=True)
                with open(descriptor, "wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(descriptor)

    def _commit(self) -> None:
        # Always in the same order, so that two runs cannot each wait for the other.
        for folder in sorted({target.parent for target in self._drafts}):
            # A folder may forbid reading, and some network file systems have no locks.
            with suppress(OSError):
                self._cleanup.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                _lock(descriptor)
                _sweep(folder)
        # No call renames several files at once. The earlier ones go first, so that a run killed
        # in between leaves files missing, and never old ones beside new.
        first = next((target for target, draft in self._drafts.items() if draft), None)
        for target in self._drafts:
            if target != first:
                with _blaming(target):
                    target.unlink(missing_ok=True)
        for target, draft in self._drafts.items():
            if draft:
                with _blaming(target):
                    draft.replace(target)


def _lock(descriptor: int) -> None:
    give_up = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < give_up:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.01)


def _sweep(folder: Path) -> None:
    for draft in folder.glob(_DRAFT_PREFIX + "*"):
        if draft.stat().st_mtime < time.time() - _STALE_SECONDS:
            draft.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RespcliError(f"cannot write {path}: {error.strerror}.") from error
