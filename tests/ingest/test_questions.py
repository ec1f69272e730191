"""Items as questions, answers as values, and what a table says of its own keys and totals."""

import json
import random
from datetime import datetime

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.ingest.options import Options
from respcli.ingest.pipeline import ingest
from respcli.ingest.sources import open_table
from respcli.tables.table import Table, to_parquet
from tests.ingest.test_moodle import download, steps
from tests.ingest.test_other_platforms import qti

ANSWERS, SCORES, KEY = {"answer": "Q{item}"}, {"score": "Q{item}"}, b"0123456789abcdef"


@pytest.mark.parametrize("seed", range(4))
def test_two_slots_that_draw_from_one_bank_share_their_questions(read, seed):
    rng, bank = random.Random(seed), ["Ohm?", "Volt?", "Watt?", "Lux?"]
    drawn = [["Same?", "Same?", *rng.sample(bank, 2)] for _ in range(12)]
    header = "Grade/4.00," + ",".join(f"Question {n},Response {n}" for n in range(1, 5))
    rows = ((f"u{n}", 1, "1," + ",".join(f"{q},{q}!" for q in qs)) for n, qs in enumerate(drawn))
    frame = read(download(header, *rows))
    assert frame.select("item", "pool", "label").unique().sort("item").rows() == [
        ("Q1", None, "Same?"),
        ("Q2", None, "Same?"),
        *((f"Q3-{n}", "Q3", text) for n, text in enumerate(sorted(bank), 1)),
    ]
    assert (frame["answer"] == frame["label"] + "!").all()


def test_the_same_words_in_another_order_are_another_question(read):
    texts = ["C to F?: a; b", "F to C?: a; b", "C to F?: b; a"]
    contents = download(
        "Grade/1.00,Question 1,Response 1", *((n, 1, f"1,{t},a") for n, t in enumerate(texts))
    )
    assert read(contents)["item"].to_list() == ["Q1-1", "Q1-2", "Q1-1"]
    assert read(contents, col={"pool": ""})["item"].to_list() == ["Q1"] * 3
    items = pl.DataFrame({"item": ["Q1", "Q1-2"], "bloom": ["Recall", "Apply"]})
    assert read(contents, items=items)["cognitive_level"].to_list() == ["Recall", "Apply", "Recall"]


def test_a_label_that_is_not_the_items_splits_nothing(read):
    frame = read("person,item,score,label\na,1,1,cheat\nb,1,0,honest\n")
    assert frame["item"].to_list() == ["1", "1"] and "label" not in frame.columns


@pytest.mark.parametrize("column, names", [("Set,", ("A", "B")), ("", ("1", "2"))])
def test_scrambled_versions_are_split_even_where_keys_agree(read, column, names):
    keys = {"A": "ABC", "B": "ACB"}
    rows = (
        f"s{n},{version + ',' if column else ''}" + ",".join(f"B,{key}" for key in keys[version])
        for n, version in enumerate("ABAB")
    )
    header = f"id,{column}" + ",".join(f"Q{n},Q{n} Key" for n in "123")
    frame = read("\n".join([header, *rows]), col=ANSWERS)
    assert set(frame["item"]) == {f"{n}-{name}" for n in "123" for name in names}
    assert frame.n_unique(["item", "key"]) == 6 and frame["score"].sum() == 4


def test_keys_that_differ_for_everyone_are_reported(read, chosen):
    rows = "".join(f"s{n},1,A,{key}\n" for n, key in enumerate("ABCD"))
    assert read("id,item,answer,key\n" + rows)["item"].n_unique() == 1
    assert "different keys" in chosen[0]


@pytest.mark.parametrize("label", ["KEY", "ANSWER KEY", "Key:", "Correct answer"])
def test_a_key_row_scores_the_rest(read, label):
    frame = read(f"ID,Q1,Q2\ns1,B,A\n{label},B,A\ns2,,A\ns3,,\n", col=ANSWERS)
    assert frame["score"].to_list() == [1, 1, 0, 1] and frame["status"][2] == "omitted"


