"""The manual's examples run, its links hold, and it covers every option and column."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest
import typer

from respcli.cli.commands import COMMANDS
from respcli.cli.program import build_app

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


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_documented(name):
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    command = typer.main.get_command(build_app())
    for word in name.split():
        command = command.commands[word]
    options = [each.opts for each in command.params if each.opts[0].startswith("-")]

    assert f"| `{name}" in (ROOT / "docs/commands.md").read_text("utf-8")
    assert [names for names in options if not any(f"`{n}" in manual for n in names)] == []


def test_every_column_is_documented():
    page = (ROOT / "docs/tables.md").read_text("utf-8")
    families = tuple(re.findall(r"`(\w+_)\*`", page))
    for path in ROOT.glob("tests/stored/v1/*.parquet"):
        if path.stem not in ("responses", "draws"):
            names = [name for name in pl.read_parquet_schema(path) if not name.startswith(families)]
            assert [name for name in names if f"`{name}`" not in page] == [], path.name
