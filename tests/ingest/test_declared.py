"""Platforms that are read by a declaration, on invented files of their shape."""

from datetime import datetime
from typing import get_args

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.ingest.options import Format
from respcli.ingest.platforms.declared import DECLARED

POINTS = pl.col("score") * pl.col("max_score")


def test_each_declaration_is_a_format():
    assert {each.format for each in DECLARED} <= set(get_args(Format))


def test_blackboard_counts_manual_marks_and_follows_shuffled_questions(read):
    parts = ("Question ID", "Question", "Answer", "Possible Points", "Auto Score", "Manual Score")
    header = ",".join(f"{part} {n}" for n in (1, 2) for part in parts)
    frame = read(
        f"Username,Last Name,{header}\n"
        "a,A,x,<p>Code?</p>,NA,2,0,1.5,x,Why?,So,4,,3\n"
        "b,B,x,Why?,Hm,4,,,x,<p>Code?</p>,<Unanswered>,2,0,\n"
    )
    assert frame.select("person", "label", POINTS, "answer", "status").rows() == [
        ("a", "Code?", 1.5, "NA", "answered"),
        ("a", "Why?", 3, "So", "answered"),
        ("b", "Why?", None, "Hm", "answered"),
        ("b", "Code?", 0, None, "omitted"),
    ]
    assert frame["item"].n_unique() == 2 and "Last Name" not in frame.columns


def test_blackboard_by_question_and_user(read):
    header = "Username,Question ID,Question,Answer,Possible Points,Auto Score,Manual Score\n"
    frame = read(header + "a,Question ID 1,Why?,So,4,0,3\na,Question ID 2,Who?,Me,1,1,\n")
    assert frame.select("item", POINTS).rows() == [("1", 3), ("2", 1)]


def test_brightspace_has_a_row_for_each_option(read):
    rows = [
        (
            1,
            "1,Even?,FALSE,4,Checked,1,2",
            "1,Even?,FALSE,3,UnChecked,1,2",
            "1,Even?,FALSE,2,Checked,1,2",
        ),
        (
            1,
            "2,Odd?,FALSE,3,UnChecked,0,1",
            "2,Odd?,FALSE,4,UnChecked,0,1",
            "3,More?,TRUE,yes,,1,1",
        ),
        (
            2,
            "1,Even?,FALSE,2,Checked,1,2",
            "1,Even?,FALSE,4,Checked,1,2",
            "2,Odd?,FALSE,3,Checked,1,1",
        ),
    ]
    contents = (
        "Org Defined ID,Username,Attempt #,Attempt Start,Q #,Q Text,Bonus?,Answer,Answer Match,"
        "Score,Out Of\n"
    ) + "".join(f",u,{n},3/2{n}/2030 9:00,{cells}\n" for n, *some in rows for cells in some)
    frame = read(contents)
    assert frame.select("person", "answer", "max_score", "extra_points").rows() == [
        ("u", "2; 4", 2, 0),
        ("u", None, 1, 0),
        ("u", "yes", 0, 1),
    ]
    assert frame["sitting_date"][0] == datetime(2030, 3, 21, 9)
    assert read(contents, attempt="last")["score"].to_list() == [0.5, 1]


def test_gradescope_tells_missing_from_ungraded(read, chosen):
    absent = []
    frame = read(
        "Name,SID,Email,Total Score,Max Points,Status,Submission Time,Lateness (H:M:S),"
        "1: Proof: part a (2.0 pts),2.1: Sum (3.0 pts)\n"
        "A,1,a@x,4.5,5.0,Graded,2030-03-04 09:00:00 -0400,00:00:00,1.5,3\n"
        "B,,b@x,,5.0,Ungraded,2030-03-04 09:00:00 -0400,00:00:00,,\nC,3,c@x,,5.0,Missing,,,,\n",
        on_absent=absent.extend,
    )
    assert frame.select("person", "item", "label", POINTS, "status").rows() == [
        ("a@x", "1", "Proof: part a", 1.5, None),
        ("a@x", "2.1", "Sum", 3, None),
        ("b@x", "1", "Proof: part a", None, "answered"),
        ("b@x", "2.1", "Sum", None, "answered"),
    ]
    assert absent == [("c@x", None, False)] and len(chosen) == 1
    assert frame["sitting_date"][0] == datetime(2030, 3, 4, 13)


