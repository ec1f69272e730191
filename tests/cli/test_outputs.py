import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from respcli import api
from respcli.cli.options import Use
from respcli.cli.paths import folder_files
from respcli.cli.stage import Stage
from respcli.errors import InputError, RespcliError
from respcli.tables.files import Outputs
from respcli.tables.table import Table, to_parquet, write_table

PROGRAM = [sys.executable, "-m", "respcli"]
BOTH = "stage.write(more_out, b'new'); stage.write_main(b'x' * 1_000_000)"


def stage_of(command, paths, outputs=None):
    output = Use.FOLDER_OUT if command.startswith("run") else Use.TABLE_OUT
    uses = {
        "output": output,
        "items_out": Use.TABLE_OUT,
    }
    uses |= dict.fromkeys(("figures", "dossiers"), Use.FOLDER_OUT)
    return Stage(command, paths, uses, outputs or Outputs())


@pytest.mark.parametrize(
    ("command", "paths", "message"),
    [
        ("flag", {"output": "missing/out.parquet"}, "there is no folder"),
        ("flag", {"items_out": "items.XLSX"}, "not written as .xlsx"),
        ("flag", {"output": "."}, "is a folder"),
        ("flag", {"output": "a", "items_out": "here/a"}, "--output and --items-out both"),
        ("flag", {"output": None, "items_out": "-"}, "main result and --items-out both"),
        ("flag", {"calibration": "in.parquet", "items_out": "link"}, "link is an input"),
        ("ingest", {"file": "in.parquet#Sheet1", "output": "in.parquet"}, "is an input"),
        ("report", {"output": "a", "figures": "a"}, "--output and --figures both"),
        ("run exam", {"items_out": "items.parquet", "output": "."}, "and --output both"),
        ("run quiz", {"source": "in.parquet", "output": "."}, "responses.parquet is an input"),
        ("run quiz", {"output": "in.parquet/results"}, "cannot be a folder"),
    ],
)
def test_a_hopeless_output_is_refused_before_any_work(responses, command, paths, message):
    Path("link").symlink_to("in.parquet")
    Path("responses.parquet").symlink_to("in.parquet")
    Path("here").symlink_to(".")
    with pytest.raises(RespcliError, match=message):
        stage_of(command, {name: path and Path(path) for name, path in paths.items()})


def test_a_result_folder_neither_replaces_nor_removes_an_input(responses):
    for result in (b"new", None):
        with pytest.raises(InputError, match="holds in.parquet"), Outputs() as outputs:
            stage = stage_of("run exam", {"history": [responses], "output": Path(".")}, outputs)
            stage.write_set(Path("."), "results", {"other": b"new", "in.parquet": result})
    assert os.listdir() == ["in.parquet"]


def test_the_truth_beside_a_simulation_replaces_only_an_earlier_truth(respcli, tmp_path):
    words = ("simulate", "quiz", "--persons", 5, "-o", tmp_path / "class.parquet")
    write_table(Table(pl.DataFrame({"mine": [1]})), truth := tmp_path / "class.truth.parquet")
    assert "class.truth.parquet is not as respcli wrote it" in respcli(*words, code=2).stderr
    assert os.listdir(tmp_path) == [truth.name]
    truth.unlink()
    for seed in (1, 2):
        respcli(*words, "--seed", seed)


def test_an_input_behind_a_redirection_is_protected_too(responses):
    with responses.open("rb") as source:
        done = subprocess.run([*PROGRAM, "rod", "-o", responses], stdin=source, capture_output=True)
    assert done.returncode == 2
    assert b"is an input" in done.stderr


def test_a_late_failure_takes_back_all_that_the_command_wrote(probe, tmp_path):
    body = "stage.write_set(Path('x'), 'y', {'a': b'new'}); stage.write(output, b'new'); 1 / 0"
    done = subprocess.run([*probe(body), "-o", "main"], cwd=tmp_path, capture_output=True)
    assert b"ZeroDivisionError" in done.stderr
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=lambda each: each.name)
def test_a_run_that_is_told_to_end_leaves_no_draft(probe, tmp_path, number):
    body = (
        f"stage.write_set(Path('x'), 'y', {{'a': b'new'}}); {BOTH}; os.kill(os.getpid(), {number})"
    )
    done = subprocess.run([*probe(body), "-o", "main", "--more-out", "more"], cwd=tmp_path)
    assert done.returncode == -number
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("command", "option", "name"),
    [
        ("run quiz", "output", "pools.parquet"),
        ("run quiz", "output", "marks.xlsx"),
        ("run exam", "output", "report.html"),
        ("report", "dossiers", "candidate-007.html"),
    ],
)
def test_a_folder_with_a_users_file_in_the_way_is_refused_before_any_work(
    tmp_path, command, option, name
):
    (tmp_path / "notes.parquet").write_text("mine")
    stage_of(command, {option: tmp_path})
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"holds {name}, which"):
        stage_of(command, {option: tmp_path})


