"""Error control and findings for items, and the patterns that they belong to."""

import numpy as np
import polars as pl

from respcli.exam.classical.paper import FastCounts
from respcli.exam.decisions.significance import q_values
from respcli.exam.decisions.verdicts import Verdicts
from respcli.exam.hypotheses.leaks.pattern import Pattern
from respcli.exam.null.drift import easier_by
from respcli.exam.null.options import RIGHT
from respcli.exam.null.sample import Sample
from respcli.tables.kinds.flags import LeakFacts


def decide_items(
    sample: Sample, verdicts: Verdicts, unusual: pl.DataFrame, enough: np.ndarray, fdr: float
) -> pl.DataFrame:
    """Return each item's evidence and finding.

    ``enough`` marks the items with enough responses behind their usual values to be judged.
    """
    records, items = sample.records, sample.records.items
    p_value = np.where(enough, verdicts.items["p_value"], np.nan)
    q_value, judged = q_values(p_value), ~np.isnan(p_value)
    findings = {
        "duplicate item": records.audit.repeated,
        "compromised": q_value <= fdr,
        "changed": unusual["unusual"].to_numpy(),
        "not assessable": ~judged,
    }
    calibrated = items.calibrated_scores | items.calibrated_times
    unscored = records.data.by_item(records.data.scored) == 0
    reasons = {
        "few responses": ~enough,
        "no scores": unscored,
        "own baseline": calibrated & sample.own,
    }
    frame = pl.DataFrame(verdicts.items).hstack(unusual)
    frame = frame.with_columns(
        pl.when(pl.Series(enough)).then(pl.selectors.matches("^evidence$|_p$")).name.keep(),
        item=items.ids,
        judged=judged,
        p_value=p_value,
        q_value=q_value,
        flagged=q_value <= fdr,
        finding=np.select(list(findings.values()), list(findings), "none"),
        not_tested=pl.when(pl.Series(~judged & ~records.audit.repeated)).then(
            pl.Series(np.select(list(reasons.values()), list(reasons), "not calibrated"))
        ),
        pilot=records.pilot,
    )
    if verdicts.patterns:
        chances = [each.answers.sum(axis=1) for each in verdicts.patterns]
        frame = frame.with_columns(pattern=np.max(chances, axis=0))
    if "since" in frame.columns:
        frame = frame.with_columns(since=pl.when("flagged").then("since"))
    for number, pattern in reversed(list(enumerate(verdicts.patterns, 1))):
        own: dict[str, int | pl.Series] = {
            "leak": number,
            "leak_answer": _answers(sample, pattern),
            "leak_right": pl.Series(pattern.source == RIGHT),
        }
        for name, values in own.items():
            others = pl.col(name) if name in frame.columns else None
            value = pl.when(pl.Series(pattern.leaked)).then(values).otherwise(others)
            frame = frame.with_columns(value.alias(name))
    return frame


def describe_items(
    sample: Sample, fast: np.ndarray, baseline: FastCounts, enough: np.ndarray
) -> pl.DataFrame:
    """Return each item's fast responses and its difficulty, beside the baseline's."""
    data, scored = sample.records.data, sample.records.items.calibrated_scores
    timed, n_fast = data.by_item(data.timed), data.by_item(fast)
    n_fast_correct = data.by_item(fast & data.correct)
    easier, information = easier_by(sample.data, sample.records.success, sample.data.scored)
    compared = enough & scored & (information > 0) & (not sample.own)
    counted = not (sample.own or sample.baseline.from_sample)
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = {
            "n": timed,
            "n_fast": n_fast,
            "n_fast_correct": n_fast_correct,
            "fast_rate": n_fast / timed,
            "baseline_rate": np.where(counted, baseline.fast / baseline.timed, np.nan),
            "fast_accuracy": n_fast_correct / data.by_item(fast & data.scored),
            "baseline_fast_accuracy": np.where(
                counted & scored, baseline.fast_correct / baseline.fast, np.nan
            ),
            "chance": data.by_item(data.chance) / np.bincount(data.item, minlength=data.n_items),
            "difficulty_drift": np.where(compared, -easier, np.nan),
        }
    return pl.DataFrame(columns)


def describe_patterns(
    sample: Sample, patterns: list[Pattern], members: np.ndarray, accusing: np.ndarray
) -> list[LeakFacts]:
    """Return each pattern's facts. ``accusing`` holds the places of those behind a flag."""
    facts = []
    for place, pattern in enumerate(patterns):
        style, wrong = pattern.styles.best(), pattern.source != RIGHT
        answers = _answers(sample, pattern).set(pl.Series(~wrong), None)
        facts.append(
            LeakFacts(
                number=place + 1,
                kind="strength"
                if place not in accusing
                else "key"
                if pattern.is_key
                else "hurried",
                persons=int(members[place].sum()),
                items=int(pattern.leaked.sum()),
                wrong_answers=int(np.sum(pattern.leaked & wrong)),
                time_factor=style.factor,
                knows=round(style.knows, 2),
                follows=round(style.follows, 2),
                gain=pattern.gain,
                log_odds=pattern.log_odds() / np.log(10),
                item_ids=sample.items.ids.filter(pattern.leaked).to_list(),
                answers=answers.filter(pattern.leaked).to_list(),
            )
        )
    return facts


def _answers(sample: Sample, pattern: Pattern) -> pl.Series:
    """Return the source's answer to each item, as the commonest coding labels it."""
    source = pl.DataFrame({"index": np.arange(len(pattern.source)), "option": pattern.source})
    labels = sample.choices.labels.cast({"option": pl.Int64})
    return source.join(labels, ["index", "option"], "left", maintain_order="left")["answer"]
