"""The tuned sampler against NUTS on the model that defines it.

The exam is tiny and has gaps, so that priors and the Jacobians of the scale moves matter.
"""

import numpy as np
import polars as pl
import pytest

from respcli.sampling.diagnostics import ess_bulk
from respcli.simulate.cat import simulate_cat
from respcli.simulate.exam import simulate_exam

EXAM = simulate_exam(persons=40, late_persons=1, items=8, common_items=8, clean=True, seed=3)
#: Items' takers differ enough for the scale to move about each person's level.
ADAPTIVE = simulate_cat(persons=60, late_persons=1, items=80, min_length=24, max_length=24, seed=2)
ITEM = pl.col("item")
#: Every kind of item: all given, the slope alone, a time value alone, and nothing.
PARTIAL_BANK = (
    EXAM.bank.drop("difficulty")
    .slice(1, 4)
    .with_columns(
        pl.when(ITEM != "i0005").then("discrimination"),
        pl.when(ITEM.is_in(["i0002", "i0003"])).then("intercept"),
        pl.when(ITEM != "i0003").then("time_discrimination"),
    )
)


def with_gaps():
    scored, timed, shown = map(pl.Series, np.random.default_rng(0).random((3, 320)) < 0.9)
    return EXAM.early.with_columns(
        score=pl.when(ITEM == "i0001").then(1.0).when(scored).then("score"),
        time=pl.when(timed).then("time"),
    ).filter(shown)


def standardised_difference(ours, theirs):
    error = np.sqrt(sum(each.var(axis=(0, 1)) / ess_bulk(each) for each in (ours, theirs)))
    return (ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) / error


def graded(responses):
    """Give two items a middle category, and cap the times."""
    halved = ITEM.is_in(["i0002", "i0006"]) & (pl.col("time") > 50)
    score = pl.when(halved).then(0.5).otherwise("score")
    return responses.with_columns(score=score, time=pl.col("time").clip(0, 65))


@pytest.mark.parametrize(
    ("responses", "options"),
    [
        (with_gaps(), {"bank": PARTIAL_BANK}),
        (with_gaps().drop("time"), {"model": "3pl"}),
        (graded(with_gaps()), {"model": "gpcm"}),
        (ADAPTIVE.early, {"model": "rasch", "min_ess": 1500}),
    ],
    ids=["2pl with a bank", "3pl without times", "gpcm with a time limit", "adaptive"],
)
def test_posterior_agrees_with_nuts(fit, responses, options):
    fits = [fit(responses, **options, sampler=each) for each in ("auto", "nuts")]

    assert [each.facts.sampling.sampler for each in fits] == ["gibbs", "nuts"]
    # A step is a ratio to a slope that may be near 0, so its product with that is compared.
    steps = [name for name in fits[0].draws.columns if name.startswith("step_")]
    products = [pl.col(name) * pl.col("discrimination" + name[6:]) for name in steps]
    tables = [each.draws.drop("chain", "draw").with_columns(products) for each in fits]
    ours, theirs = (table.to_numpy().reshape(4, -1, table.width) for table in tables)
    centre = np.median(theirs, axis=(0, 1))
    assert np.abs(standardised_difference(ours, theirs)).max() < 4
    assert np.abs(standardised_difference(abs(ours - centre), abs(theirs - centre))).max() < 4
