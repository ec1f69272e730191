"""Long and wide tables: roles, values, joins, filters and attempts."""

import math

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest

HEAD = "person,item,score,time\n"


def column(name, *values):
    """A long table of one person, with one item for each value."""
    return f"person,item,{name}\n" + "".join(f'p,q{n},"{v}"\n' for n, v in enumerate(values))


def test_a_long_table_keeps_ids_as_written_and_orders_by_stamp(samples):
    frame = ingest(samples / "long.csv")
    assert frame.select("person", "item", "score", "time", "order").rows() == [
        ("007", "Q1", 1, 41.5, 1),
        ("007", "Q2", 0.5, 1250.25, 2),
        ("007", "Q3", 0, 18, 3),
        ("7", "Q1", 0, 62, 2),
        ("7", "Q2", 1, 75.5, 1),
        ("7", "Q3", 1, 33, 3),
    ]


def test_row_order_gives_no_position_or_order(read):
    assert read("ID,Item,Resp,RT\n1,2.0,1,30\n1,1.0,0,NA\n").to_dict(as_series=False) == {
        "person": ["1", "1"],
        "item": ["1.0", "2.0"],
        "score": [0, 1],
        "time": [None, 30],
    }


def test_item_response_warehouse_waves_are_assessments(read):
    frame = read("id,item,resp,wave,date,cov_age\n1,a,1,1,90,20\n1,b,0,1,50,20\n1,a,0,2,999,21\n")
    assert frame.select("assessment", "item", "order", "cov_age").rows() == [
        ("1", "a", 2, 20),
        ("1", "b", 1, 20),
        ("2", "a", 1, 21),
    ]


def test_shared_stamps_are_ties_and_one_stamp_is_no_order(read, said):
    frame = read("person,item,timestamp\na,1,5\na,2,9\na,3,9\nb,1,7\nb,2,7\n")
    assert frame["order"].to_list() == [1, 2, 2, None, None]
    assert "so no order" in said()


def test_a_wide_table_has_no_row_for_an_item_not_presented(samples):
    frame = ingest(samples / "wide.csv").filter(person="s002")
    assert frame.select("item", "score", "time", "position", "country").rows() == [
        ("Q1", 0, 62, 1, "Peru"),
        ("Q2", 1, 75.5, 2, "Peru"),
    ]


def test_a_wide_table_without_ids_numbers_its_rows_across_files(write):
    files = [write("Year,Y2,Y1,RT2,RT1\n2030,1,9,20,10000\n", name) for name in ("a", "b")]
    col = {"score": "Y{item}", "time": "RT{item}"}
    frame = ingest(files, col=col, na={"score": 9, "time": 10000})
    assert frame.rows() == [("1", "2", 1, 20, 1, 2030), ("2", "2", 1, 20, 1, 2030)]


def test_the_longer_pattern_claims_a_column(read):
    frame = read("id,a,b,a_t,b_t\np,1,0,20,30\n", col={"score": "{item}", "time": "{item}_t"})
    assert frame.select("item", "score", "time").rows() == [("a", 1, 20), ("b", 0, 30)]


def test_status_comes_from_answer_and_time(read):
    frame = read("person,item,score,time,answer\na,1,1,9,B\nb,1,0,9,\nc,1,0,0,NA\nc,essay,0,50,\n")
    assert frame["status"].to_list() == ["answered", "omitted", "not reached", None]


@pytest.mark.parametrize(
    "times", [",b,a\np2,4,3\np1,2,1\n", "V1,V2\n1,2\n3,4\n"], ids=["labels", "position"]
)
def test_a_pair_of_matrices_in_log_seconds(read, write, times):
    frame = read(",a,b\np1,1,0\np2,0,1\n", times=write(times, "t.csv"), time_unit="log-s")
    assert frame.select("person", "item", "score").rows()[1] == ("p1", "b", 0)
    assert frame["time"].to_list() == pytest.approx([math.exp(n) for n in (1, 2, 3, 4)])


@pytest.mark.parametrize(
    "times, message",
    [("a,b\n20,30\n", "one shape"), ("a,c\n20,30\n40,50\n", "different items: b, c")],
)
def test_matrices_that_differ_are_refused(read, write, times, message):
    with pytest.raises(InputError, match=message):
        read("a,b\n1,0\n0,1\n", times=write(times, "t.csv"))


def test_matrices_without_a_header(read, write):
    frame = read("1,1\n0,1\n", times=write("20,30\n40,50\n", "t.csv"), names=["numbered"])
    assert frame.select("person", "item", "score", "time").row(2) == ("2", "1", 0, 40)


def test_durations_in_every_spelling(read):
    spellings = ["65", "1:05", "0:01:05", "PT1M5S", "1 min 5 secs", "1m5s", "65 s", "65000 ms"]
    assert read(column("time", *spellings))["time"].to_list() == [65] * len(spellings)


def test_the_unit_applies_only_to_bare_numbers(read):
    assert read(column("time", 2, "1:05"), time_unit="min")["time"].to_list() == [120, 65]


