"""Posterior draws in the shape that ArviZ reads."""

from typing import Any

import polars as pl

from respcli.errors import InputError
from respcli.tables.kinds import identified
from respcli.tables.kinds.fits import DRAWS
from respcli.tables.result import Result
from respcli.tables.table import Table


def to_arviz(draws: Table | Result, *, imputation: int | None = None) -> Any:
    """Return draws, or those of a fit or calibration, as an `xarray.Dataset`.

    Each parameter is a variable by chain and draw. The chains of all imputed copies stand side
    by side, which is right for summaries. Copies differ, so for R-hat choose one ``imputation``.
    """
    import xarray

    tables = draws.tables.values() if isinstance(draws, Result) else [draws]
    frames = [table.frame for table in tables if table and identified(table).kind == DRAWS.name]
    if len(frames) != 1 or frames[0].is_empty():
        raise InputError("this is not one table of draws. Give a fresh fit, or its draws.")
    frame = frames[0]
    if imputation is not None:
        if "imputation" not in frame.columns or imputation not in frame["imputation"]:
            raise InputError(f"the draws have no imputation {imputation}. Leave it out.")
        frame = frame.filter(pl.col("imputation") == imputation)
    *chain, draw = keys = [name for name in DRAWS.keys if name in frame.columns]
    # A copy that needed a longer run has more draws, and ArviZ needs chains of one length.
    length = frame.group_by(chain).len()["len"].min()
    frame = frame.sort(keys).filter(pl.int_range(pl.len()).over(chain) < length)
    shape = (frame.n_unique(chain), -1)
    variables = {
        values.name: (("chain", draw), values.to_numpy().reshape(shape))
        for values in frame.drop(keys)
    }
    # No DataTree: ArviZ 0.23, the last for Python 3.11, refuses one.
    posterior = xarray.Dataset(variables)
    numbers = {name: range(size) for name, size in posterior.sizes.items()}
    return posterior.assign_coords(numbers)
