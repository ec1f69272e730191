from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from respcli.quiz.imputation.impute import impute
from respcli.quiz.mixed.fit import fit_score
from respcli.report.inputs import Inputs
from respcli.report.page import build_report
from respcli.report.quiz.chance import Chances
from respcli.report.quiz.fits import Term, fitted_models
from respcli.tables.table import Table

MEANS = {
    "Intercept": 1.0,
    "log_time": 0.85,
    "cognitive_level[Apply]": -0.93,
    "log_time:cognitive_level[Apply]": -1.26,
}
FORMULA = "score ~ log_time * cognitive_level"
SUCCESS, TIMES = "What goes with success", "What goes with longer times"


def model_of(*tables):
    (model,) = fitted_models(Inputs.of(tables))
    return model


def draws_of(means):
    noise = np.tile([-0.1, 0.1], 50)
    draws = {term: mean + noise for term, mean in means.items()}
    return Table(pl.DataFrame({"chain": 1, "draw": range(100), **draws}), "draws")


def responses(**columns):
    return pl.DataFrame(columns).with_columns(
        person=pl.int_range(pl.len()).cast(pl.String), item=pl.lit("q"), score=1.0
    )


@pytest.fixture
def page(read):
    return lambda *tables: read(build_report(tables))


def test_sizes_are_labelled_as_in_the_paper(page, fit_table):
    ratios = {"a": 2.35, "b": 0.39, "c": 0.22, "d": 0.28, "e": 9.001}
    fit = fit_table({name: np.log(x) for name, x in ratios.items()}, linear=[*ratios])
    sizes = [row["Verdict"].split(", ")[1] for row in page(fit).rows("Verdict")]
    assert sizes == ["small", "small", "medium", "medium", "large"]


def test_curves_average_over_covariates_and_effects(fit_table):
    facts = {"linear": ["log_time", "age"], "log_time_centre": np.log(2)}
    formula = f"{FORMULA} + age + (1 | person)"
    fit = fit_table(MEANS | {"age": 0.1, "sd(person)": 1.5}, formula=formula, **facts)
    rows = responses(age=[-30, 10], time=[30.0, 600.0], cognitive_level=["Recall", "Apply"])

    curves = Chances.of(model_of(fit, rows)).chart().data["curves"]

    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    for level, intercept, slope in (("Recall", 1.0, 0.85), ("Apply", 0.07, -0.41)):
        curve = curves.filter(level=level)
        logit = intercept + slope * np.log(curve["seconds"].to_numpy() / 120)[:, None] + 1.5 * nodes
        expected = (expit(logit - 3) + expit(logit + 1)) @ weights / weights.sum() / 2
        assert curve["chance"].to_numpy() == pytest.approx(expected, abs=1e-4)


def test_sentences_give_the_chances_of_predict(page, quiz):
    copies = impute(quiz, m=1, method="pmm")
    fit = fit_score(copies, predict=["cognitive_level"], min_ess=100, details=False)
    said = page(copies, fit.tables["score_fit"], fit.tables["draws"]).cards[SUCCESS]
    chance = dict(fit.predictions.filter(pl.col("against").is_null())["level", "mean"].rows())
    compared = [level for level in chance if f"{level} vs Recall items" in said]
    assert compared
    for level in compared:
        words = said[f"{level} vs Recall items"].replace(",", "").split()
        stated = [float(word[:-1]) / 100 for word in words if word.endswith("%")]
        assert stated == pytest.approx([chance[level], chance["Recall"]], abs=0.007)


def test_nothing_is_predicted_from_terms_that_cannot_be_set(fit_table):
    rows = responses(age=[1, 2], time=[30.0, 60.0], cognitive_level=["Recall", "Create"])
    fit = fit_table(MEANS | {"age": 1.0}, linear=["log_time", "age"], formula=f"{FORMULA} + age")
    assert Chances.of(model_of(fit)) is None
    assert Chances.of(model_of(fit, rows)) is None  # These are not the fit's responses.
    names = ["age", "I(age^2)"]
    curved = fit_table(dict.fromkeys(names, 1.0), linear=names, formula="~ age + I(age^2)")
    assert Chances.of(model_of(curved, rows)) is None


def test_time_is_put_in_words_for_each_level_from_the_fits_own_draws(page, fit_table):
    other = draws_of(dict.fromkeys(MEANS, 5.0))
    found = page(other, fit_table(MEANS, formula=FORMULA), draws_of(MEANS))

    assert "at the reference levels" in found.text("#findings")
    for level, start, slope in (("Recall", 1.0, 0.85), ("Apply", 0.07, -0.41)):
        before, after = expit(start + slope * np.log([40 / 60, 80 / 60]))
        expected = f"at 80 s is {after:.0%}, against {before:.0%} at 40 s"
        assert expected in found.cards[SUCCESS][f"Twice the time on {level} items"]


