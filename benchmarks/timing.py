"""Timing whole commands, with their peak memory."""

import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

#: A child's peak memory starts at its parent's, so a bare interpreter does the launching.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str = ""


def measure(command: str, folder: Path, codes: tuple[int, ...] = (0,)) -> Timing:
    """Run one command in a folder, which also holds its compilation cache."""
    environment = os.environ | {
        "XDG_CACHE_HOME": str(folder / "cache"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
    }
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *shlex.split(command)]
    done = subprocess.run(launch, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode not in codes:
        raise RuntimeError(f"`{command}` ended with {done.returncode}: {done.stderr}")
    output, _, last = done.stdout.rstrip().rpartition("\n")
    seconds, kilobytes = map(float, last.split())
    return Timing(seconds, kilobytes / 1024, output)


def side_by_side(commands: list[str], folder: Path) -> Timing:
    """Run commands at once, which is how a one-core program is given both cores."""
    with ThreadPoolExecutor(len(commands)) as pool:
        runs = list(pool.map(lambda command: measure(command, folder), commands))
    return Timing(max(run.seconds for run in runs), sum(run.megabytes for run in runs))


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" * len(names) + "|")
