import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from respcli import api
from respcli.errors import InputError
from respcli.quiz.marks import marks
from respcli.tables.table import Table, from_parquet, read_table, to_parquet

ANSWERS = [["A", "B", "C"], ["A", "C", "C"], ["B", "C", None], ["b", "D", "A"]]
SCORES = [[1, 1, 1], [1, 0, 1], [0, 0, 0], [0, 0, 0]]


def key_of(*rows, names=("item", "key")):
    return pl.DataFrame(rows, names, orient="row")


@given(
    arrays(float, (6, 4), elements=st.sampled_from([0, 0.25, 1])),
    arrays(float, 4, elements=st.sampled_from([0.5, 1, 16])),
)
def test_points_are_scores_times_what_the_items_are_worth(long, scores, worth):
    responses = long(score=scores, max_score=worth).sample(fraction=1, shuffle=True, seed=0)
    found = marks(responses).marks
    assert found["points"].to_numpy() == pytest.approx(scores @ worth)
    assert found["mark"].to_numpy() == pytest.approx(scores @ worth / worth.sum())


def test_item_statistics_and_alpha_match_their_definitions(long):
    rng = np.random.default_rng(0)
    scores = (rng.normal(size=(50, 1)) + rng.normal(size=(50, 5)) + 1).clip(0, 2) / 2
    worth, times = np.array([1, 2, 3, 1, 5]), rng.lognormal(3, 1, (50, 5))
    points = scores * worth

    result = marks(long(score=scores, max_score=worth, time=times))

    covariance, rest = np.cov(points.T), points.sum(axis=1, keepdims=True) - points
    alpha = 5 / 4 * (1 - np.trace(covariance) / covariance.sum())
    assert result.info["alpha"] == pytest.approx(alpha)
    error = (covariance.sum() * (1 - alpha)) ** 0.5 / worth.sum()
    assert result.info["standard_error"] == pytest.approx(error)
    found = result.items.select("easiness", "item_rest", "median_time").to_numpy().T
    expected = [scores.mean(0), stats.pearsonr(scores, rest).statistic, np.median(times, 0)]
    np.testing.assert_allclose(found, expected)


def test_options_have_their_shares_and_their_choosers_marks(long):
    options = marks(long(answer=ANSWERS, score=SCORES)).options.filter(item="Q2")
    assert options.select("answer", "share", "credit").rows() == [
        ("A", 0.25, 0),
        ("C", 0.5, 1),
        (None, 0.25, 0),
    ]
    assert options["mean_mark"].to_list() == pytest.approx([0, 5 / 6, 0])


def test_a_key_regrades_its_items_and_accepts_several_answers(long):
    key = key_of(("Q0", "B"), ("Q1", "B"), ("Q1", "C"))
    found = marks(long(answer=ANSWERS, score=SCORES, max_score=[2, 1, 1]), key=key).marks
    assert found["mark_before"].to_list() == [1, 0.75, 0, 0]
    assert found["mark"].to_list() == [0.5, 0.5, 0.75, 0.5]


@pytest.mark.parametrize(
    ("answers", "scores", "key", "right", "said"),
    [
        (["Aa", "AA", "aa", "x"], [0, 1, 0, 0], "Aa", [1, 0, 0, 0], "apart: “AA” on Q0, “aa”"),
        (["0101", "101", "1", "0"], [1, 0, 0, 0], "0101", [1, 0, 0, 0], "apart: “101” on Q0"),
        (["b", "B", "A", "a"], [0, 0, 1, 1], "B", [1, 1, 0, 0], "otherwise: “b” on Q0"),
        (["Oslo", "oslo", "x", "y"], [1, 0, 0, 0], "OSLO", [1, 1, 0, 0], "changed 1 score"),
        (["0.50", "5e-1", "5", "x"], [0, 0, 1, 0], ".5", [1, 1, 0, 0], "changed 3 scores"),
    ],
)
def test_spelling_counts_only_where_the_scores_show_it(long, answers, scores, key, right, said):
    responses = long(answer=np.c_[answers], score=np.c_[scores])
    found = marks(responses, key=key_of(("Q0", key)))
    assert found.marks["mark"].to_list() == right
    assert said in " ".join(found.info["choices"])

    joined = api.ingest(long(answer=np.c_[answers], score=np.c_[right], key=key))
    assert marks(joined).items["n_against_key"].to_list() == [0]


