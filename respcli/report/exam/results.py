"""An exam's tables, in the shape that the report's parts rely on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from respcli.report.inputs import Inputs, early_and_late
from respcli.report.labels import with_assessment
from respcli.tables.responses import as_recorded, conform, correct
from respcli.tables.table import Table

RIGHT, WRONG, UNSCORED = "Right", "Wrong", "No score"
THRESHOLD = 1.96

#: Columns that the report shows where a table has them, and treats as null where it has not.
_OPTIONAL = {
    "persons": "person evidence finding flagged n_items n_fast n_fast_correct speed ability "
    "ability_se ability_without p_value q_value suspect_items partners ring burst_p leak_p "
    "known_p shared_p pace_z change_point effort lz_star time_chi2",
    "items": "item n n_fast evidence flagged n_fast_correct baseline_rate fast_accuracy "
    "baseline_fast_accuracy difficulty_drift p_value q_value",
    "pairs": "person partner p_value flagged n_common n_same expected_same n_same_wrong times_z "
    "ring",
    "groups": "by group n n_flagged flagged flag_rate mean_evidence p_value q_value",
    "calibration": "item n time_intensity time_discrimination discrimination difficulty r_hat "
    "ess_bulk lognormal_p fit_p",
    "responses": "person item time score position expected_time residual fast suspect rapid",
}
_TEXT = ("person", "partner", "item", "by", "group", "finding", "suspect_items", "partners")
_BOOLEAN = ("flagged", "fast", "suspect", "rapid")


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
    tables = {kind: inputs.single(kind) for kind in _OPTIONAL if kind != "responses"}
    frames = {kind: _shaped(table.frame if table else None, kind) for kind, table in tables.items()}
    residuals = inputs.single("residuals")
    flags = tables["persons"] or tables["items"] or residuals or tables["pairs"] or tables["groups"]
    flag_info = flags.info if flags else {}
    calibration_info = tables["calibration"].info if tables["calibration"] else {}
    early, late = early_and_late(inputs, baseline)
    correct_at = flag_info.get("correct_at") or calibration_info.get("correct_at") or 1.0
    examined = _responses(residuals.frame if residuals else _recorded(late), correct_at)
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
        early=_responses(_recorded(early), correct_at),
        late=examined,
        flag_info=flag_info,
        calibration_info=calibration_info,
    )


def _recorded(table: Table | None) -> pl.DataFrame | None:
    return conform(as_recorded(table.frame), allow_empty=True) if table else None


def _responses(frame: pl.DataFrame | None, correct_at: float) -> pl.DataFrame:
    shaped = _shaped(frame, "responses")
    outcome = correct(shaped["score"].cast(pl.Float64), correct_at).replace_strict(
        {1.0: RIGHT, 0.0: WRONG}, default=UNSCORED, return_dtype=pl.Enum([RIGHT, WRONG, UNSCORED])
    )
    return shaped.with_columns(outcome=outcome)


def _shaped(frame: pl.DataFrame | None, kind: str) -> pl.DataFrame:
    frame = pl.DataFrame() if frame is None else frame
    columns = []
    for name in _OPTIONAL[kind].split():
        dtype = pl.String if name in _TEXT else pl.Boolean if name in _BOOLEAN else pl.Float64
        if name not in frame.columns:
            values = pl.repeat(None, frame.height, dtype=dtype, eager=True)
        else:
            values = frame[name].cast(dtype)
        columns.append((values.fill_null(False) if name in _BOOLEAN else values).alias(name))
    shaped = pl.DataFrame(columns).with_columns(pl.selectors.float().fill_nan(None))
    if "person" not in shaped.columns:
        return shaped
    sittings = shaped.with_columns(frame.select(pl.col("^assessment$")).get_columns())
    return shaped.with_columns(sittings.select(candidate=with_assessment(sittings, "person")))
