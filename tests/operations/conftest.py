import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def shell():
    """Run a script in a folder with `respcli` on the PATH, and insist that it succeeds."""

    def run(script, folder, prefix=(), programs=Path(sys.executable).parent, **variables):
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            [*prefix, "sh", "-ec", script],
            cwd=folder,
            env={**os.environ, "PATH": path, "RESPCLI_TRACEBACK": "1", **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run
