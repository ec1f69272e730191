"""What Moodle's downloads and steps hold beyond the simplest quiz."""

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest

ABOUT = "Last name,First name,Username,Started,Completed"
STEPS = "userid,attempt,layout,slot,questionid,sequencenumber,state,fraction,timecreated\n"


def download(header, *rows):
    """Each row is a user, the day of the attempt, and the cells from the total on."""
    lines = (
        f"L{user},F,{user},{day} May 2030  9:00 AM,{day} May 2030  9:2{n} AM,{cells}\n"
        for n, (user, day, cells) in enumerate(rows)
    )
    return f"{ABOUT},{header}\n" + "".join(lines)


def steps(layout, *histories):
    """Each history is a slot, its question and its steps as "state time fraction"."""
    lines = []
    for slot, question, *history in histories:
        for number, step in enumerate(history):
            state, stamp, *fraction = step.split()
            cells = slot, question, number, state, "".join(fraction), stamp
            lines.append(f'3,1,"{layout}",{",".join(map(str, cells))}\n')
    return STEPS + "".join(lines)


def test_guarded_cells_are_read_without_their_apostrophe(read, chosen):
    marks = read(download("Grade/3.00,Q. 1 /2.00,Q. 2 /1.00", ("a", 1, "'-0.50,'-0.50,'-")))
    assert marks.select("extra_points", "status").rows() == [(-0.5, "answered"), (0, "omitted")]
    assert len(chosen) == 1
    answers = read(download("Grade/2.00,Response 1,Response 2", ("a", 1, "1.00,'-7,'twas")))
    assert answers["answer"].to_list() == ["-7", "'twas"]


@pytest.mark.parametrize("word", ["Q. ", "F ", "Câu hỏi "])
def test_question_numbers_are_free_text_and_subtotals_are_no_questions(read, said, word):
    numbers = ["1/2", "A", "B.iv", "A"]
    header = ",".join(
        ["Grade/4.00,Part 1/2.00,Reading/2.00", *(f"{word}{n} /1.00" for n in numbers)]
    )
    frame = read(download(header, ("a", 1, "3.00,1.00,2.00,1.00,0.00,1.00,1.00")))
    assert frame["item"].to_list() == ["Q1/2", "QA", "QA (2)", "QB.iv"]
    assert "not understood, so not used: Part 1/2.00, Reading/2.00." in said()
    assert "add up" not in said()


def test_totals_are_checked_but_for_rounding(read, chosen):
    header = "Grade/1.00,Q. 1 /0.33,Q. 2 /0.33,Q. 3 /0.33"
    frame = read(download(header, ("a", 1, "0.67,0.33,0.00,0.33")))
    assert frame["score"].to_list() == [1, 0, 1] and frame["max_score"].sum() == pytest.approx(1)
    assert "scaled to 1" in chosen.pop() and not chosen
    read(download(header.rpartition(",")[0], ("a", 1, "1.00,0.33,0.33")))
    assert "worth 0.66 points" in chosen[0] and "1 attempt do not add up" in chosen[1]


def test_what_stands_for_a_mark_is_named(read, said):
    assert (
        read(download("Grade/1.00,Q. 1 /1.00", ("a", 1, "Offen,Zu bewerten")))["score"][0] is None
    )
    assert '"Zu bewerten"' in said()
    with pytest.raises(InputError, match='row 2, column "Q. 1 /1.00": "01-Jan" is not a mark'):
        read(download("Grade/1.00,Q. 1 /1.00", ("a", 1, "1.00,01-Jan")))


@pytest.mark.parametrize("blank", ["", "NA"])
def test_rows_of_averages_are_no_students(read, blank):
    averages = "".join(f"{label}{f',{blank}' * 4},0.50,0.50\n" for label in ("Moyenne", "Groupe"))
    assert read(download("Note/1.00,Q. 1 /1.00", ("a", 1, "1.00,1.00")) + averages).height == 1


