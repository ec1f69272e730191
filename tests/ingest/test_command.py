"""The command: pipes, exit codes, reproducible bytes and pseudonyms."""

import hashlib
import hmac
import os
import random
from datetime import datetime

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest
from respcli.tables.table import read_table
from tests.ingest.moodle_site import Site

KEY = b"correct horse battery staple"


def shuffled(path):
    header, *rows = path.read_text().splitlines(keepends=True)
    random.Random(1).shuffle(rows)
    return header + "".join(rows)


def test_bytes_do_not_depend_on_row_order_name_or_locale(respcli, samples, write):
    items = "item,bloom\nQ1,Apply\nQ2,Recall\nQ3,Créer\n"
    first = respcli("ingest", samples / "long.csv", "--items", write(items, "a.csv"))
    assert "Read 6 responses of 2 persons to 3 items" in first.stderr
    other = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "TZ": "Asia/Tokyo"}
    second = respcli(
        *("ingest", "-", "--items", write(shuffled(write(items)), "b.txt")),
        stdin=shuffled(samples / "long.csv").encode(),
        env=other,
    )
    assert first.stdout == second.stdout


@pytest.mark.parametrize(
    "name, options",
    [("wide.csv", {}), ("events.csv", {"format": "events"}), ("moodle_steps.csv", {})],
)
def test_no_reader_depends_on_row_order(samples, read, name, options):
    assert read(shuffled(samples / name), **options).equals(ingest(samples / name, **options))


def test_simultaneous_rows_do_not_depend_on_row_order(read):
    rows = ["a,1,20,0\n", "a,1,20,1\n"]
    one, other = (
        read("person,item,timestamp,score\n" + "".join(each), format="events")
        for each in (rows, rows[::-1])
    )
    assert one.equals(other)


def test_a_header_alone_is_an_empty_day_and_no_bytes_is_an_error(respcli):
    done = respcli("ingest", "--quiet", stdin=b"person,item,score,time\n")
    assert done.frame.dtypes == [pl.String, pl.String, pl.Float64, pl.Float64]
    assert done.frame.is_empty() and done.stderr.startswith("warning:")
    failed = respcli("ingest", "-", code=2)
    assert "standard input is empty" in failed.stderr and not failed.stdout


@pytest.mark.parametrize(
    "name, options",
    [
        ("wide.csv", {"where": "country = 'Peru'", "attempt": "best"}),
        ("long.csv", {"where": "study_hours > 2", "pseudonymize_key": KEY}),
        ("events.csv", {"format": "events", "items": pl.DataFrame({"item": [1], "key": "A"})}),
        ("moodle_steps.csv", {}),
        ("moodle_grades.csv", {}),
    ],
)
def test_every_layout_can_be_empty(samples, read, name, options):
    assert read((samples / name).read_text().splitlines()[0], **options).is_empty()


def test_options_reach_the_reader(respcli):
    done = respcli(
        *("ingest", "--format", "events", "--names", "at, person,item,score"),
        *("--col", "timestamp=at", "--time-unit", "ms", "--na", "score=9", "--min-visit", "2s"),
        stdin=b"3000\t11\tq2\t9\n63000\t11\tq1\t1\n",
    )
    assert done.frame[:, :5].rows() == [("11", "q1", 1, 60, 2), ("11", "q2", None, 3, 1)]
    assert "ROLE=NAME" in respcli("ingest", "--col", "person", code=2).stderr


def test_options_of_a_pair_of_matrices(respcli, write):
    scores = write("id;a;b\nZOË;1,500;2\nAl;0;1\n".encode("cp1252"), "scores.csv")
    done = respcli(
        *("ingest", scores, "--times", write("a,b\n30,40\n50,60\n", "times.csv")),
        *("--encoding", "cp1252", "--decimal", ",", "--max-score", "2", "--ids", "lower"),
        *("--persons", write("id,age,room\nal,20,x\n", "ages.csv"), "--allow-unmatched"),
        *("--drop", "room"),
    )
    assert done.frame["person", "score", "time", "age"].rows() == [
        *(("al", 0, 50, 20), ("al", 0.5, 60, 20), ("zoë", 0.75, 30, None), ("zoë", 1, 40, None))
    ]
    assert "room" not in done.frame.columns


def test_moodles_downloads_keep_who_never_submitted(respcli, tmp_path):
    day, output = datetime(2030, 3, 4, 9), tmp_path / "quiz.parquet"
    site = Site().sit(3, "A B", day, [(1, 11), (2, 12), (3, 13)]).sit(4, "C D", day, submits=False)
    files = site.write(tmp_path, "%Y%m%d %H%M%S")
    respcli(
        "ingest",
        *files,
        "--pages",
        "in-order",
        "--date-format",
        "%Y%m%d %H%M%S",
        "--output",
        output,
    )
    table = read_table(output)
    assert table.frame["time"].to_list() == [11, 12, 13]
    assert [tuple(each) for each in table.info["unsubmitted"]] == [("u4@example.org", None, True)]


def test_pseudonyms_leave_no_trace_of_the_key_or_the_ids(respcli, write):
    done = respcli(
        *("ingest", "--pseudonymize-key", write(KEY + b"\n", "key"), "--where", "id <> 'c0999'"),
        *("--keep", "age"),
        stdin=b"id,item,E-mail,copy,age\nc0417,1,c0417@example.org,c0417,20\nc0999,1,,,\n",
    )
    expected = hmac.new(KEY, b"c0417", hashlib.sha256).hexdigest()[:20]
    assert done.frame.rows() == [(expected, "1", 20)]
    for secret in (KEY, b"c0417", b"c0999"):
        assert secret not in done.stdout + done.stderr.encode()


def test_only_roles_and_kept_columns_go_with_pseudonyms(said):
    frame = pl.DataFrame({"person": ["a", "b"], "item": 1, "Nom": "x", "No": [7, 8], "site": "A"})
    roster = pl.DataFrame({"person": ["a", "b"], "phone": [5550100, 5550101]})
    assert ingest(frame, persons=roster, pseudonymize_key=KEY).columns == ["person", "item"]
    assert "No, Nom, phone, site. Carry one with --keep" in said()
    assert ingest(frame, pseudonymize_key=KEY, keep=["Site"]).columns == ["person", "item", "site"]
    with pytest.raises(InputError, match='--keep: "centre"'):
        ingest(frame, pseudonymize_key=KEY, keep=["centre"])


def test_a_short_key_is_refused(samples):
    with pytest.raises(InputError, match="could be guessed"):
        ingest(samples / "long.csv", pseudonymize_key=b"secret\n")


def test_choices_are_stored_and_name_nobody(respcli, tmp_path):
    respcli(
        *("ingest", "--attempt", "last", "--clip-scores", "--where", "id <> 'c0999'"),
        *("--na", "id=c0888", "-o", tmp_path / "out.parquet"),
        stdin=b"id,item,attempt,score\nc0417,1,1,0\nc0417,1,2,-1\nc0999,1,1,1\n",
    )
    stored = "".join(pl.read_parquet_metadata(tmp_path / "out.parquet").values())
    for phrase in ("Kept the last attempt", "1 score outside 0 to 1 clipped", "left out 1 of 3"):
        assert phrase in stored
    assert not any(each in stored for each in ("c0417", "c0888", "c0999"))
