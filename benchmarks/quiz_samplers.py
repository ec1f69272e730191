"""The mixed models' default sampler against `--sampler nuts`, on one simulated quiz.

Run as `python -m benchmarks.quiz_samplers [time] [score] [ordered] [--persons 170] [--items 14]`.
Both samplers run the same NumPyro model to the same rule. Seconds are CPU seconds of a second
run, which compiles nothing; ESS is the smallest bulk effective sample size.
"""

import argparse
import time
from functools import partial

from respcli.settings import DEFAULT_THREADS, set_threads

set_threads(DEFAULT_THREADS)

import polars as pl  # noqa: E402

from benchmarks.quiz_coverage import COVARIATES, with_partial_credit  # noqa: E402
from benchmarks.timing import print_heading, print_row  # noqa: E402
from respcli.quiz.imputation.impute import impute  # noqa: E402
from respcli.quiz.mixed.fit import Fit, fit_score, fit_time  # noqa: E402
from respcli.quiz.rod import add_rod  # noqa: E402
from respcli.sampling.diagnostics import ess_bulk  # noqa: E402
from respcli.simulate.quiz import simulate_quiz  # noqa: E402


def distances(first: Fit, second: Fit) -> pl.DataFrame:
    """Return how far two fits' posterior means and SDs differ, in Monte Carlo standard errors."""

    def moments(fit: Fit) -> list[tuple]:
        draws = fit.draws[fit.summary["term"].to_list()].to_numpy()
        draws = draws.reshape(fit.info["chains"], -1, fit.summary.height)
        both = draws, (draws - draws.mean(axis=(0, 1))) ** 2
        return [(x.mean(axis=(0, 1)), x.var(axis=(0, 1)) / ess_bulk(x)) for x in both]

    pairs = zip(moments(first), moments(second), strict=True)
    mean, sd = ((a - b) / (error_a + error_b) ** 0.5 for (a, error_a), (b, error_b) in pairs)
    return pl.DataFrame({"term": first.summary["term"], "mean": mean, "sd": sd})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["time", "score", "ordered"])
    parser.add_argument("--persons", type=int, default=170)
    parser.add_argument("--items", type=int, default=14)
    parser.add_argument("--min-ess", type=int, default=1000)
    options = parser.parse_args()
    quiz = simulate_quiz(options.persons, options.items)
    print_heading("Model", "s", "ESS", "NUTS s", "ESS", "Ratio", "Largest distance, mean", "SD")
    for model in options.models:
        responses = (with_partial_credit(*quiz, seed=1) if model == "ordered" else quiz)[0]
        fit = partial(
            fit_time if model == "time" else fit_score,
            impute(add_rod(responses), m=1),
            covariates=COVARIATES,
        )
        fits, rates, cells = [], [], []
        for sampler in ("auto", "nuts"):
            fit(sampler=sampler, min_ess=1)
            started = time.process_time()
            fits.append(fit(sampler=sampler, min_ess=options.min_ess))
            seconds, ess = time.process_time() - started, fits[-1].summary["ess_bulk"].min()
            rates.append(ess / seconds)
            cells += [f"{seconds:.2f}", f"{ess:,.0f}"]
        apart = distances(*fits).select(pl.col("mean", "sd").abs().max().round(1)).row(0)
        print_row(model, *cells, f"{rates[0] / rates[1]:.0f}×", *apart)


if __name__ == "__main__":
    main()
