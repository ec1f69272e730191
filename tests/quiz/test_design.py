"""From a table and options to named columns: everything short of sampling."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from respcli.errors import InputError
from respcli.quiz.imputation.impute import impute
from respcli.quiz.mixed.checks import warn_of_misfit
from respcli.quiz.mixed.design import padded
from respcli.quiz.mixed.fit import design_of
from respcli.quiz.mixed.parameters import names_of
from respcli.quiz.rod import add_rod
from respcli.tables.kinds.fits import PredictiveCheck


def design(table, family="time", covariates=(), categorical=(), formula=None, correct_at=None):
    return design_of(table, family, covariates, categorical, formula, False, correct_at)


def names(table, *arguments, **options):
    return names_of(design(table, *arguments, **options)[0])


def test_default_terms_have_the_documented_names(completed):
    assert names(completed, "score") == [
        "Intercept",
        "log_time",
        "cognitive_level[Understand]",
        "cognitive_level[Apply]",
        "rod_level[medium]",
        "rod_level[high]",
        "log_time:cognitive_level[Understand]",
        "log_time:cognitive_level[Apply]",
        "sd(person)",
        "sd(item)",
    ]


def test_bloom_levels_are_ordered_in_any_case_from_the_lowest_present(completed):
    level = pl.col("cognitive_level").replace({"Recall": "essay", "Apply": "APPLY"})
    _, info = design(completed.with_columns(level))
    assert info["references"]["cognitive_level"] == "Understand"
    assert names(completed.with_columns(level))[3:5] == [
        "cognitive_level[Apply]",
        "cognitive_level[essay]",
    ]


def test_absent_or_constant_default_terms_are_left_out_with_a_note(completed):
    table = completed.drop("time", "rod_level").with_columns(cognitive_level=pl.lit("Recall"))
    plan, info = design(table, "score")
    assert names_of(plan) == ["Intercept", "sd(person)", "sd(item)"]
    assert [note.split()[0] for note in info["notes"]] == [
        "log_time",
        "rod_level",
        "cognitive_level",
    ]


def test_categorical_makes_levels_of_numbers_against_a_chosen_reference(completed):
    table = completed.with_columns((pl.col("study_time") * 5.0).alias("a=b"))
    assert names(table, categorical=["a=b=10"])[5:9] == ["a=b[0]", "a=b[5]", "a=b[15]", "a=b[20]"]


def test_categorical_outside_the_formula_is_noted(completed):
    _, info = design(completed, formula="~ strategy", categorical=["study_time"])
    assert "no effect on study_time" in info["notes"][0]


def test_a_repeated_covariate_is_left_out_with_a_note(completed):
    table = completed.with_columns(twin="study_time", same="strategy")
    plan, info = design(table, covariates=["study_time", "twin", "strategy", "same"])
    assert plan.names[5:] == ["study_time", "strategy[review]", "strategy[web]"]
    assert "twin, same[review], same[web]" in info["notes"][0]


def test_names_that_clash_stay_distinct(completed):
    table = completed.with_columns(draw="study_time", Intercept="position")
    assert names(table, covariates=["draw", "Intercept"])[5:7] == ["`draw`", "`Intercept`"]


def test_persons_without_a_covariate_are_counted(completed, caplog):
    table = completed.with_columns(pl.when(pl.col("person") > "s007").then("strategy"))
    _, info = design(table, covariates=["strategy"])
    assert (info["persons"], info["persons_left_out"], info["rows_left_out"]) == (163, 7, 98)
    assert "7 persons" in caplog.text


def test_an_id_reused_by_two_quizzes_is_two_items(completed):
    table = pl.concat(completed.with_columns(assessment=pl.lit(name)) for name in "ab")
    assert [len(group.levels) for group in design(table)[0].groups] == [170, 28]


def test_a_threshold_cuts_partial_credit_to_right_or_wrong(completed):
    table = completed.with_columns(score=pl.col("score") * 0.8)
    outcome = design(table, "score", correct_at=0.8)[0].variables.outcome
    assert outcome.tolist() == completed["score"].to_list()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": ["gpa"]}, 'no column "gpa"'),
        ({"categorical": ["strategy=cramming"]}, 'no level "cramming"'),
        ({"categorical": ["gpa=1"]}, "names no column"),
        ({"formula": "log_time ~ log_time"}, "itself"),
        ({"formula": "~ log(study_time)"}, "undefined"),
        ({"formula": "strategy ~ 1"}, "needs numbers"),
        ({"formula": "~ person:item"}, "2,000 coefficients"),
        ({"formula": "~ (item | person)"}, "limit is 8"),
        ({"formula": "~ 0"}, "nothing to estimate"),
        ({"formula": "time ~ 1", "family": "score"}, "not a score"),
    ],
)
def test_a_model_that_cannot_be_fitted_is_refused(completed, options, message):
    with pytest.raises(InputError, match=message):
        design(completed, **options)


def test_coefficients_come_back_in_the_users_units(completed):
    """Least squares in the sampler's units must equal least squares on plain columns."""
    table = completed.with_columns(year=2000 + pl.col("study_time"))
    plan, _ = design(table, formula="~ year * strategy + item")
    rows = plan.rows(0)
    inner = np.linalg.lstsq(rows.matrix(plan.size).times(np.eye(plan.size)).T, rows.outcome)[0]
    dummies = table.select("strategy", "item").to_dummies().with_columns(year=table["year"])
    strategies = [f"strategy_{name}" for name in ("review", "web")]
    plain = dummies.select(
        pl.lit(1),
        "year",
        *strategies,
        *(f"item_Q{number:02}" for number in range(2, 15)),
        (pl.col(strategies) * pl.col("year")).name.suffix(":year"),
    )
    expected = np.linalg.lstsq(plain.to_numpy(), np.log(table["time"].to_numpy() / 60))[0]
    assert plan.coefficients(inner) == pytest.approx(expected, rel=1e-4)


