"""Settings that decide the exact bits of a result."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

DEFAULT_SEED = 1
DEFAULT_THREADS = 2

Job = TypeVar("Job")
Result = TypeVar("Result")


def set_threads(count: int) -> None:
    """Size the numerical libraries' thread pools; call before importing any of them.

    Pool size changes the order of floating-point sums, so it is a setting and not
    the number of cores. BLAS stays on one thread: its workers spin while they wait,
    and whole jobs are spread over threads by :func:`in_parallel` instead.
    """
    for name in ("RESPCLI_THREADS", "POLARS_MAX_THREADS", "PJRT_NPROC"):
        os.environ[name] = str(count)
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"


def threads() -> int:
    """Return the number of threads that work may use."""
    return int(os.environ.get("RESPCLI_THREADS", DEFAULT_THREADS))


def in_parallel(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """Do independent jobs on the allowed threads, and return their results in order.

    NumPy and compiled JAX functions release the interpreter lock, so they do overlap.
    """
    with ThreadPoolExecutor(threads()) as pool:
        return list(pool.map(work, jobs))
