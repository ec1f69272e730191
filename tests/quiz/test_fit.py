import numpy as np
import polars as pl
import pytest

from benchmarks.quiz_coverage import COVARIATES, covered
from respcli.errors import ConvergenceError, InputError
from respcli.quiz.imputation.impute import impute
from respcli.quiz.mixed.fit import fit_score, fit_time
from respcli.quiz.mixed.sampler import chain
from respcli.quiz.rod import add_rod
from respcli.sampling import convergence, diagnostics
from respcli.simulate.quiz import simulate_quiz

both_fits = pytest.mark.parametrize("fit", [fit_time, fit_score])
number = pl.col("person").str.slice(1).cast(int)


def row(fit, term):
    return fit.summary.filter(term=term).row(0, named=True)


@pytest.fixture(scope="module")
def pooled(quiz):
    return fit_score(impute(quiz, m=3), covariates=COVARIATES)


@pytest.mark.study
def test_intervals_cover_the_truth_over_simulated_quizzes():
    hits = pl.concat(covered(seed, m=2, method="pmm") for seed in range(12))["covered"]
    # Terms of one quiz are correlated, which about doubles the variance.
    assert abs(hits.mean() - 0.95) < 3 * np.sqrt(2 * 0.95 * 0.05 / len(hits))


@pytest.mark.study
def test_intervals_cover_and_widen_when_most_times_are_missing():
    few = pl.concat(covered(seed, 5, "forest", 0.9, ["time"]) for seed in range(8))
    assert few["covered"].mean() > 0.95 - 3 * np.sqrt(2 * 0.95 * 0.05 / few.height)
    widths = few.group_by("term", maintain_order=True).agg(pl.mean("width"))["width"]
    assert (widths > covered(0, 1, "pmm", 0.0, ["time"])["width"]).all()


def test_the_summary_describes_the_draws(pooled):
    info, terms = pooled.info, pooled.summary["term"].to_list()
    assert pooled.draws.columns == ["imputation", "chain", "draw", *terms]
    assert pooled.draws["imputation", "chain"].to_struct().unique_counts().to_list() == (
        [info["draws"]] * 9
    )
    draws = pooled.draws[terms].to_numpy()
    within = [diagnostics.r_hat(copy) for copy in draws.reshape(3, 3, info["draws"], -1)]
    assert pooled.summary["r_hat"].to_numpy() == pytest.approx(np.max(within, axis=0), abs=1e-4)
    assert pooled.summary["r_hat"].max() <= 1.01
    assert pooled.summary["ess_bulk"].min() >= 1000
    assert pooled.summary["upper"].to_numpy() == pytest.approx(np.quantile(draws, 0.975, axis=0))
    slope = row(pooled, "log_time")
    assert slope["odds_ratio_lower"] == pytest.approx(np.exp(slope["lower"]))
    assert row(pooled, "sd(item)")["odds_ratio"] is None


def test_effects_cover_their_true_values(pooled):
    truth = simulate_quiz(seed=3)[1].filter(parameter="score_effect")
    persons = pooled.effects.filter(group="person").join(truth, left_on="level", right_on="id")
    assert (persons.height, pooled.effects.height) == (170, 184)
    share = persons.select(pl.col("value").is_between("lower", "upper").mean()).item()
    assert abs(share - 0.95) < 3 * np.sqrt(0.95 * 0.05 / 170)


def test_predictive_checks_pass_the_true_model_and_catch_outliers(pooled, quiz, caplog):
    assert all(
        check["lower"] <= check["observed"] <= check["upper"] for check in pooled.info["checks"]
    )
    checks = fit_time(quiz, covariates=COVARIATES).info["checks"]
    assert {c["statistic"]: c["p"] for c in checks}["skewness of log times"] == 0
    (warning,) = (record.message for record in caplog.records if record.levelname == "WARNING")
    assert "the skewness of log times is" in warning
    assert "`respcli impute`" in warning


def test_copies_that_disagree_widen_the_interval_but_not_r_hat(completed):
    slower = completed.with_columns(pl.col("imputation") + 1, time=pl.col("time") * np.e**2)
    intercept = row(fit_time(pl.concat([completed, slower]), covariates=COVARIATES), "Intercept")
    # Rubin's interval for two estimates 2 apart: t with 1 degree of freedom, and variance 3.
    assert intercept["sd"] == pytest.approx(np.sqrt(3) * 12.706 / 1.96, rel=0.05)
    assert intercept["r_hat"] <= 1.01


def test_a_class_of_a_new_size_reuses_compiled_code(pooled):
    compiled = chain._SHORT_ROUND._cache_size()
    fit_score(impute(add_rod(simulate_quiz(93, 11)[0]), m=1), covariates=COVARIATES)
    assert chain._SHORT_ROUND._cache_size() == compiled


