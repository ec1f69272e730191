"""Where compiled samplers and the script for charts are kept between runs."""

import os
import stat
from pathlib import Path


def cache_directory() -> Path | None:
    """Return a directory for code that only this user can write, if there can be one.

    Whoever can write there can run code as this user, so anything else is left unused.
    """
    try:
        base = Path(os.environ.get("XDG_CACHE_HOME", ""))
        if not base.is_absolute():
            base = Path.home() / ".cache"
        base.mkdir(mode=0o700, exist_ok=True)
        directory = base / "respcli"
        directory.mkdir(mode=0o700, exist_ok=True)
        status = directory.lstat()
    except (OSError, RuntimeError):
        return None
    private = status.st_uid == os.getuid() and stat.filemode(status.st_mode) == "drwx------"
    return directory if private and os.access(directory, os.W_OK) else None
