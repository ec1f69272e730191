"""An exam's tables, in the shape that the report's parts rely on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from respcli.errors import InputError
from respcli.report.inputs import FLAG_KINDS, Inputs, early_and_late
from respcli.report.labels import with_assessment
from respcli.tables.kinds.flags import FLAGS
from respcli.tables.kinds.kind import NUMBER, TEXT, Kind, columns
from respcli.tables.responses import as_recorded, conform, correct
from respcli.tables.table import Table

RIGHT, WRONG, UNSCORED = "Right", "Wrong", "No score"
THRESHOLD = 1.96

_CALIBRATED = "n time_intensity time_discrimination discrimination difficulty lognormal_p fit_p"
#: A column that a table lacks is null, and so left out of the page.
_SCHEMAS = {kind.name: kind for kind in FLAGS} | {
    "calibration": Kind("calibration", columns("item", TEXT) | columns(_CALIBRATED, NUMBER), (), ())
}


@dataclass(frozen=True)
class Exam:
    """A table that was not given has no rows. Persons and items run from most evidence down.

    ``late`` holds the residuals, or else the examined responses. It and ``persons`` have
    ``candidate``, which names a sitting; ``early`` and ``late`` have ``outcome``.
    """

    persons: pl.DataFrame
    items: pl.DataFrame
    pairs: pl.DataFrame
    groups: pl.DataFrame
    calibration: pl.DataFrame
    early: pl.DataFrame
    late: pl.DataFrame
    flag_info: dict[str, Any]
    calibration_info: dict[str, Any]

    @property
    def threshold(self) -> float:
        """How far below zero a residual must lie to count as fast."""
        return self.flag_info.get("threshold", THRESHOLD)

    @cached_property
    def median_times(self) -> pl.DataFrame:
        """Each item's ``median`` time among the examined responses."""
        return self.late.group_by("item").agg(median=pl.col("time").median())


def gather(inputs: Inputs, baseline: Table | None) -> Exam:
    """Return an exam's results from whichever of its tables there are."""
    tables = {kind: table for kind in _SCHEMAS if (table := inputs.single(kind))}
    frames = {kind: _typed(tables.get(kind), kind) for kind in _SCHEMAS}
    flag_info = next((tables[kind].info for kind in FLAG_KINDS if kind in tables), {})
    calibration_info = tables["calibration"].info if "calibration" in tables else {}
    correct_at = (flag_info | calibration_info).get("correct_at") or 1.0
    early, late = early_and_late(inputs, baseline)
    examined = frames["residuals"] if "residuals" in tables else _recorded(late)
    ranked = {
        kind: frames[kind].sort(
            "flagged", "evidence", key, descending=[True, True, False], nulls_last=True
        )
        for kind, key in (("persons", "candidate"), ("items", "item"))
    }
    return Exam(
        **ranked,
        pairs=frames["pairs"].sort("p_value", "person", "partner"),
        groups=frames["groups"].sort("by", "p_value", "group", nulls_last=True),
        calibration=frames["calibration"].sort("item"),
        early=_with_outcome(_recorded(early), correct_at),
        late=_with_outcome(examined, correct_at),
        flag_info=flag_info,
        calibration_info=calibration_info,
    )


def _recorded(table: Table | None) -> pl.DataFrame:
    """Return responses in the columns of residuals, with the times that were recorded."""
    recorded = table and Table(conform(as_recorded(table.frame), allow_empty=True))
    return _typed(recorded, "residuals")


def _with_outcome(responses: pl.DataFrame, correct_at: float) -> pl.DataFrame:
    outcome = correct(responses["score"], correct_at).replace_strict(
        {1.0: RIGHT, 0.0: WRONG}, default=UNSCORED, return_dtype=pl.Enum([RIGHT, WRONG, UNSCORED])
    )
    return responses.with_columns(outcome=outcome)


def _typed(table: Table | None, kind: str) -> pl.DataFrame:
    try:
        frame = _SCHEMAS[kind].shaped(table.frame if table else pl.DataFrame())
    except pl.exceptions.InvalidOperationError as error:
        problem = str(error).partition("\n")[0]
        raise InputError(
            f"the {kind} table has a wrong type ({problem}). Make it again."
        ) from error
    frame = frame.with_columns(pl.selectors.boolean().fill_null(False))
    if "person" in frame.columns:
        return frame.with_columns(candidate=with_assessment(frame, "person"))
    return frame
