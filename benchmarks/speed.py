"""Whole commands beside their peers, in one run on the same data.

Run as `python -m benchmarks.speed [STUDY ...]`, with studies from: quiz, credential, adaptive,
start. RSCRIPT names an Rscript with MCMCglmm and mice, and BAMBI_PYTHON a Python with bambi and
nutpie; a peer that is absent is left out. Samplers are compared by smallest bulk ESS a second.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks import real_data
from benchmarks.timing import ROOT, Timing, measure, print_heading, print_row, side_by_side
from respcli.sampling.diagnostics import diagnose
from respcli.tables.table import from_parquet

RSCRIPT = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
R_PEERS = f"{RSCRIPT} {ROOT / 'benchmarks/quiz_peers.R'}"
BAMBI_PYTHON = os.environ.get("BAMBI_PYTHON")
COVARIATES = "--covariate study_time --covariate strategy"
#: About the shortest MCMCglmm chains that bring each copy's R-hat to 1.01.
ITERATIONS = {"time": 1_300, "score": 10_000}
PEER_SECONDS = 300


class Ours:
    """A respcli command, run once with an empty compilation cache and then warm."""

    def __init__(self, label: str, command: str, folder: Path) -> None:
        shutil.rmtree(folder / "cache/respcli", ignore_errors=True)
        self.label = label
        self.cold = measure(f"respcli {command}", folder)
        warm = [measure(f"respcli {command}", folder) for _ in range(3)]
        self.warm = sorted(warm, key=lambda run: run.seconds)[1]
        self.ess: float | None = None

    def against(self, name: str = "", peer: Timing | None = None, ess: float | None = None) -> None:
        cells = [f"{self.cold.seconds:.1f}", f"{self.warm.seconds:.1f}"]
        cells += [f"{self.warm.megabytes:,.0f}", f"{self.ess:,.0f}" if self.ess else "", name]
        if peer:
            ratio = peer.seconds / self.warm.seconds * (self.ess / ess if self.ess and ess else 1)
            cells += [f"{peer.seconds:,.1f}", f"{peer.megabytes:,.0f}" if peer.megabytes else ""]
            cells += [f"{ess:,.0f}" if ess else "", f"{ratio:,.1f}×"]
        print_row(self.label, *cells, *[""] * (9 - len(cells)))


def quiz(folder: Path) -> None:
    measure("respcli simulate quiz --seed 2027 -o raw.parquet", folder)
    measure("respcli rod raw.parquet -o rod.parquet", folder)
    pl.read_parquet(folder / "rod.parquet").write_csv(folder / "rod.csv")
    for method in ("forest", "pmm"):
        command = f"impute rod.parquet --method {method} -o {method}.parquet"
        ours = Ours(f"`impute --method {method}`", command, folder)
        if RSCRIPT:
            commands = [f"{R_PEERS} impute rod.csv mice{k}.csv 5" for k in (0, 1)]
            ours.against("mice", side_by_side(commands, folder))
        else:
            ours.against()

    copies = pl.read_parquet(folder / "forest.parquet")
    copies.write_csv(folder / "copies.csv")
    for k in (0, 1):
        copies.filter(pl.col("imputation") % 2 == k).write_csv(folder / f"half{k}.csv")
        copies.filter(imputation=k + 1).write_csv(folder / f"one{k}.csv")
    for model in ("time", "score"):
        for option in ("", " --paper"):
            command = f"fit-{model} forest.parquet {COVARIATES}{option} -o fit.parquet"
            ours = Ours(f"`fit-{model}{option}`", command, folder)
            ours.ess = pl.read_parquet(folder / "fit.parquet")["ess_bulk"].min()
            if not option or not (RSCRIPT or BAMBI_PYTHON):
                ours.against()
        if RSCRIPT:
            ours.against("MCMCglmm", *mcmcglmm(model, folder))
        if BAMBI_PYTHON:
            peer = f"{BAMBI_PYTHON} {ROOT / 'benchmarks/bambi_peer.py'} {model}"
            measure(f"{peer} one0.csv", folder)
            warm = measure(f"{peer} copies.csv", folder)
            ours.against("Bambi, nutpie", warm, float(warm.output.split()[-1]))

    ours = Ours("`run quiz`", f"run quiz raw.parquet {COVARIATES} -o results", folder)
    if not RSCRIPT:
        return ours.against()
    # Two of the paper's 30 chains for each model, at once; the other 28 cost the same.
    runs = [
        side_by_side([f"{R_PEERS} {model} one{k}.csv draws{k}.csv 50000" for k in (0, 1)], folder)
        for model in ("time", "score")
    ]
    whole = Timing(15 * sum(run.seconds for run in runs), max(run.megabytes for run in runs))
    return ours.against("The paper's workflow", whole)


def mcmcglmm(model: str, folder: Path) -> tuple[Timing, float]:
    """Give each copy three chains, and return the time and the smallest summed ESS."""
    commands = [f"{R_PEERS} {model} half{k}.csv draws{k}.csv {ITERATIONS[model]} 3" for k in (0, 1)]
    timing = side_by_side(commands, folder)
    draws = pl.concat(pl.read_csv(folder / f"draws{k}.csv") for k in (0, 1))
    by_copy = draws.partition_by("imputation", include_key=False)
    ess = sum(diagnose(each.to_numpy().reshape(3, -1, each.width))[1] for each in by_copy)
    return timing, ess.min()


def calibration(label: str, options: str, folder: Path, warm_up: int, draws: int) -> None:
    ours = Ours(label, f"calibrate-rt early.parquet {options} -o calibration.parquet", folder)
    table = from_parquet((folder / "calibration.parquet").read_bytes(), "the calibration")
    ours.ess = table.info["sampling"]["ess_bulk"]
    command = f"python -m benchmarks.plain_nuts early.parquet {options}"
    command += f" --warm-up {warm_up} --draws {draws}"
    peer = measure(f"timeout {PEER_SECONDS} {command}", folder, codes=(0, 124))
    if peer.output:
        ours.against("Plain NUTS", peer, float(peer.output.split()[-1]))
    else:  # Crediting it with all its draws, each independent, makes the ratio a lower bound.
        ours.against("Plain NUTS, stopped unfinished", peer, 2 * draws)


def credential(folder: Path) -> None:
    if not real_data.DATA.is_dir():
        return
    real_data.credential().write_parquet(folder / "early.parquet")
    calibration("`calibrate-rt`, credential", "", folder, 300, 500)


def adaptive(folder: Path) -> None:
    measure("respcli simulate cat --seed 2027 -o early.parquet", folder)
    label = "`calibrate-rt --model rasch`, adaptive"
    calibration(label, "--model rasch", folder, 150, 250)


def start(folder: Path) -> None:
    for label, command, code in (("`--help`", "--help", 0), ("A usage error", "flag --fdr x", 2)):
        runs = [measure(f"respcli {command}", folder, (code,)) for _ in range(5)]
        run = sorted(runs, key=lambda run: run.seconds)[2]
        print_row(label, "", f"{run.seconds:.2f}", f"{run.megabytes:,.0f}", *[""] * 6)


if __name__ == "__main__":
    studies = {each.__name__: each for each in (quiz, credential, adaptive, start)}
    print_heading("Command", "Cold s", "Warm s", "MB", "ESS", "Peer", "s", "MB", "ESS", "Ratio")
    for name in sys.argv[1:] or studies:
        with tempfile.TemporaryDirectory() as scratch:
            studies[name](Path(scratch))
