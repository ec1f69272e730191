"""Who is in the file and submitted nothing, and which cells of a wide table were never shown."""

import logging
from dataclasses import replace

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean.numbers import MISSING_WORDS
from respcli.ingest.clean.rows import Rows, existing
from respcli.ingest.clean.working import ABSENT
from respcli.wording import count

log = logging.getLogger(__name__)

_MEASURES = ("score", "time", "answer")
#: What scanners and people fill a row with, and is nobody's answer to every question.
_FILLERS = (".", "-", "--", "–", "—", "*", "NA")


def set_apart(rows: Rows, as_written: bool) -> tuple[Rows, pl.DataFrame]:
    """Return the rows of those who sat, and each person who did not, with whether they began.

    Readers mark the absentees that they know. In a table, so is a sitting of nothing but fillers.
    """
    frame, taker = rows.frame, existing(rows.frame, "person", "assessment")
    absent = pl.coalesce(*existing(frame, ABSENT), pl.lit(None, pl.Boolean))
    dotted = "answer" in frame.columns and frame["answer"].is_in(_FILLERS[:-1]).any()
    if not as_written and (rows.wide or dotted) and not rows.visits:
        # Beside answers that are fillers, a score of 0 shows no work either.
        nothing = [*MISSING_WORDS, *map(str.upper, MISSING_WORDS), *(["0"] if dotted else [])]
        blank = [
            pl.col(name).is_in(_FILLERS if name == "answer" else nothing).fill_null(True)
            if frame[name].dtype == pl.String
            else pl.col(name).is_null()
            for name in existing(frame, *_MEASURES)
        ]
        filled = rows.wide or (pl.col("answer").is_in(_FILLERS[:-1]).sum() > 1)
        void = (pl.all_horizontal(blank).all() & filled).over(rows.sitting) if blank else False
        absent = absent.fill_null(pl.when(void).then(False))
    frame = frame.with_columns(absent.alias(ABSENT))
    sat = frame.filter(pl.col(ABSENT).is_null()).drop(ABSENT)
    gone = frame.drop_nulls([ABSENT, "person"]).group_by(taker).agg(pl.col(ABSENT).any())
    if gone.height:
        rows_of = frame.drop_nulls(ABSENT).select(rows.sitting).n_unique()
        gone = gone.join(sat.select(taker), taker, "anti", nulls_equal=True)
        lacking = "who never submitted" if gone[ABSENT].any() else "with no responses"
        persons = f"{count(gone['person'].n_unique(), 'person')} {lacking}"
        others = count(rows_of - gone.height, "row") + " without a submitted attempt"
        parts = (text for text, n in ((persons, gone.height), (others, rows_of > gone.height)) if n)
        choices.note(f"Left out {', and '.join(parts)}.")
    return replace(rows, frame=sat), gone


def presented(frame: pl.DataFrame, keyed: bool) -> pl.DataFrame:
    """Leave out the cells with no score, time or answer, unless the file has a key for them."""
    measures = existing(frame, *_MEASURES, *(["key"] if keyed else []))
    kept = frame.filter(pl.any_horizontal(pl.col(measures).is_not_null())) if measures else frame
    if cells := frame.height - kept.height:
        left_out = count(cells, "cell")
        log.info("Left out %s with no score, time or answer, as not presented.", left_out)
    return kept
