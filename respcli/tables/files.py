"""Reading inputs, and writing outputs whole or not at all."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from respcli.errors import InputError, RespcliError


def read_bytes(path: Path) -> bytes:
    """Return a file's contents, or raise an error that names it."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a file.") from error
    except OSError as error:
        raise RespcliError(f"cannot read {path}: {error.strerror}.") from error


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write every file beside its target, for the owner alone, then move them all in."""
    staged: dict[Path, Path] = {}
    try:
        for path, data in contents.items():
            if path.exists() and not path.is_file():
                path.write_bytes(data)
                continue
            target = path.resolve()
            descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
            staged[target] = Path(name)
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(descriptor)
        for path, draft in staged.items():
            draft.replace(path)
    except OSError as error:
        raise RespcliError(f"cannot write {path}: {error.strerror}.") from error
    finally:
        for draft in staged.values():
            draft.unlink(missing_ok=True)
