import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from respcli.errors import InputError
from respcli.quiz.imputation.impute import impute
from respcli.simulate.quiz import simulate_quiz

both_methods = pytest.mark.parametrize("method", ["forest", "pmm"])


@both_methods
def test_only_outliers_change_and_they_take_observed_values(quiz, method):
    copies = impute(quiz, m=3, method=method)
    assert copies["imputation"].unique().sort().to_list() == [1, 2, 3]
    assert copies["time_recorded"].to_list() == quiz["time"].to_list() * 3
    assert (copies["imputed"] == (copies["time_recorded"] > 1200)).all()
    assert (copies.filter(~pl.col("imputed")).select(pl.col("time") == pl.col("time_recorded")))[
        "time"
    ].all()
    drawn = copies.filter("imputed")["time"]
    assert set(drawn) <= set(quiz.filter(pl.col("time") <= 1200)["time"])
    assert drawn.n_unique() > len(drawn) / 2


@both_methods
def test_imputed_times_relate_to_everything_as_true_ones_do(method):
    """Hide a fifth of the times: what replaces them must have their spread and associations."""
    full = simulate_quiz(600, seed=4)[0].filter(pl.col("time") < 1200)
    hidden = np.random.default_rng(0).random(full.height) < 0.2
    copies = impute(
        full.with_columns(time=pl.when(pl.Series(~hidden)).then("time")), m=4, method=method
    )
    drawn = np.log(copies.filter("imputed")["time"].to_numpy()).reshape(4, -1)
    log_time, recall = pl.col("time").log(), pl.col("cognitive_level") == "Recall"
    rows = full.select(
        true=log_time,
        person=(log_time.sum().over("person") - log_time) / (pl.len().over("person") - 1),
        item=log_time.mean().over("item"),
        moderated=(pl.col("score") - pl.col("score").mean().over("item")) * (recall - 0.5),
    ).filter(hidden)
    true = rows["true"].to_numpy()
    differences = [
        (drawn**2).mean(axis=0) - true**2 - 2 * true.mean() * (drawn.mean(axis=0) - true)
    ]
    for name in ("person", "item", "moderated"):
        differences.append(
            (drawn.mean(axis=0) - true) * (rows[name] - rows[name].mean()).to_numpy()
        )
    for difference in differences:
        assert abs(difference.mean()) < 3.5 * difference.std() / np.sqrt(len(difference))


@both_methods
def test_copies_differ_by_as_much_as_the_observed_times_leave_unknown(method):
    """With 80% hidden, the copies' estimates must spread as generalised least squares says."""
    rng = np.random.default_rng(6)
    person, item = np.divmod(np.arange(300 * 10), 10)
    group, seen = person % 2, rng.random(len(person)) < 0.2
    log_time = 3 + 0.3 * group + rng.normal(0, 0.5, 300)[person] + rng.gumbel(0, 0.4, len(person))
    table = pl.DataFrame({"person": person, "item": item, "group": group, "answer": "A"})
    table = table.with_columns(
        time=pl.Series(np.where(seen, np.exp(log_time), np.nan)).fill_nan(None)
    )
    copies = impute(table, m=60, method=method, cutoff="1d")
    drawn = np.log(copies["time"].to_numpy()).reshape(60, 300, 10)
    in_group = copies["group"].to_numpy()[: len(person) : 10] == 1
    gaps = drawn[:, in_group].mean(axis=(1, 2)) - drawn[:, ~in_group].mean(axis=(1, 2))
    error = 0.4**2 * np.pi**2 / 6
    sizes = np.bincount(person, seen)
    observed, complete = 4 / np.sum(sizes / (0.25 * sizes + error)), 4 * (0.25 + error / 10) / 300
    assert 0.55 < gaps.var(ddof=1) / (observed - complete) < 1.8
    within = drawn.var(axis=2, ddof=1).mean()
    assert within == pytest.approx(error, rel=0.25)
    assert drawn.mean(axis=2).var(axis=1).mean() - within / 10 == pytest.approx(0.27, rel=0.3)


def test_the_forest_follows_a_curve_that_the_linear_model_misses():
    rng = np.random.default_rng(7)
    person, item = np.divmod(np.arange(400 * 10), 10)
    x, seen = rng.uniform(-1, 1, len(person)), rng.random(len(person)) < 0.8
    time = np.where(seen, np.exp(rng.normal(3 + 2 * x**2, 0.3)), np.nan)
    table = pl.DataFrame({"person": person, "item": item, "x": x, "answer": "A", "time": time})
    drawn = impute(table.fill_nan(None), m=1, auxiliary=["x"]).filter("imputed")
    slope = np.polyfit(drawn["x"] ** 2, drawn["time"].log(), 1)[0]
    assert slope == pytest.approx(2, abs=0.3)


