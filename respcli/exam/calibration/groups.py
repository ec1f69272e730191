"""Which sittings get a mean ability and speed of their own: a column's groups, or linked forms."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.optimize import isotonic_regression
from scipy.special import entr, expit, log_expit, xlogy

from respcli.errors import InputError
from respcli.exam.audit.sittings import Sittings
from respcli.exam.conventions import DECISIVE, MANY, SEVERAL
from respcli.exam.models.known import Groups
from respcli.tables.ids import encode
from respcli.tables.responses import present
from respcli.wording import count, listing

log = logging.getLogger(__name__)

MOST_GROUPS = 64
#: Forms, of many takers each, together hold at least this share of the sittings.
ON_FORMS = 0.9
#: Up to this share of a sitting's items may be pilot items, which are on no form.
PILOTS = 0.2
#: Routing shows when a rule on the common items explains who took which form better than two
#: overlapping groups do: decisively, and by this share of the forms' entropy.
ROUTED_SHARE = 0.06


def groups_of(data: Sittings, rows: pl.DataFrame, columns: Sequence[str]) -> Groups:
    """Group the sittings by these columns of ``rows``; by form if there are none."""
    who = data.rows.select(present(data.rows, "person", "assessment"))[data.bounds[:-1]]
    form = None if columns else _forms(data, who)
    if form is None and list(columns) in ([], ["none"]):
        return Groups.one(data)
    labels = _values(rows, who, columns) if form is None else _form_names(who, form)
    codes, names = encode(labels)
    if len(names) > MOST_GROUPS:
        raise InputError(
            f"--group {listing(columns)} makes {len(names):,} groups, and the limit is "
            f"{MOST_GROUPS}. Choose a column with fewer values."
        )
    return Groups.counted(data, list(names), codes)


def _values(rows: pl.DataFrame, who: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    usable = [name for name in rows.columns if name != "person"]
    if absent := [name for name in columns if name not in usable]:
        raise InputError(
            f'--group "{absent[0]}" is not a column that groups persons. '
            f"The table has {listing(usable, 12)}."
        )
    parts = [pl.col(name).cast(pl.String).drop_nulls().unique() for name in columns]
    values = rows.group_by(who.columns).agg(x.alias(f"_{k}") for k, x in enumerate(parts))
    values = who.join(values, who.columns, "left", nulls_equal=True, maintain_order="left")
    each = pl.exclude(who.columns)
    if len(mixed := values.filter(pl.any_horizontal(each.list.len() > 1))["person"]):
        raise InputError(
            f"--group {listing(columns)} changes within {count(len(mixed), 'sitting')} "
            f"(first: person {mixed[0]}). Choose a column with one value for each."
        )
    return values.select(pl.concat_str(each.list.first().fill_null("blank"), separator=", "))[:, 0]


def _assessments(who: pl.DataFrame) -> pl.Series:
    blank = pl.repeat("blank", who.height, eager=True)
    return who.get_column("assessment", default=blank).fill_null("blank")


def _form_names(who: pl.DataFrame, form: np.ndarray) -> pl.Series:
    """Name each form after the assessment that most of it is, if that tells the forms apart."""
    names = [f"form {each + 1}" for each in range(form.max() + 1)]
    given = _assessments(who)
    usual = [given.filter(form == each).mode().sort()[0] for each in range(len(names))]
    return pl.Series(usual if len(set(usual)) == len(names) else names)[form]


def _forms(data: Sittings, who: pl.DataFrame) -> np.ndarray | None:
    """Number each sitting's form, or return None unless the test is a few fixed forms.

    A form starts from the items that most of some look-alike sittings have. It holds the sittings
    of their assessments that have few other items, so neither gaps nor pilot items make a form.
    """
    seen, lengths = data.matrix(np.ones(len(data.item))), data.lengths
    assessment = encode(_assessments(who))[0]
    form, untried = np.full(data.n_persons, -1), np.ones(data.n_persons, bool)
    shares: list[np.ndarray] = []
    for _ in range(2 * MOST_GROUPS):
        if not untried.any() or (~untried & (form < 0)).mean() > 1 - ON_FORMS:
            break
        seed = np.argmax(lengths * untried)
        shared = seen @ seen[[seed]].toarray()[0]
        likeness = (form < 0) * shared / (lengths + lengths[seed] - shared)
        alike = (likeness >= np.sort(likeness)[-MANY:][0]) & (form < 0)
        within = seen @ (2 * (alike @ seen) > alike.sum()) >= (1 - PILOTS) * lengths
        within &= (form < 0) & np.isin(assessment, assessment[alike])
        if within.sum() >= MANY:
            form[within], untried[within] = len(shares), False
            shares.append(within @ seen / within.sum())
        elif not shares and (~untried).sum() >= MANY:
            break
        untried[seed] = False
    if len(shares) < 2:
        return None
    # An item that nearly all on another form took is no pilot item: the test draws from a pool.
    table, operational = np.greater(shares, 0.5) * 1.0, np.max(shares, axis=0) > 1 - PILOTS
    form[(seen @ (operational > table).T)[np.arange(len(form)), form] > 0] = -1
    # Forms with the same items are one, and a sitting on none joins the nearest.
    first = np.array([np.argmax((table == each).all(axis=1)) for each in table])
    nearest = np.argmax((seen @ table.T) ** 2 / table.sum(axis=1).clip(1), axis=1)
    kept, own = np.unique(first[np.where(form < 0, nearest, form)], return_inverse=True)
    if (form >= 0).mean() < ON_FORMS or not 1 < len(kept) <= MOST_GROUPS:
        return None
    common = table[kept] @ table[kept].T * (1 - np.eye(len(kept)))
    scores = data.matrix(data.category + 1.0 * data.scored)
    for one, other in {tuple(sorted(pair)) for pair in enumerate(common.argmax(axis=1))}:
        takers = np.flatnonzero((form >= 0) & np.isin(own, [one, other]))
        both = scores[takers][:, np.flatnonzero(table[kept[one]] * table[kept[other]])].toarray()
        if one != other and _routed(both, own[takers] == one):
            log.info("Scores decide the form, as on a multistage test, so all are one group.")
            return None
    return own


def _routed(scores: np.ndarray, first: np.ndarray) -> bool:
    """Say whether scores on the common items, from 1 up and 0 if unknown, chose between two forms.

    Groups that differ in ability overlap in those scores, as linear discriminant analysis expects.
    Routes part far more sharply, on the total score or on some weighted one.
    """
    known, entropy = scores > 0, len(first) * entr([first.mean(), 1 - first.mean()]).sum()
    x = known * (scores - scores.sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    # Weights can be learnt only from several sittings an item, in each half.
    weighted = [_weighted_score(x, first)] if len(x) >= 2 * SEVERAL * x.shape[1] else []
    for score in (x.sum(axis=1), *weighted):
        one, other = score[first].mean(), score[~first].mean()
        variance = np.var(score - np.where(first, one, other)) + 1e-9
        odds = (one - other) / variance * (score - (one + other) / 2)
        odds += np.log(first.sum() / (~first).sum())
        as_groups = -log_expit(np.where(first, odds, -odds)).sum()
        level = np.unique(odds.round(6), return_inverse=True)[1]
        n, hits = np.bincount(level), np.bincount(level, first)
        rule = isotonic_regression(hits / n, weights=n).x
        # Each level of the rule is a fitted value, and costs 1 as in Akaike's criterion.
        as_routes = len(set(rule)) - np.sum(xlogy(hits, rule) + xlogy(n - hits, 1 - rule))
        if as_groups - as_routes > max(ROUTED_SHARE * entropy, DECISIVE):
            return True
    return False


def _weighted_score(x: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Score each half of the sittings by a ridge logistic regression fitted to the other half."""
    x, score = np.column_stack([x, np.ones(len(x))]), np.zeros(len(x))
    # Each form is halved by itself, because forms are often handed out in turn.
    ridge, odd = np.eye(x.shape[1]) / 10, np.where(first, first.cumsum(), (~first).cumsum()) % 2 > 0
    for half in (odd, ~odd):
        rows, weights = x[half], np.zeros(x.shape[1])
        for _ in range(8):
            chance = expit(rows @ weights)
            gradient = (first[half] - chance) @ rows - ridge @ weights
            weights += np.linalg.solve(rows.T * chance * (1 - chance) @ rows + ridge, gradient)
        score[~half] = x[~half] @ weights
    return score
