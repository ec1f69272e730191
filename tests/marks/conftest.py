import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def long():
    """Turn matrices of students by items into responses of s0, s1, ... to Q0, Q1, ..."""

    def responses(**matrices):
        shape = np.shape(next(iter(matrices.values())))
        person, item = np.indices(shape).reshape(2, -1)
        columns = {
            name: np.broadcast_to(values, shape).ravel().tolist()
            for name, values in matrices.items()
        }
        ids = {"person": [f"s{each}" for each in person], "item": [f"Q{each}" for each in item]}
        return pl.DataFrame(ids | columns, strict=False)

    return responses


@pytest.fixture(scope="session")
def choices():
    """Simulate answers to items of unequal slope, with guessing and lures; A is always right."""

    def answers(rng, students, items=20):
        slope, easiness = rng.uniform(0.5, 1.6, items), rng.normal(0.5, 0.9, items)
        knows = (
            rng.logistic(size=(students, items)) < slope * rng.normal(size=(students, 1)) + easiness
        )
        lures = rng.dirichlet([1, 2, 2, 2], items)
        guesses = np.column_stack([rng.choice(list("ABCD"), students, p=each) for each in lures])
        return np.where(knows, "A", guesses)

    return answers
