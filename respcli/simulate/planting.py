"""Planting preknowledge in real responses, so that the truth is known."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.tables.ids import encode
from respcli.tables.responses import present, require

#: A planted response follows the source this often; otherwise it keeps its answer.
FOLLOWED = 0.9
#: Persons in lockstep work in teams of this size, and answer within this many seconds.
TEAM, LAG = 3, 10.0


@dataclass(frozen=True)
class Scenario:
    """``leaked`` items circulate, and each cheater knows ``known`` of them.

    A known item takes ``seconds`` if that is given, and otherwise ``time_factor`` times as long.
    The source has a ``wrong`` answer to this share of the items. In ``lockstep`` there is no
    source: teams give their first member's answers, moments after them.
    """

    leaked: int
    known: int
    time_factor: float | None = None
    seconds: float | None = None
    wrong: float = 0.0
    lockstep: bool = False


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
    Pilot items never leak.
    """
    person, persons = encode(responses["person"])
    item, items = encode(responses["item"])
    exposure = np.bincount(item, can_leak(responses))
    if not 1 <= scenario.known <= scenario.leaked <= np.count_nonzero(exposure):
        raise InputError(
            f"--known ({scenario.known}) must be from 1 to --leaked ({scenario.leaked}), "
            f"and that at most the {np.count_nonzero(exposure):,} items."
        )
    if not 0 < (scenario.seconds or scenario.time_factor or 0) < np.inf:
        raise InputError("--time-factor or --seconds must be a number above 0.")
    if not 0 <= scenario.wrong <= 1:
        raise InputError(f"--wrong {scenario.wrong:g} must be a share, from 0 to 1.")
    leaked = rng.choice(len(items), scenario.leaked, replace=False, p=exposure / exposure.sum())
    cheaters = rng.choice(len(persons), max(1, round(share * len(persons))), replace=False)
    if scenario.lockstep:
        return _in_teams(responses, persons.gather(cheaters), rng)
    learnt = rng.permuted(np.tile(leaked, (len(cheaters), 1)), axis=1)[:, : scenario.known]
    pairs = person.astype(np.int64) * len(items) + item
    known = pl.Series(np.isin(pairs, cheaters[:, None] * len(items) + learnt))
    follows = known & pl.Series(rng.random(len(known)) < FOLLOWED)
    right = pl.Series(~np.isin(item, leaked[: round(scenario.wrong * len(leaked))]))

    changes = {}
    if present(responses, "time"):
        changes["time"] = pl.when(known).then(
            scenario.seconds or pl.col("time") * scenario.time_factor
        )
    if present(responses, "score"):
        changes["score"] = pl.when(follows).then(right.cast(float))
        if present(responses, "answer"):
            # The first wrong answer given is a common one about as often as a source's would be.
            key, slip = (
                pl.col("answer").filter(pl.col("score") == score).drop_nulls().first().over("item")
                for score in (1, 0)
            )
            changes["answer"] = pl.when(follows).then(pl.when(right).then(key).otherwise(slip))
    changed = responses.with_columns(
        change.otherwise(name).alias(name) for name, change in changes.items()
    )
    met = responses.filter(known)
    return Planted(changed, met["person"].unique().sort(), met["item"].unique().sort())


def can_leak(responses: pl.DataFrame) -> np.ndarray:
    """Mark the responses to items that count toward the score."""
    if not present(responses, "scored"):
        return np.ones(responses.height, bool)
    return responses["scored"].fill_null(True).to_numpy()


def _in_teams(responses: pl.DataFrame, cheaters: pl.Series, rng: np.random.Generator) -> Planted:
    """Give each team its first member's record, with answers that follow within moments."""
    require(responses, "timestamp")
    team = np.minimum(np.arange(len(cheaters)) // TEAM, max(len(cheaters) // TEAM - 1, 0))
    teams = pl.DataFrame({"person": cheaters.gather(team * TEAM), "member": cheaters})
    copied = responses.join(teams, on="person", maintain_order="left")
    lag = pl.lit(pl.Series(rng.uniform(0, LAG, copied.height)))
    stamp = pl.col("timestamp")
    stamp += (
        lag if responses["timestamp"].dtype.is_numeric() else pl.duration(microseconds=1e6 * lag)
    )
    copied = copied.with_columns(
        *(pl.col(name) + lag for name in present(responses, "time")),
        person="member",
        timestamp=stamp,
    )
    others = responses.filter(~pl.col("person").is_in(cheaters.implode()))
    changed = pl.concat([others, copied.drop("member")], how="vertical_relaxed")
    return Planted(changed, cheaters.sort(), cheaters.clear())


def halves(responses: pl.DataFrame, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split the persons at random into an early and a late half."""
    person, persons = encode(responses["person"])
    early = rng.permutation(len(persons))[person] % 2 == 0
    return responses.filter(early), responses.filter(~early)