def test_right_answers_score_only_if_they_give_every_total(read, said):
    header = "Grade/4.00,Response 1,Right answer 1,Response 2,Right answer 2"
    rows = [("a", 1, "2.00,ohm,ohm,-,watt"), ("b", 1, "4.00,Ω,ohm,W,watt")]
    assert read(download(header, *rows))["score"].to_list() == [1, 0, 1, 1]
    frame = read(download(header, *rows, ("c", 1, "2.00,ohms,ohm,volt,watt")))
    assert not {"score", "key"} & {*frame.columns} and "Give the Grades download" in said()


@pytest.mark.parametrize("rule, row", [("first", (0, "speed")), ("last", (1, "time"))])
def test_both_downloads_make_one_table(write, rule, row):
    # The first two attempts start in the same minute.
    marks = [("a", 2, "0.00,0.00"), ("a", 2, "0.00,0.00"), ("a", 10, "1.00,1.00")]
    answers = [("a", 2, "0.00,speed"), ("a", 2, "0.00,mark"), ("a", 10, "1.00,time")]
    files = [
        write(download("Grade/1.00,Response 1", *answers), "responses.csv"),
        write(download("Grade/1.00,Q. 1 /1.00", *marks), "grades.csv"),
    ]
    assert ingest(files, attempt=rule).select("score", "answer").rows() == [row]


def test_two_quizzes_are_not_attempts_at_one(write):
    files = [
        write(download("Grade/1.00,Q. 1 /1.00", ("a", day, f"{mark},{mark}")), f"week{day}.csv")
        for day, mark in ((1, 0), (8, 1))
    ]
    with pytest.raises(InputError, match="different quizzes.*assessment={file}.*--attempt"):
        ingest(files)
    assert ingest(files, col={"assessment": "{file}"})["score"].to_list() == [0, 1]
    assert ingest(files, attempt="last")["score"].to_list() == [1]
    assert ingest([files[0], files[0]]).height == 1


def test_namesakes_need_an_id(read):
    header = "Last name,First name,{},Started,Grade/1.00,Q. 1 /1.00\n"
    rows = "Li,Yu,7,1 May 2030 9:00,0,0\nLi,Yu,8,2 May 2030 9:00,1,1\n"
    with pytest.raises(InputError, match="several students.*--col person=NAME.*--ids exact"):
        read(header.format("Seat") + rows)
    assert read(header.format("Seat") + rows, col={"person": "Seat"}).height == 2
    assert read(header.format("Seat") + rows, ids="exact")["person"].to_list() == ["Yu Li"]


def test_rearranged_columns_keep_their_meaning(read):
    header = "Q. 1 /1.00,Completed,Started,Grade/1.00,First name,Last name\n"
    frame = read(header + "1.00,1 May 2030 9:20,1 May 2030 9:00,1.00,Yu,Li\n")
    assert frame.select("person", "item", "score").rows() == [("Yu Li", "Q1", 1)]


def test_an_id_number_that_two_students_share_is_passed_over(read):
    rows = "Li,Yu,0,yl,0,0\nBo,Al,0,ab,1,1\n"
    frame = read("Last name,First name,ID number,Username,Grade/1.00,Q. 1 /1.00\n" + rows)
    assert frame["person"].to_list() == ["ab", "yl"]


@pytest.mark.parametrize(
    "earlier, later, settled",
    [
        ("28. Februar 2030  09:00", "3. März 2030  09:00", {}),
        ("28 février 2030 09:00", "3 mars 2030 09:00", {}),
        ("28 de febrero de 2030 09:00", "3 de marzo de 2030 09:00", {}),
        ("28 helmikuuta 2030 09:00", "3 maaliskuuta 2030 09:00", {"attempt": "last-row"}),
    ],
)
def test_attempts_are_put_in_order_in_other_languages(read, earlier, later, settled):
    contents = f"N;V;Mail;Beginn;Note/1,00;F 1 /1,00\nA;B;a@b;{later};1;1\nA;B;a@b;{earlier};0;0\n"
    if settled:
        with pytest.raises(InputError, match="--attempt first-row, last-row"):
            read(contents)
    assert read(contents, **settled)["score"].to_list() == [0]


