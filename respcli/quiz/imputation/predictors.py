"""What imputation knows about a response: its item, its person and their covariates."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from respcli.tables.ids import encode, index_of, unnamed
from respcli.tables.responses import DERIVED, ROLES, present

#: A text column with more levels than this gets no column for each.
MAX_DUMMIES = 12
_FOLDS = 10


def codes_of(responses: pl.DataFrame, *names: str) -> np.ndarray:
    """Number the combinations of those of the named columns that are present, from 0."""
    codes = np.zeros(responses.height, np.int64)
    for column in responses.select(present(responses, *names)):
        labels = column.drop_nulls().unique().sort()
        codes = codes * (len(labels) + 1) + index_of(column, labels)
    return np.unique(codes, return_inverse=True)[1]


def covariates_of(responses: pl.DataFrame, unit: np.ndarray) -> list[str]:
    """Return the carried columns that have one value in each unit, and are not ids.

    Columns that vary from response to response are never picked up unasked: they often
    restate the time itself, outliers included.
    """
    carried = sorted(set(present(responses, *responses.columns)) - {*ROLES, *DERIVED})
    first = np.unique(unit, return_index=True)[1]
    found = []
    for name in carried:
        column = unnamed(responses[name])
        values = column.gather(first)
        is_lasting = is_usable(column) and column.eq_missing(values.gather(unit)).all()
        if is_lasting and (values.dtype.is_numeric() or values.drop_nulls().is_duplicated().any()):
            found.append(name)
    return found


def is_usable(column: pl.Series) -> bool:
    """Say whether a column holds finite numbers or labels."""
    if column.dtype.is_numeric():
        return unnamed(column).cast(pl.Float64).is_finite().all()
    return column.dtype in (pl.String, pl.Boolean, pl.Categorical, pl.Enum)


def numbers(column: pl.Series) -> np.ndarray:
    """Return a numeric column as floats, with NaN for null."""
    return column.cast(pl.Float64).to_numpy()


def as_predictors(column: pl.Series, outcome: np.ndarray) -> list[np.ndarray]:
    """Return complete numeric predictors of ``outcome`` that stand for one column."""
    if column.dtype.is_numeric():
        return [_filled(numbers(column))]
    codes, labels = encode(column.cast(pl.String).fill_null(""))
    if len(labels) <= MAX_DUMMIES:
        return [(codes == level).astype(float) for level in range(1, len(labels))]
    return [mean_of_others(outcome, codes)]


def mean_of_others(
    values: np.ndarray, group: np.ndarray, fold: np.ndarray | None = None
) -> np.ndarray:
    """Return how far each row's group lies from the overall mean, judged without that row.

    Given folds, the row's whole fold is left out. The mean is shrunk as a random effect
    would be, so that it means the same for groups with few and with many values.
    """
    known = ~np.isnan(values)
    centred = np.where(known, values - values[known].mean(), 0)
    size, total = np.bincount(group, known), np.bincount(group, centred)
    explained = np.sum(total**2 / np.maximum(size, 1))
    within = (centred @ centred - explained) / max(known.sum() - np.count_nonzero(size), 1)
    between = (explained - within * np.count_nonzero(size)) / known.sum()
    prior_size = np.clip(within / max(between, 1e-12), 0.1, 100)
    cell = np.arange(len(group)) if fold is None else group * _FOLDS + fold % _FOLDS
    own_size, own_total = np.bincount(cell, known)[cell], np.bincount(cell, centred)[cell]
    return (total[group] - own_total) / (size[group] - own_size + prior_size)


class Evidence:
    """Times and scores with the item's part taken out, from which predictors are made."""

    def __init__(self, responses: pl.DataFrame, log_time: np.ndarray) -> None:
        self.responses = responses
        self.person = codes_of(responses, "person")
        self.sitting = codes_of(responses, "person", "assessment")
        self.item = codes_of(responses, "assessment", "item")
        self.time_residual = log_time - mean_of_others(log_time, self.item, self.sitting)
        self.score_residual = np.zeros(responses.height)
        if present(responses, "score"):
            score = numbers(responses["score"])
            self.score_residual = score - mean_of_others(score, self.item, self.sitting)

    def for_times(self, covariates: Sequence[str]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the predictors of each response's log time, and the groups that have effects."""
        responses, score = self.responses, _filled(self.score_residual)
        takers = [self.person, *([self.sitting] if self.sitting.max() > self.person.max() else [])]
        columns = [score, *(mean_of_others(self.score_residual, group) for group in takers)]
        groups = [self.item, *takers]
        roles = present(responses, "cognitive_level", "position", "rod_std", "rod_level")
        for name in dict.fromkeys([*roles, *covariates]):
            column = unnamed(responses[name])
            if not column.dtype.is_numeric() and column.n_unique() > MAX_DUMMIES:
                groups.append(encode(column.cast(pl.String).fill_null(""))[0].astype(np.int64))
                continue
            own = as_predictors(column, self.time_residual)
            # The score model lets time matter differently at each level, so imputation must too.
            columns += own + [level * score for level in own if name == "cognitive_level"]
        return np.column_stack(columns), sorted(groups, key=np.max)

    def for_covariate(self, unit: np.ndarray, known: Sequence[pl.Series]) -> np.ndarray:
        """Return predictors with one row a unit: its pace, its score and the ``known`` columns."""
        pace, ability = (
            np.bincount(unit, _filled(residual)) / np.bincount(unit)
            for residual in (self.time_residual, self.score_residual)
        )
        others = [predictor for column in known for predictor in as_predictors(column, pace)]
        return np.column_stack([pace, ability, *others])


def _filled(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.nanmean(values), values)
