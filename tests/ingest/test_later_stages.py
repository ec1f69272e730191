"""An export with everything that has broken other tools, taken through every later stage."""

import polars as pl
import pytest

from respcli.exam.calibrate import calibrate_rt
from respcli.exam.flag import flag
from respcli.ingest.pipeline import ingest
from respcli.quiz.imputation.impute import impute
from respcli.quiz.mixed.fit import fit_score, fit_time
from respcli.quiz.rod import add_rod
from tests.ingest import awkward
from tests.ingest.awkward import HOURS, TWIN


@pytest.fixture(scope="module")
def responses(tmp_path_factory):
    path = tmp_path_factory.mktemp("awkward") / "export.csv"
    path.write_text(awkward.as_csv(awkward.responses()))
    return ingest(path)


@pytest.fixture(scope="module")
def imputed(responses):
    return impute(add_rod(responses), m=2)


def test_every_row_and_column_arrives(responses):
    written = awkward.responses().rename({"Response\ntime": "time"})
    assert responses.select(written.columns).rows() == written.rows()
    assert responses["school"].n_unique() == 500


def test_cumulative_retries_give_the_same_table(responses, read):
    some = pl.col("person") < "s030"
    measured = responses.filter(some).select("person", "item", "score", "time", "order")
    statements = read(awkward.as_statements(awkward.responses().filter(some)))
    assert statements.select(measured.columns).equals(measured.sort("person", "item"))


def test_rod_and_impute(responses, imputed):
    assert (imputed["rod"] == 0).mean() == 0.75
    assert imputed.height == 2 * responses.height
    assert imputed["time"].max() <= 1200


@pytest.mark.parametrize("fit", [fit_time, fit_score])
def test_the_fits_keep_one_twin_and_find_no_effect(imputed, fit):
    terms = fit(imputed, covariates=[HOURS, TWIN], min_ess=200).summary
    hours = terms.filter(pl.col("term").is_in([HOURS, TWIN]))
    assert abs(hours["mean"].item()) < 4 * hours["sd"].item()


@pytest.mark.study
def test_calibration_and_flags(responses):
    calibration = calibrate_rt(responses, model="rasch", min_responses=30, min_ess=100)
    flags = flag(responses, calibration, by=["school"])
    assert flags.persons.height == flags.items.height == 600
    assert flags.groups.height == 500
    assert not flags.persons["flagged"].any()
