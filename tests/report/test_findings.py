import numpy as np
import polars as pl
import pytest
from scipy import stats

from respcli.report.page import build_report
from respcli.report.quiz import findings
from respcli.report.quiz.groups import group_statistics
from respcli.report.quiz.summary import summarise
from respcli.report.quiz.views import View

LEVELS = ["Recall"] * 4 + ["Understand"] * 4 + ["Apply"] * 4
EASINESS = np.repeat([1.8, 0.8, -0.4], 4)
MINUTES = np.repeat([0.7, 1.2, 2.0], 4)


def sound_quiz(seed=0, easiness=EASINESS, minutes=MINUTES, persons=170):
    """A Rasch quiz whose items follow their levels; A is always the right option."""
    rng = np.random.default_rng(seed)
    shape = (persons, len(LEVELS))
    logit = rng.normal(0, 1.2, (persons, 1)) + easiness
    right = rng.logistic(size=shape) < logit
    person, item = np.indices(shape).reshape(2, -1)
    return pl.DataFrame(
        {
            "person": [f"s{number}" for number in person],
            "item": [f"Q{number}" for number in item],
            "score": right.ravel().astype(float),
            "answer": np.where(right, "A", rng.choice(list("BCD"), shape)).ravel(),
            "time": (60 * minutes * rng.lognormal(0, 0.6, shape)).ravel(),
            "cognitive_level": np.array(LEVELS)[item],
        }
    )


def changed(values, place, value):
    return np.where(np.arange(len(values)) == place, value, values)


def picked(check, quiz):
    return findings.item_findings(quiz)[check]


def miskeyed(quiz, item):
    wrongly = (pl.col("answer") == "B").cast(float)
    return quiz.with_columns(score=pl.when(item=item).then(wrongly).otherwise("score"))


def test_item_statistics_match_numpy():
    responses = sound_quiz()
    scores, times = (responses[name].to_numpy().reshape(170, 12) for name in ("score", "time"))
    rest = scores.sum(axis=1, keepdims=True) - scores

    items = summarise(responses).items

    assert items["item"].to_list() == [f"Q{number}" for number in range(12)]
    assert items["easiness"].to_numpy() == pytest.approx(scores.mean(axis=0))
    assert items["median_time"].to_numpy() == pytest.approx(np.median(times, axis=0))
    assert items["item_rest"].to_numpy() == pytest.approx(stats.pearsonr(scores, rest).statistic)


def test_sound_quizzes_raise_few_alarms():
    quizzes = [summarise(sound_quiz(seed, changed(EASINESS, 11, -2.5))) for seed in range(40)]
    limit = stats.binom.ppf(0.999, len(quizzes), 0.05)

    assert sum(bool(picked("key", quiz)) for quiz in quizzes) <= limit
    assert sum(bool(picked("level", quiz)) for quiz in quizzes) <= limit
    assert all("Q11" in picked("hard", quiz) for quiz in quizzes)


@pytest.mark.parametrize("item", ["Q0", "Q5", "Q9"])
def test_a_wrong_key_is_found_with_the_option_that_looks_right(item):
    found = picked("key", summarise(miskeyed(sound_quiz(), item)))
    assert list(found) == [item]
    assert found[item]["likely_key"] == "A"


def test_a_reversed_score_is_found_without_the_answers():
    flipped = pl.when(item="Q5").then(1 - pl.col("score")).otherwise("score")
    quiz = summarise(sound_quiz().drop("answer").with_columns(score=flipped))
    assert list(picked("key", quiz)) == ["Q5"]


def test_items_unlike_their_level_are_found(read):
    easiness = changed(changed(EASINESS, 0, -0.5), 8, 3.0)
    page = read(build_report([sound_quiz(0, easiness, changed(MINUTES, 1, 2.5))]))
    found = page.cards["Items that do not behave like their cognitive level"]
    assert {item: text.split()[0] for item, text in found.items()} == {
        "Q0": "Harder",
        "Q1": "Slower",
        "Q8": "Easier",
    }


def test_a_ceiling_item_is_very_easy_but_not_in_a_tiny_class():
    responses = sound_quiz(easiness=changed(EASINESS, 2, 9))
    assert list(picked("easy", summarise(responses))) == ["Q2"]
    assert picked("easy", summarise(responses.head(5 * 12))) == {}


def test_students_are_compared_with_the_class_on_their_own_form():
    def form(name, persons, score):
        rows = [(f"{name}{p}", f"{name}-{i}", score) for p in range(persons) for i in range(4)]
        return pl.DataFrame(rows, ["person", "item", "score"], orient="row")

    weak = pl.when(person="easy0").then(0.5).otherwise("score")
    responses = pl.concat([form("easy", 40, 0.9), form("hard", 4, 0.5)]).with_columns(score=weak)

    assert View(summarise(responses), 0.8).behind["person"].to_list() == ["easy0"]
    assert View(summarise(responses), 0.5).behind.is_empty()


def test_unanswered_items_lower_a_mark_and_ungraded_ones_do_not():
    responses = pl.DataFrame(
        {
            "person": ["a", "a", "b", "b", "c", "c"],
            "item": ["1", "2"] * 3,
            "score": [1.0, None] * 2 + [1.0, 0.5],
            "status": ["answered", "omitted"] + ["answered"] * 4,
        }
    )
    assert summarise(responses).students["mark"].to_list() == [0.5, 1.0, 0.75]


def test_a_groups_interval_is_students_t():
    responses = sound_quiz(persons=20).with_columns(section=pl.int_range(pl.len()) // 120 * 1.0)
    marks = responses["score"].to_numpy().reshape(2, 10, 12).mean(axis=2)

    quiz = summarise(responses, ["section"])
    groups, _ = group_statistics(quiz, 0)

    expected = stats.ttest_1samp(marks, 0, axis=1).confidence_interval()
    assert groups["name"].to_list() == ["0", "1"]
    np.testing.assert_allclose(groups.select("lower", "upper").to_numpy().T, expected)
