import csv
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from respcli import api
from respcli.errors import InputError

SCORES = np.array([[1, 1, 1, 1], [1, 1, 1, 0], [1, 0, 0, 1], [0, 0, 0, 1], [1, 1, 0, 0]])
MOODLE = (
    '"First name","Last name","ID number","Email address","Quiz: Week 1 (Real)",'
    '"Quiz: Week 10 (Real)","Course total (Real)"\n'
    + "".join(
        f"Student,{name},00{n},s{n}@example.org,{mark},1.00,{mark}\n"
        for n, (name, mark) in enumerate(
            zip("ABCDEF", ["10.00", "7.50", "5.00", "2.50", "5.00", "-"], strict=True)
        )
    )
)
CANVAS = (
    "\ufeffStudent,ID,SIS Login ID,Section,Week 1 (4711),Current Score\r\n"
    ",,,,Manual Posting,\r\n"
    "    Points Possible,,,,20.00,(read only)\r\n"
    '"A, Student",91,s0,Monday,20.00,100\r\n'
    '"B, Student",92,s1,Monday,15.00,75\r\n'
    '"C, Student",93,s2,Friday,10.00,50\r\n'
    '"D, Student",94,s3,Friday,EX,\r\n'
    '"E, Student",95,s4,Friday,,\r\n'
    '"F, Student",96,s5,Friday,,\r\n'
    '"G, Student",97,s6,Friday,EX,\r\n'
    '"Student, Test",98,f00,Friday,,\r\n'
)


@pytest.fixture
def quiz(long):
    responses = long(score=SCORES, max_score=2.5)
    return responses.with_columns(person=pl.format("{}@example.org", "person"))


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    def written(text):
        path = tmp_path_factory.mktemp("book") / "gradebook.csv"
        path.write_bytes(text.encode())
        return path

    return written


def filled(responses, path, **options):
    return api.marks(responses, gradebook=path, **options).gradebook.filled(path).decode()


def column(text, place=4, **dialect):
    return [row[place] for row in csv.reader(io.StringIO(text), **dialect)][1:]


@pytest.mark.parametrize("ids", ["{}@example.org", "{}@EXAMPLE.org", "00{}", "{}", "name"])
def test_the_column_of_ids_is_found_and_the_class_is_named(long, book, ids):
    persons = {
        f"s{n}": f"Student {'ABCDE'[n]}"
        if ids == "name"
        else ids.format("s" * ("@" in ids) + str(n))
        for n in range(5)
    }
    responses = long(score=SCORES).with_columns(pl.col("person").replace(persons))

    found = api.marks(responses, gradebook=book(MOODLE), unsubmitted=[])

    assert found.marks["name"].to_list() == [f"Student {each}" for each in "ABCDE"]
    assert found.contacts.select("name", "email", "reason").rows() == [
        ("Student F", "s5@example.org", "never began the quiz"),
        ("Student D", "s3@example.org", "scored 25% against a typical 50%"),
    ]


def test_an_unchanged_quiz_gives_the_same_file(quiz, book):
    assert filled(quiz, book(MOODLE)) == MOODLE


def test_marks_keep_the_quizs_scale_when_an_item_is_dropped(quiz, book):
    text = filled(quiz, book(MOODLE), drop_items="Q3")
    assert column(text) == ["10.00", "10.00", "3.33", "0.00", "6.67", "-"]
    assert all(column(text, place) == column(MOODLE, place) for place in (0, 1, 2, 3, 5, 6))


def test_the_scale_is_the_gradebooks_when_the_quiz_has_other_points(quiz, book):
    text = filled(quiz.with_columns(max_score=1.0), book(MOODLE), full_credit="Q2")
    assert column(text) == ["10.00", "7.50", "7.50", "5.00", "7.50", "-"]


