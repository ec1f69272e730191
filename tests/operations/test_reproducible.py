"""Every stage is run in unlike settings, and must write the same bytes in each."""

import os
import shutil
import stat
from dataclasses import replace
from itertools import pairwise

import polars as pl
import pytest

from respcli.tables import kinds
from respcli.tables.kinds.facts import from_info
from respcli.tables.table import from_parquet, read_table, to_parquet

STAGES = [
    "simulate quiz --persons 60 --items 8 -o simulated_quiz",
    "simulate exam --persons 160 --late-persons 60 --items 30 -o early --late-out late",
    "simulate cat --persons 20 --items 80 --min-length 10 --max-length 20 -o adaptive",
    "ingest quiz.csv --items quiz_items.csv --where \"person < 's061'\" -o quiz",
    "marks quiz -o marked --items-out item_marks --options-out option_marks --term-out term"
    " --contacts-out contacts",
    "rod quiz -o ordered",
    "impute ordered -m 2 -o imputed",
    "impute ordered -m 2 --method pmm -o matched",
    "fit-time imputed --covariate strategy -o time --draws-out time_draws"
    " --predict strategy --predictions-out predictions",
    "fit-score imputed -o score --effects-out effects",
    "calibrate-rt early --min-ess 100 -o calibration --persons-out abilities --draws-out draws",
    "flag late --calibration calibration --by centre -o persons --items-out items"
    " --residuals-out residuals --pairs-out pairs --groups-out groups",
    "power early --leaked 4 --repeats 1 -o power",
]


def shuffle(path):
    if path.suffix == ".csv":
        rows = pl.read_csv(path, infer_schema=False)
        rows.sample(fraction=1, shuffle=True, seed=1).write_csv(path)
    else:
        table = from_parquet(path.read_bytes(), path.name)
        rows = table.frame.sample(fraction=1, shuffle=True, seed=1)
        path.write_bytes(to_parquet(replace(table, frame=rows)))


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def first(shell, fixtures, cache, tmp_path_factory):
    """The folder of a run with a cold cache."""
    folder = tmp_path_factory.mktemp("first")
    for name in ("quiz.csv", "quiz_items.csv"):
        shutil.copy(fixtures / name, folder)
    script = "\n".join(f"respcli {stage}" for stage in STAGES)
    shell(script, folder, XDG_CACHE_HOME=str(cache), PYTHONHASHSEED="1", LC_ALL="C.UTF-8")
    return folder


def rerun(shell, stage, first, folder, **settings):
    """Run a stage on shuffled copies of its inputs, and compare what it writes."""
    words = stage.split()
    outputs = [
        name for option, name in pairwise(words) if option == "-o" or option.endswith("-out")
    ]
    inputs = [name for name in words[1:] if name not in outputs and (first / name).is_file()]
    for name in inputs:
        shutil.copy(first / name, folder)
        shuffle(folder / name)
    done = shell(f"respcli --quiet {stage}", folder, **settings)
    for name in outputs:
        assert (folder / name).read_bytes() == (first / name).read_bytes(), name
    return done


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.partition(" --")[0])
def test_row_order_directory_locale_hash_seed_cores_and_a_warm_cache_change_no_byte(
    stage, shell, first, cache, tmp_path
):
    compiled = set(os.listdir(cache / "respcli"))
    one_core = []
    if shutil.which("taskset"):
        one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    rerun(
        shell,
        stage,
        first,
        tmp_path,
        prefix=one_core,
        XDG_CACHE_HOME=str(cache),
        PYTHONHASHSEED="2",
        LC_ALL="C",
        PYTHONUTF8="0",
        TZ="Asia/Tokyo",
    )
    assert set(os.listdir(cache / "respcli")) == compiled


def test_without_a_home_directory_the_bytes_are_the_same(shell, first, tmp_path):
    (stage,) = [stage for stage in STAGES if stage.startswith("fit-score")]
    done = rerun(shell, stage, first, tmp_path, HOME=os.devnull, XDG_CACHE_HOME="")
    assert "cache" not in done.stderr


def test_a_class_of_another_size_compiles_nothing_new(shell, first, cache, tmp_path):
    compiled = set(os.listdir(cache / "respcli"))
    script = (
        f"respcli ingest {first}/quiz.csv --items {first}/quiz_items.csv"
        " --where \"person < 's059'\""
        " | respcli rod | respcli impute -m 2 --method pmm | respcli fit-score -o score"
    )
    shell(script, tmp_path, XDG_CACHE_HOME=str(cache))
    assert compiled
    assert set(os.listdir(cache / "respcli")) == compiled


def test_commands_write_what_their_kinds_declare_and_verify_judges_all_of_it(first, unjudged):
    for path in sorted(first.iterdir()):
        if path.suffix != ".csv":
            table = read_table(path)
            kind = kinds.declared()[table.kind]
            for name, dtype in table.frame.schema.items():
                assert kind.column(name), (path.name, name)
                assert kind.column(name).dtype in (None, dtype), (path.name, name)
            if kind.facts:
                from_info(kind.facts, table.info, path.name)
            assert unjudged(table) == [], path.name


def test_every_output_and_the_cache_are_for_the_owner_alone(first, cache):
    outputs = [path for path in first.iterdir() if path.suffix != ".csv"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in outputs} == {0o600}
    assert stat.S_IMODE((cache / "respcli").stat().st_mode) == 0o700
