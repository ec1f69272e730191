"""The design of a mixed model: all its coefficients in one vector, and each copy's rows.

The vector holds the fixed coefficients, then the effects of groups with few levels, then
those of groups with many. Each part is padded to one of a few sizes, so that the next class
can reuse compiled code. Padding has no data, and so changes no other coefficient. For ordered
scores, the last fixed coefficients are the logarithms of the gaps between thresholds.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from respcli.errors import InputError
from respcli.quiz.mixed import priors
from respcli.quiz.mixed.defaults import Family, Named
from respcli.quiz.mixed.formula import INTERCEPT, Formula, Group, spread_name, term_label
from respcli.quiz.mixed.matrix import Matrix
from respcli.quiz.mixed.terms import Columns, expand, independent
from respcli.quiz.mixed.variables import Variables
from respcli.sampling.arrays import power_of_two
from respcli.wording import listing

MAX_GROUPS, MAX_GROUP_TERMS = 12, 8
#: Rows, persons and items are padded to at least these many, which holds most classes.
FEWEST_ROWS, FEWEST_PERSONS, FEWEST_ITEMS = 4096, 256, 16
#: Terms with more columns than this are looked up by index, not multiplied as a matrix.
_NARROW = 6
#: Up to this many effects are few enough to factorise together at every step.
_FEW_EFFECTS = 96
#: With fewer inner levels to an outer level, the data hardly tell two nested groups apart.
_TWIN_RATIO = 2


class Rows(NamedTuple):
    """One copy. The linear predictor of coefficients x is x @ dense + sum(x[slots] * values)."""

    outcome: np.ndarray
    dense: np.ndarray
    slots: np.ndarray
    values: np.ndarray

    def matrix(self, columns: int) -> Matrix:
        """Return the same linear predictor as a matrix."""
        size = len(self.outcome)
        parts = self.values.T.ravel(), self.slots.T.ravel(), np.arange(size + 1) * len(self.slots)
        return Matrix(self.dense, sparse.csr_array(parts, (size, columns)))


class Block(NamedTuple):
    """Where a group's effects lie in the vector: term after term, each with all its slots."""

    start: int
    terms: int
    slots: int
    few: bool

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.terms * self.slots)


class Shape(NamedTuple):
    """All that decides which code is compiled, apart from the sizes of arrays."""

    family: Family
    paper: bool
    blocks: tuple[Block, ...]
    #: The number of score categories between the lowest and the top.
    gaps: int
    #: Pairs of groups, the second nested in the first, that have nearly the same levels.
    twins: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Varying:
    """A group's levels, and the terms that vary between them."""

    name: str
    levels: pl.Series
    codes: np.ndarray
    columns: list[Columns]
    terms: list[str]
    units: np.ndarray


