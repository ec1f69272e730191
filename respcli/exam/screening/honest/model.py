"""The model of honest candidates, and its place in a calibration file."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from respcli.exam.screening.honest.answer_options import TALLY_SCHEMA
from respcli.exam.screening.honest.response_times import TimeNull
from respcli.exam.screening.significance import Null
from respcli.exam.screening.sources.leak import Pattern
from respcli.exam.screening.sources.pace import Pace
from respcli.wording import listing

#: With fewer usable responses a person is not assessable.
MIN_RESPONSES = 10
_OUTCOMES = ("wrong", "right")
_TALLY = {"answer": "wrong_answers", "count": "wrong_counts", "ability": "wrong_abilities"}


@dataclass(frozen=True)
class Honest:
    """Everything that `flag --method combined` compares with.

    Per item: ``stray`` rates of far too fast wrong and right answers, how many ``responses``
    it was learnt from, their summed ``quickness``, and the ``tally`` of wrong answers.
    ``patterns`` are the baseline's groups with strengths of their own.
    """

    times: TimeNull
    stray: np.ndarray
    responses: np.ndarray
    quickness: np.ndarray
    tally: pl.DataFrame
    patterns: list[Pattern]
    burst: Null
    shared: Null
    pace: Pace
    set_aside: int

    def pattern_notes(self, items: pl.Series) -> list[str]:
        """Describe each of the baseline's patterns in a sentence or two."""
        return [
            f"About {pattern.share:.0%} of the baseline is somewhat faster and more often right "
            f"on items {listing(items.filter(pattern.items > 0.5), 20)}. That may be a leak or an "
            "honest group's strength, so it counts as normal. If other evidence shows that "
            "items leaked, give them to `flag --compromised`."
            for pattern in self.patterns
        ]

    def stored(self) -> tuple[pl.DataFrame, dict[str, Any]]:
        """Return the columns for the calibration's items, and the facts for its metadata."""
        times = self.times
        pairs = {"offset": times.offset, "sd": times.sd, "skew": times.skew, "stray": self.stray}
        columns = {"honest_n": self.responses, "honest_quickness": self.quickness}
        for name, values in pairs.items():
            columns |= {f"honest_{name}_{side}": values[:, k] for k, side in enumerate(_OUTCOMES)}
        columns |= {f"loading_{k + 1}": values for k, values in enumerate(times.loadings.T)}
        columns |= {f"pattern_{k + 1}": each.items for k, each in enumerate(self.patterns)}
        tallies = self.tally.group_by("index").agg(**{new: old for old, new in _TALLY.items()})
        frame = (
            pl.DataFrame(columns)
            .with_columns(index=pl.int_range(pl.len()))
            .join(tallies, on="index", how="left", maintain_order="left")
            .drop("index")
        )
        return frame, {
            "components": times.loadings.shape[1],
            "scale_weight": times.scale_weight,
            "patterns": [{"share": each.share, "styles": each.styles} for each in self.patterns],
            "burst": asdict(self.burst),
            "shared": asdict(self.shared),
            "pace": asdict(self.pace),
            "set_aside": self.set_aside,
        }

    @classmethod
    def load(cls, items: pl.DataFrame, facts: dict[str, Any]) -> "Honest":
        """Undo :meth:`stored`."""

        def pair(name: str) -> np.ndarray:
            return items.select(f"honest_{name}_{side}" for side in _OUTCOMES).to_numpy(order="c")

        loadings = [items[f"loading_{k + 1}"].to_numpy() for k in range(facts["components"])]
        tally = (
            items.select(index=pl.int_range(pl.len()), **_TALLY)
            .drop_nulls()
            .explode(list(_TALLY))
            .cast(TALLY_SCHEMA)
        )
        return cls(
            times=TimeNull(
                pair("offset"),
                pair("sd"),
                pair("skew"),
                np.reshape(loadings, (len(loadings), items.height)).T,
                facts["scale_weight"],
            ),
            stray=pair("stray"),
            responses=items["honest_n"].to_numpy(),
            quickness=items["honest_quickness"].to_numpy(),
            tally=tally,
            patterns=[
                Pattern(items[f"pattern_{k + 1}"].to_numpy(), **each)
                for k, each in enumerate(facts["patterns"])
            ],
            burst=Null(**facts["burst"]),
            shared=Null(**facts["shared"]),
            pace=Pace(**facts["pace"]),
            set_aside=facts["set_aside"],
        )