def test_a_run_that_cannot_converge_is_extended_and_then_refused(completed, monkeypatch):
    monkeypatch.setattr(convergence, "diagnose", lambda x: np.full((3, x.shape[2]), 1.02))
    with pytest.raises(ConvergenceError, match="4,800 transitions.*Intercept has R-hat 1.020"):
        fit_time(completed, covariates=COVARIATES, min_ess=100)


def test_an_item_everyone_got_right_and_a_person_with_one_response(completed):
    table = completed.filter((number > 1) | (pl.col("item") == "Q01")).with_columns(
        score=pl.when(pl.col("item") == "Q02").then(1.0).otherwise("score")
    )
    effects = fit_score(table, covariates=COVARIATES).effects
    assert effects.filter(group="item").sort("mean")["level"][-1] == "Q02"
    persons = effects.filter(group="person")
    assert persons.sort("sd")["level"][-1] == "s001"


@both_fits
def test_sixty_items_each_from_a_bank_of_600(fit):
    responses, truth = simulate_quiz(100, 600)
    drawn = np.random.default_rng(0).permuted(np.tile(np.arange(600) < 60, (100, 1)), axis=1)
    table = responses.filter(drawn.ravel())
    result = fit(impute(add_rod(table), m=1), min_ess=400)
    true = truth.filter(parameter="sd(item)", id=result.info["model"])["value"].item()
    assert abs(row(result, "sd(item)")["mean"] - true) < 3.5 * row(result, "sd(item)")["sd"]


def test_a_covariate_with_500_levels_and_an_awkward_name():
    name = "school: [a]\n^b$"
    table = simulate_quiz(1000, 4)[0].with_columns(
        pl.format("c{}", number % 500).alias(name),
        time=pl.col("time") * pl.when(number % 500 == 7).then(np.exp(-4)).otherwise(1),
    )
    fit = fit_time(impute(table, m=1), covariates=[name], min_ess=400)
    assert fit.summary["term"].str.starts_with(name).sum() == 499
    planted = row(fit, f"{name}[c7]")
    assert abs(planted["mean"] + 4) < 3.5 * planted["sd"] < 2


def test_a_level_for_nearly_every_person_leaves_no_funnel():
    school = (pl.col("person").rank("dense") % 150).cast(pl.String)
    table = impute(simulate_quiz(170, 14)[0].with_columns(school=school), m=1)
    fit = fit_time(table, covariates=["school"], min_ess=400)
    assert row(fit, "sd(person)")["ess_bulk"] > 0.15 * fit.info["transitions"]


def test_a_level_with_no_wrong_answer_is_fitted_by_default_and_refused_by_paper(completed):
    apply = pl.col("cognitive_level") == "Apply"
    table = completed.with_columns(score=pl.when(apply).then(1.0).otherwise("score"))
    fitted = row(fit_score(table, covariates=COVARIATES), "cognitive_level[Apply]")
    assert 2 < fitted["lower"] < fitted["upper"] < 12
    with pytest.raises(ConvergenceError, match=r"no bound on cognitive_level\[Apply\].*--paper"):
        fit_score(table, paper=True)


def test_a_total_time_copied_to_every_item_is_refused(completed):
    with pytest.raises(InputError, match="its own time"):
        fit_time(completed.with_columns(pl.col("time").sum().over("person")))


def test_two_groups_with_nearly_the_same_levels_converge():
    rng, person = np.random.default_rng(0), np.arange(246) % 240
    pace = rng.normal(4, 0.3, 240)[person] + rng.normal(0, 0.25, 246)
    sitting, item = np.divmod(np.arange(246 * 8), 8)
    columns = {"person": person[sitting], "assessment": sitting // 240, "item": item}
    table = pl.DataFrame(columns | {"time": np.exp(rng.normal(pace[sitting], 0.5))})
    draws = fit_time(table, formula="~ (1 | person/assessment)", min_ess=300).draws
    both = np.hypot(draws["sd(person)"], draws["sd(person:assessment)"])
    assert both.mean() == pytest.approx(np.hypot(0.3, 0.25), abs=0.06)


def test_each_levels_slope_of_time_is_stored(completed):
    fit = fit_score(completed, covariates=COVARIATES, details=False)
    first, *_, last = fit.info["time_slopes"]
    assert first["mean"] == pytest.approx(row(fit, "log_time")["mean"])
    summed = fit.draws["log_time"] + fit.draws[f"log_time:cognitive_level[{last['level']}]"]
    assert [last["lower"], last["upper"]] == pytest.approx(np.quantile(summed, [0.025, 0.975]))
