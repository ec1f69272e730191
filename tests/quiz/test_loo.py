"""Cross-validation against refits without each person, and comparisons with a known winner."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_normal

from respcli.errors import InputError
from respcli.quiz.imputation.impute import impute
from respcli.quiz.mixed import loo
from respcli.quiz.mixed.comparison import compare_fits
from respcli.quiz.mixed.fit import design_of, fit_score, fit_time
from respcli.quiz.mixed.model import Draw

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(31)
WEIGHTS /= WEIGHTS.sum()


def simulated(persons, items=8, seed=0):
    rng = np.random.default_rng(seed)
    person, item = np.divmod(np.arange(persons * items), items)
    hours, noise, own = rng.normal(size=(3, persons))[:, person]
    latent = 0.7 * hours + 0.8 * own + np.linspace(-1, 1, items)[item]
    columns = {"person": person, "item": item, "hours": hours, "noise": noise, "x": item / 4 - 1}
    columns |= {"time": 60 * np.exp(rng.normal(latent / 3, 0.5))}
    return pl.DataFrame(columns | {"score": 1.0 * (rng.logistic(size=len(item)) < latent)})


@pytest.mark.parametrize("fitter", [fit_time, fit_score])
def test_each_persons_elpd_is_that_of_a_refit_without_them(fitter):
    table, formula = simulated(25), "~ hours + x + (1 | person)"
    found = fitter(table, formula=formula, loo=True, min_ess=3000).loo.sort("pareto_k")
    # Those who sway the fit most, for whom leaving out matters.
    for person, elpd in found["person", "elpd"].tail(4).rows():
        is_own = pl.col("person") == int(person)
        draws = fitter(table.filter(~is_own), formula=formula, min_ess=3000, details=False).draws
        own = table.filter(is_own).with_columns(Intercept=1)
        names = ["Intercept", "hours", "x"]
        mean = draws[names].to_numpy() @ own[names].to_numpy().T
        at = mean[:, None] + (draws["sd(person)"].to_numpy()[:, None] * NODES)[..., None]
        if fitter is fit_score:
            density = np.log(expit((2 * own["score"].to_numpy() - 1) * at))
        else:
            sd = draws["sd(residual)"].to_numpy()[:, None, None]
            errors = (np.log(own["time"].to_numpy() / 60) - at) / sd
            density = -(errors**2) / 2 - np.log(sd * np.sqrt(2 * np.pi))
        assert elpd == pytest.approx(logsumexp(density.sum(2), b=WEIGHTS / len(at)), abs=0.12)


@pytest.mark.usefixtures("jax_configured")
@pytest.mark.parametrize(
    ("family", "groups"),
    [("time", "(x | person) + (1 | person:half)"), ("score", "(x | person)")]
    + [("score", "(1 | person/half)"), ("score", "(1 | item)")],
)
def test_all_of_a_persons_effects_are_integrated_out(family, groups):
    table, rng = simulated(6).with_columns(half=pl.col("item") // 4), np.random.default_rng(0)
    design = design_of(table, family, [], [], f"~ x + {groups}", False)[0]
    covariances = [(0.3 + 0.5 * np.eye(block.terms)) / 2 for block in design.blocks]
    coefficients, sd = rng.normal(0, 0.3, design.size), 0.7 if family == "time" else 1.0
    parts = [np.array([x] * 20) for x in (coefficients, sd, *covariances)]
    found = loo._log_densities(design, Draw(*parts[:2], tuple(parts[2:])), np.arange(48), 0, rng)

    rows, prior = design.rows(0), np.zeros((design.size, design.size))
    for block, covariance in zip(design.blocks, covariances, strict=True):
        if "person" in groups:
            prior[block.span, block.span] = np.kron(covariance, np.eye(block.slots))
    matrix = rows.matrix(design.size).times(np.eye(design.size)).T
    for person, own in enumerate(np.split(np.arange(48), 6)):
        mean = matrix[own] @ (coefficients * (prior.diagonal() == 0))
        spread = matrix[own] @ prior @ matrix[own].T
        if family == "time":
            expected = multivariate_normal(mean, spread + sd**2 * np.eye(8)).logpdf(
                rows.outcome[own]
            )
        else:
            logits = rng.multivariate_normal(mean, spread, 60_000)
            expected = np.log(expit((2 * rows.outcome[own] - 1) * logits).prod(axis=1).mean())
        assert found[:, person].mean() == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("fitter", [fit_time, fit_score])
def test_a_covariate_of_persons_wins_if_it_is_real(fitter):
    table, terms = simulated(200), {"none": "1", "true": "hours", "more": "hours + noise"}
    fits = {
        name: fitter(table, formula=f"~ {own} + (1 | person) + (1 | item)", loo=True, details=False)
        for name, own in terms.items()
    }
    ranked = compare_fits(fits)
    assert ranked["model"].to_list() == ["true", "more", "none"]
    assert ranked.row(0)[2:4] == (0, 0)
    assert -2 < ranked["difference"][1] < 0
    assert ranked["difference"][2] < -3 * ranked["difference_se"][2]
    assert ranked["unreliable"].sum() == 0
    assert compare_fits([*fits.values()])["model"][0] == fits["true"].info["formula"]


def test_only_recorded_times_are_predicted_and_other_rows_are_refused():
    table = simulated(40)
    table = table.with_columns(
        time=pl.when(pl.int_range(320) % 31 == 0).then(9e4).otherwise("time")
    )
    copies = [impute(table, m=2, method="pmm", seed=seed) for seed in (1, 2)]
    a, b, raw = (fit_time(x, loo=True, details=False) for x in (*copies, table))
    assert a.loo["rows"].sum() == 309
    assert abs(compare_fits([a, b])["difference"][1]) < 1.5
    with pytest.raises(InputError, match="different rows or outcomes"):
        compare_fits([a, raw])
    with pytest.raises(InputError, match="two or more"):
        compare_fits([a])
    with pytest.raises(InputError, match="loo=True"):
        compare_fits({"a": a, "b": fit_time(table, details=False)})


def test_a_person_who_alone_decides_a_coefficient_is_counted_as_unreliable(caplog):
    table = simulated(40).with_columns(alone=pl.col("person").clip(0, 6).cast(pl.String))
    fits = [fit_time(table, covariates=own, loo=True, details=False) for own in ([], ["alone"])]
    assert fits[1].loo.sort("pareto_k")["person"][-1] in [*"012345"]
    assert compare_fits(fits)["unreliable"].sum() >= 1
    assert "Pareto k" in caplog.text
