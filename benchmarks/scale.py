"""The largest jobs that respcli is meant for, and how time and memory grow with size.

Run as `python -m benchmarks.scale [largest] [growth]`. All data is simulated.
"""

import shlex
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.exports import write_exports
from benchmarks.timing import measure, print_heading, print_row

FORMULAS = {
    "nested": "cognitive_level + (1 | strategy/person) + (1 | item)",
    "correlated slopes": "study_time + (1 | person) + (study_time | item)",
    "uncorrelated slopes": "study_time + (1 | person) + (study_time || item)",
}
_IN_PYTHON = """
import time
from respcli.settings import set_threads
set_threads(2)
from pathlib import Path
from respcli.api import *
frame = lambda name: read_table(name).frame
calibration = lambda: Calibration(frame("calibration"), read_table("calibration").info)
started = time.perf_counter()
{call}
print(time.perf_counter() - started)
"""


def largest(folder: Path) -> None:
    """Each job runs once, so times include compiling."""
    measure("respcli simulate cat --persons 51480 --late-persons 1 --min-length 72 -o cat", folder)
    quarter = pl.read_parquet(folder / "cat")
    quarter.write_csv(folder / "quarter.csv")
    measure("respcli simulate quiz --persons 20000 --items 30 -o course", folder)
    jobs = {
        f"`ingest`, 51,480 candidates, {quarter.height:,} responses": "ingest quarter.csv -o cat",
        "`calibrate-rt --model rasch`, the same": "calibrate-rt cat --model rasch -o calibration",
        "`flag`, the same": "flag cat --calibration calibration -o persons",
        "`run quiz`, 20,000 students, 30 items": "run quiz course --covariate study_time -o out",
    }
    print_heading("Command", "Cold s", "MB")
    for label, command in jobs.items():
        run = measure(f"respcli {command}", folder)
        print_row(label, f"{run.seconds:.1f}", f"{run.megabytes:,.0f}")


def cases(exports: dict[str, list[str]]) -> dict[str, tuple[str, str]]:
    """Return each job as a command and as a Python call; later jobs read earlier ones' output."""
    jobs = {
        f"ingest, {name}": (f"ingest {' '.join(files)} -o out", f"ingest({files})")
        for name, files in exports.items()
    }
    jobs |= {
        "ingest, events": (
            "ingest events.csv --format events -o out",
            "ingest('events.csv', format='events')",
        ),
        "rod": ("rod quiz -o rod", "add_rod(frame('quiz'))"),
        "impute": ("impute rod -o imputed", "impute(frame('rod'))"),
        "show": ("show imputed --format csv", "frame('imputed').write_csv()"),
        "verify": ("verify imputed imputed", "verify(Path('imputed'), Path('imputed'))"),
    }
    for model, outcome in (("time", "log_time"), ("score", "score")):
        call = f"fit_{model}(frame('imputed'), formula={{!r}})"
        jobs[f"fit-{model}"] = (f"fit-{model} imputed -o {model}", call.format(None))
        for name, terms in FORMULAS.items():
            formula = f"{outcome} ~ {terms}"
            command = f"fit-{model} imputed --formula '{formula}' -o out"
            jobs[f"fit-{model}, {name}"] = (command, call.format(formula))
    return jobs | {
        "report, quiz": (
            "report imputed time score -o out",
            "build_report(map(read_table, ['imputed', 'time', 'score'])).html()",
        ),
        "calibrate-rt": ("calibrate-rt early -o calibration", "calibrate_rt(frame('early'))"),
        "flag": (
            "flag late --calibration calibration --residuals-out residuals -o persons",
            "flag(frame('late'), calibration())",
        ),
        "report, exam": (
            "report calibration persons residuals -o out",
            "build_report(map(read_table, ['calibration', 'persons', 'residuals'])).html()",
        ),
    }


def growth(folder: Path) -> None:
    """Each job at the papers' sizes and with ten times the persons, with compiled code cached."""
    results: dict[str, list[tuple[float, float, float]]] = {}
    for times in (1, 10):
        measure(f"respcli simulate quiz --persons {170 * times} --seed 2027 -o quiz", folder)
        sizes = f"--persons {992 * times} --late-persons {1172 * times}"
        measure(f"respcli simulate exam {sizes} --seed 2027 -o early --late-out late", folder)
        exports = write_exports(pl.read_parquet(folder / "quiz"), folder)
        for label, (command, call) in cases(exports).items():
            if label.startswith(("fit", "calibrate")):
                measure(f"respcli {command}", folder)
            run = measure(f"respcli {command}", folder)
            inside = measure(f"python -c {shlex.quote(_IN_PYTHON.format(call=call))}", folder)
            results.setdefault(label, []).append((run.seconds, float(inside.output), run.megabytes))
    print_heading("Job", "Command s", "At 10×", "Python s", "At 10×", "MB", "At 10×")
    for label, (usual, large) in results.items():
        cells = [
            f"{size[k]:,.{digits}f}"
            for k, digits in enumerate((1, 2, 0))
            for size in (usual, large)
        ]
        print_row(label, *cells)


if __name__ == "__main__":
    studies = {each.__name__: each for each in (largest, growth)}
    for name in sys.argv[1:] or studies:
        with tempfile.TemporaryDirectory() as scratch:
            studies[name](Path(scratch))
