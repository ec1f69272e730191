"""Ranking fits by how well they predict persons who were left out."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.tables.kinds.fits import COMPARISON, LOO, MOST_PARETO_K
from respcli.tables.result import Result
from respcli.tables.table import Table, read_table
from respcli.wording import count

log = logging.getLogger(__name__)

Given = Result | Table | str | Path


def compare_fits(fits: Mapping[str, Given] | Sequence[Given]) -> pl.DataFrame:
    """Return each model's ``elpd`` and its ``difference`` from the best, with standard errors.

    Give fits made with ``loo=True``, or files of `--loo-out`: in a list, or a dict by name.
    """
    if not isinstance(fits, Mapping | list | tuple) or len(fits) < 2:
        raise InputError("there is nothing to compare. Give two or more fits.")
    names = [*fits] if isinstance(fits, Mapping) else model_names(fits)
    given = fits.values() if isinstance(fits, Mapping) else fits
    tables = dict(zip(names, map(_left_out, names, given), strict=True))
    best = max(tables, key=lambda name: tables[name].frame["elpd"].sum())
    reference, rows = tables[best].frame.sort("person"), []
    for name, table in tables.items():
        frame = table.frame.sort("person")
        same = table.info["outcomes"] == tables[best].info["outcomes"]
        if not same or not frame["person"].equals(reference["person"]):
            raise InputError(
                f"{name} and {best} were fitted to different rows or outcomes "
                f"({frame['rows'].sum():,} and {reference['rows'].sum():,} responses). Fit both "
                "to one table, and drop the rows that either leaves out with `ingest --where`."
            )
        elpd = frame["elpd"].to_numpy()
        both = np.array([elpd, elpd - reference["elpd"].to_numpy()])
        error, difference_error = both.std(axis=1, ddof=1) * np.sqrt(len(elpd))
        doubtful = unreliable(name, frame)
        rows.append((str(name), *both.sum(axis=1), difference_error, error, doubtful))
    ranked = pl.DataFrame(rows, [*COMPARISON.columns], orient="row")
    return ranked.sort("elpd", descending=True, maintain_order=True)


def model_names(fits: Sequence[Given]) -> list[str]:
    """Name files by their stems and fits by their formulas; number them if a name repeats."""
    names = [
        Path(x).stem if isinstance(x, str | Path) else _left_out("a fit", x).info["formula"]
        for x in fits
    ]
    return names if len({*names}) == len(names) else [f"{n}: {x}" for n, x in enumerate(names, 1)]


def unreliable(name: str, left_out: pl.DataFrame) -> int:
    """Count the persons whose ``elpd`` cannot be trusted, and warn of them."""
    found = left_out.filter(pl.col("pareto_k") > MOST_PARETO_K).height
    if found:
        log.warning(
            "%s depends so much on %s that their elpd may be too high (Pareto k above %g).",
            *(name, count(found, "person"), MOST_PARETO_K),
        )
    return found


def _left_out(name: str, fit: Given) -> Table:
    table = read_table(fit) if isinstance(fit, str | Path) else fit
    found = table.tables.get(LOO.name) if isinstance(table, Result) else table
    if not isinstance(found, Table) or found.kind != LOO.name:
        raise InputError(f"{name} is not a table of --loo-out, nor a fit made with loo=True.")
    return found
