"""Finding leaks: which items, with which answers, known to whom, and in what style.

Real data always hold some pattern, so the search sets out from several starts, and again after
each find. What a find means is a separate question: see `Leak.kind`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from respcli.exam.screening.honest.ability import logistic
from respcli.exam.screening.honest.answer_options import RIGHT
from respcli.exam.screening.search.known_responses import Observed, Ratios, Style
from respcli.exam.screening.search.propagation import Messages, Sizes, explained, prior_odds
from respcli.exam.screening.search.styles import (
    HURRIED_FACTOR,
    LEAST_FOLLOWING,
    NEARLY_ALWAYS,
    Fitted,
    fit_style,
    mirrored,
)
from respcli.settings import in_parallel

#: A pattern counts as found when it explains the sample better than unconnected odd persons, odd
#: items or chance do, by this log likelihood. Real data hold faint ones of every style, so it
#: takes the second to accuse anyone.
MIN_GAIN, ACCUSING_GAIN = 10.0, 20.0
MOST_LEAKS = 12
#: Fewer persons than this are a pair or one person, which other sources look for.
FEWEST_MEMBERS = 3
#: A leak is hurried if such a style fits better than a taught one, and following the source better
#: than ignoring it, each by this log likelihood. Its members must take at most this share of the
#: cohort's time, and be slow on other items by at most this share of their haste.
MARGIN, MOST_OF_COHORTS_TIME, MOST_MIRRORED = 3.0, 0.8, 0.2
#: Nobody uses a source that is mostly wrong. That is a misconception, or a way of giving up.
MOST_WRONG = 0.5
#: Wrong answers identify a source if this many members give this share of at least this many.
#: A misconception draws part of a class, and a key most of those who hold it.
KEY_MEMBERS, KEY_AGREEMENT, KEY_WRONG_ANSWERS = 5, 0.6, 4
#: Someone is named as sharing a strength if they belong with at least this chance.
CLEAR_MEMBER = 0.9
#: How a well taught group does on the items that a hurried one knows.
TAUGHT = Style(0.75, 0.95, 0.6)
#: Between looks at everyone, the search follows this many likeliest members, or thrice the leak.
_FOLLOWED = 400
#: The first steps insist on a leak of the starting size and style, or a faint one would be
#: written off before it had been found.
_INSISTING, _STEPS, _EXCHANGES = 3, 4, 3
#: Haste shows person by person, so a search for it presumes at most this many members. More would
#: drown a small ring in a large sample.
_MOST_PRESUMED = 50
#: A search stops when no item's chance of any answer moves by this much in a step.
_SETTLED = 0.1
#: Taken off the log ratio of a person who belongs to another leak.
_BARRED = 1e3


@dataclass(frozen=True)
class Start:
    """Where a search sets out from. ``persons`` ranks who is likely to belong, if anything does.

    The search ``keeps`` to the likeliest style of some kind in `Fitted`, or to the start's own
    style and share of items.
    """

    style: Style
    sizes: Sizes
    persons: np.ndarray | None = None
    keeps: Literal["style", "hurried", "faithful", "start"] = "style"


@dataclass(frozen=True)
class Leak:
    """Log likelihood ratios for ``persons`` and ``items``, and each item's chance of each answer.

    ``if_taught`` is each person's log ratio for being well taught on the items instead, and
    ``agreement`` how often members give the source's wrong answers. ``expected`` is each response's
    ratio if its person is a member.
    """

    persons: np.ndarray
    items: np.ndarray
    answers: np.ndarray
    if_taught: np.ndarray
    agreement: float
    mirrored: float
    expected: np.ndarray
    sizes: Sizes
    fitted: Fitted
    gain: float

    @property
    def membership(self) -> np.ndarray:
        """Each person's chance of having the leak."""
        return logistic(self.persons + prior_odds(self.sizes.persons, self.persons))

    @property
    def members(self) -> np.ndarray:
        return self.membership > 0.5

    @property
    def named(self) -> np.ndarray:
        """Mark the members to report. A strength's edge is vague, so only its clear ones."""
        return self.membership > CLEAR_MEMBER if self.kind == "strength" else self.members

    @property
    def leaked(self) -> np.ndarray:
        """Mark the items that more likely than not belong."""
        return self.answers.sum(axis=1) > 0.5

    @property
    def mostly_wrong(self) -> bool:
        return bool(np.mean(self.answers[self.leaked].argmax(axis=1) != RIGHT) > MOST_WRONG)

    @property
    def kind(self) -> Literal["hurried", "key", "strength"]:
        """What the members share. Only the first two are more than teaching produces."""
        style = self.fitted.style
        if self.gain < ACCUSING_GAIN or self.mostly_wrong:
            return "strength"
        if (
            min(self.fitted.haste, self.fitted.following) > MARGIN
            and style.follows > LEAST_FOLLOWING
            and style.factor * np.exp(self.fitted.slowness) < MOST_OF_COHORTS_TIME
            and self.mirrored < MOST_MIRRORED
        ):
            return "hurried"
        if (
            self.members.sum() >= KEY_MEMBERS
            and self.agreement >= KEY_AGREEMENT
            and _wrongly_keyed(self.answers).sum() >= KEY_WRONG_ANSWERS
        ):
            return "key"
        return "strength"

    @property
    def exposes_items(self) -> bool:
        """Whether the items should be taken as known, whatever is thought of the persons."""
        faithful = self.fitted.style.knows * self.fitted.style.follows >= NEARLY_ALWAYS
        faithful &= self.mirrored < MOST_MIRRORED or self.fitted.style.factor > HURRIED_FACTOR
        faithful &= not self.mostly_wrong
        return self.kind != "strength" or (faithful and self.gain >= ACCUSING_GAIN)


