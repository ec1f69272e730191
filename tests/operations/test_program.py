"""Help, completion, and what imports what."""

import ast
import inspect
import re
import shlex
import shutil
from graphlib import TopologicalSorter

import pytest
import typer
from typer.testing import CliRunner

from docs.reference import command_named
from respcli.cli.commands import COMMANDS
from respcli.cli.options import OUTPUTS, use_of
from respcli.cli.program import GROUPS, build_app

#: A package may import only from those on earlier lines; top-level modules come before all.
LAYERS = [
    ["tables"],
    ["sampling"],
    ["ingest", "quiz", "exam"],
    ["simulate"],
    ["report"],
    ["run"],
    ["api"],
    ["cli"],
    ["__main__"],
]
HEAVY = {"jax", "numpyro", "polars", "numpy", "scipy", "pandas", "vl_convert", "rich"}


@pytest.fixture(scope="module")
def app():
    return build_app()


@pytest.mark.parametrize("name", [*GROUPS, *COMMANDS])
def test_each_help_has_an_example_that_parses(app, name):
    helped = CliRunner().invoke(app, [*name.split(), "--help"])
    example = re.split("Examples?:\n", helped.output)[1].partition("\n\n")[0].replace("\\\n", "")
    assert f"respcli {name}" in example
    for call in re.findall(r"respcli ([^|>\n]*)", example):
        command, words = typer.main.get_command(app), shlex.split(call)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("respcli", words)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_output_is_declared_so_that_it_is_checked_before_any_work(name):
    parameters = inspect.signature(command_named(name).callback).parameters.values()
    outputs = [
        each for each in parameters if re.search("^output$|_out$|figures|dossiers", each.name)
    ]
    assert outputs or name in ("show", "verify")
    assert [each.name for each in outputs if use_of(each) not in OUTPUTS] == []


def imported(shell, folder, script):
    log = shell(script, folder, PYTHONPROFILEIMPORTTIME="1").stderr
    return set(re.findall(r"^import time:.*\| +(\w+)$", log, re.MULTILINE))


def test_help_and_usage_errors_load_no_heavy_library(shell, tmp_path):
    script = "respcli --help; respcli run quiz --help; ! respcli flag --fdr x"
    modules = imported(shell, tmp_path, script)
    assert "typer" in modules
    assert not modules & HEAVY


def test_ingest_rod_and_show_never_import_jax(shell, fixtures, tmp_path):
    shutil.copy(fixtures / "quiz.csv", tmp_path)
    script = "respcli ingest quiz.csv -o a; respcli rod a -o b; respcli show b; respcli verify b b"
    modules = imported(shell, tmp_path, script)
    assert "polars" in modules
    assert "jax" not in modules
    assert "numpy" not in imported(shell, tmp_path, "respcli show b")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("fit", "fit-time fit-score"), ("run exam --base", "--baseline"), ("show --format j", "json")],
)
def test_bash_completes_commands_options_and_choices(shell, tmp_path, typed, offered):
    script = f"""
        eval "$(respcli --show-completion)"
        COMP_WORDS=(respcli {typed}); COMP_CWORD={len(typed.split())}
        _respcli_completion respcli; echo "${{COMPREPLY[@]}}"
    """
    assert shell(f"bash -c {shlex.quote(script)}", tmp_path).stdout.split() == offered.split()


@pytest.fixture(scope="module")
def imports(root):
    """What each module imports of the package, also inside functions and for types alone."""
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in root.glob("respcli/**/*.py")
    }
    found = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found[module] |= {each.name for each in node.names} & paths.keys()
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, path
                names = (f"{node.module}.{each.name}" for each in node.names)
                found[module] |= {n if n in paths else node.module for n in names} & paths.keys()
    return found


def test_a_package_imports_only_those_below_it(root, imports):
    rank = {name: number for number, names in enumerate(LAYERS, 1) for name in names}
    assert {path.parent.name for path in root.glob("respcli/*/__init__.py")} <= set(rank)
    pairs = [(f"{a}.".split(".")[1], f"{b}.".split(".")[1]) for a in imports for b in imports[a]]
    assert {(a, b) for a, b in pairs if a != b and rank.get(b, -1) >= rank.get(a, 0)} == set()


def test_no_modules_import_each_other_in_a_circle(imports):
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_every_option_is_spelt_in_some_test(root):
    tests = "".join(path.read_text("utf-8") for path in root.glob("tests/**/*.py"))
    options = (each for name in COMMANDS for each in command_named(name).params)
    spellings = {word for each in options for word in (*each.opts, *each.secondary_opts)}
    long = {word for word in spellings if word.startswith("--")}
    assert sorted(long - set(re.findall(r"--[a-z][a-z-]*", tests))) == []