def test_a_key_may_tick_several_options_that_nobody_ticked_together(long):
    responses = long(answer=[["A", "X"], ["B", "X"], ["A,C", "Y"]])
    found = marks(responses, key=key_of(("Q0", "A,B"), ("Q1", "X")))
    assert found.marks["points"].to_list() == [1, 1, 0]


def test_a_term_names_each_doubt_once_and_with_its_quiz(long, caplog):
    term = pl.concat(long(answer=ANSWERS, score=SCORES, key="A", assessment=name) for name in "xy")
    found = marks(term, key=key_of(("Q0", "A"), ("Q0", "Z")))
    assert "Nobody gave these accepted answers: “Z” on Q0." in found.info["choices"]
    assert "contradicts the scores of x:Q1, x:Q2, y:Q1, y:Q2;" in caplog.text


def test_a_key_scores_a_table_that_has_only_answers(long):
    key = key_of(("Q0", "A"), ("Q1", "B"), ("Q2", "C"))
    found = marks(long(answer=ANSWERS), key=key).marks
    assert found.select("points", "points_available").rows() == [(3, 3), (2, 3), (0, 3), (0, 3)]


def test_a_dropped_item_and_a_pilot_item_are_worth_nothing(long):
    responses = long(score=SCORES, scored=[True, True, False], max_score=[2, 1, 1])
    found = marks(responses, drop_items=["Q1"]).marks.row(1, named=True)
    assert (found["points"], found["points_available"], found["mark"]) == (2, 2, 1)
    assert found["mark_before"] == pytest.approx(2 / 3)


def test_a_term_is_regraded_in_one_quiz_only(long):
    term = pl.concat(long(answer=ANSWERS, score=SCORES, assessment=name) for name in "xy")
    key = key_of(("y", "Q0", "B"), names=("assessment", "item", "key"))
    found = marks(term, key=key, drop_items=["x:Q2"]).marks.filter(person="s0")
    assert found.select("assessment", "points", "points_available").rows() == [
        ("x", 2, 2),
        ("y", 2, 3),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop_items": ["Q9"]}, '"Q9" is not an item'),
        ({"drop_items": ["Q0", "Q1", "Q2"]}, "leaves no item"),
        ({"key": key_of(("Q9", "A"))}, "names Q9"),
        ({"key": key_of(("Q0", "1"))}, "where students gave A"),
        ({"key": key_of(("Q0", "A"), ("Q1", "B, c"))}, "a row of its own"),
        ({"key": key_of(("Q0", None))}, "without an answer"),
        ({"key": pl.DataFrame({"question": ["Q0"]})}, 'columns "item" and "key"'),
    ],
)
def test_a_regrade_that_cannot_be_meant_is_refused(long, options, message):
    with pytest.raises(InputError, match=message):
        marks(long(answer=ANSWERS, score=SCORES), **options)


def test_a_joined_key_that_contradicts_the_scores_is_reported_until_regraded(long, caplog):
    responses = long(answer=ANSWERS, score=SCORES, key=["a", "C", "C"])
    assert marks(responses).items["n_against_key"].to_list() == [0, 3, 0]
    assert "the key contradicts the scores of Q1" in caplog.text
    assert not marks(responses, key=key_of(("Q1", "B"))).items["n_against_key"].sum()


def test_a_missing_response_is_zero_only_where_everyone_was_set_the_item(long):
    def available(responses, **options):
        return marks(responses, **options).marks["points_available"].to_list()

    full = long(score=np.ones((40, 4)))
    gap = full.remove(person="s0", item="Q3")
    redrawn = gap.with_columns(
        item=pl.when(person="s1", item="Q2").then(pl.lit("R")).otherwise("item")
    )
    assert available(gap) == available(redrawn) == [4] * 40
    assert available(gap, missing="skip")[0] == 3

    drawn = pl.int_range(pl.len()) % 4 != pl.int_range(pl.len()) // 4 % 4
    assert available(full.filter(drawn)) == [3] * 40
    assert available(full.filter(drawn | (pl.col("person") == "s0"))) == [4] + [3] * 39
    assert available(full.with_columns(pl.when(drawn).then("score"))) == [3] * 40


