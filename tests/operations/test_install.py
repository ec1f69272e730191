"""The package works once it has left the checkout."""

import shutil
import subprocess

import pytest

PIPELINES = """
respcli simulate quiz --persons 60 --items 8 \\
  | respcli run quiz -m 2 --no-sensitivity -o quiz --figures figures
respcli simulate exam --persons 160 --late-persons 60 --items 30 -o early --late-out late
respcli run exam late --baseline early --min-ess 100 -o exam
respcli show exam/persons.parquet --format csv > persons.csv
python -c 'import respcli; print(respcli.__file__)'
"""


@pytest.fixture(scope="module")
def wheel(root, shell, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    shell(f"python -m hatchling build --target wheel --directory {folder}", root)
    (built,) = folder.glob("*.whl")
    return built


def assert_both_reports(folder, done):
    assert done.stdout.startswith(str(folder))
    assert len((folder / "persons.csv").read_text().splitlines()) == 61
    assert list((folder / "figures").glob("*.png"))
    for name in ("quiz", "exam"):
        assert "</html>" in (folder / name / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def watched_run(wheel, shell, tmp_path_factory):
    """Both pipelines from the unpacked wheel, under strace where that works."""
    folder = tmp_path_factory.mktemp("outside")
    shutil.unpack_archive(wheel, folder / "site", "zip")
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=socket,execve", "-o", "calls"]
    if not shutil.which("strace") or subprocess.run([*strace, "true"], cwd=folder).returncode:
        strace = []
    return folder, shell(PIPELINES, folder, prefix=strace, PYTHONPATH=str(folder / "site"))


def test_the_wheel_holds_all_that_both_pipelines_need(watched_run):
    assert_both_reports(*watched_run)


def test_no_stage_opens_a_network_socket(watched_run):
    calls = watched_run[0] / "calls"
    if not calls.exists() or "respcli" not in calls.read_text():
        pytest.skip("strace cannot watch programs here")
    assert "AF_INET" not in calls.read_text()


@pytest.mark.install
@pytest.mark.parametrize("python", ["python3.11", "python3.13"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_installation_runs_both_pipelines(python, source, wheel, root, shell, tmp_path):
    package = wheel if source == "wheel" else f"git+{root.as_uri()}"
    shell(f"{python} -m venv venv && venv/bin/pip install --quiet '{package}'", tmp_path)
    programs = tmp_path / "venv" / "bin"
    done = shell(PIPELINES, tmp_path, programs=programs, XDG_CACHE_HOME=str(tmp_path / "cache"))
    assert_both_reports(tmp_path, done)
    shutil.rmtree(tmp_path / "venv")
