import threading
import time

import jax
import numpyro
import numpyro.distributions as dist
import pytest

from respcli.sampling.runtime import tracing
from respcli.settings import in_parallel


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_nested_jobs_keep_their_order_and_share_the_allowed_threads(threads, monkeypatch):
    monkeypatch.setenv("RESPCLI_THREADS", str(threads))
    used = set()

    def numbered(depth, start):
        used.add(threading.get_ident())
        if not depth:
            return [start]
        parts = in_parallel(lambda k: numbered(depth - 1, 4 * start + k), range(4))
        return [number for part in parts for number in part]

    assert numbered(4, 0) == list(range(256))
    assert len(used - {threading.get_ident()}) <= threads


def test_a_free_thread_takes_over_nested_jobs(monkeypatch):
    monkeypatch.setenv("RESPCLI_THREADS", "2")
    both = threading.Barrier(2, timeout=60)
    (places,) = in_parallel(lambda _: in_parallel(lambda _: both.wait(), "ab"), "a")
    assert sorted(places) == [0, 1]


def test_the_first_nested_job_to_fail_is_reported_and_later_ones_are_not_begun(monkeypatch):
    monkeypatch.setenv("RESPCLI_THREADS", "1")
    begun = []

    def fail(job):
        begun.append(job)
        raise ValueError(job)

    with pytest.raises(ValueError, match="a"):
        in_parallel(lambda _: in_parallel(fail, "abc"), [0])
    assert begun == ["a"]


def test_models_traced_in_two_threads_do_not_see_each_others_sites(monkeypatch, jax_configured):
    monkeypatch.setenv("RESPCLI_THREADS", "2")

    def sites_of(name):
        def model(value):
            time.sleep(0.05)
            numpyro.sample(name, dist.Normal(), obs=value)

        @jax.jit
        @tracing()
        def traced(value):
            return dict.fromkeys(numpyro.handlers.trace(model).get_trace(value), 0)

        return list(traced(0.0))

    assert in_parallel(sites_of, "ab") == [["a"], ["b"]]