@pytest.mark.parametrize("zone", ["GMT+1", "GMT-5:30", "EST"])
def test_google_forms(read, chosen, zone):
    questions = ("Your name", "Total of 2 and 2?", "Why?")
    header = ",".join(f"{q},{q} [Score],{q} [Feedback]" for q in questions)
    frame = read(
        f"Timestamp,Username,Total score,{header}\n"
        f"2030/03/15 9:00:10 AM {zone},a@x,3.00 / 3,Al,-- / 0,,4,1.00 / 1,,So,2.00 / 2,\n"
        f"2030/03/14 9:00:10 AM {zone},a@x,0.00 / 3,Al,-- / 0,,5,0.00 / 1,,Hm,-- / 2,\n"
    )
    assert frame.select("item", "score", "max_score", "later_mark").rows() == [
        ("Total of 2 and 2?", 0, 1, 1),
        ("Why?", None, 2, 1),
    ]
    assert len(chosen) == 2 and "Your name" in chosen[0]


ZIPGRADE = (
    "StudentID,Earned Points,Possible Points,Stu1,PriKey1,Points1,Stu2,PriKey2,Points2\n"
    "1,1,4,A,A,1,,B,0\n"
)


def test_zipgrade_maxima_are_proved_or_asked_for(read):
    assert read(ZIPGRADE + "2,3,4,C,A,0,B,B,3\n")["max_score"].to_list() == [1, 3, 1, 3]
    with pytest.raises(InputError, match="--items FILE with the columns item and max_score"):
        read(ZIPGRADE)
    frame = read(ZIPGRADE, items=pl.DataFrame({"item": [1, 2], "max_score": [1, 3]}))
    assert frame.select("score", "max_score").rows() == [(1, 1), (0, 3)]


def test_tao(read):
    variables = ("SCORE", "MAXSCORE", "numAttempts", "duration", "RESPONSE")
    header = [f"{item}-{name}" for item in ("Dose-4", "Route") for name in variables]
    frame = read(
        f"Test Taker ID;Test Taker;Delivery;{';'.join(header)}\n"
        "c1;Ida;Exam;1;2;1;64.500000;choice_2;0;1;1;12.250000;[]\n"
        "c2;Ivo;Exam;;;;;;1;1;2;30.0;choice_1\nc3;Ina;Exam;;;;;;0;1;1;8.0;<>\n"
    )
    assert frame.drop("points_available").rows() == [
        ("c1", "Dose-4", 0.5, 64.5, "choice_2", "answered", "Exam", 2),
        ("c1", "Route", 0, 12.25, None, "omitted", "Exam", 1),
        ("c2", "Route", 1, 30, "choice_1", "answered", "Exam", 1),
        ("c3", "Route", 0, 8, None, "omitted", "Exam", 1),
    ]


def test_qualtrics(read):
    contents = (
        "ResponseId,DistributionChannel,IPAddress,Q1,T1_Page Submit,Q2,Q2_DO,T2_Page Submit,Group\n"
        "Response ID,Distribution Channel,IP Address,Force?,Timing,Work?,Order,Timing,Group\n"
        '"{""ImportId"":""_recordId""}",,,,,,,,\n'
        "R_a,,192.0.2.1,2,17.402,-99,1|2,30.5,x\nR_b,preview,,2,1.5,4,2|1,1.2,y\n"
    )
    frame = read(contents, items=pl.DataFrame({"item": [1, 2], "key": [2, 4]}), keep=["Group"])
    assert frame[:, :5].rows() == [("R_a", "1", 1, 17.402, "2"), ("R_a", "2", 0, 30.5, None)]
    assert "Group" in frame.columns and "IPAddress" not in frame.columns
    col = {"time": "Timer {item}", "person": "IPAddress"}
    frame = read(contents.replace("T1_Page Submit", "Timer 1"), format="qualtrics", col=col)
    assert frame.select("person", "time").row(0) == ("192.0.2.1", 17.402)


def test_prairielearn(read):
    frame = read(
        "UID,UIN,Username,Name,Role,Assessment,Assessment instance,Question,Submission date,"
        "Score,Correct,Max points\n"
        "s001,1,s001,One,Student,Exam 1,1,beam,2030-03-01T09:01:35-06,1,TRUE,4\n"
        "s001,1,s001,One,Student,Exam 1,1,truss,2030-03-01T09:01:37-06,0.5,FALSE,4\n"
        "s001,1,s001,One,Student,Exam 1,1,truss,2030-03-01T09:01:42-06,,,4\n"
        "t001,2,t001,Two,Staff,Exam 1,1,beam,2030-03-01T08:00:00-06,1,TRUE,4\n"
    )
    assert frame.select("person", "item", "score", "time", "order").rows() == [
        ("s001", "beam", 1, None, 1),
        ("s001", "truss", 0.5, 7, 2),
    ]
    assert "Name" not in frame.columns and frame["max_score"].to_list() == [4, 4]


def test_a_format_that_does_not_fit_names_its_columns(read):
    with pytest.raises(InputError, match="not an export of tao. It needs Test Taker ID"):
        read("person,item\na,1\n", format="tao")
