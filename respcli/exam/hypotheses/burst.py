"""One person who is quick on some items, whichever they are: from knowing them, or by the clock."""

import numpy as np

from respcli.exam.hypotheses.accounts import Account, innocent, mean_ratio
from respcli.exam.hypotheses.likelihood import HASTES, Observed, Style
from respcli.exam.null.grid import logistic
from respcli.settings import in_parallel

#: A person knows one of these shares of the test.
SHARES = (0.02, 0.06, 0.18)
#: Or they know so much that their ability, pace and SD are misjudged.
LARGE = (Style(1 / 10, 0.3), Style(1 / 4, 0.25), Style(1 / 4, 0.55))
#: Good teaching makes a person a little quicker, and right more often, on part of a test.
TAUGHT = Style(0.75, 0.3, 0.75)
#: Before a sample is seen, this many of its records are presumed to have each fault of a clock.
FAULTY_RECORDS = 1.5
#: A flag puts a response in doubt if its time gives it this chance of being a known one.
IN_DOUBT = 0.2


def burst_accounts(seen: Observed) -> list[Account]:
    """Return knowing items at each pace, each with its twin: the same times from a faulty clock."""
    data, everything = seen.data, np.ones(seen.data.n_items)

    def small(factor: float) -> list[np.ndarray]:
        ratios = seen.plain(Style(factor, 1.0))
        return [_some(seen, ratios.base + ratios.bonus * data.correct), quick(seen, factor)]

    def large(style: Style) -> list[np.ndarray]:
        timing = seen.timing(style, everything)
        knowing = seen.joined(style, timing, seen.scoring(style.knows * style.follows, everything))
        return [each.total(data, everything) for each in (knowing, seen.twin(style, timing))]

    *pairs, (taught, _) = in_parallel(small, HASTES) + in_parallel(large, [*LARGE, TAUGHT])
    return [
        Account("burst", mean_ratio([knowing for knowing, _ in pairs]), guilt=1),
        *(innocent(clock, FAULTY_RECORDS) for _, clock in pairs),
        innocent(taught),
        innocent(_slow_when_wrong(seen)),
    ]


def quick(seen: Observed, factor: float) -> np.ndarray:
    """Return each person's log ratio, by times alone, for some items taking this share of time."""
    return _some(seen, seen.stray + seen.times.known(factor) * seen.weight)


def _slow_when_wrong(seen: Observed) -> np.ndarray:
    """Some people labour over what they do not know, which leaves their right answers quick.

    Returns the log ratio for a person's own gap between the times of wrong and right answers.
    """
    data, times = seen.data, seen.times
    use, z = times.use & data.scored, times.z * data.spread(times.scale)
    count = np.maximum(data.by_person(use), 1)
    wrong = (~data.correct - data.spread(data.by_person(use & ~data.correct) / count)) * use
    explained = np.maximum(data.by_person(wrong * z), 0) ** 2 / (data.by_person(wrong**2) + 1e-9)
    squares = data.by_person(use * z**2) + times.scale_weight
    return -((count + times.scale_weight) * np.log1p(-explained / squares) + np.log(count)) / 2


def _some(seen: Observed, ratios: np.ndarray) -> np.ndarray:
    """Return the log ratio for one of the SHARES of a person's timed responses having these."""
    excess = (ratios - 1) * seen.times.use
    return mean_ratio([seen.data.by_person(np.log1p(share * excess)) for share in SHARES])


def picked_out(seen: Observed) -> np.ndarray:
    """Split each person's times into their own pace and a quicker one, by EM; mark the quicker.

    These residuals are unrelated to scores, so ability from the other items does not lean low.
    """
    data, use = seen.data, seen.times.use
    precision = (seen.times.per_log_second * data.spread(seen.times.scale)) ** 2
    late = seen.times.z / np.where(use, seen.times.per_log_second, 1)

    def squares(weight: np.ndarray) -> np.ndarray:
        return (late - data.spread(np.nan_to_num(data.mean(late, weight * precision)))) ** 2

    quicker = 1.0 * (seen.times.z < -1)
    for _ in range(20):
        share = data.spread((data.by_person(quicker * use) + 0.5) / (data.by_person(use) + 1))
        gain = precision * (squares(1 - quicker) - squares(quicker)) / 2
        quicker = logistic(gain + np.log(share / (1 - share)))
    return use & (quicker > IN_DOUBT)
