import polars as pl
import pytest

from benchmarks.quiz_reference import REFERENCES, compared
from respcli.errors import InputError
from respcli.ingest.pipeline import ingest
from respcli.quiz.imputation.impute import impute
from respcli.quiz.mixed.fit import fit_score, fit_time
from respcli.quiz.rod import add_rod


@pytest.mark.parametrize("name", REFERENCES)
def test_other_programs_results_are_matched_within_half_an_sd(shared, name):
    fit, reference = REFERENCES[name]
    table = compared(fit(), reference)
    assert (table["distance"].abs() < 0.5).all(ignore_nulls=False), table


@pytest.mark.study
def test_the_cmu_event_log_goes_through_every_stage(shared):
    events = ingest(
        shared / "data" / "cmu_midterm_events.tsv",
        format="events",
        names=["timestamp", "person", "item", "score"],
        time_unit="ms",
        items=shared / "data" / "cmu_midterm_items.csv",
    )
    with pytest.raises(InputError, match="--cutoff"):
        impute(events)
    copies = impute(add_rod(events), cutoff="60m", m=2)
    assert copies.select(pl.col("time").max()).item() <= 3600
    for fit in (fit_time(copies), fit_score(copies, correct_at=0.8), fit_score(copies)):
        assert fit.info["persons"] > 1550
        assert fit.summary["r_hat"].max() <= 1.01
        assert fit.summary["ess_bulk"].min() >= 1000
