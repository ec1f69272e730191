"""The fast sampler against plain NUTS on the same model, written out in NumPyro."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import polars as pl
import pytest
from numpyro.infer import MCMC, NUTS
from numpyro.infer.util import log_density
from scipy.stats import multivariate_normal, norm

from respcli.quiz.mixed.fit import design_of, fit_score, fit_time
from respcli.quiz.mixed.layout import data_of, linear_predictor
from respcli.quiz.mixed.sampler import posterior
from respcli.quiz.mixed.sampler.cross_products import cross_products, integrated_model
from respcli.sampling import diagnostics

pytestmark = pytest.mark.usefixtures("jax_configured")

PERSONS, ITEMS = 40, 6
PERSON, ITEM = np.divmod(np.arange(PERSONS * ITEMS), ITEMS)


def table(**columns):
    return pl.DataFrame({"person": PERSON, "item": ITEM, **columns})


def effects(name, sd, levels):
    return sd * numpyro.sample(f"z {name}", dist.Normal().expand([levels]).to_event())


def assert_same_posterior(fit, model):
    """Compare each parameter's mean and quartiles within their Monte Carlo errors."""

    @jax.jit  # One program compiles far sooner than NumPyro's many small ones.
    def nuts(key):
        kernel = NUTS(model, target_accept_prob=0.85)
        mcmc = MCMC(kernel, num_warmup=300, num_samples=3000, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()

    samples = nuts(jax.random.key(0))
    for term in fit.summary["term"]:
        ours, plain = fit.draws[term].to_numpy(), np.asarray(samples[term])
        cuts = np.quantile(plain, [0.25, 0.75])
        both = [np.column_stack([x, x[:, None] < cuts]) for x in (ours, plain)]
        error = np.sqrt(sum(x.var(axis=0) / diagnostics.ess_bulk(x[None]) for x in both))
        assert (np.abs(both[0].mean(axis=0) - both[1].mean(axis=0)) < 4 * error).all(), term


@pytest.mark.study
def test_scores_with_crossed_groups_and_correlated_slopes():
    rng = np.random.default_rng(1)
    x = rng.normal(1, 2, len(PERSON))
    logit = 0.5 + rng.normal(size=PERSONS)[PERSON] + x * rng.normal(0.3, 0.4, PERSONS)[PERSON]
    score = (rng.logistic(size=len(x)) < logit).astype(float)

    def model():
        half_t = dist.FoldedDistribution(dist.StudentT(3))
        slope = numpyro.sample("x", dist.Normal(0, 2.5 / x.std()))
        level = numpyro.sample("level", dist.Normal(0, 5))
        intercept = numpyro.deterministic("Intercept", level - slope * x.mean())
        r = numpyro.deterministic(
            "cor(Intercept,x|person)", 2 * numpyro.sample("r", dist.Beta(2, 2)) - 1
        )
        sd = numpyro.sample("sd", half_t.expand([3]).to_event())
        first, second = effects("first", 1, PERSONS), effects("second", 1, PERSONS)
        slope_sd = numpyro.deterministic("sd(x|person)", sd[0] / np.sqrt(np.mean(x**2)))
        slopes = slope + slope_sd * (r * first + jnp.sqrt(1 - r**2) * second)
        persons = numpyro.deterministic("sd(person)", sd[1]) * first
        items = effects("item", numpyro.deterministic("sd(item)", sd[2]), ITEMS)
        logits = intercept + persons[PERSON] + items[ITEM] + slopes[PERSON] * x
        numpyro.sample("score", dist.Bernoulli(logits=logits), obs=score)

    formula = "score ~ x + (x | person) + (1 | item)"
    assert_same_posterior(fit_score(table(x=x, score=score), formula=formula, min_ess=3000), model)


@pytest.mark.study
def test_times_with_nested_groups_and_the_papers_priors(monkeypatch):
    # Both groups then take the route of groups with many levels, at a size that NUTS can do.
    monkeypatch.setattr("respcli.quiz.mixed.design._FEW_EFFECTS", 0)
    rng = np.random.default_rng(2)
    team = PERSON // 4
    log_time = rng.normal(rng.normal(1, 0.6, 10)[team] + rng.normal(0, 0.3, PERSONS)[PERSON], 0.5)

    def model():
        def sd(name):
            variance = numpyro.sample(name, dist.InverseGamma(0.001, 0.001))
            return numpyro.deterministic(f"sd({name})", jnp.sqrt(variance))

        intercept = numpyro.sample("Intercept", dist.Normal(0, 1e4))
        teams = numpyro.sample("teams", dist.Normal(intercept, sd("team")).expand([10]).to_event())
        mean = teams[team] + effects("person", sd("team:person"), PERSONS)[PERSON]
        numpyro.sample("log_time", dist.Normal(mean, sd("residual")), obs=log_time)

    responses = table(team=team, time=60 * np.exp(log_time))
    fit = fit_time(responses, formula="~ (1 | team/person)", paper=True, min_ess=3000)
    assert_same_posterior(fit, model)


def test_cross_products_give_the_normal_density_of_all_rows():
    rng = np.random.default_rng(4)
    x, time = rng.normal(size=len(PERSON)), rng.lognormal(4, 1, len(PERSON))
    responses = table(x=x, time=time, room=PERSON % 9).filter(rng.random(len(x)) < 0.7)
    formula = "~ x + factor(room) + (1 | item) + (1 | person)"
    design = design_of(responses, "time", [], [], formula, False)[0]
    rows, data = design.rows(0), cross_products(design, 0, None, ())
    matrix = rows.matrix(design.size).times(np.eye(design.size)).T

    @jax.jit
    def integrated(sites):
        return log_density(integrated_model, (design.shape, data), {}, sites)[1]["times"][
            "fn"
        ].log_factor

    items, persons = design.blocks
    for item, person, residual in rng.lognormal(-1, 1.5, (4, 3)):
        fixed, standard = rng.normal(size=design.fixed), rng.normal(size=(1, items.slots))
        sites = {"sd 0": item[None], "sd 1": person[None], "residual_sd": residual}
        mean = matrix[:, : design.head] @ np.append(fixed, item * standard)
        own = person * matrix[:, persons.span]
        expected = multivariate_normal(mean, own @ own.T + residual**2 * np.eye(len(own)))
        found = integrated(sites | {"fixed": fixed, "standard 0": standard})
        assert found == pytest.approx(expected.logpdf(rows.outcome))


@pytest.mark.parametrize(("items", "share"), [(ITEMS, 0.9), (240, 1.0)], ids=["grid", "list"])
def test_either_layout_gives_the_designs_predictor(items, share):
    rng = np.random.default_rng(5)
    item = rng.permutation(len(PERSON)) if items > ITEMS else ITEM
    x, score = rng.normal(size=len(PERSON)), rng.integers(2, size=len(PERSON))
    responses = table(x=x, score=score, age=PERSON % 7, hard=item % 2, kind=item // 2 % 8)
    responses = responses.with_columns(item=item // (items // 120 or 1))
    formula = "~ x * hard + x:age + I(x^2) + factor(kind) + (x | person) + (1 | item)"
    kept = responses.unique(["person", "item"]).filter(pl.col("x") < norm.ppf(share))
    design = design_of(kept, "score", [], [], formula, False)[0]
    data, coefficients = data_of(design, 0), rng.normal(size=design.size)
    assert (data.owners is None) == (items == ITEMS)
    found = np.asarray(jax.jit(linear_predictor)(data, coefficients))[np.asarray(data.used)]
    expected = design.rows(0).matrix(design.size).times(coefficients)
    assert np.sort(found) == pytest.approx(np.sort(expected), abs=1e-4)


def test_the_written_out_factorisation_equals_the_librarys():
    rng = np.random.default_rng(0)
    root, (pull, normal) = np.tril(rng.normal(size=(3, 3))), rng.normal(size=(2, 3))
    information = np.cov(rng.normal(size=(3, 9)))
    expected = jax.jit(posterior.joint)(root, information, pull, normal)
    found = jax.jit(posterior._by_level)(root, *(x[..., None] for x in (information, pull, normal)))
    assert np.ravel(found[0]) == pytest.approx(np.asarray(expected[0]))
    assert float(found[1]) == pytest.approx(float(expected[1]))


def test_the_skewing_map_rises_and_has_the_stated_jacobian():
    normal, skewness = np.linspace(-40, 40, 81), np.resize([-9.0, 0.3, 0.0, 2.0], 81)
    slopes = np.diagonal(jax.jit(jax.jacfwd(lambda z: posterior._skewed(z, skewness)[0]))(normal))
    assert (slopes > 0).all()
    assert jax.jit(posterior._skewed)(normal, skewness)[1] == pytest.approx(np.log(slopes).sum())
