import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from respcli.errors import InputError
from respcli.tables.digest import digest
from respcli.tables.responses import conform, correct
from respcli.tables.table import Table, to_parquet

IDS = st.sampled_from(["007", "7", "a", "B", "é", "", "^x$", "a long id past twelve bytes"])
SCHEMA = {
    "imputation": pl.Int64,
    "person": pl.String,
    "assessment": pl.String,
    "item": pl.String,
    "position": pl.Int32,
}
POSITIONS = st.none() | st.sampled_from([-(2**31), 1, 2, 10, 2**31 - 1])
ROWS = st.lists(
    st.tuples(st.integers(1, 2), IDS, st.none() | IDS, IDS, POSITIONS),
    min_size=1,
    max_size=25,
    unique_by=lambda row: row[:4],
)


def table(**columns):
    return pl.DataFrame({"person": ["a", "b"], "item": ["q", "q"], **columns})


@given(ROWS)
def test_rows_come_out_as_a_plain_sort_would_give_them(rows):
    frame = pl.DataFrame(rows, SCHEMA, orient="row")
    keys = ["imputation", "person", "assessment", "position", "item"]
    assert_frame_equal(conform(frame), frame.sort(keys, nulls_last=True))


@given(ROWS)
def test_stored_bytes_ignore_the_order_of_rows(rows):
    def stored(rows):
        frame = pl.DataFrame(rows, SCHEMA, orient="row")
        frame = frame.with_columns(group=pl.col("item").cast(pl.Categorical))
        return to_parquet(Table(conform(frame)))

    assert stored(rows) == stored(rows[::-1])


def test_a_table_that_polars_knows_to_be_sorted_gives_the_same_bytes():
    frame = table(time=[1.0, 2.0])
    known, unknown = frame.sort("person"), frame.reverse()
    assert to_parquet(Table(conform(known))) == to_parquet(Table(conform(unknown)))


def test_whole_number_ids_stored_as_floats_read_as_integers():
    assert conform(table(person=[7.0, 12.0]))["person"].to_list() == ["12", "7"]


def test_impossible_times_become_missing_and_are_counted(caplog):
    assert conform(table(time=[0.0, 3.0]))["time"].to_list() == [None, 3.0]
    assert "1 zero, negative or infinite time" in caplog.text


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"person": ["a", "a"], "position": [1, 2]},
            "1 row with .* seen before .*person a, item q",
        ),
        ({"person": ["a", None]}, '"person" is empty in 1 row'),
        ({"score": [1, 9]}, "outside 0 to 1 .*person b"),
        ({"time": ["quick", "slow"]}, '"time" holds String'),
        ({"time": [[1.0], [2.0]]}, '"time" holds List'),
        ({"order": [1.0, 1.5]}, '"order" must hold whole numbers'),
    ],
)
def test_a_bad_table_is_refused_by_column(columns, message):
    with pytest.raises(InputError, match=message):
        conform(table(**columns))


def test_much_partial_credit_needs_a_stated_threshold():
    scores = pl.Series([0.0, 0.7 + 0.1, 1.0, None])
    with pytest.raises(InputError, match="--correct-at"):
        correct(scores, None)
    assert correct(scores, 0.8).to_list() == [0.0, 1.0, 1.0, None]


@pytest.mark.parametrize("name", ["^p.*$", "^nothing$", "*", ""])
@pytest.mark.parametrize("values", [[1.5, float("nan")], ["x", None], [1, None]])
def test_a_column_name_is_never_read_as_a_pattern(name, values):
    frame = table(person=["b", "a"], **{name: values})
    conformed = conform(frame)
    assert conformed.columns == frame.columns
    assert conformed[name].to_list() == [None, values[0]]
    assert digest(conformed) != digest(conform(table(**{name: values})))
