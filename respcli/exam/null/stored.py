"""What a baseline showed of honest candidates, and its place in a calibration file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from respcli.exam.audit.codings import TALLY
from respcli.exam.null.items import Items
from respcli.exam.null.options import commonest_wrong
from respcli.exam.null.reference import Reference
from respcli.exam.null.times import USUAL_STRAY_RATE, TimeModel
from respcli.tables.kinds.facts import from_info, to_info

_OUTCOMES = ("wrong", "right")
_TALLY = {"answer": "wrong_answers", "count": "wrong_counts"}


@dataclass(frozen=True)
class BaselineFacts:
    components: int
    scale_weight: float
    set_aside: int
    reference: Reference | None = None
    digests: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Baseline:
    """Everything that `flag --method combined` compares with.

    Per item: ``stray`` rates of far too fast wrong and right answers, how many ``responses``
    it was learnt from, the summed ``quickness`` of the right ones, and the ``tally`` of wrong
    answers. ``digests`` holds the checksums of a few of its sittings.
    """

    times: TimeModel
    stray: np.ndarray
    responses: np.ndarray
    quickness: np.ndarray
    tally: pl.DataFrame
    set_aside: int = 0
    reference: Reference | None = None
    digests: list[int] = field(default_factory=list)
    #: Whether this was learnt from the sample to be judged, for want of a stored one.
    from_sample: bool = False

    @classmethod
    def blank(cls, items: Items) -> "Baseline":
        """Return the textbook model of these items, learnt from nobody."""
        size = len(items.ids)
        stray, nothing = np.full((size, 2), USUAL_STRAY_RATE), np.zeros(size)
        return cls(TimeModel.textbook(items), stray, nothing, nothing, TALLY.to_frame())

    def stored(self) -> tuple[pl.DataFrame, dict[str, Any]]:
        """Return the columns for the calibration's items, and the facts for its metadata."""
        times = self.times
        pairs = {"offset": times.offset, "sd": times.sd, "skew": times.skew, "stray": self.stray}
        columns = {"honest_n": self.responses, "honest_quickness": self.quickness}
        for name, values in pairs.items():
            columns |= {f"honest_{name}_{side}": values[:, k] for k, side in enumerate(_OUTCOMES)}
        columns |= {f"loading_{k + 1}": values for k, values in enumerate(times.loadings.T)}
        tallies = commonest_wrong(self.tally).group_by("index")
        frame = (
            pl.DataFrame(columns)
            .with_columns(index=pl.int_range(pl.len()))
            .join(
                tallies.agg(**{new: old for old, new in _TALLY.items()}),
                on="index",
                how="left",
                maintain_order="left",
            )
            .drop("index")
        )
        size, weight = times.loadings.shape[1], times.scale_weight
        facts = BaselineFacts(size, weight, self.set_aside, self.reference, self.digests)
        return frame, to_info(facts)

    @classmethod
    def load(cls, items: pl.DataFrame, info: Mapping[str, Any]) -> "Baseline":
        """Undo :meth:`stored`, for use on persons other than the baseline's."""
        facts = from_info(BaselineFacts, info, "the calibration")

        def pair(name: str) -> np.ndarray:
            return items.select(f"honest_{name}_{side}" for side in _OUTCOMES).to_numpy(order="c")

        loadings = [items[f"loading_{k + 1}"].to_numpy() for k in range(facts.components)]
        tally = items.select(index=pl.int_range(pl.len()), **_TALLY).drop_nulls()
        responses, matrix = items["honest_n"].to_numpy(), np.reshape(loadings, (-1, items.height)).T
        times = TimeModel(pair("offset"), pair("sd"), pair("skew"), matrix, facts.scale_weight)
        return cls(
            times=times.for_new_persons(responses),
            stray=pair("stray"),
            responses=responses,
            quickness=items["honest_quickness"].to_numpy(),
            tally=tally.explode(list(_TALLY)).cast(TALLY),
            set_aside=facts.set_aside,
            reference=facts.reference,
            digests=facts.digests,
        )

    def completed_by(self, own: "Baseline", items: Items) -> "Baseline":
        """Take from a sample's ``own`` model the items whose times this baseline does not know."""
        known = items.calibrated_times

        def merged(stored: np.ndarray, learnt: np.ndarray) -> np.ndarray:
            values = learnt.copy()
            values[known] = stored[known[: len(stored)]]
            return values

        # Each set of items keeps its own components, and has no part in the other's.
        first = merged(self.times.loadings, np.zeros((len(known), self.times.loadings.shape[1])))
        return replace(
            self,
            times=TimeModel(
                merged(self.times.offset, own.times.offset),
                merged(self.times.sd, own.times.sd),
                merged(self.times.skew, own.times.skew),
                np.hstack([first, own.times.loadings * ~known[:, None]]),
                min(self.times.scale_weight, own.times.scale_weight),
            ),
            stray=merged(self.stray, own.stray),
            responses=merged(self.responses, own.responses),
            quickness=merged(self.quickness, own.quickness),
        )
