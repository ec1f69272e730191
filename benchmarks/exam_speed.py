"""The exam commands beside an earlier respcli, in one run on the same data.

Run as `python -m benchmarks.exam_speed [credential] [tenfold] [national] [mirt]`, with EARLIER
naming a checkout of the respcli to compare with, and RSCRIPT an Rscript with mirt.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks import real_data
from benchmarks.quiz_speed import EARLIER
from benchmarks.timing import ROOT, Timing, measure, print_heading, print_row

CALIBRATE = "calibrate-rt early.parquet -o calibration{}.parquet"
FLAG = "flag late.parquet --calibration calibration{}.parquet -o persons.parquet"


def both(label: str, command: str, folder: Path, runs: int = 1) -> None:
    """Print each version's median time; in the command, {} stands for the version's number."""
    timings: list[Timing] = []
    for number, source in enumerate(filter(None, [ROOT, EARLIER])):
        words = f"env PYTHONPATH={source} XDG_CACHE_HOME={folder}/cache{number} python -m respcli"
        each = [measure(f"{words} {command.format(number)}", folder) for _ in range(runs)]
        timings.append(sorted(each, key=lambda run: run.seconds)[runs // 2])
    cells = [cell for run in timings for cell in (f"{run.seconds:.1f}", f"{run.megabytes:,.0f}")]
    ratio = [f"{timings[1].seconds / timings[0].seconds:.2f}×"] if EARLIER else [""] * 3
    print_row(label, *cells, *ratio)


def plain(folder: Path, *names: str) -> None:
    """Write tables again without respcli's metadata, so that any version reads them."""
    for name in names:
        pl.read_parquet(folder / name).write_parquet(folder / f"{name}.parquet")


def credential(folder: Path) -> None:
    if not real_data.DATA.is_dir():
        return
    real_data.credential().write_parquet(folder / "early.parquet")
    shutil.copy(folder / "early.parquet", folder / "late.parquet")
    both("`calibrate-rt`, credential, cold", CALIBRATE, folder)
    both("`calibrate-rt`, credential, warm", CALIBRATE, folder, 3)
    both("`flag`, credential", FLAG, folder, 5)


def mirt(folder: Path) -> None:
    """mirt fits the scores alone; the last columns are its time and memory."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    if not (rscript and real_data.DATA.is_dir()):
        return
    responses = real_data.credential()
    responses.write_parquet(folder / "early.parquet")
    scores = responses.pivot("item", index="person", values="score").drop("person")
    scores.write_csv(folder / "scores.csv")
    ours = [measure(f"respcli {CALIBRATE.format(0)}", folder) for _ in range(2)][1]
    for label, errors in (("point estimates", "FALSE"), ("with standard errors", "TRUE")):
        fit = f"mirt::mirt(read.csv('scores.csv'), 1, SE = {errors}, verbose = FALSE)"
        peer = measure(f'{rscript} -e "fit <- {fit}"', folder)
        cells = [x for run in (ours, peer) for x in (f"{run.seconds:.1f}", f"{run.megabytes:,.0f}")]
        ratio = f"{peer.seconds / ours.seconds:.2f}×"
        print_row(f"`calibrate-rt`, credential, warm, against mirt, {label}", *cells, ratio)


def tenfold(folder: Path) -> None:
    for persons in (1636, 16360):
        sizes = f"--persons 1000 --late-persons {persons} --items 170 --common-items 170"
        measure(f"respcli simulate exam {sizes} --seed 2027 -o early --late-out late", folder)
        plain(folder, "early", "late")
        if persons == 1636:
            both("`calibrate-rt`, simulated, 1,000 × 170, cold", CALIBRATE, folder)
        both(f"`flag`, simulated, {persons:,} × 170", FLAG, folder, 3)


def national(folder: Path) -> None:
    measure(
        "respcli simulate cat --persons 51480 --late-persons 1 --min-length 72 -o early", folder
    )
    plain(folder, "early")
    shutil.copy(folder / "early.parquet", folder / "late.parquet")
    both("`calibrate-rt`, 51,480 adaptive, cold", f"{CALIBRATE} --model rasch", folder)
    both("`flag`, the same", FLAG, folder)


if __name__ == "__main__":
    studies = {each.__name__: each for each in (credential, tenfold, national, mirt)}
    print_heading("Command", "s", "MB", "Earlier s", "MB", "Ratio")
    for name in sys.argv[1:] or studies:
        with tempfile.TemporaryDirectory() as scratch:
            studies[name](Path(scratch))
