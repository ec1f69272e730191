"""Real data reach a report; the fits are tested with their stages."""

from respcli.ingest.pipeline import ingest
from respcli.report.page import build_report


def test_the_midterm_log_gives_every_figure_in_a_small_page(shared):
    responses = ingest(
        shared / "data/cmu_midterm_events.tsv",
        format="events",
        names=["timestamp", "person", "item", "score"],
        time_unit="ms",
        items=shared / "data/cmu_midterm_items.csv",
    )
    report = build_report([responses])
    assert report.subtitle.startswith("1,609 students · 154 items")
    assert len(report.figures) == 7
    assert len(report.html().encode()) < 10e6
