import re

import numpy as np
import polars as pl
import pytest

from respcli.errors import InputError
from respcli.report.page import build_report


def page_of(responses, person, **options):
    return dict(build_report([responses], **options).make_feedback())[f"student-{person}.html"]


def test_a_page_sets_one_student_against_the_class_and_names_no_other(quiz, read):
    page = page_of(quiz, "s042", title="Week 3")
    own = quiz.filter(person="s042")
    marks = quiz.group_by("person").agg(pl.mean("score"))["score"]
    low, middle, high = (f"{100 * each:.3g}%" for each in np.quantile(marks, [0.25, 0.5, 0.75]))
    levels = own.group_by("cognitive_level").agg(pl.mean("score")).sort("score")

    shown = read(page)

    assert set(re.findall(r"\bs\d{3}\b", page.html())) == {"s042"}
    assert shown.tiles["points"] == f"{own['score'].sum():.0f} of 14"
    assert f"Class: {middle} ({low} to {high})." in shown.text("#quiz-1 .strip")
    assert f"You: {own['time'].sum() / 60:.1f} min." in shown.text("#quiz-1 .strip")
    revise = levels.filter(pl.col("score") < 0.8)["cognitive_level"]
    assert set(shown.text("#summary p strong").split(", ")) == set(revise)
    steps = {row["Item"]: int(row["Answered as number"]) for row in shown.rows("Item")}
    assert steps == dict(own["item", "order"].rows())


def test_a_small_class_gives_away_no_figure_of_the_others(quiz, read):
    shown = read(page_of(quiz.filter(pl.col("person") <= "s009"), "s001"))
    assert "Class:" not in shown.text() and "Of the class" not in shown.text()
    assert not [header for header in shown.rows("Item")[0] if "Class" in header]


def test_a_time_in_all_says_when_it_lacks_some_items(quiz, read):
    lacking = quiz.with_columns(
        time=pl.when(person="s042", item="Q01").then(None).otherwise("time")
    )
    for person, said in (("s042", True), ("s043", False)):
        assert ("without a recorded time" in read(page_of(lacking, person)).text()) == said


def test_any_ids_get_files_of_their_own():
    ids = ["ann", "Ann", "../x", "a/b", "a_b", "x" * 300]
    files = build_report([pl.DataFrame({"person": ids, "item": "1", "score": 1.0})]).feedback()
    assert len({name.lower() for name in files}) == len(ids)
    assert all(re.fullmatch(r"student-[\w.]{1,80}\.html", name) for name in files)


def test_a_page_prints_on_one_sheet_and_fits_a_phone(show, quiz, printed, overlaps):
    page = show(page_of(quiz, "s042"))
    page.set_viewport_size({"width": 390, "height": 800})
    page.evaluate("layOut(document)")
    assert overlaps(page) == []
    (sheet,) = printed(page.pdf(format="A4"))
    assert "Q14" in sheet


def test_the_command_writes_a_page_for_each_student(respcli, quiz, tmp_path):
    quiz.filter(pl.col("person") <= "s003").write_parquet(source := tmp_path / "quiz.parquet")
    respcli("report", source, "-o", tmp_path / "report.html", "--feedback", tmp_path / "pages")
    written = sorted(path.name for path in (tmp_path / "pages").glob("[!.]*"))
    assert written == [f"student-s00{number}.html" for number in (1, 2, 3)]


def test_models_alone_have_no_students(fit_table):
    with pytest.raises(InputError, match="--feedback is for a quiz's students"):
        build_report([fit_table({"Intercept": 1.0})]).feedback()
