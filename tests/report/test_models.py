import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from respcli.report.inputs import Inputs
from respcli.report.quiz.chance import predicted_chance
from respcli.report.quiz.fits import Term, effect_size, fitted_models
from respcli.report.quiz.models import changed, model_finding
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
    return Table(pl.DataFrame({term: mean + noise for term, mean in means.items()}), "draws")


@pytest.mark.parametrize(
    ("odds_ratio", "size"),
    [(2.35, "small"), (0.39, "small"), (0.22, "medium"), (0.28, "medium"), (9, "large")],
)
def test_sizes_are_labelled_as_in_the_paper(odds_ratio, size):
    assert effect_size(odds_ratio) == size


def test_predicted_chance_is_the_models_formula_at_mean_covariates(fit_table):
    fit = fit_table(MEANS | {"age": 0.1}, linear=["log_time", "age"], log_time_centre=np.log(2))
    responses = pl.DataFrame({"age": [-30, 10], "time": [30.0, 600.0]})

    curves = predicted_chance(model_of(fit), responses)

    for level, intercept, slope in (("Recall", 0.0, 0.85), ("Apply", -0.93, -0.41)):
        curve = curves.filter(level=level)
        expected = expit(intercept + slope * np.log(curve["seconds"].to_numpy() / 120))
        assert curve["chance"].to_numpy() == pytest.approx(expected)


def test_nothing_is_predicted_from_terms_that_cannot_be_set(fit_table):
    assert predicted_chance(model_of(fit_table(MEANS | {"log_time:age": 1.0})), None) is None
    unknown_mean = fit_table(MEANS | {"age": 1.0}, linear=["log_time", "age"])
    assert predicted_chance(model_of(unknown_mean), None) is None


def test_time_is_put_in_words_for_each_level_from_the_fits_own_draws(fit_table):
    other = draws_of(dict.fromkeys(MEANS, 5.0))
    said = dict(model_finding(model_of(other, fit_table(MEANS), draws_of(MEANS))).subjects)

    for level, slope, way in (("Recall", 0.85, "More"), ("Apply", -0.41, "Fewer")):
        odds = 0.7 / 0.3 * 2**slope
        expected = f"{way} right answers: a 70% chance becomes {odds / (1 + odds):.0%}."
        assert said[f"Twice the time on {level} items"] == expected


def test_a_conclusion_that_turns_under_the_papers_model_is_named(fit_table):
    paper = fit_table(MEANS | {"log_time": -0.5, "Intercept": -1.0}, paper=True)
    model = model_of(paper, fit_table(MEANS))

    assert changed(model, model.variants["Paper's model"]) == {"log_time": (1, -1)}
    assert "Log time, on Recall items depends on the model" in model_finding(model).advice


def test_fits_with_another_reference_level_are_not_compared(fit_table):
    moved = fit_table(
        dict.fromkeys(MEANS, 0.0), references={"cognitive_level": "Understand"}, variant="x"
    )
    assert changed(model_of(fit_table(MEANS), moved), moved) == {}


def test_an_overall_slope_is_not_compared_with_one_levels(fit_table):
    overall = fit_table({"Intercept": 1.0, "log_time": 0.0}, variant="x")
    assert changed(model_of(fit_table(MEANS), overall), overall) == {}


def test_a_model_of_plain_minutes_is_not_read_as_ratios(fit_table):
    means = {"Intercept": 2.0, "cognitive_level[Apply]": 0.7}
    said = {
        outcome: model_finding(model_of(fit_table(means, "time_fit", formula=f"{outcome} ~ 1")))
        for outcome in ("log_time", "minutes")
    }
    assert said["log_time"].subjects[0][1] == "101% more time than on Recall items."
    assert said["minutes"].subjects[0][1].startswith("Coefficient 0.70")


def test_names_with_brackets_and_colons_are_taken_apart(fit_table):
    model = model_of(fit_table(MEANS, references={"a[1]:b": "x"}, linear=["c[2]"]))
    assert model.term("a[1]:b[y:[z]]") == Term("level", "a[1]:b", "y:[z]")
    assert model.term("c[2]") == Term("number", "c[2]")
    assert model.term("a[1]:b[y]:c[2]") == Term("other")
