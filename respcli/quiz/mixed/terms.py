"""A formula's terms as named columns, with treatment contrasts as in R."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from respcli.errors import InputError
from respcli.quiz.mixed.formula import INTERCEPT, Term, Variable, term_label
from respcli.quiz.mixed.variables import Factor

MAX_COLUMNS = 2000


@dataclass(frozen=True)
class Columns:
    """One term's columns. A row has a value in at most one of them, so they are kept sparse.

    ``factors`` pairs each factor with the number of its leading levels that get no column.
    """

    term: Term
    names: list[str]
    factors: list[tuple[Factor, int]]
    numbers: list[np.ndarray]

    def entries(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's column and its value there; a reference row has the value 0."""
        size = rows.stop - rows.start
        column, value = np.zeros(size, np.int32), np.ones(size)
        for factor, skipped in self.factors:
            level = factor.codes[rows] - skipped
            column = column * (len(factor.levels) - skipped) + np.maximum(level, 0)
            value = value * (level >= 0)
        for numbers in self.numbers:
            value = value * numbers[rows]
        return column, value

    def unit(self, rows: slice, centred: bool) -> float:
        """Return a typical change in the columns: 1 for levels, and one SD for numbers."""
        value = np.prod([numbers[rows] for numbers in self.numbers], axis=0)
        size = np.sqrt(np.mean(value**2))
        spread = np.std(value) if centred else 0
        return float(spread if spread > 1e-12 * size else size or 1)


def expand(terms: Sequence[Term], values: Mapping[Variable, np.ndarray | Factor]) -> list[Columns]:
    """Return the columns of each term that has any.

    A factor drops its reference level when the rest of its term is in the model already.
    """
    spanned: set[frozenset[Variable]] = set()
    expanded: list[Columns] = []
    for term in terms:
        labels: list[list[str]] = []
        factors, numbers = [], []
        for variable in term:
            value = values[variable]
            if isinstance(value, Factor):
                skipped = int(frozenset(term) - {variable} in spanned)
                factors.append((value, skipped))
                labels.append([f"{variable.label()}[{each}]" for each in value.levels[skipped:]])
            else:
                numbers.append(value)
                labels.append([variable.label()])
        if math.prod(map(len, labels)) + sum(len(c.names) for c in expanded) > MAX_COLUMNS:
            raise InputError(
                f"with {term_label(term)} the model has over {MAX_COLUMNS:,} coefficients. Make "
                f'so many levels a group, with "(1 | {term_label(term, True)})" in --formula.'
            )
        names = [":".join(parts) or "Intercept" for parts in product(*labels)]
        expanded.append(Columns(term, names, factors, numbers))
        spanned.add(frozenset(term))
        if len(term) == 1 and factors:
            # All the levels of a factor add up to an intercept.
            spanned.add(frozenset(INTERCEPT))
    return expanded


def independent(gram: np.ndarray) -> np.ndarray:
    """Mark the columns that earlier ones do not span, given all their cross-products."""
    factor = np.zeros_like(gram)
    kept = np.zeros(len(gram), bool)
    for column in range(len(gram)):
        left = gram[column:, column] - factor[column:, :column] @ factor[column, :column]
        if left[0] > 1e-9 * gram[column, column] + 1e-12:
            kept[column] = True
            factor[column:, column] = left / np.sqrt(left[0])
    return kept
