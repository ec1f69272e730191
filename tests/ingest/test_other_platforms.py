"""What Canvas, QTI and xAPI exports hold beyond the simplest quiz."""

import json
import zipfile
from datetime import datetime, timedelta

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest


@pytest.mark.parametrize(
    "cell, status",
    [
        *((blank, "omitted") for blank in (",,", "cat=>,dog=>", r"a\, b=>", "x=>3,y=>4.5,")),
        *((given, "answered") for given in (",red", "cat=>,dog=>bark", "x=>3,12", r"a=>b\,")),
    ],
)
def test_canvas_leaves_prompts_and_commas_for_a_skipped_question(read, cell, status):
    assert read(f'id,5: Fill in,2.0\n1,"{cell}",0.0\n')["status"].item() == status


@pytest.mark.parametrize("n_correct, warned", [(1, True), (0, False)])
def test_canvas_essays_that_may_be_unmarked(read, chosen, n_correct, warned):
    read(f"id,5: Why?,4.0,n correct,n incorrect,score\n1,So,0,{n_correct},0,0\n2,As,3,1,0,3\n")
    assert any("unmarked essay" in each for each in chosen) == warned


def test_canvas_totals_and_odd_columns_are_reported(read, said):
    contents = "id,5: A?,2.0,note,6: B?,1.0,n correct,n incorrect,score\n1.0,x,2,late,y,0,1,1,3\n"
    assert read(contents + "Total,,,,,,1,1,3\n")["person"].to_list() == ["1", "1"]
    assert "2 against 3" in said() and "not used: note" in said()
    for written, edited in (("6: B?", "B?"), (",1.0,", ",Points,")):
        with pytest.raises(InputError, match="each question needs"):
            read(contents.replace(written, edited))


def test_a_translated_canvas_analysis(read, said):
    frame = read(
        "Name,ID,Abgegeben,Versuch,5: A?,2.0,richtig,falsch,Punkte\n"
        "A,1,2030-05-02 10:05:00 UTC,2,x,2.0,1,0,2.0\nA,1,2030-05-01 10:05:00 UTC,1,y,0.0,0,1,1.0\n"
    )
    assert frame["score"].to_list() == [0] and "0 against 1" in said()


def test_two_canvas_quizzes_keep_their_own_attempts(write):
    files = [
        write("id,attempt,5: A?,1.0\n1,1,x,0\n1,2,y,1\n", "one.csv"),
        write("id,attempt,9: B?,1.0\n1,1,z,1\n", "two.csv"),
    ]
    frame = ingest(files, attempt="last")
    assert frame.select("assessment", "answer").rows() == [("one", "y"), ("two", "z")]


def new_quiz(possible, *students):
    header = "Name,ID,Attempt," + "ItemID,ItemType,Which?,EarnedPoints,Status," * len(students[0])
    lines = [header + "NumberOfCorrect,NumberOfIncorrect,NoResponse,PointsPossible,OverallScore"]
    for person, points in enumerate(students):
        cells = (
            f"{70 + n},choice,a,{each or 0},{'Waiting' if each is None else 'Graded'}"
            for n, each in enumerate(points)
        )
        lines.append(f"N,{person},1,{','.join(cells)},,,,{possible},{sum(filter(None, points))}")
    return "\n".join(lines)


@pytest.mark.parametrize(
    "possible, students, scores",
    [
        (5, [(1, 2), (0, 4)], [1, 0.5, 0, 1]),
        (4, [(2, 0), (2, 0)], [1, 0, 1, 0]),
        (5, [(1, None), (1, 4)], [1, None, 1, 1]),
    ],
)
def test_new_quizzes_maxima_are_taken_where_the_points_prove_them(read, possible, students, scores):
    assert read(new_quiz(possible, *students))["score"].to_list() == scores


def test_new_quizzes_maxima_are_not_guessed(read):
    with pytest.raises(InputError, match="Give --items FILE with the columns item and max_score"):
        read(new_quiz(6, (1, 2), (0, 3)))
    items = pl.DataFrame({"item": [70, 71], "max_score": [2, 4]})
    assert read(new_quiz(6, (1, 2), (0, 3)), items=items)["score"].to_list() == [0.5, 0.5, 0, 0.75]


def qti_item(name, answer="A", score=1, status="final", index=1, marking="", outcome="SCORE"):
    value = f"<value>{answer}</value>" if answer else ""
    return (
        f'<itemResult identifier="{name}" sessionStatus="{status}" sequenceIndex="{index}">'
        f'<responseVariable identifier="RESPONSE" {marking}><candidateResponse>{value}'
        f'</candidateResponse></responseVariable><outcomeVariable identifier="{outcome}">'
        f"<value>{score}</value></outcomeVariable></itemResult>"
    )


def qti(*items, person="c1", test="T", total=""):
    outcome = f'<outcomeVariable identifier="SCORE"><value>{total}</value></outcomeVariable>'
    return (
        f'<assessmentResult><context sourcedId="{person}"/><testResult identifier="{test}">'
        f"{outcome}</testResult>{''.join(items)}</assessmentResult>"
    )


def test_qti_tells_skipped_from_unmarked(read):
    frame = read(
        qti(
            qti_item("a", "", 0, "pendingSubmission"),
            qti_item("b", "text", 0, "pendingExternalScoring"),
            qti_item("c", "text", 0, marking='scoreStatus="notscored"'),
            qti_item("d", "B", 0),
            '<itemResult identifier="welcome" sessionStatus="final"/>',
        )
    )
    assert frame.select("score", "status", "position").rows() == [
        (0, "omitted", None),
        (None, "answered", None),
        (None, "answered", None),
        (0, "answered", None),
    ]


