"""The evidence that two records agree, on a candidate's sheet and among all the pairs."""

from collections.abc import Sequence

import polars as pl

from respcli.report.blocks import Block, Bullets, Cell, Grid, Text, plain, refs
from respcli.report.exam.answer_figures import lanes
from respcli.report.exam.results import ITEM, Exam, Row
from respcli.report.formats import number, probability, whole
from respcli.wording import count

NO_DIRECTION = "Similarity has no direction: it does not show who, if anyone, followed whom."
#: The columns that list a pair's items, from the most telling.
LISTS = ("same_wrong_items", "same_right_items", "differing_items")
#: The closest partners get words and a figure; the others, a row of the table.
_DRAWN = 3
_TOGETHER = 25


def pairs_of(exam: Exam, person: Row, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the pairs behind flags that a sitting is in, closest first.

    Each has the ``other`` person and the ``other_sitting``. Pairs name persons, so a sitting's are
    told from a retake's by their ring, and within one ring by the sitting's own ``rows``.
    """
    first = pl.col("person") == person["person"]
    pairs = exam.pairs.filter(
        "flagged",
        first | (pl.col("partner") == person["person"]),
        pl.col("ring") == pl.lit(person["ring"]),
    )
    if person["retake"]:
        for column, contrary in (("same_wrong_items", 1), ("same_right_items", 0)):
            items = pl.lit(rows.filter(score=contrary)["item"].implode())
            pairs = pairs.filter(
                pl.col(column).list.set_intersection(items).list.len().fill_null(0) == 0
            )
    return pairs.with_columns(
        other=pl.when(first).then("partner").otherwise("person"),
        other_sitting=pl.when(first).then("partner_sitting").otherwise("person_sitting"),
    )


def pair_table(
    pairs: pl.DataFrame, *names: tuple[str, str, Sequence[Cell]], shown: int = 12
) -> Grid:
    """Return how alike each pair's answers are, after the columns that name the pair."""
    note = (
        "“Expected” is for two candidates of these abilities who work apart. The pair's p-value "
        "is the one that counts: it allows for the search among many possible partners. A "
        "candidate's own p-value takes all their partners together."
    )
    if pairs["omega"].count():
        note += (
            " Omega and the generalised binomial test (GBT) are the indices usual in the "
            "literature, and decide nothing here. They count only matches of right with right and "
            "wrong with wrong, and treat the pair as if it had been named in advance. Omega is "
            "the excess of such matches in standard deviations; GBT is the chance of so many."
        )
    return Grid.of(
        [
            *names,
            ("Items compared", "r", [*map(whole, pairs["n_common"])]),
            ("Agree", "r", [*map(whole, pairs["n_same"])]),
            ("Expected", "r", [*map(whole, pairs["expected_same"])]),
            ("Agree and wrong", "r", [*map(whole, pairs["n_same_wrong"])]),
            ("Expected wrong", "r", [number(each, 1) for each in pairs["expected_same_wrong"]]),
            (f"Within {_TOGETHER} s", "r", [*map(whole, pairs["n_together"])]),
            ("Pair's p", "r", [*map(probability, pairs["p_value"])]),
            ("Omega", "r", [number(each, 1) for each in pairs["omega"]]),
            ("GBT", "r", [*map(probability, pairs["gbt_p"])]),
        ],
        note,
        shown,
    )


def pair_evidence(
    pairs: pl.DataFrame, names: Sequence[Cell], rows: pl.DataFrame, anchor: str
) -> list[Block]:
    """Return how a candidate's ``rows`` agree with each partner, who goes by one of ``names``."""
    blocks: list[Block] = []
    for place, (pair, name) in enumerate(zip(pairs[:_DRAWN].to_dicts(), names, strict=False), 1):
        blocks.append(Text(["With ", name, f": {_account(pair)}"]))
        if pair[LISTS[0]] is not None:
            blocks.append(_item_by_item(pair, plain(name), rows, f"{anchor}-pair-{place}"))
            if wrong := pair[LISTS[0]]:
                blocks.append(Bullets([[f"{_wrong_name(pair)}: ", refs(ITEM, wrong, 200), "."]]))
    return [*blocks, pair_table(pairs, ("Compared with", "l", names)), Text(NO_DIRECTION)]


def _account(pair: Row) -> str:
    if pair["n_same"] is None:
        return "the answers are alike."
    said = (
        f"the two records agree on {whole(pair['n_same'])} of the "
        f"{count(pair['n_common'], 'item')} compared{_expected(pair['expected_same'], 0)}. "
        f"On {whole(pair['n_same_wrong'])} of those, both are wrong"
        f"{_expected(pair['expected_same_wrong'], 1)}."
    )
    if pair["n_by_option"] == pair["n_common"]:
        said += " To agree is to choose the same option."
    elif pair["n_by_option"] is None:
        said += " Where the options chosen were not recorded, any two wrong answers agree."
    else:
        by_score = count(pair["n_common"] - pair["n_by_option"], "item")
        said += f" On {by_score} the options could not be compared, so any two wrong answers agree."
    if pair["n_together"] is not None:
        said += (
            f" They answered {count(pair['n_together'], 'item')} within {_TOGETHER} seconds "
            "of each other."
        )
    return said


def _expected(value: float | None, digits: int) -> str:
    return "" if value is None else f" ({number(value, digits)} expected)"


def _wrong_name(pair: Row) -> str:
    return "Same wrong answer" if pair["n_by_option"] == pair["n_common"] else "Agree, both wrong"


def _item_by_item(pair: Row, other: str, rows: pl.DataFrame, name: str) -> Block:
    lane = {item: place for place, column in enumerate(LISTS) for item in pair[column]}
    compared = pl.DataFrame({"item": list(lane), "lane": list(lane.values())})
    placed = compared.join(rows.select("item", "position", "place"), on="item", how="left")
    if placed["place"].has_nulls():
        placed = placed.sort("item").with_columns(place=pl.int_range(pl.len()) + 1, position=None)
    same, wrong = pair["expected_same"], pair["expected_same_wrong"]
    expected = ((wrong, 1), (same - wrong, 0), (pair["n_common"] - same, 0))
    kinds = (_wrong_name(pair), "Both right", "Differ")
    labels = [
        f"{kind}: {len(pair[column])}{_expected(*each)}"
        for kind, column, each in zip(kinds, LISTS, expected, strict=True)
    ]
    caption = "Each bar is an item. Able candidates agree on right answers; wrong ones tell more."
    return lanes(placed.sort("place"), labels, name, f"Item by item, with {other}", caption)