def test_a_conclusion_that_turns_under_the_papers_model_is_named(page, fit_table):
    paper = fit_table(MEANS | {"log_time": -0.5, "Intercept": -1.0}, paper=True)
    found = page(paper, fit_table(MEANS))
    name = "Twice the time on Recall items"
    assert f"Paper's model: “{name}” goes from higher to lower." in found.text()
    assert f"The verdict on “{name}” depends on the model" in found.text("#findings")
    assert [*found.rows("This model")[0].values()] == [name, "1.80 higher", "0.71 lower"]


def test_effects_that_mean_different_things_are_not_compared(page, fit_table):
    references = {"cognitive_level": "Understand"}
    moved = fit_table(dict.fromkeys(MEANS, 0.0), references=references, variant="Moved")
    overall = fit_table({"Intercept": 1.0, "log_time": 0.0}, variant="Overall")
    text = page(fit_table(MEANS), moved, overall).text()
    assert "Moved: no conclusion changes. Overall: no conclusion changes." in text


def test_a_model_of_plain_minutes_is_not_read_as_ratios(page, fit_table):
    means = {"Intercept": 2.0, "cognitive_level[Apply]": 0.7}
    logged, plain = (
        page(fit_table(means, "time_fit", formula=f"{outcome} ~ 1")).cards[TIMES]
        for outcome in ("log_time", "minutes")
    )
    assert logged == {"Apply vs Recall items": "101% more time (time ratio 2.01)."}
    assert plain["Apply vs Recall items"].startswith("A change of 0.7 ")


def test_a_covariate_in_the_thousands_is_given_for_one_sd(page, fit_table):
    fit = fit_table({"Intercept": -6.0, "sat": 0.005}, linear=["sat"], formula="~ sat")
    narrow = fit.frame.with_columns(lower=pl.col("mean") - 0.001, upper=pl.col("mean") + 0.001)
    said = page(replace(fit, frame=narrow), responses(sat=[1000, 1200, 1400])).cards[SUCCESS]
    assert "is 73%, against 50% (odds ratio 2.72" in said["sat: 200 more (one SD)"]


def test_a_clear_effect_never_reads_as_none(page, fit_table):
    fit = fit_table({"year": -0.0002}, "time_fit", linear=["year"], formula="~ 0 + year")
    narrow = fit.frame.with_columns(lower=pl.lit(-0.0003), upper=pl.lit(-0.0001))
    found = page(replace(fit, frame=narrow), responses(year=[2024, 2025]))
    assert found.cards[TIMES] == {"year: 2025 vs 2024": "Under 1% less time (time ratio 0.9998)."}
    assert "no intercept" in found.text("#findings")


def test_levels_without_an_intercept_are_compared_with_the_reference(page, fit_table):
    means = {"grp[ctl]": 0.5, "grp[<b>&trt]": 1.5}
    found = page(fit_table(means, references={"grp": "ctl"}), draws_of(means))
    (row,) = found.rows("Verdict")
    assert (row["Comparison"], row["Odds ratio"]) == ("grp: <b>&trt vs ctl", "2.72")


def test_each_levels_slope_has_its_interval_without_the_draws(page, fit_table):
    slope = {"level": "Apply", "mean": -0.41, "lower": -0.6, "upper": -0.2}
    row = page(fit_table(MEANS, time_slopes=[slope])).rows("Verdict")[1]
    assert row["Comparison"] == "Twice the time on Apply items"
    assert row["95% interval"] == f"{2**-0.6:.2f} to {2**-0.2:.2f}"


def test_ordered_scores_are_not_called_right_or_wrong(page, fit_table):
    steps = [{"lowest": each} for each in (0, 0.5, 0.9)]
    found = page(fit_table(MEANS | {"threshold(0.5)": 2.0}, categories=steps, formula=FORMULA))
    assert "3 ordered categories" in found.text()
    assert not any("threshold" in row["Comparison"] for row in found.rows("Verdict"))
    assert "chance of 90% of the credit or more at 80 s is 78%" in found.text("#findings")


def test_names_with_brackets_and_colons_are_taken_apart(fit_table):
    model = model_of(fit_table(MEANS, references={"a[1]:b": "x"}, linear=["c[2]"]))
    assert model.term("a[1]:b[y:[z]]") == Term("level", "a[1]:b", "y:[z]")
    assert model.term("c[2]") == Term("number", "c[2]")
    assert model.term("a[1]:b[y]:c[2]").kind == "other"
