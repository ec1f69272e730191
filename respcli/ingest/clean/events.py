"""From visits to responses: the step that event logs and the platform readers share."""

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean.rows import blank, sitting, visible
from respcli.ingest.clean.stamps import in_seconds
from respcli.ingest.clean.working import FIRST_ANSWER, HIDDEN
from respcli.tables.responses import present
from respcli.wording import count

#: Stamps count from the start of each sitting if first visits typically end this soon, or
#: sooner than the sitting goes on afterwards.
_FIRST_VISIT_SECONDS = 3600
#: Writing a row for each item on submission can take this long.
_CLOSING_SECONDS = 1


def to_responses(visits: pl.DataFrame, min_visit: float, history: bool = False) -> pl.DataFrame:
    """Return one row for each sitting and item, from one row a visit stamped on leaving.

    A visit lasts its ``time`` if that is given, and otherwise from the stamp before it. A row
    without an item only marks a moment, such as the start. An item's time is the sum of its
    visits, and is unknown if one of them has an unknown length or shares its stamp with
    another item. Every other column takes its last value. ``order`` ranks the first visits
    that last ``min_visit`` seconds. ``history`` adds the number of ``visits``, and the score
    and answer first recorded.
    """
    steps = _in_sequence(visits)
    steps = steps.with_columns(closing=_closing(steps) if history else False)
    closing = steps.filter("closing").with_columns(own=0.0)
    steps = _with_lengths(steps.filter(~pl.col("closing")), visits, min_visit).drop_nulls("item")
    steps = pl.concat([steps, closing], how="diagonal_relaxed")
    real = (pl.col("length").is_null() | (pl.col("length") >= min_visit)) & ~pl.col("closing")
    response = (steps["sitting"] * 2**31 + steps["item"]).alias(HIDDEN)
    totals = steps.group_by(response, maintain_order=True).agg(
        pl.last("row"),
        # Whole microseconds add up to the same total in any order.
        time=(pl.col("own") * 1e6).round().cast(pl.Int64, strict=False).sum() / 1e6,
        unknown=pl.col("own").null_count(),
        order=pl.when(real).then("moment").min(),
        visits=(~pl.col("closing")).sum().cast(pl.Int32),
    )
    if flicked := totals["order"].null_count():
        sentence = f"{count(flicked, 'response')} had no visit of {min_visit:g} s, so no order."
        choices.tell(sentence, "See --min-visit.")
    firsts = _first_recorded(visits) if history else {}
    carried = visits.with_columns(**firsts).drop("time", "order", "start", strict=False)
    # A column without gaps has its last value in the last row, which is far quicker to find.
    gappy = [each.name for each in carried if each.has_nulls() or each.name in firsts]
    values = steps.select(response).with_columns(carried[name][steps["row"]] for name in gappy)
    values = values.group_by(HIDDEN, maintain_order=True).agg(
        pl.exclude(*firsts, HIDDEN).last(ignore_nulls=True),
        *(pl.col(name).first(ignore_nulls=True) for name in firsts),
    )
    seconds = pl.when(totals["unknown"] == 0, totals["visits"] > 0).then(totals["time"])
    counted = totals.select("order", *(["visits"] if history else []), time=seconds)
    responses = carried[totals["row"]].with_columns(*values.drop(HIDDEN), *counted)
    return responses[totals["row"].arg_sort()]


def _first_recorded(visits: pl.DataFrame) -> dict[str, pl.Expr]:
    """Return the values of which each response's first is wanted, by their new name."""
    answered = bool(present(visits, "answer"))
    if "score" not in visits.columns:
        return {FIRST_ANSWER: pl.col("answer")} if answered else {}
    # A 0 for a visit without an answer is not a wrong answer.
    counts = pl.col("answer").is_not_null() | (pl.col("score") > 0) if answered else True
    return {"first_score": pl.when(counts).then("score")}


def varies_within_responses(visits: pl.DataFrame, name: str) -> bool:
    """Whether a column describes single visits, and not a whole response."""
    keys = visits.select(*sitting(visits), "item")
    return keys.with_columns(visits[name].alias(HIDDEN)).n_unique() > keys.n_unique()


def _in_sequence(visits: pl.DataFrame) -> pl.DataFrame:
    """Return the visits' row numbers in the order they happened, sharing a ``moment`` if tied."""
    sittings = _codes(visits["person"])
    for name in sitting(visits)[1:]:
        sittings = _codes(sittings * 2**31 + _codes(visits[name]).fill_null(2**31 - 1))
    steps = visits.select(
        row=pl.int_range(pl.len(), dtype=pl.UInt32),
        sitting=sittings,
        item=_codes(visits["item"]),
        number=pl.col("order") if "order" in visits.columns else 0,
        stamp=in_seconds(visits["timestamp"]) if "timestamp" in visits.columns else 0.0,
    )
    # Elapsed time is never negative: the clock was set back, so such visits came later.
    steps = steps.with_columns(reset=pl.col("stamp") < 0)
    when = ["sitting", "reset", "stamp", "number"]
    new_moment = pl.any_horizontal(pl.col(when).ne_missing(pl.col(when).shift()))
    steps = steps.sort(*when, "item").with_columns(moment=new_moment.cum_sum())
    if steps.select((~new_moment & pl.col("item").eq_missing(pl.col("item").shift())).any()).item():
        # The values, not the row order, settle which of two simultaneous rows is the last.
        values = visits.select(sorted(visible(visits)))[steps["row"]]
        steps = steps.sort("moment", "item", *(c for c in values if not c.dtype.is_nested()))
    return steps


