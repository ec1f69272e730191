import os

import pytest

from respcli.cache import cache_directory
from respcli.report.chart_library import chart_library

#: With a limit that holds a few small programs, compile many.
FILL = """python -c '
import jax
from respcli.sampling import runtime
runtime.CACHE_BYTES = 8000
with runtime.configured():
    for size in range(1, 13):
        jax.jit(lambda x: x + 1)(jax.numpy.ones(size))
'"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_directory() == tmp_path / "respcli"
    return tmp_path / "respcli"


@pytest.mark.parametrize("mode", [0o777, 0o770, 0o500], ids=oct)
def test_a_shared_or_read_only_cache_is_left_unused(folder, mode):
    folder.chmod(mode)
    assert cache_directory() is None


def test_a_cache_of_another_user_or_behind_a_link_is_left_unused(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "getuid", lambda: folder.stat().st_uid + 1)
        assert cache_directory() is None
    folder.symlink_to(folder.rename(folder.with_name("elsewhere")))
    assert cache_directory() is None


def test_the_script_for_charts_is_bundled_once_and_read_only_from_a_private_cache(
    folder, monkeypatch
):
    scripts = iter(["first\r\n", "second"])
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda: next(scripts))
    assert chart_library.__wrapped__() == chart_library.__wrapped__() == "first\r\n"
    folder.chmod(0o777)
    assert chart_library.__wrapped__() == "second"


def test_the_cache_stays_within_its_limit(folder, shell):
    shell(FILL, folder.parent)
    assert 0 < sum(path.stat().st_size for path in folder.glob("*-cache")) <= 8000
