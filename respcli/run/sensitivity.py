"""Further fits that show whether a model's conclusions rest on its form or on a few items."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import polars as pl

from respcli.errors import ConvergenceError, InputError
from respcli.quiz.mixed.fit import Fit
from respcli.report.labels import with_assessment
from respcli.report.quiz.findings import IS_VERY_EASY, VERY_EASY
from respcli.report.quiz.fits import ITEM_EFFECTS, NO_CEILING, PAPER
from respcli.tables.table import Table
from respcli.wording import listing

#: A fit, or the reason that there is none.
Attempt = Fit | ConvergenceError | InputError
#: Names of the fits' tables.
OTHER_MODEL, WITHOUT_CEILING = "fit_other_model", "fit_without_ceiling"
#: Rows, over all imputed copies, that one further fit may take; it always takes one copy.
MAX_ROWS = 120_000
#: Enough effective draws to see on which side of 0 an interval ends.
_LEAST_ESS = 400


class Variants:
    """The fits that test one quiz's models: the paper's model, and one without easy items.

    When the main model is the paper's, the default one takes its place. ``items`` are those of
    `marks`, if there are scores.
    """

    def __init__(
        self, responses: pl.DataFrame, items: pl.DataFrame | None, paper: bool, min_ess: int
    ) -> None:
        self.notes: list[str] = []
        easy = []
        if items is not None:
            labelled = items.with_columns(item=with_assessment(items, "item"))
            labelled = labelled.filter(dropped=False, full_credit=False)
            easy = labelled.filter(IS_VERY_EASY)["item"].to_list()
        options: dict[str, Any] = {}
        if "imputation" in responses.columns:
            copies = responses["imputation"].unique().sort()
            kept = max(1, MAX_ROWS * len(copies) // responses.height)
            if kept < len(copies):
                responses = responses.filter(pl.col("imputation") <= copies[kept - 1])
                options["min_ess"] = min(min_ess, _LEAST_ESS)
                self.notes.append(
                    f"To save time in so large a class, these further fits use {kept} of the "
                    f"{len(copies)} imputed copies; their intervals may be a little narrow."
                )
        other = (
            (ITEM_EFFECTS, "the default") if paper else (PAPER, "no item effects, as in Liu et al.")
        )
        self.plans = {OTHER_MODEL: (*other, responses, options | {"paper": not paper})}
        if easy and len(easy) > labelled.height - 2:
            self.notes.append("Too few items are left to fit a model without the very easy ones.")
        elif easy:
            harder = responses.filter(~with_assessment(responses, "item").is_in(easy))
            self.plans[WITHOUT_CEILING] = (NO_CEILING, listing(easy), harder, options)
        elif items is not None:
            self.notes.append(
                f"No item is near the ceiling (easiness {VERY_EASY:.0%}) to leave out."
            )

    def fitters(
        self, fitter: Callable[..., Fit], own_formula: bool = False
    ) -> dict[str, Callable[[], Fit]]:
        """Return, by the name of its table, what makes each further fit of one model."""
        return {
            name: partial(fitter, responses, details=False, **options)
            for name, (_, _, responses, options) in self.plans.items()
            if not (own_formula and name == OTHER_MODEL)
        }

    def tables(self, attempts: Mapping[str, Attempt]) -> tuple[dict[str, Table], list[str]]:
        """Return the summary of each fit that could be made, and notes for the report."""
        tables, failures = {}, []
        for name, (label, about, _, _) in self.plans.items():
            if name not in attempts:
                failures.append(f"{label}: left out, because your formula's terms differ from it.")
            elif isinstance(outcome := attempts[name], Fit):
                info = outcome.info | {"variant": label, "about": about}
                tables[name] = Table(outcome.summary, f"{info['model']}_fit", info)
            else:
                # The paper's vague priors give no answer for a group that is all correct. The
                # remedy that follows the reason is about options that the user did not give.
                reason = str(outcome).partition(". ")[0].removesuffix(".")
                failures.append(f"{label}: left out, because {reason}.")
        return tables, failures + self.notes