def test_responses_in_a_language_that_is_not_known(read):
    in_threes = download("Not/1.00,Soru 1,Yanıt 1,Doğru cevap 1", ("a", 1, "0.00,Birim?,ohm,volt"))
    assert read(in_threes)["answer"].to_list() == ["ohm"]
    alone = download("Not/1.00,Yanıt 1", ("a", 1, "0.00,ohm"))
    with pytest.raises(InputError, match="--format moodle --col 'answer=Yanıt {item}'"):
        read(alone)
    assert read(alone, format="moodle", col={"answer": "Yanıt {item}"})["answer"][0] == "ohm"


@pytest.mark.parametrize(
    "layout, histories, times",
    [
        ("1,0", [(1, 7, "todo 100", "todo 110", "todo 112", "gradedright 160 0.5")], [60]),
        (
            "1,0,2,0",
            [
                (1, 7, "todo 100", "todo 130", "gradedright 200 1"),
                (2, 8, "todo 100", "todo 150", "gradedwrong 200 0"),
            ],
            [30, 20],
        ),
        (
            "1,0,2,0",
            [
                (1, 7, "todo 100", "complete 130", "gradedright 200 1"),
                (2, 8, "todo 100", "complete 190", "needsgrading 200", "needsgrading 9000"),
            ],
            [30, 60],
        ),
        (
            "1,0,2,0,3,0",
            [
                (1, 7, "todo 100", "complete 130", "gradedright 700 1"),
                (3, 9, "todo 100", "complete 600", "gradedright 700 1"),
            ],
            [30, None],
        ),
        (
            "1,0,2,3,0",
            [
                (1, 7, "todo 100", "complete 500", "finished 700"),
                (2, 8, "todo 100", "complete 540", "finished 700"),
                (3, 9, "todo 100", "complete 540", "gradedright 700 1"),
            ],
            [40],
        ),
    ],
    ids=["checked", "never checked", "comment", "missing description", "descriptions"],
)
def test_only_a_students_own_saves_give_times(read, layout, histories, times):
    assert read(steps(layout, *histories))["time"].to_list() == times


def test_a_redone_question_counts_as_in_moodle(read, chosen):
    contents = steps(
        "1,0,2,0",
        (3, 7, "todo 100", "gradedwrong 140 0"),
        (1, 7, "todo 142", "gradedright 150 1"),
        (4, 8, "todo 100", "gradedwrong 170 0"),  # A random slot, which then drew another.
        (2, 9, "todo 171", "gradedright 205 1"),
    )
    shown = pl.col("item", "score", "time", "position")
    assert read(contents).select(shown).rows() == [("7", 1, 50, 1), ("9", 1, 35, 2)]
    assert "Left out 2 tries" in chosen[1]
    assert read(contents, attempt="first").select(shown).row(0) == ("7", 0, 40, 1)


def test_steps_that_are_not_understood_or_do_not_add_up(read, said):
    with pytest.raises(InputError, match='"inprogress" is not the state of a step'):
        read(steps("1,0", (1, 7, "inprogress 100")))
    with pytest.raises(InputError, match="seconds since 1970"):
        read(steps("1,0", (1, 7, "gradedright 1900000000000 1")))
    with pytest.raises(InputError, match="is not a score"):
        read(steps("1,0", (1, 7, "gradedright 100 inf")))
    assert read(steps("1,0", (1, 7.0, "gradedright 100 1")))["item"].item() == "7"
    header, *rows = steps("1,0", (1, 7, "todo 100", "gradedright 120 1")).splitlines()
    read(f"{header},maxmark,sumgrades,variant\n" + "".join(f"{row},2,5,1\n" for row in rows))
    assert "2 against 5" in said() and "not used: variant" in said()


def test_row_numbers_from_r_are_no_names(read):
    frame = read(
        ",Last name,First name,Email address,Grade/2.00,Q. 1 /2.00\n"
        "1,Poe,Ida,ida@example.org,2,2\n2,Overall average,NA,NA,2,2\n"
    )
    assert frame["person"].to_list() == ["ida@example.org"]


def test_namesakes_with_one_id_number_are_told_apart_by_address(read):
    rows = "".join(f"Li,Wei,0,w{n}@example.org,1,1\n" for n in (1, 2))
    frame = read(f"Last name,First name,ID number,Email address,Grade/1.00,Q. 1 /1.00\n{rows}")
    assert frame["person"].to_list() == ["w1@example.org", "w2@example.org"]
