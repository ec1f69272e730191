"""Real public data and public samples of the platforms' formats."""

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest
from respcli.quiz.marks.marking import marks

CHESS = {"col": {"score": "Y{item}", "time": "RT{item}"}, "na": {"score": 9, "time": 10000}}


def test_credential_scored_items(shared):
    col = {"score": "iraw.{item}", "time": "idur.{item}", "answer": "iresp.{item}"}
    frame = ingest(shared / "data/credential_form1.csv", col=col, where="item <= 170")
    assert frame.height == 1636 * 170
    assert frame["time"].null_count() == 105
    assert (frame["status"] != "answered").sum() == 135


def test_chess_codes_are_caught_and_r_data_equals_csv(shared):
    path = shared / "data/amsterdam_chess.csv"
    with pytest.raises(InputError, match="--na score=9"):
        ingest(path)
    with pytest.raises(InputError, match="--na time=10000"):
        ingest(path, na={"score": 9})
    text, stored = ingest(path, **CHESS), ingest(shared / "data/AmsterdamChess.RData", **CHESS)
    assert text.drop("ELO").equals(stored.drop("ELO"))
    # R writes 15 significant digits to CSV.
    assert text["ELO"].to_list() == pytest.approx(stored["ELO"].to_list(), rel=1e-14)


def test_pisa_log_times(shared):
    path = shared / "data/pisa2018_long.csv"
    with pytest.raises(InputError, match="--time-unit log-s"):
        ingest(path, col={"time": "log_RT"})
    frame = ingest(path, col={"time": "log_RT"}, time_unit="log-s")
    assert frame["item"][0] == "1.0"
    assert frame["time"].to_list() == pytest.approx(frame["RT"].to_list())


def test_cmu_times_add_up_to_each_students_last_stamp(shared):
    frame = ingest(
        shared / "data/cmu_midterm_events.tsv",
        format="events",
        names=["timestamp", "person", "item", "score"],
        time_unit="ms",
    )
    timed = frame.filter(~pl.col("time").has_nulls().over("person"))
    students = timed.group_by("person").agg(pl.col("time").sum(), pl.col("timestamp").max())
    assert frame["person"].n_unique() == 1609 and students.height > 1560
    # Flick-throughs that share a stamp count for neither item.
    assert (students["time"] - students["timestamp"]).abs().max() < 10


@pytest.mark.parametrize(
    "name, height",
    [
        ("moodle/grades-report.csv", 26 * 8),
        ("moodle/responses-report.csv", 26 * 2),
        ("qti/sdk-v2p2-no-score.xml", 1),
        ("xapi/moodle-logstore-answered.json", 1),
        ("xapi/openedx-evaluated.json", 1),
    ],
)
def test_public_samples_without_times(shared, name, height):
    frame = ingest(shared / "formats" / name)
    assert frame.height == height
    assert "time" not in frame.columns or frame["time"].is_null().all()


def test_tao_results(shared):
    frame = ingest(shared / "formats/qti/tao-three-items.xml", col={"person": "{file}"})
    assert frame.select("time", "order").rows() == [(1, 1), (10, 2), (5, 3)]


@pytest.mark.parametrize(
    "name, person, total",
    [
        ("formats/moodle/grades-report.csv", "Email address", "Grade/10.00"),
        ("cases/files/moodle_negative_marks.csv", "Email address", "Grade/2.00"),
        ("cases/files/moodle_grade_items.csv", "Email address", "Grade/2.00"),
        ("cases/files/moodle_right_answers.csv", "Email address", "Grade/4.00"),
        ("cases/files/moodle_pair_grades.csv", "Email address", "Grade/5.00"),
        ("cases/files/moodle_pair_responses.csv", "Email address", "Grade/5.00"),
        ("cases/files/moodle_attempts.csv", "Email address", "Grade/4.00"),
        ("cases/files/canvas_weights.csv", "id", "score"),
        ("cases/files/canvas_unmarked.csv", "id", "score"),
        ("cases/files/canvas_retake.csv", "id", "score"),
        ("cases/files/canvas_new_quizzes.csv", "ID", "OverallScore"),
    ],
)
def test_marks_are_the_platforms_own_totals(shared, name, person, total):
    stated = pl.read_csv(shared / name, infer_schema=False).drop_nulls(person)
    points = pl.col(total).str.strip_prefix("'").cast(pl.Float64, strict=False)
    best = dict(stated.group_by(person).agg(points.max()).rows())
    found = marks(ingest(shared / name, attempt="best")).marks
    # Moodle rounds each question's mark to two decimals.
    assert dict(found.select("person", "points").rows()) == pytest.approx(best, abs=0.021)
