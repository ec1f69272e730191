"""Settings that decide the exact bits of a result."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

DEFAULT_SEED = 1
DEFAULT_THREADS = 2

Job = TypeVar("Job")
Result = TypeVar("Result")

_worker = threading.local()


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

    NumPy and compiled JAX functions release the interpreter lock, so they do overlap. A job may
    call this in turn, and then shares the same threads.
    """
    if pool := getattr(_worker, "pool", None):
        return _shared(pool, work, list(jobs))
    pool = ThreadPoolExecutor(threads(), initializer=lambda: setattr(_worker, "pool", pool))
    try:
        return list(pool.map(work, jobs))
    finally:
        pool.shutdown(cancel_futures=True)


def _shared(
    pool: ThreadPoolExecutor, work: Callable[[Job], Result], jobs: list[Job]
) -> list[Result]:
    """Offer the jobs to the pool's other threads, and do those that none has begun."""
    futures = [pool.submit(work, job) for job in jobs]
    for place, job in enumerate(jobs):
        if not futures[place].done() and futures[place].cancel():
            futures[place] = Future()
            try:
                futures[place].set_result(work(job))
            except Exception as error:  # Raised below, unless an earlier job failed too.
                futures[place].set_exception(error)
                for later in futures[place + 1 :]:
                    later.cancel()
    return [future.result() for future in futures]
