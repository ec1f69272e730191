"""Tables that could pass for something else: each is read rightly, or its advice leads there."""

import re
from datetime import datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest
from respcli.tables.table import Table, to_parquet


def timed(times, items=8):
    rows = (f"p{n // items},q{n % items},{each}\n" for n, each in enumerate(times))
    return "person,item,time\n" + "".join(rows)


def seconds(median, spread=0.5):
    return np.random.default_rng(3).lognormal(np.log(median), spread, 48)


def clock(times):
    return [f"{int(t) // 60}:{int(t) % 60:02}:00" for t in times]


@pytest.mark.parametrize(
    "truth, spelling",
    [
        (seconds(40), lambda t: t * 1000),
        (seconds(0.6, 0.3), lambda t: t * 1000),
        (seconds(40), lambda t: t / 86400),
        (seconds(40), np.log),
        (seconds(40), lambda t: np.log(t * 1000)),
        (seconds(3), lambda t: np.log(t * 1000)),
        (seconds(70).round(), clock),
    ],
    ids=["ms", "fast ms", "days", "log s", "log ms", "fast log ms", "m:ss"],
)
def test_the_advised_unit_gives_the_true_times(read, truth, spelling):
    with pytest.raises(InputError) as refusal:
        read(timed(spelling(truth)))
    unit = re.search(r"Give --time-unit ([\w:-]+)", str(refusal.value))[1]
    assert read(timed(spelling(truth)), time_unit=unit)["time"].to_list() == pytest.approx(truth)


@pytest.mark.parametrize("median", [8, 40, 150, 300])
def test_usual_seconds_raise_no_question(read, median):
    assert read(timed(seconds(median, 0.7).round(1))).height == 48


def test_stacked_files_in_two_units_are_ingested_apart(write):
    truth = seconds(40)
    files = [write(timed(truth), "a.csv"), write(timed(truth[:16] * 1e3).replace("\np", "\nr"))]
    with pytest.raises(InputError, match="their units differ. Ingest each file apart"):
        ingest(files)
    parts = [
        write(to_parquet(Table(ingest(file, time_unit=unit), "responses")), unit)
        for file, unit in zip(files, ("s", "ms"), strict=True)
    ]
    assert ingest(parts)["time"].to_list() == pytest.approx([*truth, *truth[:16]])


def test_what_one_ingest_settled_is_not_asked_again(read):
    contents = timed([2000, 999, 999, 999, 3000]) + "P0,q0,2500\n"
    once = read(contents, time_unit="s", ids="exact", na={"time": "none"})
    assert read(to_parquet(Table(once, "responses"))).equals(once)


def test_a_sittings_total_is_no_item_time_in_any_wave(read):
    rows = (
        f"p{p},{wave},q{q},{400 + 9 * p + wave if wave < 3 else 20 + q}\n"
        for p in range(4)
        for wave in (1, 2, 3)
        for q in range(3)
    )
    frame = read("id,wave,item,rt\n" + "".join(rows)).filter(person="p1", item="q2")
    assert frame.select("time", "total_time").rows() == [(None, 410), (None, 411), (22, None)]


@pytest.mark.parametrize("labels", [["Mean", "SD", "n"], ["Class average"], ["Total:", "Max"]])
def test_rows_and_columns_of_summaries_are_not_data(read, chosen, labels):
    contents = "name,score_1,score_2,score_sum\nAda,1,0,1\nMax,1,1,2\n"
    frame = read(
        contents + "".join(f"{label},1,0.5,1\n" for label in labels), col={"person": "name"}
    )
    assert frame.select("person", "item").rows() == [(p, i) for p in ("Ada", "Max") for i in "12"]
    assert f"Left out {len(labels)} row" in chosen[0] and "score_sum" in chosen[1]


def test_a_person_or_item_named_like_a_summary_can_be_kept(read, said):
    contents = "person,item\nSum,apple\nAda,total\nAda,apple\n"
    assert read(contents).height == 1 and "give --ids exact" in said()
    assert read(contents, ids="exact").height == 3


def test_matrices_lose_their_summaries_and_row_numbers(read, write):
    times = write("id,B2,A1\nt,40,30\ns,21,11\n", "times.csv")
    frame = read(",id,a1,b2,Total\n1,s,1,0,1\n2,t,0,1,1\n3,Mean,0.5,0.5,1\n", times=times)
    assert frame["time"].to_list() == [11, 21, 30, 40]


def test_matrices_numbered_in_another_order_are_not_paired_by_position(read, write):
    with pytest.raises(InputError, match="another order"):
        read("id,y1,y2\ns,1,0\n", times=write("id,t2,t1\ns,21,11\n", "times.csv"))


