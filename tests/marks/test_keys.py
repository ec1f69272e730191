import numpy as np
import polars as pl
import pytest
from scipy import stats

from respcli.quiz.marks import marks

CLASSES = 60


def verdicts(long, classes, first_key, with_answers):
    """Mark each class as a quiz of its own, and return the checks by class and item."""
    key = np.array([first_key, *"A" * 19])
    responses = pl.concat(
        long(answer=answers, score=(answers == key) * 1.0, assessment=str(number))
        for number, answers in enumerate(classes)
    )
    items = marks(responses if with_answers else responses.drop("answer")).items
    return items["key_check"].to_numpy().reshape(len(classes), -1)


@pytest.mark.parametrize("with_answers", [True, False])
@pytest.mark.parametrize(("students", "least_found"), [(12, 0.15), (30, 0.4), (100, 0.7)])
def test_correct_keys_are_seldom_questioned_and_wrong_ones_never_vouched_for(
    long, choices, students, least_found, with_answers
):
    rng = np.random.default_rng(students)
    classes = [choices(rng, students) for _ in range(CLASSES)]

    alarms = (verdicts(long, classes, "A", with_answers) == "questioned").any(axis=1)
    planted = verdicts(long, classes, "B", with_answers)[:, 0]

    assert alarms.sum() <= stats.binom.ppf(0.99, CLASSES, 0.05)
    assert np.mean(planted == "questioned") >= least_found
    assert np.sum(planted == "supported") <= stats.binom.ppf(0.99, CLASSES, 0.02)


def test_partial_credit_that_runs_against_the_rest_is_questioned(long):
    rng = np.random.default_rng(0)
    scores = stats.norm.cdf(rng.normal(size=(80, 1)) + rng.normal(size=(80, 6)))
    scores[:, 2] = 1 - scores[:, 2]
    assert marks(long(score=scores)).items.filter(key_check="questioned")["item"].to_list() == [
        "Q2"
    ]


def test_a_small_class_is_told_so(long, choices, caplog):
    caplog.set_level("INFO")
    items = marks(long(score=(choices(np.random.default_rng(0), 8) == "A") * 1.0)).items
    assert set(items["key_check"]) == {"undecided"}
    assert "too small to tell" in caplog.text


@pytest.mark.parametrize("spellings", [1, 3, 40])
def test_answers_never_hide_a_wrong_key_that_scores_show(long, choices, spellings):
    """The weak fall for one lure, which is the commonest answer, or the right one has spellings."""
    rng, key = np.random.default_rng(spellings), np.array(["B", *"A" * 19])
    classes = [choices(rng, 120).astype("U3") for _ in range(12)]
    for answers in classes:
        rank = (answers == "A").sum(axis=1).argsort().argsort()
        right = np.char.add("A", rng.integers(spellings, size=120).astype(str))
        answers[:, 0] = np.select([rank < 5, rank + rng.normal(0, 15, 120) < 75], ["B", "C"], right)

    alone, with_answers = (verdicts(long, classes, "B", each) for each in (False, True))

    assert np.mean(alone[:, 0] == "questioned") > 0.9
    assert (with_answers[alone == "questioned"] == "questioned").all()
    if spellings == 1:
        found = marks(long(answer=classes[0], score=(classes[0] == key) * 1.0)).items
        assert found["likely_key"][0] == "A0"


def test_a_wrong_key_in_one_variant_of_a_random_question_is_found_there(long, choices):
    rng = np.random.default_rng(0)
    answers, variant = choices(rng, 300), rng.integers(3, size=300)
    key, item = (
        np.full((300, 20), "A"),
        np.tile(np.char.add("Q", np.arange(20).astype(str)), (300, 1)),
    )
    key[variant == 1, 0], item[:, 0] = "B", np.char.add("R", variant.astype(str))
    responses = long(answer=answers, score=(answers == key) * 1.0, position=range(20))

    found = marks(responses.with_columns(item=item.ravel())).items.filter(key_check="questioned")

    assert found["item", "likely_key"].rows() == [("R1", "A")]


@pytest.mark.parametrize(
    ("answers", "scores", "key", "against"),
    [
        (["1.41", "1.414", "2"], [1, 1, 0], "1.41", 0),
        (["1.41", "1.414", "2"], [1, 1, 0], "1.4142", 0),
        (["A", "B", "B"], [1, 1, 0], "A", 1),
        (["A", "B", "B"], [0, 1, 1], "A", 3),
        (["A", "B", "B"], [0, 1, 1], "C", 2),
    ],
)
def test_a_second_accepted_answer_does_not_contradict_the_key(long, answers, scores, key, against):
    found = marks(long(answer=np.c_[answers], score=np.c_[scores], key=key)).items
    assert found["n_against_key"].to_list() == [against]
