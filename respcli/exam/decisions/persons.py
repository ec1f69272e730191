"""Error control and findings for persons, and the grounds that a finding holds."""

import numpy as np
import polars as pl
from scipy.special import ndtri

from respcli.exam.conventions import RARE
from respcli.exam.decisions.outcomes import pass_chances
from respcli.exam.decisions.significance import q_values
from respcli.exam.decisions.verdicts import Columns, Verdicts
from respcli.exam.hypotheses.unusual import OF_SCORES
from respcli.exam.null.grid import normalised, peak
from respcli.exam.null.options import RIGHT, UNKNOWN
from respcli.exam.null.sample import Sample
from respcli.tables.kinds.flags import STRONG_EVIDENCE


def decide_persons(
    verdicts: Verdicts, unusual: pl.DataFrame, duplicate: np.ndarray, fdr: float, window: int
) -> tuple[pl.DataFrame, np.ndarray]:
    """Return each sitting's decision and finding, and for each pattern who is named in it."""
    p_value = np.asarray(verdicts.persons["p_value"])
    q_value = q_values(p_value, window)
    flagged = (q_value <= fdr) & verdicts.accuses & ~duplicate
    patterns, assessed = verdicts.patterns, ~np.isnan(p_value)
    members = [
        each.members | (flagged & (verdicts.pattern == k)) for k, each in enumerate(patterns)
    ]
    named = np.reshape(members, (-1, len(p_value))).astype(bool) & assessed
    # Flags and copies are known to be odd, so they do not make the others easier to list.
    odd, settled = unusual["unusual_p"].to_numpy(), flagged | duplicate
    odd_q = np.where(settled, q_values(odd, window), q_values(np.where(settled, 1, odd), window))
    listed, way = odd_q <= fdr, unusual["unusual_for"].fill_null("")
    findings: list[tuple[np.ndarray, np.ndarray | str]] = [
        (duplicate, "duplicate record"),
        (flagged, verdicts.finding),
        (verdicts.guessing, "rapid guessing"),
        (~assessed, "not assessable"),
        (listed & way.is_in(OF_SCORES).to_numpy(), "unusual scores"),
        (listed & (way != "fast").to_numpy(), "unusual times"),
        (listed | (unusual["pace_z"].to_numpy() > -ndtri(RARE / 2)), "fast overall"),
        (named.any(axis=0), "shared strength"),
        (np.asarray(verdicts.persons["evidence"]) >= STRONG_EVIDENCE, "inconclusive"),
    ]
    # A person's own pattern is the one behind their flag, or else the first that names them.
    first = np.where(named.any(axis=0), np.vstack([named, assessed]).argmax(axis=0), -1)
    own = np.where(flagged & (verdicts.pattern >= 0), verdicts.pattern, first)
    numbers = [pl.when(pl.Series(each)).then(k) for k, each in enumerate(named, 1)]
    frame = pl.DataFrame(verdicts.persons).hstack(unusual)
    if patterns:
        frame = frame.with_columns(
            leaks=pl.concat_str(numbers, separator=", ", ignore_nulls=True).replace("", None),
            basis=pl.when(pl.Series(named.any(axis=0) & ~flagged))
            .then(pl.lit("leak"))
            .otherwise("basis"),
            pattern=np.max([each.membership for each in patterns], axis=0),
        )
    return frame.with_columns(
        q_value=q_value,
        flagged=flagged,
        unusual=listed,
        unusual_q=odd_q,
        finding=np.select([holds for holds, _ in findings], [name for _, name in findings], "none"),
        leak=pl.Series(own + 1).replace(0, None),
    ), named


def describe_persons(sample: Sample, fast: np.ndarray) -> Columns:
    """Return each sitting's counts and estimates."""
    records = sample.records
    data, recorded, items = records.data, records.recorded, records.items
    timed, scored = data.by_person(data.timed), recorded.by_person(recorded.scored)
    likelihood = items.log_likelihood(recorded, recorded.scored)
    ability, precision, _ = peak(likelihood + items.log_prior(records.ability_shift), items.grid)
    # The clock's own account, against the sum of the cohort's medians for the same items.
    seconds = np.exp(recorded.log_time) * recorded.timed
    clock = pl.DataFrame({"time": _where(recorded.timed, seconds), "item": data.item})
    clock = clock.fill_nan(None)
    usual = clock.select(pl.col("time").median().over("item").fill_null(0)).to_series().to_numpy()
    return {
        "n_items": timed,
        "n_scored": scored,
        "n_used": data.by_person(data.timed | data.scored),
        "n_fast": data.by_person(fast),
        "n_fast_correct": data.by_person(fast & data.correct),
        "seconds": _where(timed, data.by_person(seconds)),
        "usual_seconds": _where(timed, data.by_person(usual * recorded.timed)),
        "speed": records.lognormal[0],
        "ability": _where(scored, ability),
        "ability_se": _where(scored, precision**-0.5),
        "effort": records.guessing.effort,
        "change_point": records.guessing.change_point,
    }


def without(
    sample: Sample, in_doubt: np.ndarray, copied: np.ndarray, needed: np.ndarray | None
) -> tuple[Columns, np.ndarray]:
    """Return what the responses that are not ``in_doubt`` show, and the posterior of ability.

    ``needed`` is the pass mark less the points. Nothing is estimated for those who may have
    ``copied`` their other answers too.
    """
    records = sample.records
    data, items = records.recorded, records.items
    others = data.scored & ~in_doubt
    prior = items.log_prior(records.ability_shift)
    posterior = normalised(items.log_likelihood(data, others) + prior)
    known = data.by_person(in_doubt) * data.by_person(others) * ~copied
    ability, precision, _ = peak(posterior, items.grid)
    columns = {
        "ability_without": ability,
        "ability_without_se": precision**-0.5,
        "n_without": data.by_person(others),
    }
    if needed is not None:
        columns |= pass_chances(records, posterior, in_doubt & data.scored, needed)
    return {name: _where(known, values) for name, values in columns.items()}, posterior


def grounds(sample: Sample, source: np.ndarray, log_posterior: np.ndarray) -> Columns:
    """Count how each person follows a ``source``: its option for each response, or UNKNOWN.

    What is usual comes from ``log_posterior``, the ability that their other responses show.
    """
    data, choices, records = sample.data, sample.choices, sample.records
    inside = (source != UNKNOWN) & data.scored
    persons = np.flatnonzero(data.by_person(inside))
    success = np.zeros(len(source))
    index, whose = data.responses_of(persons)
    chances = np.exp(log_posterior[persons]) @ records.items.success.T
    success[index] = chances[whose, data.item[index]]
    right, wrong = inside & (source == RIGHT), inside & (source > RIGHT)
    share = choices.shares[data.spread(choices.coding), data.item, np.maximum(source, RIGHT)]
    late = data.log_time - records.items.time_intensity[data.item]
    own = data.mean(late, data.timed & ~inside)
    cohort = -np.nanmedian(records.lognormal[0]) if data.timed.any() else 0
    columns = {
        "basis_items": data.by_person(right),
        "basis_correct": data.by_person(right & data.correct),
        "basis_correct_usual": data.by_person(right * success),
        "basis_wrong_items": data.by_person(wrong),
        "basis_wrong": data.by_person(wrong & (choices.option == source)),
        "basis_wrong_usual": data.by_person(wrong * (1 - success) * share),
        "basis_pace": np.exp(
            data.mean(late, data.timed & inside) - np.where(np.isnan(own), cohort, own)
        ),
    }
    return {name: _where(data.by_person(inside), values) for name, values in columns.items()}


def _where(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.where(known > 0, values, np.nan)
