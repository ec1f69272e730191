"""Choosing among repeated attempts."""

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean import totals
from respcli.ingest.clean.roles import USUAL_NAMES
from respcli.ingest.clean.rows import existing, place, sitting, visible
from respcli.ingest.clean.working import ATTEMPT, FILE, ROW
from respcli.ingest.options import AttemptRule
from respcli.tables.responses import present
from respcli.wording import count, listing

_CLUES = (ATTEMPT, "sitting_date", "timestamp", "order")


def one_attempt(frame: pl.DataFrame, rule: AttemptRule | None, sittings: bool) -> pl.DataFrame:
    """Return one row for each person, assessment and item, or refuse repeats without a rule.

    Attempts that are whole ``sittings`` are kept or dropped whole; otherwise each item's tries
    are compared. ``best`` is the highest total score, and the earliest among equals.
    """
    taker = existing(frame, "person", "assessment")
    if rule is None or frame.is_empty():
        _refuse_repeats(frame, [*taker, "item"], rule)
        if ATTEMPT in frame.columns:
            _warn_of_merged_attempts(frame, taker)
        return frame
    whole = sittings or _are_sittings(frame)
    rows = frame.select(*taker, "item", when=_sequence(frame, rule, whole), **_points(frame))
    unit = taker if whole else [*taker, "item"]
    chosen = pl.col("when").max() if rule.startswith("last") else pl.col("when").min()
    if rule == "best":
        if "score" not in frame.columns:
            raise InputError("--attempt best needs scores. Use --attempt first or last.")
        rows = rows.with_columns(total=pl.sum("earned").over(*unit, "when"))
        chosen = pl.col("when").filter(pl.col("total") == pl.max("total")).min()
    rows = rows.with_columns(kept=pl.col("when") == chosen.over(unit))
    if whole and "score" in frame.columns and not rows["kept"].all():
        ordered = rule != "best" or bool(present(frame, *_CLUES))
        frame = frame.with_columns(_other_marks(rows, taker, ordered))
    kept = frame.filter(rows["kept"])
    if kept.select(*taker, "item").is_duplicated().any():
        kept = kept.filter(kept.select(visible(kept)).to_struct().is_first_distinct())
        if rule.endswith("-row"):
            kept = kept.unique([*taker, "item"], keep="first" if rule == "first-row" else "last")
        _refuse_repeats(kept, [*taker, "item"], rule)
    if dropped := frame.height - kept.height:
        choices.tell(
            f"Kept the {rule} attempt of each {'person' if whole else 'person and item'} and "
            f"left out {count(dropped, 'response')} of other attempts.",
            "See --attempt.",
        )
    return kept


def _points(frame: pl.DataFrame) -> dict[str, pl.Expr]:
    """Return millionths of points, since whole numbers add up to the same total in any order."""
    if "score" not in frame.columns:
        return {}
    earned, worth = totals.points(frame)
    points = {"earned": earned, "worth": worth * pl.col("score").is_not_null()}
    exact = {n: (each * 1e6).round().cast(pl.Int64, strict=False) for n, each in points.items()}
    return exact | {"stated": pl.coalesce(*existing(frame, "stated_mark"), None).cast(pl.Float64)}


def _other_marks(rows: pl.DataFrame, taker: list[str], ordered: bool) -> pl.DataFrame:
    """Return the marks that each ``--attempt`` would give, and the best after the kept attempt."""
    mark, when = pl.col("mark"), pl.col("when")
    share = (pl.sum("earned") / pl.when(pl.sum("worth") > 0).then(pl.sum("worth"))).round(9)
    own = pl.first("stated").fill_null(share)
    attempts = rows.group_by(*taker, when).agg(pl.first("kept"), mark=own)
    marks = {"best_mark": mark.max()}
    if ordered:
        marks["first_mark"], marks["last_mark"] = mark.min_by(when), mark.max_by(when)
        marks["later_mark"] = mark.filter(when > when.filter("kept").first()).max()
    others = attempts.group_by(taker).agg(**marks)
    return rows[taker].join(others, taker, nulls_equal=True, maintain_order="left").drop(taker)


def _sequence(frame: pl.DataFrame, rule: AttemptRule, whole: bool) -> pl.Series:
    """Return a value that is equal within an attempt, and larger for a later one."""
    clues = present(frame, *_CLUES)
    if rule.endswith("-row"):
        if ROW not in frame.columns:
            raise InputError(f"--attempt {rule} is for tables. Use first, last or best.")
        when = pl.struct(pl.col(FILE).rle_id(), ROW).rank("dense")
        if whole and ATTEMPT in clues:
            when = when.min().over(sitting(frame))
        return frame.select(when).to_series()
    if ATTEMPT in clues and whole:
        return frame[ATTEMPT].rank("dense").fill_null(0)
    keys = [pl.col(name).rank("dense").fill_null(0) for name in clues] or [pl.lit(0)]
    if rule == "best":
        # Any sequence will do among equal scores, provided that row order does not decide it.
        keys.append(pl.struct(sorted(visible(frame))).hash().alias("values") % 2**32)
    steps = frame.select(*existing(frame, FILE, ROW), *keys)
    others = pl.exclude(FILE, ROW)
    if whole and ROW in frame.columns:
        steps = steps.with_columns(others.mean().over(FILE, ROW))
    return steps.select(pl.struct(others).rank("dense")).to_series()


def _are_sittings(frame: pl.DataFrame) -> bool:
    """Whether attempts number whole sittings, which have equally many items, and not tries."""
    if ATTEMPT not in frame.columns:
        return False
    sizes = frame.group_by(sitting(frame)).len()
    taker = existing(frame, "person", "assessment")
    return sizes.select((pl.col("len").n_unique().over(taker) == 1).all()).item()


def _warn_of_merged_attempts(frame: pl.DataFrame, taker: list[str]) -> None:
    """Attempts that drew different items from a bank repeat no item, but are still several."""
    attempts = frame.select(sitting(frame)).unique()
    if several := attempts.filter(pl.len().over(taker) > 1)["person"].n_unique():
        sentence = f"{count(several, 'person')} with several attempts on different items"
        choices.note(f"{sentence}, kept together.", "See --attempt.")


def _refuse_repeats(frame: pl.DataFrame, keys: list[str], rule: AttemptRule | None) -> None:
    # Distinct hashes prove distinct keys, and are far quicker to count.
    if frame.select(keys).hash_rows().n_unique() == frame.height:
        return
    repeats = frame.filter(~pl.struct(keys).is_first_distinct())
    if repeats.is_empty():
        return
    first = repeats.row(0, named=True)
    twins = frame.filter(pl.col(key).eq_missing(first[key]) for key in keys)
    differing = [n for n in visible(twins) if n not in USUAL_NAMES and twins[n].n_unique() > 1]
    if rule is None and any(twins[n].n_unique() > 1 for n in existing(twins, *_CLUES[:3])):
        remedy = "Choose with --attempt first, last or best"
    else:
        remedy = (
            "Nothing says which came first: choose with --attempt first-row"
            f"{' or last-row' if rule == 'best' else ', last-row or best'}, or name a column "
            "that tells them apart with --col attempt=NAME"
        )
    apart = f" ({listing(differing)} differs)" if differing else ""
    several_files = FILE in twins.columns and twins[FILE].n_unique() > 1
    column = "'assessment={file}'" if several_files else f"assessment=NAME{apart}"
    raise InputError(
        f"{place(first)}: person {first['person']} has item {first['item']} again "
        f"({count(repeats.height, 'duplicate row')} in all). {remedy}. For separate quizzes or "
        f"raters give --col {column}, and for one row a visit, --format events."
    )