def test_scores_as_words_percentages_and_points(read, write):
    words = read(column("score", "Y", "n", "TRUE", "Incorrect", "50%", "n/a"))
    assert words["score"].to_list() == [1, 0, 1, 0, 0.5, None]
    assert read(column("score", 4, 1), max_score=4)["score"].to_list() == [1, 0.25]
    maxima = write("item,Out of\nq0,8\nq1,2\n", "items.csv")
    points = read(column("points", 4, 2), items=maxima, col={"max_score": "Out of"})
    assert points["score"].to_list() == [0.5, 1]
    assert read(column("score", -0.25, 1.5), clip_scores=True)["score"].to_list() == [0, 1]


def test_answers_are_scored_by_a_key(read, write):
    frame = read(
        "person,item,answer,time\na,1,b,9\nb,1,C,9\nc,1,,9\nd,1,,\n",
        items=write("item,key\n1,B\n", "key.csv"),
    )
    assert frame["score"].to_list() == [1, 0, 0, None]


def test_zero_and_negative_times_are_nulled_and_counted(read, said):
    assert read(column("time", 0, -3, 20))["time"].to_list() == [None, None, 20]
    assert "2 zero, negative" in said()


def test_a_total_time_is_not_taken_for_item_times(read):
    rows = [f"p{p},q{q},1,{300 + p}\n" for p in range(3) for q in range(3)]
    assert read(HEAD + "".join(rows)).columns == ["person", "item", "score", "total_time"]


