"""Moodle's logs as other sites, settings and habits leave them."""

import random
import re
from datetime import datetime, timedelta

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.ingest.pipeline import ingest
from tests.ingest.moodle_site import PAGES, Site, a_class

ITEMS = pl.DataFrame({"item": list(PAGES), "page": list(PAGES.values())})
DAY = datetime(2030, 3, 4, 9)
USUAL = "%d/%m/%y, %H:%M:%S"


def assert_true_times(files, site, **options):
    rows = ingest(files, items=ITEMS, **options).select("person", "page", "time").rows()
    assert len(rows) == 18
    assert all((time or 0) == sum(site.truth[who, 1, page]) for who, page, time in rows)


def respell(path, old, new):
    path.write_text(re.sub(old, new, path.read_text()))


@pytest.mark.parametrize(
    "start, stamp, layout",
    [
        (r"\1 marca 2030  \2", "%d.%m.%y, %H.%M.%S", None),
        (r"\1 mar. 2030  \2", USUAL, None),
        (r"2030年 03月 0\1日  \2", "%Y年 %m月 %d日 %H:%M:%S", None),
        (r"0\1/03/2030 \2", USUAL, "%d/%m/%Y %H:%M"),
        (r"\1 марта 2030 \2", "%y/%m/%d, %H:%M:%S", "%y/%m/%d, %H:%M:%S"),
    ],
)
def test_other_spellings_of_dates_are_read_or_the_advised_layout_is(tmp_path, start, stamp, layout):
    site = a_class(6)
    grades, _, logs = site.write(tmp_path, stamp)
    respell(grades, r"(\d) March 2030  (\d+:\d\d) AM", start)
    if layout:
        with pytest.raises(InputError, match=f"--date-format '{layout}'"):
            ingest([grades, logs], items=ITEMS)
    assert_true_times([grades, logs], site, date_format=layout)


def test_a_courses_log_in_two_parts_over_midnight_and_headers_in_capitals(tmp_path):
    site = a_class(6, day=datetime(2030, 3, 31, 23, 50))
    site.log += [(datetime(2030, 5, 1), "-", "A grade was updated.")] * 220
    grades, responses, logs = site.write(tmp_path)
    respell(responses, r"^.*", lambda header: header[0].upper())
    header, *rows = logs.read_text().splitlines()
    logs.write_text("\n".join([header, *rows[:260]]))
    (older := tmp_path / "older.csv").write_text("\n".join([header, *rows[260:]]))
    assert_true_times([older, responses, grades, logs], site)


def test_a_stranger_with_the_same_start_and_end_lends_no_times(tmp_path):
    site = Site().sit(3, "A B", DAY, [(1, 5), (3, 5)]).sit(4, "C D", DAY, [(1, 50), (3, 5)])
    site.log = [(t, "X Y" if name == "A B" else name, text) for t, name, text in site.log]
    assert ingest(site.write(tmp_path), items=ITEMS).filter(item="Q1")["time"].to_list() == [
        None,
        50,
    ]
    site.log = [(t, f"Dr {name}", text) for t, name, text in site.log]
    assert ingest(site.write(tmp_path), items=ITEMS).filter(item="Q1")["time"].to_list() == [5, 50]


def test_an_attempt_during_which_the_clocks_went_back_has_no_order(tmp_path):
    site = Site().sit(3, "A B", datetime(2030, 10, 27, 2, 58), [(1, 60), (3, 100), (4, 30)])
    site.log = [(t - timedelta(hours=t.hour == 3), name, text) for t, name, text in site.log]
    frame = ingest(site.sit(4, "C D", DAY, [(1, 20)]).write(tmp_path), items=ITEMS)
    assert frame["order"].to_list() == [None, None, None, 1, None, None]


@pytest.mark.parametrize("shuffled", [False, True])
def test_pages_that_all_take_equally_long_raise_a_doubt(tmp_path, chosen, shuffled):
    site, rng = Site(), random.Random(2)
    for user in range(20):
        usual = rng.sample([20, 40, 80], 3) if shuffled else [20, 40, 80]
        seconds = [round(each * rng.lognormvariate(0, 0.5)) for each in usual]
        site.sit(user, f"A N{user}", DAY, list(zip(PAGES.values(), seconds, strict=True)))
    ingest(site.write(tmp_path)[::2], items=ITEMS)
    (said,) = [each for each in chosen if "the same question to every student" in each]
    assert ("doubtful" in said) == shuffled


def test_answers_on_pages_never_viewed_disprove_the_pages(tmp_path):
    site = Site()
    for user in range(3):
        site.sit(user, f"A N{user}", DAY, [(1, 20), (3, 30)])
    files = site.write(tmp_path)
    with pytest.raises(InputError, match="3 attempts have an answer on a page that they never"):
        ingest(files, items=ITEMS.with_columns(page=pl.Series([1, 4, 3])))
    assert ingest(files, items=ITEMS)["time"].to_list() == [20, 30, None] * 3
