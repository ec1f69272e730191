"""What the exam report and its dossiers say, checked against the responses themselves."""

import html
import json
import re
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.report.blocks import Finding, Sheet, every_block, plain
from respcli.report.exam.dossiers import file_name
from respcli.report.figure import Figure
from respcli.report.page import build_report
from respcli.simulate.exam import simulate_exam
from respcli.tables.arguments import as_table

STORED = Path(__file__).parents[1] / "stored" / "v1"


def text_of(page):
    page = page if isinstance(page, str) else page.decode()
    main = page[page.index("<main>") : page.index("</main>")]
    return " ".join(
        html.unescape(re.sub(r"</?a\b[^>]*>|(<[^>]+>)", lambda m: " " * bool(m[1]), main)).split()
    )


def sheet(report, title):
    found = (each for each in every_block(report.sections) if isinstance(each, Sheet))
    return next(each for each in found if each.title == title)


def said(report, *blocks):
    return text_of(replace(report, sections=[replace(report.sections[0], blocks=blocks)]).html())


def figures(block):
    return [each for each in block.blocks if isinstance(each, Figure)]


def changed(tables, kind, *columns, **named):
    frame = tables[kind].frame.with_columns(*columns, **named)
    return tables | {kind: replace(tables[kind], frame=frame)}


def first(tables, **which):
    return tables["persons"].frame.filter("flagged", **which).row(0, named=True)


def first_screen(report):
    found = (each for each in report.sections[0].blocks if isinstance(each, Finding))
    return {plain(head): plain(names) for each in found for head, names in each.subjects}


@pytest.fixture(scope="module")
def report(exam_tables):
    return build_report(exam_tables.values(), title="Form 7")


def test_similar_answers_are_drawn_item_by_item_in_place_of_times(exam, exam_tables, report):
    person = first(exam_tables, basis="shared")
    partner = person["partners"].split(", ")[0]
    both = exam.late.filter(person=person["person"]).join(exam.late.filter(person=partner), "item")
    same = both.filter(pl.col("answer") == pl.col("answer_right"))
    evidence = sheet(report, f"Candidate {person['person']}")

    assert f"With {partner}: the two records agree on {same.height} of the 60" in said(
        report, evidence
    )
    bars = figures(evidence)[0].data["bars"]
    assert set(bars.filter(lane=0)["item"]) == set(same.filter(score=0)["item"])
    assert not [each for each in figures(evidence) if "pair" not in each.name]


def test_the_share_of_the_usual_time_is_the_clocks(exam, exam_tables, report):
    person = first(exam_tables, finding="preknowledge")["person"]
    own = exam.late.with_columns(usual=pl.col("time").median().over("item")).filter(person=person)
    share = own["time"].sum() / own["usual"].sum()
    assert f"That is {share:.0%} of the usual" in said(report, sheet(report, f"Candidate {person}"))


def test_a_leak_shows_its_members_against_its_items_linked_both_ways(exam, exam_tables, report):
    members, items = (exam_tables[kind].frame.filter(leak=1) for kind in ("persons", "items"))
    cells = figures(sheet(report, "Leak 1"))[0].data["cells"]
    recorded = exam.late.join(members, "person", "semi").join(items, "item", "semi")

    assert cells.height == recorded.height > 0
    wrong = cells.filter(kind="Wrong").select("candidate", "item")
    assert set(wrong.rows()) == set(recorded.filter(score=0).select("person", "item").rows())
    page = report.html()
    for title in (f"Candidate {members['person'][0]}", f"Item {items['item'][0]}"):
        anchor = sheet(report, title).anchor
        assert 'href="#leak-1"' in page.split(f'id="{anchor}"')[1].split("</details>")[0]
        assert f'href="#{anchor}"' in page.split('id="leak-1"')[1].split("</details>")[0]


