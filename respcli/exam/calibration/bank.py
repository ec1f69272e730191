"""Settling the item model, the score categories, and the values that a bank holds fixed."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.exam import scoring
from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.item_values import ItemValues
from respcli.exam.calibration.time_checks import rows_by_item
from respcli.exam.models.item_model import Curves, ItemModel, item_model
from respcli.exam.models.known import Groups, Known
from respcli.tables.ids import index_of
from respcli.tables.kinds.calibration import MOST_STEPS
from respcli.tables.responses import MAX_PARTIAL_SHARE
from respcli.wording import count, listing

log = logging.getLogger(__name__)

#: An item gives partial credit as a rule, and not by a stray regrade, from this many such scores.
REGULAR_PARTIALS = 10


class Design(NamedTuple):
    """The responses, scored for the model, with what is known of the items."""

    data: Sittings
    known: Known
    #: The bank, with a row for each item.
    bank: ItemValues
    #: As in `scoring` where scores are graded, and None where they are right or wrong.
    cuts: np.ndarray | None
    #: The share of scores that were partial and counted as wrong; None under --correct-at.
    partial_share: float | None


def design(
    data: Sittings,
    ids: pl.Series,
    model: str | None = None,
    bank: pl.DataFrame | None = None,
    correct_at: float | None = None,
    grouping: Callable[[Sittings], Groups] = Groups.one,
) -> Design:
    """Apply `calibrate_rt`'s options to responses in which only full credit is right."""
    values = _read(bank, ids)
    score = data.rows["score"].to_numpy() if data.scored.any() else np.full(len(data.item), np.nan)
    partial = scoring.is_partial(score) & (correct_at is None)
    chosen = item_model(model) if model else values.implied_model() or _usual(data, partial)
    cuts = scoring.one_cut(len(ids), correct_at)
    graded = chosen.partial_credit and correct_at is None
    if data.scored.any():
        curves = values.curves(chosen)
        if graded:
            cuts = _graded(data, score, values, curves)
        values.refuse(
            (curves.top > 1) & (not graded),
            "several steps, where --correct-at makes every item right or wrong",
            "Leave out one or the other.",
        )
    else:
        curves = values.curves(values.own_model() or chosen)
    wrong = partial & (cuts[data.item, 0] == 1)
    # Where an item's categories follow its own scores, the lowest may well be partial credit.
    imposed = ~np.isnan(curves.intercept)[data.item] if graded else True
    remedy = "Give the bank's items their steps" if graded else "Use --model gpcm"
    scoring.count_as_wrong(
        int((wrong & imposed).sum()),
        int(data.scored.sum()),
        f"{remedy}, or say from which score a response is right, such as --correct-at 0.8.",
    )
    data = _varied(data.cut_at(score, cuts))
    chosen = chosen if data.scored.any() else item_model("2pl")
    known = Known.of(data, chosen, values.times(), curves, grouping(data))
    share = None if correct_at else float(wrong.sum() / max(data.scored.sum(), 1))
    return Design(data, known, values, cuts if graded and known.scored else None, share)


def _read(bank: pl.DataFrame | None, ids: pl.Series) -> ItemValues:
    if bank is None:
        return ItemValues(ids.to_frame("item"), "the bank")
    values = ItemValues.read(bank, "the bank")
    listed = values.frame["item"]
    absent = int((index_of(listed, ids) < 0).sum())
    if absent == len(listed):
        raise InputError(
            f"no item of the bank ({listing(listed, 3)}) is in the responses "
            f"({listing(ids, 3)}). Write the ids the same way in both."
        )
    if absent:
        log.info("%s of the bank left out: no responses.", count(absent, "item"))
    return values.of_items(ids)


def _usual(data: Sittings, partial: np.ndarray) -> ItemModel:
    """Choose the 2PL, unless partial credit is usual on the test or on some item."""
    each, scores = data.by_item(partial), data.by_item(data.scored)
    regular = (each >= REGULAR_PARTIALS) & (each > MAX_PARTIAL_SHARE * scores)
    common = each.sum() > MAX_PARTIAL_SHARE * scores.sum()
    return item_model("gpcm" if common or regular.any() else "2pl")


def _graded(data: Sittings, score: np.ndarray, bank: ItemValues, curves: Curves) -> np.ndarray:
    """Return each item's cuts: the bank's, or else those that its scores call for."""
    settled = ~np.isnan(curves.intercept)
    given = bank.cuts(np.where(settled, curves.top, 0))
    bank.refuse(
        np.maximum(curves.top, scoring.top_category(given)) > MOST_STEPS,
        f"over {MOST_STEPS} steps",
        "Leave out such an item's values, and its scores are grouped into a few categories.",
    )
    cuts, (grouped, flat) = [], np.zeros((2, data.n_items), bool)
    for item, rows in enumerate(rows_by_item(data, data.scored)):
        own = given[item][np.isfinite(given[item])]
        if not len(own):
            own = scoring.cuts_for(score[rows], curves.top[item] if settled[item] else None)
            distinct = len(scoring.distinct_scores(score[rows]))
            grouped[item] = not settled[item] and distinct > scoring.MOST_CATEGORIES
            flat[item] = distinct == 1 and scoring.is_partial(score[rows]).sum() >= REGULAR_PARTIALS
        cuts.append(own)
    if flat.any():
        log.warning(
            "%s on which everyone has the same partial score, so that their score values mean "
            "nothing: %s.",
            count(int(flat.sum()), "item"),
            listing(bank.frame["item"].filter(flat)),
        )
    if grouped.any():
        log.info(
            "%s over %d different scores, grouped into no credit, full credit and %d equal bands "
            "between (see the cut_ columns): %s.",
            count(int(grouped.sum()), "item") + (" has" if grouped.sum() == 1 else " have"),
            scoring.MOST_CATEGORIES,
            scoring.BANDS - 2,
            listing(bank.frame["item"].filter(grouped)),
        )
    return scoring.stacked(cuts)


def _varied(data: Sittings) -> Sittings:
    """Drop the scores if they are all in one category."""
    category = data.category[data.scored]
    if not len(category):
        log.info("The table has no scores, so only the time model is fitted.")
    elif category.min() < category.max():
        if not data.timed.any():
            log.info("The table has no times, so only the model of scores is fitted.")
        return data
    elif data.timed.any():
        log.warning("every score counts the same, so only the time model is fitted.")
    else:
        raise InputError("every score counts the same, and there are no times. Check --correct-at.")
    return replace(data.only(timed=True, scored=False), top=np.ones_like(data.top))
