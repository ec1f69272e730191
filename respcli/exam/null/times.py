"""A model of honest response times that fits real people.

The lognormal model gives everyone one residual SD and independent residuals. Real people
each have their own SD, take different times over right and wrong answers, and share
patterns across items (reading speed, tiring, strength in a topic). Here

    log time = intensity[item] + offset[item, outcome] - speed[person]
               + loadings[item] . components[person] + scale[person] * sd[item, outcome] * z

with standard normal components. z has mean 0 and SD 1 but may be skewed: reading sets a floor
under a time and nothing sets a ceiling. Speed has a flat prior, so being fast or slow
throughout leaves every z unchanged.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import BULK, MANY, NEGLIGIBLE
from respcli.exam.null.components import fit_components, outer
from respcli.exam.null.items import Items
from respcli.exam.null.speed import CLIP, CLIPPED_VARIANCE

#: What lies in an item's tails weighs as much as all items' at this many responses.
_PRIOR_FOR_TAILS = 300.0
#: What the prior on a person's scale is worth, in responses, until a sample says otherwise.
_USUAL_SCALE_WEIGHT = 50.0
#: The rate of stray times, far too fast, that serves until a baseline's is known.
USUAL_STRAY_RATE = 0.003


@dataclass(frozen=True)
class TimeModel:
    """``offset``, ``sd`` and ``skew`` have a column for wrong answers and one for right ones.

    ``scale_weight`` is how many responses the prior on a person's scale is worth.
    """

    offset: np.ndarray
    sd: np.ndarray
    skew: np.ndarray
    loadings: np.ndarray
    scale_weight: float

    @classmethod
    def textbook(cls, items: Items) -> "TimeModel":
        """Return the plain lognormal model."""
        sd = np.column_stack([1 / items.time_discrimination] * 2)
        return cls(0 * sd, sd, 0 * sd, sd[:, :0], _USUAL_SCALE_WEIGHT)

    def for_new_persons(self, responses: np.ndarray) -> "TimeModel":
        """Widen the SDs by what estimating them from so few ``responses`` hides."""
        fitted = self.loadings.shape[1] + 4
        return replace(self, sd=self.sd * np.sqrt(1 + 2 * fitted / (responses + fitted))[:, None])

    def by_outcome(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the offsets, SDs and skews with a third column, for an unknown score."""
        offset = self.offset.mean(axis=1)
        sd = np.sqrt(np.mean(self.sd**2 + (self.offset - offset[:, None]) ** 2, axis=1))
        return (
            np.column_stack([self.offset, offset]),
            np.column_stack([self.sd, sd]),
            np.column_stack([self.skew, self.skew.min(axis=1)]),
        )


def outcome_cell(data: Sittings) -> np.ndarray:
    """Return each response's place in a flattened table of items by wrong, right and unknown."""
    return 3 * data.item + np.where(data.scored, data.correct, 2)


def by_outcome(data: Sittings, values: np.ndarray) -> np.ndarray:
    """Sum over each item's wrong and right responses; one without a score counts for both."""
    sums = np.bincount(outcome_cell(data), values, 3 * data.n_items).reshape(-1, 3)
    return sums[:, :2] + sums[:, 2:]


@dataclass(frozen=True)
class Residuals:
    """Each time against its prediction from the person's other times.

    ``z`` is in SDs (0 where untimed), and ``unit`` is that SD in log seconds. ``effects``
    holds each person's slowness, then their components.
    """

    z: np.ndarray
    unit: np.ndarray
    scale: np.ndarray
    effects: np.ndarray


