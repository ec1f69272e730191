import numpy as np
import polars as pl

from respcli.quiz.marks import marks


def test_those_who_did_not_submit_come_first_and_a_mark_made_good_is_not_listed(long):
    scores = np.c_[[0.2, 0.3, 0.1, *[0.8] * 9]]
    later = np.c_[[0.85, 0.4, np.nan, *[np.nan] * 9]]
    absent = [("z", None, True), ("y", None, False)]

    found = marks(long(score=scores, later_mark=later), unsubmitted=absent).contacts

    assert found.select("person", "reason").rows() == [
        ("y", "never began the quiz"),
        ("z", "began the quiz, but never submitted"),
        ("s2", "scored 10% against a typical 80%"),
        ("s1", "scored 30% against a typical 80%, and 40% on trying again"),
    ]


def test_nobody_at_the_target_is_listed(long):
    responses = long(score=np.c_[[0.65, *[1] * 9]])
    assert marks(responses).contacts["person"].to_list() == ["s0"]
    assert marks(responses, mastery=0.6).contacts.is_empty()


def test_the_account_says_what_another_attempt_would_change(long):
    first, last = np.c_[[0.2, 0.9, 0.5]], np.c_[[0.7, 0.6, 0.5]]
    responses = long(score=first, first_mark=first, last_mark=last, best_mark=np.fmax(first, last))
    (note,) = marks(responses).info["choices"]
    assert "--attempt last would change 2 marks, and --attempt best would change 1 mark." in note


def test_a_student_of_a_term_is_listed_once_with_every_reason(long):
    by_quiz = np.full((8, 3), 0.9)
    by_quiz[0], by_quiz[1, 2] = [0.2, np.nan, 0.4], np.nan
    term = long(score=by_quiz).drop_nans("score").with_columns(assessment=pl.col("item"))

    found = marks(term, unsubmitted=[("s0", "Q1", True), ("s1", "Q2", False)]).contacts

    assert found.select("person", "reason").rows() == [
        ("s0", "began Q1, but never submitted; averaged 30% against a typical 87%; missed Q1"),
        ("s1", "missed Q2"),
    ]


def test_a_fall_that_a_later_attempt_made_good_is_no_reason(long):
    by_quiz, later = np.full((12, 4), 0.7), np.full((12, 4), np.nan)
    by_quiz[:2], later[1, 3] = [1, 0.8, 0.6, 0.4], 0.9
    term = long(score=by_quiz, later_mark=later).with_columns(assessment=pl.col("item"))

    found = marks(term, quiz_order=["by-name"])

    assert found.term["direction"][:2].to_list() == ["falling", "falling"]
    assert found.contacts["person", "reason"].rows() == [
        ("s0", "marks are falling against the class's")
    ]


def test_regrading_names_those_whose_other_attempts_it_cannot_reach(long):
    scores = np.array([[1, 1], [1, 0], [0, 1]])
    responses = long(score=scores, first_mark=np.c_[[0.5, 0.5, 0.5]])
    assert "Check the others of s0." in marks(responses, drop_items=["Q0"]).info["choices"][-1]
    assert "Check" not in marks(responses).info["choices"][-1]