@pytest.mark.parametrize(
    "contents, message, settled",
    [
        (
            column("score", 1, 9),
            r'row 3, column "score": "9.0".*--na score=9',
            {"na": {"score": 9}},
        ),
        (column("time", 12, 20, *[10000] * 3), "--na time=10000", {"na": {"time": 10000}}),
        (column("time", 12, 20, *[999] * 3), "--na time=none", {"na": {"time": "none"}}),
        (column("time", 3.912, 4.605, 2.996), "--time-unit log-s", {"time_unit": "log-s"}),
        (column("time", 41000, 62500), "--time-unit ms", {"time_unit": "ms"}),
        (column("minutes", 2, 15), "--time-unit min", {"time_unit": "min"}),
        (column("time", "1,234"), "--decimal", {"decimal": "."}),
        (column("date", "01/02/2030"), "--date-format", {"date_format": "%d/%m/%Y"}),
        (column("date", 47556.37548611), "--date-format serial", {"date_format": "serial"}),
        (column("score", "perhaps"), "is not a score", {"na": {"score": "perhaps"}}),
        (HEAD + "a,1,1,20\n,2,1,20\n", "row 3.*person is missing", {"where": "person IS NOT NULL"}),
        (HEAD + "a,1,1,20\na,1,0,30\n", "row 3.*--attempt first-row", {"attempt": "first-row"}),
        ("who,item\na,1\n", "--col person=NAME", {"col": {"person": "who"}}),
        ("a,1\nb,1\n", "--names", {"names": ["person", "item"]}),
        (b"person,item\n\xe9,1\n", "--encoding", {"encoding": "cp1252"}),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, contents, message, settled):
    with pytest.raises(InputError, match=message):
        read(contents)
    assert read(contents, **settled).height


@pytest.mark.parametrize(
    "options, message",
    [
        ({"col": {"speed": "time"}}, "not a role"),
        ({"col": {"time": "secs"}}, 'no column "secs"'),
        ({"col": {"score": "Y{item}"}}, r'no column "Y\{item\}"'),
        ({"na": {"age": 9}}, 'no role or column "age"'),
        ({"where": "age > 3"}, 'no column "age"'),
        ({"where": "score +"}, "--where cannot be used"),
        ({"where": "item"}, "not true or false"),
        ({"names": ["person", "item"]}, "2 names.*4 columns"),
        ({"encoding": "klingon"}, "unknown"),
        ({"max_score": 0}, "above 0"),
    ],
)
def test_bad_options_are_named(read, options, message):
    with pytest.raises(InputError, match=message):
        read(HEAD + "a,1,1,20\n", **options)


def test_covariates_get_sensible_types(read):
    frame = read(
        "person,item,age,gpa,room,School_ID,Attempt,online,plan\n"
        "a,1,20,3.5,007,5905,1,true,None\nb,1,NA,3,12,8092,4+,FALSE,NA\n"
    )
    assert frame.drop("person", "item").to_dict(as_series=False) == {
        "Attempt": ["1", "4+"],
        "School_ID": ["5905", "8092"],
        "age": [20, None],
        "gpa": [3.5, 3],
        "online": [True, False],
        "plan": ["None", None],
        "room": ["007", "12"],
    }
    assert frame["age"].dtype == pl.Int64


def test_a_column_that_lost_its_role_is_kept(read):
    frame = read("person,item,score,r2\na,1,17,Y\n", col={"score": "r2"})
    assert frame.select("score", "score_original").row(0) == (1, 17)


def test_persons_and_items_are_joined(read, write):
    frame = read(
        "EID,item,score\n01,a,1\n2,a,0\n",
        persons=write("EID,hours,score\n2,3.5,80\n01,1,60\n01,1,60\n9,2,70\n", "p.csv"),
        items=pl.DataFrame({"Question": ["a"], "Bloom level": ["Apply"]}),
    )
    assert frame.select("score", "cognitive_level", "hours", "score_person").rows() == [
        (1, "Apply", 1, 60),
        (0, "Apply", 3.5, 80),
    ]


def test_unmatched_and_repeated_keys(read, write):
    contents, persons = "person,item\n007,a\n8,a\n", write("id,age\n7,20\n8,30\n", "p.csv")
    with pytest.raises(InputError, match='writes "007" as "7".*--allow-unmatched'):
        read(contents, persons=persons)
    assert read(contents, persons=persons, allow_unmatched=True)["age"].to_list() == [None, 30]
    assert read(contents, persons=persons, where="person = '8'").height == 1
    with pytest.raises(InputError, match='row 3: person "8" is listed before'):
        read(contents, persons=write("id,age\n8,20\n8,30\n", "p.csv"))


@pytest.mark.parametrize(
    "where, items",
    [
        ("Attempt = '1'", ["2"]),
        ("attempt = 2 AND item > 9", ["10"]),
        ("EID = 'a' AND rt > 60", ["10"]),
        ("time < 60", ["2"]),
    ],
)
def test_where_takes_either_name_and_either_type(read, where, items):
    contents = "EID,item,rt,Attempt\na,2,0:30,1\na,10,1:30,2\n"
    assert read(contents, where=where)["item"].to_list() == items


@pytest.mark.parametrize("rule, times", [("first", [1, 2]), ("last", [5, 6]), ("best", [3, 4])])
def test_whole_sittings_are_chosen_whole(read, rule, times):
    rows = "a,x,0,5,10\na,y,1,6,10\na,x,1,3,2\na,y,0.5,4,2\na,x,0,1,1\na,y,1,2,1\n"
    frame = read("person,item,score,time,attempt\n" + rows, attempt=rule)
    assert frame["time"].to_list() == times


@pytest.mark.parametrize("rule, times", [("first", [1, 9]), ("last", [3, 9]), ("best", [2, 9])])
@pytest.mark.parametrize("clue", ["attempt", "timestamp"])
def test_tries_are_chosen_item_by_item(read, clue, rule, times):
    rows = "a,x,1,3,3\na,x,1,2,2\na,x,0,1,1\na,y,0,9,1\n"
    assert read(f"person,item,score,time,{clue}\n{rows}", attempt=rule)["time"].to_list() == times


def test_first_is_not_guessed_from_row_order(read):
    contents = "id,y1,y2\na,1,0\na,1,1\na,0,0\n"
    with pytest.raises(InputError, match="Nothing says which came first"):
        read(contents, attempt="first")
    assert read(contents, attempt="last-row")["score"].to_list() == [0, 0]
    assert read(contents, attempt="best")["score"].to_list() == [1, 1]


def test_files_of_different_kinds_stack_and_can_name_their_assessment(write, tmp_path):
    pl.DataFrame({"id": [7.0], "item": ["a"], "resp": [True]}).write_parquet(tmp_path / "two.pq")
    files = [write("person,item,score,age\n7,a,0.5,20\n", "one.csv"), tmp_path / "two.pq"]
    assert ingest(files, col={"assessment": "{file}"}).rows() == [
        ("7", "a", 0.5, "one", 20),
        ("7", "a", 1, "two", None),
    ]


def test_ingest_leaves_its_own_output_unchanged(samples):
    once = ingest(samples / "long.csv")
    assert ingest(once).equals(once)


@pytest.mark.parametrize("name", ["*", "^.*$", "^a$", "a[1]:b", "{x}", "it's"])
def test_odd_column_names_stay_names(name):
    frame = pl.DataFrame({"person": ["a", "b"], "item": ["1", "1"], name: ["2.5", "9"]})
    assert ingest(frame, na={name: 9})[name].to_list() == [2.5, None]
    assert ingest(frame[:, :2], persons=frame[:, [0, 2]])[name].to_list() == [2.5, 9]
    assert ingest(frame, col={"time": name})["time"].to_list() == [2.5, 9]
    wide = ingest(frame[:, [0, 2]], col={"time": "{item}"})
    assert wide["item"].to_list() == [name, name]


def test_positions_from_the_items_table_replace_column_order(samples):
    items = pl.DataFrame({"item": ["Q1", "Q2", "Q3"], "position": [3, 1, 2]})
    assert ingest(samples / "wide.csv", items=items)["item"][:3].to_list() == ["Q2", "Q3", "Q1"]


def test_covariates_can_be_dropped(samples):
    assert "section" not in ingest(samples / "long.csv", drop=["Section"]).columns
    with pytest.raises(InputError, match="--drop"):
        ingest(samples / "long.csv", drop=["age"])


def test_attempts_on_different_items_are_not_merged_silently(read, said):
    contents = "person,item,attempt\na,x,1\na,y,2\n"
    assert read(contents).height == 2 and "several attempts" in said()
    assert read(contents, attempt="last")["item"].to_list() == ["y"]
