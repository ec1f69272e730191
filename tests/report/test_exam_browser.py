"""The exam report and a dossier in a browser."""

import polars as pl

from respcli.report.page import build_report


def test_a_link_opens_a_folded_sheet_and_printing_draws_them_all(
    show, overlaps, hovered, exam, exam_tables
):
    page = show(build_report(exam_tables.values(), baseline=exam.early))
    assert overlaps(page) == []
    assert page.locator("#candidate-5 svg").count() == 0

    link = page.locator('#review table a[href="#candidate-5"]')
    link.click()
    page.wait_for_selector("#candidate-5 figure[data-drawn]")
    assert link.inner_text() in page.inner_text("#candidate-5 summary")

    ring = page.locator("#item-1-residuals .mark-symbol.role-mark").first.locator("path").first
    suspects = exam_tables["residuals"].frame.filter("suspect")["person"]
    assert hovered(page, ring).split()[1] in suspects

    page.pdf()
    assert page.locator("figure").count() == page.locator("figure svg.marks").count()


def test_anyone_in_an_exam_can_be_looked_up_on_a_phone(
    show, look_up, overlaps, smallest_text, exam, flagged_tables
):
    short = exam.late.filter((pl.col("person") != "l0001") | (pl.col("position") < 4))
    tables = flagged_tables(short, by=["centre"])
    page = show(build_report(tables.values()))
    page.set_viewport_size({"width": 390, "height": 800})
    page.evaluate("layOut(document)")
    assert overlaps(page) == []
    assert smallest_text(page) >= 9

    ordinary = tables["persons"].frame.filter(finding="none")["person"][-1]
    item = tables["items"].frame.sort("evidence", nulls_last=True)["item"][0]
    group = tables["groups"].frame.filter(~pl.col("flagged"))["group"][0]
    for name in (ordinary, item, group):
        assert "Examined, not flagged" in look_up(page, name).inner_text()
    centre = exam.late.filter(person=ordinary)["centre"][0]
    assert f"Recorded under centre {centre}" in look_up(page, ordinary).inner_text()
    listed = look_up(page, centre).locator("tbody td:first-child").all_text_contents()
    assert set(listed) == set(exam.late.filter(centre=centre)["person"])
    record = look_up(page, "l0001")
    assert "Not tested" in record.inner_text() and "not flagged" not in record.inner_text()
    assert record.locator("tbody tr").count() == 3


def test_a_dossier_holds_exactly_one_id(show, exam_tables):
    persons = exam_tables["persons"].frame
    person = persons.filter("flagged", finding="shared answers")["person"][0]
    dossiers = dict(build_report(exam_tables.values(), title="Form 7").make_dossiers())
    page = show(dossiers[f"candidate-{person}.html"])

    assert page.locator("figure").count() == page.locator("figure svg.marks").count() > 0
    everything = page.content()
    assert [name for name in persons["person"] if name in everything] == [person]
    assert "Candidate A" in page.inner_text("main")
    page.emulate_media(media="print")
    assert page.inner_text(".running") == f"Candidate {person} · Form 7"
    assert page.evaluate("getComputedStyle(document.querySelector('.running')).display") == (
        "table-header-group"
    )
