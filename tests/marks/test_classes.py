import numpy as np
import polars as pl
import pytest
from scipy import stats

from respcli.quiz.marks import marks


def year(long, name, scores, **columns):
    responses = long(score=scores * 1.0, assessment=name, **columns)
    return responses.with_columns(person=pl.format("{} {}", "assessment", "person"))


def test_questions_are_matched_by_their_text_wherever_they_stand(long):
    rng = np.random.default_rng(0)
    old, new = rng.random((80, 3)) < [0.9, 0.6, 0.5], rng.random((60, 3)) < [0.6, 0.4, 0.5]
    both = [year(long, "2029", old, label=[*"abc"]), year(long, "2030", new, label=[*"bad"])]

    found = marks(pl.concat(both)).comparison.filter(assessment="2030")

    assert found.select("label", "item", "matched_by", "differs").rows() == [
        ("a", "Q1", "text", True),
        ("b", "Q0", "text", False),
    ]
    assert found["difference"][0] == pytest.approx(new[:, 1].mean() - old[:, 0].mean())
    table = [[each.sum(), (~each).sum()] for each in (new[:, 1], old[:, 0])]
    assert found["p_value"][0] == pytest.approx(2 * stats.fisher_exact(table, "less").pvalue)


def test_without_text_the_id_and_the_right_answer_must_agree(long):
    scores = np.eye(4, 2)
    both = [year(long, "x", scores, answer=[*"AB"]), year(long, "y", scores, answer=[*"AC"])]
    found = marks(pl.concat(both)).comparison
    assert found.select("item", "matched_by").rows() == [("Q0", "id")] * 2


def test_the_quizzes_of_one_class_are_not_compared(long):
    term = pl.concat(long(score=np.eye(4), assessment=name) for name in "xy")
    assert marks(term).comparison.is_empty()


def test_like_classes_are_seldom_said_to_differ(long):
    rng = np.random.default_rng(1)
    sections, alarms = np.c_[np.repeat(list("abc"), [8, 30, 100])], 0
    for _ in range(30):
        right = rng.logistic(size=(138, 15)) < rng.normal(size=(138, 1)) + np.linspace(-1, 4, 15)
        alarms += marks(long(score=right * 1.0, section=sections)).comparison["differs"].any()
    assert alarms <= stats.binom.ppf(0.99, 30, 0.05)
