"""How close `calibrate-rt` comes to other programs and to simulated truth.

Run as ``python -m benchmarks.calibration_accuracy [STUDY ...]``, with studies from: credential,
real, adaptive, checks. The first two need the real data.
"""

import sys

from respcli.settings import DEFAULT_THREADS, set_threads

set_threads(DEFAULT_THREADS)

import numpy as np  # noqa: E402
import polars as pl  # noqa: E402

from benchmarks import real_data  # noqa: E402
from respcli.exam.audit.usable import usable  # noqa: E402
from respcli.exam.calibration.fit import fit_joint_model  # noqa: E402
from respcli.simulate.cat import simulate_cat  # noqa: E402
from respcli.simulate.exam import simulate_exam  # noqa: E402

ADAPTIVE_EXAMS, FIXED_EXAMS = 5, 10


def credential() -> dict[str, float]:
    """Compare with LNIRT's time parameters and mirt's score parameters."""
    rows = usable(real_data.credential())
    reference = pl.read_csv(real_data.DATA.parent / "reference" / "credential_items.csv")
    items, rasch = (fit_joint_model(rows, model=model).items for model in ("2pl", "rasch"))
    intercept = -reference["discrimination"] * reference["difficulty"]
    return {
        "time intensity, largest difference": _largest(
            items["time_intensity"] - reference["time_intensity"]
        ),
        "time discrimination, largest relative difference": _largest(
            items["time_discrimination"] / reference["time_discrimination"] - 1
        ),
        "2PL discrimination, correlation": np.corrcoef(
            items["discrimination"], reference["discrimination"]
        )[0, 1],
        "2PL intercept, correlation": np.corrcoef(items["intercept"], intercept)[0, 1],
        "Rasch difficulty, largest difference": _largest(
            rasch["difficulty"] - reference["rasch_difficulty"]
        ),
    }


def real() -> dict[str, float]:
    """Convergence on each real data set, under the defaults."""
    results = {}
    for load in (real_data.credential, real_data.chess, real_data.pisa):
        sampling = fit_joint_model(usable(load())).info["sampling"]
        names = ("draws", "r_hat", "population_r_hat", "ess_bulk")
        results |= {f"{load.__name__}, {name}": sampling[name] for name in names}
    return results


def adaptive() -> dict[str, float]:
    """Recovery of every item's difficulty from 4,675 adaptive tests, with no bank."""
    results, p_values = {}, []
    for seed in range(1, ADAPTIVE_EXAMS + 1):
        exam = simulate_cat(late_persons=1, seed=seed)
        items = fit_joint_model(usable(exam.early), model="rasch").items
        items = items.join(exam.bank.select("item", true="difficulty"), on="item")
        covered = (items["difficulty"] - items["true"]).abs() < 1.96 * items["intercept_sd"]
        results[f"seed {seed}, slope"] = np.polyfit(items["true"], items["difficulty"], 1)[0]
        results[f"seed {seed}, coverage"] = covered.mean()
        p_values.append(items)
    return results | _false_alarms(pl.concat(p_values))


def checks() -> dict[str, float]:
    """How often the model checks reject items that fit, on 992 x 60 fixed forms."""
    exams = (
        simulate_exam(late_persons=1, items=60, clean=True, seed=seed)
        for seed in range(1, FIXED_EXAMS + 1)
    )
    return _false_alarms(pl.concat(fit_joint_model(usable(exam.early)).items for exam in exams))


def _false_alarms(items: pl.DataFrame) -> dict[str, float]:
    return {"items checked": items["fit_p"].count()} | {
        f"{name} under {level}": (items[name] < level).mean()
        for name in ("fit_p", "lognormal_p")
        for level in (0.05, 0.01)
    }


def _largest(differences: pl.Series) -> float:
    return differences.abs().max()


def main() -> None:
    studies = {study.__name__: study for study in (credential, real, adaptive, checks)}
    for name in sys.argv[1:] or studies:
        print(name)
        for label, value in studies[name]().items():
            print(f"  {label:50} {value:.4g}", flush=True)


if __name__ == "__main__":
    main()
