from itertools import product

import polars as pl
import pytest

from respcli.report.page import build_report
from respcli.simulate.quiz import simulate_quiz

AWKWARD = ["</script><b>x", "[bold]", "<img src=x>", "constructor", "a'\"${b}\\", "two\nlines"]


def test_a_quiz_is_drawn_cleanly_on_a_desktop_and_on_a_phone(
    show, quiz, overlaps, smallest_text, hovered
):
    page = show(build_report([quiz], by=["strategy"]))
    assert page.locator("figure").count() == page.locator("figure svg.marks").count() == 12
    assert overlaps(page) == []

    points = page.locator("#easiness-and-time .mark-symbol.role-mark path")
    share = quiz.filter(item="Q01")["score"].mean()
    assert {"Q01", f"{share:.0%}"} <= set(hovered(page, points.first).split())

    page.set_viewport_size({"width": 390, "height": 800})
    page.evaluate("layOut(document)")
    assert overlaps(page) == []
    assert smallest_text(page) >= 9

    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.get_attribute("#order-together svg", "width") == "860"


def test_a_small_class_has_whole_counts_and_room_for_long_names(show):
    question = "Which of these statements about the control of blood glucose is the best? " * 2
    responses = simulate_quiz(12, 30)[0].with_columns(
        pl.col("item").replace({"Q01": question}),
        score=((pl.col("person").rank("dense") + 1) // 2 * 4 > pl.col("position")).cast(float),
    )
    page = show(build_report([responses]))

    labels = page.locator("#marks-histogram .role-axis-label text").all_text_contents()
    assert [text for text in labels if text.isdigit()] == ["0", "1", "2"]
    assert page.locator("#items td", has_text=question.strip()).first.bounding_box()["width"] >= 150

    page = show(build_report([responses.drop("time")]))
    assert page.locator('#easiness .role-axis-label text[opacity="0"]').count() == 0


def test_anyone_in_a_sampled_class_is_drawn_with_their_own_numbers(show, hovered, look_up):
    hasty = pl.when(person="s0777")
    responses = simulate_quiz(2500, 10)[0].with_columns(
        time=hasty.then(2.7).otherwise("time"),
        score=hasty.then(0.0).otherwise("score"),
        order=hasty.then(None).otherwise("order"),
    )
    page = show(build_report([responses]))

    page.click('#findings a:text-is("s0777")')
    page.wait_for_selector("#record[data-drawn]")
    assert "27\u00a0s" in page.inner_text("#record .tiles")
    assert page.locator("#record figure").count() == 1
    last = page.locator("#record .mark-symbol.role-mark path").last
    assert hovered(page, last).split()[-5:] == ["27", "Mark", "so", "far", "0%"]
    assert "nothing to draw" in page.inner_text("#order-together .highlighted")

    easiness = responses.filter(item="Q07")["score"].mean()
    assert f"{easiness:.0%}" in look_up(page, "q07").locator(".tiles").inner_text()
    assert look_up(page, "s2499").locator("tbody tr").count() == 10
    page.keyboard.press("Escape")
    page.emulate_media(media="print")
    assert page.inner_text("#marks-and-time .highlighted") == "Highlighted: s2499"


def test_ids_stay_text(show, quiz, look_up):
    def renamed(column):
        return pl.col(column).replace(quiz[column].unique().sort()[: len(AWKWARD)], AWKWARD)

    small = quiz.filter(pl.col("person") < "s030").with_columns(
        *map(renamed, ["person", "item"]), pl.col("strategy").replace("web", AWKWARD[0])
    )
    page = show(build_report([small], by=["strategy"], title=AWKWARD[2]))

    assert page.inner_text("h1") == AWKWARD[2]
    assert set(AWKWARD) <= set(page.locator("#items td:first-child").all_text_contents())
    assert AWKWARD[0] in page.locator("#marks-by-group-1 svg text").all_text_contents()
    for student in AWKWARD[:-1]:
        assert look_up(page, student).locator("h2").text_content() == f"Student {student}"
    assert page.locator("b, img").count() == 0


@pytest.mark.parametrize("missing", [["time"], ["score", "cognitive_level"]])
def test_a_partial_quiz_and_its_models_draw_cleanly(show, quiz, fit_table, missing):
    fit = fit_table({"Intercept": 1.0, "log_time": 0.5, "cognitive_level[Apply]": -9.0})
    page = show(build_report([quiz.filter(pl.col("person") < "s020").drop(missing), fit]))
    assert page.locator("figure").count() == page.locator("figure svg.marks").count() >= 4


@pytest.fixture(scope="module")
def term():
    """Three quizzes whose students have long ids; 18 of the 30 earn nothing."""
    return pl.concat(
        simulate_quiz(30, 6, seed=week)[0].with_columns(
            assessment=pl.lit(f"Week {week}: cells"),
            person="student." + pl.col("person"),
            score=pl.when(pl.col("person") <= "s18").then(0.0).otherwise("score"),
            tutor=pl.col("person").str.tail(1).cast(int) % 2,
        )
        for week in (1, 2, 3)
    )


def test_a_term_names_its_panels_and_shows_the_picked_student_everywhere(
    show, term, look_up, overlaps
):
    page = show(build_report([term], by=["tutor"]))
    labels = page.locator("#order-by-student tspan").all_text_contents()
    assert set(labels) == {*term["person"], *term["assessment"]}
    own = 'svg .role-mark path[fill="#d55e00"]'
    assert page.locator(own).count() == 0

    look_up(page, "student.s21")
    page.keyboard.press("Escape")

    for name in ("marks-histogram", "marks-by-group-1", "marks-histogram-by-group-1"):
        assert page.locator(f"#{name} {own}").count() == 1
    for name in ("order-together", "marks-and-time", "marks-and-time-by-group-1"):
        legend = page.locator(f"#{name} .role-legend-label").all_text_contents()
        assert [each for each in legend if "Week" in each] == sorted(set(term["assessment"]))
    panels = page.locator("#order-together-by-group-1 .role-mark.mark-symbol").all()
    assert [each.locator("path").count() for each in panels] == [0, 18]
    assert overlaps(page) == []


def test_lists_open_tables_sort_and_look_up_forgives(show, term, look_up, printed):
    page = show(build_report([term.filter(assessment="Week 1: cells").drop("order")]))

    card = page.locator(".finding", has_text="Students who may need help")
    assert card.locator("dd a:visible").count() == 10
    card.locator(".more").click()
    assert card.locator("dd a:visible").count() == int(card.locator("dt").inner_text().split()[0])

    everyone = page.locator("#marks table").last
    for _ in range(2):
        everyone.get_by_role("button", name="Time in all").click()
    slowest = term.filter(assessment="Week 1: cells").group_by("person").agg(pl.sum("time"))
    shown = everyone.locator("td:first-child").all_text_contents()
    assert shown == slowest.sort("time", descending=True)["person"].to_list()
    assert "Provenance" in printed(page.pdf())[-1]

    for typed in ("Student S 7", "person_id=student.s007", "7", "7"):
        assert look_up(page, typed).locator("h2").inner_text() == "Student student.s07"
    assert "Q6" in printed(page.pdf())[-1]
    page.keyboard.press("Escape")
    page.fill("#lookup", "student.s0")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#record[open][data-drawn] h2") == "Student student.s02"


def test_a_notebook_shows_the_page_in_a_frame_whose_links_work(browser, term, tmp_path):
    report = build_report([term.head(60).drop("order", "time")], title='"<Week 1>"')
    (path := tmp_path / "notebook.html").write_text(report._repr_html_(), encoding="utf-8")
    page = browser.new_page()
    page.goto(path.as_uri())
    frame = page.frame_locator("iframe")
    frame.locator("#findings a.id").first.click()
    frame.locator("#record[data-drawn]").wait_for()
    assert frame.locator("h1").inner_text() == '"<Week 1>"'
    page.close()


def test_no_printout_ends_in_an_empty_page(show, term, printed):
    """Some sheet, of these heights, ends just where the text does."""
    page = show(build_report([term.head(12).drop("order", "time", "score")]))
    pages = [printed(page.pdf(width="210mm", height=f"{mm}mm")) for mm in range(150, 220, 5)]
    assert len({len(each) for each in pages}) > 1
    assert all("Provenance" in each[-1] for each in pages)


def test_on_a_phone_no_line_crosses_the_labels_of_an_interval_plot(show, fit_table):
    page = show(build_report([fit_table({"log_time": 0.5, "cognitive_level[Apply]": 1.0})]))
    page.set_viewport_size({"width": 390, "height": 800})
    page.evaluate("layOut(document)")
    plot = page.locator("#score-model-effects")
    spans = "(all) => all.map((each) => each.getBoundingClientRect()).map((r) => [r.top, r.bottom])"
    labels = plot.locator(".role-axis-label text").evaluate_all(spans)
    marks = plot.locator(".role-mark > *").evaluate_all(spans)
    assert labels and marks
    assert all(min(a[1], b[1]) - max(a[0], b[0]) < 1 for a, b in product(labels, marks))
