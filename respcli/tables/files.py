"""Reading inputs, and writing outputs whole or not at all.

Every output is first written in full as a hidden draft in its target's folder. Only when all
drafts are on disk do they take their targets' names.
"""

import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from respcli.errors import InputError, RespcliError
from respcli.tables import manifest

#: Lists that people add to by hand, so that a row may stop after its first cell.
TYPED_LISTS = ("compromised", "retired", "reviewed")
#: Options and keywords that take a table in any format that `ingest` can open.
SIDE_TABLES = ("key", "gradebook", "bank", *TYPED_LISTS)
_DRAFT_PREFIX = ".respcli-draft-"
#: No living run keeps a draft this long, so an older one was left by a run that was killed.
_STALE_SECONDS = 24 * 3600
#: Names that promise a format in which no table is written.
_OTHER_FORMATS = (
    ".tsv .tab .txt .jsonl .ndjson .xml .html .htm .pdf .xls .xlsx .ods .sav .dta .rds .rda "
    ".rdata .feather .arrow .nc .db .sqlite .zip .gz .bz2 .xz .zst .doc .docx .odt .rtf .tex .md "
    ".ppt .pptx .png .svg .jpg .pkl .pickle"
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


class Outputs(ExitStack):
    """Files that appear together, for the owner alone, when the `with` block ends well.

    `close` gives them up, and removes what was drafted. ``users_own`` files hold the user's work,
    so one that replaces a result leaves its folder's manifest, as after any other edit.
    """

    def __init__(self, users_own: bool = False) -> None:
        super().__init__()
        self._users_own = users_own
        self._drafts: dict[Path, Path | None] = {}
        self._sets: list[tuple[Path, str, list[str]]] = []

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._commit()
        finally:
            self.close()

    def close(self) -> None:
        super().__exit__(None, None, None)

    def add(self, path: Path, data: bytes) -> None:
        """Draft the next contents of a file that the user named."""
        if os.path.isdir(path):
            raise RespcliError(f"cannot write {path}: it is a folder.")
        with _blaming(path):
            if is_stream(path):
                with suppress(BrokenPipeError), path.open("ab") as stream:
                    stream.write(data)
            else:
                target = Path(os.path.realpath(path))
                self._drafts[target] = self._draft(target, data)

    def add_folder(
        self, folder: Path, files: Mapping[str, bytes | None], group: str = manifest.RESULTS
    ) -> None:
        """Draft files that respcli names, under the folder's manifest. None removes a file."""
        folder = Path(os.path.realpath(folder))
        for new in reversed([each for each in (folder, *folder.parents) if not each.is_dir()]):
            with _blaming(new):
                new.mkdir(mode=0o700, exist_ok=True)
            self.callback(_remove_if_empty, new)
        self._sets.append((folder, group, list(files)))
        for name, data in files.items():
            with _blaming(target := folder / name):
                self._drafts[target] = None if data is None else self._draft(target, data)

    def _draft(self, target: Path, data: bytes) -> Path:
        with suppress(FileNotFoundError):
            target.lstat()  # A name that is too long must fail before any file moves in.
        draft = target.with_name(_DRAFT_PREFIX + secrets.token_hex(8))
        self.callback(draft.unlink, missing_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        return draft

    def _commit(self) -> None:
        folders = {target.parent for target in self._drafts} | {each[0] for each in self._sets}
        before, after = {}, {}
        # Always in the same order, so that two runs cannot each wait for the other.
        for folder in sorted(folders):
            with _blaming(folder):
                if len(self._drafts) > 1 or self._sets or os.path.exists(folder / manifest.NAME):
                    self._lock(folder)
                _sweep(folder)
                earlier = manifest.read(folder)
                lines = self._listed(folder, earlier)
                if lines != earlier:
                    # Until all files have moved in, the manifest vouches for old and new alike.
                    path = folder / manifest.NAME
                    before[path] = self._draft(path, manifest.encoded(earlier | lines))
                    after[path] = self._draft(path, manifest.encoded(lines))
        # No call renames several files at once. The earlier ones go first, so that a run killed
        # in between leaves files missing, and never old ones beside new.
        drafts = {target: draft for target, draft in self._drafts.items() if draft}
        removals = {target: None for target in self._drafts if target != next(iter(drafts), None)}
        for step in (before, removals, drafts, after):
            for target, draft in step.items():
                with _blaming(target):
                    draft.replace(target) if draft else target.unlink(missing_ok=True)

    def _listed(self, folder: Path, earlier: set[manifest.Line]) -> set[manifest.Line]:
        """Mark the files that the sets displace for removal, and return the next manifest."""
        groups = {} if self._users_own else {name: group for _, group, name in earlier}
        for _, group, names in (each for each in self._sets if each[0] == folder):
            groups |= dict.fromkeys(names, group)
            for name in manifest.replaceable(folder, group, names):
                self._drafts.setdefault(folder / name, None)
        return {line for line in earlier if folder / line[2] not in self._drafts} | {
            (str(manifest.checksum(draft)), group, name)
            for name, group in groups.items()
            if (draft := self._drafts.get(folder / name))
        }

    def _lock(self, folder: Path) -> None:
        from filelock import FileLock

        with suppress(OSError):  # Some network file systems have no locks.
            self.enter_context(FileLock(path := folder / ".respcli-lock", mode=0o600))
            self.callback(path.unlink, missing_ok=True)  # A run that waits then makes a new one.


def _sweep(folder: Path) -> None:
    with suppress(OSError):  # A folder may forbid reading.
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
