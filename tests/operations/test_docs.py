"""The manual's examples run, its links hold, and it covers every option and column."""

import re
import shlex
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from docs.reference import PAGE, command_named, current_page
from respcli.cli.commands import COMMANDS
from respcli.tables import kinds

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
#: These pages' examples need files of their own: see test_jobs.py and ingest/test_recipes.py.
RUN_ELSEWHERE = ("operations.md", "platforms.md")


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page.name not in RUN_ELSEWHERE],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, shell, fixtures, tmp_path):
    (tmp_path / "fixtures").symlink_to(fixtures)
    for language, code in examples(page):
        program = "bash -e -o pipefail" if language == "sh" else "python"
        assert "error" not in shell(f"{program} -c {shlex.quote(code)}", tmp_path).stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "x", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_command_reference_is_current():
    assert PAGE.read_text("utf-8") == current_page(), "run `make reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_option_that_a_page_names_exists(page):
    parameters = [each for name in COMMANDS for each in command_named(name).params]
    known = {word for each in parameters for word in (*each.opts, *each.secondary_opts)}
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    named = set(re.findall(r"`(--[a-z][a-z-]*)[` ]", prose))
    assert named - known - {"--help", "--version"} == set()


@pytest.mark.parametrize("kind", kinds.declared().values(), ids=lambda kind: kind.name)
def test_every_declared_column_is_documented(kind):
    """That commands write no other columns is tested on their outputs, in test_reproducible.py."""
    named = re.findall(r"`(\w[\w*]*)`", (ROOT / "docs/tables.md").read_text("utf-8"))
    assert kind.name in named
    assert [
        column
        for column in kind.columns
        if not any(fnmatchcase(column, name) or fnmatchcase(name, column) for name in named)
    ] == []