def test_canvas_keeps_its_extra_rows_its_scale_and_its_excuses(long, book, caplog):
    responses, path = long(score=SCORES), book(CANVAS)

    text = filled(responses, path, full_credit="Q3")

    assert text == CANVAS.replace("Monday,15.00", "Monday,20.00").replace(
        "s4,Friday,", "s4,Friday,15.00"
    )
    assert "no mark is written for s3" in caplog.text
    found = api.marks(responses, gradebook=path)
    assert found.contacts.select("person", "section", "reason").row(0) == (
        *("s5", "Friday", "has no submitted attempt"),
    )
    assert found.contacts["person"].to_list() == ["s5", "s3"]
    assert found.comparison.filter(item="Q0")["section", "n"].rows() == [
        ("Friday", 3),
        ("Monday", 2),
    ]


@settings(max_examples=12)
@given(
    between=st.sampled_from(",;\t"),
    point=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n"]),
    name=st.text('é=,;" \na', max_size=6),
)
def test_a_file_as_it_was_saved_changes_in_one_cell(long, book, between, point, quoting, end, name):
    def saved(first):
        rows = [["Name", "ID", "Quiz"], [], [f"{name}x", "s0", first], [f"y{name}", "s1", "1.00"]]
        text = io.StringIO()
        writer = csv.writer(text, delimiter=between, quoting=quoting, lineterminator=end)
        writer.writerows([[cell.replace(".", point) for cell in row] for row in rows])
        return text.getvalue()

    responses = long(score=[[1, 0], [0, 1]])
    text = filled(responses, book(saved("1.00")), gradebook_column="quiz", full_credit="Q1")
    assert text == saved("2.00")


def test_a_mark_with_answers_still_to_be_marked_is_not_written(quiz, book):
    waiting = pl.when((pl.col("person") > "s1") | (pl.col("item") != "Q3")).then("score")
    responses = quiz.with_columns(waiting, status=pl.lit("answered"))
    blank = MOODLE.replace("org,10.00", "org,-")
    assert filled(responses, book(blank)) == blank


def test_a_gradebook_that_counts_another_attempt_is_refused_with_that_attempt(quiz, book):
    own = pl.col("score").mean().over("person")
    better = pl.when(person="s3@example.org").then(0.75).otherwise(own)
    retaken = quiz.with_columns(first_mark=own, last_mark=own, best_mark=better)
    with pytest.raises(InputError, match=r"s3@example.org has 7.50, not 2.50.*--attempt best"):
        filled(retaken, book(MOODLE.replace("org,2.50", "org,7.50")))


def test_the_column_is_found_though_most_students_sat_again(quiz, book):
    own = pl.col("score").mean().over("person")
    worse = quiz.with_columns(score=pl.col("score") * (pl.col("item") == "Q3"), last_mark=own)
    with pytest.raises(InputError, match="--attempt last"):
        filled(worse, book(MOODLE))


def test_an_override_is_never_overwritten_unless_its_cell_is_cleared(quiz, book):
    with pytest.raises(InputError, match="No --attempt agrees"):
        filled(quiz, book(MOODLE.replace("org,2.50", "org,2.55")))
    assert filled(quiz, book(MOODLE.replace("org,2.50", "org,"))) == MOODLE


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (("example.org", "example.com"), {}, "no column of --gradebook holds"),
        (("s5@", "s4@"), {}, "several rows for s4"),
        (("", ""), {"gradebook_column": "First name"}, "no mark can be written"),
        (("Quiz: Week 1 ", "Week 1 "), {}, "cannot tell which column"),
        (("", ""), {"gradebook_column": "Week"}, "must name one of Quiz: Week 1 "),
        (("", ""), {"gradebook_column": "Week 10"}, "disagrees with"),
    ],
)
def test_what_cannot_be_meant_is_refused(quiz, book, change, options, message):
    with pytest.raises(InputError, match=message):
        filled(quiz, book(MOODLE.replace(*change)), **options)


def test_another_file_than_the_one_that_was_read_is_not_filled(quiz, book):
    header, *rows = MOODLE.splitlines(keepends=True)
    found = api.marks(quiz, gradebook=book(MOODLE), drop_items="Q3")
    with pytest.raises(InputError, match="as the platform imports it"):
        found.gradebook.filled(book("".join([header, *rows[::-1]])))


