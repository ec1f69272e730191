"""JAX set-up. Import this module before any JAX computation."""

import os
import stat
from pathlib import Path

import jax

from respcli.settings import threads

CACHE_BYTES = 256 * 2**20


def cache_directory() -> Path | None:
    """Return a directory for compiled code that only this user can write, if there can be one.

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


def _configure() -> None:
    os.environ.setdefault("PJRT_NPROC", str(threads()))
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    # Computations then run on the calling thread, so `in_parallel` overlaps them.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if directory := cache_directory():
        jax.config.update("jax_compilation_cache_dir", str(directory))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


_configure()
