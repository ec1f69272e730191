"""The tuned sampler against NUTS on the model that defines it.

The exam is tiny and has gaps, so that priors and the Jacobians of the scale moves matter.
"""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from respcli.exam.audit.usable import indexed, usable
from respcli.exam.calibration.bank import design
from respcli.exam.calibration.groups import groups_of
from respcli.exam.calibration.posterior import plain_nuts, population_draws
from respcli.exam.calibration.sampler.chains import GibbsChains
from respcli.exam.calibration.sampler.start import RoughFit
from respcli.exam.models.densities import Setting
from respcli.exam.models.priors import Family, Normal, Priors
from respcli.sampling.diagnostics import ess_bulk
from respcli.sampling.nuts import NutsChains
from respcli.simulate.cat import simulate_cat
from respcli.simulate.exam import simulate_exam

EXAM = simulate_exam(persons=40, late_persons=1, items=8, common_items=8, clean=True, seed=3)
#: Items' takers differ enough for the scale to move about each person's level.
ADAPTIVE = simulate_cat(persons=70, late_persons=1, items=80, min_length=24, max_length=24, seed=2)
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


def largest_difference(ours, theirs):
    """In Monte Carlo errors, of any value's mean or of its mean distance from the middle."""
    centre = np.median(theirs, axis=(0, 1))
    spreads = standardised_difference(abs(ours - centre), abs(theirs - centre))
    return np.abs([standardised_difference(ours, theirs), spreads]).max()


def graded(responses):
    """Give two items a middle category, and cap the times."""
    halved = ITEM.is_in(["i0002", "i0006"]) & (pl.col("time") > 50)
    score = pl.when(halved).then(0.5).otherwise("score")
    return responses.with_columns(score=score, time=pl.col("time").clip(0, 65))


@pytest.mark.parametrize(
    ("responses", "options"),
    [
        (with_gaps().drop("time"), {"model": "3pl"}),
        (
            graded(with_gaps()).with_columns(site=pl.col("person") > "e0025"),
            {"model": "gpcm", "group": ["site"]},
        ),
        (ADAPTIVE.early, {"model": "rasch", "min_ess": 1500}),
    ],
    ids=["3pl without times", "gpcm with groups and a time limit", "adaptive"],
)
def test_posterior_agrees_with_nuts(fit, responses, options):
    fits = [fit(responses, **options, sampler=each) for each in ("auto", "nuts")]

    assert [each.facts.sampling.sampler for each in fits] == ["gibbs", "nuts"]
    # A step is a ratio to a slope that may be near 0, so its product with that is compared.
    steps = [name for name in fits[0].draws.columns if name.startswith("step_")]
    products = [pl.col(name) * pl.col("discrimination" + name[6:]) for name in steps]
    tables = [each.draws.drop("chain", "draw").with_columns(products) for each in fits]
    ours, theirs = (table.to_numpy().reshape(4, -1, table.width) for table in tables)
    assert largest_difference(ours, theirs) < 4


#: Families are pooled as tightly as they may be, so that their centres matter.
TIGHT = Priors(
    *(x._replace(log_spread=Normal(np.log(x.least_spread), 0.1)) for x in Priors().families)
)


def changed_priors():
    """Yield the priors with each in turn moved, and narrowed so that the move tells."""
    usual = TIGHT

    def moved(prior):
        return Normal(prior.mean - 0.7, 0.1)

    for name, prior in usual._asdict().items():
        if isinstance(prior, Family):
            for part, value in (
                ("centre", moved(prior.centre)),
                ("log_spread", Normal(1.0, 0.1)),
                ("least_spread", 2.5),
            ):
                yield pytest.param(
                    usual._replace(**{name: prior._replace(**{part: value})}), id=f"{name} {part}"
                )
        else:
            value = moved(prior) if isinstance(prior, Normal) else prior / 5
            yield pytest.param(usual._replace(**{name: value}), id=name)


@pytest.fixture(scope="module")
def both_samplers(jax_configured):
    """Draw by both samplers under any priors, with one compiled program each."""
    rows = usable(with_gaps().with_columns(site=pl.col("person") > "e0025"))
    data, known, *_ = design(
        *indexed(rows)[:2], None, PARTIAL_BANK, None, lambda data: groups_of(data, rows, ["site"])
    )
    nuts, (_, observed) = plain_nuts(data, known)
    nuts = replace(nuts, chains=2, warm_up=125)

    def draw(priors):
        own, rng = replace(known, priors=priors), np.random.default_rng(1)
        for chains in (
            GibbsChains(data, own, RoughFit(data, own.groups), None, rng, count=2),
            NutsChains(nuts, (Setting.of(own), observed), None, rng),
        ):
            chains.run_to(250)
            _, population = population_draws(
                own, chains.draws["population"], chains.draws["groups"]
            )
            yield np.concatenate([population, chains.draws["items"][..., own.free]], axis=-1)

    return draw, next(draw(TIGHT))


@pytest.mark.parametrize("priors", list(changed_priors()))
def test_both_samplers_follow_a_change_in_any_prior(both_samplers, priors):
    draw, usual = both_samplers
    ours, theirs = draw(priors)
    assert largest_difference(ours, theirs) < 4.5
    assert largest_difference(usual, theirs) > 4.5
