"""One flag, recomputed from docs/screening-equations.md with NumPy and SciPy alone."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from respcli.exam.flag import flag

PACES, SHARES = (1, 0.75, 1 / 2, 1 / 3.5, 1 / 9), (0.2, 0.55, 0.98)


class Record:
    """Section 1, for one candidate on a calibration without components."""

    def __init__(self, rows, info):
        self.x = rows["score"].to_numpy() == 1
        theta = np.linspace(-6, 6, 49)
        self.prior = stats.norm.pdf(theta)
        slope, intercept = rows.select("discrimination", "intercept").to_numpy().T
        self.chance = special.expit(slope[:, None] * theta + intercept[:, None])

        def honest(name):
            return np.where(self.x, rows[f"honest_{name}_right"], rows[f"honest_{name}_wrong"])

        variance = honest("sd") ** 2 * (1 + 8 / (rows["honest_n"].to_numpy() + 4))
        y = (rows["time"].log() - rows["time_intensity"]).to_numpy() - honest("offset")
        others, weight = np.sum(1 / variance) - 1 / variance, info["baseline"]["scale_weight"]
        spread, self.scale, tamed = np.sqrt(variance + 1 / others), 1.0, y
        for _ in range(3):
            predicted = (np.sum(tamed / variance) - tamed / variance) / others
            residual = (y - predicted) / spread
            clipped = np.clip(residual, -2.5 * self.scale, 2.5 * self.scale)
            self.scale = np.sqrt((np.sum(clipped**2) / 0.97756 + weight) / (len(y) + weight))
            tamed = predicted + clipped * spread
        self.weight = weight
        self.z, self.unit = np.minimum(residual / self.scale, 3), self.scale * spread
        self.lean, self.rate = np.clip(honest("skew") / 1.6, -0.4, 0.4), honest("stray")
        stray = np.mean([self.f(self.z, pace, self.unit) for pace in (1 / 3.5, 1 / 9, 1 / 27)], 0)
        self.h = (1 - self.rate) * self.f(self.z) + self.rate * stray

    def f(self, z, pace=1, unit=1):
        wider = 1 + 0.16 * max(-np.log(2 * pace), 0)
        d = 1 / np.sqrt(1 + (3 - 8 / np.pi) * self.lean**2)
        away = (z - np.log(pace) / unit) / wider + np.sqrt(8 / np.pi) * self.lean * d
        return np.exp(-((away / (d * (1 + np.sign(away) * self.lean))) ** 2) / 2) / wider

    def scores(self, given=0.0, lost=0.0):
        """Section 2's S, with a share of each item's answers given or lost."""
        given, lost = (np.reshape(each, (-1, 1)) for each in (given, lost))
        chances = (self.chance, (1 - given - lost) * self.chance + given)
        usual, changed = (
            np.prod(np.where(self.x[:, None], each, 1 - each), 0) @ self.prior for each in chances
        )
        return changed / usual

    def times(self, pace, share, listed):
        """Section 2's T."""
        if pace == 1:
            return 1.0
        precision = self.unit**-2
        p, unit = share * precision[listed].sum() / precision.sum(), precision.mean() ** -0.5
        shift = min(-np.log(pace) / unit, 2.5)
        c = np.sqrt(max(1 - p * (1 - p) * shift**2, min(self.scale**-2, 1)))
        z, factor = (self.z - p * shift * unit / self.unit) / c, (1 - self.rate) / (c * self.h)
        working, known = factor * self.f(z), factor * self.f(z, pace, c * self.unit)
        stray = 1 - (1 - self.rate) * self.f(self.z) / self.h
        prior = np.exp(self.weight / 2 * ((1 - c**-2) / self.scale**2 - 2 * np.log(c)))
        return prior * np.prod(stray + working + listed * share * (known - working))


def e_value(record, listed):
    """Sections 3 and 4, for the hypothesis `known`."""
    times = np.array([[record.times(pace, k, listed) for pace in PACES] for k in SHARES])
    scores = np.array([[record.scores(given=k * max(k, 0.9) * listed)] for k in SHARES])
    lost = np.mean([record.scores(lost=share * ~listed) for share in (0.25, 0.5)])
    ratios = np.array([1, np.mean(times * scores), times[:, 1:].mean(), times.mean() * lost])
    counts = presumed = np.array([20.0, 1, 1, 1])
    for _ in range(20):
        counts = presumed + counts * ratios / (counts @ ratios)
    return ratios[1] / (1 + np.array([0, 0, 10, 1]) * counts / counts.sum() @ ratios)


@pytest.mark.parametrize(("person", "pace"), [("l0003", 1.0), ("l0010", 0.8), ("l0021", 0.4)])
def test_a_flag_can_be_recomputed_from_the_page(exam, calibration, person, pace):
    assert calibration.info["baseline"]["components"] == 0
    rows = exam.late.filter(person=person).drop("answer")
    listed = rows["item"].is_in(exam.bank.top_k(30, by="difficulty")["item"].implode())
    rows = rows.with_columns(
        score=pl.when(listed).then(1.0).otherwise("score"),
        time=pl.when(listed).then(pl.col("time") * pace).otherwise("time"),
    )
    (found,) = flag(rows, calibration, compromised=rows["item"].filter(listed)).persons.to_dicts()

    record = Record(rows.join(calibration.items, "item", maintain_order="left"), calibration.info)
    known = e_value(record, listed.to_numpy())
    # Section 8 moves a lone candidate's prior by a twenty-first of their own ability.
    assert (found["flagged"], found["basis"]) == (True, "known")
    assert stats.norm.isf(found["known_p"]) ** 2 / 2 == pytest.approx(np.log(known), abs=0.3)
    assert found["evidence"] == pytest.approx(np.log10(known / 4.2), abs=0.2)
    assert found["p_value"] == pytest.approx(
        stats.norm.sf(np.sqrt(2 * np.log(10) * found["evidence"]))
    )
