import hashlib
import json
import struct
from datetime import date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from respcli.tables.digest import digest

SCHEMA = {"id": pl.String, "n": pl.Int64, "x": pl.Float64}
ROWS = st.lists(
    st.tuples(
        st.none() | st.text(max_size=30),
        st.none() | st.integers(-(2**63), 2**63 - 1),
        st.none() | st.floats(allow_nan=False),
    ),
    max_size=8,
)
STEP, WORD = 0x9E3779B97F4A7C15, 2**64


def mix(word):
    word = (word + STEP) % WORD
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB % WORD
    return word ^ word >> 31


def digest_without_libraries(rows):
    def word(value):
        if value is None:
            return 0xFFF7A5A5A5A5A5A5
        if isinstance(value, str):
            data = value.encode()
            return sum(
                mix(int.from_bytes(data[at : at + 8], "little") + (len(data) - at) * STEP)
                for at in range(0, max(len(data), 1), 8)
            )
        return (
            value if isinstance(value, int) else struct.unpack("Q", struct.pack("d", value + 0))[0]
        )

    words = sorted(mix(mix(mix(word(a)) + word(b)) + word(c)) for a, b, c in rows)
    data = json.dumps(list(SCHEMA)).encode() + struct.pack(f"<{len(words)}Q", *words)
    return hashlib.sha256(data).hexdigest()


@given(ROWS)
def test_digest_depends_on_values_alone_and_on_no_library(rows):
    frame = pl.DataFrame(rows, SCHEMA, orient="row")
    expected = digest_without_libraries(rows)
    assert digest(frame) == expected
    assert digest(frame.reverse().select("x", "id", "n")) == expected


def test_order_does_not_matter_across_pieces_and_chunks():
    frame = pl.select(n=pl.int_range(70_000)).with_columns(id=(pl.col("n") ** 2).cast(pl.String))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    assert digest(pl.concat([shuffled[:999], shuffled[999:]], rechunk=False)) == digest(frame)


def test_near_misses_all_differ():
    frames = [
        {"a": ["x", "y"], "b": [1.0, 2.0]},
        {"a": ["y", "x"], "b": [1.0, 2.0]},
        {"a": ["x", "y"], "c": [1.0, 2.0]},
        {"a": ["x", "y"], "b": [1.0, 2.0000000000000004]},
        {"a": ["x", "y"], "b": [1.0, None]},
        {"a": ["x", "y"], "b": [1.0, float("nan")]},
        {"a": ["x", "y", "y"], "b": [1.0, 2.0, 2.0]},
        {"a": ["x", ""], "b": [1.0, 2.0]},
        {"a": ["x", "\0"], "b": [1.0, 2.0]},
        {"a": ["x", None], "b": [1.0, 2.0]},
        {"a": ["aaaaaaaabbbbbbbb"]},
        {"a": ["bbbbbbbbaaaaaaaa"]},
    ]
    assert len({digest(pl.DataFrame(frame)) for frame in frames}) == len(frames)


@pytest.mark.parametrize(
    "pair",
    [
        (True, False),
        (date(2020, 1, 1), date(2020, 1, 2)),
        (datetime(2020, 1, 1, 9), datetime(2020, 1, 1, 10)),
        (timedelta(seconds=1), timedelta(seconds=2)),
        (Decimal("1.5"), Decimal("2.5")),
        (b"\xff", b"\xfe"),
        ([1.0, 2.0], [2.0, 1.0]),
        ({"k": 1}, {"k": 2}),
    ],
)
def test_every_type_of_column_counts(pair):
    first, second = (digest(pl.DataFrame({"a": [value, None]})) for value in pair)
    assert first != second
