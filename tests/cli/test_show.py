import json
import re
import sys

import polars as pl
import pytest
from rich.cells import cell_len

PROGRAM = [sys.executable, "-m", "respcli"]
IDS = ["[bold]x[/bold]", "\x1b[2Jwipe", "\x9b31m:smile:", "two\nlines", "漢字", "=1+1"]


@pytest.fixture
def wide(tmp_path):
    columns = {f"measure_{n}": [n + 0.5, -1e-9, None, 0.0, 2.0, 3.0] for n in range(12)}
    pl.DataFrame({"person": IDS, **columns, "^n.*$": ["long " * 40] * 6}).write_parquet(
        tmp_path / "wide.parquet"
    )
    return tmp_path / "wide.parquet"


def test_a_terminal_gets_every_column_within_its_width_and_ids_as_text(wide, terminal):
    text = re.sub(r"\x1b\[[01]m", "", terminal([*PROGRAM, "show", wide]))
    assert text.replace("\n", "").isprintable()
    assert max(map(cell_len, text.splitlines())) <= 60
    for expected in ("[bold]x[/bold]", r"\x1b[2Jwipe", ":smile:", r"two\nlines", "-1.0e-09"):
        assert expected in text
    assert all(name in text for name in pl.read_parquet_schema(wide))


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_no_color_leaves_no_escape_code_in_any_format(wide, terminal, format):
    text = terminal([*PROGRAM, "show", wide, "--format", format], NO_COLOR="1")
    assert "wipe" in text
    assert text.replace("\n", "").isprintable()


def test_a_stage_prints_a_table_at_a_terminal_and_never_waits_for_typing(terminal, responses):
    assert "3 rows" in terminal([*PROGRAM, "rod", responses])
    assert terminal([*PROGRAM, "rod"]).startswith("error: no input")


def test_a_pipe_gets_one_whole_line_a_row(respcli, wide):
    heading, *rows = respcli("show", stdin=wide.read_bytes()).stdout.decode().splitlines()
    assert heading.split() == list(pl.read_parquet_schema(wide))
    assert len(rows) == len(IDS)
    assert rows[0].endswith(("long " * 40).strip())


def test_rows_cuts_any_format_short(respcli, wide):
    assert len(json.loads(respcli("show", wide, "--format", "json", "--rows", 2).stdout)) == 2


def test_json_is_exact_and_csv_is_defused_in_an_ascii_locale(respcli, wide):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    shown = respcli("show", wide, "--format", "json", env=ascii_only).stdout
    assert json.loads(shown) == pl.read_parquet(wide).to_dicts()
    assert b"\n'=1+1," in respcli("show", wide, "--format", "csv", env=ascii_only).stdout


def test_provenance_names_options_inputs_and_versions_but_no_path(respcli, responses):
    table = respcli("rod", responses, "--reading", "path").stdout
    header = respcli("show", "--provenance", "--format", "json", stdin=table).stdout.decode()
    (step,) = json.loads(header)["steps"]
    assert (step["command"], step["options"]["reading"]) == ("rod", "path")
    assert step["versions"]["polars"] == pl.__version__
    assert responses.name not in header
    listed = respcli("show", "--provenance", stdin=table).stdout.decode()
    assert re.search(r"1 rod +input +3 rows, digest " + step["inputs"][0]["digest"][:16], listed)