@given(st.integers(1, 10**8))
def test_padding_wastes_little(size):
    assert size <= padded(size, 256) <= max(256, 2 * size if size < 2048 else 1.25 * size)


NAMES = ["1", "0", "strategy", "study_time", "log_time", "minutes", "flag", "day", "one", "nested"]
VARIABLES = st.sampled_from([*NAMES, "item", "C(study_time)", "scale(one)", "sqrt(flag)", "C(day)"])
SUMS = st.recursive(
    VARIABLES,
    lambda part: st.tuples(part, st.sampled_from("+-*:/"), part).map("".join),
    max_leaves=4,
)


@settings(max_examples=150)
@given(SUMS, SUMS, VARIABLES, st.sampled_from(["time", "score"]))
def test_any_formula_gives_a_full_rank_design_or_one_message(completed, fixed, slopes, by, family):
    table = completed.head(140).with_columns(
        flag=pl.col("position") > 3,
        day=pl.date(2024, 1, pl.col("position")),
        one=1,
        nested=pl.concat_list("position"),
    )
    for formula in (fixed, f"({slopes} | {by})"):
        try:
            plan, _ = design(table, family, formula=formula)
        except InputError:
            continue
        matrix = plan.rows(0).matrix(plan.size).times(np.eye(plan.size)).T
        assert np.isfinite(matrix).all()
        assert np.linalg.matrix_rank(matrix[:, : plan.fixed]) == len(plan.names)


@pytest.mark.parametrize("name", ["*", "^p.*$", "a:b[c]\nd", "when"])
@pytest.mark.parametrize("source", ["strategy", "study_time"])
def test_a_name_that_polars_would_read_as_a_pattern_stays_text(quiz, name, source):
    gaps = quiz.select(pl.when(pl.col("person") > "s005").then(source)).to_series()
    table = pl.DataFrame([*quiz.drop(source), gaps.alias(name)])
    copies = impute(add_rod(table), m=1, method="pmm", auxiliary=[name])
    plan, info = design(copies, categorical=[name])
    assert info["rows_left_out"] == 0
    assert plan.names[-1].startswith(f"{name}[")
    assert design(table, covariates=[name])[1]["persons_left_out"] == 5


def test_the_matrix_in_two_parts_multiplies_as_the_whole_does(completed):
    plan = design(completed, formula="~ strategy + factor(position) + (study_time | item)")[0]
    matrix = plan.rows(0).matrix(plan.size)
    whole, weight = matrix.times(np.eye(plan.size)), np.random.default_rng(0).random(2380)
    assert matrix.sums(weight) == pytest.approx(whole @ weight)
    assert matrix.gram(weight).toarray() == pytest.approx(whole * weight @ whole.T)


def test_impute_is_advised_only_if_it_was_not_run(quiz, caplog):
    failed = [PredictiveCheck("skewness of log times", 1.0, -0.1, 0.1, 0.0)]
    for table, advised in (quiz, True), (quiz.with_columns(imputed=False), False):
        caplog.clear()
        warn_of_misfit(design_of(table, "time", [], [], None, False)[0], failed)
        assert "fails a check" in caplog.text
        assert ("respcli impute" in caplog.text) == advised
