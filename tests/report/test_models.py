from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from respcli.report.inputs import Inputs
from respcli.report.quiz.chance import Chances
from respcli.report.quiz.effects import changed, effect_size, effects_of
from respcli.report.quiz.fits import Term, fitted_models
from respcli.report.quiz.models import model_finding
from respcli.tables.table import Table

MEANS = {
    "Intercept": 1.0,
    "log_time": 0.85,
    "cognitive_level[Apply]": -0.93,
    "log_time:cognitive_level[Apply]": -1.26,
}


def model_of(*tables):
    (model,) = fitted_models(Inputs.of(tables))
    return model


def draws_of(means):
    noise = np.tile([-0.1, 0.1], 50)
    draws = {term: mean + noise for term, mean in means.items()}
    return Table(pl.DataFrame({"chain": 1, "draw": range(100), **draws}), "draws")


@pytest.mark.parametrize(
    ("odds_ratio", "size"),
    [(2.35, "small"), (0.39, "small"), (0.22, "medium"), (0.28, "medium"), (9, "large")],
)
def test_sizes_are_labelled_as_in_the_paper(odds_ratio, size):
    assert effect_size(odds_ratio) == size


def test_predicted_chance_is_the_models_formula_at_mean_covariates(fit_table):
    fit = fit_table(MEANS | {"age": 0.1}, linear=["log_time", "age"], log_time_centre=np.log(2))
    responses = pl.DataFrame(
        {"person": ["a", "b"], "item": "q", "age": [-30, 10], "time": [30.0, 600.0]}
    )

    curves = Chances.of(model_of(fit, responses)).curves()

    for level, intercept, slope in (("Recall", 0.0, 0.85), ("Apply", -0.93, -0.41)):
        curve = curves.filter(level=level)
        expected = expit(intercept + slope * np.log(curve["seconds"].to_numpy() / 120))
        assert curve["chance"].to_numpy() == pytest.approx(expected)


def test_nothing_is_predicted_from_terms_that_cannot_be_set(fit_table):
    assert Chances.of(model_of(fit_table(MEANS | {"log_time:age": 1.0}))) is None
    unknown_mean = fit_table(MEANS | {"age": 1.0}, linear=["log_time", "age"])
    assert Chances.of(model_of(unknown_mean)) is None


def test_time_is_put_in_words_for_each_level_from_the_fits_own_draws(fit_table):
    other = draws_of(dict.fromkeys(MEANS, 5.0))
    said = dict(model_finding(model_of(other, fit_table(MEANS), draws_of(MEANS))).subjects)

    for level, start, slope in (("Recall", 1.0, 0.85), ("Apply", 0.07, -0.41)):
        before, after = expit(start + slope * np.log([40 / 60, 80 / 60]))
        expected = f"at 80\u00a0s is {after:.0%}, against {before:.0%} at 40\u00a0s"
        assert expected in said[f"Twice the time on {level} items"]


def test_a_conclusion_that_turns_under_the_papers_model_is_named(fit_table):
    paper = fit_table(MEANS | {"log_time": -0.5, "Intercept": -1.0}, paper=True)
    model = model_of(paper, fit_table(MEANS))

    assert changed(model, model.variants["Paper's model"]) == {
        "Twice the time on Recall items": (1, -1)
    }
    assert "“Twice the time on Recall items” depends on the model" in model_finding(model).advice


def test_fits_with_another_reference_level_are_not_compared(fit_table):
    moved = fit_table(
        dict.fromkeys(MEANS, 0.0), references={"cognitive_level": "Understand"}, variant="x"
    )
    assert changed(model_of(fit_table(MEANS)), model_of(moved)) == {}


def test_an_overall_slope_is_not_compared_with_one_levels(fit_table):
    overall = fit_table({"Intercept": 1.0, "log_time": 0.0}, variant="x")
    assert changed(model_of(fit_table(MEANS)), model_of(overall)) == {}


def test_a_model_of_plain_minutes_is_not_read_as_ratios(fit_table):
    means = {"Intercept": 2.0, "cognitive_level[Apply]": 0.7}
    said = {
        outcome: model_finding(model_of(fit_table(means, "time_fit", formula=f"{outcome} ~ 1")))
        for outcome in ("log_time", "minutes")
    }
    assert said["log_time"].subjects[0][1] == "101% more time (time ratio 2.01)."
    assert said["minutes"].subjects[0][1].startswith("A change of 0.7 ")


def test_a_covariate_in_the_thousands_is_given_for_one_sd(fit_table):
    fit = fit_table({"Intercept": -6.0, "sat": 0.005}, linear=["sat"], references={})
    narrow = fit.frame.with_columns(lower=pl.col("mean") - 0.001, upper=pl.col("mean") + 0.001)
    responses = pl.DataFrame({"person": list("abc"), "item": "q", "sat": [1000, 1200, 1400]})

    ((name, said),) = model_finding(model_of(replace(fit, frame=narrow), responses)).subjects

    assert name == "sat: 200 more (one SD)"
    assert "is 73%, against 50% (odds ratio 2.72" in said


def test_a_clear_effect_never_reads_as_none(fit_table):
    fit = fit_table({"year": -0.0002}, "time_fit", linear=["year"], references={})
    narrow = fit.frame.with_columns(lower=pl.lit(-0.0003), upper=pl.lit(-0.0001))
    responses = pl.DataFrame({"person": list("ab"), "item": "q", "year": [2024, 2025]})

    found = model_finding(model_of(replace(fit, frame=narrow), responses))

    assert found.subjects == [("year: 2025 vs 2024", "Under 1% less time (time ratio 0.9998).")]
    assert "no intercept" in found.advice


def test_levels_without_an_intercept_are_compared_with_the_reference(fit_table):
    means = {"grp[ctl]": 0.5, "grp[trt]": 1.5}
    model = model_of(fit_table(means, references={"grp": "ctl"}), draws_of(means))
    assert [(each.label, each.mean) for each in effects_of(model)] == [
        ("grp: trt vs ctl", pytest.approx(1))
    ]


def test_each_levels_slope_has_its_interval_without_the_draws(fit_table):
    slope = {"level": "Apply", "mean": -0.41, "lower": -0.6, "upper": -0.2}
    effects = effects_of(model_of(fit_table(MEANS, time_slopes=[slope])))
    apply = next(each for each in effects if each.label == "Twice the time on Apply items")
    assert np.exp([apply.lower, apply.upper]) == pytest.approx([2**-0.6, 2**-0.2])


def test_ordered_scores_are_not_called_right_or_wrong(fit_table):
    steps = [{"lowest": each} for each in (0, 0.5, 0.9)]
    model = model_of(fit_table(MEANS | {"threshold(0.5)": 2.0}, categories=steps))
    assert "3 ordered categories" in model.reading
    assert not any("threshold" in each.label for each in effects_of(model))
    assert "chance of 90% of the credit or more" in model_finding(model).subjects[0][1]


def test_names_with_brackets_and_colons_are_taken_apart(fit_table):
    model = model_of(fit_table(MEANS, references={"a[1]:b": "x"}, linear=["c[2]"]))
    assert model.term("a[1]:b[y:[z]]") == Term("level", "a[1]:b", "y:[z]")
    assert model.term("c[2]") == Term("number", "c[2]")
    assert model.term("a[1]:b[y]:c[2]") == Term("other")
