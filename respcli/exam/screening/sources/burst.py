"""One person who knows some items, whichever they are."""

import numpy as np

from respcli.exam.screening.honest.ability import logistic
from respcli.exam.screening.honest.rapid_guessing import score_ratio
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.search.known_responses import Observed, Style, posterior, responses_of
from respcli.exam.screening.search.leaks import Leak
from respcli.exam.screening.significance import Null, mean_ratio
from respcli.exam.screening.sources.source import LEAST_INNOCENT_P, Evidence, Source, unless_too_few

#: The shares of a test that a lone person might know.
SHARES = (0.02, 0.06, 0.18)
#: Or they follow a poor key to so much of it that their own pace and SD are misjudged.
DUMPS = (Style(1 / 10, 0.25, 0.75), Style(1 / 4, 0.4, 0.75))
#: A flag puts a response in doubt if its time gives it this chance of being a known one.
IN_DOUBT = 0.2
#: A clock is at fault if so many records, and such a share, each have so many wrong answers
#: beyond this residual. Scores then bear speed out from this log likelihood ratio.
FAULTY_RECORDS, FAULTY_SHARE, FAULTS, FAR_TOO_FAST, BORNE_OUT = 4, 0.01, 3, -3.0, 5.0


class Burst(Source):
    name, title, sign, weight = "burst", "fast right answers", "items", 0.7
    sentence = "Some answers were much faster than this candidate's own pace"

    def usable(self, sample: Sample) -> np.ndarray:
        return sample.data.timed

    def learn(self, sample: Sample, typical: np.ndarray) -> Null:
        timed = sample.data.by_person(sample.data.timed) > 0
        return Null.fit(log_ratios(sample.observed, [])[0][typical & timed])

    def weigh(self, sample: Sample) -> Evidence:
        data, null = sample.data, sample.baseline.learnt(self.name, Null)
        ratio, known = log_ratios(sample.observed_singly, sample.strengths)
        # Without its score a quick answer may be a guess, unless the baseline had none either.
        telling = data.scored | ~sample.items.calibrated_scores.any()
        p_value = unless_too_few(null.p_value(ratio), data.by_person(known * telling))
        p_value = np.where(_by_the_clock(sample), np.maximum(p_value, LEAST_INNOCENT_P), p_value)
        suspect, persons = np.zeros(len(data.item), bool), np.flatnonzero(ratio > 0)
        if len(persons):
            suspect[responses_of(data, persons)[0]] = _quick(sample.observed.take(persons))
        return Evidence(ratio / null.mean_excess, p_value, suspect)


def _by_the_clock(sample: Sample) -> np.ndarray:
    """Mark those whose fast responses may be the doing of a clock that misses time.

    Fast answers that are right about as often as the person's others come from a poor key, or from
    such a clock. If several persons outside any leak have them, it is the clock, and then speed
    counts only where the scores bear it out.
    """
    data = sample.data
    fast = data.scored & data.timed & (sample.estimates.residual < FAR_TOO_FAST)
    knowing = data.by_person(np.log(score_ratio(data, sample.abilities.success)) * fast)
    wrong, right = data.by_person(fast & ~data.correct), data.by_person(fast & data.correct)
    faulty = (wrong >= FAULTS) & (right > 2 * wrong) & (knowing < 0)
    for leak in sample.leaks:
        faulty &= ~leak.members | (leak.kind == "strength")
    several = faulty.sum() >= max(FAULTY_RECORDS, FAULTY_SHARE * data.n_persons)
    return several & (knowing < BORNE_OUT)


def _quick(seen: Observed) -> np.ndarray:
    """Split each person's times into their own pace and a quicker one, by EM; mark the quicker.

    These residuals are unrelated to scores, so ability from the other items does not lean low.
    """
    data, use = seen.data, seen.times.use
    precision = (seen.times.per_log_second * data.spread(seen.times.scale)) ** 2
    late = seen.times.z / np.where(use, seen.times.per_log_second, 1)

    def mean(weight: np.ndarray) -> np.ndarray:
        weight = weight * precision
        return data.spread(data.by_person(weight * late) / (data.by_person(weight) + 1e-9))

    quick = 1.0 * ((late - mean(use)) * np.sqrt(precision) < -1.5)
    for _ in range(20):
        share = data.spread((data.by_person(quick * use) + 0.5) / (data.by_person(use) + 1))
        gain = precision * ((late - mean(1 - quick)) ** 2 - (late - mean(quick)) ** 2) / 2
        quick = logistic(gain + np.log(share / (1 - share)))
    return use & (quick > IN_DOUBT)


def log_ratios(seen: Observed, strengths: list[Leak]) -> tuple[np.ndarray, np.ndarray]:
    """Test whether each person knew some share of the items, in some haste.

    Returns each person's log likelihood ratio, and each response's chance of being known under
    the person's likeliest share and haste. What an honest group's strength predicts of its
    members is not held against them.
    """
    data, times = seen.data, seen.times
    ratios = (
        times.hasty * (seen.weight * score_ratio(data, seen.success)).astype(np.float32)
        + seen.stray
    )
    ratios[:, ~times.use] = 1
    for pattern in strengths:
        ratios /= np.maximum(1 + data.spread(pattern.membership) * (pattern.expected - 1), 1)
    logs = np.concatenate([data.by_person(np.log1p(share * (ratios - 1))) for share in SHARES])
    share, haste = np.divmod(logs.argmax(axis=0), len(ratios))
    prior = data.spread(np.array(SHARES, np.float32)[share]) * times.use
    known = posterior(prior, ratios[data.spread(haste), np.arange(len(prior))])
    everything = np.ones(data.n_items)
    for dump in (seen.under(style, everything) for style in DUMPS):
        each = np.log(dump.base + dump.bonus * data.correct) * times.use
        logs = np.vstack([logs, data.by_person(each) + dump.persons])
    return mean_ratio(logs.astype(float)), known
