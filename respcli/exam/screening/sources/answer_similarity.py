"""Giving another person's answers, right or wrong."""

from dataclasses import replace

import numpy as np
import polars as pl

from respcli.exam.screening.sample import Sample
from respcli.exam.screening.search import pairs
from respcli.exam.screening.significance import Null
from respcli.exam.screening.sources.source import SHARED_ANSWERS, Evidence, Source


class AnswerSimilarity(Source):
    name, title, sign, weight = "shared", "shared answers", "partners", 0.3
    sentence = "The answers agree with another candidate's more than their abilities explain"

    def usable(self, sample: Sample) -> np.ndarray:
        return sample.comparable

    def learn(self, sample: Sample, typical: np.ndarray) -> Null:
        found, partners = sample.nearest
        return Null.fit(pairs.by_person(found, "log_ratio", len(typical), partners)[typical])

    def weigh(self, sample: Sample) -> Evidence:
        data, null = sample.data, sample.baseline.learnt(self.name, Null)
        found, partners = _without_strengths(sample), sample.nearest[1]
        ratio = pairs.by_person(found, "log_ratio", data.n_persons, partners)
        searched = found["log_ratio"].to_numpy() - np.log(max(partners, 1))
        notes: tuple[str, ...] = ()
        if data.n_persons > pairs.ALL_PAIRS_UP_TO:
            notes = (
                "With so many candidates, each one's answers were compared with "
                f"those of about {partners:,} others nearest in ability, not with everyone's.",
            )
        return Evidence(
            ratio / null.mean_excess,
            null.p_value(ratio),
            finding=SHARED_ANSWERS,
            pairs=found.select("first", "second", p_value=null.p_value(searched)),
            notes=notes,
        )


def _without_strengths(sample: Sample) -> pl.DataFrame:
    """Compare again, on the other items, the pairs within a group that is strong on some."""
    data, found = sample.data, sample.nearest[0]
    for pattern in sample.strengths:
        first, second = found["first"].to_numpy(), found["second"].to_numpy()
        inside = pattern.members[first] & pattern.members[second]
        answers = replace(sample.answers, use=sample.answers.use & ~pattern.leaked[data.item])
        again = pairs.compare(answers, first[inside], second[inside])["log_ratio"].to_numpy()
        ratio = found["log_ratio"].to_numpy().copy()
        ratio[inside] = np.minimum(ratio[inside], again)
        found = found.with_columns(log_ratio=ratio)
    return found
