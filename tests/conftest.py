import io
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from respcli.settings import DEFAULT_THREADS, set_threads

set_threads(DEFAULT_THREADS)
# Hundreds of processes would otherwise each compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import polars as pl  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from respcli.tables import kinds  # noqa: E402
from respcli.tables.compare import compare  # noqa: E402

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent


@dataclass
class Finished:
    code: int
    stdout: bytes
    stderr: str

    @property
    def frame(self):
        assert self.code == 0, self.stderr
        return pl.read_parquet(io.BytesIO(self.stdout))


@pytest.fixture(scope="session")
def respcli():
    """Run the real program, and fail on any traceback or unexpected exit code."""

    def run(*arguments, stdin=b"", code=0, env=None, **options):
        done = subprocess.run(
            [sys.executable, "-m", "respcli", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            env={"RESPCLI_TRACEBACK": "1", **(os.environ if env is None else env)},
            **options,
        )
        finished = Finished(done.returncode, done.stdout, done.stderr.decode())
        assert "Traceback" not in finished.stderr, finished.stderr
        assert finished.code == code, finished.stderr
        return finished

    return run


@pytest.fixture(scope="session")
def fixtures():
    return ROOT / "fixtures"


@pytest.fixture(scope="session")
def shared():
    """The folder of real public data beside the checkout; tests that need it skip without it."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data is not beside the checkout")
    return folder


@pytest.fixture(scope="module")
def jax_configured():
    """JAX as the samplers' entry points set it up, for tests of what lies beneath them."""
    from respcli.sampling.runtime import configured

    with configured():
        yield


def spoilt(values):
    """Return a column or a fact with every value far from what it was."""
    if isinstance(values, pl.Series):
        return pl.Series(values.name, spoilt(values.to_list()), values.dtype)
    if isinstance(values, list):
        return [spoilt(value) for value in values]
    if isinstance(values, bool):
        return not values
    if isinstance(values, str):
        return values.replace(", ", "x, ") + "x"
    return None if values is None else 10 * values + (50 if abs(values) < 5 else 0)


def each_fact_spoilt(info, path=""):
    is_texts = isinstance(info, list) and any(isinstance(each, str) for each in info)
    if is_texts or not isinstance(info, dict | list):
        yield path, "w, x, y, z" if info is None else spoilt(info)
        return
    for key in info if isinstance(info, dict) else range(min(len(info), 3)):
        for place, value in each_fact_spoilt(info[key], f"{path}.{key}"):
            changed = info.copy()
            changed[key] = value
            yield place, changed


@pytest.fixture(scope="session")
def unjudged():
    """List the columns and facts of a table that can be spoilt and still pass `--monte-carlo`."""

    def find(table):
        if table.kind != "draws":
            table = replace(table, frame=table.frame.head(500))
        # Draws are exchangeable, so their numbering says nothing; a few parameters stand for all.
        columns = (
            table.frame.select(pl.selectors.float())[:, :3]
            if table.kind == "draws"
            else table.frame
        )
        kind = kinds.declared()[table.kind]
        if kind.must_recur and not kind.must_recur(table).any():  # Any row may drop off the list.
            columns = columns.drop(kind.keys, strict=False)
        others = {
            values.name: replace(table, frame=table.frame.with_columns(changed))
            for values in columns
            if not (changed := spoilt(values)).equals(values)
        }
        others |= {path: replace(table, info=info) for path, info in each_fact_spoilt(table.info)}
        return [name for name in others if compare(table, others[name], monte_carlo=True).agree]

    return find