def test_a_key_is_shown_even_to_a_member_counted_in_another_leak(flagged_tables):
    exam = simulate_exam(persons=20, late_persons=300, items=80, common_items=80, ring=10)
    tables = flagged_tables(exam.late, exam.bank)
    number = next(each["number"] for each in tables["items"].info["leaks"] if each["kind"] == "key")
    person = first(tables, basis="leak", leak=number)["person"]
    key = tables["items"].frame.filter(leak=number, leak_right=False)
    own = exam.late.filter(person=person).join(key, "item")
    report = build_report(changed(tables, "persons", pl.col("leak") % 2 + 1).values())

    lanes = figures(sheet(report, f"Candidate {person}"))[0].data["lanes"]["label"]
    matches = (own["answer"] == own["leak_answer"]).sum()
    assert lanes[0].startswith(f"Shared wrong answer: {matches} of {own.height} (others:")


@pytest.mark.parametrize(
    ("test", "title"),
    [("leak_p", "a part in a leak"), ("quick_p", "quick answers"), ("drift_p", "becoming easier")],
)
def test_an_item_cites_the_test_that_raised_its_flag(exam_tables, test, title):
    p_values = {"leak_p": 0.13, "quick_p": 0.13, "drift_p": 0.13, test: 0.0004}
    report = build_report([changed(exam_tables, "items", **p_values)["items"]])
    assert re.search(rf"test for “{title}”\. [^.]+ \(p = 0\.0004\)", text_of(report.html()))


def test_an_items_course_is_drawn_with_the_start_of_its_change(exam, flagged_tables):
    item = exam.late["item"][0]
    night = pl.col("person").str.slice(1).cast(int) // 76
    known = pl.when(night >= 2, item=item)
    late = exam.late.drop("answer").with_columns(
        night=night,
        score=known.then(1.0).otherwise("score"),
        time=known.then(5.0).otherwise("time"),
    )
    *history, tonight = late.partition_by("night")
    report = build_report(flagged_tables(tonight, history=history).values())

    trend = figures(sheet(report, f"Item {item}"))[0].data["trend"]
    right = late.filter(item=item).group_by("night").agg(pl.mean("score")).sort("night")["score"]
    assert trend["seen"].to_list() == pytest.approx(right.to_list(), abs=0.03)
    assert trend.filter("since")["period"].to_list() == ["table 3"]
    assert "date from table 3" in said(report, sheet(report, f"Item {item}"))


def test_passes_in_doubt_come_first_and_reviewed_flags_last(exam_tables):
    names = exam_tables["persons"].frame.filter("flagged", basis="leak").sort("evidence")["person"]
    doubt, safe, done = names[:3]
    similar = first(exam_tables, basis="shared")["person"]
    tables = changed(
        exam_tables,
        "persons",
        points=40.0,
        passed=pl.col("person").is_in([doubt, safe, done, similar]),
        pass_chance_without=pl.when(person=doubt).then(0.2).when(basis="leak").then(0.999),
        reviewed=pl.col("person") == done,
    )
    report = build_report(tables.values())
    named = first_screen(report)

    assert list(named)[:4] == [
        "Pass in doubt",
        "Likely to pass anyway",
        "Failed",
        "Already reviewed",
    ]
    assert named["Pass in doubt"] == f"{doubt}, {similar}"
    assert (named["Likely to pass anyway"], named["Already reviewed"]) == (safe, done)
    assert "chance of passing would be 20%" in said(report, sheet(report, f"Candidate {doubt}"))


def test_fairness_puts_no_group_under_review(flagged_tables):
    tables = changed(flagged_tables(fairness=["centre"]), "groups", n_flagged=pl.col("n"))
    report = build_report(tables.values())
    assert "centre" not in said(report, *report.sections[0].blocks)
    assert [each.title for each in report.sections if each.anchor in ("groups", "fairness")] == [
        "Fairness"
    ]
    reviewed = changed(tables, "groups", purpose=pl.lit("review"), flagged=True, score_p=0.0)
    assert "centre c" in first_screen(build_report(reviewed.values()))["High scores"]


