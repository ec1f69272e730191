"""Being fast on an item that many were fast on.

One such item links nobody to another, so it is no leak and flags nobody.
"""

import numpy as np

from respcli.exam.screening.monitoring import log_e_value
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.search.known_responses import Style
from respcli.exam.screening.significance import mean_ratio
from respcli.exam.screening.sources.source import Evidence, Source

FACTORS, SHARE = (1 / 2, 1 / 3.5, 1 / 9), 0.7


class ExposedItems(Source):
    name, title, sign, weight = "exposed", "speed on exposed items", "items", 0.0
    sentence = "The answers were fast and right on items that many others answered so"

    def usable(self, sample: Sample) -> np.ndarray | None:
        return sample.data.timed if _exposed(sample).any() else None

    def weigh(self, sample: Sample) -> Evidence:
        data, inside = sample.data, _exposed(sample)[sample.data.item]
        ratios = (sample.observed.plain(Style(factor, SHARE)) for factor in FACTORS)
        logs = [data.by_person(np.log(r.base + r.bonus * data.correct) * inside) for r in ratios]
        return Evidence(mean_ratio(logs))


def _exposed(sample: Sample) -> np.ndarray:
    exposed = log_e_value(sample.watch.quick) > np.log(sample.data.n_items)
    return exposed & ~np.any([leak.leaked for leak in sample.leaks if leak.exposes_items], axis=0)
