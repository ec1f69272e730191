"""Every stage of an exam: calibration, then flags."""

import logging
from collections.abc import Sequence
from typing import Literal

import polars as pl

from respcli.exam.calibration.calibrate import calibrate_rt
from respcli.exam.flag import flag
from respcli.report.inputs import require_groups
from respcli.run.results import Results
from respcli.settings import DEFAULT_SEED
from respcli.tables.responses import require
from respcli.tables.table import Table

log = logging.getLogger(__name__)

NO_BASELINE = (
    "There is no separate baseline: the items were calibrated on the candidates examined. An item "
    "that most of them knew would look merely easy and quick."
)


def run_exam(
    late: pl.DataFrame,
    baseline: pl.DataFrame | None = None,
    *,
    model: Literal["2pl", "rasch"] = "2pl",
    bank: pl.DataFrame | None = None,
    min_responses: int = 100,
    min_ess: int = 400,
    correct_at: float | None = None,
    seed: int = DEFAULT_SEED,
    history: Sequence[pl.DataFrame] = (),
    method: Literal["combined", "paper"] = "combined",
    threshold: float = 1.96,
    fdr: float = 0.05,
    compromised: pl.DataFrame | Sequence[str] | None = None,
    by: Sequence[str] = (),
    window: int = 0,
) -> Results:
    """Calibrate on ``baseline``, or else on ``late`` itself, and flag ``late``.

    The options are those of ``calibrate_rt`` and ``flag``.
    """
    # Calibration can take minutes, so what would stop `flag` is looked for first.
    if late.height:
        require(late, "person", "item", "time")
        require_groups(late, by)
    calibration = calibrate_rt(
        late if baseline is None else baseline,
        model=model,
        bank=bank,
        min_responses=min_responses,
        min_ess=min_ess,
        correct_at=correct_at,
        seed=seed,
    )
    flags = flag(
        late,
        calibration,
        history=history,
        method=method,
        threshold=threshold,
        fdr=fdr,
        compromised=compromised,
        by=by,
        window=window,
    )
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
        "groups": Table(flags.groups, "groups", info) if by else None,
    }
    early = None if baseline is None else Table(baseline, "responses")
    return Results(tables, early, flags.any_flagged)
