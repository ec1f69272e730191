"""A teacher's three downloads, against the simulated truth."""

import random
from datetime import datetime

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest
from tests.ingest.moodle_site import BANK, PAGES, Site, a_class

ITEMS = pl.DataFrame({"item": list(PAGES), "page": list(PAGES.values())})
DAY = datetime(2030, 3, 4, 9)


def assert_true_times(frame, site, last=False):
    assert frame.height == 3 * 24
    for person, page, time, visits in frame.select("person", "page", "time", "visits").rows():
        lengths = site.truth[person, site.attempts[person] if last else 1, page]
        assert (time or 0) == sum(lengths) and visits >= len(lengths) - lengths.count(0)


@pytest.mark.parametrize(
    "seed, stamp",
    [
        *enumerate(
            [
                "%d/%m/%y, %H:%M:%S",
                "%m/%d/%y, %H:%M:%S",
                "%d.%m.%y %H:%M:%S",
                "%d %B %Y, %I:%M:%S %p",
            ]
        )
    ],
)
def test_times_are_the_visits_of_the_kept_attempt(tmp_path, seed, stamp):
    site = a_class(seed=seed)
    files = site.write(tmp_path, stamp)
    assert_true_times(ingest(files, items=ITEMS), site)
    assert_true_times(ingest(files[::-1], items=ITEMS, attempt="last"), site, last=True)


def test_the_order_of_the_logs_rows_does_not_matter(tmp_path):
    files = a_class().write(tmp_path)
    expected = ingest(files, items=ITEMS)
    header, *rows = files[2].read_text().splitlines()
    files[2].write_text("\n".join([header, *random.Random(1).sample(rows, len(rows))]))
    assert ingest([*files, files[2]], items=ITEMS).equals(expected)


def test_order_passes_over_a_glance_and_a_page_never_viewed_is_not_reached(tmp_path):
    files = Site().sit(3, "A B", DAY, [(1, 2), (2, 5), (3, 4), (1, 30)]).write(tmp_path)
    frame = ingest(files, items=ITEMS)
    assert frame.select("time", "order", "visits", "status").rows() == [
        (32, 2, 2, "answered"),
        (4, 1, 1, "answered"),
        (None, None, 0, "not reached"),
    ]
    assert frame["position"].to_list() == [1, 2, 3]
    assert frame["timestamp"][0] == datetime(2030, 3, 4, 9, 0, 41)
    assert ingest(files, items=ITEMS, min_visit=0)["order"].to_list() == [1, 2, None]


def test_an_absence_is_no_time_but_a_reload_is(tmp_path, chosen):
    route = [(1, 20, False), (1, 5), (3, 900, False), (3, 9), (4, 5000)]
    frame = ingest(Site().sit(3, "A B", DAY, route).write(tmp_path), items=ITEMS)
    assert frame.select("time", "order").rows() == [(25, 1), (None, 2), (None, 3)]
    assert "No time for 2 responses during which the student seems to have been away." in chosen


def test_namesakes_who_cannot_be_told_apart_get_no_times(tmp_path, chosen):
    site = Site().sit(3, "A B", DAY, [(1, 10), (3, 20)]).sit(4, "A B", DAY, [(1, 20), (3, 10)])
    frame = ingest(site.sit(5, "C D", DAY, [(1, 15), (3, 15)]).write(tmp_path), items=ITEMS)
    assert frame.filter(item="Q1")["time"].to_list() == [None, None, 15]
    assert any("No times for 2 attempts" in each for each in chosen)


def test_questions_on_one_page_have_no_time(tmp_path):
    files = Site().sit(3, "A B", DAY, [(1, 50), (2, 30)]).write(tmp_path)
    frame = ingest(files, items=ITEMS.with_columns(page=pl.Series([1, 1, 2])))
    assert frame["time", "order", "position"].rows() == [(None, 1, 1), (None, 1, 2), (30, 3, 3)]


