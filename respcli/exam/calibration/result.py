"""What a calibration holds, and what follows from it. Importing this does not import JAX."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam import scoring
from respcli.exam.audit.sittings import Sittings, number_sittings
from respcli.exam.calibration.facts import TIME_ONLY, Facts
from respcli.exam.calibration.item_values import SCORE_COLUMNS, TIME_COLUMNS, ItemValues
from respcli.exam.models.item_model import IMPOSSIBLE, Curves, ItemModel, item_model
from respcli.tables.ids import encode, index_of
from respcli.tables.result import Result
from respcli.tables.table import Table

_SOURCE = "the calibration"


@dataclass(frozen=True)
class Calibration(Result):
    """One row an item, and JSON facts about the model, the population and the run.

    ``items`` and ``info`` are the calibration file, and name no person. ``persons`` and
    ``draws`` come only from a fresh fit.
    """

    items: pl.DataFrame
    info: dict[str, Any]
    persons: pl.DataFrame | None = None
    draws: pl.DataFrame | None = None

    @classmethod
    def of(cls, source: "Calibration | Table | pl.DataFrame") -> "Calibration":
        """Check a calibration, or item values from elsewhere, and order the items naturally."""
        if isinstance(source, pl.DataFrame):
            source = Table(source)
        if isinstance(source, Table):
            if source.kind not in (None, "calibration", "truth"):
                raise InputError(
                    f"{_SOURCE} is a table of {source.kind}. Make one with `respcli calibrate-rt`."
                )
            source = cls(source.frame, source.info)
        if not isinstance(source, Calibration):
            raise InputError(
                f"{_SOURCE} must be a Calibration, a Table or a Polars frame of item values, "
                f"not a {type(source).__name__}."
            )
        values = ItemValues.read(source.items, _SOURCE)
        has_facts, has_checks = "sampling" in source.info, "judged" in source.items.columns
        if has_facts != has_checks and ("n_times" in source.items.columns or has_facts):
            raise InputError(
                f"{_SOURCE} has lost its {'columns' if has_facts else 'metadata'}, and so its "
                "baseline, as when pandas or Polars writes it again. Use it as `calibrate-rt` "
                'wrote it. For a bare bank, write only "item" and the item values to a new file.'
            )
        if "model" in source.info and has_checks:
            items = source.items[np.argsort(encode(source.items["item"].cast(pl.String))[0])]
            calibration = replace(source, items=items.with_columns(values.frame))
        else:
            calibration = _from_elsewhere(values, source.info)
        calibration._check()
        return calibration

    @property
    def tables(self) -> dict[str, Table | None]:
        """The calibration file, then the persons and draws of a fresh fit."""
        persons, draws = self.persons, self.draws
        return {
            "calibration": Table(self.items, "calibration", self.info),
            "calibration_persons": None
            if persons is None
            else Table(persons, "calibration_persons"),
            "calibration_draws": None if draws is None else Table(draws, "draws"),
        }

    @classmethod
    def from_tables(cls, tables: Mapping[str, Table]) -> "Calibration":
        """Undo ``tables``, checking the calibration as `of` does; a lone table is taken for it."""
        persons, draws = tables.get("calibration_persons"), tables.get("calibration_draws")
        return replace(
            cls.of(next(iter(tables.values())) if len(tables) == 1 else tables["calibration"]),
            persons=persons.frame if persons else None,
            draws=draws.frame if draws else None,
        )

    @cached_property
    def facts(self) -> Facts:
        return Facts.of(self.info)

    @cached_property
    def has_scores(self) -> np.ndarray:
        """Mark the items that have score values."""
        return ~np.isnan(self._values.column("intercept")) & self.facts.scored

    @cached_property
    def has_times(self) -> np.ndarray:
        """Mark the items whose time values were given, or learnt from at least one time."""
        known = ~np.isnan(self._values.column("time_intensity"))
        if {"n_times", "time_intensity_sd"} <= set(self.items.columns):
            guessed = (self.items["n_times"] == 0) & (self.items["time_intensity_sd"] > 0)
            known &= ~guessed.fill_null(False).to_numpy()
        return known

    @cached_property
    def cuts(self) -> np.ndarray:
        """Each item's lowest score for each category above 0, as in `scoring`."""
        if not self._model.partial_credit or self.facts.correct_at is not None:
            return scoring.one_cut(self.items.height, self.facts.correct_at)
        top = self._curves.top
        given = self._values.cuts(top * self.has_scores)
        return scoring.stacked(
            [
                own[np.isfinite(own)] if np.isfinite(own[0]) else scoring.even_cuts(steps)
                for own, steps in zip(given, top, strict=True)
            ]
        )

    def log_probabilities(self, ability: np.ndarray) -> np.ndarray:
        """Return log P(category) as an array of items by categories by abilities.

        An item without score values is as likely right as wrong at every ability.
        """
        table = self._model.table(self._curves, ability)
        table[~self.has_scores] = IMPOSSIBLE
        table[~self.has_scores, :2] = np.log(0.5)
        return table

    def sittings(self, rows: pl.DataFrame, ids: pl.Series | None = None) -> Sittings:
        """Index conformed rows, and score them as the calibration did.

        ``ids`` holds every item of the rows: the calibration's, and then any others. Those
        are right from the calibration's ``correct_at``, or else at full credit.
        """
        ids = self.items["item"] if ids is None else ids
        further = len(ids) - self.items.height
        cuts = np.pad(self.cuts, ((0, further), (0, 0)), constant_values=np.inf)
        cuts[self.items.height :, :1] = scoring.one_cut(further, self.facts.correct_at)
        if "sitting" not in rows.columns:
            rows = number_sittings(rows)
        usual = self.facts.partial_share
        if "score" in rows.columns and usual is not None:
            score, item = rows["score"].to_numpy(), index_of(rows["item"], ids)
            all_or_nothing = np.pad(self.has_scores & (self.cuts[:, 0] == 1), (0, further))
            wrong = int((scoring.is_partial(score) & all_or_nothing[item]).sum())
            scores = rows["score"].count()
            # Under a partial-credit model, the calibration's own share lay in a lowest category.
            if not self._model.partial_credit or wrong > round(usual * scores):
                remedy = (
                    "The calibration takes those items as right or wrong. Calibrate on a sample "
                    "scored in the same way, or give `calibrate-rt` --correct-at."
                )
                scoring.count_as_wrong(wrong, scores, remedy, usual)
        return Sittings.of(rows, ids, cuts)

    @cached_property
    def _values(self) -> ItemValues:
        return ItemValues.read(self.items, _SOURCE).of_items(self.items["item"].cast(pl.String))

    @cached_property
    def _model(self) -> ItemModel:
        return item_model(self.facts.model if self.facts.scored else "2pl")

    @cached_property
    def _curves(self) -> Curves:
        return self._values.curves(self._model)

    def _check(self) -> None:
        """Refuse an item that has some of the values of a model, but not all."""
        values, remedy = self._values, "Give both, or make one with `respcli calibrate-rt`."
        intensity, discrimination = np.isnan(values.times())
        values.refuse(intensity != discrimination, f"one of {' and '.join(TIME_COLUMNS)}", remedy)
        if self.facts.scored:
            curves, model = self._curves, self._model
            values.refuse(
                ~np.isnan(curves.slope) & ~self.has_scores & (not model.equal_slopes),
                "a discrimination but no difficulty or intercept",
                remedy,
            )
            lacking = model.has_shape(scoring.top_category(self.cuts)) & np.isnan(
                np.reshape(curves.shape, (-1, self.items.height))
            )
            values.refuse(
                lacking.any(axis=0) & self.has_scores,
                f"no value of {', '.join(values.own_columns(model))}",
                "Give it for every item; it may be 0.",
            )


def _from_elsewhere(values: ItemValues, info: dict[str, Any]) -> Calibration:
    """Give bare item values the columns and facts of a calibration, and take them as exact."""
    model = values.own_model()
    if model is None and not values.gives(*TIME_COLUMNS):
        raise InputError(f"{_SOURCE} holds no item values. Make one with `respcli calibrate-rt`.")
    columns = {name: values.column(name) for name in TIME_COLUMNS + SCORE_COLUMNS}
    if model is not None:
        curves = values.curves(model)
        columns |= zip(SCORE_COLUMNS, (*curves[:2], curves.difficulty), strict=True)
    columns["intercept_sd"] = np.abs(columns["intercept"]) * 0
    items = values.frame.with_columns(**columns, n=pl.lit(None, pl.Int64), judged=True)
    correct_at = info.get("correct_at")
    facts = {
        "model": model.name if model else TIME_ONLY,
        "correct_at": correct_at,
        "partial_share": None if correct_at else 0.0,
        "population": info.get("population") or {},
    }
    return Calibration(items.fill_nan(None), facts)
