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
