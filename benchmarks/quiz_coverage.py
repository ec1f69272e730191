"""How often the fits' 95% intervals cover the truth, over simulated quizzes with outliers.

Run as `python -m benchmarks.quiz_coverage [time] [score] [ordered] [--quizzes 200] [-m 5]
[--method forest] [--missing 0.3 0.6 0.9]`.
"""

import argparse
import math
from collections.abc import Sequence

from respcli.settings import DEFAULT_THREADS, set_threads

set_threads(DEFAULT_THREADS)

import numpy as np  # noqa: E402
import polars as pl  # noqa: E402
from scipy.special import expit  # noqa: E402

from respcli.quiz.imputation.donors import Method  # noqa: E402
from respcli.quiz.imputation.impute import impute  # noqa: E402
from respcli.quiz.mixed.fit import fit_score, fit_time  # noqa: E402
from respcli.quiz.rod import add_rod  # noqa: E402
from respcli.simulate.quiz import simulate_quiz  # noqa: E402

MODELS = ("time", "score", "ordered")
COVARIATES = ["study_time", "strategy"]
#: Each partial score, and what is added to the log odds of full credit for it or more.
THRESHOLDS = {0.25: 1.8, 0.5: 0.7}


def with_partial_credit(
    responses: pl.DataFrame, truth: pl.DataFrame, seed: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Redraw a simulated quiz's scores in four ordered categories, from its recorded times."""
    log_time = pl.col("time").clip(upper_bound=1200).log()
    responses = responses.with_columns(pl.col("time").clip(upper_bound=1200))
    known = add_rod(responses).with_columns(log_time=log_time - log_time.mean(), Intercept=1)
    effects = dict(truth.filter(parameter="score_effect").select("id", "value").rows())
    parts = [pl.col(group).replace_strict(effects) for group in ("person", "item")]
    for term, _, value in truth.filter(id="score").rows():
        if not term.startswith("sd("):
            factors = (each.rstrip("]").partition("[") for each in term.split(":"))
            columns = (
                pl.col(name) == level if level else pl.col(name) for name, _, level in factors
            )
            parts.append(math.prod((column.cast(float) for column in columns), start=pl.lit(value)))
    logit = known.select(pl.sum_horizontal(parts)).to_series().to_numpy()
    chance = np.random.default_rng([seed, 1]).random(len(logit))
    reached = [score * (chance < expit(logit + x)) for score, x in (THRESHOLDS | {1: 0}).items()]
    names = [f"threshold({score})" for score in THRESHOLDS]
    more = pl.DataFrame({"parameter": names, "id": "score", "value": list(THRESHOLDS.values())})
    return known.select(responses.columns).with_columns(score=np.max(reached, 0)), truth.vstack(
        more
    )


def covered(
    seed: int, m: int, method: Method, missing: float = 0.0, models: Sequence[str] = MODELS[:2]
) -> pl.DataFrame:
    """Take one simulated quiz through every stage, and compare each term with its truth.

    A share ``missing`` of the times is hidden at random first.
    """
    quiz, found = simulate_quiz(seed=seed), []
    for model in models:
        responses, truth = with_partial_credit(*quiz, seed) if model == "ordered" else quiz
        kept = np.random.default_rng([seed, 2]).random(responses.height) >= missing
        responses = add_rod(responses).with_columns(time=pl.when(pl.Series(kept)).then("time"))
        copies = impute(responses, cutoff="20m", m=m, method=method, seed=seed)
        fit = (fit_time if model == "time" else fit_score)(copies, covariates=COVARIATES, seed=seed)
        truth = truth.filter(id=fit.info["model"]).rename({"parameter": "term"})
        found.append(
            fit.summary.join(truth, on="term", maintain_order="left").select(
                pl.lit(model).alias("model"),
                "term",
                covered=pl.col("value").is_between("lower", "upper"),
                width=pl.col("upper") - pl.col("lower"),
                bias_in_sds=(pl.col("mean") - pl.col("value")) / pl.col("sd"),
            )
        )
    return pl.concat(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--quizzes", type=int, default=200)
    parser.add_argument("--method", choices=["forest", "pmm"], default="forest")
    parser.add_argument("--missing", type=float, nargs="+", default=[0.0])
    parser.add_argument("-m", type=int, default=5)
    options = parser.parse_args()
    margin = 3 * math.sqrt(0.95 * 0.05 / options.quizzes)
    for missing in options.missing:
        results = pl.concat(
            covered(seed, options.m, options.method, missing, options.models)
            for seed in range(options.quizzes)
        )
        print(f"{missing:.0%} of times hidden; allowed for each term: 95% ± {margin:.1%}")
        with pl.Config(tbl_rows=-1, fmt_str_lengths=50, float_precision=3):
            print(results.group_by("model", "term", maintain_order=True).mean())
        for model, share in results.group_by("model").agg(pl.mean("covered")).sort("model").rows():
            print(f"All terms of {model}: {share:.1%}", flush=True)


if __name__ == "__main__":
    main()
