import io
import shutil

import polars as pl
import pytest
from bs4 import BeautifulSoup
from pypdf import PdfReader

from respcli.exam.calibration.result import Calibration
from respcli.exam.flag import flag
from respcli.quiz.rod import add_rod
from respcli.simulate.exam import simulate_exam
from respcli.simulate.quiz import simulate_quiz
from respcli.tables.table import Table


@pytest.fixture(scope="session")
def quiz():
    return add_rod(simulate_quiz()[0])


@pytest.fixture(scope="session")
def exam():
    """A small exam with a leak, a ring and a rapid guesser."""
    return simulate_exam(
        persons=200,
        late_persons=300,
        items=60,
        common_items=60,
        exposed_persons=15,
        ring=3,
        guessers=2,
    )


@pytest.fixture(scope="session")
def flagged_tables(exam):
    """Flag some responses against the true item values, which needs no sampling."""

    def tables(late=exam.late, bank=exam.bank, **options):
        flags = flag(late, Calibration(bank, {}), **options)
        kinds = ("persons", "items", "residuals", "pairs", "groups")
        found = {kind: Table(getattr(flags, kind), kind, flags.info) for kind in kinds}
        return found | {"calibration": Table(bank, "calibration")}

    return tables


@pytest.fixture(scope="session")
def exam_tables(flagged_tables):
    return flagged_tables(by=["centre"])


@pytest.fixture(scope="session")
def fit_table():
    """Build a fit whose intervals reach 0.2 to either side of the given means."""

    def table(means, kind="score_fit", **info):
        frame = pl.DataFrame({"term": list(means), "mean": list(means.values())}).with_columns(
            lower=pl.col("mean") - 0.2, upper=pl.col("mean") + 0.2, odds_ratio=pl.col("mean").exp()
        )
        known = {"references": {"cognitive_level": "Recall"}, "linear": ["log_time"]}
        return Table(frame, kind, known | {"log_time_centre": 0.0} | info)

    return table


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def show(browser, tmp_path):
    """Open a report; afterwards, fail on any console message, script error or request."""
    page, problems = browser.new_page(viewport={"width": 1200, "height": 900}), []
    path = tmp_path / "report.html"
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda asked: asked.url == path.as_uri() or problems.append(asked.url))

    def opened(report):
        path.write_text(report.html(), encoding="utf-8")
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]", timeout=120_000)
        return page

    yield opened
    page.close()
    assert problems == []


class Page:
    """A report's sections as a reader meets them. Look for any part with `select` or `text`."""

    def __init__(self, report):
        self.soup = BeautifulSoup(report.body, "html.parser")
        for each in self.soup.select("button.more, template"):
            each.decompose()

    def select(self, selector):
        return self.soup.select(selector)

    def text(self, selector="section"):
        return " ".join(words(each) for each in self.select(selector))

    @property
    def cards(self):
        """Each finding's subjects and what it says of them, by its title."""
        return {
            words(card.h3): {words(dt): words(dt.find_next("dd")) for dt in card.select("dt")}
            for card in self.select(".finding")
        }

    @property
    def tiles(self):
        return {words(each.dt): words(each.dd) for each in self.select(".tiles div")}

    def rows(self, header):
        """The rows of the first table with this header."""
        for table in self.select("table"):
            if header in (headers := [*map(words, table.select("th"))]):
                cells = (map(words, row.select("td")) for row in table.select("tbody tr"))
                return [dict(zip(headers, row, strict=True)) for row in cells]
        raise KeyError(header)


def words(element):
    return " ".join(element.get_text().split())


@pytest.fixture(scope="session")
def read():
    return Page


#: Pairs of labels in one chart whose boxes overlap, and anything wider than the page.
OVERLAPS = """() => {
  const found = [];
  for (const svg of document.querySelectorAll("figure svg")) {
    const texts = [...svg.querySelectorAll('text:not([opacity="0"])')];
    const boxes = texts.map((text) => text.getBoundingClientRect());
    boxes.forEach((a, i) => boxes.slice(0, i).forEach((b, j) => {
      const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
      if (across > 2 && down > 3) found.push([texts[i].textContent, texts[j].textContent]);
    }));
  }
  if (document.documentElement.scrollWidth > innerWidth) found.push("the page is too wide");
  return found;
}"""

#: The size, in pixels on the screen, of the smallest text in any chart.
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("figure svg text")].map(
  (text) => parseFloat(text.getAttribute("font-size")) * text.ownerSVGElement.getScreenCTM().a
))"""


@pytest.fixture(scope="session")
def overlaps():
    return lambda page: page.evaluate(OVERLAPS)


@pytest.fixture(scope="session")
def smallest_text():
    return lambda page: page.evaluate(SMALLEST_TEXT)


@pytest.fixture(scope="session")
def hovered():
    def tooltip(page, mark):
        mark.hover(force=True)
        return page.locator("#vg-tooltip-element.visible").inner_text()

    return tooltip


@pytest.fixture(scope="session")
def look_up():
    def record(page, text):
        page.keyboard.press("Escape")
        page.wait_for_url(lambda url: "=" not in url.partition("#")[2])
        page.fill("#lookup", text)
        page.press("#lookup", "Enter")
        page.wait_for_selector("#record[open][data-drawn]")
        return page.locator("#record")

    return record


@pytest.fixture(scope="session")
def printed():
    """The text on each page of a PDF."""
    return lambda pdf: [page.extract_text() for page in PdfReader(io.BytesIO(pdf)).pages]
