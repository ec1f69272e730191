"""The totals that a file states for each sitting: they check its marks, and can show its maxima."""

import re

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean import numbers, roles
from respcli.ingest.clean.rows import Rows, existing, place, visible
from respcli.ingest.clean.working import FILE, POSSIBLE, ROW, SLACK, TOTAL
from respcli.wording import count

#: The most by which a mark with two decimals is rounded.
ROUNDING = 0.005
_NAMES = {
    TOTAL: "(total|sum|overall|raw|earned)(score|points|marks?)?|(score|points|marks?)(total|sum)?",
    POSSIBLE: "(max|possible)(points|score|marks?)|(points|total)possible|outof",
}


def stated(table: pl.DataFrame) -> list[pl.Series]:
    """Return each row's total and maximum, if a wide table has columns with such names."""
    found: dict[str, pl.Series] = {}
    for name in sorted(visible(table), key=lambda name: "total" not in name.lower()):
        header = roles.shape(roles.ITEM, worth=True).fullmatch(name[:100])
        for role, usual in _NAMES.items():
            if role not in found and header and re.fullmatch(usual, roles.plain(header["item"])):
                found[role] = table[name]
    if TOTAL in found and found[TOTAL].dtype == pl.String:
        found[TOTAL], most = numbers.out_of(found[TOTAL].str.strip_chars_end(" %"))
        found.setdefault(POSSIBLE, most)
    columns = (numbers.loosely(column).alias(role) for role, column in found.items())
    return [column for column in columns if column.count()]


def proven_maxima(cells: pl.DataFrame) -> pl.Series:
    """Return each cell's maximum if its sitting's maximum proves it, and otherwise nulls.

    It does if the most points earned on each item add up to it, or if all points are 0 or an
    equal share of it.
    """
    score, possible = pl.col("score"), pl.col(POSSIBLE)
    cells = cells.select("item", ROW, possible, numbers.loosely(cells["score"])).with_columns(
        most=score.max().over("item").fill_null(0), equal=possible / pl.len().over(ROW)
    )
    proofs = {
        "most": (pl.col("most").sum().over(ROW) - possible).abs() <= ROUNDING,
        "equal": (score == 0) | ((score - pl.col("equal")).abs() <= ROUNDING),
    }
    proven = (cells[name] for name, proof in proofs.items() if cells.select(proof.all()).item())
    return next(proven, cells["equal"].clear(cells.height)).fill_nan(None)


def points(frame: pl.DataFrame) -> tuple[pl.Expr, pl.Expr]:
    """Return what each response earned and was worth, once scores are shares."""
    worth = pl.col("max_score").fill_null(1) if "max_score" in frame.columns else pl.lit(1.0)
    worth = worth * pl.coalesce(*existing(frame, "scored"), True)
    extra = pl.coalesce(*existing(frame, "extra_points"), 0.0)
    return (pl.col("score") * worth).fill_null(0) + extra, worth


def check(rows: Rows) -> None:
    """Compare each sitting's marks with its stated maximum, and with its stated total.

    A total may be points, a percentage or the number right.
    """
    frame = rows.frame
    if "score" not in frame.columns or not (given := existing(frame, TOTAL, POSSIBLE)):
        return
    earned, worth = points(frame)
    sums = (
        frame.with_columns(earned=earned, worth=worth)
        .group_by(list(dict.fromkeys([FILE, *rows.sitting])))
        .agg(
            pl.first(*given),
            pl.sum("earned", "worth", "score"),
            row=pl.coalesce(*existing(frame, ROW), 0).min(),
            slack=pl.coalesce(*existing(frame, SLACK), ROUNDING * (pl.len() + 1)).max() + 1e-9,
            marked=pl.count("score") > 0,
        )
        .filter("marked")
        .sort(FILE, "row")
    )

    def apart(ours: pl.Expr, theirs: str, least: float = 0) -> pl.DataFrame:
        return sums.filter((ours - pl.col(theirs)).abs() > pl.col("slack").clip(least))

    earned, worth = pl.col("earned"), pl.col("worth")
    if POSSIBLE in given and (odd := apart(worth, POSSIBLE)).height:
        choices.note(
            f"The questions are worth {odd['worth'][0]:g} points, and the export says that the "
            f"quiz is worth {odd[POSSIBLE][0]:g}.",
            "Check that no column is missing, and each item's max_score; see --items.",
        )
    readings = ((earned, 0), (pl.col("score"), 0), (100 * earned / worth, 0.5))
    if TOTAL in given and all(apart(ours, TOTAL, least).height for ours, least in readings):
        odd = apart(earned, TOTAL)
        first = odd.row(0, named=True)
        choices.note(
            f"The points of {count(odd.height, 'attempt')} do not add up to the total that the "
            "export states, so marks will differ from the platform's.",
            f"See {place({FILE: first[FILE], ROW: first['row']})}: {first['earned']:g} against "
            f"{first[TOTAL]:g}. The total may hold fudge points or weights; otherwise check the "
            "key, and that no item is missing.",
        )
