import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from respcli import api
from respcli.errors import InputError
from respcli.quiz.marks import marks

ANSWERS, SCORES = np.c_[[*"ABCD"]], np.c_[[1, 0.5, 0, 0]]


def key_of(*rows):
    return pl.DataFrame(rows, ["item", "key", "credit"][: len(rows[0])], orient="row")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("Q0", "A"), ("Q0", "C")], [1, 0.5, 1, 0]),
        ([("Q0", "C")], [0, 0.5, 1, 0]),
        ([("Q0", "A", None), ("Q0", "B", "0"), ("Q0", "d", "25%")], [1, 0, 0, 0.25]),
        ([("Q0", "C", "0,5")], [1, 0.5, 0.5, 0]),
    ],
)
def test_partial_credit_stays_unless_the_key_says_otherwise(long, rows, expected):
    found = marks(long(answer=ANSWERS, score=SCORES), key=key_of(*rows)).marks
    assert found["mark"].to_list() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": key_of(("Q0", "A", "2"))}, 'the credit "2"'),
        ({"key": key_of(("Q0", "A", "half"))}, 'the credit "half"'),
        ({"key": key_of(("Q0", "A", "1"), ("Q0", "A", "0.5"))}, "two credits"),
        ({"full_credit": ["Q9"]}, '--full-credit "Q9" is not an item'),
        ({"full_credit": ["Q0"], "drop_items": ["Q0"]}, "the same item"),
    ],
)
def test_credit_that_cannot_be_meant_is_refused(long, options, message):
    with pytest.raises(InputError, match=message):
        marks(long(answer=ANSWERS, score=SCORES), **options)


def test_full_credit_reaches_the_penalised_the_unmarked_and_the_missing(long):
    responses = long(
        score=[[1, 1], [1, 0], [1, None], [1, 0], [0, 1]],
        extra_points=[[0, 0], [0, -0.5], [0, 0], [0, 0], [0, 0]],
        status="answered",
    ).remove(person="s3", item="Q1")
    found = marks(responses, full_credit=["Q1"])
    assert found.marks["points"].to_list() == [2, 2, 2, 2, 1]
    assert found.items["full_credit", "key_check"].row(1) == (True, None)


def test_each_fall_has_its_reason(long, caplog):
    responses = long(
        answer=[[*"AXX"], [*"BXY"], [*"BYX"]], score=[[1, 1, 1], [0, 1, 0], [0, 0, 1]]
    ).with_columns(max_score=pl.when(item="Q2").then(3).otherwise(1))
    found = marks(responses, key=key_of(("Q0", "B")), drop_items=["Q2"]).marks
    assert found["fell_because"].to_list() == [
        "Q0: “A” now earns 0 of 1, not 1",
        None,
        "Q2 was dropped, where they had 3 of 3",
    ]
    assert "1 mark rose and 2 fell: s0, s2" in caplog.text


@settings(max_examples=15)
@given(arrays(int, (5, 4), elements=st.integers(0, 2)))
def test_exactly_those_who_fell_have_a_reason(long, chosen):
    chosen = np.vstack([chosen, np.zeros(4, int)])
    responses = long(answer=np.array([*"ABC"])[chosen], score=chosen / 2)
    found = marks(responses, key=key_of(("Q0", "A")), drop_items=["Q1"], full_credit=["Q2"]).marks
    fell = found["mark"] < found["mark_before"] - 1e-9
    assert found["fell_because"].is_not_null().to_list() == fell.to_list()


@pytest.mark.parametrize("key", ["b,c", "c,b"])
def test_ticked_choices_are_a_set_in_the_key(long, key):
    answers = np.c_[["b,c", "c,b", "a,b", "b,a", "d"]]
    responses = long(answer=answers, score=np.c_[[0, 0, 1, 1, 0]])
    for each in (responses, api.ingest(responses)):
        assert marks(each, key=key_of(("Q0", key))).marks["mark"].to_list() == [1, 1, 0, 0, 0]


def test_a_ranking_in_the_key_keeps_its_order(long):
    responses = long(answer=np.c_[["a,b,c", "c,b,a", "b,a,c"]], score=np.c_[[1, 0, 0]])
    assert marks(responses, key=key_of(("Q0", "c,b,a"))).marks["mark"].to_list() == [0, 1, 0]


def test_a_random_question_is_regraded_by_variant_and_dropped_by_pool(long):
    responses = long(
        answer=[[*"XA"], [*"XB"], [*"YA"], [*"YB"]], score=[[1, 1], [1, 0], [0, 1], [0, 0]]
    )
    variant = pl.when(item="Q1").then(pl.when(pl.col("person") < "s2").then(1).otherwise(2))
    responses = responses.with_columns(
        item=pl.concat_str("item", variant, separator="-", ignore_nulls=True),
        pool=pl.when(item="Q1").then("item"),
        label=pl.format("Sum {}", variant),
    )
    assert marks(responses, key=key_of(("Q1-2", "B"))).marks["points"].to_list() == [2, 1, 0, 1]
    assert marks(responses, drop_items=["Q1"]).marks["mark"].to_list() == [1, 1, 0, 0]
    with pytest.raises(InputError, match=r"it has Q1-1, Q1-2\).*for each variant"):
        marks(responses, key=key_of(("Q1", "B")))


def test_everyone_with_the_right_set_rises_in_the_canvas_case(shared):
    files = shared / "cases/files"
    responses = api.ingest(files / "canvas_shuffled_choices.csv")
    found = api.marks(responses, key=files / "canvas_shuffled_key.csv").marks
    assert (found["mark"] > found["mark_before"]).sum() == 74