def test_the_partner_of_a_flagged_candidate_is_not_cleared(exam_tables):
    partner = first(exam_tables, basis="shared")["person"]
    tables = changed(exam_tables, "persons", pl.col("flagged") & (pl.col("person") != partner))
    report = build_report(tables.values(), persons=[partner])
    words = said(report, sheet(report, f"Candidate {partner}"))
    assert "Examined, not flagged" in words and "bears on the inquiry" in words


def stored():
    return {
        kind: as_table(STORED / f"{kind}.parquet")
        for kind in ("persons", "items", "residuals", "pairs")
    }


def test_tables_of_version_1_are_told_only_what_they_hold():
    report = build_report(stored().values(), title="Form 7")
    words = text_of(report.html())
    assert "With l0029: the two records agree on 68 of the 80 items compared (37 expected)" in words
    assert "partly for being right" in words and "Paired t-test" in words
    assert not re.search(r"of the usual|Omega|\bNone\b|\bnan\b", words)
    assert b"l0029" not in report.dossiers()["candidate-l0028.html"]


def test_without_a_separate_baseline_no_item_is_cleared_and_nobody_differs_from_themselves():
    step = {
        "command": "run exam",
        "options": {},
        "inputs": [{"role": "input", "digest": "a" * 64, "rows": 1}],
    }
    tables = [
        replace(table, steps=[stored()["items"].steps[-1] | step]) for table in stored().values()
    ]
    words = text_of(build_report(tables).html())
    assert "no item is cleared" in words and "Not tested: 7" in words
    assert not re.search(r"Paired t-test|of the baseline's time|\(baseline", words)


def test_no_dossier_holds_another_persons_id(exam, exam_tables):
    persons = exam_tables["persons"].frame
    named = persons.filter(~pl.col("flagged"))["person"][0]
    files = build_report(exam_tables.values(), persons=[named], title="Form 7").dossiers()

    wanted = {*persons.filter("flagged")["person"], named}
    assert set(files) == {f"candidate-{person}.html" for person in wanted}
    for person in wanted:
        page = files[f"candidate-{person}.html"].decode()
        assert set(re.findall(r"l\d{4}", page)) & set(persons["person"]) == {person}
        charts = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
        assert charts["records"] == [] and "Form 7" in page
    assert "Examined, not flagged" in text_of(files[f"candidate-{named}.html"])


def test_a_dossier_is_the_same_whatever_was_decided_of_the_partners(exam_tables, report):
    person = first(exam_tables, basis="shared")["person"]
    own = pl.col("person") == person
    others = [
        pl.when(own).then(pl.col("ability", "evidence", "q_value")).name.keep(),
        own.alias("flagged"),
    ]
    alone = build_report(changed(exam_tables, "persons", *others).values(), title="Form 7")
    ((name, page),) = alone.dossiers().items()
    assert page == report.dossiers()[name] and "With Candidate A:" in text_of(page)


def test_any_ids_get_safe_and_distinct_file_names():
    ids = ["../x", "..\\x", "a/b", "a_b", "a b", "CON", ".", "é", "è", "x" * 300, "x" * 301, "a\0"]
    names = [*map(file_name, ids), file_name("Ab", True), file_name("aB", True)]
    assert len({name.lower() for name in names}) == len(names)
    assert all(re.fullmatch(r"candidate-[\w.-]{1,80}\.html", name, re.ASCII) for name in names)


def test_dossiers_need_an_exams_persons_and_ask_for_its_name(exam_tables, quiz, caplog):
    for tables in ([quiz], [exam_tables["items"]]):
        with pytest.raises(InputError, match="--dossiers"):
            build_report(tables).dossiers()
    assert build_report([stored()["persons"]]).dossiers() and "--title" in caplog.text