def residuals(data: Sittings, items: Items, null: TimeModel, use: np.ndarray) -> Residuals:
    """Return leave-one-out residuals, predicting from the responses marked ``use``.

    A second round pulls in the outliers of the first, so that a few very fast answers
    neither shift a person's speed nor widen their scale.
    """
    cell, (offset, sd, _) = outcome_cell(data), null.by_outcome()
    sd = sd.ravel()[cell]
    centred = data.log_time - (items.time_intensity[:, None] + offset).ravel()[cell]
    weight = use / sd**2
    design = np.column_stack([np.ones(data.n_items), null.loadings])
    size = design.shape[1]
    squares = outer(design)
    prior = np.diag([1e-6] + [1.0] * (size - 1))
    covariance = np.linalg.inv((data.matrix(weight) @ squares).reshape(-1, size, size) + prior)
    doubt = data.inner(covariance.reshape(-1, size * size), squares)
    kept = np.maximum(1 - weight * doubt, 1e-9)
    base_unit = np.sqrt(sd**2 + doubt / kept)
    count = data.by_person(use)

    tamed, scale = centred, np.ones(data.n_persons)
    for _ in range(3):
        effects = np.einsum("pij,pj->pi", covariance, data.matrix(weight * tamed) @ design)
        predicted = tamed - (tamed - data.inner(effects, design)) / kept
        plain = (centred - predicted) / base_unit
        bound = CLIP * data.spread(scale)
        clipped = np.clip(plain, -bound, bound)
        tamed = predicted + clipped * base_unit
        squared = data.by_person(clipped**2 * use) / CLIPPED_VARIANCE
        scale = np.sqrt((squared + null.scale_weight) / (count + null.scale_weight))
    own = data.spread(scale)
    return Residuals(plain / own * data.timed, base_unit * own, scale, effects)


class Shape(NamedTuple):
    """Each response's two-piece normal, with mean 0, SD 1 and its item's skewness.

    The halves have SDs s(1 - g) and s(1 + g), and the skewness is close to 1.6 g.
    ``left`` and ``right`` are 1 over those SDs.
    """

    mode: np.ndarray
    left: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, data: Sittings, null: TimeModel) -> "Shape":
        lean = np.clip(null.by_outcome()[2] / 1.6, -0.4, 0.4)
        sd = 1 / np.sqrt(1 + (3 - 8 / np.pi) * lean**2)
        parts = (-np.sqrt(8 / np.pi) * lean * sd, 1 / (sd * (1 - lean)), 1 / (sd * (1 + lean)))
        cell = outcome_cell(data)
        return cls(*(values.astype(np.float32).ravel()[cell] for values in parts))

    def take(self, responses: np.ndarray) -> "Shape":
        return Shape(*(values[responses] for values in self))

    def density(self, z: np.ndarray) -> np.ndarray:
        """Return the density up to a constant, kept clear of single precision's smallest values."""
        away = z - self.mode
        away = np.minimum(away, 0) * self.left + np.maximum(away, 0) * self.right
        return np.exp(np.maximum(-0.5 * away * away, -60))


def quartile_model(data: Sittings, items: Items, residual: np.ndarray) -> TimeModel:
    """Return the lognormal model with each item's median and interquartile range.

    Those are hardly moved by the cheaters in a sample, who widen an estimated SD enough to hide
    in it. ``residual`` holds the textbook residuals.
    """
    quartiles = {str(k): pl.col("z").quantile(k / 4, "linear") for k in (1, 2, 3)}
    rows = pl.DataFrame({"item": data.item, "z": residual}).filter(data.timed)
    found = rows.group_by("item").agg(**quartiles, weight=pl.len() / (pl.len() + MANY))
    item, (low, median, high, weight) = found["item"].to_numpy(), found.drop("item").to_numpy().T
    model = TimeModel.textbook(items)
    model.offset[item] = model.sd[item] * (weight * median)[:, None]
    model.sd[item] *= (1 - weight + weight * (high - low) / (2 * ndtri(3 / 4)))[:, None]
    return model


