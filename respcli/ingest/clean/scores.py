"""Scores as shares of each item's credit: from points, or from answers and a key."""

from dataclasses import replace

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean.rows import Rows, existing
from respcli.ingest.clean.working import FIRST_ANSWER, IS_SHARE, PRESUMED_MAX
from respcli.ingest.options import Options
from respcli.tables.answers import against_own_key
from respcli.wording import count, listing

#: Shares are quotients, so 1 can arrive as 1.0000000000000002.
_SLACK = 1e-9
#: So many scores on items of two points or more, none above 1, are unlikely to be points.
_ENOUGH_TO_DOUBT_POINTS = 10


def with_shares(rows: Rows, options: Options) -> pl.DataFrame:
    """Return the frame with ``score`` as a share, and ``max_score`` where it is stated."""
    frame = rows.frame
    keyed = len(existing(frame, "answer", "key")) == 2
    if "score" not in frame.columns:
        frame = _with_maxima(_scored_by_key(frame) if keyed else frame, options)
    else:
        _refuse_shares_as_points(rows, options)
        frame = _from_points(replace(rows, frame=_with_maxima(frame, options)), options)
        if keyed and "key" in rows.labels:  # A platform's right answer may be one of several.
            _check_key(frame)
    frame = frame.drop("points_available", strict=False)
    if "max_score" in frame.columns and (frame["max_score"] != 1).any():
        # This column tells a second ingest that the scores have been divided already.
        frame = frame.with_columns(points_available="max_score")
    return frame


def _with_maxima(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    """Gather ``max_score`` from all that may state it, and mark scores that are shares already."""
    share = pl.coalesce(*existing(frame, IS_SHARE), False)
    if "points_available" in frame.columns and not options.col.get("max_score"):
        share |= pl.col("points_available").is_not_null()
    given = [float(options.max_score)] if options.max_score else []
    own, presumed = existing(frame, "max_score", "points_available"), existing(frame, PRESUMED_MAX)
    frame = frame.with_columns(share.alias(IS_SHARE))
    if stated := [*own, *given, *presumed]:
        frame = frame.with_columns(max_score=pl.coalesce(stated))
    if presumed and frame["max_score"].has_nulls():
        items = frame.filter(pl.col("max_score").is_null())["item"].unique().sort()
        raise InputError(
            f"the export does not show what each item is worth ({listing(items)}). Give --items "
            "FILE with the columns item and max_score, or --max-score N if all are worth the same."
        )
    return frame


def _from_points(rows: Rows, options: Options) -> pl.DataFrame:
    frame, score = rows.frame, pl.col("score")
    rows.refuse("score", score.is_infinite(), "is not a score", "Correct it.")
    most = pl.col("max_score") if "max_score" in frame.columns else pl.lit(1.0)
    divisor = pl.when(IS_SHARE).then(1.0).when(most > 0).then(most)
    if lost := frame.filter(score.is_not_null(), divisor.is_null()).height:
        choices.note(f"{count(lost, 'score')} without a maximum above 0 set to missing.")
    share = score / divisor
    outside = frame.select(~share.is_between(-_SLACK, 1 + _SLACK)).to_series()
    if outside.any() and not options.clip_scores:
        rows.refuse(
            "score",
            outside,
            "is outside the maximum" if "max_score" in frame.columns else "is outside 0 to 1",
            f"If it means missing, give --na score={frame['score'].filter(outside)[0]:g}. For "
            "points, give --items FILE with the columns item and max_score, or --col "
            "max_score=NAME, or --max-score N if every item is worth N. For penalties or bonuses, "
            "--clip-scores.",
        )
    if outside.any():
        choices.note(
            f"{count(int(outside.sum()), 'score')} outside 0 to 1 clipped; marks still count the "
            "penalty or bonus."
        )
    beyond = pl.when(outside).then(((share - share.clip(0, 1)) * most).round(9))
    extra = beyond.when(most == 0, ~pl.col(IS_SHARE), score != 0).then(score)
    if frame.select(extra.count()).item():
        earlier = existing(frame, "extra_points")
        frame = frame.with_columns(extra_points=pl.coalesce(extra, *earlier, 0.0))
    shares = pl.col(existing(frame, "score", "first_score")) / divisor
    return frame.with_columns(shares.clip(0, 1))


def _refuse_shares_as_points(rows: Rows, options: Options) -> None:
    """Refuse to divide right-or-wrong scores by the weights that a column happens to hold."""
    frame = rows.frame
    settled = "max_score" in options.col or existing(frame, "points_available", IS_SHARE)
    if settled or "max_score" not in rows.labels or "max_score" not in frame.columns:
        return
    weighty = frame["score"].filter(frame["max_score"] >= 2)
    if weighty.count() >= _ENOUGH_TO_DOUBT_POINTS and frame["score"].max() == weighty.max() == 1:
        name = rows.labels["max_score"]
        raise InputError(
            f'no score is above 1, though column "{name}" gives items more points. If 1 is full '
            f"credit, give --col 'points_available={name}'; if it is one point, "
            f"--col 'max_score={name}'."
        )


def _scored_by_key(frame: pl.DataFrame) -> pl.DataFrame:
    """Score answers against the key; an omitted answer is wrong."""
    keyed = pl.col("key").is_not_null()
    if keyless := frame.filter(~keyed)["item"].unique().sort().to_list():
        choices.note(
            f"No key, so no scores, for {count(len(keyless), 'item')}: {choices.some(keyless)}."
        )
    choices.tell("Answers were scored by the key; an omitted answer is wrong.")
    if FIRST_ANSWER in frame.columns:
        first, _ = against_own_key(frame.with_columns(answer=FIRST_ANSWER))
        frame = frame.with_columns(first_score=first.cast(pl.Float64))
    right, spellings = against_own_key(frame)
    for note in spellings:
        choices.note(note)
    seen = keyed & pl.col("status").ne_missing("not reached")
    return frame.with_columns(score=pl.when(seen).then(right.fill_null(False).cast(pl.Float64)))


def _check_key(frame: pl.DataFrame) -> None:
    """Report the items on which full credit and the key part ways."""
    odd = frame.filter(against_own_key(frame)[0] != (frame["score"] > 1 - _SLACK))
    if odd.height:
        items = odd["item"].unique().sort()
        choices.note(
            f"The key contradicts {count(odd.height, 'score')} on {count(len(items), 'item')} "
            f"({choices.some(items)}); the scores were kept.",
            "Check the key; `respcli marks --key` regrades.",
        )
