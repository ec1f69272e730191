"""Weighing every source of evidence about persons."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import logsumexp

from respcli.exam.screening.honest.persons import MIN_RESPONSES
from respcli.exam.screening.item_evidence import judge_items
from respcli.exam.screening.leak_table import describe_leaks, numbered
from respcli.exam.screening.sample import Sample
from respcli.exam.screening.significance import harmonic_mean
from respcli.exam.screening.sources import SOURCES
from respcli.exam.screening.sources.source import Evidence, Source
from respcli.exam.screening.verdicts import Verdicts
from respcli.wording import count

#: Beside the strongest source, any with a p-value under this puts its responses in doubt.
SUPPORTING_P = 0.001


@dataclass(frozen=True)
class _Weighed:
    """What one source found, and whom it could test."""

    source: Source
    found: Evidence
    tested: np.ndarray

    @classmethod
    def of(cls, source: Source, sample: Sample, usable: np.ndarray) -> "_Weighed":
        tested = sample.data.by_person(usable) >= MIN_RESPONSES
        found = source.weigh(sample) if tested.any() else Evidence()
        return cls(
            source, found, tested if found.p_value is None else tested & ~np.isnan(found.p_value)
        )

    def known(self, values: np.ndarray | None) -> np.ndarray:
        return np.where(self.tested, np.nan if values is None else values, np.nan)


def judge(sample: Sample, periods: pl.Series) -> Verdicts:
    """Test each person by the sources that can use their record, and each item."""
    weighed = [
        _Weighed.of(source, sample, usable)
        for source in SOURCES
        if (usable := source.usable(sample)) is not None
    ]
    flagging = [each for each in weighed if each.source.weight]
    p_values = [each.known(each.found.p_value) for each in flagging]
    p_value = harmonic_mean(p_values, [each.source.weight for each in flagging])
    assessed = ~np.isnan(p_value)
    basis, finding, suspect, copied = _grounds(sample, flagging, p_values)

    strengths = [leak for leak in sample.leaks if leak.kind == "strength"]
    untested = [
        pl.when(pl.Series(~each.tested)).then(pl.lit(each.source.name)) for each in flagging
    ]
    columns: dict[str, np.ndarray | pl.Series] = {
        "evidence": np.where(assessed, _evidence(weighed), np.nan),
        "p_value": p_value,
        "basis": basis.set(pl.Series(~assessed), None),
        "not_tested": pl.select(pl.concat_str(untested, separator=", ", ignore_nulls=True))
        .to_series()
        .replace("", None),
        "pattern": np.fmax.reduce([p_value * np.nan, *(leak.membership for leak in strengths)]),
        "leak": numbered([leak.named for leak in sample.leaks], len(p_value)),
    }
    columns |= {f"{each.source.name}_p": p for each, p in zip(flagging, p_values, strict=True)}
    for each in weighed:
        columns |= {name: each.known(values) for name, values in each.found.columns.items()}

    leaks, notes = describe_leaks(sample)
    notes += [note for each in weighed for note in each.found.notes]
    notes += [
        f"{count(left, 'candidate')} not tested for {each.source.title}: "
        "their records lack what that needs."
        for each in flagging
        if (left := int(np.sum(assessed & ~each.tested)))
    ]
    pairs = [each.found.pairs for each in weighed if each.found.pairs is not None]
    return Verdicts(
        persons=columns,
        items=judge_items(sample, periods),
        finding=finding,
        strength=np.any([assessed & False, *(leak.named for leak in strengths)], axis=0),
        guessing=sample.estimates.guessing,
        suspect=suspect,
        copied=copied,
        pairs=pl.concat(pairs, how="diagonal") if pairs else None,
        leaks=leaks,
        notes=notes,
    )


def _grounds(
    sample: Sample, flagging: list[_Weighed], p_values: list[np.ndarray]
) -> tuple[pl.Series, np.ndarray, np.ndarray, np.ndarray]:
    """Return each person's strongest source, and the finding, suspect and copied of `Verdicts`."""
    data = sample.data
    weights = np.array([[each.source.weight] for each in flagging])
    strongest = np.argmax(np.nan_to_num(weights / np.array(p_values)), axis=0)
    finding, suspect = np.full(data.n_persons, None), np.zeros(len(data.item), bool)
    similar, accounted = np.zeros((2, data.n_persons), bool)
    for place, each in enumerate(flagging):
        finding = np.where(strongest == place, each.found.finding, finding)
        bearing = (strongest == place) | (p_values[place] < SUPPORTING_P)
        similar |= bearing & (each.source.sign == "partners")
        accounted |= bearing & each.source.common_items
        if each.found.suspect is not None:
            if each.source.sign == "pace":
                # Particular items account for halving the whole time only if they are most.
                bearing &= 2 * data.by_person(suspect) <= data.lengths
            suspect |= each.found.suspect & data.spread(bearing)
    basis = pl.Series([each.source.name for each in flagging]).gather(strongest)
    return basis, finding, suspect, similar & ~accounted


def _evidence(weighed: list[_Weighed]) -> np.ndarray:
    """Return a base-10 log Bayes factor for a cheater who shows each sign half the time.

    A missing sign costs at most a factor of 2, and signs that agree multiply.
    """
    total = np.zeros(len(weighed[0].tested))
    for sign in dict.fromkeys(each.source.sign for each in weighed):
        ratios = np.array([w.known(w.found.log_ratio) for w in weighed if w.source.sign == sign])
        shown = logsumexp(np.nan_to_num(ratios, nan=-np.inf), axis=0)
        total += np.where(np.isnan(ratios).all(axis=0), 0, np.logaddexp(0, shown) - np.log(2))
    return total / np.log(10)
