"""Every stage of an exam: calibration, then flags."""

from inspect import signature
from typing import Any

import polars as pl

from respcli.exam.calibrate import calibrate_rt
from respcli.exam.flag import flag
from respcli.exam.options import check_options, check_responses
from respcli.run.results import Results
from respcli.tables.table import Table


def run_exam(late: pl.DataFrame, baseline: pl.DataFrame | None = None, **options: Any) -> Results:
    """Calibrate on ``baseline``, or else on ``late`` itself, and flag ``late``.

    Each of the ``options`` goes to ``calibrate_rt`` or to ``flag``, whichever takes it.
    """
    calibrating, flagging = (
        {name: options[name] for name in signature(stage).parameters if name in options}
        for stage in (calibrate_rt, flag)
    )
    if unknown := sorted({*options} - {*calibrating, *flagging}):
        raise TypeError(f"run_exam() got an unexpected keyword argument {unknown[0]!r}")
    # Calibration can take minutes, so what would stop `flag` is looked for first.
    check_options(
        **{n: options[n] for n in ("method", "threshold", "fdr", "pass_mark") if n in options}
    )
    if late.height:
        groups = [
            each for name in ("by", "fairness", "condition") for each in options.get(name, ())
        ]
        check_responses(late, options.get("method", "combined"), groups)
    calibration = calibrate_rt(late if baseline is None else baseline, **calibrating)
    flags = flag(late, calibration, **flagging)
    early = None if baseline is None else Table(baseline, "responses")
    return Results(calibration.tables | flags.tables, early, flags.any_flagged)
