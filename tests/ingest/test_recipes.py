"""The query and the recipes in docs/platforms.md, run as printed."""

import json
import os
import random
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


def moodle_database(rng):
    """Return simulated attempts as Moodle stores them, and the true rows.

    Each quiz has a description on a page of its own, and four weighted questions.
    """
    database = sqlite3.connect(":memory:")
    database.executescript("""
        CREATE TABLE mdl_quiz_attempts (quiz, userid, attempt, uniqueid, layout, preview, state,
            timestart, timefinish, sumgrades);
        CREATE TABLE mdl_question_attempts
            (id, questionusageid, slot, questionid, behaviour, maxmark, responsesummary);
        CREATE TABLE mdl_question_attempt_steps
            (questionattemptid, sequencenumber, state, fraction, timecreated, userid);
    """)

    def insert(table, *row):
        database.execute(f"INSERT INTO mdl_{table} VALUES ({','.join('?' * len(row))})", row)

    truth = []
    for user in range(10, 40):
        slots = rng.sample(range(1, 6), 5)
        now, total, histories = 1000, 0, {}
        behaviour = rng.choice(["deferredfeedback", "interactive"])
        for slot in slots:
            spent, fraction = rng.randint(5, 200), rng.choice([1, 0.5, 0, -0.25])
            now += spent
            if slot == 5:
                history = [("complete", None, now), ("finished", None, None)]
            elif behaviour == "deferredfeedback":
                history = [("complete", None, now), ("gradedpartial", fraction, None)]
            elif rng.random() < 0.3:  # Saved, but never checked.
                history = [("todo", None, now), ("gradedpartial", fraction, None)]
            else:
                history = [("todo", None, now - 3), ("gradedpartial", fraction, now)]
            if slot != 5 and rng.random() < 0.2:
                history.append(("mangrpartial", fraction := 0.75, 90000))
            histories[slot] = [("todo", None, 1000), *history]
            if slot != 5:
                total += fraction * slot
                truth.append((str(user), str(500 + slot), fraction * slot, spent))
        finish = now + rng.randint(2, 60)
        layout = ",".join(f"{slot},0" for slot in slots)
        insert("quiz_attempts", 42, user, 1, user, layout, 0, "finished", 1000, finish, total)
        for slot, history in histories.items():
            kind, most = ("informationitem", 0) if slot == 5 else (behaviour, slot)
            insert("question_attempts", user * 10 + slot, user, slot, 500 + slot, kind, most, "a")
            for number, (state, fraction, stamp) in enumerate(history):
                step = number, state, fraction, stamp or finish, user
                insert("question_attempt_steps", user * 10 + slot, *step)
    return database, truth


def test_moodle_query_gives_the_true_points_and_times(chosen):
    database, truth = moodle_database(random.Random(5))
    frame = ingest(pl.read_database(block("SELECT"), database))
    database.close()
    points = pl.col("score") * pl.col("max_score") + pl.col("extra_points")
    assert frame.select("person", "item", points, "time").rows() == truth
    assert frame["position"].to_list() == frame["order"].to_list() == [1, 2, 3, 4] * 30
    assert len(chosen) == 1 and "clipped" in chosen[0]


@needs_jq
def test_canvas_recipe_with_a_retake(write, recipe):
    def events(day, *answers):
        saved = [
            {
                "event_type": "question_answered",
                "event_data": [{"quiz_question_id": item, "answer": "3"}],
                "created_at": f"2030-05-0{day}T10:{clock}Z",
            }
            for item, clock in answers
        ]
        return json.dumps({"quiz_submission_events": saved})

    def submission(day):
        span = {
            "started_at": f"2030-05-0{day}T10:00:00Z",
            "finished_at": f"2030-05-0{day}T10:05:00Z",
        }
        return json.dumps({"quiz_submissions": [{"id": 4, "user_id": 9, "attempt": day} | span]})

    write(
        "id,submitted,attempt,1: A?,1.0,2: B?,1.0\n9,2030-05-02 10:05:00 UTC,2,x,1.0,y,1.0\n"
        "9,2030-05-01 10:05:00 UTC,1,z,0.0,y,1.0\n",
        "student_analysis.csv",
    )
    pages = events(1, ("1", "00:50"), ("2", "02:00")), events(2, ("2", "00:12"), ("1", "00:30"))
    write("".join(pages), "events-4.json")
    write(submission(2) + submission(1) + submission(2), "submissions.json")
    assert recipe("canvas.parquet")["time"].to_list() == [50, 70]
    latest = write(submission(2), "submissions.json")
    assert recipe("canvas.parquet")["time"].to_list() == [None, 70]
    files = [latest.with_name(name) for name in ("student_analysis.csv", "events.jsonl")]
    assert ingest(files, attempt="last")["time"].to_list() == [18, 12]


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
