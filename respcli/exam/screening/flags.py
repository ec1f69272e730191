"""The tables that `flag` returns. Both methods give the same columns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

_TEXT, _NUMBER, _WHOLE, _YES_NO = pl.String(), pl.Float64(), pl.Int64(), pl.Boolean()


def _schema(*parts: tuple[pl.DataType, str]) -> pl.Schema:
    return pl.Schema({name: dtype for dtype, names in parts for name in names.split()})


PERSONS = _schema(
    (_TEXT, "person assessment finding"),
    (_YES_NO, "flagged"),
    (_NUMBER, "evidence p_value q_value"),
    (_WHOLE, "n_items n_fast n_fast_correct"),
    (_NUMBER, "speed ability ability_se ability_without"),
    (_TEXT, "suspect_items partners"),
    (_WHOLE, "ring"),
    (_NUMBER, "burst_p leak_p known_p shared_p pace_z pattern"),
    (_WHOLE, "change_point"),
    (_YES_NO, "retake"),
    (_NUMBER, "effort lz_star time_chi2 known_score known_time known_joint"),
)
ITEMS = _schema(
    (_TEXT, "item"),
    (_YES_NO, "flagged"),
    (_NUMBER, "evidence p_value q_value"),
    (_TEXT, "finding"),
    (_WHOLE, "n n_fast n_fast_correct"),
    (_NUMBER, "fast_rate baseline_rate fast_accuracy baseline_fast_accuracy chance"),
    (_NUMBER, "difficulty_drift drift_p quick_p leak_p"),
    (_YES_NO, "judged"),
)
RESIDUALS = _schema(
    (_TEXT, "person assessment item"),
    (_WHOLE, "position"),
    (_NUMBER, "score time expected_time residual"),
    (_YES_NO, "fast suspect rapid"),
)
PAIRS = _schema(
    (_TEXT, "person partner"),
    (_WHOLE, "n_common n_same"),
    (_NUMBER, "expected_same"),
    (_WHOLE, "n_same_wrong"),
    (_NUMBER, "answers_z times_z p_value"),
    (_YES_NO, "flagged"),
    (_WHOLE, "ring"),
)
GROUPS = _schema(
    (_TEXT, "by group"),
    (_WHOLE, "n n_flagged"),
    (_NUMBER, "flag_rate mean_evidence p_value q_value"),
    (_YES_NO, "flagged"),
)
#: Columns that appear only when the input calls for them.
_OPTIONAL = ("assessment", "known_score", "known_time", "known_joint")


@dataclass(frozen=True)
class Flags:
    """The result of `flag`; ``info`` holds JSON facts about the whole window."""

    persons: pl.DataFrame
    items: pl.DataFrame
    residuals: pl.DataFrame
    pairs: pl.DataFrame
    groups: pl.DataFrame
    info: dict[str, Any]

    @classmethod
    def empty(cls, info: dict[str, Any]) -> "Flags":
        """Return the result for a day on which nobody sat the exam."""
        schemas = (PERSONS, ITEMS, RESIDUALS, PAIRS, GROUPS)
        persons, items, residuals, pairs, groups = (shaped(pl.DataFrame(), s) for s in schemas)
        return cls(persons, items, residuals, pairs, groups, info)

    @property
    def any_flagged(self) -> bool:
        """Whether a person, an item or a group was flagged."""
        return any(table["flagged"].any() for table in (self.persons, self.items, self.groups))


def shaped(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Return the schema's columns, null where a value does not apply."""
    frame = frame.with_columns(pl.selectors.float().fill_nan(None))
    return pl.DataFrame(
        frame[name].cast(dtype)
        if name in frame.columns
        else pl.repeat(None, frame.height, dtype=dtype, eager=True).alias(name)
        for name, dtype in schema.items()
        if name in frame.columns or name not in _OPTIONAL
    )
