import re
import shutil

import polars as pl
import pytest

from respcli.errors import ConvergenceError, InputError
from respcli.quiz.marks import marks
from respcli.quiz.mixed.fit import Fit, fit_time
from respcli.run import sensitivity
from respcli.run.quiz import run_quiz
from respcli.simulate.quiz import simulate_quiz
from respcli.tables.table import Table, from_parquet, to_parquet


@pytest.fixture(scope="module")
def quiz():
    """A simulated quiz in which everyone gets Q03 right."""
    ceiling = pl.when(item="Q03").then(1.0).otherwise("score")
    return simulate_quiz()[0].with_columns(score=ceiling)


@pytest.fixture(scope="module")
def folder(respcli, quiz, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quiz") / "results"
    options = ["-m", 2, "--covariate", "study_time", "--by", "strategy", "-o", folder]
    done = respcli("run", "quiz", *options, stdin=to_parquet(Table(quiz)))
    assert done.stdout == b"" and "R-hat" not in done.stderr
    return folder


def read(folder, name):
    return from_parquet((folder / f"{name}.parquet").read_bytes(), name)


def test_every_stage_is_written_with_the_options_given(folder):
    parts = ("fit", "draws", "effects", "fit_other_model", "fit_without_ceiling")
    names = {f"{family}_{part}" for family in ("time", "score") for part in parts}
    assert {path.stem for path in folder.glob("[!.]*")} == names | {
        "responses",
        "report",
        "marks",
        "item_marks",
        "option_marks",
        "contacts",
    }
    assert read(folder, "responses").frame["imputation"].max() == 2
    assert read(folder, "score_fit").steps[-1]["options"]["covariate"] == ["study_time"]
    assert "sd(item)" not in read(folder, "score_fit_other_model").frame["term"]
    assert read(folder, "score_fit_without_ceiling").info["rows"] == 170 * 13


def test_a_run_gives_what_the_stage_gives(folder):
    alone = fit_time(read(folder, "responses").frame, covariates=["study_time"])
    assert alone.summary.equals(read(folder, "time_fit").frame)


def test_report_makes_the_same_page_from_the_folder(respcli, folder):
    page = (folder / "report.html").read_bytes()
    tables = sorted(folder.glob("*.parquet"), reverse=True)
    assert respcli("report", *tables, "--by", "strategy").stdout == page
    for part in (
        "Twice the time on Recall items",
        "Without very easy items (Q03)",
        "Paper&#39;s model (no item effects",
        "Bands are 95% intervals",
        "56 times (2.4% of responses",
        "Posterior predictive checks",
    ):
        assert part in page.decode()


def test_skipped_stages_leave_a_note_and_no_stale_table(respcli, folder, quiz, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    bare = quiz.select("item", person=pl.format("[bold]{}", "person"), score=1.0)

    options = ["-o", tmp_path, "--figures", tmp_path / "figures"]
    done = respcli("run", "quiz", *options, stdin=to_parquet(Table(bare)))

    assert {path.name for path in tmp_path.rglob("[!.]*.*")} == {
        *("report.html", "responses.parquet", "easiness.svg", "easiness.png"),
        *("marks.xlsx", "marks.parquet", "item_marks.parquet", "contacts.parquet"),
        *("marks-histogram.svg", "marks-histogram.png"),
    }
    for note in ("the table has no times", "the scores do not vary"):
        assert note in done.stderr and note in (tmp_path / "report.html").read_text()


def test_a_plain_grades_download_leads_to_contacts_the_gradebook_and_pages(
    respcli, fixtures, tmp_path
):
    book = tmp_path / "gradebook.csv"
    book.write_text(
        (fixtures / "moodle/gradebook.csv").read_text().replace("Student,33", "=1+1,33")
    )
    grades = respcli("ingest", fixtures / "moodle/grades.csv", "--attempt", "best").stdout
    options = ["--gradebook", book, "--gradebook-out", "import.csv", "--feedback", "pages"]
    options += ["--no-sensitivity", "--person", "s02@example.org", "--title", "Week one"]
    options += ["--time-formula", "log_time ~ 1", "--score-formula", "score ~ (1 | person)"]

    done = respcli("run", "quiz", *options, "-o", "results", stdin=grades, cwd=tmp_path)

    assert len(done.stderr.splitlines()) <= 8 and not re.search("rod|R-hat|diverg", done.stderr)
    assert "To contact: 10 students, of whom 2 did not submit." in done.stderr
    assert (tmp_path / "import.csv").read_bytes() == book.read_bytes()
    assert len(list(tmp_path.glob("pages/*.html"))) == 38
    results = tmp_path / "results"
    sheets = pl.read_excel(results / "marks.xlsx", sheet_id=0)
    assert sheets["Contacts"]["Name", "Reason"].rows()[:2] == [
        ("Student 21", "began the quiz, but never submitted"),
        ("=1+1 33", "never began the quiz"),
    ]
    assert sheets["Contacts"]["Reason"].equals(read(results, "contacts").frame["reason"])
    assert sheets["Marks"]["Name"][0] == "Student 01"
    page = (results / "report.html").read_text()
    assert "Week one" in page and "s33@example.org" in page and "Student 01" not in page
    assert "sd(item)" not in read(results, "score_fit").frame["term"]
    assert not (results / "score_fit_other_model.parquet").exists()


def test_a_wrong_option_stops_the_run_and_writes_nothing(respcli, quiz, tmp_path):
    options = ["--by", "[bold]", "-o", tmp_path / "results"]
    done = respcli("run", "quiz", *options, stdin=to_parquet(Table(quiz)), code=2)
    assert done.stderr.startswith('error: --by "[bold]" is not a column')
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "options",
    [
        {"correct_at": 80},
        {"score_formula": "score ~ absent"},
        {"categorical": ["strategy=absent"]},
        {"min_ess": 0},
        {"drop_items": ["absent"]},
    ],
)
def test_a_wrong_option_is_refused_before_any_slow_stage(quiz, monkeypatch, options):
    monkeypatch.setattr("respcli.run.quiz.impute", lambda *_, **__: pytest.fail("it imputed"))
    with pytest.raises(InputError):
        run_quiz(quiz, **options)


def test_the_models_see_regraded_scores_and_blooms_older_labels(quiz):
    older = {"Recall": "Knowledge", "Understand": "Comprehension", "Apply": "Application"}
    renamed = quiz.drop("time").with_columns(pl.col("cognitive_level").replace(older))

    results = run_quiz(renamed, drop_items=["Q03"], sensitivity=False)

    fit = results.tables["score_fit"].info
    assert (fit["rows"], fit["references"]["cognitive_level"]) == (170 * 13, "Knowledge")
    page = results.report(by=["rod_level"]).html()
    assert "Application vs Knowledge items" in page and "The quiz was regraded" in page


def test_earlier_imputations_are_kept(folder):
    imputed = read(folder, "responses").frame.filter(person="s001")
    assert run_quiz(imputed).tables["responses"].frame.equals(imputed)


def fitter(responses, paper=False, **options):
    if paper:
        raise ConvergenceError("it drifted. Give more draws.")
    return Fit(responses, responses, responses, {"model": "score"})


def test_further_fits_take_fewer_copies_of_a_large_class_and_may_fail(folder, monkeypatch):
    monkeypatch.setattr(sensitivity, "MAX_ROWS", 3000)
    responses, items = read(folder, "responses").frame, read(folder, "item_marks").frame

    plans, notes = sensitivity.variants(responses, items, False, 1000)

    paper, harder = (each.fitted(fitter, {"formula": None}) for each in plans.values())
    assert harder.frame.height == 170 * 13 and paper.endswith("because it drifted.")
    assert "1 of the 2 imputed copies" in notes[0]


def test_no_fit_is_tried_without_the_easy_items_if_all_are_easy(quiz):
    easy = quiz.with_columns(score=1.0)
    plans, notes = sensitivity.variants(easy, marks(easy).items, False, 1000)
    assert list(plans) == ["fit_other_model"] and "Too few items" in notes[0]


def test_a_formula_of_ones_own_is_not_set_against_the_papers_model(quiz):
    plans, _ = sensitivity.variants(quiz, marks(quiz).items, False, 1000)
    paper, harder = (each.fitted(fitter, {"formula": "score ~ 1"}) for each in plans.values())
    assert "your formula" in paper and harder.kind == "score_fit"