def test_each_version_can_have_a_key_row(read):
    contents = "ID,Form,Q1,Q2\nKEY,X,A,B\nKEY,Y,B,A\ns1,Y,B,B\ns2,X,A,B\n"
    assert read(contents, col=ANSWERS)["item", "score"].rows() == [
        *(("1-Y", 1), ("2-Y", 0), ("1-X", 1), ("2-X", 1))
    ]
    with pytest.raises(InputError, match="several keys .* Add a column"):
        read("ID,Q1,Q2\nKEY,A,B\nKEY,B,A\ns1,B,B\n", col=ANSWERS)


def test_a_row_of_dots_is_an_absentee_who_stays_known(read):
    absent, again = [], []
    contents = "id,room,Q1,Q2\nKEY,,A,B\na,1,.,.\nb,1,A,.\nc,2,.,.\n"
    frame = read(contents, col=ANSWERS, where="room = 1", on_absent=absent.extend)
    assert frame["score"].to_list() == [1, 0] and absent == [("a", None, False)]
    stored = to_parquet(Table(frame, "responses", {"unsubmitted": absent}))
    assert read(stored, on_absent=again.extend).equals(frame) and again == absent


@pytest.mark.parametrize(
    "contents, options, answers",
    [
        ("id,Q1,Q2\nKEY,NA,B\na,NA,B\nb,EU,C\n", {"col": ANSWERS}, ["NA", "B", "EU", "C"]),
        ("id,item,answer,score\na,1,NA,1\nb,1,EU,0\n", {}, ["NA", "EU"]),
        ("id,item,answer,score\na,1,NA,0\nb,1,,0\nc,1,null,0\n", {}, ["NA", None, "null"]),
        ("id,item,answer,score\na,1,NA,0\nb,1,EU,1\n", {}, [None, "EU"]),
    ],
)
def test_na_is_an_answer_where_the_table_shows_it(read, contents, options, answers):
    assert read(contents, **options)["answer"].to_list() == answers


def test_ticked_choices_are_sets_and_a_ranking_is_not(read):
    rows = 'a,1,"x,y","y,x"\nb,1,"y,z","y,x"\nc,1,"z,w","y,x"\n'
    assert read("id,item,answer,key\n" + rows)["score"].to_list() == [1, 0, 0]
    rows = 'a,1,"x,y,z","z,y,x"\nb,1,"z,y,x","z,y,x"\n'
    assert read("id,item,answer,key\n" + rows)["score"].to_list() == [0, 1]


@pytest.mark.parametrize(
    "header, cells",
    [
        ("Q1 (2 pts),Q2 (4 points)", "1,3"),
        ("Q1 /2,Q2 / 4.0", "1,3"),
        ("Q1 [2 marks],Q2 (out of 4)", "1,3"),
        ("Q1,Q2", "1.00 / 2,3/4"),
    ],
)
def test_maxima_in_headers_and_cells(read, header, cells):
    frame = read(f"id,{header}\na,{cells}\n", col=SCORES)
    assert frame["item", "score", "max_score"].rows() == [("1", 0.5, 2), ("2", 0.75, 4)]


def test_a_half_among_whole_numbers_is_not_guessed(read):
    with pytest.raises(InputError, match='"1/2" is not a score'):
        read("id,Q1,Q2\na,1/2,1\nb,1,0\n", col=SCORES)


@pytest.mark.parametrize(
    "name, totals, agree",
    [("Total", (1, 2), True), ("Score", (33, 67), True), ("Raw score", (1, 3), False)],
)
def test_marks_are_checked_against_any_wide_tables_totals(read, chosen, name, totals, agree):
    contents = f"id,Q1,Q2,Q3,{name}\na,1,0,0,{totals[0]}\nb,1,1,0,{totals[1]}\n"
    read(contents, col=SCORES, where="item <> '1'")
    assert not any("add up" in each for each in chosen)
    read(contents, col=SCORES)
    assert any("1 attempt do not add up" in each for each in chosen) != agree


def test_a_stated_maximum_gives_or_checks_the_items(read, chosen):
    contents = "id,Max points,Q1,Q2\na,7,2,0\nb,7,0,5\n"
    assert read(contents, col=SCORES)["max_score"].to_list() == [2, 5, 2, 5] and not chosen
    read(contents, col=SCORES, max_score=5)
    assert "worth 10 points" in chosen[0]


