"""Write the simulated exam fixtures, and print what was planted in the late one.

Run as ``python -m benchmarks.calibration_fixtures``.
"""

from pathlib import Path

import polars as pl

from respcli.simulate.candidates import SimulatedExam
from respcli.simulate.exam import simulate_exam

FIXTURES = Path(__file__).parent.parent / "fixtures"
PLANTED = ["preknowledge", "leaked", "ring", "rapid_guessing"]


def fixture_exam() -> SimulatedExam:
    """Return the exam behind the fixtures."""
    return simulate_exam(
        persons=250,
        late_persons=200,
        items=60,
        common_items=60,
        ability_shift=0.2,
        speed_shift=0.05,
        leak_persons=6,
        leak_items=8,
        time_factor=0.1,
        exposed_persons=0,
        ring=4,
        guessers=1,
    )


def as_exported(responses: pl.DataFrame) -> str:
    """Return the table as a test centre's CSV would hold it."""
    return responses.with_columns(pl.col("score").cast(pl.Int8)).write_csv()


def main() -> None:
    exam = fixture_exam()
    (FIXTURES / "exam_early.csv").write_text(as_exported(exam.early))
    (FIXTURES / "exam_late.csv").write_text(as_exported(exam.late))
    print(exam.truth.filter(pl.col("parameter").is_in(PLANTED)).write_csv(), end="")


if __name__ == "__main__":
    main()