def test_ids_that_differ_by_case_are_one_or_two(read):
    contents = "subject,item\nab1,x\nAB1,y\n"
    with pytest.raises(InputError, match="letter case.*--ids lower.*--ids exact"):
        read(contents)
    assert read(contents, ids="lower")["person"].to_list() == ["ab1", "ab1"]
    assert read(contents, ids="exact")["person"].to_list() == ["AB1", "ab1"]
    full_width = contents.replace("AB1", "ab\uff11")
    with pytest.raises(InputError, match="case, width or spacing"):
        read(full_width)
    assert read(full_width, ids="lower")["person"].to_list() == ["ab1", "ab1"]


@pytest.mark.parametrize(
    "ids", [["2.02301E+12"], ["2,02301E+12"], [f"20230123456789{n}000" for n in range(5)]]
)
def test_ids_that_a_spreadsheet_rounded_are_refused(read, ids):
    with pytest.raises(InputError, match="spreadsheet has rounded"):
        read("person;item\n" + "".join(f"{each};x\n" for each in ids))


def test_a_failed_lookup_is_no_person(read):
    contents = "person,item\n#N/A,x\na,x\n"
    with pytest.raises(InputError, match="spreadsheet's error") as refusal:
        read(contents)
    assert read(contents, where=str(refusal.value).split('"')[-2]).rows() == [("a", "x")]


def test_ids_kept_as_floats_are_whole_numbers():
    assert ingest(pl.DataFrame({"id": [2e16], "item": [7.0]})).row(0) == (f"2{'0' * 16}", "7")


@pytest.mark.parametrize("blank", ["", "NA", "n/a"])
def test_a_person_without_responses_is_counted(read, chosen, blank):
    assert read(f"id,y1,y2\na,1,0\nb,{blank},{blank}\n").height == 2
    assert chosen == ["Left out 1 person with no responses."]


@pytest.mark.parametrize(
    "where, items",
    [
        ("item IN (2, 10) AND year = '2030'", ["10"]),
        ("item BETWEEN 3 AND 10", ["9", "10"]),
        ("NOT (item > 2 OR a = '1' OR b = '1' OR c = '1' OR d = '1' OR e = '1' OR f = '1')", ["2"]),
        ("year LIKE '202%' AND item <> '9'", ["2"]),
    ],
)
def test_where_types_each_comparison(read, where, items):
    rows = (f"p,{item},{year},0,0,0,0,0,0\n" for item, year in ((2, 2029), (9, 2029), (10, 2030)))
    frame = read("person,item,year,a,b,c,d,e,f\n" + "".join(rows), where=where)
    assert sorted(frame["item"], key=int) == items


def test_r_classes_keep_their_meaning(samples):
    assert ingest(samples / "r/typed.rds").select("person", "time", "timestamp").rows() == [
        ("30000000007", 30, datetime(2030, 3, 1, 9, 1, 30)),
        ("30000000007", None, datetime(2030, 3, 1, 9, 0, 30)),
        ("30000000008", 135, None),
    ]
    pair = ingest(f"{samples}/r/pair.rds#scores", times=f"{samples}/r/pair.rds#times")
    assert pair[:2, :4].rows() == [("a", "x", 1, 120), ("a", "y", 0, 60)]


def test_r_row_names_are_ids_unless_a_column_is(samples):
    assert ingest(samples / "r/row_names.rds")["person"].unique().sort().to_list() == ["501", "502"]
    assert ingest(samples / "r/subset.rds").rows() == [("a", "x", 1), ("b", "x", None)]


def test_an_r_workspace_gives_its_table_and_an_array_is_named(samples):
    assert ingest(samples / "r/workspace.RData")["score"].to_list() == [1, 0, None]
    with pytest.raises(InputError, match="array of 3 dimensions"):
        ingest(samples / "r/cube.rds")


@pytest.mark.parametrize("version", [114, 118])
def test_stata(tmp_path, version):
    table = pd.DataFrame({"id": [1001, 1002], "item": "a", "rt": [12.5, np.nan]})
    table.to_stata(tmp_path / "a.dta", write_index=False, version=version)
    assert ingest(tmp_path / "a.dta").rows() == [("1001", "a", 12.5), ("1002", "a", None)]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_text_with_a_utf_16_mark(read, encoding):
    assert read("\ufeffperson\titem\r\nZoë\t1\r\n".encode(encoding)).rows() == [("Zoë", "1")]