class Design:
    """Lays out a model for the sampler, and turns the sampler's units back into the user's.

    The sampler sees a standardised time, and predictors that are centred and scaled.
    """

    def __init__(
        self,
        model: Formula,
        variables: Variables,
        family: Family,
        paper: bool,
        notes: list[str],
        prior_options: Named = (),
    ) -> None:
        self.model, self.variables, self.family, self.paper = model, variables, family, paper
        self.has_intercept = INTERCEPT in model.terms
        outcome = variables.outcome[variables.copies[0]]
        self.origin, self.unit = 0.0, 1.0
        if family == "time":
            self.origin = float(outcome.mean()) if self.has_intercept else 0.0
            self.unit = float(np.sqrt(np.mean((outcome - self.origin) ** 2)))

        self.gaps = max(len(variables.categories or ()) - 2, 0)
        self.groups: list[Varying] = []
        self.blocks: list[Block] = []
        self._choose_fixed(expand(model.terms, variables.values), notes)
        if len(model.groups) > MAX_GROUPS:
            raise InputError(f"--formula has over {MAX_GROUPS} groups. Leave some out.")
        self.groups = [kept for g in model.groups if (kept := _varying(g, variables, notes))]
        #: For each pair of twins, the outer level of each inner level.
        self.parents = {} if paper else _twins(self.groups)
        self.blocks = _blocks(self.groups, self.fixed, [outer for outer, _ in self.parents])
        self.shape = Shape(family, paper, tuple(self.blocks), self.gaps, tuple(self.parents))
        self.log_gaps = slice(self.fixed - self.gaps, self.fixed)
        self.size = max([self.fixed, *(block.span.stop for block in self.blocks)])
        #: The fixed coefficients and the effects of groups with few levels.
        self.head = max([self.fixed, *(b.span.stop for b in self.blocks if b.few)])
        if not self.names and not self.groups:
            raise InputError("the model has nothing to estimate. Add a term to --formula.")
        self.chosen = priors.choose(prior_options, self.scalars())
        self.priors = priors.Priors(self._coefficient_sd(), self.unit, priors.gathered(self.chosen))
        if any(scalar.name == "Intercept" for scalar in self.chosen):
            self._centres[:] = 0  # Its prior is that of the intercept which users read.

    def rows(self, copy: int) -> Rows:
        """Return the arrays of one imputed copy."""
        rows = self.variables.copies[copy]
        size = rows.stop - rows.start
        dense, indices, values = np.zeros((self._dense, size)), [], []
        for columns, slots, unit in self._terms:
            column, value = columns.entries(rows)
            slot = slots[column]
            value = value / unit * (slot >= 0)
            if len(slots) <= _NARROW:
                for place in slots[slots >= 0]:
                    dense[place] = value * (slot == place) - self._centres[place]
            else:
                indices.append(np.maximum(slot, 0))
                values.append(value)
        for group, block in zip(self.groups, self.blocks, strict=True):
            term = 0
            for columns in group.columns:
                column, value = columns.entries(rows)
                indices.append(block.start + (term + column) * block.slots + group.codes[rows])
                values.append(value / group.units[term])
                term += len(columns.names)
        return Rows(
            (self.variables.outcome[rows] - self.origin) / self.unit,
            dense,
            np.array(indices, np.int32).reshape(-1, size),
            np.array(values).reshape(-1, size),
        )

    def scalars(self) -> list[priors.Scalar]:
        """Return the parameters that can be given a prior."""
        terms = {name: term_label(each.term) for each, *_ in self._terms for name in each.names}
        found = [
            priors.Scalar(name, terms[name] or name, "fixed", slot, self.unit / unit)
            for name, slot, unit in zip(self.names, self.slots, self._units, strict=True)
        ]
        if self.has_intercept:
            found[0] = found[0]._replace(origin=self.origin)
        for number, group in enumerate(self.groups):
            for place, name in enumerate(spread_name(group.name, term) for term in group.terms):
                unit = self.unit / group.units[place]
                found.append(priors.Scalar(name, name, f"sd {number}", place, unit))
        if self.family == "time":
            found.append(priors.Scalar("sd(residual)", "sd(residual)", "residual_sd", 0, self.unit))
        return found

    def coefficients(self, fixed: np.ndarray) -> np.ndarray:
        """Return draws of the fixed coefficients as the user reads them, in the order of names."""
        result = fixed[..., self.slots] * self.unit / self._units
        if self.has_intercept:
            result[..., 0] += self.origin - self.unit * fixed[..., : self._dense] @ self._centres
        return result

    def thresholds(self, fixed: np.ndarray) -> np.ndarray:
        """Return draws of what is added to the predictor for each middle category or higher."""
        return np.exp(fixed[..., self.log_gaps])[..., ::-1].cumsum(axis=-1)[..., ::-1]

    def _coefficient_sd(self) -> np.ndarray:
        sd = np.ones(self.fixed)
        if self.paper:
            sd[self.slots] = priors.PAPER_COEFFICIENT_SD * self._units / self.unit
        else:
            sd[self.slots] = priors.COEFFICIENT_SD
            sd[: int(self.has_intercept)] = priors.INTERCEPT_SD
        sd[self.log_gaps] = priors.LOG_GAP_SD
        return sd

    def _choose_fixed(self, expanded: list[Columns], notes: list[str]) -> None:
        """Keep the columns that add something to those before them, as R does."""
        for columns in expanded:
            if not columns.names:
                notes.append(f"{term_label(columns.term)} is left out: it is the same throughout.")
        expanded = [columns for columns in expanded if columns.names]
        names = np.array([name for columns in expanded for name in columns.names], object)
        self._place(expanded, np.ones(len(names), bool))
        gram = self.rows(0).matrix(self.fixed).gram().toarray()[np.ix_(self.slots, self.slots)]
        kept = independent(gram)
        #: A random change to all the columns' coefficients that moves every row alike, if any does.
        self.aliased = np.random.default_rng(0).uniform(1, 2, len(kept)) * ~kept
        if not kept.all():
            notes.append(f"Left out, as constant or given by other terms: {listing(names[~kept])}.")
            self.aliased[kept] = -np.linalg.solve(gram[kept][:, kept], gram[kept] @ self.aliased)
            self.aliased /= self._units
            self._place(expanded, kept)
        self.names: list[str] = list(names[kept])

    def _place(self, expanded: list[Columns], kept: np.ndarray) -> None:
        """Give each kept column a slot, those of narrow terms first, and a unit and a centre."""
        first = self.variables.copies[0]
        widths = np.array([len(columns.names) for columns in expanded], int)
        narrow = np.repeat(widths <= _NARROW, widths)
        dense, indexed = int(np.sum(kept & narrow)), int(np.sum(kept & ~narrow))
        self._dense = rounded_up(max(dense, 1), 4)
        self.fixed = self._dense + rounded_up(indexed, 16) + self.gaps
        slots = np.full(len(kept), -1, np.int32)
        slots[kept & narrow] = np.arange(dense)
        slots[kept & ~narrow] = self._dense + np.arange(indexed)
        units = [columns.unit(first, self.has_intercept) for columns in expanded]
        self._terms = list(zip(expanded, np.split(slots, widths.cumsum()), units, strict=False))
        self.slots, self._units = slots[kept], np.repeat(units, widths)[kept]
        self._centres = np.zeros(self._dense)
        if self.has_intercept:
            self._centres[1:] = self.rows(0).dense[1:].mean(axis=1)