def test_a_wide_tables_date_is_the_sittings_unless_it_is_ambiguous(read, said):
    assert read("id,Date,y1,y2\na,4 May 2030,1,0\n")["sitting_date"][0] == datetime(2030, 5, 4)
    contents = "id,Date,y1,y2\na,4/5/2030,1,0\n"
    assert "sitting_date" not in read(contents).columns and "--date-format" in said()
    assert read(contents, date_format="%d/%m/%Y")["sitting_date"][0] == datetime(2030, 5, 4)


@pytest.mark.parametrize("closing", [(115, 115, 115), (115, 115, 116), (100, 100, 100)])
def test_rows_that_close_a_log_take_no_time(read, closing):
    rows = [("a", 20, 0), ("b", 70, 1), ("c", 100, 1), *zip("abc", closing, (1, 1, 1), strict=True)]
    contents = "person,item,timestamp,score\n" + "".join(f"p,{i},{t},{s}\n" for i, t, s in rows)
    frame = read(contents, format="events")
    assert frame["score", "time", "order", "visits"].rows() == [
        *((1, 20, 1, 1), (1, 50, 2, 1), (1, 30, 3, 1))
    ]


def test_a_question_that_moodle_never_showed(read):
    first = 1, 7, "todo 100", "complete 130", "gradedright 200 1"
    frame = read(steps("1,0,2,0", first, (2, 8, "todo -1", "gaveup 200")))
    assert frame["time", "status"].rows() == [(30, "answered"), (None, "not reached")]


@pytest.mark.parametrize(
    "words",
    [("Pregunta", "Respuesta", "Respuesta correcta"), ("Questão", "Resposta", "Resposta correta")],
)
def test_a_right_answer_that_starts_like_a_response(read, words):
    frame = read(download("Nota/1.00," + ",".join(f"{w} 1" for w in words), ("a", 1, "0,Q?,x,y")))
    assert frame["item", "label", "answer", "key"].rows() == [("Q1", "Q?", "x", "y")]


@pytest.mark.parametrize("name", ["ID-Nummer", "Número de ID", "Numéro d’identification"])
def test_an_id_number_in_any_language_comes_before_an_address(read, name):
    assert read(f"N,V,Mail,{name},Note/1.00,F 1 /1.00\nA,B,a@b,17,1,1\n")["person"][0] == "17"


def test_qti_pairs_have_no_direction_and_a_hint_button_is_no_answer(read):
    def item(name, kind, *values):
        given = "".join(f"<value>{each}</value>" for each in values)
        return (
            f'<itemResult identifier="{name}"><responseVariable identifier="RESPONSE" '
            f'cardinality="multiple" baseType="{kind}">{given}</responseVariable>'
            '<responseVariable identifier="HINT" baseType="boolean"><value>false</value>'
            "</responseVariable></itemResult>"
        )

    items = item("a", "pair", "Z B", "C A"), item("b", "directedPair", "Z B"), item("c", "pair")
    assert read(qti(*items))["answer"].to_list() == ["A C|B Z", "Z B", None]


def test_xapi_choices_are_sets_and_ids_have_no_case(read):
    def statement(name, verb, target):
        return {
            "id": name,
            "actor": {"mbox": "mailto:a@example.org"},
            "verb": {"id": f"http://adlnet.gov/expapi/verbs/{verb}"},
            "object": target,
            "result": {"response": "c[,]b"},
        }

    kinds = ("choice", "sequencing", "matching")
    said = [
        statement(k, "answered", {"id": k, "definition": {"interactionType": k}}) for k in kinds
    ]
    frame = read(json.dumps([*said, statement("v", "voided", {"id": "MATCHING"})]))
    assert frame["answer"].to_list() == ["b[,]c", "c[,]b"]


def test_a_header_that_says_seconds_is_not_taken_for_logarithms(read):
    rows = "".join(f"p{n},q,{1.133 + n / 7:.3f}\n" for n in range(40))
    assert read("id,item,Time (seconds)\n" + rows, col={"time": "Time (seconds)"}).height == 40


