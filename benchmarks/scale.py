"""How time and memory grow with size, by command and from Python.

Run as `python -m benchmarks.scale`. All data is simulated.
"""

import shlex
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.exports import write_exports
from benchmarks.timing import measure, print_heading, print_row

NIGHTS = 364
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
        "marks": ("marks quiz -o marks", "marks(frame('quiz'))"),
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
        "report, exam, with dossiers": (
            "report calibration persons residuals --dossiers dossiers -o out",
            "build_report(['calibration', 'persons', 'residuals']).dossiers()",
        ),
        "flag, a year of nightly history": (
            "flag night364 --calibration calibration -o out "
            + " ".join(f"--history night{night}" for night in range(NIGHTS)),
            f"flag('night364', calibration(), history=[f'night{{k}}' for k in range({NIGHTS})])",
        ),
        "power": (
            "power early --leaked 18 --repeats 1 -o out",
            "power(frame('early'), scenarios=[Scenario(18, 18, 1 / 3)], repeats=1)",
        ),
    }


def growth(folder: Path) -> None:
    """Each job at the papers' sizes and with ten times the persons, with compiled code cached."""
    results: dict[str, list[tuple[float, float, float]]] = {}
    for times in (1, 10):
        measure(f"respcli simulate quiz --persons {170 * times} --seed 2027 -o quiz", folder)
        sizes = f"--persons {992 * times} --late-persons {1172 * times}"
        measure(f"respcli simulate exam {sizes} --seed 2027 -o early --late-out late", folder)
        late = pl.read_parquet(folder / "late")
        nights = late.with_columns(night=pl.col("person").rank("dense") % (NIGHTS + 1))
        for (night,), rows in nights.partition_by("night", as_dict=True).items():
            rows.write_parquet(folder / f"night{night}")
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
    with tempfile.TemporaryDirectory() as scratch:
        growth(Path(scratch))