def padded(size: int, smallest: int) -> int:
    """Return the next size that code is compiled for.

    Sizes double while compiling costs more than sampling, and then go in finer steps.
    """
    power = power_of_two(size, smallest)
    return power if power <= 8 * smallest else rounded_up(size, power // 8)


def rounded_up(size: int, step: int) -> int:
    """Return the first multiple of ``step`` that holds ``size``."""
    return -(-size // step) * step


def _varying(group: Group, variables: Variables, notes: list[str]) -> Varying | None:
    first = variables.copies[0]
    factor, *inner = (variables.factor(variable) for variable in group.by)
    codes, levels = factor.codes, factor.levels
    for other in inner:
        pairs = codes.astype(np.int64) * len(other.levels) + other.codes
        seen, codes = np.unique(pairs, return_inverse=True)
        outer, own = np.divmod(seen, len(other.levels))
        levels = levels.gather(outer) + ":" + other.levels.gather(own)
    columns = [each for each in expand(group.terms, variables.values) if each.names]
    terms = [name for each in columns for name in each.names]
    if len(terms) > MAX_GROUP_TERMS:
        raise InputError(
            f"{len(terms)} correlated terms vary by {group.name}, and the limit is "
            f'{MAX_GROUP_TERMS}. For a factor with many levels write "(1 | {group.name}:FACTOR)".'
        )
    if not terms or len(levels) == 1 or len(levels) >= first.stop:
        reason = "only one response each" if terms and len(levels) > 1 else "nothing to compare"
        notes.append(f"Effects of {group.name} are left out: there is {reason}.")
        return None
    units = [each.unit(first, centred=False) for each in columns for _ in each.names]
    return Varying(group.name, levels, codes, columns, terms, np.array(units))


def _twins(groups: list[Varying]) -> dict[tuple[int, int], np.ndarray]:
    """Pair off groups of intercepts where one is nested in the other, about a level to a level."""
    plain = [number for number, group in enumerate(groups) if group.terms == ["Intercept"]]
    parents: dict[tuple[int, int], np.ndarray] = {}
    for pair in combinations(sorted(plain, key=lambda number: len(groups[number].levels)), 2):
        outer, inner = (groups[number] for number in pair)
        taken = any(number in twins for number in pair for twins in parents)
        if not taken and len(inner.levels) < _TWIN_RATIO * len(outer.levels):
            parent = np.zeros(padded(len(inner.levels), FEWEST_PERSONS), np.int32)
            parent[inner.codes] = outer.codes
            if (parent[inner.codes] == outer.codes).all():
                parents[pair] = parent
    return parents


def _blocks(groups: list[Varying], start: int, twinned: list[int]) -> list[Block]:
    """Place the groups from the smallest up. A class of students counts as many, as do twins."""
    by_size = sorted(range(len(groups)), key=lambda number: len(groups[number].levels))
    blocks: dict[int, Block] = {}
    room, few = _FEW_EFFECTS, True
    for number in by_size:
        terms, levels = len(groups[number].terms), len(groups[number].levels)
        room -= terms * padded(levels, FEWEST_ITEMS)
        few = few and room >= 0 and (levels <= FEWEST_ITEMS or number != by_size[-1])
        few = few and number not in twinned
        slots = padded(levels, FEWEST_ITEMS if few else FEWEST_PERSONS)
        blocks[number] = Block(start, terms, slots, few)
        start = blocks[number].span.stop
    return [blocks[number] for number in range(len(groups))]
