"""From visits to responses."""

from collections import defaultdict

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest


@pytest.fixture
def visits(read):
    def visits(*rows, header="item,timestamp", **options):
        contents = f"person,{header}\n" + "".join(f"p,{row}\n" for row in rows)
        return read(contents, format="events", **options).select("item", "time", "order").rows()

    return visits


def test_time_is_summed_score_is_last_and_flicks_do_not_order(samples):
    frame = ingest(samples / "events.csv", format="events").filter(person="s001")
    assert frame.select("item", "score", "time", "order").rows() == [
        ("Q1", 1, 4 + 90, 3),
        ("Q2", 1, 60.5, 1),
        ("Q3", 0.5, 1035.5, 2),
    ]


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(1, 40), st.booleans()), min_size=1))
def test_agrees_with_a_walk_through_the_log(log):
    clock, rows, seconds, score, seen = 0, [], defaultdict(int), {}, {}
    for item, length, right in log:
        clock += length
        rows.append({"person": "p", "item": item, "timestamp": clock, "score": right})
        seconds[item] += length
        score[item] = right
        if length >= 10:
            seen.setdefault(item, len(seen) + 1)
    frame = ingest(pl.DataFrame(rows[::-1]), format="events")
    assert frame.select("item", "score", "time", "order").rows() == [
        (item, score[item], seconds[item], seen.get(item)) for item in sorted(seconds)
    ]


def test_min_visit_can_be_lowered(visits):
    assert visits("a,4", "b,30", "a,90", min_visit=3) == [("a", 64, 1), ("b", 26, 2)]


@pytest.mark.parametrize(
    "first, second", [("2030-03-01 09:00:30", "2030-03-01 09:01:30"), (1900000030, 1900000090)]
)
def test_the_first_visit_on_a_wall_clock_has_no_length(visits, said, first, second):
    assert visits(f"a,{first}", f"b,{second}") == [("a", None, 1), ("b", 60, 2)]
    assert "--col start=NAME" in said()


def test_a_start_column_or_a_row_without_an_item_starts_the_clock(visits):
    expected = [("a", 30, 1), ("b", 60, 2)]
    assert visits(",1900000000", "a,1900000030", "b,1900000090") == expected
    rows = ("a,1900000030,1900000000", "b,1900000090,1900000000")
    assert visits(*rows, header="item,timestamp,began", col={"start": "began"}) == expected


def test_items_saved_together_tie_and_have_no_time(visits):
    assert visits("a,20", "b,80", "c,80") == [("a", 20, 1), ("b", None, 2), ("c", None, 2)]


def test_recorded_visit_lengths_are_used(visits):
    rows = ("a,1,5", "b,2,30", "a,3,20")
    assert visits(*rows, header="item,order,time") == [("a", 25, 2), ("b", 30, 1)]


def test_visits_after_a_clock_was_set_back_come_last(visits):
    assert visits("a,30", "b,-9000", "c,-8950") == [("a", 30, 1), ("b", None, 2), ("c", 50, 3)]
    assert visits("a,-20", "b,30", "c,90") == [(item, None, None) for item in "abc"]


def test_leaving_out_an_item_does_not_give_its_time_to_the_next(visits):
    assert visits("a,20", "b,80", "c,95", where="item <> 'b'") == [("a", 20, 1), ("c", 15, 2)]


def test_leaving_out_a_kind_of_event_does(visits):
    rows = ("a,20,leave", "b,50,scroll", "b,80,leave")
    assert visits(*rows, header="item,timestamp,kind", where="kind = 'leave'")[1] == ("b", 60, 2)


def test_each_attempt_has_its_own_clock(visits):
    rows = ("a,20,1", "b,50,1", "b,15,2", "a,26,2")
    last = visits(*rows, header="item,timestamp,attempt", attempt="last")
    assert last == [("a", 11, 2), ("b", 15, 1)]


def test_events_without_stamps_are_refused(visits):
    with pytest.raises(InputError, match="--col timestamp=NAME"):
        visits("a,1", header="item,score")
