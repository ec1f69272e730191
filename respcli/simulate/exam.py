"""A simulated fixed-form exam, sized as the first exam of Qian et al. (2016)."""

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam.models.item_model import item_model
from respcli.settings import DEFAULT_SEED
from respcli.simulate.candidates import Cohort, Plan, SimulatedExam, assemble, check_size, draw_pool

#: The paper's later form kept 111 of 185 items.
COMMON_SHARE = 0.6


def simulate_exam(
    *,
    model: str = "2pl",
    persons: int = 992,
    late_persons: int = 1172,
    items: int = 185,
    common_items: int | None = None,
    ability_shift: float = 0.0,
    speed_shift: float = 0.0,
    leak_persons: int = 2,
    leak_items: int = 5,
    items_known: int | None = None,
    time_factor: float = 0.05,
    exposed_persons: int = 30,
    ring: int = 0,
    guessers: int = 0,
    clean: bool = False,
    seed: int = DEFAULT_SEED,
) -> SimulatedExam:
    """Simulate a clean early sample and a late one, under an item model and lognormal times.

    Each form has ``items`` items, ``common_items`` of them on both (60% unless given).
    In the late sample, unless ``clean``:

    - ``leak_persons`` each know ``items_known`` (all unless given) of ``leak_items`` common
      items, and spend ``time_factor`` times their usual time on them;
    - ``exposed_persons`` more know just two of those items, as in the paper;
    - ``ring`` candidates of one centre share a partly wrong key, at their usual pace;
    - ``guessers`` guess rapidly through the last third of the form.
    """
    check_size(persons, late_persons, items)
    common = round(COMMON_SHARE * items) if common_items is None else common_items
    if not 0 <= common <= items:
        raise InputError(f"--common-items must be from 0 to --items ({items}).")
    pool_rng, early_rng, late_rng = np.random.default_rng(seed).spawn(3)
    size = 2 * items - common
    slopes = pool_rng.lognormal(-0.2, 0.3, size)
    pool = draw_pool(pool_rng, item_model(model), slopes, pool_rng.normal(-0.6, 1, size))
    early_form = np.arange(items)
    kept = np.sort(pool_rng.permutation(items)[:common])
    late_form = early_form.copy()
    late_form[~np.isin(early_form, kept)] = np.arange(items, size)

    early = Cohort(early_rng, "early", persons, pool)
    late = Cohort(late_rng, "late", late_persons, pool, ability_shift, speed_shift)
    plan = Plan(leak_persons, leak_items, items_known, time_factor, exposed_persons, ring, guessers)
    late.plant(Plan() if clean else plan, kept, items)
    return assemble(early, _sit(early, early_form), late, _sit(late, late_form))


def _sit(cohort: Cohort, form: np.ndarray) -> pl.DataFrame:
    person, place = np.divmod(np.arange(cohort.size * len(form)), len(form))
    return cohort.answer(person, form[place], place + 1)
