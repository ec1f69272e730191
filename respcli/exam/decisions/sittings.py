"""The tables about sittings: persons, their responses, and their pairs."""

import numpy as np
import polars as pl

from respcli.exam.classical.statistics import likeliest_ability, person_statistics
from respcli.exam.decisions import outcomes, pairs
from respcli.exam.decisions.evidence import BY_PARTNERS
from respcli.exam.decisions.persons import describe_persons, grounds, without
from respcli.exam.decisions.verdicts import SHARED_ANSWERS, Verdicts
from respcli.exam.hypotheses.inquiry import Inquiry
from respcli.exam.null.options import RIGHT, UNKNOWN
from respcli.exam.null.records import Records
from respcli.tables.kinds.flags import FlagFacts
from respcli.tables.responses import present


def describe_sittings(
    inquiry: Inquiry,
    verdicts: Verdicts,
    decided: pl.DataFrame,
    members: np.ndarray,
    sittings: pl.DataFrame,
    fast: np.ndarray,
    listed: np.ndarray | None,
    facts: FlagFacts,
) -> dict[str, pl.DataFrame]:
    """Return the audited sittings' ``persons``, and the new ones' ``residuals`` and ``pairs``."""
    sample, records, data = inquiry.sample, inquiry.sample.records, inquiry.sample.data
    who, flagged = sittings[records.sitting], decided["flagged"].to_numpy()
    suspect = verdicts.suspect & data.spread(flagged)
    in_doubt = verdicts.suspect & data.spread(
        flagged | (decided["finding"] == "inconclusive").to_numpy()
    )
    for pattern, named in zip(verdicts.patterns, members, strict=True):
        in_doubt |= data.spread(named) & pattern.leaked[data.item]
    needed = None if facts.pass_mark is None else facts.pass_mark - who["points"].to_numpy()
    columns, posterior = without(sample, in_doubt, verdicts.copied & flagged, needed)
    likeliest = likeliest_ability(records.recorded, records.items, records.recorded.scored)[0]
    columns |= describe_persons(sample, fast) | person_statistics(records, likeliest, listed)
    named = pl.DataFrame({"person": data.person, "item": data.rows["item"]}).filter(suspect)
    named = named.group_by("person").agg(pl.col("item").str.join(", "))
    unnamed = pl.repeat(None, data.n_persons, dtype=pl.String, eager=True)
    columns["suspect_items"] = unnamed.scatter(named["person"], named["item"])
    frames = {"residuals": _residuals(records, fast, suspect)}

    if verdicts.pairs is not None:
        by_partner = decided["basis"].is_in(BY_PARTNERS).fill_null(False).to_numpy()
        q_value = decided["q_value"].fill_nan(1).to_numpy()
        q_value = np.where(flagged | (q_value > facts.fdr), q_value, 1)
        sharing = verdicts.finding == SHARED_ANSWERS
        linked = pairs.link(verdicts.pairs, q_value, by_partner, sharing, facts.fdr)
        decided = decided.hstack(pairs.partners(linked, who["person"]))
        columns |= grounds(sample, _source(inquiry, verdicts, decided, in_doubt), posterior)
        # New sittings are numbered first, so a pair with one has it as its first.
        linked = linked.filter(who["new"].gather(linked["first"]))
        found = pairs.describe_pairs(records, inquiry.answers, linked, likeliest)
        own, other = (
            who.select(present(who, "person", "assessment"))[found[side]]
            for side in ("first", "second")
        )
        other = other.rename(
            {"person": "partner", "assessment": "partner_assessment"}, strict=False
        )
        frames["pairs"] = found.hstack(own).hstack(other)
    return frames | {"persons": decided.with_columns(**columns, sitting=records.sitting)}


def every_sitting(
    sittings: pl.DataFrame, rows: pl.DataFrame, persons: pl.DataFrame, copies: pl.DataFrame
) -> pl.DataFrame:
    """Return a row for every sitting of the window. A copy gets its original's."""
    copied = copies.join(persons.rename({"sitting": "original"}), on="original")
    parts = [pl.concat([persons, copied.select(persons.columns)]), rows.group_by("sitting").len()]
    if present(rows, "first_score") and present(rows, "score"):
        parts.append(outcomes.answers_put_right(rows))
    for part in parts:
        sittings = sittings.join(part, on="sitting", how="left", maintain_order="left")
    return outcomes.with_gains(
        sittings.with_columns(
            pl.col("evidence", "p_value", "ability").fill_nan(None),
            pl.col("n_items", "n_scored", "n_fast", "n_fast_correct").fill_null(0),
            pl.col("flagged", "unusual").fill_null(False),
            pl.col("finding").fill_null("not assessable"),
            n_unused=(pl.col("len") - pl.col("n_used").fill_null(0)).clip(0),
        )
    )


def _source(
    inquiry: Inquiry,
    verdicts: Verdicts,
    decided: pl.DataFrame,
    suspect: np.ndarray,
) -> np.ndarray:
    """Return the option that each person's source gave, where their basis rests on it."""
    data, answers = inquiry.sample.data, inquiry.answers
    basis, flagged = decided["basis"].fill_null("").to_numpy(), decided["flagged"].to_numpy()
    if inquiry.listed is not None:
        suspect = suspect & (inquiry.listed[data.item] | data.spread(basis != "known"))
    source = np.where(suspect, RIGHT, UNKNOWN)
    for place, pattern in enumerate(verdicts.patterns):
        theirs = data.spread(decided["leak"].eq_missing(place + 1).to_numpy() & (basis == "leak"))
        source[theirs] = np.where(pattern.leaked, pattern.source, UNKNOWN)[data.item[theirs]]
    following = flagged & np.isin(basis, BY_PARTNERS) & decided["closest"].is_not_null().to_numpy()
    persons, closest = np.flatnonzero(following), decided["closest"].filter(following).to_numpy()
    mine, theirs, _ = data.in_common(answers.use, persons, closest)
    source[data.spread(following)] = UNKNOWN
    source[mine] = np.where(
        answers.same(mine, theirs)[1] | data.correct[theirs],
        answers.choices.option[theirs],
        UNKNOWN,
    )
    return source


def _residuals(records: Records, fast: np.ndarray, suspect: np.ndarray) -> pl.DataFrame:
    data, (_, expected, residual) = records.data, records.lognormal
    return data.rows.with_columns(
        expected_time=np.where(records.items.has_times[data.item], np.exp(expected), np.nan),
        residual=np.where(data.timed & ~records.censored, residual, np.nan),
        expected_score=np.where(data.scored, records.success, np.nan),
        fast=fast,
        suspect=suspect,
        rapid=records.guessing.guessed,
    ).filter("new")
