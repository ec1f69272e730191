"""What the exam report says, checked against the responses themselves."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from respcli.errors import InputError
from respcli.exam.flag import flag
from respcli.report.exam import report as exam_report
from respcli.report.exam.time_charts import lognormal_fit
from respcli.report.inputs import Inputs, early_and_late
from respcli.report.page import build_report
from respcli.tables.arguments import as_table
from respcli.tables.digest import digest
from respcli.tables.table import Table
from tests.exam.exams import calibrated

STORED = Path(__file__).parents[1] / "stored"
GAPS = r"\bNone\b(?! of)|\bnan\b|\bnull\b|\bFalse\b(?! flags)"
who = pl.col("person")


def changed(tables, kind, *columns, **named):
    frame = tables[kind].frame.with_columns(*columns, **named)
    return tables | {kind: replace(tables[kind], frame=frame)}


def with_facts(tables, **facts):
    return {kind: replace(table, info=table.info | facts) for kind, table in tables.items()}


def flagged(tables, kind="persons", **which):
    return tables[kind].frame.filter("flagged", **which).sort("evidence", descending=True)


def sheets(page, section):
    return [each.get_text() for each in page.select(f"#{section} summary h3")]


def sheet(page, title):
    found = next(each for each in page.select(".sheet") if each.h3.get_text() == title)
    return "#" + found["id"]


def data(report, name, part):
    return next(each for each in report.figures if each.name == name).data[part]


def pattern(number, kind, persons, items):
    facts = {"wrong_answers": 0, "time_factor": 1.0, "knows": 1.0, "follows": 1.0, "gain": 50.0}
    sizes = {"persons": persons, "items": len(items), "answers": [None] * len(items)}
    return {"number": number, "kind": kind, "item_ids": items, **facts, **sizes}


@pytest.fixture(scope="module")
def report(exam, exam_tables):
    return build_report(exam_tables.values(), baseline=exam.early)


@pytest.fixture(scope="module")
def page(report, read):
    return read(report)


def test_every_flag_has_a_sheet_strongest_first(exam_tables, page):
    persons, items = flagged(exam_tables), flagged(exam_tables, "items")

    assert set(persons["finding"]) == {"preknowledge", "shared answers"} and items.height
    assert sheets(page, "candidates") == [f"Candidate {name}" for name in persons["person"]]
    assert set(sheets(page, "items")) == {f"Item {name}" for name in items["item"]}
    text = page.text()
    assert text.count("Innocent explanations") == text.count("A shared course") == persons.height
    assert "False flags to expect" in text and "proves nothing" in text
    assert not re.search(f"cheat|fraud|guilt|dishonest|collu|{GAPS}", text)


def test_similar_answers_are_drawn_item_by_item_in_place_of_times(exam, exam_tables, report, page):
    pair = exam_tables["pairs"].frame.filter("flagged").sort("p_value").row(0, named=True)
    one, other = (exam.late.filter(person=pair[side]) for side in ("person", "partner"))
    same = one.join(other, ["item", "answer"])
    anchor = sheet(page, f"Candidate {pair['person']}")

    assert f"agree on {same.height} of the 60" in page.text(anchor)
    bars = data(report, f"{anchor[1:]}-pair-1", "bars")
    assert set(bars.filter(lane=0)["item"]) == set(same.filter(score=0)["item"])
    assert "Residual times" not in page.text(anchor)


def test_the_share_of_the_usual_time_is_the_clocks(exam, exam_tables, page):
    person = flagged(exam_tables, finding="preknowledge")["person"][0]
    own = exam.late.with_columns(usual=pl.col("time").median().over("item")).filter(person=person)
    share = own["time"].sum() / own["usual"].sum()
    assert f"Took {share:.0%} of the usual time" in page.text(sheet(page, f"Candidate {person}"))


def test_overlapping_patterns_each_show_all_their_members_and_items(exam, exam_tables, read):
    ids = exam.late["item"].unique().sort().to_list()
    first, second, third = exam_tables["persons"].frame.filter(finding="none")["person"][:3]
    tables = changed(
        exam_tables,
        "persons",
        leaks=who.replace_strict({first: "1, 2", second: "2", third: "2"}, default=None),
        points=40.0,
        passed=True,
        pass_chance_without=who.replace_strict({first: 0.99, second: 0.6}, default=0.1),
    )
    leaks = [pattern(1, "strength", 1, ids[:20]), pattern(2, "strength", 3, ids[2:23])]
    report = build_report(with_facts(tables, leaks=leaks).values())
    page = read(report)

    said = page.text("#leak-2")
    assert (
        "3 candidates share a pattern on 21 items" in said
        and "None of the members is flagged" in said
    )
    assert "shares 1 member and 18 items with Pattern 1" in said and "Next step" in said
    assert "in doubt, had these items been known: 2" in said
    own = exam.late.filter(who.is_in([first, second, third]), pl.col("item").is_in(ids[2:23]))
    assert f"They get {own['score'].mean():.0%} of these right" in said
    members, items = page.select("#leak-2 table")
    assert [row.td.get_text() for row in members.select("tbody tr")] == [third, second, first]
    assert f"{own.filter(person=first)['score'].sum():.0f} of 21" in members.get_text()
    assert [row.td.get_text() for row in items.select("tbody tr")] == ids[2:23]
    wrong = data(report, "leak-2-answers", "cells").filter(kind="Another answer")
    assert set(wrong["candidate", "item"].rows()) == set(
        own.filter(score=0)["person", "item"].rows()
    )


@pytest.mark.parametrize(("others", "stories"), [(0, ["Pattern 1"]), (20, ["Pattern 1", "Ring 1"])])
def test_a_ring_and_a_pattern_of_the_same_people_are_one_story(exam_tables, read, others, stories):
    persons = exam_tables["persons"].frame
    ring = persons.filter(ring=1)["person"].to_list()
    members = [*ring, *persons.filter(finding="none")["person"][:others]]
    tables = changed(exam_tables, "persons", leaks=pl.when(who.is_in(members)).then(pl.lit("1")))
    leak = pattern(1, "strength", len(members), ["i0001", "i0002"])
    page = read(build_report(with_facts(tables, leaks=[leak]).values()))

    assert sheets(page, "leaks") == stories
    assert "flags nobody" not in page.text() and "of the members are flagged" in page.text(
        "#leak-1"
    )
    assert ("Compared with" in page.text("#leak-1")) == (not others)


def test_a_leak_is_linked_with_its_members_and_items_both_ways(exam_tables, page):
    for title in (
        f"Candidate {flagged(exam_tables, leak=1)['person'][0]}",
        f"Item {flagged(exam_tables, 'items', leak=1)['item'][0]}",
    ):
        anchor = sheet(page, title)
        assert page.select(f'{anchor} a[href="#leak-1"]') and page.select(
            f'#leak-1 a[href="{anchor}"]'
        )


def test_a_flagged_centre_names_its_candidates_and_a_sheet_its_centre(exam, exam_tables, read):
    person = flagged(exam_tables)["person"][0]
    centre = exam.late.filter(person=person)["centre"][0]
    there = flagged(exam_tables).join(exam.late.filter(centre=centre), "person", "semi")["person"]
    tables = changed(exam_tables, "groups", flagged=pl.col("group") == centre, score_p=0.0)
    page = read(build_report(tables.values()))

    said = next(card for title, card in page.cards.items() if "group" in title)[f"centre {centre}"]
    assert set(re.findall(r"l\d{4}", said)) == set(there) and "high scores" in said
    assert f"Recorded under centre {centre}" in page.text(sheet(page, f"Candidate {person}"))


@pytest.mark.parametrize(("size", "whole_form"), [(6, False), (50, True)])
def test_items_get_an_action_and_a_form_in_doubt_gets_advice(exam_tables, read, size, whole_form):
    ids, item = sorted(exam_tables["items"].frame["item"]), pl.col("item")
    marks = {"flagged": item.is_in(ids[:3]), "retired": item == ids[0], "unusual": item == ids[-1]}
    items = changed(exam_tables, "items", **marks)["items"]
    leaks = [pattern(1, "key", 6, ids[:size])]
    page = read(build_report([replace(items, info=items.info | {"leaks": leaks})]))

    actions = {row["Item"]: row["What to do"] for row in page.rows("What to do")}
    assert actions == dict.fromkeys(ids[1:3], "Retire now") | dict.fromkeys(
        ids[3:size], "Replace when you can"
    ) | {ids[-1]: "Check for a change"}
    assert ("49 of the 59 items in use are in doubt" in page.text()) == whole_form
    assert ("replace the form" in page.text()) == whole_form


def test_an_untested_item_is_given_its_true_reason(exam_tables, read):
    tables = changed(
        exam_tables, "items", flagged=False, p_value=None, not_tested=pl.lit("own baseline")
    )
    page = read(build_report(with_facts(tables, own_baseline=True).values()))
    assert "made from these very responses" in page.text("#not-tested")
    assert "no item is cleared" in page.text() and "too few responses" not in page.text()
    assert not re.search("Paired t-test|of the baseline's time", page.text())


WAYS = {
    "flat times": (0.0, 1.0, "took 1.0 times as long", "times"),
    "even times": (0.2, 1.0, "scatter 20% as much", "times"),
    "quick burst": (5.0, 0.1, "own pace: 5 of them by over three", "residuals"),
    "slow": (3.0, 1.0, "Took 300%", "times"),
    "rapid guessing": (0.4, 0.0, "40% of the responses", "residuals"),
    "ignores difficulty": (0.1, 1.0, "the slope is 0.1", "scores"),
    "uneven scores": (0.2, 0.9, "90% right in the first part of the test, and 20%", "scores"),
    "high score": (1.0, 0.6, "Got 100% right, where 60%", "scores"),
}


def test_unusual_records_stand_apart_most_urgent_first_with_fact_and_figure(exam_tables, read):
    names = exam_tables["persons"].frame.filter(finding="none")["person"][: len(WAYS)].to_list()

    def each(values, default=None):
        return who.replace_strict(dict(zip(names, values, strict=True)), default=default)

    tables = changed(
        exam_tables,
        "persons",
        unusual=who.is_in(names),
        finding=pl.col("finding").replace("inconclusive", "none"),
        basis=pl.when("flagged").then("basis").otherwise(pl.lit("shared")),
        unusual_for=each(WAYS),
        unusual_value=each(way[0] for way in WAYS.values()),
        unusual_usual=each(way[1] for way in WAYS.values()),
        unusual_p=each(np.arange(1, 9) / 1e5),
        evidence=each([0.1, 0.2, 0.3, 0.4, 0.5, 0.0, 0.0, 1.5], pl.col("evidence")),
    )
    page = read(build_report(tables.values()))

    assert sheets(page, "unusual") == [f"Candidate {name}" for name in [names[-1], *names[:-1]]]
    for name, (_, _, fact, figure) in zip(names, WAYS.values(), strict=True):
        anchor = sheet(page, f"Candidate {name}")
        assert fact in page.text(f"{anchor} .fact") and page.select(f"{anchor}-{figure}")
        assert "accuses nobody" in page.text(anchor) and name not in page.text("#candidates")


def test_an_items_course_is_drawn_with_the_start_of_its_change(exam, flagged_tables, read):
    item = exam.late["item"][0]
    night = who.str.slice(1).cast(int) // 76
    known = pl.when(night >= 2, item=item)
    late = exam.late.drop("answer").with_columns(
        night=night,
        score=known.then(1.0).otherwise("score"),
        time=known.then(5.0).otherwise("time"),
    )
    *history, tonight = late.partition_by("night")
    report = build_report(flagged_tables(tonight, history=history).values())
    anchor = sheet(page := read(report), f"Item {item}")

    trend = data(report, f"{anchor[1:]}-right-over-time", "trend")
    right = late.filter(item=item).group_by("night").agg(pl.mean("score")).sort("night")["score"]
    assert trend["seen"].to_list() == pytest.approx(right.to_list(), abs=0.03)
    chart = next(each for each in report.figures if each.name == f"{anchor[1:]}-right-over-time")
    assert chart.spec["layer"][-1]["encoding"]["x"] == {"datum": 1.5}
    assert "dates from about table 3" in page.text(anchor)


def test_passes_in_doubt_come_first_and_reviewed_flags_last(exam_tables, read):
    doubt, safe, done, unknown = flagged(exam_tables)["person"][-4:]
    tables = changed(
        exam_tables,
        "persons",
        points=40.0,
        passed=who.is_in([doubt, safe, done, unknown]),
        pass_chance_without=pl.when(person=doubt).then(0.2).when(who != unknown).then(0.999),
        pass_chance_lower=0.05,
        pass_chance_upper=0.5,
        n_without=44,
        reviewed=who == done,
    )
    page = read(build_report(tables.values()))
    named = next(iter(page.cards.values()))

    assert list(named) == ["Pass in doubt", "Likely to pass anyway", "Failed", "Already reviewed"]
    assert named["Pass in doubt"] == f"{doubt}, {unknown}"
    assert (named["Likely to pass anyway"], named["Already reviewed"]) == (safe, done)
    said = page.text(sheet(page, f"Candidate {doubt}"))
    assert re.search("would be 20%. That rests on 44 other answers.* 5% to 50%", said)
    assert "cannot be estimated" in page.text(sheet(page, f"Candidate {unknown}"))


def test_fairness_puts_no_group_under_review(flagged_tables, read):
    page = read(build_report(flagged_tables(fairness=["centre"]).values()))
    assert "centre c" not in page.text("#review") and "centre c" in page.text("#fairness")
    assert not page.select("#groups")


def test_the_partner_of_a_flagged_candidate_is_not_cleared(exam_tables, read):
    partner = flagged(exam_tables).drop_nulls("partners")["person"][0]
    tables = changed(exam_tables, "persons", pl.col("flagged", "unusual") & (who != partner))
    page = read(build_report(tables.values(), persons=[partner]))
    said = page.text(sheet(page, f"Candidate {partner}"))
    assert "Examined, not flagged" in said and "bears on the inquiry" in said


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_tables_of_released_formats_are_told_only_what_they_hold(version, read):
    kinds = ("persons", "items", "residuals", "pairs")
    tables = [as_table(STORED / version / f"{kind}.parquet") for kind in kinds]
    report = build_report(tables, title="Form 7")
    pair = tables[3].frame.filter("flagged").sort("p_value").row(0, named=True)

    said = read(report).text()
    assert f"agree on {pair['n_same']} of the {pair['n_common']} items" in said
    dossiers = {name: read(page).text() for name, page in report.make_dossiers()}
    assert not re.search(GAPS, " ".join([said, *dossiers.values()]))
    assert pair["partner"] not in dossiers[f"candidate-{pair['person']}.html"]


def test_several_nights_give_one_case_list(exam, flagged_tables, read):
    first, second = (exam.late.filter(who.str.slice(1).cast(int) % 2 == odd) for odd in (0, 1))
    nights = [
        flagged_tables(first, by=["centre"]),
        flagged_tables(second, history=[first], by=["centre"]),
    ]
    report = build_report([table for night in nights for table in night.values()], title="May")
    page = read(report)

    cases = {
        name: str(run) for run, night in enumerate(nights, 1) for name in flagged(night)["person"]
    }
    assert {row["Candidate"]: row["Run"] for row in page.rows("What the record shows")} == cases
    assert set(cases.values()) == {"1", "2"} and len(report.dossiers()) == len(cases)
    assert "300 candidates · 60 items · 2 runs" in report.subtitle
    hurried = [
        name for night in nights for name in flagged(night, finding="preknowledge")["person"]
    ]
    assert any(
        all(name in each.get_text() for name in hurried) for each in page.select("#leaks .sheet")
    )


def test_a_record_screened_again_counts_once_and_a_retake_twice(exam, exam_tables, read):
    persons = exam_tables["persons"]
    person = flagged(exam_tables)["person"][0]
    again = persons.frame.with_columns(pl.col("seconds") + (who == person))
    page = read(build_report([persons, replace(persons, frame=again)]))
    names = [row["Candidate"] for row in page.rows("What the record shows")]
    assert len(names) == flagged(exam_tables).height + 1
    assert {f"{person} · run 1", f"{person} · run 2"} <= set(names)


def test_dossiers_are_linked_where_they_are_written(report, page, read):
    linked = read(report.linking(Path("out/my files"), Path("out/report.html")))
    links = {each["href"] for each in linked.select('a:not([href^="#"])')}
    assert links == {f"my%20files/{name}" for name, _ in report.make_dossiers()}
    assert not page.select('a:not([href^="#"])')


def test_histograms_count_each_samples_right_and_wrong_answers(exam, report, page):
    bars, item = data(report, "item-1-times", "bars"), sheets(page, "items")[0].split()[1]
    for label, sample in (("Baseline", exam.early), ("Examined", exam.late)):
        drawn = bars.filter(pl.col("sample").str.starts_with(label))
        scores = sample.filter(item=item)["score"]
        assert drawn["candidates"].sum() == len(scores)
        assert drawn.filter(outcome="Right")["candidates"].sum() == scores.sum()


def test_the_fitted_curve_is_the_lognormal():
    times = np.random.default_rng(1).lognormal(4.63, 0.9, 20_000)
    bars = lognormal_fit(pl.Series(times), "fit").data["bars"]
    truth = stats.lognorm(0.9, scale=np.exp(4.63))
    expected = len(times) * (truth.cdf(bars["end"]) - truth.cdf(bars["start"]))
    for column in ("expected", "observed"):
        assert np.all(np.abs(bars[column].to_numpy() - expected) < 4 * np.sqrt(expected))


@pytest.mark.parametrize(
    "kind", ["persons", "items", "residuals", "pairs", "groups", "calibration"]
)
def test_any_one_table_gives_a_report_even_from_elsewhere(exam_tables, kind, read):
    bare = exam_tables[kind].frame
    assert Inputs.of([bare]).tables[0].kind == kind
    said = read(build_report([bare])).text()
    assert "Not in this report" in said and not re.search(GAPS, said)


def test_a_power_study_is_shown(read):
    case = {"method": "paper", "leaked": 17, "known": 8, "time_factor": 0.5, "seconds": None}
    results = {"found": 0.34, "flagged": 0.2, "falsely_flagged": 0.0012}
    (row,) = read(build_report([pl.DataFrame([case | results])])).rows("Items leaked")
    assert " ".join(row.values()) == "paper 17 8 50% 34% 20% 0.12%"


def test_an_empty_day_has_a_report(exam, flagged_tables, read):
    page = read(build_report(flagged_tables(exam.late[:0]).values()))
    assert "no responses to examine" in page.text()


def test_past_the_limit_sheets_are_left_out_with_a_note_and_can_be_asked_for(
    exam_tables, monkeypatch, read
):
    monkeypatch.setattr(exam_report, "MAX_SHEETS", 2)
    persons = flagged(exam_tables)["person"]
    page = read(build_report(exam_tables.values(), persons=[persons[-1]]))

    assert sheets(page, "candidates") == [f"Candidate {persons[row]}" for row in (0, 1, -1)]
    assert "Only the first have a full sheet" in page.text()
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
        ([persons, *[exam_tables["items"]] * 2], "2 tables are of kind items"),
        ([persons, fit_table({"Intercept": 0.0})], "both a quiz and an exam"),
        ([Table(exam.truth, "truth")], "nothing to report"),
        ([persons.frame.with_columns(evidence=pl.lit("high"))], "wrong type"),
        ([exam.truth.drop("value")], "which no stage writes"),
        ([Table(persons.frame.drop("flagged"), "persons")], "no column flagged"),
    ):
        with pytest.raises(InputError, match=message):
            build_report(tables)


def test_uneven_scores_are_drawn_in_the_order_of_answering(exam, read):
    turn = 61 - pl.col("position")
    score = pl.when(person="l0100").then((turn <= 30) * 1.0).otherwise("score")
    late = exam.late.drop("answer").with_columns(order=turn, score=score)
    report = flag(late, calibrated(exam)).report()
    anchor = sheet(page := read(report), "Candidate l0100")

    assert re.match(r"Got 100% right in the first part.* \d% in", page.text(f"{anchor} .fact"))
    assert data(report, f"{anchor[1:]}-scores", "trend")["seen"].to_list() == [1, 1, 0, 0]


def test_a_timing_fault_is_told_once_with_its_items(exam_tables, read):
    faults = [{"unusual_for": "quick burst", "persons": n, "item_ids": ["i0003"]} for n in (6, 9)]
    tables = changed(exam_tables, "persons", unusual=pl.col("finding") == "rapid guessing")
    nights = [with_facts(tables, faults=[each])["persons"] for each in faults]
    said = read(build_report(nights)).text("#review")
    assert re.findall(r"found (\d+) records alike: quick burst", said) == ["9"]
    assert "Many were quick on i0003" in said


def test_a_calibrations_groups_and_weak_links_are_named(read):
    table = as_table(STORED / "v2" / "calibration.parquet")
    means = {f"{of}_{x}": 0.0 for of in ("ability", "speed") for x in ("mean", "lower", "upper")}
    links = {"form A": "sound", "form B": "weak", "form C": "none"}
    groups = [{"name": name, "n_persons": 9, "link": link, **means} for name, link in links.items()]
    said = read(build_report([replace(table, info=table.info | {"groups": groups})])).text()
    assert "form A, form B, form C" in said and "No common item links form C to form A" in said
    assert "Too few common items or candidates link form B to form A" in said


@pytest.mark.parametrize("kinds", [("persons",), ("persons", "pairs", "residuals")])
def test_a_sheet_names_every_partner(exam_tables, read, kinds):
    page = read(build_report([exam_tables[kind] for kind in kinds]))
    linked = flagged(exam_tables).drop_nulls("partners")["person", "partners"].rows()
    assert any(", " in partners for _, partners in linked)
    for person, partners in linked:
        said = page.text(sheet(page, f"Candidate {person}"))
        assert all(partner in said for partner in partners.split(", "))
