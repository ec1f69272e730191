"""The sampler against NUTS on the same model, written separately.

The exam is tiny and has gaps, so that priors and the Jacobians of the scale moves matter.
"""

import numpy as np
import polars as pl
import pytest

from benchmarks.plain_nuts import sample
from respcli.sampling.diagnostics import ess_bulk
from respcli.simulate.exam import simulate_exam

EXAM = simulate_exam(persons=40, late_persons=1, items=8, common_items=8, clean=True, seed=3)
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


@pytest.mark.parametrize(
    "options", [{}, {"model": "rasch"}, {"bank": PARTIAL_BANK}], ids=["2pl", "rasch", "bank"]
)
def test_posterior_agrees_with_plain_nuts(fit, options):
    responses = with_gaps()
    reference = sample(responses, **options, chains=1, warm_up=300, draws=4000)
    draws = fit(responses, **options, min_ess=800).draws

    assert set(draws.columns) - {"chain", "draw", "mean_discrimination"} == set(reference)
    theirs = np.stack(list(reference.values()), axis=-1)
    ours = draws.select(list(reference)).to_numpy().reshape(4, -1, len(reference))
    centre = np.median(theirs, axis=(0, 1))
    assert np.abs(standardised_difference(ours, theirs)).max() < 4
    assert np.abs(standardised_difference(abs(ours - centre), abs(theirs - centre))).max() < 4
