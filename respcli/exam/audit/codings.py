"""What each answer shows: which option it is in the person's own coding, or only a habit.

Versions of a form may rotate their options, and centres may label them differently. The answers
that were scored right reveal a person's coding, so persons are sorted into codings by them, and
options are compared within a coding only.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import bdtrc

from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import FEWEST, NOTABLE, VERY_RARE
from respcli.tables.ids import index_of
from respcli.tables.responses import present

MOST_CODINGS = 12
TALLY = pl.Schema({"index": pl.Int64, "answer": pl.String, "count": pl.Int64})
#: The share of right answers that may differ from a coding's keys while those are being found.
_ROUGH_MISMATCH = 0.3
#: One option, or wrong, this many times running is not an attempt at the items.
STRAIGHT_RUN = 8


@dataclass(frozen=True)
class Codings:
    """Each response's answer as a number (-1 if none), and each person's coding (-1 if unknown).

    Answer numbers run through the items in order: ``labels`` gives each one's ``index`` (its item)
    and ``answer``. ``keys`` has the right one for each coding and item, or -1 if there is no single
    one. Coding 0 is the most common.
    """

    answer: np.ndarray
    labels: pl.DataFrame
    coding: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(cls, data: Sittings) -> "Codings":
        answer, labels = _numbered(data)
        item_of = labels["index"].to_numpy()
        right = data.correct & (answer >= 0)
        person, item, given = data.person[right], data.item[right], answer[right]
        free = np.bincount(person, minlength=data.n_persons) > 0

        def commonest(members: np.ndarray, least: float = 0.0) -> np.ndarray:
            counts = np.bincount(given[members[person]], minlength=len(item_of))
            enough = counts > least * np.bincount(item_of, counts, data.n_items)[item_of]
            order = np.flatnonzero(enough)[np.argsort(counts[enough], kind="stable")]
            key = np.full(data.n_items, -1)
            key[item_of[order]] = order
            return key

        def agreeing(key: np.ndarray, mismatch: float) -> np.ndarray:
            """Count each free person's right answers that are the key's; 0 if too many are not."""
            same = np.bincount(person, key[item] == given, data.n_persons)
            keyed = np.bincount(person, key[item] >= 0, data.n_persons)
            return same * free * (same >= (1 - mismatch) * keyed)

        found: list[tuple[np.ndarray, np.ndarray]] = []
        while free.sum() > 1 and len(found) < MOST_CODINGS:
            key = commonest(free)
            first = agreeing(key, 1).argmax()
            key[item[person == first]] = given[person == first]
            for _ in range(2):
                members = agreeing(key, _ROUGH_MISMATCH) > 0
                key = commonest(members)
            key = commonest(members, 1 - 2 * NOTABLE)
            members = agreeing(key, NOTABLE) > 0
            found.append((members, key))
            free &= ~members
            free[first] = False
        found = sorted((each for each in found if each[0].sum() > 1), key=lambda e: -e[0].sum())
        coding = np.full(data.n_persons, -1)
        for number, (members, _) in enumerate(found):
            coding[members] = number
        # The last row serves coding -1.
        keys = np.array([*(key for _, key in found), np.full(data.n_items, -1)])
        return cls(answer, labels, coding, keys)

    def own_key(self, data: Sittings) -> np.ndarray:
        """Return the right answer to each response's item in its person's coding, or -1."""
        return self.keys[data.spread(self.coding), data.item]

    def tally(self, data: Sittings, use: np.ndarray, coding: int = 0) -> pl.DataFrame:
        """Count who chose each wrong answer in one coding."""
        wrong = use & ~data.correct & (self.answer >= 0) & data.spread(self.coding == coding)
        counts = np.bincount(self.answer[wrong], minlength=self.labels.height)
        return self.labels.with_columns(count=counts).filter(counts > 0).cast(TALLY)


def attempted(data: Sittings, codings: Codings) -> np.ndarray:
    """Mark the scored responses that show the person's own view of the item.

    Strangers share the others by giving up alike: one option throughout, or a code for blank.
    """
    labels = codings.labels["answer"].rank("dense").to_numpy().astype(np.intp)
    known, wrong = codings.answer >= 0, data.scored & ~data.correct
    # Label 0 is an unknown answer. Unknown wrong ones run together; unknown right ones never do.
    label = np.append(labels, 0)[codings.answer]
    changes = (np.diff(label, prepend=-1) != 0) | (np.diff(data.person, prepend=-1) != 0)
    run = np.cumsum(changes | ~(known | wrong))
    straight = np.bincount(run)[run] >= STRAIGHT_RUN
    # Where the key itself runs straight, so do many candidates.
    straight &= (data.by_item(straight & data.correct) <= NOTABLE * data.by_item(data.scored))[
        data.item
    ]
    if not known.any():
        return data.scored & ~straight
    # A label that several items have, and that is right for none, stands for no answer.
    blank = (np.bincount(labels) >= FEWEST) & (
        np.bincount(label, data.correct, labels.max() + 1) == 0
    )
    idle = known & (blank[label] | _habitual(data, label, wrong & known))
    return data.scored & ~straight & ~idle


def _habitual(data: Sittings, label: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Mark the responses with a label that makes up most of their person's wrong answers."""
    chosen = pl.DataFrame({"person": data.person[wrong], "label": label[wrong]})
    person, favourite, count = chosen.group_by("person", "label").len().to_numpy().astype(np.intp).T
    total = data.by_person(wrong).astype(np.intp)[person]
    usual = np.bincount(label[wrong])[favourite] / max(wrong.sum(), 1)
    habit = (2 * count > total) & (bdtrc(count - 1, total, usual) < VERY_RARE)
    own = np.full(data.n_persons, -1)
    own[person[habit]] = favourite[habit]
    return label == data.spread(own)


def _numbered(data: Sittings) -> tuple[np.ndarray, pl.DataFrame]:
    """Number the distinct pairs of item and answer."""
    if not present(data.rows, "answer"):
        return np.full(len(data.item), -1), TALLY.to_frame().drop("count")
    texts = data.rows["answer"].unique().drop_nulls().sort()
    text = index_of(data.rows["answer"], texts)
    pair = pl.Series(data.item * len(texts) + text)
    pairs = pair.filter(text >= 0).unique().sort().to_numpy()
    index, place = np.divmod(pairs, len(texts))
    labels = pl.DataFrame({"index": index, "answer": texts.gather(place)})
    return np.where(text >= 0, np.searchsorted(pairs, pair.to_numpy()), -1), labels
