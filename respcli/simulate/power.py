"""What each method of flagging would find in a programme's own data."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.calibrate import calibrate_rt
from respcli.exam.calibration.result import Calibration
from respcli.exam.conventions import MIN_RESPONSES
from respcli.exam.decisions.flags import Flags
from respcli.exam.flag import flag
from respcli.muting import muted
from respcli.progress import working
from respcli.settings import DEFAULT_SEED
from respcli.simulate.planting import Planted, Scenario, can_leak, halves, plant
from respcli.tables.kinds.simulation import POWER
from respcli.tables.responses import as_recorded, conform, present
from respcli.wording import count

log = logging.getLogger(__name__)

MIN_PERSONS = 100
METHODS: tuple[Literal["combined", "paper"], ...] = ("combined", "paper")


def usual_scenarios(responses: pl.DataFrame) -> list[Scenario]:
    """Return the leaks that these data could show, blatant to faint, in tenths of the items."""
    items = responses["item"].filter(can_leak(responses)).n_unique()
    tenth = max(2, round(items / 10))
    hurried = [
        Scenario(tenth, tenth, 1 / 3),
        Scenario(tenth, tenth, 1 / 2),
        Scenario(tenth, tenth // 2, 1 / 2),
        Scenario(tenth, max(1, round(0.3 * tenth)), 1 / 10),
        Scenario(2 * tenth, tenth, 1 / 2),
        Scenario(2, 2, 1 / 10),
        Scenario(items, items, 1 / 3),
    ]
    cases = {
        "time": hurried,
        "score": [Scenario(3 * tenth, 3 * tenth, 1.0)],
        "answer": [Scenario(3 * tenth, 3 * tenth, 1.0, wrong=0.2)],
        "timestamp": [Scenario(items, items, 1.0, lockstep=True)],
    }
    return [case for name in present(responses, *cases) for case in cases[name]]


def power(
    responses: pl.DataFrame,
    *,
    scenarios: Sequence[Scenario] = (),
    share: float = 0.05,
    false_alarms: float = 0.01,
    fdr: float = 0.05,
    repeats: int = 3,
    model: str | None = None,
    correct_at: float | None = None,
    seed: int = DEFAULT_SEED,
) -> pl.DataFrame:
    """Calibrate on half of a baseline, plant preknowledge in the other half, and flag it.

    Each method gets a row for each scenario (see :func:`study`), and one with nothing planted.
    """
    responses = conform(as_recorded(responses))
    for name, value in (("--share", share), ("--false-alarms", false_alarms)):
        if not 0 < value <= 0.5:
            raise InputError(f"{name} {value:g} must be above 0 and at most 0.5.")
    longest = responses["person"].unique_counts().to_numpy().max()
    if responses["person"].n_unique() < MIN_PERSONS or longest < MIN_RESPONSES:
        raise InputError(
            f"a power study needs at least {MIN_PERSONS} persons and {MIN_RESPONSES} items each. "
            "Give it a larger baseline."
        )
    rng = np.random.default_rng(seed)
    early, late = halves(responses, rng)
    with muted():
        calibration = calibrate_rt(
            early, model=model, min_responses=30, correct_at=correct_at, seed=seed
        )
    scenarios = scenarios or usual_scenarios(late)
    result = study(late, calibration, scenarios, rng, share, false_alarms, fdr, repeats)
    log.info(
        "Calibrated on %s and planted preknowledge in %.0f%% of the other %s, %s a scenario.",
        count(early["person"].n_unique(), "person"),
        100 * share,
        f"{late['person'].n_unique():,}",
        count(repeats, "time"),
    )
    return result


def study(
    late: pl.DataFrame,
    calibration: Calibration,
    scenarios: Sequence[Scenario],
    rng: np.random.Generator,
    share: float = 0.05,
    false_alarms: float = 0.01,
    fdr: float = 0.05,
    repeats: int = 1,
) -> pl.DataFrame:
    """Plant each scenario in honest responses, and return each method's mean results.

    `found` is the share of cheaters whose evidence passes the level that a ``false_alarms``
    share of the others pass. `flagged` and `falsely_flagged` are the shares of cheaters and
    of others flagged at ``fdr``; the `items_` columns say the same of items.
    """
    nobody = pl.Series(dtype=pl.String)
    rows = []
    with working("Planting"), muted():
        for scenario in [Scenario(0, 0), *scenarios]:
            for _ in range(repeats if scenario.leaked else 1):
                planted = Planted(late, nobody, nobody)
                if scenario.leaked:
                    planted = plant(late, scenario, share, rng)
                for method in METHODS if present(late, "time") else METHODS[:1]:
                    flags = flag(planted.responses, calibration, method=method, fdr=fdr)
                    results = _results(flags, planted, false_alarms)
                    rows.append({"method": method} | asdict(scenario) | results)
    frame = POWER.shaped(pl.DataFrame(rows, infer_schema_length=None))
    return frame.group_by(POWER.keys, maintain_order=True).mean()


def found_share(cheaters: np.ndarray, others: np.ndarray, false_alarms: float) -> float:
    """Return the share of cheaters above the level that this share of the others pass."""
    if not len(cheaters):
        return np.nan
    return float(np.mean(cheaters > np.quantile(others, 1 - false_alarms)))


def auc(cheaters: np.ndarray, others: np.ndarray) -> float:
    """Return the chance that a cheater outranks another person; ties count half."""
    if not len(cheaters) or not len(others):
        return np.nan
    ordered = np.sort(others)
    below = ordered.searchsorted(cheaters, "left") + ordered.searchsorted(cheaters, "right")
    return float(np.mean(below) / 2 / len(others))


def _results(flags: Flags, planted: Planted, false_alarms: float) -> dict[str, float]:
    def split(table: pl.DataFrame, key: str, ids: pl.Series, name: str) -> list[np.ndarray]:
        table = table.drop_nulls("evidence")
        inside = table[key].is_in(ids.implode())
        return [table[name].filter(side).to_numpy() for side in (inside, ~inside)]

    def rates(table: pl.DataFrame, key: str, ids: pl.Series) -> list[float]:
        return [float(s.mean()) if len(s) else np.nan for s in split(table, key, ids, "flagged")]

    cheaters, others = split(flags.persons, "person", planted.persons, "evidence")
    names = ("flagged", "falsely_flagged", "items_flagged", "items_falsely_flagged")
    shares = rates(flags.persons, "person", planted.persons)
    shares += rates(flags.items, "item", planted.items)
    return {
        "found": found_share(cheaters, others, false_alarms),
        "items_auc": auc(*split(flags.items, "item", planted.items, "evidence")),
    } | dict(zip(names, shares, strict=True))
