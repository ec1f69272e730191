"""How the user wants an export read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

#: Formats with a reader of their own, and those that `platforms/declared.toml` describes.
_Read = Literal["table", "events", "moodle", "canvas", "qti", "xapi"]
_Quizzes = Literal["blackboard", "brightspace", "gradescope", "google-forms", "zipgrade"]
Format = Literal[_Read, _Quizzes, "tao", "qualtrics", "prairielearn"]
PageRule = Literal["in-order"]
TimeUnit = Literal["s", "ms", "min", "day", "log-s", "log-ms", "m:ss"]
IdRule = Literal["exact", "lower"]
AttemptRule = Literal["first", "last", "best", "first-row", "last-row"]
DecimalMark = Literal[".", ","]

DEFAULT_ENCODING = "utf-8-sig"
DEFAULT_MIN_VISIT = 10.0


@dataclass(frozen=True)
class Options:
    """The options of :func:`respcli.ingest.pipeline.ingest` that its steps consult."""

    col: Mapping[str, str] = field(default_factory=dict)
    names: Sequence[str] = ()
    na: Mapping[str, Sequence[str]] = field(default_factory=dict)
    time_unit: TimeUnit | None = None
    attempt: AttemptRule | None = None
    ids: IdRule | None = None
    keep: Sequence[str] = ()
    pages: PageRule | None = None
    min_visit: float | None = None
    max_score: float | None = None
    clip_scores: bool = False
    decimal: DecimalMark | None = None
    date_format: str | None = None
    short_rows: bool = False
    encoding: str = DEFAULT_ENCODING
