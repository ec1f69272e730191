"""Options reach the functions behind their commands."""

from pathlib import Path

import polars as pl
from typer.testing import CliRunner

from respcli import api
from respcli.cli.program import build_app
from respcli.simulate import power as studies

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


def test_power_is_given_the_case_that_its_options_describe(monkeypatch, tmp_path):
    given = {}
    monkeypatch.setattr(
        studies, "power", lambda _, **options: given.update(options) or pl.DataFrame()
    )
    monkeypatch.setattr("respcli.cli.messages.configure", lambda *_: None)
    words = "--leaked 8 --known 4 --seconds 9 --wrong 0.25 --share 0.1 --false-alarms 0.02"

    done = CliRunner().invoke(
        build_app(), ["power", str(RESPONSES), *words.split(), "-o", tmp_path / "a"]
    )

    assert done.exit_code == 0, done.exception
    assert given["scenarios"] == [api.Scenario(8, 4, None, 9, 0.25)]
    assert (given["share"], given["false_alarms"]) == (0.1, 0.02)
