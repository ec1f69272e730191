"""Doing better on items that are known to have leaked, or that could have, than on the others.

Both sets come from outside the responses, so scores count even at an ordinary pace.
"""

import numpy as np

from respcli.exam.screening.honest.rapid_guessing import RECALL
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.search.known_responses import Style
from respcli.exam.screening.significance import Null, mean_ratio
from respcli.exam.screening.sources.source import Evidence, Source, unless_too_few
from respcli.settings import in_parallel

FACTORS = (1, 0.7, 1 / 2, 1 / 3.5, 1 / 9)
#: The shares of a published list, and of a whole form, that a person might have learnt.
LIST_SHARES, FORM_SHARES = (0.2, 0.55, 0.98), (0.55, 0.98)
#: This share of honest persons lose one of these shares of the other items, for lack of time or
#: teaching.
LOSE_SOME, LOST_SHARES = 0.01, (0.25, 0.5)
#: With fewer responses to pilot items, a person's own level is not known.
FEWEST_PILOTS = 3


class KnownItems(Source):
    name, title, sign, weight = "known", "knowing the listed items", "items", 1.0
    sentence = "Performance is better on the items listed as exposed than on the others"
    common_items = True

    def usable(self, sample: Sample) -> np.ndarray | None:
        return None if sample.listed is None else _given(sample, sample.listed, 1)

    def weigh(self, sample: Sample) -> Evidence:
        assert sample.listed is not None
        return _knowing(sample, sample.listed, LIST_SHARES)


class PilotGap(Source):
    name, title, sign, weight = "pilot", "a gap to the pilot items", "items", 0.5
    sentence = "Performance is better on the scored items than on the pilot items"
    common_items = True

    def usable(self, sample: Sample) -> np.ndarray | None:
        pilot = sample.records.pilot
        return _given(sample, pilot, FEWEST_PILOTS) if pilot.any() else None

    def weigh(self, sample: Sample) -> Evidence:
        return _knowing(sample, ~sample.records.pilot, FORM_SHARES)


def _given(sample: Sample, items: np.ndarray, fewest: int) -> np.ndarray:
    """Mark the usable responses of those who have this many to these items."""
    data = sample.data
    use = data.timed | data.scored
    return use & data.spread(data.by_person(use & items[data.item]) >= fewest)


def _knowing(sample: Sample, items: np.ndarray, shares: tuple[float, ...]) -> Evidence:
    data, seen = sample.data, sample.observed
    inside = items[data.item]

    def weigh(style: Style) -> tuple[np.ndarray, np.ndarray]:
        ratios = seen.under(style, items.astype(float))
        each = np.where(inside, ratios.base + ratios.bonus * data.correct, 1)
        return data.by_person(np.log(each)) + ratios.persons, data.by_person(each > 1.05)

    factors = FACTORS if data.timed.any() else FACTORS[:1]
    styles = [Style(factor, share, max(share, RECALL)) for factor in factors for share in shares]
    by_style, known = map(np.array, zip(*in_parallel(weigh, styles), strict=True))
    ratio, null = mean_ratio(by_style), sample.baseline.learnt("burst", Null)
    # An honest gap arises too when someone could not do some of the other items. That account is
    # set against knowing by scores alone, and then put on the scale of the unhurried styles.
    others, calm = 1.0 * ~items, styles[: len(shares)]
    lost = mean_ratio([seen.by_scores(share, others, others) for share in LOST_SHARES])
    lost -= mean_ratio([seen.by_scores(each.knows * each.follows, 1 - others) for each in calm])
    ratio -= np.logaddexp(0, np.log(LOSE_SOME) + lost + mean_ratio(by_style[: len(shares)]))
    known = known[by_style.argmax(axis=0), np.arange(data.n_persons)]
    return Evidence(ratio / null.mean_excess, unless_too_few(null.p_value(ratio), known), inside)
