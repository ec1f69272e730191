"""A published statistic for a flagged record, on items chosen without its scores or answers."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import bdtrc, expit, ndtr

from respcli.report.exam.cases import BY_PARTNER, Case
from respcli.report.exam.results import FEWEST_FOR_A_NORM, IS_RIGHT, SCORED

#: The K-index compares with this many who met the items, and any ties, among the nearest few.
_PEERS, _SEARCHED = 50, 1000
#: An item is chosen if the other members, pooled, are this many standard errors better or quicker.
_CLEAR = 2.5
_ABILITIES = np.linspace(-4, 4, 801)


class Confirmation(NamedTuple):
    """``rows`` are the responses, some ``chosen``. ``workings`` are enough to recompute it."""

    rows: pl.DataFrame
    workings: pl.DataFrame
    statistic: float
    p_value: float


def confirm(case: Case) -> Confirmation | None:
    """Return the statistic that suits the basis of a flag, if the tables allow one."""
    item = pl.col("item")
    basis = "burst" if case.exam.facts["method"] == "paper" else case.person["basis"]
    if not (basis and case.person["flagged"]):
        return None
    if basis in BY_PARTNER:
        return _k_index(case, case.exam.responses([*case.pairs["other_sitting"][:1]]))
    if basis != "leak":
        chosen = {"known": item.is_in(case.exam.facts["listed"]), "burst": pl.col("fast")}
        return _score_difference(case, chosen.get(basis, ~pl.col("pilot")))
    members = {*(case.source.sittings if case.source else ())} - {case.person["candidate"]}
    theirs = case.exam.responses(members)
    if case.person["finding"] == "shared answers":
        most = 2 * pl.len().over("item", "answer", "outcome") > pl.len().over("item")
        return _k_index(case, theirs.filter(most))
    chance = pl.col("expected_score")
    better = (pl.col("score") - chance).sum() / (chance * (1 - chance)).sum().sqrt()
    quicker = -pl.sum("residual") / pl.count("residual").sqrt()
    z = theirs.group_by("item").agg(z=pl.max_horizontal(better, quicker))
    clear = z.filter(pl.col("z").fill_nan(None) > _CLEAR)["item"]
    return _score_difference(case, item.is_in(clear.implode()))


def _k_index(case: Case, source: pl.DataFrame) -> Confirmation | None:
    """Holland's (1996) K: the binomial chance of so many of a source's wrong answers, or more.

    The rate is that of the peers, who are nearest to the candidate in their share right.
    """
    # Where no answers were recorded, any two wrong ones match.
    answered = pl.col("answer").is_not_null() | (case.rows["answer"].count() == 0)
    key = source.filter(answered, ~IS_RIGHT).select("item", source="answer", chosen=True)
    key = key.unique("item").join(case.rows.filter(SCORED), on="item", how="semi")
    same = pl.col("chosen") & ~IS_RIGHT & pl.col("answer").eq_missing(pl.col("source"))
    involved = {case.person["candidate"], *case.pairs["other_sitting"]}
    involved |= case.source.sittings if case.source else set()
    gap = (pl.col("share") - case.rows.select(IS_RIGHT.mean()).item()).abs().round(9)
    near = case.exam.sittings.filter(~pl.col("candidate").is_in(involved))
    near = near.select("candidate", gap=gap).drop_nulls().sort("gap", "candidate").head(_SEARCHED)
    theirs = case.exam.responses([*near["candidate"]]).filter(SCORED).join(key, on="item")
    peers = theirs.group_by("candidate").agg(chosen=pl.len(), same=same.sum())
    peers = peers.join(near, on="candidate").filter(pl.col("gap").rank("min") <= _PEERS)
    if peers.height < FEWEST_FOR_A_NORM:
        return None
    rows = case.rows.join(key, on="item", how="left", maintain_order="left")
    totals = peers.select(pl.sum("same", "chosen"), peers=pl.len())
    totals = totals.with_columns(rate=pl.col("same").clip(1) / pl.col("chosen"))
    matches = rows.filter(same).height
    return Confirmation(rows, totals, matches, bdtrc(matches - 1, key.height, totals["rate"][0]))


def _score_difference(case: Case, chosen: pl.Expr) -> Confirmation | None:
    """Sinharay's (2017) signed likelihood ratio, on items that are scored right or wrong."""
    one_step = pl.sum_horizontal(0, pl.col(r"^step_\d+$").is_not_null()) <= 1
    names = ("discrimination", "difficulty", "guessing")
    values = case.exam.calibration.filter(one_step).select("item", pl.col(names).round(3))
    usable = SCORED & pl.col("difficulty").is_not_null()
    rows = case.rows.join(values, on="item", how="left", maintain_order="left")
    rows = rows.with_columns(chosen=usable & chosen.fill_null(False))
    used = rows.filter(usable).with_columns(pl.col("guessing").fill_null(0), right=IS_RIGHT)
    if used["chosen"].n_unique() < 2:
        return None
    a, b, c, right, inside = (used[name].to_numpy() for name in (*names, "right", "chosen"))
    logit = a * (_ABILITIES[:, None] - b)
    logs = np.log(np.where(right, c + (1 - c) * expit(logit), (1 - c) * expit(-logit)))
    sides = np.array([inside, ~inside, np.ones_like(inside)], dtype=int)
    curves = sides @ logs.T
    ability, best = _ABILITIES[curves.argmax(axis=1)], curves.max(axis=1)
    z = np.sign(ability[0] - ability[1]) * np.sqrt(max(2 * (best[0] + best[1] - best[2]), 0))
    counts = {"side": ["Chosen", "Other", "All"], "right": sides @ right, "right_of": sides.sum(1)}
    fits = pl.DataFrame(counts | {"ability": ability, "log_likelihood": best})
    return Confirmation(rows, fits, float(z), float(ndtr(-z)))
