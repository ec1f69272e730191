"""JAX set-up, in force only while respcli computes."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from respcli.cache import cache_directory
from respcli.settings import threads

CACHE_BYTES = 256 * 2**20

#: Options of `jax.jit` for a program that has a thread to itself, so splitting its loops is waste.
QUICK_TO_RUN: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}
#: For small arrays. XLA's older code generator, gone after JAX 0.10, compiles in half the time.
QUICK_TO_COMPILE: dict[str, Any] = {"xla_backend_optimization_level": 1}
if jax.__version_info__ < (0, 11):
    QUICK_TO_COMPILE["xla_cpu_use_fusion_emitters"] = False

_lock, _tracing = threading.Lock(), threading.RLock()
_undo = ExitStack()
_users = 0


@contextmanager
def configured() -> Iterator[None]:
    """Give JAX double precision, the CPU and respcli's cache; then put back what it had.

    Use it, or ``@configured()``, around all work with JAX. It may be nested. JAX's own context
    managers hold for one thread, and the samplers use several, so the settings are global.
    """
    global _users
    with _lock:
        if not _users:
            _apply()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()


@contextmanager
def tracing() -> Iterator[None]:
    """Let one thread at a time call a model: NumPyro's handlers are one stack for all threads.

    Put ``@tracing()`` under `jax.jit`, so that compiling and running still overlap.
    """
    with _tracing:
        yield


def _apply() -> None:
    # JAX settles on its cache at the first compilation, and must look again after a change.
    _undo.callback(reset_cache)
    reset_cache()
    if "PJRT_NPROC" not in os.environ:
        os.environ["PJRT_NPROC"] = str(threads())
        _undo.callback(os.environ.pop, "PJRT_NPROC", None)
    _set("jax_enable_x64", True)
    # Computations then run on the calling thread, so `in_parallel` overlaps them.
    _set("jax_cpu_enable_async_dispatch", False)
    _set("jax_default_device", "cpu")
    if directory := cache_directory():
        _set("jax_compilation_cache_dir", str(directory))
        _set("jax_compilation_cache_max_size", CACHE_BYTES)
        _set("jax_persistent_cache_min_compile_time_secs", 0)


def _set(name: str, value: object) -> None:
    _undo.callback(jax.config.update, name, jax.config.values[name])
    jax.config.update(name, value)
