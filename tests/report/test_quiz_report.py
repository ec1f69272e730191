import re
import xml.etree.ElementTree as ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from respcli.errors import InputError
from respcli.report.figure import figure_files
from respcli.report.page import build_report
from respcli.simulate.quiz import simulate_quiz

ORDER = ["order", "rod", "rod_std", "rod_level"]
ITEM_FIGURES = {"easiness-and-time", "item-times"}
ORDER_FIGURES = {"order-by-student", "order-together"}


def figures(report):
    return {figure.name: figure for figure in report.figures}


@pytest.mark.parametrize(
    ("missing", "kept", "advice"),
    [
        ([], ITEM_FIGURES | ORDER_FIGURES | {"marks-and-time"}, None),
        (ORDER, ITEM_FIGURES | {"marks-and-time"}, "--col timestamp=NAME"),
        (["time"], ORDER_FIGURES | {"easiness"}, "--col time=NAME"),
        (["score"], ORDER_FIGURES | {"item-times"}, "--col score=NAME"),
        (["cognitive_level"], ITEM_FIGURES | ORDER_FIGURES | {"marks-and-time"}, "--items"),
    ],
)
def test_a_quiz_gets_every_part_it_can_and_is_told_what_to_export(quiz, missing, kept, advice):
    report = build_report([quiz.drop(missing)])
    page = report.html()
    assert set(figures(report)) - {"marks-histogram"} == kept
    assert page.count("<code>respcli ingest") == bool(advice)
    assert advice is None or advice in page


def test_the_papers_example_is_drawn_as_2_3_4_1_and_marks_add_up_in_that_order():
    responses = pl.DataFrame(
        {
            "person": "s1",
            "item": list("abcd"),
            "position": [1, 2, 3, 4],
            "order": [4, 1, 2, 3],
            "score": [1.0, 0.0, 1.0, 0.5],
            "time": [10, 20, 30, 40],
        }
    )
    drawn = figures(build_report([responses]))
    assert drawn["order-together"].data["paths"]["place"].to_list() == [2, 3, 4, 1]
    paths = drawn["marks-and-time"].data["paths"]
    assert paths["elapsed"].to_list() == [20, 50, 90, 100]
    assert paths["earned"].to_list() == [0, 0.25, 0.375, 0.625]


def test_the_page_is_the_same_whatever_the_row_order(quiz):
    partial = quiz.with_columns(score=np.random.default_rng(1).integers(0, 11, quiz.height) / 10)
    shuffled = partial.sample(fraction=1, shuffle=True, seed=2)
    assert build_report([partial], by=["strategy"]).html() == (
        build_report([shuffled], by=["strategy"]).html()
    )


def test_an_open_course_is_sampled_and_says_so():
    report = build_report([simulate_quiz(6000, 30)[0]])
    page = report.html()
    assert len(page.encode()) < 4e6
    assert figures(report)["marks-and-time"].data["facts"].height <= 900
    assert "of 6,000 students" in page


def test_quizzes_in_one_table_keep_their_items_and_sittings_apart(quiz):
    both = pl.concat(quiz.with_columns(assessment=pl.lit(name)) for name in ("one", "two"))
    assert build_report([both]).subtitle.startswith(
        "170 students · 2 quizzes · 340 sittings · 28 items"
    )


def test_figure_files_are_valid_and_hold_ids_as_text(quiz):
    renamed = quiz.with_columns(pl.col("item").replace("Q01", "<a>&\x1b"))
    files = figure_files([figures(build_report([renamed]))["easiness-and-time"]])
    assert "<a>&\\x1b" in ElementTree.fromstring(files["easiness-and-time.svg"]).itertext()
    assert files["easiness-and-time.png"].startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ["tutor"]}, '--by "tutor" is not a column'),
        ({"mastery": 80}, "--mastery 80"),
        ({"persons": ["nobody"]}, '--person "nobody" is not a student'),
        ({"items": ["Q01"]}, "--item does not apply"),
    ],
)
def test_unsuitable_options_are_refused(quiz, options, message):
    with pytest.raises(InputError, match=message):
        build_report([quiz], **options)


COLUMNS = {
    "score": st.sampled_from([0.0, 0.5, 1.0]),
    "time": st.sampled_from([0.01, 30.0, 30.0, 1e7]),
    "order": st.integers(1, 3),
    "position": st.integers(1, 3),
    "answer": st.sampled_from("AB"),
    "status": st.sampled_from(["answered", "omitted"]),
    "cognitive_level": st.sampled_from(["recall", "Apply", "own"]),
    "max_score": st.sampled_from([0.0, 1.0, 5.0]),
    "extra_points": st.sampled_from([0.0, -2.0, 9.0]),
    "scored": st.booleans(),
    "key": st.sampled_from("AB"),
    "pool": st.sampled_from("pq"),
    "assessment": st.sampled_from("xy"),
}


@settings(max_examples=40, phases=[Phase.generate])
@given(st.data())
def test_any_small_ragged_quiz_gets_a_page(data):
    keys = st.tuples(
        st.sampled_from("abcdefghijkl"[: data.draw(st.integers(1, 12))]), st.sampled_from("123")
    )
    rows = data.draw(st.lists(keys, min_size=1, max_size=30, unique=True))
    frame = pl.DataFrame(rows, ["person", "item"], orient="row")
    for name in data.draw(st.sets(st.sampled_from(list(COLUMNS)))):
        values = st.lists(COLUMNS[name] | st.none(), min_size=len(rows), max_size=len(rows))
        frame = frame.with_columns(pl.Series(name, data.draw(values)))

    report = build_report([frame], by=["item"])
    pages = [report.files()["report.html"].decode(), next(report.make_feedback())[1].html()]

    assert "<h2>Items</h2>" in pages[0]
    for page in pages:
        text = page[page.index("<main>") : page.index("</main>")]
        assert not re.search(r"\b(None|nan)\b", text)
