"""Partial credit as a few ordered categories."""

import numpy as np

from respcli.tables.kinds.fits import ScoreCategory
from respcli.wording import count, listing

#: Up to this many distinct scores each are a category. More would add thresholds, not knowledge.
MOST_CATEGORIES = 7
#: Of many distinct scores, no credit and full credit stand alone if each has this share of all.
_OWN_SHARE = 0.05
#: The scores between them are cut into this many groups of about equal size.
_MIDDLE_GROUPS = 3
#: An item is right-or-wrong if chance would leave it without partial scores this seldom.
_BY_CHANCE = 0.001
#: Shares are quotients of points, so one score can arrive as several numbers.
_DECIMALS = 6


def categorise(
    scores: np.ndarray, item: np.ndarray, first: slice, notes: list[str]
) -> tuple[np.ndarray, list[ScoreCategory]]:
    """Return each score's category from 0, and what the categories hold in the ``first`` copy.

    A wrong answer to a right-or-wrong item could not have earned partial credit, so it shows only
    that the top category was missed. Its code is one past the top.
    """
    scores = scores.round(_DECIMALS)
    own, own_item = scores[first], item[first]
    starts = np.unique(own)
    distinct = len(starts)
    if distinct > MOST_CATEGORIES:
        starts = _group_starts(own)
    two_valued = _two_valued(own, own_item, int(item.max()) + 1)
    # If only right-or-wrong items have zeros, nothing places a threshold between 0 and the next.
    if len(starts) > 2 and two_valued[own_item[own < starts[1]]].all():
        starts = np.delete(starts, 1)
    codes = np.maximum(np.searchsorted(starts, scores, "right") - 1, 0)
    members = [own[codes[first] == code] for code in range(len(starts))]
    described = [
        ScoreCategory(float(x.min()), float(x.max()), float(x.mean()), len(x) / len(own))
        for x in members
    ]
    spans = (" to ".join(dict.fromkeys([f"{c.lowest:.3g}", f"{c.highest:.3g}"])) for c in described)
    grouped = f", grouped from {distinct:,} distinct scores" if distinct > len(starts) else ""
    notes.append(
        f"Partial credit is modelled as {len(starts)} ordered categories{grouped}: "
        f"{listing(spans, MOST_CATEGORIES)}."
    )
    if two_valued.any() and len(starts) > 2:
        codes[two_valued[item] & (scores == 0)] = len(starts)
        notes.append(
            f"For {count(int(two_valued.sum()), 'item')} with no partial score, only the chance "
            "of the top category is modelled."
        )
    return codes.astype(float), described


def _two_valued(scores: np.ndarray, item: np.ndarray, items: int) -> np.ndarray:
    """Mark the items with no partial score, among more wrong answers than chance explains."""
    partial = np.bincount(item, (scores > 0) & (scores < 1), items)
    wrong = np.bincount(item, scores == 0, items)
    wrong_share = wrong.sum() / (wrong.sum() + partial.sum())
    return (partial == 0) & (wrong_share**wrong < _BY_CHANCE)


def _group_starts(scores: np.ndarray) -> np.ndarray:
    """Return the lowest score of each group. Equal scores stay together."""
    ends = [end for end in (0.0, 1.0) if np.mean(scores == end) >= _OWN_SHARE]
    values, counts = np.unique(scores[~np.isin(scores, ends)], return_counts=True)
    middle = (counts.cumsum() - counts / 2) / counts.sum()
    firsts = np.unique((_MIDDLE_GROUPS * middle).astype(int), return_index=True)[1]
    return np.sort(np.concatenate([ends, values[firsts]]))