def find_leaks(
    seen: Observed,
    shares: np.ndarray,
    free: np.ndarray,
    starts: Sequence[Start],
    keys: Sequence[Start] = (),
) -> list[Leak]:
    """Return separate leaks, those that accuse their members first.

    ``shares`` holds each item's options' shares of wrong answers, and only the ``free`` persons
    shape a leak. A key's followers may be part of a well taught group, so the searches for
    ``keys`` come last, and must beat its pattern.
    """
    leaks, rival = separate_leaks(seen, shares, starts, free), np.zeros(seen.data.n_persons)
    for leak in leaks if keys else []:
        if leak.kind == "strength" and not leak.mostly_wrong:
            style = leak.fitted.style
            strong = seen.by_scores(style.knows * style.follows, leak.answers[:, RIGHT])
            rival = np.logaddexp(rival, np.log(leak.sizes.persons) + strong)
        else:
            free = free & ~leak.members
    by_key = separate_leaks(replace(seen, rival=rival), shares, keys, free)
    leaks += [leak for leak in by_key if leak.kind != "strength"]
    return sorted(leaks, key=_priority)[:MOST_LEAKS]


def separate_leaks(
    seen: Observed, shares: np.ndarray, starts: Sequence[Start], free: np.ndarray, patience: int = 2
) -> list[Leak]:
    """Search among the ``free`` persons, and again from each fruitful start among those left.

    A start that finds only a strength is tried ``patience`` times.
    """
    leaks: list[Leak] = []
    searches = 0
    while starts and free.sum() >= FEWEST_MEMBERS and len(leaks) < MOST_LEAKS:
        searches += 1
        found = in_parallel(partial(_search, seen, shares, free), starts)
        fruitful = [(leak, start) for leak, start in zip(found, starts, strict=True) if leak]
        starts, taken = [], ~free
        for leak, start in sorted(fruitful, key=lambda each: _priority(each[0])):
            if new := taken[leak.members].mean() < 0.5:
                leaks.append(leak)
                taken = taken | leak.members
            elif start.keeps == "hurried" and leaks and not leaks[-1].exposes_items:
                # Of a group's strong items, those it is quickest on are likeliest to have leaked.
                leaks[-1] = replace(leaks[-1], items=leak.items)
            # A start that a strength has drawn off may have a real leak of its own to find.
            if searches < patience if leak.kind == "strength" else new:
                starts.append(start)
            free = free & ~leak.members
    return leaks


def _priority(leak: Leak) -> tuple[bool, bool, float]:
    return leak.kind == "strength", not leak.exposes_items, -leak.gain


def _wrongly_keyed(answers: np.ndarray) -> np.ndarray:
    return answers[:, RIGHT + 1 :].max(axis=1, initial=0) > 0.9


