"""What the page and the workbook say of marks."""

import io
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from scipy import stats

from respcli.quiz.marks import marks
from respcli.report.figure import figure_files
from respcli.report.labels import short_names
from respcli.report.page import build_report
from respcli.tables.table import Table


def responses_of(scores, worth=1.0):
    person, item = np.indices(np.shape(scores)).reshape(2, -1)
    return pl.DataFrame(
        {
            "person": [f"s{each}" for each in person],
            "item": [f"Q{each}" for each in item],
            "score": np.ravel(scores).astype(float),
            "max_score": np.broadcast_to(worth, np.shape(scores)).ravel().astype(float),
        }
    )


def test_marks_and_the_need_of_help_follow_the_points(read):
    scores = [[1, 1, 1, 1, 0], [0, 0, 0, 0, 1], *[[1] * 5] * 10]
    report = build_report([responses_of(scores, [1, 1, 1, 1, 16])])

    assert read(report).cards["Students who may need help"] == {"1 student": "s0"}
    assert [(row["Points"], row["Mark"]) for row in read(report).rows("Mark")] == [
        ("4 of 20", "20%")
    ]
    tiles = read(report).tiles
    assert (tiles["average mark"], tiles["scored 80% or more"]) == ("91.7%", "92%")


def test_many_weak_students_do_not_hide_one_another(read):
    scores = [[1] * 9 + [0]] * 7 + [[1] * 2 + [0] * 8] * 5
    listed = read(build_report([responses_of(scores)])).cards["Students who may need help"]
    assert listed == {"5 students": "s7, s8, s9, s10, s11"}


def test_a_small_class_is_never_told_that_its_keys_were_checked(read, quiz):
    report = build_report([quiz.filter(pl.col("person") <= "s012")])
    assert "The class is too small to tell whether every key is right" in read(report).cards
    assert "No item is likely to have a wrong key" not in report.html()


def test_a_term_counts_students_and_its_intervals_are_over_them(read):
    rng = np.random.default_rng(0)
    scores = rng.random((3, 20, 6)) < rng.uniform(0.3, 0.9, (20, 1))
    term = pl.concat(
        responses_of(each).with_columns(
            assessment=pl.lit(f"week {week}"), cohort=pl.int_range(120) // 60
        )
        for week, each in enumerate(scores)
    )
    report = build_report([term.remove(person="s19", assessment="week 1")], by=["cohort"])

    lower, upper = stats.ttest_1samp(scores[:, :10].mean(axis=(0, 2)), 0).confidence_interval()
    first, second = read(report).rows("cohort")
    assert report.subtitle.startswith("20 students · 3 quizzes · 59 sittings")
    assert (first["Students"], second["Students"]) == ("10", "10")
    assert first["95% interval"] == f"{lower:.0%} to {upper:.0%}"
    assert read(report).cards["Over the term"]["1 student missed a quiz"] == "s19"
    assert read(report).rows("week 1")[-1]["week 1"] == "–"


def test_choices_that_change_results_are_on_the_page(read, quiz, fit_table):
    slow = (pl.col("item") == "Q02") & (pl.col("person") <= "s085")
    imputed = quiz.with_columns(
        imputation=1, imputed=slow, time_recorded=pl.when(slow).then(5000).otherwise("time")
    ).with_columns(score=pl.when(item="Q01").then(0.5).otherwise("score"))
    responses = Table(imputed, "responses", {"choices": ["Kept the best attempt."]})

    page = read(build_report([responses, fit_table({"Intercept": 1.0}, correct_at=0.5)]))

    said = page.text("#findings .bullets")
    assert all(each in said for each in ("best attempt", "Q02 (50%)", "50% of the credit or more"))


def test_a_regraded_item_is_no_longer_a_finding(read, quiz):
    flipped = quiz.with_columns(
        score=pl.when(item="Q03").then(1 - pl.col("score")).otherwise("score")
    )
    assert list(read(build_report([flipped])).cards["Check the answer key"]) == ["Q03"]

    report = build_report([flipped, marks(flipped, drop_items=["Q03"])])

    assert "Check the answer key" not in read(report).cards
    assert read(report).rows("Before regrading")[0]["Points"].endswith("of 13")


@pytest.mark.parametrize("mastery", [0.8, 0.72])
@pytest.mark.parametrize("items", [14, 200])
def test_the_bars_past_the_target_hold_those_who_reached_it(mastery, items):
    scores = np.random.default_rng(0).random((60, items)) < 0.75
    bars = build_report([responses_of(scores)], mastery=mastery).figures[0].data["bars"]
    past = bars.filter(pl.col("end") > mastery + 1e-9)
    assert past["students"].sum() == np.sum(scores.mean(axis=1) >= mastery)
    assert past["start"].min() >= mastery - 1e-9


def test_figure_2b_has_imputed_times_on_a_plain_scale(quiz):
    breaks = pl.col("time") > 1200
    imputed = quiz.with_columns(
        imputation=1,
        imputed=breaks,
        time_recorded="time",
        time=pl.when(breaks).then(1.0).otherwise("time"),
    )
    figure = next(each for each in build_report([imputed]).figures if each.name == "item-times")
    bars = figure.data["times"]
    first = bars.filter(start=0)
    assert np.ptp((bars["end"] - bars["start"]).to_numpy()) < 1e-6
    assert first["students"].sum() == (imputed["time"] < first["end"][0]).sum()


def test_an_exported_figure_draws_and_names_the_chosen_student(quiz):
    report = build_report([quiz], persons=["s042"])
    figure = next(each for each in report.figures if each.name == "marks-and-time")
    assert figure.data["responses"]["elapsed"].max() == pytest.approx(
        quiz.filter(person="s042")["time"].sum()
    )
    assert b"Highlighted: s042" in figure_files([figure])["marks-and-time.svg"]


def test_long_names_stay_distinct():
    names = [f"Introduction to biology, part {n:03}, question on cells" for n in range(120)]
    labels = short_names([*names, "short"], 19)
    assert len(set(labels.values())) == 121 and max(map(len, labels.values())) <= 19


def test_the_workbook_holds_the_marks_and_keeps_text_as_text(read):
    ids = ["007", "=1+1", "@SUM(A1)", "1e5", "<r>x</r>", "http://example.org", "-2", "{=A1}"]
    responses = responses_of(np.tri(8)).with_columns(
        pl.col("person").replace([f"s{n}" for n in range(8)], ids),
        pl.col("item").replace("Q0", "=A1"),
        answer=pl.lit("+1"),
    )

    book = build_report([responses]).workbook()

    sheets = pl.read_excel(io.BytesIO(book), sheet_id=0)
    assert dict(sheets["Marks"].select("Student", "Points").rows()) == dict(
        zip(ids, range(1, 9), strict=True)
    )
    assert "=A1" in sheets["Items"]["Item"] and "=A1" in sheets["Points"].columns
    with zipfile.ZipFile(io.BytesIO(book)) as parts:
        cells = b"".join(parts.read(name) for name in parts.namelist() if "worksheets/" in name)
    assert not re.search(rb"<f[ >]|<hyperlink", cells)


def test_a_missing_response_counts_against_its_own_topic(read):
    responses = responses_of(np.ones((5, 2))).with_columns(topic="item")
    report = build_report([responses.remove(person="s0", item="Q0")], by=["topic"])
    found = {row["topic"]: row["Average mark"] for row in read(report).rows("topic")}
    assert found == {"Q0": "80%", "Q1": "100%"}
