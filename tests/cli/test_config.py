import json
from pathlib import Path

import pytest
import typer

from respcli.cli.config import ConfigFile
from respcli.cli.program import build_app
from respcli.errors import InputError
from respcli.tables.table import from_parquet

SETTINGS = """
quiet = true
threads = 1

[ingest]
items = "items.csv"
time-unit = "ms"
col = { person = "who", item = "what", score = "mark", time = "first" }

[run.quiz]
covariate = ["study_time"]
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("export.csv").write_text("who,what,mark,first,second\ns1,q1,1,30000,45\n")
    Path("settings").mkdir()
    Path("settings/items.csv").write_text("item,topic\nq1,cells\n")
    path = Path("settings/respcli.toml")
    path.write_text(SETTINGS)
    return path


def test_a_mapping_is_written_once_with_paths_from_the_files_own_folder(respcli, config):
    done = respcli("--config", config, "ingest", "export.csv")
    assert done.frame.select("person", "time", "topic").rows() == [("s1", 30.0, "cells")]
    assert "error" not in done.stderr
    assert from_parquet(done.stdout, "").steps[0]["threads"] == 1


def test_the_command_line_wins_option_by_option_and_role_by_role(respcli, config):
    words = ["--time-unit", "s", "--col", "time=second", "--config", config]
    assert respcli("ingest", "export.csv", *words).frame["person", "time"].rows() == [("s1", 45.0)]


def test_the_file_and_the_command_line_give_the_same_bytes(respcli, config, responses):
    config.write_text("[rod]\nreading = 'path'\nhigh_cut = 3")
    typed = respcli("rod", responses, "--reading", "path", "--high-cut", "3")
    assert respcli("rod", responses, "--config", config).stdout == typed.stdout


@pytest.mark.parametrize("fault", ["[show]\nformat = 'xml'", "[show]\nfromat = 'csv'"])
def test_a_fault_names_the_file_in_the_files_own_log_format(respcli, config, fault):
    config.write_text(f"log-format = 'json'\n{fault}")
    record = json.loads(respcli("show", "--config", config, code=2).stderr)
    assert str(config) in record["message"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[flag]\nfail-on-flags = true",
            r'"fail-on-flags" in \[flag\]. Did you mean "fail-on-flag"',
        ),
        ("[run.quizz]", r'"quizz" in \[run\]'),
        ("fdr = 0.01", '"fdr" at the top level'),
        ("show = 1", r"as a section, \[show\]"),
        ("quiet = 'no'", "true or false"),
        ("[show]\nrows = [1]", '"rows" takes a number'),
        ("[show", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_setting_is_refused_by_name(config, text, message):
    config.write_text(text)
    with pytest.raises(InputError, match=message):
        ConfigFile(config).defaults(typer.main.get_command(build_app()))


def test_a_shared_option_before_the_command_wins_over_the_file(respcli, config):
    done = respcli("--threads", "3", "simulate", "--config", config, "quiz", "--persons", "5")
    assert from_parquet(done.stdout, "").steps[0]["threads"] == 3
    assert done.stderr == ""
