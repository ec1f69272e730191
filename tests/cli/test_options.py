"""Options reach the functions behind their commands."""

import inspect
import pkgutil
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from respcli import api
from respcli.cli.program import build_app

STORED = Path(__file__).parents[1] / "stored/v2"
CALIBRATION, RESPONSES = STORED / "calibration.parquet", STORED / "responses.parquet"


def test_flag_gives_the_tables_of_its_function(respcli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    responses = pl.read_parquet(RESPONSES)
    early = pl.col("person").rank("dense") <= 20
    responses.filter(early).write_parquet("earlier")
    responses.filter(~early).write_parquet("tonight")
    person, item = responses.filter(~early).select("person", "item").row(0)
    Path("reviewed.csv").write_text(f"person,group\n{person}\n")
    Path("retired.csv").write_text(f"item\n{item}\n")
    words = "--history earlier --threshold 2.5 --fairness centre --window 900 --pass-mark 20"
    words += " --retired retired.csv --reviewed reviewed.csv --items-out items --groups-out groups"

    persons = respcli("flag", "tonight", "--calibration", CALIBRATION, *words.split()).frame

    options = {"threshold": 2.5, "fairness": "centre", "window": 900, "pass_mark": 20}
    flags = api.flag(
        "tonight", CALIBRATION, history="earlier", retired=[item], reviewed=[person], **options
    )
    assert persons.equals(flags.persons)
    assert pl.read_parquet("items").equals(flags.items)
    assert pl.read_parquet("groups").equals(flags.groups)
    assert persons.filter("reviewed")["person"].to_list() == [person]
    assert flags.items.filter("retired")["item"].to_list() == [item]
    assert (flags.info["threshold"], flags.info["window"]) == (2.5, 900)


@pytest.mark.parametrize(("option", "text"), [("--ring", "0 or more"), ("--persons", "at least 1")])
def test_a_simulation_of_negative_size_is_refused(respcli, option, text):
    assert text in respcli("simulate", "exam", option, -1, code=2).stderr


class Reached(Exception):
    pass


@pytest.mark.parametrize(
    ("words", "function", "expected"),
    [
        (
            "power IN --leaked 8 --known 4 --seconds 9 --wrong 0.25 --share 0.1 --false-alarms 0.2",
            "simulate.power:power",
            {"scenarios": [api.Scenario(8, 4, None, 9, 0.25)], "share": 0.1, "false_alarms": 0.2},
        ),
        (
            "impute IN --imputations 3 --auxiliary centre",
            "quiz.imputation.impute:impute",
            {"m": 3, "auxiliary": ["centre"]},
        ),
        (
            "fit-time IN --loo-out loo --covariate a --prior a=normal(0,1)",
            "quiz.mixed.fit:fit_time",
            {"loo": True, "covariates": ["a"], "priors": ["a=normal(0,1)"]},
        ),
        (
            "fit-score IN --correct-at 0.5",
            "quiz.mixed.fit:fit_score",
            {"loo": False, "correct_at": 0.5},
        ),
        (
            "calibrate-rt IN --min-responses 7",
            "exam.calibrate:calibrate_rt",
            {"min_responses": 7},
        ),
        (
            "run exam IN --condition centre --min-responses 7",
            "run.exam:run_exam",
            {"condition": ["centre"], "min_responses": 7},
        ),
        (
            "run quiz IN --sensitivity --drop-item Q1 --title T",
            "run.quiz:run_quiz",
            {"sensitivity": True, "drop_items": ["Q1"]},
        ),
        (
            "simulate exam --truth-out t --ability-shift 0.3 --ring 4 --guessers 2 --clean",
            "simulate.exam:simulate_exam",
            {"ability_shift": 0.3, "ring": 4, "guessers": 2, "clean": True},
        ),
    ],
    ids=lambda value: value.partition(" -")[0] if isinstance(value, str) else "",
)
def test_options_arrive_as_keywords(words, function, expected, monkeypatch, tmp_path):
    signature = inspect.signature(pkgutil.resolve_name(f"respcli.{function}"))

    def stop(*arguments, **keywords):
        signature.bind(*arguments, **keywords)
        raise Reached(keywords)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(f"respcli.{function}".replace(":", "."), stop)
    monkeypatch.setattr("respcli.cli.messages.configure", lambda *_: None)
    typed = [str(RESPONSES) if word == "IN" else word for word in words.split()]
    with pytest.raises(Reached) as reached:
        CliRunner().invoke(build_app(), [*typed, "-o", "out"], catch_exceptions=False)
    assert {name: reached.value.args[0][name] for name in expected} == expected
