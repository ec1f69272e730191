"""The one reader of item values from outside, for `--bank` and `flag --calibration` alike."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.models.item_model import Curves, ItemModel, item_model, item_models
from respcli.exam.scoring import top_category
from respcli.tables.ids import as_ids, encode, index_of
from respcli.wording import count, listing

TIME_COLUMNS = ("time_intensity", "time_discrimination")
SCORE_COLUMNS = ("discrimination", "intercept", "difficulty")
_CUT = re.compile(r"cut_\d+")
#: Beyond these a value is a missing-value code or in another unit.
_RANGES = {
    "discrimination": (-50, 50),
    "intercept": (-200, 200),
    "time_intensity": (-10, 20),
    "time_discrimination": (0.01, 100),
}
#: Printed values are rounded, so two statements of one intercept may differ by this many logits,
#: and by this share of the difficulty besides.
_ROUNDING, _ROUNDING_SHARE = 0.05, 0.01


@dataclass(frozen=True)
class ItemValues:
    """Item values as numbers: ``frame`` has ``item`` and the value columns, null where unknown.

    ``source`` is what messages call them, such as "the bank".
    """

    frame: pl.DataFrame
    source: str

    @classmethod
    def read(cls, table: pl.DataFrame, source: str) -> "ItemValues":
        """Check a table as users save one, and put its items in natural order."""
        spelt = {name.strip().lower().replace(" ", "_"): name for name in reversed(table.columns)}
        names = [name for name in reversed(spelt) if _is_value(name)]
        if "item" not in spelt or not names:
            raise InputError(
                f'{source} needs an "item" column and at least one of '
                f"{', '.join(SCORE_COLUMNS + TIME_COLUMNS)}; it has {listing(table.columns, 12)}. "
                "Rename its columns."
            )
        ids = as_ids(table[spelt["item"]]).alias("item")
        if ids.has_nulls():
            raise InputError(
                f"{source} has {count(ids.null_count(), 'row')} with no item. Name them."
            )
        if ids.is_empty():
            raise InputError(f"{source} has no rows. Give one for each item.")
        values = cls(ids.to_frame(), source)
        values.refuse(~ids.is_first_distinct(), "a second row", "Keep one row for each item.")
        numbers = [values._numbers(table[spelt[name]].alias(name)) for name in names]
        return cls(pl.DataFrame([ids, *numbers])[np.argsort(encode(ids)[0])], source)

    def of_items(self, items: pl.Series) -> "ItemValues":
        """Return a row for each of these items, empty where there was none."""
        place = pl.Series(index_of(items, self.frame["item"])).replace(-1, None)
        return replace(self, frame=self.frame[place].with_columns(items.alias("item")))

    def column(self, name: str) -> np.ndarray:
        """Return the values, with NaN where none is given."""
        if name not in self.frame.columns:
            return np.full(self.frame.height, np.nan)
        return self.frame[name].to_numpy()

    def gives(self, *names: str) -> bool:
        return not all(np.isnan(self.column(name)).all() for name in names)

    def own_columns(self, model: ItemModel) -> dict[str, np.ndarray]:
        return {name: self.column(name) for name in self.frame.columns if model.owns(name)}

    def implied_model(self) -> ItemModel | None:
        """Return the model whose own columns hold values, if there is one."""
        implied = [
            model
            for model in item_models().values()
            if any(np.nan_to_num(each).any() for each in self.own_columns(model).values())
        ]
        if len(implied) > 1:
            raise InputError(
                f"{self.source} has columns of the models {listing(m.name for m in implied)}, "
                "and a test is fitted under one. Leave out those of the others."
            )
        return implied[0] if implied else None

    def own_model(self) -> ItemModel | None:
        """Return the model of values that must stand alone, or None if they are of times only."""
        if implied := self.implied_model():
            return implied
        if not self.gives(*SCORE_COLUMNS):
            return None
        return item_model("2pl" if self.gives("discrimination") else "rasch")

    def curves(self, model: ItemModel) -> Curves:
        """Return the score values under a model; refuse what it cannot take or what conflicts."""
        if (implied := self.implied_model()) not in (None, model):
            raise InputError(
                f"{self.source} has values of {listing(self.own_columns(implied))}, which the "
                f"{model.title} model lacks. Use --model {implied.name}, or leave them out."
            )
        slope, intercept, difficulty = map(self.column, SCORE_COLUMNS)
        if model.equal_slopes:
            self.refuse(
                np.abs(slope - 1) > 0,
                f"a discrimination other than 1, which the {model.title} model cannot have",
                "Use --model 2pl, or a bank of Rasch difficulties.",
            )
            slope = np.ones_like(slope)
        self.refuse(
            np.isnan(slope) & ~np.isnan(np.fmax(intercept, difficulty)),
            "a difficulty or intercept but no discrimination",
            "Add a discrimination column, or use --model rasch.",
        )
        differ = partial(_differ, slope=slope)
        self.refuse(
            differ(intercept, -slope * difficulty),
            "an intercept that is not -discrimination × difficulty",
            "Keep only the column that is right.",
        )
        intercept = np.where(np.isnan(intercept), -slope * difficulty, intercept)
        own = self.own_columns(model)
        plain = Curves(slope, intercept, [], np.ones(len(slope), int))
        curves = model.from_columns(plain, own, self.refuse)
        self.refuse(
            differ(intercept, curves.intercept),
            f"a difficulty or intercept that contradicts {listing(own)}",
            "Give those on the scale of ability, not as distances from the difficulty.",
        )
        self._check_range("discrimination", curves.slope)
        self._check_range("intercept", curves.intercept)
        return curves

    def times(self) -> np.ndarray:
        """Return the rows TIME_COLUMNS."""
        for name in TIME_COLUMNS:
            self._check_range(name, self.column(name))
        return np.array([self.column(name) for name in TIME_COLUMNS])

    def cuts(self, steps: np.ndarray) -> np.ndarray:
        """Return the given cuts, as in `scoring`; an item with ``steps`` has as many or none."""
        number = sum(1 for name in self.frame.columns if _CUT.fullmatch(name))
        cuts = np.column_stack([self.column(f"cut_{k + 1}") for k in range(max(number, 1))])
        inside = np.arange(cuts.shape[1]) < top_category(cuts)[:, None]
        rising = (np.diff(cuts, prepend=0) > 0) & (cuts <= 1)
        self.refuse(
            (inside & ~rising).sum(axis=1) > 0,
            "cuts that do not rise from above 0 to at most 1",
            "Give the lowest score of each category, as a share of the item's credit.",
        )
        self.refuse(
            (steps > 0) & inside[:, 0] & (inside.sum(axis=1) != steps),
            "more or fewer cuts than steps",
            "Give a cut for each step, or none.",
        )
        return np.where(inside, cuts, np.inf)

    def refuse(self, marked: np.ndarray | pl.Series, problem: str, remedy: str) -> None:
        if len(items := self.frame["item"].filter(marked)):
            raise InputError(
                f"{self.source} has {count(len(items), 'item')} with {problem} "
                f"(first: {items[0]}). {remedy}"
            )

    def _numbers(self, column: pl.Series) -> pl.Series:
        text = column.cast(pl.String).str.strip_chars()
        # No item value reaches a thousand, so a comma can only be a decimal mark.
        number = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        self.refuse(
            (number.is_null() & ~text.is_in(["", "NA"])) | number.is_infinite(),
            f"a {column.name} that is not a number",
            "Leave unknown values empty.",
        )
        return number.fill_nan(None)

    def _check_range(self, name: str, values: np.ndarray) -> None:
        least, most = _RANGES[name]
        self.refuse(
            (values < least) | (values > most),
            f"a value of {name} outside {least} to {most}",
            "Use logits and log seconds, and leave unknown values empty.",
        )


def _is_value(name: str) -> bool:
    own = any(model.owns(name) for model in item_models().values())
    return own or name in SCORE_COLUMNS + TIME_COLUMNS or _CUT.fullmatch(name) is not None


def _differ(one: np.ndarray, other: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Mark the items where two statements of the intercept differ by more than rounding."""
    difficulty = np.abs(other) / np.maximum(np.abs(slope), _ROUNDING)
    return np.abs(one - other) > _ROUNDING + _ROUNDING_SHARE * difficulty
