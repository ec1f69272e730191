"""Several runs of `flag`, such as a window's nights, as one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

_SITTING = ["person", "assessment", "run"]

#: The tables of `flag` by kind, each with the number of its ``run``, and their facts.
Run = tuple[dict[str, pl.DataFrame], dict[str, Any]]


def merged(runs: Sequence[Run]) -> Run:
    """Return the runs, oldest first, as one, whose facts count them as ``runs``.

    A record that was screened again keeps its latest row. An item or a group keeps its latest
    row too, unless only an earlier run flagged it. Rings are numbered afresh.
    """
    leaks: list[dict[str, Any]] = []
    rings, parts = 0, defaultdict(list)
    for frames, facts in runs:
        earlier = list(leaks)
        numbers = {leak["number"]: _place(leak, leaks, earlier) for leak in facts["leaks"]}
        for kind, rows in frames.items():
            parts[kind].append(_renumbered(rows, numbers, rings))
        rings += max([0, *frames["persons"]["ring"].drop_nulls()])
    frames = {kind: pl.concat(rows, how="diagonal_relaxed") for kind, rows in parts.items()}
    same_record = pl.struct("person", "assessment", "n_items", "n_scored", "seconds")
    # Without times, two sittings of one person look alike.
    again = frames["persons"].filter(~same_record.is_last_distinct(), pl.col("seconds") > 0)
    for kind in ("persons", "residuals", "pairs"):
        frames[kind] = frames[kind].join(again, _SITTING, "anti", nulls_equal=True)
    everyone = pl.col("members").explode().drop_nulls().unique().implode()
    frames["items"] = _latest(frames["items"], ["item"], pl.col("retired").any())
    frames["groups"] = _latest(frames["groups"], ["by", "group", "purpose"], everyone)
    facts = facts | {"leaks": leaks, "runs": len(runs)}
    for name in ("notes", "faults", "listed"):
        facts[name] = [each for _, own in runs for each in own[name]]
    return frames, facts


def _latest(rows: pl.DataFrame, keys: list[str], over_all_runs: pl.Expr) -> pl.DataFrame:
    rows = rows.with_columns(over_all_runs.over(keys)).sort("flagged", "run")
    return rows.unique(keys, keep="last")


def _place(leak: dict[str, Any], leaks: list[dict[str, Any]], earlier: list[dict[str, Any]]) -> int:
    """Put a pattern in the place of an earlier one that has most of its items, or else last."""
    items, number = {*leak.get("item_ids", ())}, len(leaks) + 1
    for other in earlier:
        theirs = {*other.get("item_ids", ())}
        if 2 * len(items & theirs) > max(len(items), len(theirs)):
            earlier.remove(other)
            number = other["number"]
            leak = other if leak["kind"] == "strength" != other["kind"] else leak
            break
    leaks[number - 1 : number] = [leak | {"number": number}]
    return number


def _renumbered(rows: pl.DataFrame, leaks: dict[int, int], rings: int) -> pl.DataFrame:
    each = pl.element().cast(pl.Int64).replace(leaks).cast(pl.String)
    changes = {
        "ring": pl.col("ring") + rings,
        "leak": pl.col("leak").replace(leaks),
        "leaks": pl.col("leaks").str.split(", ").list.eval(each).list.join(", "),
    }
    return rows.with_columns(change for name, change in changes.items() if name in rows)