class _Search:
    """One search, which learns the leak's sizes and style by EM as the messages pass."""

    def __init__(self, seen: Observed, shares: np.ndarray, start: Start, free: np.ndarray) -> None:
        self.seen, self.shares, self.start, self.free = seen, shares, start, free
        self.style, self.sizes = start.style, start.sizes
        if start.keeps == "hurried":
            most = _MOST_PRESUMED / seen.data.n_persons
            self.sizes = replace(start.sizes, persons=min(start.sizes.persons, most))
        self.answers = np.zeros(shares.shape)
        self.answers[:, RIGHT] = start.sizes.items
        self.fitted: Fitted | None = None

    def ratios(self, seen: Observed) -> Ratios:
        leaked = self.answers.sum(axis=1)
        return seen.under(self.style, leaked, leaked - self.answers[:, RIGHT])

    def follow(self, log_ratios: np.ndarray, insisting: int) -> tuple[np.ndarray, float]:
        """Take some steps among the likeliest members.

        Returns everyone's chance of belonging, and the sample's log likelihood ratio.
        """
        everyone = int(self.free.sum())
        most = min(max(_FOLLOWED, int(3 * self.sizes.persons * everyone)), everyone)
        chosen = np.sort(
            np.argsort(-np.where(self.free, log_ratios, -np.inf), kind="stable")[:most]
        )
        seen, among = self.seen.take(chosen), min(self.sizes.persons * everyone / most, 0.9)
        member = logistic(log_ratios[chosen] + prior_odds(among, log_ratios[chosen], insist=True))
        messages = Messages(seen, self.shares, member)
        for step in range(insisting + _STEPS):
            insist = step < insisting
            sizes = replace(self.sizes, persons=among) if insist else self.sizes
            ratios = self.ratios(seen)
            for _ in range(_EXCHANGES):
                messages.exchange(ratios, sizes, insist)
            before, self.answers = self.answers, messages.beliefs(sizes, insist)[1]
            member = logistic(
                messages.persons + prior_odds(sizes.persons, messages.persons, insist)
            )
            if step < insisting - 1:
                continue
            others = (everyone - most) * np.log1p(-self.sizes.persons)
            likelihood = messages.log_likelihood(ratios, self.sizes) + others
            style = self.style
            self._learn(messages, ratios, float(member.sum()), everyone)
            settled = style == self.style and np.abs(self.answers - before).max() < _SETTLED
            if settled or not self.fitted or (not insist and likelihood < 0):
                break
        membership = np.zeros(len(log_ratios))
        membership[chosen] = member
        return membership, likelihood

    def look_at_everyone(self, membership: np.ndarray) -> tuple[Messages, Ratios]:
        messages, ratios = Messages(self.seen, self.shares, membership), self.ratios(self.seen)
        # Those whom another leak explains get a ratio for this one too, but do not shape it.
        barred = ratios._replace(persons=ratios.persons - _BARRED * ~self.free)
        for _ in range(2):
            messages.exchange(barred, self.sizes)
        return messages, barred

    def _learn(self, messages: Messages, ratios: Ratios, members: float, everyone: int) -> None:
        leaked = self.answers.sum(axis=1)
        # Each estimate leans on a prior worth a few persons or items.
        persons = min((members + 1) / (everyone + 30), 0.8)
        self.fitted = fit_style(messages, ratios, leaked)
        if self.start.keeps == "start" or not self.fitted:
            self.sizes = replace(self.sizes, persons=persons)
            return
        self.style = getattr(self.fitted, self.start.keeps)
        self.sizes = Sizes(
            persons=persons,
            items=min((leaked.sum() + 1) / (len(leaked) + 15), 0.9),
            wrong=min((self.answers[:, RIGHT + 1 :].sum() + 0.2) / (leaked.sum() + 4), 0.5),
        )


def _search(seen: Observed, shares: np.ndarray, free: np.ndarray, start: Start) -> Leak | None:
    search = _Search(seen, shares, start, free)
    ranking = start.persons
    if ranking is None:
        ranking = _by_themselves(seen, search.ratios(seen), start.sizes)
    membership, likelihood = search.follow(ranking, _INSISTING)
    if likelihood < MIN_GAIN / 2 or not search.fitted:
        return None
    if free.sum() > _FOLLOWED:
        membership, _ = search.follow(search.look_at_everyone(membership)[0].persons, 0)
    messages, ratios = search.look_at_everyone(membership)
    sizes, data = search.sizes, seen.data

    likelihood = messages.log_likelihood(ratios, sizes) - (~free).sum() * np.log1p(-sizes.persons)
    plain = seen.plain(search.style)
    odd_persons = explained(_by_themselves(seen, plain, sizes)[free], sizes.persons)
    unconnected = Messages(seen, shares, free * sizes.persons)
    unconnected.exchange(plain, sizes)
    gain = likelihood - max(odd_persons, explained(unconnected.item_ratios(sizes), sizes.items), 0)
    if gain < MIN_GAIN or not search.fitted:
        return None

    answers = messages.beliefs(sizes)[1]
    on_wrong = _wrongly_keyed(answers)[data.item] & data.scored
    agrees = seen.option == answers.argmax(axis=1)[data.item]
    weight = messages.member * on_wrong
    taught = TAUGHT if search.style.factor <= HURRIED_FACTOR else search.style
    if_taught = messages.if_taught(seen.under(taught, answers[:, RIGHT]))
    odds = messages.persons + prior_odds(sizes.persons, messages.persons)
    leak = Leak(
        persons=messages.persons + _BARRED * ~free,
        items=messages.item_ratios(sizes),
        answers=answers,
        if_taught=if_taught,
        agreement=float((weight * agrees).sum() / max(weight.sum(), 1e-9)),
        mirrored=mirrored(seen, logistic(odds) > 0.5, answers.sum(axis=1) > 0.5),
        expected=1 + messages.leaked * (plain.base - 1) + messages.matched * plain.bonus,
        sizes=sizes,
        fitted=search.fitted,
        gain=float(gain),
    )
    return leak if (leak.members & free).sum() >= FEWEST_MEMBERS and leak.leaked.any() else None


def _by_themselves(seen: Observed, ratios: Ratios, sizes: Sizes) -> np.ndarray:
    """Return each person's log ratio for knowing so many items, whichever they are."""
    excess = ratios.base - 1 + ratios.bonus * seen.data.correct
    return seen.data.by_person(np.log1p(sizes.items * excess)) + ratios.persons
