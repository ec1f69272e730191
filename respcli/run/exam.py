"""Every stage of an exam: calibration, then flags."""

import logging
from inspect import signature
from typing import Any

import polars as pl

from respcli.exam.calibration.calibrate import calibrate_rt
from respcli.exam.screening.flag import flag
from respcli.exam.screening.inputs import check_options
from respcli.run.results import Results
from respcli.tables.responses import require, require_groups
from respcli.tables.table import Table

log = logging.getLogger(__name__)

NO_BASELINE = (
    "There is no separate baseline: the items were calibrated on the candidates examined. An item "
    "that most of them knew would look merely easy and quick."
)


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
    check_options(**{n: options[n] for n in ("method", "threshold", "fdr") if n in options})
    if late.height:
        require(late, "person", "item", "time")
        require_groups(late, options.get("by", ()))
    calibration = calibrate_rt(late if baseline is None else baseline, **calibrating)
    flags = flag(late, calibration, **flagging)
    info = flags.info
    if baseline is None:
        log.info(NO_BASELINE)
        info = info | {"notes": [*info["notes"], NO_BASELINE]}
    assert calibration.persons is not None and calibration.draws is not None
    tables = {
        "calibration": Table(calibration.items, "calibration", calibration.info),
        "calibration_persons": Table(calibration.persons, "calibration_persons"),
        "calibration_draws": Table(calibration.draws, "draws"),
        "persons": Table(flags.persons, "persons", info),
        "items": Table(flags.items, "items", info),
        "residuals": Table(flags.residuals, "residuals", info),
        "pairs": Table(flags.pairs, "pairs", info),
        "groups": Table(flags.groups, "groups", info) if options.get("by") else None,
    }
    early = None if baseline is None else Table(baseline, "responses")
    return Results(tables, early, flags.any_flagged)
