import polars as pl
import pytest

from respcli.cli.paths import folder_files
from respcli.errors import InputError
from respcli.run.exam import run_exam
from respcli.simulate.exam import simulate_exam
from respcli.tables.table import Table, to_parquet


@pytest.fixture(scope="module")
def exam():
    return simulate_exam(persons=300, late_persons=300, items=40, common_items=40)


def test_a_flag_fails_the_run_after_everything_is_written(respcli, exam, tmp_path):
    early, folder = tmp_path / "early.parquet", tmp_path / "results"
    early.write_bytes(to_parquet(Table(exam.early)))
    options = ["--baseline", early, "--by", "centre", "--fail-on-flag", "-o", folder]
    options += ["--dossiers", tmp_path / "dossiers"]

    respcli("run", "exam", *options, stdin=to_parquet(Table(exam.late)), code=4)

    assert {path.name for path in folder.glob("[!.]*")} == set(folder_files("run exam"))
    assert pl.read_parquet(folder / "calibration_persons.parquet")["person"][0] == "e0001"
    page = (folder / "report.html").read_text()
    flagged = pl.read_parquet(folder / "persons.parquet").filter("flagged")["person"]
    assert len(flagged) and all(f"Candidate {person}" in page for person in flagged)
    assert "Baseline (n = " in page and "Examined (n = " in page
    dossiers = {path.name for path in (tmp_path / "dossiers").glob("*.html")}
    assert dossiers == {f"candidate-{person}.html" for person in flagged}
    # The baseline is recognised among the files by its digest.
    again = folder / "again.html"
    respcli("report", early, *folder.glob("*.parquet"), "-o", again, *options[-2:])
    assert again.read_text() == page and 'href="../dossiers/candidate-' in page


def test_without_a_baseline_the_one_table_serves_and_the_report_says_so(exam):
    results = run_exam(exam.late)
    assert results.any_flagged and results.tables["groups"] is None
    assert results.tables["calibration_persons"].frame["person"][0] == "l0001"
    assert "no separate baseline" in results.report().html()


def test_a_late_table_that_flag_cannot_use_is_refused_before_calibrating(exam):
    uncalibratable = exam.early[:0]
    with pytest.raises(InputError, match='no "time" column'):
        run_exam(exam.late.drop("time", "score"), uncalibratable)
    with pytest.raises(InputError, match='--by "school"'):
        run_exam(exam.late, uncalibratable, by=["school"])
    with pytest.raises(TypeError, match="fdrr"):
        run_exam(exam.late, uncalibratable, fdrr=0.1)
