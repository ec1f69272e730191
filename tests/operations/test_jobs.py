"""The nightly job and the CI job are run as docs/operations.md prints them."""

import json
import re
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from respcli.tables.kinds.flags import open_flags

EXPORT = {"person": "CandidateID", "item": "ItemID", "score": "Correct", "time": "Latency"}


@pytest.fixture(scope="module")
def blocks(root):
    text = (root / "docs" / "operations.md").read_text(encoding="utf-8")
    return dict(re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def test_the_crontab_line_is_silent_until_something_is_flagged_or_fails(blocks, shell, tmp_path):
    exam = tmp_path / "exam"
    (exam / "exports").mkdir(parents=True)
    (exam / "nightly.sh").write_text(blocks["sh"])
    (exam / "nightly.toml").write_text(blocks["toml"])
    (exam / "secret.key").write_text("0123456789abcdef" * 4)
    shell(
        "respcli simulate exam --persons 200 --late-persons 80 --items 60 --exposed-persons 0"
        " --leak-persons 2 --leak-items 12 -o early.parquet --late-out late.parquet\n"
        "respcli calibrate-rt early.parquet --min-ess 100 -o calibration.parquet",
        exam,
    )
    late = pl.read_parquet(exam / "late.parquet").with_columns(pl.col("time") * 1000)
    late = late.select(*EXPORT).rename(EXPORT)
    path, line = blocks["crontab"].splitlines()
    assert "%" not in line  # cron would end the command there.
    path = path.removeprefix("PATH=").replace("/opt/respcli/bin", str(Path(sys.executable).parent))

    def mail(export):
        if export is not None:
            export.write_csv(exam / "exports" / f"{date.today()}.csv")
        words = ["/bin/sh", "-c", line.split(maxsplit=5)[5]]
        environment = {"HOME": str(tmp_path), "PATH": path}
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return done.stdout + done.stderr

    assert mail(None).startswith("respcli: exit 2\n")
    assert mail(late.clear()) == ""
    (exam / "nights" / f"{date.today()}.parquet").rename(exam / "nights" / "earlier.parquet")
    alarm = mail(late)
    persons = pl.read_parquet(exam / "flags" / f"{date.today()}.parquet")
    assert alarm.startswith("respcli: exit 4\n")
    assert open_flags(persons)["person"][0] in alarm
    with (exam / "reviewed.csv").open("a") as reviewed:
        reviewed.writelines(f"{person}\n" for person in open_flags(persons)["person"])
    items = pl.read_parquet(exam / "flags" / f"{date.today()}-items.parquet")
    items.filter("flagged").select("item").write_csv(exam / "retired.csv")
    assert mail(late) == ""
    assert not set(persons["person"]) & set(late["CandidateID"])
    log = [json.loads(line) for line in (exam / "log.jsonl").read_text().splitlines()]
    assert {record["command"] for record in log} == {"ingest", "flag"}


def test_the_ci_job_accepts_another_seed_and_rejects_other_data(blocks, shell, fixtures, tmp_path):
    _install, ingest, run, verify = re.findall(r"- run: (.*)", blocks["yaml"])
    shutil.copy(fixtures / "quiz_items.csv", tmp_path / "items.csv")
    quiz = pl.read_csv(fixtures / "quiz.csv").filter(pl.col("person") < "s061")
    quiz.write_csv(tmp_path / "quiz.csv")
    settings = "[run.quiz]\nm = 2\nmethod = 'pmm'\nsensitivity = false"
    (tmp_path / "respcli.toml").write_text(settings)
    shell(f"{ingest}\n{run} --seed 2\nmv rerun results\n{run}\n{verify}", tmp_path)
    shell(f"mv rerun two\n{run} --threads 3\nrespcli verify two rerun", tmp_path)

    quiz.with_columns(score=1 - pl.col("score")).write_csv(tmp_path / "quiz.csv")
    listed = shell(f"{ingest}\n{run}\n{verify} || echo exit $?", tmp_path).stdout
    assert "differs: score_fit.parquet: mean" in listed
    assert "changed: input of step 1 ingest" in listed
    assert listed.endswith("exit 5\n")
