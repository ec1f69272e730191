"""What items are worth, which are scored, and what a log shows of changed answers."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest
from respcli.tables.responses import BLOOM_RANKS, conform

KEY = b"correct horse battery staple"


def total(frame):
    extra = frame["extra_points"].sum() if "extra_points" in frame.columns else 0
    return (frame["score"] * frame["max_score"]).sum() + extra


@given(st.lists(st.tuples(st.integers(-4, 12), st.integers(0, 8)), min_size=1, max_size=8))
def test_points_add_up_with_penalties_bonuses_and_weightless_items(marks):
    table = pl.DataFrame(marks, ["points", "max_points"], orient="row").with_row_index("item")
    once = ingest(table.with_columns(person=1), clip_scores=True, pseudonymize_key=KEY)
    assert total(once) == pytest.approx(table["points"].sum())
    assert ingest(once).equals(once)


def test_a_maximum_from_the_option_survives_a_trip_through_csv(read):
    once = read("person,item,score\na,1,3\na,2,1\n", max_score=4)
    assert once.select("score", "max_score").rows() == [(0.75, 4), (0.25, 4)]
    assert read(once.write_csv()).equals(once)


@pytest.mark.parametrize("right, wrong", [("Y", "N"), ("100%", "0%"), ("true", "false")])
def test_right_is_full_credit_whatever_the_item_is_worth(read, right, wrong):
    frame = read(f"person,item,score,max_score\na,1,{right},5\na,2,{wrong},2\n")
    assert frame.select("score", "max_score").rows() == [(1, 5), (0, 2)]


def test_ones_and_zeros_beside_weights_are_not_guessed_at(read):
    contents = "person,item,correct\n" + "".join(f"p{n},a,{n % 2}\n" for n in range(12))
    items = pl.DataFrame({"item": ["a"], "Max points": [4]})
    with pytest.raises(InputError, match="points_available=Max points"):
        read(contents, items=items)
    assert total(read(contents, items=items, col={"points_available": "Max points"})) == 24
    assert total(read(contents, items=items, col={"max_score": "Max points"})) == 6


def test_answers_scored_by_a_key_keep_their_weights(read):
    items = pl.DataFrame({"item": ["a", "b"], "key": ["x", "y"], "max_score": [3, 2]})
    assert total(read("person,item,answer\np,a,x\np,b,x\n", items=items)) == 3


def test_a_key_that_contradicts_the_scores_is_reported(read, chosen):
    items = pl.DataFrame({"item": ["a", "b"], "key": ["x", "y"]})
    frame = read("person,item,answer,score\np,a,X,1\np,b,y,0\nq,b,z,1\n", items=items)
    assert frame["score"].to_list() == [1, 0, 1]
    assert chosen == ["The key contradicts 2 scores on 1 item (b); the scores were kept."]


@pytest.mark.parametrize("yes, no", [("Yes", "no"), ("1", "0"), (1.0, 0.0), ("TRUE", "pilot")])
def test_pilot_items(read, yes, no):
    items = pl.DataFrame({"item": ["a", "b"], "Scored": [yes, no]})
    frame = read("person,item\np,a\np,b\n", items=items, pseudonymize_key=KEY)
    assert frame["scored"].to_list() == [True, False]


def test_visits_and_the_first_score(read):
    log = "person,item,timestamp,answer,score\np,a,20,,0\np,b,50,x,1\np,a,80,x,4\np,b,99,y,4\n"
    frame = read(log, format="events", max_score=4)
    assert frame.select("visits", "first_score", "score").rows() == [(2, 1, 1), (2, 0.25, 1)]
    items = pl.DataFrame({"item": ["a", "b"], "key": ["x", "y"]})
    keyed = read(log, format="events", col={"score": ""}, items=items)
    assert keyed["first_score"].to_list() == [1, 0]


@pytest.mark.parametrize(
    "name, value", [("scored", "maybe"), ("scored", 2), ("max_score", -1), ("first_score", 2)]
)
def test_conform_checks_these_roles(name, value):
    with pytest.raises(InputError, match=name):
        conform(pl.DataFrame({"person": ["p"], "item": ["a"], name: [value]}))


def test_both_of_blooms_taxonomies_are_in_order():
    older = ["Knowledge", "Comprehension", "Application", "Analysis", "Synthesis", "Evaluation"]
    revised = ["Remember", "Understand", "Apply", "Analyse", "Evaluate", "Create"]
    for labels in (older, revised):
        assert [label for label in BLOOM_RANKS if label in labels] == labels
        assert [BLOOM_RANKS[label] for label in labels] == list(range(6))