@pytest.mark.parametrize(
    ("reached", "available"),
    [
        ([6, 6, 6, 6, 5, 5, 4, 3, 2, 1], [6] * 10),  # Most ran out of time.
        ([6, 5], [6, 6]),
        ([6, 5, 5], [6, 6, 6]),
        ([6, 4, 4, 4], [6, 4, 4, 4]),  # One student did the optional questions.
    ],
)
def test_stopping_early_earns_no_full_mark(long, reached, available):
    answered = np.arange(6) < np.c_[reached]
    found = marks(long(score=np.ones(answered.shape)).filter(answered.ravel())).marks
    assert found["points"].to_list() == reached
    assert found["points_available"].to_list() == available


def test_an_answer_that_awaits_marking_is_left_out_and_said_to_be(long):
    result = marks(long(score=[[1, None], [1, 0], [1, 1], [0, 1]], status="answered"))
    assert result.marks.select("mark", "n_unmarked").rows()[:2] == [(1, 1), (0.5, 0)]
    assert "for want of a score: 1 response" in result.info["choices"][0]
    assert "on the same questions: 3 of 4." in result.info["choices"][1]


def test_penalties_count_in_a_mark(long):
    found = marks(long(score=[[1, 0], [0, 0]], extra_points=[0, -0.25])).marks
    assert found["points"].to_list() == [0.75, -0.25]


def test_the_command_writes_what_the_function_returns(respcli, long, tmp_path):
    responses, key = long(answer=ANSWERS, score=SCORES), tmp_path / "key.csv"
    key.write_text("\ufeffItem;Key\r\nQ1;C\r\n", encoding="utf-8")
    paths = {name: tmp_path / f"{name}.parquet" for name in ("items", "options")}
    options = [each for name, path in paths.items() for each in (f"--{name}-out", path)]

    done = respcli(
        "marks", "--key", key, "--drop-item", "Q0", *options, stdin=to_parquet(Table(responses))
    )

    expected = api.marks(responses, key=key_of(("Q1", "C")), drop_items="Q0")
    assert pl.read_parquet(io.BytesIO(done.stdout)).equals(expected.marks)
    assert from_parquet(done.stdout, "marks").info["alpha"] == expected.info["alpha"]
    assert all(read_table(path).frame.equals(getattr(expected, n)) for n, path in paths.items())
    assert "2 marks rose and 1 fell" in done.stderr


def test_the_command_passes_on_every_rule_and_writes_every_table(respcli, long, tmp_path):
    scores = np.random.default_rng(0).integers(2, size=(8, 3))
    term = pl.concat(
        long(
            score=np.roll(scores, n, 0), assessment=name, section=np.c_[[*"ab" * 4]], label=[*texts]
        )
        for n, (name, texts) in enumerate(zip("xyz", ["abc", "def", "ghi"], strict=True))
    )[1:]
    book = tmp_path / "gradebook.csv"
    book.write_text("Name,ID,Quiz\n" + "".join(f"@A{n},s{n},\n" for n in range(9)))
    options = ["--full-credit", "x:Q1", "--missing", "skip", "--mastery", 0.4, "--gradebook", book]
    options += ["--gradebook-column", "Quiz", *(f"--quiz-order={name}" for name in "zxy")]
    options += ["--pools-out", "pools.parquet", "--term-out", "term.parquet"]
    options += ["--comparison-out", "comparison.parquet", "--contacts-out", "contacts.csv"]

    done = respcli("marks", *options, stdin=to_parquet(Table(term)), cwd=tmp_path)

    rules = {"full_credit": "x:Q1", "missing": "skip", "quiz_order": [*"zxy"], "mastery": 0.4}
    expected = api.marks(term, gradebook=book, **rules)
    assert done.frame.equals(expected.marks) and expected.comparison.height == 16
    for name in ("pools", "term", "comparison"):
        assert read_table(tmp_path / f"{name}.parquet").frame.equals(getattr(expected, name))
    contacts = pl.read_csv(tmp_path / "contacts.csv")
    assert contacts["reason"].equals(expected.contacts["reason"]) and contacts["name"][0] == "'@A8"
