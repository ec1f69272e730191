"""Moodle, Canvas, QTI and xAPI."""

import json

import pytest

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest

MEASURED = ("person", "item", "score", "time", "order")


def test_moodle_steps(samples, said):
    frame = ingest(samples / "moodle_steps.csv")
    assert frame.select(*MEASURED, "position", "status").rows() == [
        ("8", "502", 0.5, 30 + 6, 1, 1, "answered"),
        ("8", "501", 0, 70, 2, 2, "answered"),
        ("8", "503", 0, None, None, 3, "omitted"),
        ("9", "501", 1, None, 1, 1, "answered"),
        ("9", "502", 0, None, 1, 2, "answered"),
        ("9", "503", None, 25, 3, 3, "answered"),
    ]
    for phrase in (
        "1 attempt: previews",
        "one question a page",
        "first attempt",
        "1 score outside",
    ):
        assert phrase in said()


def test_moodle_keeps_a_later_attempt_whole_with_its_checked_answers(samples):
    frame = ingest(samples / "moodle_steps.csv", attempt="last").filter(person="8")
    assert frame.select(MEASURED).rows() == [("8", "501", 1, 4, 1), ("8", "504", 1, 20, 2)]


def test_moodle_grades_give_scores_and_nothing_personal(samples, said):
    frame = ingest(samples / "moodle_grades.csv")
    assert frame.select("person", "item", "score", "status", "max_score").rows() == [
        ("s001", "Q1", 0.5, "answered", 2),
        ("s001", "Q2", 0, "omitted", 3),
        ("s002", "Q1", 0, "answered", 2),
        ("s002", "Q2", None, "answered", 3),
    ]
    assert "add the quiz's logs" in said()


def test_translated_moodle_grades(read):
    frame = read(
        "Nachname;Vorname;E-Mail-Adresse;Status;Bewertung/4,00;F 1 /4,00\n"
        "A;Eins;s001@example.org;Beendet;1,00;1,00\nGesamtdurchschnitt;;;;1,00;1,00\n"
    )
    assert frame.select("person", "item", "score").rows() == [("s001@example.org", "Q1", 0.25)]


def test_canvas_analysis_with_events(samples):
    frame = ingest([samples / "canvas_events.jsonl", samples / "canvas_analysis.csv"])
    assert frame.select(*MEASURED, "status").rows() == [
        ("55", "71", 1, 25, 2, "answered"),
        ("55", "72", 0.5, 40, 1, "answered"),
        ("56", "71", 0, None, 1, "answered"),
        ("56", "72", 0, None, None, "omitted"),
        ("56", "73", 1, None, 2, "answered"),
    ]
    assert "Student" not in frame.write_csv()


def test_canvas_events_of_another_attempt_are_not_used(samples, write):
    analysis = "id,submitted,71: Force?,1.0\n55,2030-03-01 {} UTC,newton,1.0\n"
    times = [
        ingest([write(analysis.format(end)), samples / "canvas_events.jsonl"])["time"].item()
        for end in ("09:20:00", "11:00:00")
    ]
    assert times == [25, None]


def test_half_of_a_canvas_export_says_what_is_missing(samples, write, said):
    assert "time" not in ingest(samples / "canvas_analysis.csv").columns
    assert "add the submission events" in said()
    with pytest.raises(InputError, match="student analysis"):
        ingest(samples / "canvas_events.jsonl")
    with pytest.raises(InputError, match="no user_id"):
        ingest(write('{"quiz_submission_events": []}'))


def test_qti_takes_a_cumulative_duration_once(samples):
    assert ingest(samples / "qti.xml").select(*MEASURED, "answer").rows() == [
        ("c017", "dose", 1, 50, 2, "A"),
        ("c017", "route", 0.5, 64.5, 1, "A|C"),
        ("c017", "timing", 0, 5, 3, None),
    ]
    first = ingest(samples / "qti.xml", attempt="first")
    assert first.select(MEASURED).row(0) == ("c017", "dose", 0, 20, 1)


def test_qti_results_written_in_one_batch_have_no_order(samples, read):
    text = (samples / "qti.xml").read_text()
    frame = read(
        text.replace("T09:00:", "T09:05:00.0")
        .replace("T09:01:", "T09:05:00.1")
        .replace("T09:02:", "T09:05:00.2")
    )
    assert frame["order"].null_count() == 3


def test_qti_without_a_candidate_can_take_the_file_name(samples, write):
    path = write((samples / "qti.xml").read_text().replace(' sourcedId="c017"', ""), "c018.xml")
    with pytest.raises(InputError, match="person={file}"):
        ingest(path)
    assert set(ingest(path, col={"person": "{file}"})["person"]) == {"c018"}


def test_xapi_leaves_out_voided_repeated_and_container_statements(samples):
    frame = ingest(samples / "xapi.jsonl")
    assert [(p, i[-1], *rest) for p, i, *rest in frame.select(MEASURED).rows()] == [
        ("s001", "a", 0, 20, 1),
        ("s001", "b", 0.5, 65, 2),
        # These two durations count from one moment.
        ("s002", "a", 1, None, 2),
        ("s002", "b", 0, None, 1),
    ]
    assert "Student" not in frame.write_csv()


def test_xapi_takes_a_cumulative_duration_once(samples):
    last = ingest(samples / "xapi.jsonl", attempt="last")
    assert last.select("score", "time").row(0) == (1, 50)


def test_xapi_as_an_array_or_a_stores_reply(samples, read):
    statements = [json.loads(line) for line in (samples / "xapi.jsonl").read_text().splitlines()]
    expected = ingest(samples / "xapi.jsonl")
    assert read(json.dumps(statements[::-1], indent=2)).equals(expected)
    assert read(json.dumps({"statements": statements, "more": ""})).equals(expected)
    assert read('{"statements": []}').is_empty()


@pytest.mark.parametrize("format", ["moodle", "canvas", "qti", "xapi"])
def test_a_file_of_another_format_is_named(samples, format):
    with pytest.raises(InputError, match="long.csv is not"):
        ingest(samples / "long.csv", format=format)


def test_formats_are_not_mixed(samples):
    with pytest.raises(InputError, match="Ingest each kind apart"):
        ingest([samples / "long.csv", samples / "qti.xml"])
