"""Reading inputs, and writing outputs whole or not at all.

Every output is first written in full as a draft in its target's folder. Only when all
drafts are on disk do they take their targets' names, under a lock on the folders.
"""

import fcntl
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from respcli.errors import InputError, RespcliError

_DRAFT_PREFIX = ".respcli-draft-"
_MOVER = Path(__file__).with_name("move_in.py")
#: Each draft stays open, and a report can have hundreds of figures.
_OPEN_FILES = 10_000
#: Another run holds a folder for milliseconds. A longer hold is the caller's own, as in
#: `flock results respcli ...`, and would never end.
_LOCK_SECONDS = 10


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
        self._drafts: dict[Path, _Draft | None] = {}

    def __enter__(self) -> Self:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._cleanup:
            if failure is None and self._drafts:
                _commit(self._drafts)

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
                self._drafts[path] = None
            elif is_stream(path):
                with suppress(BrokenPipeError), path.open("ab") as stream:
                    stream.write(data)
            else:
                self._drafts[path] = draft = _Draft(path, self._cleanup)
                draft.write(data)


class _Draft:
    """A file's next contents. Where the system allows, it has no name until it is complete,
    so that even SIGKILL leaves nothing behind."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        self.target = Path(os.path.realpath(path))
        with suppress(FileNotFoundError):
            self.target.lstat()  # A name that is too long must fail before any file moves in.
        self.name = self.target.with_name(_DRAFT_PREFIX + os.urandom(8).hex())
        unnamed = _open_unnamed(self.target.parent)
        self.named = unnamed is None
        if unnamed is None:
            self.descriptor = os.open(self.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        else:
            self.descriptor = unnamed
        cleanup.callback(os.close, self.descriptor)
        cleanup.callback(self.name.unlink, missing_ok=True)
        _lock(self.descriptor)

    def write(self, data: bytes) -> None:
        with open(self.descriptor, "wb", closefd=False) as file:
            file.write(data)
        os.fsync(self.descriptor)


def _open_unnamed(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600)
    return None


def _commit(drafts: Mapping[Path, _Draft | None]) -> None:
    folders = {
        draft.target.parent if draft else path.parent.resolve() for path, draft in drafts.items()
    }
    arguments: list[str | Path] = []
    locks = []
    for path, draft in drafts.items():
        if draft:
            arguments += ["" if draft.named else str(draft.descriptor), draft.name, draft.target]
            locks.append(draft.descriptor)
        else:
            arguments += ["", "", path]
    with ExitStack() as held:
        # Always in the same order, so that two runs cannot each wait for the other.
        for folder in sorted(folders):
            with suppress(OSError):  # A folder may allow writing and forbid reading.
                locks.append(descriptor := os.open(folder, os.O_RDONLY))
                held.callback(os.close, descriptor)
                held.callback(_sync, descriptor)
                _lock(descriptor)
                _sweep(folder)
        mover = subprocess.Popen(
            [sys.executable, "-I", "-S", _MOVER, *arguments],
            stderr=subprocess.PIPE,
            pass_fds=locks,
            start_new_session=True,
        )
        held.callback(mover.wait)  # Also after Ctrl-C, before the drafts are cleared away.
        _, failure = mover.communicate()
    if mover.returncode:
        raise RespcliError(os.fsdecode(failure).strip() or "stopped while moving the outputs in.")


def _lock(descriptor: int) -> None:
    give_up = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < give_up:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(0.01)
        except OSError:  # Some network file systems have no locks.
            return


def _sync(descriptor: int) -> None:
    with suppress(OSError):  # Some file systems cannot sync a folder.
        os.fsync(descriptor)


def _sweep(folder: Path) -> None:
    """Remove drafts that a killed run left; a living run holds a lock on its own."""
    for draft in folder.glob(_DRAFT_PREFIX + "*"):
        with suppress(OSError), draft.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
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