def test_qti_totals_and_other_outcomes_are_reported(read, said):
    frame = read(qti(qti_item("a", index=2), qti_item("b", outcome="POINTS"), total=2))
    assert frame.select("item", "score").rows() == [("b", None), ("a", 1)]
    assert "1 against 2" in said() and "not used: POINTS" in said()


def test_qti_maxima_may_come_from_the_items_table(read):
    items = pl.DataFrame({"item": ["a"], "max_score": [4]})
    assert read(qti(qti_item("a", score=3)), items=items)["score"].item() == 0.75


@pytest.mark.parametrize(
    "names, assessments",
    [
        (["x/Law/c1", "x/Law/c2", "x/Tax/c2"], ["Law", "Law", "Tax"]),
        (["Law/c1", "Tax/c1"], ["Law", "Tax"]),
        (["run1/c1", "run2/c2"], None),
    ],
)
def test_qti_folders_tell_deliveries_apart(tmp_path, names, assessments):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in names:
            archive.writestr(f"{name}.xml", qti(qti_item("item-1"), person=name[-2:], test=name))
    frame = ingest(tmp_path / "a.zip")
    assert frame.height == len(names)
    assert frame.to_dict(as_series=False).get("assessment") == assessments
    assert "assessment" not in ingest(tmp_path / "a.zip", col={"assessment": ""}).columns


def test_an_exports_bad_number_gets_no_advice_about_options_that_come_too_late(read):
    for contents in (qti(qti_item("a", score="high")), "id,5: A?,1.0\n1,x,high\n"):
        with pytest.raises(InputError, match='"high" is not a .* export the file again.$'):
            read(contents)


def statements(*answers):
    """Each answer is its stamp, its duration and perhaps a score."""
    return json.dumps(
        [
            {
                "actor": {"mbox": "mailto:a@example.org"},
                "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
                "object": {"id": f"q{n}"},
                "result": {"duration": f"PT{took}S", "score": score[0] if score else {"scaled": 1}},
                "timestamp": (datetime(2030, 1, 1) + timedelta(seconds=stamp)).isoformat(),
            }
            for n, (stamp, took, *score) in enumerate(answers)
        ]
    )


@pytest.mark.parametrize(
    "answers, times",
    [
        ([(20, 20), (200, 175), (70, 40), (150, 78), (230, 29)], [20, None, 40, 78, 29]),
        ([(900, 20), (900, 20.4), (900, 65), (900, 1)], [20, 20.4, 65, 1]),
        ([(900, 20), (900.7, 21), (901.5, 65), (902.1, 9)], [20, 21, 65, 9]),
        ([(90, 90), (90.1, 90.1), (90.1, 90.1)], [None] * 3),
        ([(0, 20), (21, 45), (66, 80), (147, 10)], [20, 45, 80, 10]),
    ],
    ids=["skip and return", "sent together", "sent in turn", "one page", "stamped at the start"],
)
def test_xapi_durations_are_kept_only_if_they_are_the_items_own(read, answers, times):
    assert read(statements(*answers))["time"].to_list() == times


def test_xapi_keeps_what_items_are_worth(read):
    scores = [{"raw": 3, "max": 4}, {"raw": "1", "max": "2"}, {"scaled": 0.5}]
    frame = read(statements(*((50 * n, 30, score) for n, score in enumerate(scores))))
    assert frame.select("score", "max_score").rows() == [(0.75, 4), (0.5, 2), (0.5, 1)]


def test_an_xapi_penalty_gives_no_credit_for_nothing(read):
    scores = [{"raw": raw, "min": -1, "max": 4} for raw in (-1, 0, 2)]
    answers = statements(*((50 * n, 30, score) for n, score in enumerate(scores)))
    frame = read(answers, clip_scores=True)
    assert (frame["score"] * frame["max_score"] + frame["extra_points"]).to_list() == [-1, 0, 2]


def test_qti_items_that_were_seen_and_skipped_are_wrong(read, chosen):
    def untouched(name, seconds):
        return (
            f'<itemResult identifier="{name}" sessionStatus="initial">'
            '<responseVariable identifier="RESPONSE"/><responseVariable identifier="duration">'
            f"<candidateResponse><value>{seconds}</value></candidateResponse></responseVariable>"
            "</itemResult>"
        )

    skipping = qti(untouched("a", 12), qti_item("b", "&lt;&gt;", 0), untouched("c", "0.0"))
    frame = read(f"<results>{skipping}{qti(qti_item('a'), person='c2')}</results>")
    assert frame.sort("person", "item").select("item", "score", "status").rows()[:2] == [
        (item, 0, "omitted") for item in "ab"
    ]
    assert "Left out 1 result of items that were never presented." in chosen


@pytest.mark.parametrize(
    "sittings, assessments",
    [
        ([("c1", "Maths"), ("c1", "Physics")], ["Maths", "Physics"]),
        ([("c1", "i171"), ("c1", "i171"), ("c2", "i172")], []),
    ],
    ids=["named tests", "a sitting downloaded twice"],
)
def test_qti_tells_tests_from_sittings(read, sittings, assessments):
    results = "".join(qti(qti_item("a"), person=person, test=test) for person, test in sittings)
    frame = read(f"<results>{results}</results>")
    assert frame.height == 2 and list(frame.get_column("assessment", default=[])) == assessments
