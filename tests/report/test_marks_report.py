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
    assert "Likely to have a wrong key" not in read(report).text("#findings")


def test_only_items_that_were_judged_are_cleared(read):
    responses = responses_of([[0, 1, 0], [0, 0, 1]] * 6).with_columns(time=30)
    page = read(build_report([responses, marks(responses, drop_items=["Q0"])]))
    assert (
        page.cards["Checked and not found"]["Very hard"]
        == "Not found in the 2 items judged, out of 3."
    )

    few_scores = responses.with_columns(score=pl.when(pl.col("person") > "s7").then("score"))
    assert "Very hard" not in read(build_report([few_scores])).text("#findings")


def test_a_pools_range_takes_in_its_rare_variants(read):
    variant = np.repeat([0, 1, 2], [6, 11, 10])
    responses = responses_of((variant > 0)[:, None]).with_columns(
        item=pl.Series(variant).cast(str), pool=pl.lit("only")
    )
    assert read(build_report([responses])).rows("Pool")[0]["Their easiness"] == "0% to 100%"


def test_one_student_in_hundreds_is_not_nobody(read):
    page = read(build_report([responses_of([[1]] + [[0]] * 249)]))
    assert page.tiles["scored 80% or more"] == "0.4%"


def test_an_easiness_on_a_threshold_counts_whatever_its_last_bit(read):
    page = read(build_report([responses_of([[0.1, 0.9], [0.5, 1.0], [0.2, 0.9], [0.4, 1.0]] * 7)]))
    assert [*page.cards["Very hard items"], *page.cards["Very easy items"]] == ["Q0", "Q1"]


def test_a_groups_interval_holds_an_average_that_bonuses_took_past_full_marks(read):
    responses = responses_of(np.ones((6, 1))).with_columns(
        extra_points=pl.int_range(6) / 10, tutor=pl.lit("a")
    )
    (group,) = read(build_report([responses], by=["tutor"])).rows("tutor")
    assert (group["Average mark"], group["95% interval"]) == ("125%", "105% to 145%")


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
    assert read(report).rows("Points")[0]["Points"].endswith("of 13")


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


@pytest.mark.parametrize(
    ("share", "target", "written"),
    [(0.7996, 0.8, "79.96%"), (0.8, 0.8, "80%"), (2 / 3, 0.8, "66.7%"), (0.72496, 0.725, "72.49%")],
)
def test_a_mark_is_never_rounded_up_to_the_target(read, share, target, written):
    page = read(build_report([responses_of([[share]] * 2)], mastery=target))
    assert page.rows("Mark")[0]["Mark"] == page.tiles["average mark"] == written


def test_an_unfair_variant_is_marked_and_those_it_held_back_are_counted(read):
    variant = np.arange(90) % 3
    scores = np.ones((90, 4))
    scores[:, 3] = variant > 0
    scores[::2, 0] = 0
    responses = responses_of(scores, [5, 5, 5, 5]).with_columns(
        item=pl.when(item="Q3").then(pl.Series(np.repeat(variant, 4)).cast(str)).otherwise("item"),
        pool=pl.when(item="Q3").then(pl.lit("last")),
    )

    page = read(build_report([responses]))

    assert [row["Item"] for row in page.rows("Remarks") if "unfair" in row["Remarks"]] == ["0"]
    # With the hard variant the best mark is 75%; the pool's average adds two thirds of 25%.
    named = page.cards["Variants of one question differ"]["15 students put under the target"]
    assert named.split(", ") == [f"s{number}" for number in range(3, 90, 6)]


def test_unconfirmed_keys_are_named(read, quiz):
    small = quiz.filter(pl.col("person") <= "s040").drop("answer")
    undecided = marks(small).items.filter(key_check="undecided")["item"]
    card = next(
        each for title, each in read(build_report([small])).cards.items() if "every key" in title
    )
    assert set(card[f"{len(undecided)} of 14 items"].split(", ")) == set(undecided)


def test_absentees_falls_and_question_texts_are_on_the_page(read):
    responses = responses_of([[1, 0, 0], [0, 1, 1], [1, 1, 1]]).with_columns(
        label=pl.format("What is <{}>?", "item")
    )
    absent = [("late", None, True), ("away", None, False)]
    regraded = marks(responses, drop_items=["Q0"], full_credit=["Q1"], unsubmitted=absent)
    dropped = marks(responses, drop_items=["Q0"])

    page = read(build_report([responses, regraded]))

    assert page.cards["Students without a submitted attempt"] == {
        "1 student began, but never submitted": "late",
        "1 student never began": "away",
    }
    assert [(row["Question"], row["Remarks"]) for row in page.rows("Remarks")[:2]] == [
        ("What is <Q0>?", "dropped"),
        ("What is <Q1>?", "full credit for all"),
    ]
    (fell,) = read(build_report([responses, dropped])).rows("Why it fell")
    assert fell["Student"] == "s0" and "Q0 was dropped" in fell["Why it fell"]


def test_a_question_that_went_worse_in_one_section_is_found(read):
    scores = np.ones((60, 2))
    scores[:20, 1] = 0
    responses = responses_of(scores).with_columns(section=(pl.int_range(120) // 60).cast(str))
    said = read(build_report([responses])).cards["Questions that went differently in another class"]
    assert list(said) == ["Q1"]
    assert said["Q1"].startswith("Easiness 33% in section 0, against 100%")


def test_figure_files_name_nobody_who_was_not_asked_for(quiz):
    small = quiz.filter(pl.col("person") <= "s012")
    figures = [each for each in build_report([small], by=["strategy"]).figures if each.follows]
    drawn = [text for name, text in figure_files(figures).items() if name.endswith(".svg")]
    assert len(drawn) == 8 and not re.search(rb"s0\d\d", b"".join(drawn))


def test_a_missing_response_counts_against_its_own_topic(read):
    responses = responses_of(np.ones((5, 2))).with_columns(topic="item")
    report = build_report([responses.remove(person="s0", item="Q0")], by=["topic"])
    found = {row["topic"]: row["Average mark"] for row in read(report).rows("topic")}
    assert found == {"Q0": "80%", "Q1": "100%"}
