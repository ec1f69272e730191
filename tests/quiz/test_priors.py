"""Priors: those of model.py and those of --prior reach both samplers alike."""

import logging

import jax
import numpy as np
import numpyro.distributions as dist
import polars as pl
import pytest
from numpyro.infer.util import log_density
from scipy import stats

from benchmarks.quiz_samplers import distances
from respcli.errors import InputError
from respcli.quiz.mixed import model
from respcli.quiz.mixed.fit import design_of, fit_score, fit_time
from respcli.quiz.mixed.layout import data_of
from respcli.quiz.mixed.sampler.cross_products import cross_products, integrated_model, suits

pytestmark = pytest.mark.usefixtures("jax_configured")

PERSON, ITEM = np.divmod(np.arange(40 * 6), 6)
RNG = np.random.default_rng(3)
X = RNG.normal(20, 4, len(PERSON))
LATENT = RNG.normal(0, 0.5, 40)[PERSON] + ITEM % 3 / 4 + (X - 20) / 10
TABLE = pl.DataFrame(
    {
        "person": PERSON,
        "item": ITEM,
        "x": X,
        "room": np.array(["a", "b", "c"])[PERSON % 3],
        "time": 60 * np.exp(RNG.normal(LATENT, 0.5)),
        "score": (RNG.logistic(size=len(X)) < LATENT).astype(float),
    }
)
CHANGES = {
    "coefficient_prior": lambda priors: dist.Laplace(0.3, priors.coefficient_sd / 10),
    "sd_prior": lambda shape, priors: dist.LogNormal(-1, 0.2),
    "correlation_prior": lambda terms: dist.LKJCholesky(terms, 30),
}


def design(formula="~ x + (x | item) + (1 | person)", priors=(), paper=False):
    return design_of(TABLE, "time", [], [], formula, paper, None, priors)


@pytest.mark.parametrize("name", CHANGES)
def test_a_prior_changed_in_the_model_moves_both_densities_alike(monkeypatch, name):
    made = design()[0]
    shape, rng = made.shape, np.random.default_rng(0)
    sites = {"fixed": rng.normal(size=made.fixed), "residual_sd": np.array(0.7)}
    sites |= {"sd 0": rng.random(2), "correlation 0": np.array([[1, 0], [0.6, 0.8]])}
    sites |= {"sd 1": rng.random(1), "standard 0": rng.normal(size=(2, 16))}
    sites["standard 1"] = rng.normal(size=(1, 256))
    models = {model.mixed_model: data_of(made, 0), integrated_model: cross_products(made, 0, 0, ())}

    def densities():
        return np.array(
            jax.jit(lambda: [log_density(f, (shape, x), {}, sites)[0] for f, x in models.items()])()
        )

    before = densities()
    monkeypatch.setattr(model, name, CHANGES[name])
    whole, integrated = densities() - before
    assert abs(whole) > 1
    assert integrated == pytest.approx(whole)


def test_effects_that_are_not_normal_are_not_integrated_out(monkeypatch):
    assert suits(design()[0])
    monkeypatch.setattr(model, "effect_prior", lambda: dist.StudentT(4))
    assert not suits(design()[0])


@pytest.mark.study
def test_both_samplers_follow_changed_and_chosen_priors(monkeypatch, caplog):
    # No other test compiles this shape, so none can lend or borrow code with other priors.
    for module in ("design", "layout"):
        monkeypatch.setattr(f"respcli.quiz.mixed.{module}.FEWEST_PERSONS", 48)
    monkeypatch.setattr(
        model, "coefficient_prior", lambda priors: dist.Laplace(0.8, 0.2 * np.ones(4))
    )
    monkeypatch.setattr(model, "sd_prior", CHANGES["sd_prior"])
    priors = ["room=normal(0.5, 0.1)", "room[c] = Cauchy(-1, .2)", "x=student_t(4, 0, 0.01)"]
    priors += ["sd(item)=exponential(20)", "sd(person)=normal(1, 0.1)"]
    with caplog.at_level(logging.INFO):
        fits = [
            fit_time(TABLE, covariates=["x", "room"], priors=priors, sampler=name)
            for name in ("auto", "nuts")
        ]
    assert all(0.6 < fit.info["acceptance"] <= 1 for fit in fits)
    assert [fit.info["sampler"] for fit in fits] == ["auto", "nuts"]
    assert (distances(*fits).select("mean", "sd").to_numpy() ** 2 < 16).all()
    ours, plain = (fit.effects for fit in fits)
    assert ((ours["mean"] - plain["mean"]).abs() < 0.25 * plain["sd"]).all()
    assert (ours["sd"] / plain["sd"]).mean() == pytest.approx(1, abs=0.04)
    stated = fits[0].info["priors"]
    assert list(stated) == fits[0].summary["term"].to_list()
    assert (stated["room[b]"], stated["room[c]"]) == ("normal(0.5, 0.1)", "cauchy(-1, 0.2)")
    assert (
        design()[1]["priors"]["sd(residual)"]
        == f"student_t(3, 0, {np.log(TABLE['time'].to_numpy()).std():.3g})"
    )
    assert "sd(item) ~ exponential(20)" in caplog.text


def test_the_models_density_has_each_chosen_prior_in_the_users_units():
    chosen = {
        "Intercept": ("normal(-2, 0.5)", stats.norm(-2, 0.5)),
        "x": ("student_t(5, 0.1, 0.02)", stats.t(5, 0.1, 0.02)),
        "sd(item)": ("cauchy(0, 0.3)", stats.cauchy(0, 0.3)),
        "sd(residual)": ("exponential(4)", stats.expon(0, 1 / 4)),
    }
    made = design("~ x + (1 | item)", {name: text for name, (text, _) in chosen.items()})[0]

    @jax.jit
    def density(sites):
        return log_density(model.parameters, (made.shape, made.priors, []), {}, sites)[0]

    left = []
    for a, b, sd, residual in np.random.default_rng(0).random((4, 4)):
        fixed = np.array([a, b, 0, 0])
        values = [*made.coefficients(fixed), sd * made.unit, residual * made.unit]
        own = sum(prior.logpdf(x) for (_, prior), x in zip(chosen.values(), values, strict=True))
        left.append(density({"fixed": fixed, "sd 0": sd[None], "residual_sd": residual}) - own)
    assert np.ptp(left) < 1e-9


@pytest.mark.parametrize("fitter", [fit_time, fit_score])
def test_narrow_priors_far_from_the_data_are_sampled(fitter):
    priors = {"x": "normal(-0.3, 0.0001)", "sd(person)": "normal(2, 0.001)"}
    fit = fitter(TABLE, formula="~ x + (1 | person) + (1 | item)", priors=priors, min_ess=400)
    for name, mean, sd in [("x", -0.3, 0.0001), ("sd(person)", 2, 0.001)]:
        assert fit.draws[name].mean() == pytest.approx(mean, abs=sd / 3)
        assert fit.draws[name].std() == pytest.approx(sd, rel=0.15)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("y=normal(0, 1)", "names no coefficient or SD.*Intercept, x, sd"),
        ("normal(0, 1)", "Write TERM="),
        ("x=normal(1)", r"normal\(centre, scale\)"),
        ("x=uniform(0, 1)", "not understood"),
        ("x=normal(0, 0)", "above 0 as its scale"),
        ("x=normal(nan, 1)", "as its centre"),
        ("x=exponential(1)", "is for an SD"),
    ],
)
def test_a_wrong_prior_is_refused(option, message):
    with pytest.raises(InputError, match=message):
        design(priors=[option])
