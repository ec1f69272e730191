import logging
from pathlib import Path

import pytest

from respcli.ingest import choices
from respcli.ingest.pipeline import ingest


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def write(tmp_path):
    def write(contents, name="input.csv"):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write


@pytest.fixture
def read(write):
    """Ingest a file with the given contents."""
    return lambda contents, **options: ingest(write(contents), **options)


@pytest.fixture
def said(caplog, monkeypatch):
    """Return everything that has been logged so far."""
    monkeypatch.setattr(logging.getLogger("respcli"), "propagate", True)
    caplog.set_level(logging.INFO, "respcli")
    return lambda: caplog.text


@pytest.fixture
def chosen():
    """The choices that would be stored with the table."""
    made = []
    with choices.passed_to(made.append):
        yield made
