"""How the time of `calibrate-rt` grows with the pool of items, at 100,000 simulated responses.

Run as ``python -m benchmarks.calibration_pools [ITEMS ...]``. Each time includes compiling.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import measure, print_heading, print_row
from respcli.exam.models.item_model import item_model
from respcli.simulate.candidates import Cohort, draw_pool

PERSONS, LENGTH = 2000, 50


def random_forms(items: int) -> pl.DataFrame:
    """Give each candidate a random form from a pool of 2PL items."""
    rng = np.random.default_rng(1)
    pool = draw_pool(rng, item_model("2pl"), rng.lognormal(0, 0.3, items), rng.normal(size=items))
    cohort = Cohort(rng, "early", PERSONS, pool)
    forms = np.concatenate([rng.choice(items, LENGTH, replace=False) for _ in range(PERSONS)])
    person, place = np.divmod(np.arange(len(forms)), LENGTH)
    return cohort.responses(cohort.answer(person, forms, place + 1))


def main() -> None:
    print_heading("Items", "Seconds", "MB")
    for items in map(int, sys.argv[1:] or (2000, 20_000)):
        with tempfile.TemporaryDirectory() as name:
            random_forms(items).write_parquet(Path(name) / "early")
            run = measure("respcli calibrate-rt early -o calibration", Path(name))
        print_row(f"{items:,}", f"{run.seconds:.1f}", f"{run.megabytes:,.0f}")


if __name__ == "__main__":
    main()
