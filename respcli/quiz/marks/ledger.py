"""The ledger: what each response was worth and what it earned, with gaps in a form filled in."""

import polars as pl

from respcli.quiz.marks.grouped import numbered, one_row_each
from respcli.quiz.marks.pools import pool_of_items
from respcli.quiz.marks.rules import regraded
from respcli.quiz.marks.term import in_sequence
from respcli.tables.kinds.marks import Rules
from respcli.tables.responses import ROLES, present
from respcli.wording import count

UNANSWERED = pl.col("status").is_in(["omitted", "not reached"]).fill_null(False)
#: If over this share of a class has equally many questions, but not all, they were set no more.
_MOST = 2 / 3
#: A question that reached no more than this share, such as a redrawn one, is no part of a form.
_RARE = 0.05
_BLANK = pl.all_horizontal(pl.col("score", "answer", "status", "time").is_null())
_OPTIONAL = "assessment score max_score extra_points scored answer key status time position"
_OPTIONAL += " n_options pool label section"


def ledger(responses: pl.DataFrame, rules: Rules) -> tuple[pl.DataFrame, list[str]]:
    """Return the ledger of conformed responses, and sentences on how it counts.

    Besides the roles, it has these columns:

    - ``row``: the place in ``responses``; null where a missing response was filled in.
    - ``quiz``, ``sitting``, ``question``: numbers of the assessment, of a person in it, and of an
      item in it. ``item`` and ``question`` are null for a pool that the student never opened.
    - ``when``: a number that puts a student's quizzes in order; null if their order is unknown.
    - ``slot``: a number that the variants of one question share.
    - ``credit``: the share earned; null until it is marked. ``worth``: the points it counts for.
    - ``rest``: the student's mark on the other items.
    """
    scored, dropped, full_credit, notes = regraded(responses, rules)
    rows = scored.select(
        "person",
        "item",
        dropped.alias("dropped"),
        full_credit.alias("full_credit"),
        *(
            (pl.col(name) if name in scored.columns else pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in ((each, ROLES.get(each) or pl.String) for each in _OPTIONAL.split())
        ),
    ).with_row_index("row")
    rows = rows.with_columns(
        pl.col("scored").fill_null(True),
        *in_sequence(numbered(rows, "assessment"), scored, rules.quiz_order),
        sitting=numbered(rows, "person", "assessment"),
    )
    rows = rows.with_columns(question=numbered(rows, "quiz", "item"))
    usual = pl.col("max_score").max().over("question")
    rows = _with_slots(rows.with_columns(pl.col("max_score").fill_null(usual).fill_null(1.0)))

    whole = _whole_forms(rows if rules.missing == "zero" else rows.clear())
    rows = pl.concat([rows, _gaps(rows, whole)], how="diagonal")
    set_to_all = whole["slot"].implode()
    # An item that nobody has a score for, such as an essay, is not yet marked for anyone.
    marked = pl.col("score").is_not_null().any().over("slot")
    rows = rows.with_columns(
        missing=_BLANK & marked & ~pl.col("full_credit") & pl.col("slot").is_in(set_to_all)
    )
    rows = rows.with_columns(
        credit=pl.coalesce(
            pl.when("full_credit").then(1.0),
            "score",
            pl.when(UNANSWERED & marked | pl.col("missing")).then(0.0),
        ),
        counts=pl.col("scored") & ~pl.col("dropped") & (pl.col("max_score") > 0),
    ).with_columns(
        worth=pl.when("counts", pl.col("credit").is_not_null()).then("max_score").otherwise(0.0)
    )
    points, worth = pl.col("points"), pl.col("worth")
    others = worth.sum().over("sitting") - worth
    # Penalties and bonuses lie outside a score's range, and come apart from it.
    extra = pl.when(pl.col("scored") & ~pl.col("dropped")).then("extra_points").fill_null(0)
    extra = pl.when("full_credit").then(extra.clip(lower_bound=0)).otherwise(extra)
    rows = rows.with_columns(points=pl.col("credit").fill_null(0) * worth + extra).with_columns(
        rest=pl.when(others > 1e-9).then((points.sum().over("sitting") - points) / others).round(12)
    )
    return rows, notes + (_account(rows) if present(rows, "score") else [])


def _with_slots(rows: pl.DataFrame) -> pl.DataFrame:
    """Add ``pool`` and ``slot``. Several draws from one pool fill its slots in the order shown."""
    rows = rows.with_columns(pool=pool_of_items(rows).gather(rows["question"]))
    if not present(rows, "pool"):
        return rows.with_columns(slot="question")
    first = pl.col("question").min().over("quiz", "pool")
    slot = pl.when(pl.col("pool").is_null()).then("question").otherwise(first)
    rows = rows.with_columns(slot=slot).with_columns(
        draw=pl.int_range(pl.len()).over("sitting", "slot")
    )
    return rows.with_columns(slot=numbered(rows, "slot", "draw")).drop("draw")


def _whole_forms(rows: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each slot of the quizzes in which everyone was set the same slots.

    That is so if some sitting has them all, unless most sittings have one smaller number of them,
    as in a draw of eight from ten.
    """
    sittings = pl.col("sitting").n_unique().over("quiz")
    rows = rows.filter("scored", ~_BLANK).with_columns(reach=pl.len().over("slot") / sittings)
    rows = rows.filter(pl.col("reach") > _RARE).with_columns(length=pl.len().over("sitting"))
    short = pl.col("length") < pl.col("slot").n_unique().over("quiz")
    as_long = pl.len().over("quiz", "length") / pl.col("length")
    usual = as_long / sittings > _MOST + 1e-9
    whole = rows.with_columns(short=short, usual=usual).filter(
        (~pl.col("short").all() & ~(pl.col("short") & pl.col("usual")).any()).over("quiz")
    )
    return one_row_each(
        whole,
        "slot",
        *("quiz", "reach", "pool", "item", "question"),
        length=pl.col("length").max(),
        max_score=pl.col("max_score").median(),
        dropped=pl.col("dropped").all(),
        full_credit=pl.col("full_credit").all(),
    )


def _gaps(rows: pl.DataFrame, whole: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each slot of a whole form that a sitting too short for it lacks."""
    sittings = one_row_each(rows, "sitting", "quiz", "person", "assessment", held=pl.sum("scored"))
    longest = whole.unique("quiz").select("quiz", "length")
    short = sittings.join(longest, "quiz").filter(pl.col("held") < pl.col("length"))
    known = pl.when(pl.col("pool").is_null()).then(pl.col("item", "question"))
    slots = whole.filter(pl.col("reach") < 1).select(
        "slot", "quiz", "max_score", "dropped", "full_credit", known, scored=True
    )
    gaps = short.drop("held", "length").join(slots, "quiz").join(rows, ["sitting", "slot"], "anti")
    return gaps.sort("sitting", "slot")


def _account(rows: pl.DataFrame) -> list[str]:
    """Say how the responses that are unscored, missing or not yet marked were counted."""
    notes, counted = [], rows.filter("counts")
    if len(pilots := rows.filter(~pl.col("scored"))["item"].unique().sort()):
        notes.append(f"Not scored, and so worth no points: {', '.join(pilots)}.")

    def extent(some: pl.DataFrame) -> str:
        return f"{count(some.height, 'response')} of {count(some['person'].n_unique(), 'student')}"

    if (missing := counted.filter("missing")).height:
        notes.append(
            f"Counted as 0 points: {extent(missing)}, missing on questions that the class was "
            "set. If they were excused, --missing skip marks them out of the rest."
        )
    if (unmarked := counted.filter(pl.col("credit").is_null())).height:
        items = unmarked["item"].fill_null("a random question").unique().sort()
        notes.append(
            f"Left out of the marks for want of a score: {extent(unmarked)}, on "
            f"{', '.join(items)}. Those marks are out of the other items."
        )
    held = counted.group_by("quiz", "sitting").len()
    if sizes := held.filter(pl.col("len").n_unique().over("quiz") > 1)["len"].to_list():
        fewest, most = min(sizes), max(sizes)
        notes.append(f"Students had from {fewest} to {most} items; a mark is out of their own.")
    return notes