@both_methods
def test_row_order_does_not_matter_and_the_seed_does(quiz, method):
    first = impute(quiz, m=2, method=method)
    assert impute(quiz.sample(fraction=1, shuffle=True, seed=1), m=2, method=method).equals(first)
    assert impute(first, m=2, method=method).equals(first)
    assert not impute(quiz, m=2, method=method, seed=2).equals(first)


def test_with_nothing_to_impute_there_is_one_copy(quiz):
    result = impute(quiz, cutoff="3d")
    assert result.select("imputation", "imputed").unique().rows() == [(1, False)]
    assert result["time"].equals(quiz["time"])


@pytest.mark.parametrize(
    ("slow", "problem"), [(True, "of all times"), (pl.col("item") == "Q04", "item Q04")]
)
def test_a_default_cutoff_that_does_not_suit_is_refused(quiz, slow, problem):
    table = quiz.with_columns(time=pl.when(slow).then(pl.col("time") * 12).otherwise("time"))
    with pytest.raises(InputError, match=problem) as refusal:
        impute(table)
    suggested = str(refusal.value).split()[-1].rstrip(".")
    assert impute(table, cutoff=suggested, m=1, method="pmm")["imputed"].mean() < 0.03
    assert impute(table, cutoff="20m", m=1, method="pmm")["time"].max() <= 1200


def test_no_time_is_made_up_for_an_item_not_reached_or_never_timed(quiz):
    unreached = (pl.col("person") == "s001") & (pl.col("item") == "Q14")
    lost = (pl.col("person") == "s002") & (pl.col("item") == "Q14")
    table = quiz.with_columns(
        pl.when(~unreached).then(pl.col("score", "answer")),
        time=pl.when(~unreached & ~lost & (pl.col("item") != "Q01")).then("time"),
    )
    result = impute(table, m=1)
    assert result.filter(pl.col("time").is_null()).equals(
        result.filter(unreached | (pl.col("item") == "Q01"))
    )
    assert result.filter(lost)["imputed"].item()


@both_methods
def test_a_persons_covariates_are_filled_from_what_predicts_them(quiz, method):
    gap = pl.col("person") <= "s030"
    table = quiz.with_columns(
        pl.when(~gap).then("strategy").alias("how: [a,b]\nstudied"),
        hours=pl.when(~gap).then("study_time"),
    )
    result = impute(table, m=2, method=method)
    filled = result.filter(gap).select(
        "imputation",
        "person",
        text=pl.col("how: [a,b]\nstudied") == pl.col("strategy"),
        number=pl.col("hours") == pl.col("study_time"),
    )
    assert filled.null_count().sum_horizontal().item() == 0
    assert filled.unique().height == 2 * 30
    # Guessing would get about a third of the labels and a quarter of the numbers.
    assert filled["text"].mean() > 0.55
    assert filled["number"].mean() > 0.55
    assert result.filter(~gap)["hours"].equals(result.filter(~gap)["study_time"])


def test_a_column_that_varies_within_persons_is_used_only_when_named(quiz):
    table = quiz.with_columns(clock=pl.col("time").log())
    assert impute(table, m=1).drop("clock").equals(impute(quiz, m=1))
    named = impute(table, m=1, auxiliary=["clock"]).filter("imputed")
    assert named["time"].median() > quiz["time"].quantile(0.9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": 0}, "-m 0"),
        ({"cutoff": "20"}, "unit"),
        ({"cutoff": "1s"}, "too few"),
        ({"auxiliary": ["gpa"]}, '"gpa"'),
    ],
)
def test_bad_options_are_named(quiz, options, message):
    with pytest.raises(InputError, match=message):
        impute(quiz, **options)


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.tuples(st.integers(0, 7), st.sampled_from("abc")),
        st.tuples(st.sampled_from([None, 0.0, 1.0]), st.sampled_from([None, 5.0, 5.0, 40.0, 9e3])),
        min_size=1,
    )
)
def test_any_small_table_is_completed_or_refused(cells):
    table = pl.DataFrame(
        [(str(p), i, *values, "xy"[p % 2] if p else None) for (p, i), values in cells.items()],
        {"person": str, "item": str, "score": float, "time": float, "group": str},
        orient="row",
    )
    try:
        result = impute(table, cutoff="20m", m=2)
    except InputError:
        return
    assert result["time"].max() <= 1200
    assert result.filter("imputed")["time"].null_count() == 0


@pytest.mark.parametrize("values", [("online", "paper"), (0, 1), (False, True)])
def test_times_are_not_made_up_for_a_group_in_which_nobody_was_timed(quiz, values, caplog):
    number = pl.col("person").rank("dense")
    untimed = number % 3 == 0
    table = quiz.with_columns(
        mode=pl.when(untimed).then(pl.lit(values[1])).otherwise(pl.lit(values[0])),
        time=pl.when(~untimed & (number != 1)).then("time"),
    )
    copies = impute(table, m=2, method="pmm")
    assert copies.select((pl.col("time").is_null() == untimed).all()).item()
    assert 'no time was recorded where "mode" is' in caplog.text
