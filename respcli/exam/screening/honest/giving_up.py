"""Answers that strangers share by giving up alike: one option throughout, or a code for blank."""

import numpy as np
import polars as pl
from scipy.special import bdtrc

from respcli.exam.audit.sittings import Sittings
from respcli.exam.screening.honest.answer_options import Codings

#: One option, or wrong, this many times running is not an attempt at the items.
STRAIGHT_RUN = 8
#: A label is someone's habit if it is this share of their wrong answers, and so at this level.
HABIT_SHARE, HABIT_P = 0.5, 1e-3
#: A label that is given to this many items, and right for none, stands for no answer.
BLANK_ITEMS = 3


def attempted(data: Sittings, codings: Codings) -> np.ndarray:
    """Mark the scored responses that show the person's own view of the item."""
    labels = codings.labels["answer"].rank("dense").to_numpy().astype(np.intp)
    known = codings.answer >= 0
    # Label 0 is an unknown answer. Unknown wrong ones run together; unknown right ones never do.
    label = np.append(labels, 0)[codings.answer]
    wrong = data.scored & ~data.correct
    changes = (np.diff(label, prepend=-1) != 0) | (np.diff(data.person, prepend=-1) != 0)
    run = np.cumsum(changes | ~(known | wrong))
    straight = np.bincount(run)[run] >= STRAIGHT_RUN
    # Where the key itself runs straight, so do most candidates.
    straight &= (data.by_item(straight & data.correct) <= data.by_item(data.scored) / 20)[data.item]
    if not known.any():
        return data.scored & ~straight

    blank = (np.bincount(labels) >= BLANK_ITEMS) & (
        np.bincount(label, data.correct, labels.max() + 1) == 0
    )
    return (
        data.scored & ~straight & ~(known & (blank[label] | _habitual(data, label, wrong & known)))
    )


def _habitual(data: Sittings, label: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Mark the responses with a label that their person gives far more often than others do."""
    chosen = pl.DataFrame({"person": data.person[wrong], "label": label[wrong]})
    person, favourite, count = chosen.group_by("person", "label").len().to_numpy().astype(np.intp).T
    total = data.by_person(wrong).astype(np.intp)[person]
    usual = np.bincount(label[wrong])[favourite] / max(wrong.sum(), 1)
    habit = (count > HABIT_SHARE * total) & (bdtrc(count - 1, total, usual) < HABIT_P)
    own = np.full(data.n_persons, -1)
    own[person[habit]] = favourite[habit]
    return label == data.spread(own)
