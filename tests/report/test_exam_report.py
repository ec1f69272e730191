import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

from respcli.errors import InputError
from respcli.report.blocks import Sheet
from respcli.report.exam import sections
from respcli.report.exam.figures import lognormal_fit
from respcli.report.inputs import Inputs, early_and_late
from respcli.report.page import build_report
from respcli.tables.digest import digest
from respcli.tables.table import Table


def sheets(report, anchor):
    blocks = [block for each in report.sections if each.anchor == anchor for block in each.blocks]
    return [block.title for block in blocks if isinstance(block, Sheet)]


def words(report):
    page = report.html()
    return re.sub(r"<[^>]+>", " ", page[page.index("<main>") : page.index("</main>")])


def flagged(tables, kind):
    return tables[kind].frame.filter("flagged").sort("evidence", descending=True)


def test_every_flag_has_a_sheet_strongest_first(exam, exam_tables):
    report = build_report(exam_tables.values(), baseline=exam.early)
    persons, items = flagged(exam_tables, "persons"), flagged(exam_tables, "items")

    assert set(persons["finding"]) == {"preknowledge", "shared answers"} and items.height
    assert report.sections[0].title == "What to review"
    assert sheets(report, "candidates") == [f"Candidate {name}" for name in persons["person"]]
    assert sheets(report, "items") == [f"Item {name}" for name in items["item"]]
    text = words(report)
    assert text.count("Innocent explanations") == persons.height
    assert "not in question" not in text
    assert "False flags to expect" in text and "proves nothing" in text
    assert not re.search(r"cheat|fraud|guilt|dishonest|collu|None\b|\bnan\b", text)


def test_histograms_count_each_samples_right_and_wrong_answers(exam, exam_tables):
    report = build_report(exam_tables.values(), baseline=exam.early)
    bars = next(each for each in report.figures if each.name == "item-1-times").data["bars"]
    item = flagged(exam_tables, "items")["item"][0]

    for label, sample in (("Baseline", exam.early), ("Examined", exam.late)):
        drawn = bars.filter(pl.col("sample").str.starts_with(label))
        scores = sample.filter(item=item)["score"]
        assert drawn["candidates"].sum() == len(scores)
        assert drawn.filter(outcome="Right")["candidates"].sum() == scores.sum()


def test_the_fitted_curve_is_the_lognormal():
    times = np.random.default_rng(1).lognormal(4.63, 0.9, 20_000)
    bars = lognormal_fit(pl.Series(times), "fit", "Fit").data["bars"]
    truth = stats.lognorm(0.9, scale=np.exp(4.63))
    expected = len(times) * (truth.cdf(bars["end"]) - truth.cdf(bars["start"]))
    for column in ("expected", "observed"):
        assert np.all(np.abs(bars[column].to_numpy() - expected) < 4 * np.sqrt(expected))


@pytest.mark.parametrize(
    "kind", ["persons", "items", "residuals", "pairs", "groups", "calibration"]
)
def test_any_one_table_gives_a_report_even_from_elsewhere(exam_tables, kind):
    bare = exam_tables[kind].frame
    assert Inputs.of([bare]).tables[0].kind == kind
    assert "Not in this report" in words(build_report([bare]))


def test_the_papers_method_and_times_alone_leave_no_gaps(exam, flagged_tables):
    paper = flagged_tables(method="paper")
    unscored = flagged_tables(exam.late.drop("score", "answer"))
    for tables in (paper, unscored):
        assert not re.search(r"None\b(?! of)|\bnan\b", words(build_report(tables.values())))


def test_a_power_study_is_shown():
    case = {"method": "paper", "leaked": 17, "known": 8, "time_factor": 0.5, "seconds": None}
    results = {"found": 0.34, "flagged": 0.2, "falsely_flagged": 0.0012}
    shown = " ".join(words(build_report([pl.DataFrame([case | results])])).split())
    assert "paper 17 8 50% 34% 20% 0.12%" in shown


def test_an_empty_day_has_a_report(exam, flagged_tables):
    assert "no responses to examine" in words(build_report(flagged_tables(exam.late[:0]).values()))


def test_two_sittings_of_one_person_are_told_apart(exam, exam_tables, flagged_tables):
    person = flagged(exam_tables, "persons").filter(finding="preknowledge")["person"][0]
    retake = exam.early.filter(person="e0001").with_columns(person=pl.lit(person))
    both = pl.concat(
        rows.with_columns(assessment=pl.lit(name))
        for name, rows in (("May", exam.late), ("June", retake))
    )
    titles = sheets(build_report(flagged_tables(both).values()), "candidates")
    assert [title for title in titles if person in title] == [f"Candidate {person} · May"]


def test_past_the_limit_sheets_are_left_out_with_a_note_and_can_be_asked_for(
    exam_tables, monkeypatch
):
    monkeypatch.setattr(sections, "MAX_SHEETS", 2)
    persons = flagged(exam_tables, "persons")["person"]
    report = build_report(exam_tables.values(), persons=[persons[-1]])

    assert sheets(report, "candidates") == [f"Candidate {persons[row]}" for row in (0, 1, -1)]
    assert "Only the first have a full sheet" in words(report)
    with pytest.raises(InputError, match="--person nobody is not in the persons table"):
        build_report(exam_tables.values(), persons=["nobody"])


def test_a_page_of_nothing_but_flags_stays_under_10_mb(exam_tables):
    long_ids = pl.col("person").str.pad_start(40, "0")
    persons, items, residuals = (
        pl.concat(
            exam_tables[kind].frame.with_columns(pl.col("^(item|person)$") + suffix)
            for suffix in "abcd"
        )
        for kind in ("persons", "items", "residuals")
    )
    tables = [
        persons.with_columns(long_ids, flagged=True),
        items.with_columns(flagged=True),
        residuals.with_columns(long_ids, suspect=pl.col("residual") < -0.5),
    ]
    assert len(build_report(tables).html().encode()) < 10e6


def test_early_and_late_responses_are_told_apart_by_digest(exam, exam_tables):
    def made_by(command, kind, **frames):
        inputs = [{"role": role, "digest": digest(frame)} for role, frame in frames.items()]
        return Table(exam_tables[kind].frame, kind, {}, [{"command": command, "inputs": inputs}])

    calibration = made_by("calibrate-rt", "calibration", input=exam.early)
    persons = made_by("flag", "persons", input=exam.late, calibration=calibration.frame)
    results = [calibration, persons]
    for given in ([exam.early, exam.late], [exam.late, exam.early]):
        early, late = early_and_late(Inputs.of([*given, *results]), None)
        assert early.frame is exam.early and late.frame is exam.late
    with pytest.raises(InputError, match="--baseline"):
        early_and_late(Inputs.of([exam.early[1:], exam.late, *results]), None)


def test_tables_that_do_not_belong_together_are_refused(exam, exam_tables, fit_table):
    persons = exam_tables["persons"]
    for tables, message in (
        ([persons, persons], "2 tables are of kind persons"),
        ([persons, fit_table({"Intercept": 0.0})], "both a quiz and an exam"),
        ([Table(exam.truth, "truth")], "nothing to report"),
        ([persons.frame.with_columns(evidence=pl.lit("high"))], "wrong type"),
        ([exam.truth.drop("value")], "which no stage writes"),
        ([Table(persons.frame.drop("flagged"), "persons")], "no column flagged"),
    ):
        with pytest.raises(InputError, match=message):
            build_report(tables)