def _closing(steps: pl.DataFrame) -> pl.Series:
    """Whether each row only repeats an item on submission, as some logs do for every item.

    The sitting's last moment must hold all the items seen before, which were not on one page.
    """
    stamp, item, last = pl.col("stamp"), pl.col("item"), pl.col("last")
    near = stamp.max() - stamp <= (item.drop_nulls().n_unique() > 2) * _CLOSING_SECONDS
    steps = steps.with_columns(last=near.over("sitting") & (stamp != 0).any() & item.is_not_null())
    if steps.filter(last)["sitting"].is_unique().all():
        return steps["last"] & False
    earlier = ~last & item.is_not_null()
    closes = pl.all_horizontal(pl.col("item", "moment").filter(earlier).n_unique() > 1)
    closes &= item.drop_nulls().n_unique() == item.filter(last).n_unique()
    # An item that is there twice was also being visited, and that row keeps its time.
    repeat = pl.struct("sitting", item).is_last_distinct()
    closing = steps.select(last & closes.over("sitting") & repeat).to_series()
    if closing.any():
        sentence = f"{count(int(closing.sum()), 'row')} only repeat the items on submission."
        choices.tell(f"{sentence} They give answers and scores, but no time.")
    return closing


def _codes(column: pl.Series) -> pl.Series:
    """Number a column's distinct values, since sorting and grouping integers is far quicker."""
    if column.dtype != pl.String:
        return column.rank("dense").cast(pl.Int64)
    return column.cast(pl.Enum(column.drop_nulls().unique().sort())).to_physical().cast(pl.Int64)


def _with_lengths(steps: pl.DataFrame, visits: pl.DataFrame, min_visit: float) -> pl.DataFrame:
    """Add each visit's ``length``, and the seconds of it that are the item's ``own``."""
    if present(visits, "time") or "timestamp" not in visits.columns:
        length = visits.get_column("time", default=blank(visits.height, pl.Float64))[steps["row"]]
        known = pl.when(length >= 0).then(length)
        return steps.with_columns(length=known, own=known)
    opens = pl.col("sitting").ne_missing(pl.col("sitting").shift())
    before = pl.when(opens).then(_starts(steps, visits)).otherwise(pl.col("stamp").shift())
    gap = pl.col("stamp") - before
    moment, index = pl.col("moment"), pl.int_range(pl.len())
    first = pl.when(moment.ne_missing(moment.shift())).then(index).forward_fill()
    last = pl.when(moment.ne_missing(moment.shift(-1))).then(index).backward_fill()
    steps = steps.with_columns(gap=pl.when(gap >= 0).then(gap)).with_columns(
        length=pl.col("gap").gather(first),
        shared=(pl.col("item").gather(first) != pl.col("item").gather(last)).fill_null(False),
    )
    if unknown := steps.filter(opens & pl.col("item").is_not_null())["gap"].null_count():
        advice = "Export the start of each sitting, and name it with --col start=NAME."
        choices.note(
            f"The first visit of {count(unknown, 'sitting')} has no start, so that item has no "
            "time.",
            "" if "start" in visits.columns else advice,
        )
    if shared := steps.filter("shared", pl.col("length") >= min_visit).height:
        choices.note(
            f"{count(shared, 'visit')} share a stamp with another item, so those items have no "
            "time of their own.",
            "Show one item a page, or export the length of each visit.",
        )
    brief = pl.when(pl.col("length") < min_visit).then(0.0)
    own = pl.when("shared").then(brief).otherwise("gap")
    return _mistrust_resets(steps.with_columns(own=own))


def _starts(steps: pl.DataFrame, visits: pl.DataFrame) -> pl.Expr:
    """Return when each row's sitting began, or null where the log does not say."""
    if "start" in visits.columns:
        if visits["start"].dtype != visits["timestamp"].dtype and visits["start"].count():
            raise InputError("the start and the time stamps must both be dates or both numbers.")
        starts = steps.select("sitting", start=in_seconds(visits["start"])[steps["row"]])
        return pl.lit(starts.select(pl.min("start").over("sitting")).to_series())
    stamp = pl.col("stamp")
    spans = steps.group_by("sitting").agg(first=stamp.first(), span=stamp.max() - stamp.first())
    elapsed = pl.col("first").median() <= pl.col("span").median().clip(_FIRST_VISIT_SECONDS)
    return pl.lit(0.0 if spans.select(elapsed).item() else None, pl.Float64)


def _mistrust_resets(steps: pl.DataFrame) -> pl.DataFrame:
    """Forget the times and order of a sitting whose reset clock may have run past zero again."""
    if not steps["reset"].any():
        return steps
    sittings = count(steps.filter("reset")["sitting"].n_unique(), "sitting")
    choices.note(
        f"{sittings} have negative stamps. A clock was set back, so those visits are taken to "
        "come last, and times that cannot be told are left missing."
    )
    nearest = pl.when("reset").then("stamp").max()
    tangled = (-nearest < pl.col("gap").max()).over("sitting").fill_null(False)
    return steps.with_columns(pl.when(~tangled).then(pl.col("own", "moment")).name.keep())
