"""How much `flag` finds, and how often it is wrong.

Run as `python -m benchmarks.detection [STUDY ...]`, with studies from: labels, honest,
planted, lone, clean. All but the last need the real data.
"""

import sys

from respcli.settings import DEFAULT_THREADS, set_threads

set_threads(DEFAULT_THREADS)

import numpy as np  # noqa: E402
import polars as pl  # noqa: E402

from benchmarks import real_data  # noqa: E402
from respcli.exam.calibration.calibrate import calibrate_rt  # noqa: E402
from respcli.exam.screening.flag import flag  # noqa: E402
from respcli.muting import muted  # noqa: E402
from respcli.simulate.cat import simulate_cat  # noqa: E402
from respcli.simulate.exam import simulate_exam  # noqa: E402
from respcli.simulate.planting import Scenario, halves, plant  # noqa: E402
from respcli.simulate.power import METHODS, auc, found_share, study, usual_scenarios  # noqa: E402

SPLITS = 20
CLEAN_EXAMS = 100


def unsuspected() -> pl.DataFrame:
    return real_data.credential().filter(pl.col("Flagged").ne_missing(1))


def split(responses: pl.DataFrame, seed: int):
    """Return a calibration on a random half, the other half and a generator for planting."""
    rng = np.random.default_rng([2027, seed])
    early, late = halves(responses, rng)
    return calibrate_rt(early, seed=seed), late, rng


def means(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return rows.group_by(keys, maintain_order=True).mean()


def labels() -> pl.DataFrame:
    """Calibrate and flag the whole credential file, and compare with the vendor's suspicions."""
    responses = real_data.credential()
    calibration = calibrate_rt(responses)
    known = responses.select("person", "Flagged").unique().drop_nulls()
    rows = []
    for method in METHODS:
        persons = flag(responses, calibration, method=method).persons.join(known, on="person")
        suspects, others = (persons.filter(Flagged=label) for label in (1, 0))
        evidence = suspects["evidence"].to_numpy(), others["evidence"].to_numpy()
        rows.append(
            {
                "method": method,
                "suspects": suspects.height,
                "found": round(found_share(*evidence, 0.01) * suspects.height),
                "auc": auc(*evidence),
                "suspects flagged": suspects["flagged"].sum(),
                "others flagged": others["flagged"].sum(),
            }
        )
    return pl.DataFrame(rows)


def honest() -> pl.DataFrame:
    """Percentages of small p-values and of flags among real persons, over random halves."""
    rows = []
    sets = {"credential": unsuspected(), "chess": real_data.chess(), "PISA": real_data.pisa()}
    for name, responses in sets.items():
        for seed in range(SPLITS):
            calibration, late, _ = split(responses, seed)
            for method in METHODS:
                flags = flag(late, calibration, method=method)
                shares = {
                    f"p < {cut}": flags.persons["p_value"] < cut for cut in (1e-3, 0.01, 0.05)
                }
                shares |= {"persons": flags.persons["flagged"], "items": flags.items["flagged"]}
                percentages = {key: 100 * share.mean() for key, share in shares.items()}
                rows.append({"data": name, "method": method} | percentages)
    return means(pl.DataFrame(rows), "data", "method")


def planted() -> pl.DataFrame:
    """Leaks planted in 5% of real candidates, with van der Linden and Guo's fixed times."""
    fixed = [
        Scenario(items, items, seconds=seconds) for items in (1, 5) for seconds in (10, 20, 30)
    ]
    responses, results = unsuspected(), []
    for seed in range(SPLITS // 2):
        calibration, late, rng = split(responses, seed)
        results.append(study(late, calibration, usual_scenarios(170) + fixed, rng))
    return means(pl.concat(results), "method", "leaked", "known", "time_factor", "seconds")


def lone() -> pl.DataFrame:
    """One real candidate answers 5 of 111 items in 3 seconds, as in Qian et al.'s Figure 6."""
    responses = unsuspected().filter(pl.col("position") <= 111)
    rows = []
    for seed in range(SPLITS // 4):
        calibration, late, rng = split(responses, seed)
        for _ in range(10):
            case = plant(late, Scenario(5, 5, seconds=3), 0, rng)
            who = pl.col("person") == case.persons[0]
            right = case.responses.filter(who, pl.col("time") == 3)["score"].sum()
            for method in METHODS:
                person = flag(case.responses, calibration, method=method).persons.filter(who)
                rows.append({"method": method, "right": right, "flagged": person["flagged"][0]})
    counts = pl.DataFrame(rows).group_by("method", "right").agg(pl.len(), pl.mean("flagged"))
    return counts.sort("method", "right")


def clean() -> pl.DataFrame:
    """Percentages of clean simulated exams in which anyone, or any item, is flagged."""
    rows = []
    for seed in range(CLEAN_EXAMS):
        sizes = {"persons": 500, "late_persons": 500, "seed": seed}
        exams = {
            "2pl": simulate_exam(items=80, clean=True, **sizes),
            "rasch": simulate_cat(items=200, min_length=30, max_length=70, **sizes),
        }
        for model, exam in exams.items():
            calibration = calibrate_rt(exam.early, model=model, min_ess=100, seed=seed)
            for method in METHODS:
                flags = flag(exam.late, calibration, method=method)
                rows.append(
                    {
                        "exam": "fixed" if model == "2pl" else "adaptive",
                        "method": method,
                        "any person": 100 * flags.persons["flagged"].any(),
                        "any item": 100 * flags.items["flagged"].any(),
                    }
                )
    return means(pl.DataFrame(rows), "exam", "method")


if __name__ == "__main__":
    studies = {each.__name__: each for each in (labels, honest, planted, lone, clean)}
    with muted(), pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        for name in sys.argv[1:] or studies:
            print(studies[name].__doc__, studies[name](), sep="\n", flush=True)
