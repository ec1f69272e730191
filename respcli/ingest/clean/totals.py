"""The totals that a file states for each sitting: they check its marks, and can show its maxima."""

import re

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean import numbers, roles
from respcli.ingest.clean.rows import FILE, POSSIBLE, ROW, TOTAL, existing, place, visible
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
        for role, usual in _NAMES.items():
            if role not in found and re.fullmatch(usual, roles.plain(name)):
                found[role] = table[name]
    if TOTAL in found and found[TOTAL].dtype == pl.String:
        found[TOTAL], most = numbers.out_of(found[TOTAL])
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


def check(frame: pl.DataFrame) -> None:
    """Compare a wide table's marks with its totals: points, a percentage or a number right."""
    if "score" not in frame.columns or not (given := existing(frame, TOTAL, POSSIBLE)):
        return
    earned, worth = points(frame)
    sums = frame.with_columns(earned=earned, worth=worth).group_by(FILE, ROW)
    sums = sums.agg(pl.first(*given), pl.sum("earned", "worth", "score"), n=pl.len())
    slack = ROUNDING * (sums["n"].to_numpy().max(initial=0) + 1)
    if POSSIBLE in given and (odd := _apart(sums, "worth", POSSIBLE, slack)).height:
        note_maximum(odd["worth"][0], odd[POSSIBLE][0], "Give each item's max_score with --items.")
    percent = sums.with_columns(percent=100 * pl.col("earned") / pl.col("worth"))
    readings = (("score", slack), ("percent", 0.5))
    if TOTAL in given and all(_apart(percent, n, TOTAL, most).height for n, most in readings):
        cause = "Check the key and the points, and that --col finds every item."
        check_totals(sums.with_columns(summed="earned", stated=TOTAL), slack, cause)


def note_maximum(worth: float, most: float, advice: str) -> None:
    """Report that the items' maxima do not add up to the one that the file states."""
    choices.note(
        f"The questions are worth {worth:g} points, and the export says that the quiz is worth "
        f"{most:g}.",
        advice,
    )


def check_totals(attempts: pl.DataFrame, slack: float, cause: str) -> None:
    """Report the attempts whose ``summed`` points are not their ``stated`` total."""
    if (odd := _apart(attempts, "summed", "stated", slack)).height:
        first = odd.row(0, named=True)
        choices.note(
            f"The points of {count(odd.height, 'attempt')} do not add up to the total that the "
            "export states, so marks will differ from the platform's.",
            f"See {place(first)}: {first['summed']:g} against {first['stated']:g}. {cause}",
        )


def _apart(sums: pl.DataFrame, ours: str, theirs: str, slack: float) -> pl.DataFrame:
    odd = sums.filter((pl.col(ours) - pl.col(theirs)).abs() > slack + 1e-9)
    return odd.sort(existing(odd, FILE, ROW))