def test_names_never_stand_beside_pseudonyms(quiz, book):
    hidden = api.ingest(quiz.drop("max_score"), pseudonymize_key=b"0123456789abcdef")
    lookup = "Name,ID\n" + "".join(f"Student A,{each}\n" for each in hidden["person"].unique())
    for text in (MOODLE, lookup):
        with pytest.raises(InputError, match="pseudonyms") as refusal:
            api.marks(hidden, gradebook=book(text))
        assert "Student" not in str(refusal.value) and "@" not in str(refusal.value)


def test_moodles_own_gradebook_is_written_back_as_it_was(shared, respcli, tmp_path):
    folder, out = shared / "cases/moodle", tmp_path / "import.csv"
    options = ["marks", "--gradebook", folder / "gradebook.csv", "--gradebook-out", out]

    first = respcli("ingest", folder / "grades.csv").stdout
    assert "--attempt best" in respcli(*options, stdin=first, code=2).stderr
    assert not out.exists()

    respcli(*options, stdin=respcli("ingest", folder / "grades.csv", "--attempt", "best").stdout)
    assert out.read_bytes() == (folder / "gradebook.csv").read_bytes()


def test_a_cleared_column_is_filled_with_moodles_own_totals(shared, book):
    folder = shared / "cases/moodle"
    own = pl.read_csv(folder / "gradebook.csv", infer_schema=False)
    cleared = own.with_columns(pl.lit("-").alias(own.columns[6])).write_csv()
    responses = api.ingest(folder / "grades.csv", attempt="best")
    assert filled(responses, book(cleared), gradebook_column="Week 1") == own.write_csv()


def test_the_guides_corrected_key_gives_each_student_the_sums_they_got_right(fixtures):
    folder = fixtures / "moodle"
    responses = api.ingest([folder / "grades.csv", folder / "responses.csv"], attempt="best")
    assert api.marks(responses).items.drop_nulls("likely_key")["item", "likely_key"].rows() == [
        ("Q4", "176")
    ]

    text = filled(
        responses, folder / "gradebook.csv", key=pl.DataFrame({"item": "Q4", "key": "176"})
    )

    product = pl.col("label").str.extract_all(r"\d+").list.eval(pl.element().cast(int).product())
    right = responses.filter(pl.col("answer").cast(int) == product.list.first())["person"].to_list()
    written = {
        mail: mark
        for mail, mark in zip(column(text, 2), column(text, 3), strict=True)
        if mark != "-"
    }
    assert len(written) == 38 and written == {mail: f"{right.count(mail):.2f}" for mail in written}


@pytest.mark.parametrize("began", [True, False, None])
@pytest.mark.parametrize(
    ("cell", "listed"), [("-", True), ("0.00", True), ("EX", False), ("0.50", False)]
)
def test_a_zero_for_missing_work_hides_nobody_and_an_excuse_lists_nobody(
    quiz, book, began, cell, listed
):
    absent = [] if began is None else [("s5@example.org", None, began)]
    path = book(MOODLE.replace("org,-", f"org,{cell}"))
    contacts = api.marks(quiz, gradebook=path, unsubmitted=absent).contacts
    assert ("Student F" in contacts["name"]) == listed


@pytest.mark.parametrize("scale", [7.5, 12.5, 100, 125])
def test_any_usual_scale_is_read_from_the_cells(quiz, book, scale):
    def saved(shares):
        rows = (f"s{n}@example.org,{scale * share:.2f}\n" for n, share in enumerate(shares))
        return "Email address,Quiz: Week 1 (Real)\n" + "".join(rows)

    text = filled(quiz, book(saved(SCORES.mean(axis=1))), drop_items="Q3")
    assert text == saved(SCORES[:, :3].mean(axis=1))


def test_canvas_may_split_names_and_its_test_student_is_still_no_student(long, book):
    split = CANVAS.replace("\ufeffStudent", "LastName,FirstName").replace('"', "")
    split = split.replace("\n,", "\n,,").replace("Possible", "Possible,")
    contacts = api.marks(long(score=SCORES), gradebook=book(split)).contacts
    assert contacts["name"].to_list() == ["Student F", "Student D"]


def test_a_total_that_was_added_in_a_spreadsheet_is_no_student(quiz, book):
    contacts = api.marks(quiz, gradebook=book(MOODLE + "Total,,,,,,\n")).contacts
    assert contacts["name"].to_list() == ["Student F", "Student D"]
