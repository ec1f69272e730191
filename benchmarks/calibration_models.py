"""Each item model against simulated truth, against NUTS, and against mirt.

Run as ``python -m benchmarks.calibration_models [STUDY ...]``, with studies from: coverage, nuts,
mirt. Naming models among them leaves out the others.
The last needs the real data, and ``RSCRIPT`` set to an Rscript that has mirt.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from respcli.settings import DEFAULT_THREADS, set_threads

set_threads(DEFAULT_THREADS)

import numpy as np  # noqa: E402
import polars as pl  # noqa: E402

from benchmarks import real_data  # noqa: E402
from respcli.exam.audit.usable import usable  # noqa: E402
from respcli.exam.calibration.fit import fit_joint_model  # noqa: E402
from respcli.exam.calibration.result import Calibration  # noqa: E402
from respcli.sampling.diagnostics import ess_bulk  # noqa: E402
from respcli.simulate.cat import simulate_cat  # noqa: E402
from respcli.simulate.exam import simulate_exam  # noqa: E402

MODELS = ("rasch", "2pl", "3pl", "gpcm")
FIXED_EXAMS, ADAPTIVE_EXAMS = 8, 2
#: As in calibration_peers.R.
ABILITY = np.arange(-3, 3.01, 0.25)
Lines = Iterator[str]


def coverage(models: list[str]) -> Lines:
    """How often the central 95% of draws holds the true item value."""
    for model in models:
        fixed = [
            simulate_exam(model=model, persons=600, late_persons=1, items=36, clean=True, seed=seed)
            for seed in range(FIXED_EXAMS)
        ]
        sizes = {
            "persons": 1000,
            "late_persons": 1,
            "items": 120,
            "min_length": 25,
            "max_length": 40,
        }
        adaptive = [simulate_cat(model=model, **sizes, seed=seed) for seed in range(ADAPTIVE_EXAMS)]
        for design, exams in (("fixed", fixed), ("adaptive", adaptive)):
            fits = [fit_joint_model(usable(exam.early), model=model) for exam in exams]
            covered = pl.concat(map(_covered, fits, (exam.truth for exam in exams)))
            shares = covered.group_by("kind", maintain_order=True).agg(pl.col("covered").mean())
            misfit = pl.concat([fit.items["fit_p"] for fit in fits]) < 0.05
            yield (
                f"{model}, {design}: {covered['covered'].mean():.1%} of {covered.height:,} ("
                + ", ".join(f"{kind} {share:.1%}" for kind, share in shares.rows())
                + f"); fit_p under .05 {misfit.mean():.1%} of {misfit.count()}; "
                f"far from one dimension {sum(f.facts.dimensions.far_from_one for f in fits)}"
            )


def _covered(fit: Calibration, truth: pl.DataFrame) -> pl.DataFrame:
    """Leave out the steps of an item in which a category was never seen, and so has others."""
    tops = truth.filter(pl.col("parameter").str.starts_with("step_")).group_by("id").len()
    fitted = dict(zip(fit.items["item"], np.isfinite(fit.cuts).sum(axis=1), strict=True))
    changed = [item for item, top in tops.rows() if fitted.get(item) != top]
    truth = truth.filter(~pl.col("id").is_in(changed)).with_columns(
        term=pl.format("{}[{}]", "parameter", "id"),
        kind=pl.col("parameter").str.replace(r"_\d+", ""),
    )
    truth = truth.filter(pl.col("term").is_in(fit.draws.columns))
    low, high = np.quantile(fit.draws.select(truth["term"].to_list()), [0.025, 0.975], axis=0)
    return truth.select("kind", covered=pl.col("value").is_between(pl.Series(low), pl.Series(high)))


def nuts(models: list[str]) -> Lines:
    """Both samplers under the same convergence rule: their distance, and draws a CPU second."""
    for model in models:
        exam = simulate_exam(model=model, persons=400, late_persons=1, items=24, clean=True)
        rows, draws, rates = usable(exam.early), [], []
        fit_joint_model(rows, model=model, min_ess=10)
        for sampler in ("auto", "nuts"):
            started = time.process_time()
            fit = fit_joint_model(rows, model=model, sampler=sampler)
            rates.append(fit.facts.sampling.ess_bulk / (time.process_time() - started))
            values = fit.draws.drop("chain", "draw", pl.selectors.starts_with("step_"))
            draws.append(values.to_numpy().reshape(4, -1, values.width))
        error = np.sqrt(sum(each.var(axis=(0, 1)) / ess_bulk(each) for each in draws))
        z = (draws[0].mean(axis=(0, 1)) - draws[1].mean(axis=(0, 1))) / error
        yield (
            f"{model}: {len(z)} means differ by {np.sqrt(np.mean(z**2)):.2f} Monte Carlo errors "
            f"(root mean square), {np.abs(z).max():.1f} at most; ESS a CPU second "
            f"{rates[0]:.0f} against {rates[1]:.1f}, {rates[0] / rates[1]:.0f} times"
        )


def mirt(models: list[str]) -> Lines:
    """The mean distance between expected scores, over items and a standard normal ability."""
    for load, model, theirs in (
        (real_data.cmu, "gpcm", "gpcm"),
        (real_data.credential, "3pl", "3PL"),
    ):
        if model not in models:
            continue
        rows, started = usable(load()), time.process_time()
        fit = fit_joint_model(rows, model=model)
        seconds, sampling = time.process_time() - started, fit.facts.sampling
        chances, top = np.exp(fit.log_probabilities(ABILITY)), np.isfinite(fit.cuts).sum(axis=1)
        ours = np.arange(chances.shape[1]) @ chances / top[:, None]
        curves = _mirt_curves(fit, rows, theirs)
        place = [fit.items["item"].index_of(item) for item in curves.columns]
        apart = np.abs(ours[place] - curves.to_numpy().T)
        weighted = np.average(apart, axis=1, weights=np.exp(-(ABILITY**2) / 2))
        yield (
            f"{load.__name__}, {model}: R-hat {sampling.r_hat:.3f} and "
            f"ESS {sampling.ess_bulk:.0f} in {seconds:.0f} CPU seconds; "
            f"{len(place)} curves are {weighted.mean():.4f} apart "
            f"(worst item {weighted.max():.3f}; unweighted from -3 to 3, {apart.mean():.4f})"
        )


def _mirt_curves(fit: Calibration, rows: pl.DataFrame, model: str) -> pl.DataFrame:
    """Give mirt the same categories, and the prior of slopes that the calibration learnt."""
    data = fit.sittings(rows)
    scores = data.rows.select("sitting", "item", category=data.category).filter(data.scored)
    varied = scores.filter(pl.col("category").n_unique().over("item") > 1)
    mean, items = fit.draws["mean_discrimination"].mean(), fit.items
    sd = ((items["discrimination"] - mean) ** 2 + items["discrimination_sd"] ** 2).mean() ** 0.5
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / name for name in ("scores.csv", "curves.csv")]
        varied.pivot("item", index="sitting").drop("sitting").write_csv(files[0])
        script = Path(__file__).with_name("calibration_peers.R")
        subprocess.run(
            [os.environ["RSCRIPT"], script, model, *files, f"{mean}", f"{sd}"], check=True
        )
        return pl.read_csv(files[1], infer_schema_length=None)


def main() -> None:
    studies = {study.__name__: study for study in (coverage, nuts, mirt)}
    models = [name for name in sys.argv if name in MODELS] or list(MODELS)
    for name in [name for name in sys.argv[1:] if name not in MODELS] or studies:
        for line in studies[name](models):
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
