"""The quiz commands on large simulated classes, beside lme4 and an earlier respcli.

Run as `python -m benchmarks.quiz_speed [lmer] [cold] [5000] [20000] [options]`. RSCRIPT names an
Rscript with lme4, and EARLIER a checkout of respcli to compare with; absent ones are left out.
"""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.timing import ROOT, Timing, measure, print_heading, print_row

RSCRIPT = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
EARLIER = os.environ.get("EARLIER")
FIXED = "rod_level + cognitive_level + study_time + strategy"
GROUPS = {
    "crossed": "(1 | person) + (1 | item)",
    "in 25 schools": "(1 | school/person) + (1 | item)",
    "in 250 classes": "(1 | class/person) + (1 | item)",
}


def simulate(folder: Path, persons: int, items: int) -> None:
    """Write a class without respcli's metadata, which any version reads."""
    measure(f"respcli simulate quiz --persons {persons} --items {items} --seed 2027 -o raw", folder)
    pl.read_parquet(folder / "raw").write_parquet(folder / "quiz.parquet")


def report(label: str, ours: Timing, peer: str = "", seconds: float | None = None) -> None:
    cells = [peer, f"{seconds:.1f}", f"{seconds / ours.seconds:.1f}×"] if seconds else [""] * 3
    print_row(label, f"{ours.seconds:.1f}", f"{ours.megabytes:,.0f}", *cells)


def lmer(folder: Path) -> None:
    """Our whole command, warm, against the time inside ten calls of `lmer`."""
    simulate(folder, 5000, 30)
    number = pl.col("person").rank("dense")
    groups = {"school": (number % 25).cast(pl.String), "class": (number % 250).cast(pl.String)}
    measure("respcli rod quiz.parquet -o rod.parquet", folder)
    measure("respcli impute rod.parquet -o imputed.parquet", folder)
    copies = pl.read_parquet(folder / "imputed.parquet").with_columns(**groups)
    copies.write_parquet(folder / "copies.parquet")
    copies.write_csv(folder / "copies.csv")
    for name, terms in GROUPS.items():
        formula = shlex.quote(f"log_time ~ {FIXED} + {terms}")
        command = f"respcli fit-time copies.parquet --formula {formula} -o fit.parquet"
        measure(command, folder)
        ours, seconds = measure(command, folder), None
        if RSCRIPT:
            peer = f"{RSCRIPT} {ROOT / 'benchmarks/mixed_peers.R'} lmer copies.csv {formula}"
            seconds = float(measure(peer, folder).output)
        report(f"`fit-time`, 5,000 × 30, {name}", ours, "Ten `lmer` fits", seconds)


def run_quiz(folder: Path, persons: int, items: int, warm: bool) -> None:
    simulate(folder, persons, items)
    runs = []
    for number, source in enumerate(filter(None, [ROOT, EARLIER])):
        command = f"env PYTHONPATH={source} python -m respcli run quiz quiz.parquet -o out{number}"
        command += " --covariate study_time --covariate strategy"
        shutil.rmtree(folder / "cache", ignore_errors=True)
        runs.append([measure(command, folder) for _ in range(1 + warm)][-1])
    label = f"`run quiz`, {persons:,} × {items}, {'warm' if warm else 'cold'}"
    report(label, runs[0], "Earlier respcli", runs[1].seconds if EARLIER else None)


def options(folder: Path) -> None:
    """Each option of `fit-score`, warm, against the fit without it."""
    added = ["--prior 'study_time=normal(0, 0.5)'", "--predict rod_level", "--loo-out loo.parquet"]
    for persons, items in ((170, 14), (5000, 30)):
        simulate(folder, persons, items)
        measure("respcli rod quiz.parquet -o rod.parquet", folder)
        measure("respcli impute rod.parquet -o copies.parquet", folder)
        fit = "respcli fit-score copies.parquet --covariate study_time -o fit.parquet"
        plain, *others = ([measure(f"{fit} {x}", folder) for _ in "ab"][-1] for x in ["", *added])
        for option, ours in zip(added, others, strict=True):
            label = f"`fit-score {option.split()[0]}`, {persons:,} × {items}"
            report(label, ours, "Without it", plain.seconds)


STUDIES = {
    "options": options,
    "lmer": lmer,
    "cold": lambda folder: run_quiz(folder, 170, 14, warm=False),
    "5000": lambda folder: run_quiz(folder, 5000, 30, warm=True),
    "20000": lambda folder: run_quiz(folder, 20000, 30, warm=False),
}

if __name__ == "__main__":
    print_heading("Command", "s", "MB", "Peer", "s", "Ratio")
    for study in sys.argv[1:] or STUDIES:
        with tempfile.TemporaryDirectory() as scratch:
            STUDIES[study](Path(scratch))
