"""Audited responses set against a calibration: the textbook model, before any baseline."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from respcli.exam.audit.sittings import Sittings
from respcli.exam.audit.uses import Audit
from respcli.exam.calibration.result import Calibration
from respcli.exam.conventions import MANY, NEGLIGIBLE
from respcli.exam.null.ability import Abilities, ability_shift
from respcli.exam.null.conditions import under_one_condition
from respcli.exam.null.guessing import Guessing
from respcli.exam.null.items import Items
from respcli.exam.null.speed import complete_times, time_residuals
from respcli.tables.ids import natural_order
from respcli.tables.responses import present
from respcli.wording import count, listing


@dataclass(frozen=True)
class Records:
    """``data`` marks as timed and scored only what the audit and the items' values let be used."""

    audit: Audit
    data: Sittings
    items: Items
    censored: np.ndarray

    @classmethod
    def of(
        cls, rows: pl.DataFrame, calibration: Calibration, condition: np.ndarray | None = None
    ) -> "Records":
        """Index the reached rows of numbered sittings, and learn the items that lack values.

        ``condition`` numbers each sitting's.
        """
        known, shown = calibration.items["item"], natural_order(rows["item"])
        ids = pl.concat([known, shown.filter(~shown.is_in(known.implode()))])
        audit = Audit.of(calibration.sittings(rows, ids))
        items, limits = Items.of(calibration, ids, audit.recorded.top), np.full(len(ids), np.inf)
        if present(calibration.items, "time_cap"):
            limits[: len(known)] = calibration.items["time_cap"].log().fill_null(np.inf)
        data, censored = audit.telling, audit.censored(limits)

        items = items.with_scores_learnt(data)
        data, items = complete_times(data.only(True, items.has_scores[data.item]), items, censored)
        if condition is not None and data.timed.any():
            sitting = data.first("sitting").to_numpy()
            data = under_one_condition(data, items, condition[sitting])
        return cls(audit, data, items, censored & data.timed)

    @cached_property
    def recorded(self) -> Sittings:
        """The responses as recorded, with every score that the items have values for."""
        counted = self.items.has_scores & ~self.audit.voided
        return self.audit.recorded.only(True, counted[self.data.item])

    @cached_property
    def lognormal(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Speeds, expected log times and residuals under the lognormal model."""
        return time_residuals(self.data, self.items)

    @cached_property
    def ability_shift(self) -> float:
        return ability_shift(self.data, self.items)

    @cached_property
    def guessing(self) -> Guessing:
        data, items = self.data, self.items
        # Guessing drags the ability estimate down, so it is judged against a typical person too.
        typical = items.success[:, items.log_prior(self.ability_shift).argmax()][data.item]
        success = np.minimum(np.maximum(self._abilities.success, typical), 1 - NEGLIGIBLE)
        return Guessing.of(data, items, self.lognormal[2], success)

    @cached_property
    def working(self) -> Sittings:
        """The responses without the rapid guesses."""
        guessed = self.guessing.guessed
        return self.data.only(~guessed, ~guessed) if guessed.any() else self.data

    @cached_property
    def success(self) -> np.ndarray:
        """Each response's chance of full credit, with the items as hard as they were calibrated."""
        if self.working is self.data:
            return self._abilities.success
        return Abilities.of(
            self.working, self.items, self.working.scored, self.ability_shift
        ).success

    @cached_property
    def sitting(self) -> pl.Series:
        """Each person's number in the window."""
        return self.data.first("sitting")

    @cached_property
    def names(self) -> pl.Series:
        return self.data.first("person")

    @cached_property
    def identity(self) -> np.ndarray:
        """A number that one person's sittings share."""
        return self.names.rank("dense").to_numpy()

    @cached_property
    def pilot(self) -> np.ndarray:
        """Mark the items that mostly did not count toward the score."""
        counted = self.data.rows.get_column("scored", default=None)
        if counted is None:
            return np.zeros(self.data.n_items, bool)
        return self.data.by_item(1 - 2.0 * counted.fill_null(True).to_numpy()) > 0

    @cached_property
    def digests(self) -> np.ndarray:
        """A checksum of each sitting's id and responses, by which it is known again."""
        data = self.audit.recorded
        ticks = np.rint(np.exp(data.log_time) * data.timed).astype(np.int64)
        sums = data.by_person((data.item + 1) ** 2 * (data.category + ticks))
        named = zip(self.names, sums.tolist(), strict=True)
        return np.array([zlib.crc32(f"{name} {total}".encode()) for name, total in named])

    @property
    def notes(self) -> list[str]:
        """Say what was not used as it stood."""
        audit, items, data = self.audit, self.items, self.audit.recorded
        shown = data.by_item(data.timed | data.scored) > 0
        learnt = (items.has_times & ~items.calibrated_times) | (
            items.has_scores & ~items.calibrated_scores
        )
        unusable = shown & ~items.has_times & ~items.has_scores
        said = {
            "repeat others response for response, and are used once": audit.repeated,
            "gave everyone one score whatever they answered, so no score is used": audit.voided,
            "have no usable calibration, and are learnt from these responses": learnt & shown,
            f"have no values, and under {MANY} responses, are not used": unusable,
        }
        notes = [
            f"Items that {what}: {listing(items.ids.filter(which))}."
            for what, which in said.items()
            if which.any()
        ]
        if audit.copies.height:
            notes.append(
                f"{count(audit.copies.height, 'record')} with the same responses as another: an "
                "export's fault, so neither is flagged. Remove the copies and run again."
            )
        if censored := int(self.censored.sum()):
            notes.append(f'{count(censored, "time")} at a limit taken as "at least that long".')
        return notes

    @cached_property
    def _abilities(self) -> Abilities:
        return Abilities.of(self.data, self.items, self.data.scored, self.ability_shift)
