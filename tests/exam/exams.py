"""Helpers for the tests of `flag`."""

import numpy as np
import polars as pl

from respcli.exam.audit.sittings import Sittings, number_sittings
from respcli.exam.baseline import describe_baseline
from respcli.exam.calibration.result import Calibration
from respcli.simulate.candidates import SPEED_SD
from respcli.tables.responses import conform


def calibrated(exam, responses=None, model="2pl"):
    """Describe a baseline around the true item values, which spares the tests the MCMC."""
    responses = conform(exam.early if responses is None else responses)
    seen = responses.group_by("item").len("n")
    items = exam.bank.join(seen, on="item", maintain_order="left").with_columns(
        intercept_sd=0.0, judged=pl.col("n") >= 50
    )
    population = {"ability_mean": 0, "ability_sd": 1, "speed_mean": 0, "speed_sd": SPEED_SD}
    info = {"model": model, "correct_at": 1.0, "population": population}
    return Calibration(*describe_baseline(responses, items, info))


def planted(exam, parameter):
    return set(exam.truth.filter(parameter=parameter)["id"])


def flagged(table):
    return set(table.filter("flagged")[:, 0])


def changed(responses, where, **values):
    """Set columns in the rows that match."""
    return responses.with_columns(
        pl.when(where).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def of(persons, person):
    return persons.filter(person=person).row(0, named=True)


def sittings(seconds, scores=None):
    """Return the arrays for a persons-by-items matrix of times."""
    person, item = np.indices(seconds.shape).reshape(2, -1)
    scores = np.ones_like(seconds) if scores is None else scores
    rows = pl.DataFrame(
        {
            "person": [f"{p:06}" for p in person],
            "item": item,
            "position": item,
            "time": seconds.ravel(),
            "score": scores.ravel().astype(float),
        }
    )
    items = pl.Series(range(seconds.shape[1])).cast(pl.String)
    return Sittings.of(number_sittings(conform(rows)), items, None)