@pytest.mark.parametrize("rule", [None, "first", "best"])
def test_the_advice_for_a_repeat_within_an_attempt_works(read, rule):
    contents = "id,attempt,item,score\na,1,q,0\na,1,q,1\n"
    with pytest.raises(InputError, match="--attempt first-row.* last-row") as refusal:
        read(contents, attempt=rule)
    assert rule != "best" or "best" not in str(refusal.value).partition("again")[2]
    assert [read(contents, attempt=r)["score"].item() for r in ("first-row", "last-row")] == [0, 1]


def test_the_advice_for_points_and_for_moodles_json(read):
    with pytest.raises(InputError, match="--items FILE with the columns item and max_score"):
        read("id,y1,y2\na,1,5\n")
    items = pl.DataFrame({"item": [1, 2], "max_score": [2, 5]})
    assert read("id,y1,y2\na,1,5\n", items=items)["score"].to_list() == [0.5, 1]
    with pytest.raises(InputError, match="Download it as comma separated values"):
        read('[[{"lastname": "A", "grade1000": "3.33"}]]')


def test_no_id_survives_in_an_attempt_or_a_files_name(write):
    files = [
        write(f"id,attempt,y1,y2\n{who},{who}-1,0,0\n{who},{who}-2,1,0\n", f"{name}.csv")
        for who, name in (("s4711", "quiz_S4711"), ("s0815", "Ida Poe"))
    ]
    files.append(write("id,attempt,y1,y2\nx1,a,1,0\nx2,a,1,0\ns4242,a,,\n", "week1.csv"))
    absent, options = [], {"col": {"assessment": "{file}"}, "attempt": "last"}
    frame = ingest(files, pseudonymize_key=KEY, on_absent=absent.extend, **options)
    text = f"{frame.write_csv()}{absent}".lower()
    assert not any(name in text for name in ("s4711", "s0815", "poe", "s4242")) and absent
    assert "week1" in frame["assessment"] and set(frame["attempt"]) == {1, 2}


def test_a_list_typed_by_hand_may_have_short_rows(write):
    _, table = open_table(write("person,group\ne1\ne2,g\n"), Options(short_rows=True))
    assert table["person", "group"].rows() == [("e1", None), ("e2", "g")]


def test_ordered_levels_keep_their_order():
    year = pl.Series(["late", "early"], dtype=pl.Enum(["late", "early"]))
    assert ingest(pl.DataFrame({"id": ["a", "b"], "item": "q", "year": year}))["year"].equals(
        year, check_dtypes=True
    )


@pytest.mark.parametrize(
    "name, options, responses, points",
    [
        ("blackboard.csv", {}, 6, 16),
        ("brightspace.csv", {}, 6, 6),
        ("google_forms.csv", {}, 9, 8),
        ("gradescope.csv", {}, 9, 21),
        ("zipgrade.csv", {"col": {"score": "Points{item}"}}, 9, 20),
        ("key_row.csv", {"col": ANSWERS}, 16, 10),
        ("matrix_column.rds", {"col": {"score": "solved.{item}"}}, 12, 8),
    ],
)
def test_shared_cases(shared, name, options, responses, points):
    frame = ingest(shared / "cases/files" / name, **options)
    earned = (frame["score"] * frame.get_column("max_score", default=1)).sum()
    assert frame.height == responses and earned == pytest.approx(points)


def test_a_matrix_as_a_column_of_an_r_data_frame(read):
    def texts(*values):
        return f"16 {len(values)} " + "".join(f"262153 {len(each)} {each} " for each in values)

    def tagged(**values):
        return "".join(f"1026 1 262153 {len(k)} {k} {v} " for k, v in values.items()) + "254 "

    # What saveRDS(ascii = TRUE) writes for ids a and b beside the matrix rbind(1:3, 4:6).
    matrix = "525 6 1 4 2 5 3 6 " + tagged(dim="13 2 2 3")
    attributes = {"names": texts("id", "m"), "class": texts("data.frame"), "row.names": "13 2 1 2"}
    stream = f"A 2 262912 131840 787 2 {texts('a', 'b')}{matrix}{tagged(**attributes)}"
    frame = read("\n".join(stream.split()) + "\n", col={"score": "m.{item}"}, max_score=10)
    assert frame["score"].to_list() == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    assert frame["item"].to_list() == ["1", "2", "3"] * 2
