"""The query and the recipes in docs/platforms.md, run as printed."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from respcli.ingest.pipeline import ingest

PAGE = (Path(__file__).parents[2] / "docs/platforms.md").read_text()
BLOCKS = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
MEASURED = ("person", "item", "score", "time", "order")
needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")


def block(word):
    return next(each for each in BLOCKS if word in each)


@pytest.fixture
def recipe(tmp_path):
    def run(output):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        script = ["sh", "-ec", block(output)]
        subprocess.run(script, cwd=tmp_path, env={**os.environ, "PATH": path}, check=True)
        return pl.read_parquet(tmp_path / output)

    return run


def test_moodle_query():
    database = sqlite3.connect(":memory:")
    database.executescript("""
        CREATE TABLE mdl_quiz_attempts
            (quiz, userid, attempt, uniqueid, layout, preview, state, timestart);
        CREATE TABLE mdl_question_attempts
            (id, questionusageid, slot, questionid, behaviour, responsesummary);
        CREATE TABLE mdl_question_attempt_steps
            (questionattemptid, sequencenumber, state, fraction, timecreated, userid);
        INSERT INTO mdl_quiz_attempts VALUES (42, 8, 1, 70, '1,2,0', 0, 'finished', 1000);
        INSERT INTO mdl_question_attempts VALUES
            (1, 70, 1, 500, 'informationitem', NULL), (2, 70, 2, 501, 'deferredfeedback', 'ohm');
        INSERT INTO mdl_question_attempt_steps VALUES
            (1, 0, 'todo', NULL, 1000, 8), (1, 1, 'finished', NULL, 1050, 8),
            (2, 0, 'todo', NULL, 1000, 8), (2, 1, 'complete', NULL, 1040, 8),
            (2, 2, 'gradedright', 1, 1050, 8);
    """)
    frame = ingest(pl.read_database(block("SELECT"), database))
    database.close()
    assert frame.select(*MEASURED, "position").rows() == [("8", "501", 1, 40, 1, 1)]


@needs_jq
def test_canvas_recipe(samples, write, recipe):
    submissions = []
    for number, line in enumerate((samples / "canvas_events.jsonl").read_text().splitlines()):
        submissions.append(json.loads(line) | {"id": number})
        events = submissions[-1].pop("quiz_submission_events")
        pages = ({"quiz_submission_events": page} for page in (events[:2], events[2:]))
        write("".join(map(json.dumps, pages)), f"events-{number}.json")
    write(json.dumps({"quiz_submissions": submissions}), "submissions.json")
    analysis = write((samples / "canvas_analysis.csv").read_bytes(), "student_analysis.csv")
    assert recipe("canvas.parquet").equals(ingest([analysis, samples / "canvas_events.jsonl"]))


def test_prairielearn_recipe(write, recipe):
    write(
        "UID,UIN,Username,Name,Role,Assessment,Assessment instance,Question,Submission date,"
        "Score,Correct,Max points\n"
        "s001,1,s001,One,Student,Exam 1,1,beam,2030-03-01T09:01:35-06,1,TRUE,4\n"
        "s001,1,s001,One,Student,Exam 1,1,truss,2030-03-01T09:03:00-06,0.5,FALSE,4\n"
        "s001,1,s001,One,Student,Exam 1,1,truss,2030-03-01T09:03:05-06,,,4\n"
        "t001,2,t001,Two,Staff,Exam 1,1,beam,2030-03-01T08:00:00-06,1,TRUE,4\n",
        "all_submissions.csv",
    )
    frame = recipe("prairielearn.parquet")
    assert frame.select(MEASURED).rows() == [
        ("s001", "beam", 1, None, 1),
        ("s001", "truss", 0.5, 90, 2),
    ]
    assert "Name" not in frame.columns


@needs_jq
def test_open_edx_recipe(write, recipe):
    def check(source, minute, event):
        stamp = f"2030-03-01T09:0{minute}:10.250000+00:00"
        fields = {"event_type": "problem_check", "event_source": source, "time": stamp}
        return json.dumps(fields | {"context": {"user_id": 3}, "event": event}) + "\n"

    write(
        check("server", 1, {"problem_id": "p4", "grade": 1, "max_grade": 2})
        + check("browser", 2, "input_p5=choice_0")
        + check("server", 3, {"problem_id": "p5", "grade": 1, "max_grade": 1}),
        "tracking.log",
    )
    rows = recipe("openedx.parquet").select(MEASURED).rows()
    assert rows == [("3", "p4", 0.5, None, 1), ("3", "p5", 1, 120, 2)]