def fit_time_model(data: Sittings, items: Items, use: np.ndarray, start: TimeModel) -> TimeModel:
    """Fit the model to the responses marked ``use``."""
    plain, found = _fit_items(data, items, start, use)
    null = _with_components(data, plain, found, use)
    return _fit_items(data, items, null, use)[0] if null.loadings.size else plain


def stray_rates(data: Sittings, z: np.ndarray, use: np.ndarray) -> np.ndarray:
    """Return how much more often than a normal's each item's wrong and right times are far out."""
    count, far = by_outcome(data, use), by_outcome(data, use & (z < -BULK))
    shared = far.sum(axis=0) / np.maximum(count.sum(axis=0), 1)
    rates = (far + _PRIOR_FOR_TAILS * shared) / (count + _PRIOR_FOR_TAILS)
    return np.maximum(rates - ndtr(-BULK), NEGLIGIBLE)


def _fit_items(
    data: Sittings, items: Items, null: TimeModel, use: np.ndarray
) -> tuple[TimeModel, Residuals]:
    """Move the offsets, SDs and the prior on scales toward standard normal residuals."""

    def shrunk(values: np.ndarray, current: np.ndarray, prior: float) -> np.ndarray:
        """Estimate `current` plus the mean of `values`, leaning on the outcome's mean."""
        sums = by_outcome(data, values * use) + count * current
        shared = (sums.sum(axis=0) + current.mean(axis=0)) / (count.sum(axis=0) + 1)
        return (sums + prior * shared) / (count + prior)

    count = by_outcome(data, use)
    textbook_sd = 1 / items.time_discrimination[:, None]
    found = residuals(data, items, null, use)
    for _ in range(2):
        clipped = np.clip(found.z, -CLIP, CLIP)
        relative = null.sd / textbook_sd
        own = (null.by_outcome()[1] / textbook_sd).ravel()[outcome_cell(data)]
        step = shrunk(clipped * own, null.offset / textbook_sd, MANY)
        excess = clipped**2 / CLIPPED_VARIANCE - 1
        variance = shrunk(excess * own**2, relative**2, MANY)
        null = TimeModel(
            offset=step * textbook_sd,
            sd=np.sqrt(np.maximum(variance, 0.01)) * textbook_sd,
            skew=null.skew,
            loadings=null.loadings,
            scale_weight=_scale_weight(data, found, use),
        )
        found = residuals(data, items, null, use)
    wide = np.clip(found.z, -BULK, BULK)
    skew = shrunk(wide * wide * wide, np.zeros_like(count), _PRIOR_FOR_TAILS)
    return replace(null, skew=skew), found


def _scale_weight(data: Sittings, found: Residuals, use: np.ndarray) -> float:
    """Match the prior on scales to how much persons' variances differ beyond chance.

    A log variance from n responses varies by about 2 / n, and by 2 / weight under the prior.
    """
    count = data.by_person(use)
    enough = count >= 5
    if enough.sum() < 10:
        return _USUAL_SCALE_WEIGHT
    squared = data.by_person(np.clip(found.z, -CLIP, CLIP) ** 2 * use)[enough]
    log_variance = np.log(np.maximum(squared / count[enough], 1e-3) * found.scale[enough] ** 2)
    beyond_chance = log_variance.var() - np.mean(2 / (count[enough] - 1))
    return float(np.clip(2 / max(beyond_chance, 1e-4), 4, None))


def _with_components(
    data: Sittings, plain: TimeModel, found: Residuals, use: np.ndarray
) -> TimeModel:
    """Add the residuals' components, and take what they explain out of the SDs."""
    loadings = fit_components(data, np.clip(found.z, -BULK, BULK), use)
    sd = plain.by_outcome()[1].ravel()[outcome_cell(data)]
    unit = data.by_item(sd * use) / np.maximum(data.by_item(use), 1)
    left = np.sqrt(np.maximum(1 - np.sum(loadings**2, axis=1), 0.2))
    return replace(plain, loadings=loadings * unit[:, None], sd=plain.sd * left[:, None])
