import numpy as np
import polars as pl
import pytest
from scipy import stats

from respcli import api
from respcli.errors import InputError
from respcli.quiz.marks import marks


def pooled(long, rng, easiness, students=600):
    """Return a quiz of four places with three variants each, and the variants drawn."""
    drawn = rng.integers(3, size=(students, 4))
    chance = np.asarray(easiness)[np.arange(4), drawn]
    responses = long(
        score=(rng.random(drawn.shape) < chance) * 1.0, variant=drawn, position=range(1, 5)
    )
    return responses.with_columns(item=pl.format("{}_{}", "item", "variant")), drawn


def test_an_uneven_pool_is_found_with_what_it_did_to_each_mark(long):
    easiness = [[0.3, 0.6, 0.9], *[[0.7] * 3] * 3]
    responses, drawn = pooled(long, np.random.default_rng(0), easiness)

    result = marks(responses)

    assert result.pools.filter("differ").select("pool", "hardest", "easiest").rows() == [
        ("Position 1", "Q0_0", "Q0_2")
    ]
    scores = [responses.filter(item=f"Q1_{each}")["score"] for each in range(3)]
    assert result.pools["p_value"][1] == pytest.approx(stats.f_oneway(*scores).pvalue)
    luck = (np.array(easiness[0])[drawn[:, 0]] - 0.6) / 4
    inner = result.marks["mark"].is_between(0, 1, closed="none").to_numpy()
    assert result.marks["draw_effect"].to_numpy()[inner] == pytest.approx(luck[inner], abs=0.03)


def test_even_pools_are_seldom_said_to_differ(long):
    rng = np.random.default_rng(1)
    quizzes = [pooled(long, rng, np.full((4, 3), 0.8), 30)[0] for _ in range(40)]
    assert sum(marks(each).pools["differ"].any() for each in quizzes) <= stats.binom.ppf(
        0.99, 40, 0.05
    )


def test_a_shuffled_quiz_has_no_pools(long):
    rng = np.random.default_rng(0)
    places = rng.permuted(np.tile(np.arange(1, 6), (30, 1)), axis=1)
    assert marks(long(score=rng.integers(2, size=(30, 5)), position=places)).pools.is_empty()


def term_of(long, by_quiz):
    """Return one item a quiz, from a matrix of marks with NaN for a quiz not taken."""
    return long(score=by_quiz).drop_nans("score").with_columns(assessment="item")


def test_a_trend_is_against_the_class_and_missed_quizzes_are_named(long):
    rng = np.random.default_rng(0)
    by_quiz = (
        rng.uniform(0.5, 0.7, (300, 1)) + np.linspace(0.1, -0.1, 6) + rng.normal(0, 0.04, (300, 6))
    )
    by_quiz[0] = np.linspace(0.9, 0.2, 6)
    by_quiz[1, [1, 4]] = np.nan

    term = marks(term_of(long, by_quiz), quiz_order=["by-name"]).term

    lead = by_quiz[0] - np.nanmean(by_quiz, axis=0)
    assert term["trend"][0] == pytest.approx(np.polyfit(range(6), lead, 1)[0])
    assert term["direction"][0] == "falling"
    assert term["direction"][1:].count() <= stats.binom.ppf(0.999, 299, 0.01)
    assert term.filter(pl.col("n_missed") > 0).select("person", "missed").rows() == [
        ("s1", "Q1, Q4")
    ]
    assert term["mark_with_missed"][1] == pytest.approx(np.nansum(by_quiz[1]) / 6)


def test_another_years_quizzes_are_missed_by_nobody(long):
    by_quiz = np.full((20, 4), 0.5)
    by_quiz[:14, 2:] = by_quiz[14:, :2] = np.nan
    assert marks(term_of(long, by_quiz)).term["n_missed"].sum() == 0


@pytest.fixture(scope="module")
def falling(long):
    """By date the quizzes run Q3, Q2, Q1, Q0, and s0 falls from 100% to 0%."""
    by_quiz = np.random.default_rng(0).uniform(0.55, 0.65, (30, 4))
    by_quiz[0] = np.linspace(0, 1, 4)
    days = np.datetime64("2030-03-30T09:00", "us") - np.arange(4) * np.timedelta64(7, "D")
    return term_of(long, by_quiz).with_columns(sitting_date=np.tile(days, 30))


def test_a_term_follows_its_dates_or_a_stated_order_and_otherwise_has_no_trend(falling):
    def direction(responses, *order):
        return marks(responses, quiz_order=order).term["direction"][0]

    undated = falling.drop("sitting_date")
    assert direction(falling) == direction(undated, "Q3", "Q2", "Q1", "Q0") == "falling"
    assert direction(undated, "by-name") == direction(falling, "by-name") == "rising"
    one_undated = falling.with_columns(pl.when(pl.col("item") != "Q1").then("sitting_date"))
    one_day = falling.with_columns(pl.col("sitting_date").max())
    assert all(marks(each).term["trend"].count() == 0 for each in (undated, one_undated, one_day))
    with pytest.raises(InputError, match="each quiz once"):
        direction(undated, "Q0", "Q1")


def test_a_student_who_took_the_quizzes_backwards_is_followed_in_their_own_order(falling):
    date = pl.col("sitting_date")
    own = falling.with_columns(pl.when(person="s0").then(date.reverse()).otherwise(date))
    assert marks(own).term["direction"][0] == "rising"


def test_moodles_term_is_read_by_its_dates(shared):
    files = sorted((shared / "cases/moodle_term").glob("*.csv"))
    found = api.marks(api.ingest(files, col={"assessment": "{file}"}))
    assert found.term.filter(person="s00@example.org")["direction"].item() == "falling"
