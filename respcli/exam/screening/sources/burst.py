"""One person who knows some items, whichever they are."""

import numpy as np

from respcli.exam.screening.honest.rapid_guessing import score_ratio
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.search.known_responses import Observed, Style, posterior
from respcli.exam.screening.search.leaks import Leak
from respcli.exam.screening.significance import Null, mean_ratio
from respcli.exam.screening.sources.source import Evidence, Source, unless_too_few

#: The shares of a test that a lone person might know.
SHARES = (0.02, 0.06, 0.18)
#: Or they follow a poor key to so much of it that their own pace and SD are misjudged.
DUMPS = (Style(1 / 10, 0.25, 0.75), Style(1 / 4, 0.4, 0.75))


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
        ratio, known, by_time = log_ratios(sample.observed, sample.strengths)
        # Without its score a quick answer may be a guess, unless the baseline had none either.
        telling = data.scored | ~sample.items.calibrated_scores.any()
        most = data.spread(np.maximum.reduceat(by_time, data.bounds[:-1]))
        return Evidence(
            ratio / null.mean_excess,
            unless_too_few(null.p_value(ratio), data.by_person(known * telling)),
            suspect=by_time > most / 2,
        )


def log_ratios(seen: Observed, strengths: list[Leak]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Test whether each person knew some share of the items, in some haste.

    Returns each person's log likelihood ratio, and each response's chance of being known under
    the person's likeliest share and haste: by all that it shows, and by its time alone. What an
    honest group's strength predicts of its members is not held against them.
    """
    data, times = seen.data, seen.times
    of_times = times.hasty * seen.weight + seen.stray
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
    likeliest = (data.spread(haste), np.arange(len(prior)))
    known, by_time = (posterior(prior, each[likeliest]) for each in (ratios, of_times))
    everything = np.ones(data.n_items)
    for dump in (seen.under(style, everything) for style in DUMPS):
        each = np.log(dump.base + dump.bonus * data.correct) * times.use
        logs = np.vstack([logs, data.by_person(each) + dump.persons])
    return mean_ratio(logs.astype(float)), known, by_time
