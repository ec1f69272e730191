import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import polars as pl
import pytest

#: The real program, with a function of the test's own in the place of `show`.
PROBE = """
import logging, os, sys, time, warnings
from pathlib import Path
from typing import Annotated
import typer
import respcli.cli.commands.show
from respcli import errors
from respcli.cli.main import main
from respcli.cli.options import Output
from respcli.progress import working

log = logging.getLogger("respcli.probe")

More = Annotated[Path | None, typer.Option()]

def probe(stage, output: Output = None, more_out: More = None):
    {body}

respcli.cli.commands.show.show = probe
main()
"""


@pytest.fixture
def probe():
    """Return the words that run `body` as a command."""

    def words(body):
        return [sys.executable, "-c", PROBE.format(body="\n    ".join(body.split("\n"))), "show"]

    return words


@pytest.fixture
def terminal():
    """Run a program at a terminal 60 columns wide, and return all that it wrote there."""

    def run(words, **variables):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
        environment = {"TERM": "xterm", "LANG": "C.UTF-8", **variables}
        written = b""
        with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
            os.close(theirs)
            with suppress(OSError):  # How Linux says that the other end has gone.
                while piece := os.read(ours, 65536):
                    written += piece
        os.close(ours)
        return written.decode().replace("\r\n", "\n")

    return run


@pytest.fixture
def responses(tmp_path, monkeypatch):
    """A small responses table from elsewhere, in the working directory."""
    monkeypatch.chdir(tmp_path)
    rows = {"person": ["a", "a", "b"], "item": ["q1", "q2", "q1"], "time": [1.5, 2.0, None]}
    pl.DataFrame(rows).with_columns(position=pl.Series([1, 2, 1])).write_parquet("in.parquet")
    return tmp_path / "in.parquet"