def test_a_workbook_that_counts_from_1904(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "mac.xlsx", {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["person", "item", "time", "timestamp"])
        sheet.write_row(1, 0, ["a", "x"])
        sheet.write_datetime(1, 2, time(0, 2, 7), book.add_format({"num_format": "mm:ss"}))
        sheet.write_datetime(1, 3, datetime(2030, 3, 1, 9), book.add_format({"num_format": 22}))
    frame = ingest(tmp_path / "mac.xlsx")
    assert frame.select("time", "timestamp").row(0) == (127, datetime(2030, 3, 1, 9))


@pytest.mark.parametrize("third", ["", '"{""ImportId"":""_recordId""}",x,y\n'])
def test_qualtrics_has_further_headers(read, third):
    contents = f"ResponseId,Q7,T7_Page Submit\nResponse ID,Time?,Timing\n{third}R_a,2,17.4\n"
    col = {"person": "ResponseId", "answer": "Q{item}", "time": "T{item}_Page Submit"}
    assert read(contents, col=col)[:, :4].rows() == [("R_a", "7", 17.4, "2")]


WIDE = "id,score_1,score_2,time_1,time_2\ns1,1,0,40,50\ns2,0,1,30,70\ns3,1,1,38,63\n"


@pytest.mark.parametrize(
    "row",
    [
        *(f"{label},1,1,9,9" for label in ("Sum of scores", "Std. Deviation", "p-value", "Key")),
        "平均,0.67,0.67,36,61",
        "Yhteensä,2,2,108,183",
        ",0.7,0.7,36,61",
    ],
)
def test_a_summary_row_is_known_by_its_words_or_its_values(read, chosen, row):
    assert read(WIDE + row)["person"].unique().sort().to_list() == ["s1", "s2", "s3"]
    assert chosen == ["Left out 1 row of totals, means or the like."]


@pytest.mark.parametrize(
    "contents", [WIDE + "guest,1,1,36,61", "id,y1,y2\ns1,2,3\ns2,2,3\ns3,2,3\nguest,2,3"]
)
def test_an_average_person_is_no_summary(read, contents):
    assert read(contents, max_score=3)["person"].n_unique() == 4


@pytest.mark.parametrize(
    "label, cells, items",
    [
        ("part1_total", ("1,9", "1,9"), 2),
        ("total_correct", ("1,9", "1,9"), 2),
        ("raw", ("1,90", "2,101"), 2),
        ("3 total cost", ("1,30", "0,28"), 3),
        ("essay", ("1,300", "0.5,280"), 3),
    ],
)
def test_a_summary_column_is_known_by_its_words_or_its_values(read, label, cells, items):
    frame = read(
        f"id,score_1,time_1,score_2,time_2,score_{label},time_{label}\n"
        f"a,1,40,0,50,{cells[0]}\nb,1,30,1,71,{cells[1]}\n"
    )
    assert frame["item"].n_unique() == items


def test_matrices_named_in_another_order_are_not_paired_by_position(read, write):
    scores = "id,sums,maps\na,1,0\n"
    with pytest.raises(InputError, match="another order"):
        read(scores, times=write("id,maps_time,sums_time\na,12,11\n", "t.csv"))
    times = write("id,sums_time,maps_time\na,11,12\n", "t.csv")
    assert read(scores, times=times).sort("position")["time"].to_list() == [11, 12]


def test_an_id_that_numbers_the_rows_is_not_the_person(read):
    numbered = read("id,subject,item,score\n1,s,a,1\n2,s,b,0\n3,t,a,1\n")
    assert numbered["person"].to_list() == ["s", "s", "t"]
    school = read("id,subject,item,score\n1,art,a,1\n2,art,a,0\n")
    assert school["person"].to_list() == ["1", "2"]


@pytest.mark.parametrize("twin", ["ann  lee", "ann lee\u200b"])
def test_ids_that_look_the_same_are_questioned(read, twin):
    contents = f"person,item,score\nann lee,a,1\n{twin},b,0\n"
    with pytest.raises(InputError, match="--ids lower"):
        read(contents)
    assert read(contents, ids="lower")["person"].to_list() == ["ann lee"] * 2


def test_assessments_in_one_file_and_two_units_are_refused(read):
    rows = [f"p{n},q,a,{20 + n}\n" for n in range(20)] + ["p1,q,b,31000\np2,q,b,22000\n"]
    contents = "person,item,quiz,time\n" + "".join(rows)
    with pytest.raises(InputError, match="each assessment apart, by --where"):
        read(contents)
    assert read(contents, where="quiz = 'b'", time_unit="ms")["time"].to_list() == [31, 22]


def test_r_calendar_times_in_a_file_saved_as_text(samples):
    stamps = ingest(samples / "r/calendar.rds")["timestamp"].to_list()
    assert stamps == [datetime(2030, 12, 31, 23, 59, 30), None]


def test_attempts_stamped_by_php_are_in_order(read):
    contents = "person,item,score,attempt\na,q,1,0.1 1900000500\na,q,0,0.9 1900000000\n"
    assert read(contents, attempt="first")["score"].item() == 0
