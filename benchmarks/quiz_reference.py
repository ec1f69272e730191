"""The mixed models against published fits of public data, and against R's clmm and MCMCglmm.

Run as `python -m benchmarks.quiz_reference [published] [clmm] [mcmcglmm]`. The last two need an
`Rscript` with ordinal or MCMCglmm, on PATH or in RSCRIPT.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from respcli.settings import DEFAULT_THREADS, set_threads

set_threads(DEFAULT_THREADS)

import polars as pl  # noqa: E402

from benchmarks import real_data  # noqa: E402
from benchmarks.quiz_coverage import COVARIATES, with_partial_credit  # noqa: E402
from respcli.ingest.pipeline import ingest  # noqa: E402
from respcli.quiz.imputation.impute import impute  # noqa: E402
from respcli.quiz.mixed.fit import Fit, fit_score, fit_time  # noqa: E402
from respcli.quiz.rod import add_rod  # noqa: E402
from respcli.simulate.quiz import simulate_quiz  # noqa: E402

PEERS = [os.environ.get("RSCRIPT", "Rscript"), str(Path(__file__).with_name("quiz_peers.R"))]


def verbal_aggression() -> pl.DataFrame:
    """The questionnaire of De Boeck and Wilson (2004)."""
    return ingest(real_data.DATA / "verbagg.csv", col={"score": "r2"})


#: lme4 1.1.38 on PISA, and Bürkner's brms fits of the verbal aggression data.
REFERENCES = {
    "PISA times": (
        lambda: fit_time(real_data.pisa()),
        {"Intercept": 0.341, "sd(person)": 0.310, "sd(item)": 0.509, "sd(residual)": 0.456},
    ),
    "PISA scores": (
        lambda: fit_score(real_data.pisa()),
        {"log_time": 0.636, "sd(person)": 1.08, "sd(item)": 1.79},
    ),
    "PISA scores, no item effects": (
        lambda: fit_score(real_data.pisa(), paper=True),
        {"log_time": -0.528, "sd(person)": 0.91},
    ),
    "Verbal aggression": (
        lambda: fit_score(verbal_aggression()),
        {"Intercept": -0.16, "sd(person)": 1.39, "sd(item)": 1.20},
    ),
    "Verbal aggression, correlated slopes": (
        lambda: fit_score(
            verbal_aggression(),
            formula="score ~ btype + situ + mode + (1 | item) + (0 + mode | person)",
            categorical=["mode=want"],
        ),
        {
            "Intercept": 1.89,
            "btype[scold]": -1.13,
            "btype[shout]": -2.24,
            "situ[self]": -1.12,
            "mode[do]": -0.78,
            "sd(item)": 0.46,
            "sd(mode[want]|person)": 1.47,
            "sd(mode[do]|person)": 1.67,
            "cor(mode[want],mode[do]|person)": 0.77,
        },
    ),
}


def compared(fit: Fit, reference: dict[str, float]) -> pl.DataFrame:
    """Return each reference value's distance from the posterior mean, in posterior SDs."""
    theirs = pl.DataFrame({"term": list(reference), "reference": list(reference.values())})
    return theirs.join(fit.summary, on="term", how="left", maintain_order="left").select(
        "term",
        "reference",
        "mean",
        "sd",
        distance=(pl.col("mean") - pl.col("reference")) / pl.col("sd"),
    )


def against_mcmcglmm(model: str) -> pl.DataFrame:
    """Compare `--paper` with the paper's 50,000 iterations of MCMCglmm on a simulated quiz."""
    quiz = impute(add_rod(simulate_quiz()[0]), m=1)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "quiz.csv"), Path(folder, "draws.csv")
        quiz.write_csv(source)
        subprocess.run([*PEERS, model, source, target, "50000"], check=True)
        draws = pl.read_csv(target).drop("imputation")
    fit = {"time": fit_time, "score": fit_score}[model]
    ours = fit(quiz, covariates=COVARIATES, paper=True, min_ess=8000)
    table = compared(ours, draws.mean().row(0, named=True))
    return table.with_columns(sd_ratio=pl.col("sd") / pl.Series(draws.std().row(0)))


def against_clmm(seed: int) -> pl.DataFrame:
    """Compare the ordered model with maximum likelihood, on a simulated quiz of 300 by 21."""
    quiz = add_rod(with_partial_credit(*simulate_quiz(300, 21, seed=seed), seed)[0])
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "quiz.csv"), Path(folder, "estimates.csv")
        quiz.write_csv(source)
        script = Path(__file__).with_name("mixed_peers.R")
        subprocess.run([PEERS[0], script, "clmm", source, target], check=True)
        estimates = dict(pl.read_csv(target).rows())
    return compared(fit_score(quiz, covariates=COVARIATES, min_ess=4000), estimates)


def main() -> None:
    studies = sys.argv[1:] or ["published", "clmm", "mcmcglmm"]
    with pl.Config(tbl_rows=-1, fmt_str_lengths=50, float_precision=3):
        if "published" in studies:
            for name, (fit, reference) in REFERENCES.items():
                print(name, compared(fit(), reference))
        if "clmm" in studies:
            print("clmm", against_clmm(seed=1))
        if "mcmcglmm" in studies:
            for model in ("time", "score"):
                print(f"MCMCglmm, {model}", against_mcmcglmm(model))


if __name__ == "__main__":
    main()