def test_pages_are_never_guessed(tmp_path):
    files = a_class().write(tmp_path)
    with pytest.raises(InputError, match="--items FILE .* item and page.*--pages in-order"):
        ingest(files)
    with pytest.raises(InputError, match="4 pages for 3 questions"):
        ingest(files, pages="in-order")
    with pytest.raises(InputError, match="--pages goes with Moodle's logs"):
        ingest(files[:2], pages="in-order")
    files = Site().sit(3, "A B", DAY, [(1, 11), (2, 12), (3, 13)]).write(tmp_path)
    assert ingest(files, pages="in-order")["time"].to_list() == [11, 12, 13]


def test_logs_that_cannot_give_times_say_why(tmp_path):
    grades, _, logs = a_class().write(tmp_path, "%d/%m/%y, %H:%M")
    with pytest.raises(InputError, match="no seconds"):
        ingest([grades, logs], items=ITEMS)
    with pytest.raises(InputError, match="logs hold no marks"):
        ingest(logs)
    other = a_class(day=datetime(2031, 1, 1)).write(tmp_path, name="other")[2]
    with pytest.raises(InputError, match="none of the download's attempts"):
        ingest([grades, other], items=ITEMS)


def test_a_term_keeps_its_dates_and_each_quiz_its_logs(tmp_path):
    days = {"b": datetime(2030, 3, 4, 9), "a": datetime(2030, 4, 3, 9)}
    sites = {name: a_class(day=day, seed=day.day) for name, day in days.items()}
    for site in list(sites.values())[1:]:
        site.log = [
            (t, n, text.replace("attempt with id '", "attempt with id '90"))
            for t, n, text in site.log
        ]
    files = [file for name, site in sites.items() for file in site.write(tmp_path, name=name)]
    frame = ingest(files, items=ITEMS, col={"assessment": "{file}"})
    for name, site in sites.items():
        quiz = frame.filter(assessment=f"{name}grades")
        assert_true_times(quiz, site)
        assert quiz["sitting_date"].dt.date().unique().to_list() == [days[name].date()]


def test_a_random_slot_is_split_and_answers_are_values(tmp_path):
    frame = ingest(a_class().write(tmp_path)[:2])
    items = frame.select("item", "pool", "label", "key").unique().sort("item").rows()
    assert items == [
        ("Q1", None, "Pick: the even ones", "2; 4"),
        ("Q2", None, "Sodium?", "Na"),
        *((f"Q3-{n}", "Q3", text, BANK[text]) for n, text in enumerate(sorted(BANK), 1)),
    ]
    assert (frame["answer"] == frame["key"]).equals(frame["score"] == 1)
    assert set(frame.filter(item="Q2")["answer"]) == {"Na", "NA"}


def test_other_attempts_and_those_who_never_submitted(tmp_path):
    site, absent = a_class(), []
    frame = ingest(site.write(tmp_path)[0], on_absent=absent.extend).unique("person")
    assert absent == [("u2@example.org", None, True)]
    for row in frame.to_dicts():
        marks = [float(each[7]) / 3 for each in site.grades if each[2] == row["person"]]
        expected = marks[0], marks[0], marks[-1], max(marks), max(marks[1:], default=None)
        names = ("stated", "first", "last", "best", "later")
        assert tuple(row[f"{name}_mark"] for name in names) == pytest.approx(expected)


@pytest.mark.parametrize("attempt, number", [("first", pl.min), ("last", pl.max)])
def test_a_running_moodle(shared, attempt, number):
    folder = shared / "cases/moodle"
    files = [folder / f"{name}.csv" for name in ("grades", "responses", "logs")]
    frame = ingest(files, items=folder / "pages.csv", attempt=attempt)
    visits = pl.read_csv(folder / "visits.csv").filter(attempt=number("attempt").over("email"))
    truth = visits.group_by("page", person="email").agg(
        pl.sum("seconds"), pl.len(), pl.min("visit")
    )
    both = frame.join(truth, ["person", "page"]).with_columns(pl.col("visit").rank().over("person"))
    assert both.height == 270 and frame["item"].n_unique() == 12
    assert both["time", "visits", "order"].rows() == both["seconds", "len", "visit"].rows()
