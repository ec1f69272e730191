"""Giving the same answers as another person, at the same moments."""

import numpy as np
import polars as pl

from respcli.exam.screening.rings import components
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.search import pairs
from respcli.exam.screening.search.moments import in_step
from respcli.exam.screening.significance import ratio_p_value
from respcli.exam.screening.sources.source import SHARED_ANSWERS, Evidence, Source
from respcli.tables.responses import present

#: Persons in step must avoid this share of the disagreements expected of them. A proctor, a
#: reader or a clock can keep a room in step, but does not make it agree.
AGREEMENT = 0.6


class Lockstep(Source):
    name, title, sign, weight = "lockstep", "answering in step", "partners", 0.3
    sentence = "Many answers were given at about the same moments as another candidate's, and agree"

    def usable(self, sample: Sample) -> np.ndarray | None:
        if not present(sample.data.rows, "stamp"):
            return None
        return sample.comparable & sample.data.rows["stamp"].is_not_null().to_numpy()

    def weigh(self, sample: Sample) -> Evidence:
        data, use = sample.data, self.usable(sample)
        assert use is not None
        partners = max(int(np.count_nonzero(data.by_person(use))) - 1, 1)
        found = in_step(data, data.rows["stamp"].to_numpy(), use, sample.records.identity)
        found = found.filter(pl.col("moments_ratio") > np.log(partners))
        first, second = found["first"].to_numpy(), found["second"].to_numpy()
        counts = pairs.compare(sample.answers, first, second)
        room = pl.lit(pl.Series(components(first, second, data.n_persons)[first]))
        differing, expected = (pl.col("n_common") - pl.col(n) for n in ("n_same", "expected_same"))
        excess = differing - (1 - AGREEMENT) * expected
        found = found.filter(
            counts.select((excess <= 0) & (excess.sum().over(room) <= 0)).to_series()
        )
        ratio = pairs.by_person(found, "moments_ratio", data.n_persons, partners)
        # Whoever is in step with nobody was tested all the same.
        ratio = np.nan_to_num(ratio, nan=-np.log(partners + 1))
        p_value = ratio_p_value(found["moments_ratio"].to_numpy() - np.log(partners))
        return Evidence(
            ratio,
            ratio_p_value(ratio),
            finding=SHARED_ANSWERS,
            pairs=found.select("first", "second", "n_together", p_value=p_value),
        )
