"""`calibrate-rt`: item values for scores and times, from an early sample."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from respcli.exam.audit.usable import usable
from respcli.exam.baseline import describe_baseline
from respcli.exam.calibration.fit import fit_joint_model
from respcli.exam.calibration.result import Calibration
from respcli.settings import DEFAULT_SEED
from respcli.tables.responses import present


def calibrate_rt(
    responses: pl.DataFrame,
    *,
    model: str | None = None,
    bank: pl.DataFrame | None = None,
    group: Sequence[str] = (),
    min_responses: int = 100,
    min_ess: int = 400,
    correct_at: float | None = None,
    sampler: str = "auto",
    seed: int = DEFAULT_SEED,
) -> Calibration:
    """Fit the joint model of scores and times, check it, and describe the baseline for `flag`.

    A table with only scores, or only times, gets that half of the model. ``bank`` has an ``item``
    column and any of the item values, which are held fixed. Each value of the ``group`` columns
    has its own mean ability and speed; by default each form has, and with "none" none has. Items
    with under ``min_responses`` responses stay in the fit but are not judged.
    """
    rows = usable(responses)
    fitted = fit_joint_model(
        rows, model, bank, group, min_responses, min_ess, correct_at, sampler, seed
    )
    if fitted.info["duplicate_records"]:
        assert fitted.persons is not None
        who = present(rows, "person", "assessment")
        rows = rows.join(fitted.persons, who, "semi", nulls_equal=True, maintain_order="left")
    # The fit has already said what became of partial scores.
    items, info = describe_baseline(rows, fitted.items, fitted.info | {"partial_share": None})
    return replace(fitted, items=items, info=info | fitted.info)
