"""The tuned sampler against NUTS on the model that defines it.

The exam is tiny and has gaps, so that priors and the Jacobians of the scale moves matter.
`benchmarks.calibration_exactness` compares the other models, which takes minutes.
"""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from benchmarks.calibration_exactness import EXAM, ITEM, largest_difference, with_gaps
from respcli.exam.audit.usable import indexed, usable
from respcli.exam.calibration.bank import design
from respcli.exam.calibration.groups import groups_of
from respcli.exam.calibration.posterior import plain_nuts, population_draws
from respcli.exam.calibration.sampler.chains import GibbsChains
from respcli.exam.calibration.sampler.start import RoughFit
from respcli.exam.models.densities import Setting
from respcli.exam.models.priors import Family, Normal, Priors
from respcli.sampling.nuts import NutsChains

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
                ("centre", Normal(prior.centre.mean + 1, 0.05)),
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
