"""What was found of one sitting, with its grounds: the typed form of a row of `persons`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

#: The hypotheses on which a flag can rest.
Basis = Literal["burst", "leak", "known", "pilot", "form", "shared", "lockstep"]


@dataclass(frozen=True)
class Grounds:
    """The responses on which a flag, or a part in a pattern, rests.

    The source is a key, or for `shared` and `lockstep` the closest partner. Of the ``items`` to
    which it has the right answer, the person got ``right`` right; their other responses predict
    ``right_usual``. Of the ``wrong_items`` to which it has a wrong answer, they gave that answer to
    ``wrong``; others give ``wrong_usual``. ``pace`` is their time on all of these over what their
    other times predict, or over the cohort's time where there are no others.
    """

    basis: Basis
    items: int
    right: int
    right_usual: float
    wrong_items: int
    wrong: int
    wrong_usual: float
    pace: float | None


@dataclass(frozen=True)
class Oddity:
    """The way in which a record is most unusual: its ``value``, and an honest record's ``usual``.

    docs/detection.md says what each value is.
    """

    unusual_for: str
    value: float | None
    usual: float | None
    p_value: float


@dataclass(frozen=True)
class Finding:
    """``grounds`` is there for a flag or a member of a pattern, and ``oddity`` for a record that
    is unusual. ``leaks`` numbers the patterns that the person belongs to."""

    name: str
    flagged: bool
    grounds: Grounds | None
    oddity: Oddity | None
    leaks: tuple[int, ...]

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """Read a row of the `persons` table."""
        grounds = oddity = None
        if row["basis_items"] is not None:
            counts = ("items", "correct", "correct_usual", "wrong_items", "wrong", "wrong_usual")
            grounds = Grounds(row["basis"], *(row[f"basis_{name}"] for name in (*counts, "pace")))
        if row["unusual"]:
            oddity = Oddity(*(row[f"unusual_{name}"] for name in ("for", "value", "usual", "p")))
        leaks = tuple(map(int, row["leaks"].split(", "))) if row["leaks"] else ()
        return cls(row["finding"], row["flagged"], grounds, oddity, leaks)
