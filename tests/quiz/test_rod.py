from itertools import permutations

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from respcli.errors import InputError
from respcli.quiz.rod import add_rod, default_high_cut


def visits(path, person="s1"):
    """The responses of someone who answered the items at these positions, in this sequence."""
    return pl.DataFrame(
        {
            "person": person,
            "item": [f"Q{position}" for position in path],
            "position": path,
            "order": range(1, len(path) + 1),
        }
    )


def equation_1(ranks):
    jumps = sum(abs(b - a) for a, b in zip(ranks, ranks[1:], strict=False))
    return jumps + sum(abs(rank - i) for i, rank in enumerate(ranks, 1)) - (len(ranks) - 1)


@pytest.mark.parametrize(("reading", "expected"), [("rank", 9), ("path", 11)])
def test_the_papers_example(respcli, tmp_path, reading, expected):
    visits([2, 3, 4, 1, 5, 6, 7, 8]).write_parquet(tmp_path / "in.parquet")
    result = respcli("rod", "--reading", reading, stdin=(tmp_path / "in.parquet").read_bytes())
    assert result.frame.select("rod", "rod_std").unique().rows() == [(expected, expected / 8)]


@given(st.lists(st.integers(1, 99), min_size=2, max_size=20, unique=True))
def test_skipped_items_are_ranked_away(path):
    shown = sorted(path)
    assert add_rod(visits(path))["rod"][0] == equation_1([path.index(p) + 1 for p in shown])
    along_path = add_rod(visits(path), reading="path")
    assert along_path["rod"][0] == equation_1([shown.index(p) + 1 for p in path])


def test_the_high_cut_scales_with_the_mean_of_all_orders():
    everyone = pl.concat(visits(list(p), str(p)) for p in permutations(range(1, 6)))
    assert default_high_cut(5) == pytest.approx(add_rod(everyone)["rod"].mean() * 50 / 117)
    assert default_high_cut(14) == 50


@pytest.mark.parametrize(("cut", "level"), [(9, "high"), (9.5, "medium")])
def test_high_starts_at_the_cut(cut, level):
    table = pl.concat([visits([2, 3, 4, 1, 5, 6, 7, 8]), visits([1, 2, 3], "s2")])
    assert add_rod(table, high_cut=cut)["rod_level"].unique(maintain_order=True).to_list() == [
        level,
        "low",
    ]


def test_a_shared_stamp_keeps_the_order_shown(caplog):
    table = visits([3, 2, 1]).drop("order").with_columns(timestamp=pl.Series([5.0, 9.0, 9.0]))
    assert add_rod(table)["rod"][0] == equation_1([2, 3, 1])
    assert "1 tie" in caplog.text


def test_an_omitted_item_does_not_count():
    table = visits([3, 1, 2]).with_columns(status=pl.Series(["omitted", "answered", "answered"]))
    assert add_rod(table)["rod"].to_list() == [0, 0, 0]


@pytest.mark.parametrize(
    "table",
    [
        visits([1]),
        visits([2, 1, 3]).with_columns(order=1),
        visits([2, 1]).drop("order"),
        visits([2, 1]).drop("position"),
    ],
)
def test_rod_is_null_where_no_order_can_be_seen(table, caplog):
    result = add_rod(table)
    assert result.select("rod", "rod_std", "rod_level").unique().rows() == [(None, None, None)]
    assert result.height == table.height
    assert "left empty" in caplog.text


def test_each_assessment_has_its_own_rod():
    table = pl.concat(
        visits(path).with_columns(assessment=pl.lit(name))
        for name, path in (("a", [1, 2, 3]), ("b", [3, 2, 1]))
    )
    assert add_rod(table)["rod"].to_list() == [0, 0, 0, 4, 4, 4]


def test_a_cut_of_zero_is_refused():
    with pytest.raises(InputError, match="--high-cut"):
        add_rod(visits([1, 2]), high_cut=0)
