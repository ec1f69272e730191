"""Awkward keys and exports, and errors whose advice is followed to the right table."""

import re
import shlex

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest

ANSWERS = {"answer": "Q{item}"}
MOODLE = "Last name,First name,Email address,State,Started on,Grade/2.00"


def points(frame):
    return dict(frame.group_by("person").agg(pl.sum("score")).rows())


@pytest.mark.parametrize(
    "rows",
    [
        "KEY,0,A,B\nKey,11,A,A\nLee,12,A,B",
        "Answer key,5,A,B\nKEY,11,A,A\nLee,12,A,B",
        ",KEY,A,B\n,Points,1,1\nKey,11,A,A\nLee,12,A,B",
    ],
)
def test_the_key_row_is_no_student_and_a_student_called_key_is_one(read, rows):
    assert points(read(f"Surname,ID,Q1,Q2\n{rows}\n", col=ANSWERS)) == {"11": 1, "12": 2}


def test_one_versions_key_does_not_score_another(read):
    contents = "ID,Version,Q1,Q2\nKEY,A,A,B\ns1,a,A,A\ns2,B,B,A\ns3,,,\n"
    with pytest.raises(InputError, match='row 4, column "Version": "B" is a version without a key'):
        read(contents, col=ANSWERS)
    assert points(read(contents + "KEY,B,B,A\n", col=ANSWERS)) == {"s1": 1, "s2": 2}


@pytest.mark.parametrize("name, right, wrong", [("Total /2", 2, 1), ("Total", "100%", "50%")])
def test_a_total_with_a_maximum_or_a_percent_sign_is_checked(read, chosen, name, right, wrong):
    for total in (right, wrong):
        read(f"ID,Q1,Q2,{name}\ns1,1,1,{total}\n", col={"score": "Q{item}"})
        assert any("do not add up" in each for each in chosen) == (total == wrong)


def test_two_questions_of_a_form_may_have_one_title(read):
    frame = read("Username,Total score,A,A [Score],A,A [Score]\nu,1 / 3,y,1 / 1,n,0 / 2\n")
    assert frame["item", "answer", "max_score"].rows() == [("A", "y", 1), ("A #2", "n", 2)]


def test_blackboard_needs_grading(read):
    frame = read("Username,Answer 1,Possible Points 1,Auto Score 1\nu,a,2,Needs Grading\nv,b,2,1\n")
    assert frame["score"].to_list() == [None, 0.5]


@pytest.mark.parametrize(
    "files, given, advice, scores",
    [
        (["id,item,y\n,a,0\np,a,1"], "", '--where "person IS NOT NULL"', [1]),
        (["id,item,y\n#N/A,a,0\np,a,1"], "", "--where \"person NOT LIKE '#%'\"", [1]),
        (["id,item,y\np,a,9\nq,a,1"], "", "--na score=9", [None, 1]),
        (["id,item,y\np,a,-1\nq,a,1"], "", "--clip-scores", [0, 1]),
        (["id,Q1,Q2\np,0,1"], "", "--col 'score=Q{item}'", [0, 1]),
        (["id,item,y,scored\np,a,1,Ann"], "", "--col scored=", [1]),
        (["id,item,y\np,a,1", "id,item,y\np,a,0"], "", "--col 'assessment={file}'", [1, 0]),
        (["id,item,y,attempt\np,a,1,2\np,a,0,1"], "", "--attempt first", [0]),
        (["id,item,attempt,answer\np,a,2,x\np,a,1,y"], "--attempt best", "--attempt first", None),
        (
            ["Surname,First name,Started,Grade/1,Q. 1 /1\nA,B,2030-01-01,1,1\nA,B,2030-01-02,0,0"],
            "",
            "--ids exact",
            [1],
        ),
        (
            [f"{MOODLE},Q. 1 /2.00\nA,B,a@b.c,Done,{d} May 2030,{d},{d}" for d in (1, 2)],
            "",
            "--col 'assessment={file}'",
            [0.5, 1],
        ),
        (
            [f"{MOODLE},Yanıt 1\nA,B,a@b.c,Done,1 May 2030,2,x"],
            "",
            "--format moodle --col 'answer=Yanıt {item}'",
            None,
        ),
    ],
)
def test_the_advice_as_printed_gives_the_table(write, files, given, advice, scores):
    def run(words):
        options = {}
        for name, value in re.findall(r"--(\S+)(?: ('.*?'|\".*?\"|\S+))?", words):
            value = shlex.split(value)[0] if value else True
            options[name.replace("-", "_")] = (
                dict([value.split("=")]) if name in ("col", "na") else value
            )
        return ingest([write(text, f"{n}.csv") for n, text in enumerate(files)], **options)

    with pytest.raises(InputError, match=re.escape(advice)):
        run(given)
    frame = run(advice)
    assert frame["score"].to_list() == scores if scores else frame["answer"].count() == 1


def test_a_prairielearn_student_in_lower_case_is_not_staff(read):
    header = "UID,Role,Assessment instance,Question,Submission date,Score\n"
    rows = "a,student,1,q,2030-03-14 09:00,1\nb,Staff,1,q,2030-03-14 09:00,1\nc,,1,q,2030-03-14,1"
    assert read(header + rows)["person"].to_list() == ["a"]
