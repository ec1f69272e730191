"""Further fits that show whether a model's conclusions rest on its form or on a few items."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from respcli.errors import ConvergenceError, InputError
from respcli.quiz.mixed.fit import Fit
from respcli.report.labels import with_assessment
from respcli.report.quiz.findings import IS_VERY_EASY, VERY_EASY
from respcli.report.quiz.fits import ITEM_EFFECTS, NO_CEILING, PAPER
from respcli.tables.table import Table
from respcli.wording import listing

#: Names of the fits' tables.
OTHER_MODEL, WITHOUT_CEILING = "fit_other_model", "fit_without_ceiling"
#: Rows, over all imputed copies, that one further fit may take; it always takes one copy.
MAX_ROWS = 120_000
#: Enough effective draws to see on which side of 0 an interval ends.
_LEAST_ESS = 400


class Variant(NamedTuple):
    """A further fit: its ``label`` and ``about`` in the report, and the arguments that differ."""

    label: str
    about: str
    changes: dict[str, Any]

    def fitted(self, fit: Callable[..., Fit], options: dict[str, Any]) -> Table | str:
        """Return its summary, given the main fit's options, or a note on why there is none."""
        if "paper" in self.changes and options["formula"] is not None:
            return f"{self.label}: left out, because your formula's terms differ from it."
        try:
            made = fit(**options | self.changes, details=False)
        except (ConvergenceError, InputError) as error:
            # The paper's vague priors give no answer for a group that is all correct. The
            # remedy that follows the reason is about options that the user did not give.
            reason = str(error).partition(". ")[0].removesuffix(".")
            return f"{self.label}: left out, because {reason}."
        info = made.info | {"variant": self.label, "about": self.about}
        return Table(made.summary, made.main.kind, info)


def variants(
    responses: pl.DataFrame, items: pl.DataFrame | None, paper: bool, min_ess: int
) -> tuple[dict[str, Variant], list[str]]:
    """Return the paper's model and one without easy items, by their tables' names, and notes.

    When the main model is the paper's, the default one takes its place. ``items`` are those of
    `marks`, if there are scores.
    """
    notes = []
    copies = responses["imputation"].unique().sort() if "imputation" in responses.columns else [1]
    if (kept := max(1, MAX_ROWS * len(copies) // responses.height)) < len(copies):
        responses = responses.filter(pl.col("imputation") <= copies[kept - 1])
        min_ess = min(min_ess, _LEAST_ESS)
        notes.append(
            f"To save time in so large a class, these further fits use {kept} of the "
            f"{len(copies)} imputed copies; their intervals may be a little narrow."
        )
    shared = {"responses": responses, "min_ess": min_ess}
    other = (ITEM_EFFECTS, "the default") if paper else (PAPER, "no item effects, as in Liu et al.")
    plans = {OTHER_MODEL: Variant(*other, shared | {"paper": not paper})}
    if items is not None:
        items = items.with_columns(item=with_assessment(items, "item"))
        items = items.filter(dropped=False, full_credit=False)
        if not (easy := items.filter(IS_VERY_EASY)["item"].to_list()):
            notes.append(f"No item is near the ceiling (easiness {VERY_EASY:.0%}) to leave out.")
        elif len(easy) > items.height - 2:
            notes.append("Too few items are left to fit a model without the very easy ones.")
        else:
            harder = {"responses": responses.remove(with_assessment(responses, "item").is_in(easy))}
            plans[WITHOUT_CEILING] = Variant(NO_CEILING, listing(easy), shared | harder)
    return plans, notes
