"""The hidden list of the files that respcli wrote into a folder, with their checksums.

Only a file that still matches its line may be replaced or removed. A line also names the file's
set, such as "dossiers", whose files a later run replaces all together.
"""

import hashlib
import os
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from respcli.errors import InputError
from respcli.wording import listing

NAME = ".respcli-manifest"
#: The set of files that have fixed names, and are each replaced by name alone.
RESULTS = "results"
#: A file's SHA-256, its set and its name.
Line = tuple[str, ...]


def read(folder: Path) -> set[Line]:
    """Return the lines of the files that are still there."""
    if not os.access(folder / NAME, os.R_OK):
        return set()
    lines = (os.fsdecode(line).split(" ", 2) for line in (folder / NAME).read_bytes().splitlines())
    present = set(os.listdir(folder))
    return {tuple(line) for line in lines if len(line) == 3 and line[2] in present}


def encoded(lines: Iterable[Line]) -> bytes:
    """Return the manifest's contents."""
    return os.fsencode("".join(" ".join(line) + "\n" for line in sorted(lines)))


def checksum(path: Path) -> str | None:
    """Return the SHA-256 of an ordinary file, and None of anything else."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def replaceable(folder: Path, group: str, names: Collection[str], like: str = "") -> set[str]:
    """Return the files that writing a set displaces; refuse if one is not as respcli wrote it.

    They are those with these ``names`` or with the pattern ``like``, and the set's earlier files.
    """
    lines = read(folder)
    # The file system decides what is the same name: on some, letter case makes no difference.
    displaced = {name for name in names if os.path.lexists(folder / name)}
    displaced |= {name for _, of, name in lines if of == group != RESULTS}
    if like and folder.is_dir():
        displaced |= {name for name in os.listdir(folder) if fnmatchcase(name, like)}
    known = {(name, written) for written, _, name in lines}
    if others := sorted(name for name in displaced if (name, checksum(folder / name)) not in known):
        raise InputError(
            f"{folder} holds {listing(others)}, which respcli has no record of writing, or which "
            "changed since. Nothing was replaced. Move that away, or write to another folder."
        )
    return displaced
