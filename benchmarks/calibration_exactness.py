"""The tuned sampler against NUTS, on tiny exams where priors and Jacobians matter.

Run as ``python -m benchmarks.calibration_exactness [3pl] [gpcm] [adaptive]`` after any change to
the kernel. It fails if the samplers differ. Each study takes a minute or more.
"""

import sys

import numpy as np
import polars as pl

from respcli.exam.audit.usable import usable
from respcli.exam.calibration.fit import fit_joint_model
from respcli.sampling.diagnostics import ess_bulk
from respcli.simulate.cat import simulate_cat
from respcli.simulate.exam import simulate_exam

EXAM = simulate_exam(persons=40, late_persons=1, items=8, common_items=8, clean=True, seed=3)
#: Items' takers differ enough for the scale to move about each person's level.
ADAPTIVE = simulate_cat(persons=70, late_persons=1, items=80, min_length=24, max_length=24, seed=2)
ITEM = pl.col("item")


def with_gaps() -> pl.DataFrame:
    scored, timed, shown = map(pl.Series, np.random.default_rng(0).random((3, 320)) < 0.9)
    return EXAM.early.with_columns(
        score=pl.when(ITEM == "i0001").then(1.0).when(scored).then("score"),
        time=pl.when(timed).then("time"),
    ).filter(shown)


def standardised_difference(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    error = np.sqrt(sum(each.var(axis=(0, 1)) / ess_bulk(each) for each in (ours, theirs)))
    return (ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) / error


def largest_difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    """In Monte Carlo errors, of any value's mean or of its mean distance from the middle."""
    centre = np.median(theirs, axis=(0, 1))
    spreads = standardised_difference(abs(ours - centre), abs(theirs - centre))
    return np.abs([standardised_difference(ours, theirs), spreads]).max()


def graded(responses: pl.DataFrame) -> pl.DataFrame:
    """Give two items a middle category, and cap the times."""
    halved = ITEM.is_in(["i0002", "i0006"]) & (pl.col("time") > 50)
    score = pl.when(halved).then(0.5).otherwise("score")
    return responses.with_columns(score=score, time=pl.col("time").clip(0, 65))


def compare(responses: pl.DataFrame, model: str, *group: str) -> float:
    """Return the `largest_difference` between the two samplers' draws."""
    rows = usable(responses)
    fits = [fit_joint_model(rows, model, group=group, sampler=each) for each in ("auto", "nuts")]
    assert [each.info["sampling"]["sampler"] for each in fits] == ["gibbs", "nuts"]
    draws = [each.draws.drop("chain", "draw") for each in fits if each.draws is not None]
    # A step is a ratio to a slope that may be near 0, so its product with that is compared.
    steps = [name for name in draws[0].columns if name.startswith("step_")]
    products = [pl.col(name) * pl.col("discrimination" + name[6:]) for name in steps]
    tables = [each.with_columns(products) for each in draws]
    return largest_difference(*(x.to_numpy().reshape(4, -1, x.width) for x in tables))


def main() -> None:
    sites = graded(with_gaps()).with_columns(site=pl.col("person") > "e0025")
    studies = {
        "3pl": lambda: compare(with_gaps().drop("time"), "3pl"),
        "gpcm": lambda: compare(sites, "gpcm", "site"),
        "adaptive": lambda: compare(ADAPTIVE.early, "rasch"),
    }
    for name in sys.argv[1:] or studies:
        difference = studies[name]()
        print(f"{name}: at most {difference:.1f} Monte Carlo errors apart", flush=True)
        assert difference < 4


if __name__ == "__main__":
    main()
