"""Planting preknowledge in real responses, so that the truth is known."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.tables.ids import encode
from respcli.tables.responses import present

#: A planted response is made right this often; otherwise it keeps its score.
MADE_RIGHT = 0.9


@dataclass(frozen=True)
class Scenario:
    """``leaked`` items circulate, and each cheater knows ``known`` of them.

    A known item takes ``seconds`` if that is given, and otherwise ``time_factor`` times as long.
    """

    leaked: int
    known: int
    time_factor: float | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Planted:
    """The changed responses, the persons who cheat and the items that they met."""

    responses: pl.DataFrame
    persons: pl.Series
    items: pl.Series


def plant(
    responses: pl.DataFrame, scenario: Scenario, share: float, rng: np.random.Generator
) -> Planted:
    """Give a ``share`` of the persons, and at least one, preknowledge of some items.

    Items leak in proportion to how often they are shown, as they would from an adaptive test.
    """
    person, persons = encode(responses["person"])
    item, items = encode(responses["item"])
    if not 1 <= scenario.known <= scenario.leaked <= len(items):
        raise InputError(
            f"--known ({scenario.known}) must be from 1 to --leaked ({scenario.leaked}), "
            f"and that at most the {len(items):,} items."
        )
    if not 0 < (scenario.seconds or scenario.time_factor or 0) < np.inf:
        raise InputError("--time-factor or --seconds must be a number above 0.")
    exposure = np.bincount(item) / len(item)
    leaked = rng.choice(len(items), scenario.leaked, replace=False, p=exposure)
    cheaters = rng.choice(len(persons), max(1, round(share * len(persons))), replace=False)
    learnt = rng.permuted(np.tile(leaked, (len(cheaters), 1)), axis=1)[:, : scenario.known]
    pairs = person.astype(np.int64) * len(items) + item
    known = pl.Series(np.isin(pairs, cheaters[:, None] * len(items) + learnt))
    right = known & pl.Series(rng.random(len(known)) < MADE_RIGHT)

    time = pl.col("time")
    changes = {"time": pl.when(known).then(scenario.seconds or time * scenario.time_factor)}
    if present(responses, "score"):
        changes["score"] = pl.when(right).then(1.0)
        if present(responses, "answer"):
            key = pl.col("answer").filter(pl.col("score") == 1).first().over("item")
            changes["answer"] = pl.when(right).then(key)
    changed = responses.with_columns(
        change.otherwise(name).alias(name) for name, change in changes.items()
    )
    met = responses.filter(known)
    return Planted(changed, met["person"].unique().sort(), met["item"].unique().sort())


def halves(responses: pl.DataFrame, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split the persons at random into an early and a late half."""
    person, persons = encode(responses["person"])
    early = rng.permutation(len(persons))[person] % 2 == 0
    return responses.filter(early), responses.filter(~early)