def test_the_names_checked_beforehand_are_those_that_a_quiz_run_may_write():
    results = api.run_quiz(pl.DataFrame({"person": "a", "item": ["1", "2"], "score": [0, 1]}))
    assert {*results.files(), *results.report().files()} == set(folder_files("run quiz"))


def test_a_file_size_limit_leaves_earlier_results_untouched(probe, tmp_path):
    for name in ("main", "more"):
        (tmp_path / name).write_bytes(b"old")
    limited = ["bash", "-c", 'ulimit -f 100 && exec "$@"', "bash"]
    done = subprocess.run(
        [*limited, *probe(BOTH), "-o", "main", "--more-out", "more"],
        cwd=tmp_path,
        capture_output=True,
    )
    assert (done.returncode, done.stderr) == (1, b"error: cannot write main: File too large.\n")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old", b"old"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_fails_and_writes_no_further_file(probe, tmp_path):
    with open("/dev/full", "wb") as full:
        words = [*probe(BOTH), "--more-out", tmp_path / "more"]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr == b"error: cannot write standard output: No space left on device.\n"
    assert not os.listdir(tmp_path)


def test_a_closed_pipe_is_quiet_and_keeps_further_files_and_the_exit_code(probe, tmp_path):
    words = [*probe(BOTH + "; raise typer.Exit(4)"), "--more-out", tmp_path / "more"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert child.stderr.read() == b""
    assert child.returncode == 4
    assert (tmp_path / "more").read_bytes() == b"new"


@pytest.mark.parametrize("share", [0, 0.9])
def test_an_upstream_failure_is_no_empty_success(respcli, responses, share):
    data = responses.read_bytes()
    Path("out.parquet").write_bytes(b"old")
    done = respcli("rod", "-o", "out.parquet", stdin=data[: int(share * len(data))], code=2)
    assert done.stderr.startswith("error: standard input is")
    assert Path("out.parquet").read_bytes() == b"old"


def test_dev_stdout_is_written_into_even_when_it_is_a_file(responses):
    with open("log", "w+b") as redirected:
        subprocess.run([*PROGRAM, "rod", responses, "-o", "/dev/stdout"], stdout=redirected)
        assert pl.read_parquet(redirected.read()).height == 3


def test_a_table_is_written_in_the_format_that_its_name_promises(respcli, responses):
    respcli("rod", responses, "-o", "out.csv")
    assert pl.read_csv("out.csv")["person", "time"].rows() == [("a", 1.5), ("a", 2.0), ("b", None)]


def test_a_rerun_removes_the_last_runs_set_and_nobody_elses_files(tmp_path, caplog):
    def write(name, *files):
        with Outputs() as outputs:
            stage_of("report", {}, outputs).write_set(tmp_path, name, dict.fromkeys(files, b"x"))
        return sorted(path.name for path in tmp_path.glob("[!.]*"))

    write("figures", "all.svg", "ann.svg")
    write("dossiers", "ann.html")
    (tmp_path / "logo.svg").write_text("mine")
    assert write("figures", "all.svg", "bo.svg") == ["all.svg", "ann.html", "bo.svg", "logo.svg"]
    assert "logo.svg, not from this run" in caplog.text
    assert write("dossiers") == ["all.svg", "bo.svg", "logo.svg"]


def test_options_that_can_name_a_person_reach_no_metadata_even_from_an_older_table(tmp_path):
    ingested = [{"command": "ingest", "options": {"where": "person != 's007'", "format": "long"}}]
    write_table(Table(pl.DataFrame({"n": [1]}), "responses", steps=ingested), tmp_path / "in")
    stage = stage_of("run exam", {"person": ["s007"], "title": "The case of s007", "fdr": 0.1})
    stage.read(tmp_path / "in")
    stage.read(tmp_path / "in", role="baseline")
    stored = to_parquet(stage.table("calibration", pl.DataFrame({"item": ["q"]})))
    assert b"s007" not in stored
    assert stored.count(b'"format": "long"') == 2
