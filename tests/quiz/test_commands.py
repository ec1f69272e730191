"""The quiz commands as a user runs them, on the fixtures."""

import io
import os

import polars as pl
import pytest

from respcli.quiz.mixed.fit import fit_score
from respcli.tables.table import from_parquet

COVARIATES = ["--covariate", "study_time", "--covariate", "strategy"]


def as_parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def imputed(respcli, fixtures):
    table = respcli("ingest", fixtures / "quiz.csv", "--items", fixtures / "quiz_items.csv").stdout
    return respcli("impute", "--cutoff", "20m", stdin=respcli("rod", stdin=table).stdout).stdout


def test_the_time_model_finds_the_simulated_effects(respcli, imputed, tmp_path):
    paths = {
        kind: tmp_path / f"{kind}.parquet" for kind in ("draws", "effects", "predictions", "loo")
    }
    further = [word for kind, path in paths.items() for word in (f"--{kind}-out", path)]
    further += ["--predict", "strategy", "--prior", "sd(item)=normal(0, 1)"]
    done = respcli("fit-time", *COVARIATES, *further, stdin=imputed)
    fit = from_parquet(done.stdout, "output")
    assert (fit.kind, fit.info["imputations"], fit.info["rows"]) == ("time_fit", 10, 2380)
    assert fit.frame.columns == [
        "term",
        "mean",
        "sd",
        "lower",
        "upper",
        "r_hat",
        "ess_bulk",
        "ess_tail",
    ]
    high = fit.frame.filter(term="rod_level[high]").row(0, named=True)
    assert 0 < high["lower"] < 0.53 < high["upper"]
    assert "study_time is linear" in done.stderr
    assert "Priors: sd(item) ~ normal(0, 1); Intercept ~ " in done.stderr
    assert "strategy web minus lectures: " in done.stderr
    assert all(from_parquet(p.read_bytes(), "file").kind == kind for kind, p in paths.items())


@pytest.mark.parametrize("command", ["fit-time", "fit-score"])
def test_the_models_options_reach_the_fit(respcli, quiz, command):
    options = ["--categorical", "strategy=web", "--formula", "~ strategy", "--paper"]
    options += ["--sampler", "nuts", "--seed", 2, "--min-ess", 0]
    done = respcli(command, *options, stdin=as_parquet(quiz), code=2)
    assert "--min-ess 0" in done.stderr
    assert "Add --predict" in respcli(command, "--predictions-out", "p.parquet", code=2).stderr


def test_the_score_model_is_the_same_in_any_row_order_and_from_python(respcli, imputed):
    copies = pl.read_parquet(io.BytesIO(imputed)).filter(pl.col("imputation") <= 2)
    outputs = [
        respcli(
            "fit-score",
            *COVARIATES,
            stdin=as_parquet(copies.sample(fraction=1, shuffle=True, seed=seed)),
            env=os.environ | {"PYTHONHASHSEED": str(seed)},
        )
        for seed in (1, 2)
    ]
    assert outputs[0].stdout == outputs[1].stdout
    assert outputs[0].frame.equals(fit_score(copies, covariates=COVARIATES[1::2]).summary)


@pytest.mark.parametrize(
    ("command", "column"), [("rod", "item"), ("impute", "time"), ("fit-score", "score")]
)
def test_a_missing_column_gets_one_message(respcli, quiz, command, column):
    done = respcli(command, stdin=as_parquet(quiz.drop(column)), code=2)
    assert done.stdout == b""
    assert done.stderr.count("\n") == 1
    assert f"--col {column}=" in done.stderr
