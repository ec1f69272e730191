"""Finding patterns: which items, with which answers, shared by whom, and in what style.

Real data always hold some pattern, so the search sets out from several starts, and again after
each find. What a find means is a separate question, which `Pattern` answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from respcli.exam.conventions import DECISIVE, FEWEST, MANY, NOTABLE, SEVERAL
from respcli.exam.hypotheses.burst import TAUGHT
from respcli.exam.hypotheses.leaks.pattern import Pattern, membership
from respcli.exam.hypotheses.leaks.propagation import Messages, Sizes, explained, prior_odds
from respcli.exam.hypotheses.leaks.styles import FACTORS, FOLLOWS, KNOWS, Styles, fit_styles
from respcli.exam.hypotheses.likelihood import HASTES, Observed, Ratios, Style
from respcli.exam.models.item_model import IMPOSSIBLE
from respcli.exam.null.grid import logistic
from respcli.exam.null.options import RIGHT
from respcli.settings import in_parallel

MOST_PATTERNS = 12
#: Between looks at everyone, the search follows this many likeliest members, or thrice the pattern.
_FOLLOWED = 400
#: A search takes this many steps at a fixed prevalence, or a faint pattern would be written off
#: before it was found, and then one more than this. Each passes messages this many times.
_STEPS = 3
#: A search stops when no item's chance of any answer moves by this much in a step.
_SETTLED = 0.1


@dataclass(frozen=True)
class Start:
    """Where a search sets out from, and the styles that it ``keeps`` to on its way.

    ``persons`` ranks who is likely to belong, if anything does.
    """

    style: Style
    sizes: Sizes
    keeps: Literal["any", "hurried", "faithful", "start"] = "any"
    persons: np.ndarray | None = None

    @property
    def allowed(self) -> np.ndarray:
        factor = FACTORS[:, None, None]
        if self.keeps == "faithful":
            return (factor == 1) & (KNOWS[:, None] * FOLLOWS >= TAUGHT.follows)
        return (factor < HASTES[0] + NOTABLE) | (self.keeps == "any")


STARTS = {
    # A few persons who are quick on a few items, or very quick on very few.
    "hurried": Start(Style(0.45, 0.6), Sizes(0.03, 0.08, 0.05), "hurried"),
    "blatant": Start(Style(0.15, 0.9), Sizes(0.03, 0.02, 0.05), "hurried"),
    # Someone who knows much of a form stands out by pace and score, and not on any one item.
    "large": Start(Style(0.4, 0.95), Sizes(0.02, 0.5, 0.05), "hurried"),
    # More who know a quarter of the items, and take their time.
    "calm": Start(Style(1, 0.95), Sizes(0.05, 0.25, 0.1)),
    # A ring of similar persons may follow a key to part of the form, or to all of it.
    "key": Start(Style(1, 0.95), Sizes(0, 0.3, 0.25), "faithful"),
    "whole key": Start(Style(1, 0.95, 0.75), Sizes(0, 0.9, 0.2), "start"),
}


def find_patterns(
    seen: Observed,
    shares: np.ndarray,
    starts: Sequence[Start],
    free: np.ndarray,
    rival: np.ndarray | float = 0.0,
    patience: int = 2,
) -> list[Pattern]:
    """Search among the ``free`` persons, and again from each fruitful start among those left.

    ``shares`` holds each item's options' shares of wrong answers. A person belongs only as far as
    their log ratio beats a ``rival`` one. Where finds overlap, the others are blended into the
    best. A start that finds only what innocence would explain is tried ``patience`` times.
    """
    patterns: list[Pattern] = []
    searches = 0
    while starts and free.sum() >= FEWEST and len(patterns) < MOST_PATTERNS:
        searches += 1
        found = in_parallel(partial(_search, seen, shares, free, rival), starts)
        fruitful = [(each, start) for each, start in zip(found, starts, strict=True) if each]
        starts, taken = [], ~free
        for pattern, start in sorted(fruitful, key=lambda each: -each[0].gain):
            members = pattern.membership > 1 / 2
            if new := taken[members].mean() < 1 / 2:
                patterns.append(pattern)
                taken = taken | members
            elif patterns:
                same = int(np.argmax([each.membership @ members for each in patterns]))
                patterns[same] = patterns[same].blended(pattern)
            # A start that a strength has drawn off may have a real leak of its own to find.
            again = pattern.likely_leak or searches < patience
            if again and (start.persons is None or (new and start.keeps == "hurried")):
                starts.append(start)
            free = free & ~members
    return patterns


class _Search:
    """One search, which learns the pattern's sizes and style by EM as the messages pass."""

    def __init__(self, seen: Observed, shares: np.ndarray, start: Start, handicap: np.ndarray):
        self.seen, self.shares, self.start, self.handicap = seen, shares, start, handicap
        self.style, self.sizes = start.style, start.sizes
        self.everyone = int(np.sum(handicap > IMPOSSIBLE / 2))
        if start.keeps == "hurried":
            # Haste shows person by person, and presuming many would drown a small ring.
            most = 2 * MANY / seen.data.n_persons
            self.sizes = replace(start.sizes, persons=min(start.sizes.persons, most))
        self.answers = np.zeros(shares.shape)
        self.answers[:, RIGHT] = start.sizes.items
        self.styles: Styles | None = None

    def ratios(self, seen: Observed, persons: np.ndarray | slice = slice(None)) -> Ratios:
        leaked = self.answers.sum(axis=1)
        ratios = seen.under(self.style, leaked, leaked - self.answers[:, RIGHT])
        return ratios._replace(persons=ratios.persons + self.handicap[persons])

    def follow(self, log_ratios: np.ndarray, fixed_steps: int) -> tuple[np.ndarray, float]:
        """Take some steps among the likeliest members.

        Returns everyone's chance of belonging, and the sample's log likelihood ratio.
        """
        # A start that ranks the persons for itself knows better where to look.
        fewest = _FOLLOWED if self.start.persons is None else _FOLLOWED // 3
        most = min(max(fewest, int(3 * self.sizes.persons * self.everyone)), self.everyone)
        ranking = np.where(self.handicap > IMPOSSIBLE / 2, log_ratios, -np.inf)
        chosen = np.sort(np.argsort(-ranking, kind="stable")[:most])
        seen, among = (
            self.seen.take(chosen),
            min(self.sizes.persons * self.everyone / most, 1 - 2 * NOTABLE),
        )
        member = logistic(log_ratios[chosen] + prior_odds(among, log_ratios[chosen], fixed=True))
        messages = Messages(seen, self.shares, member)
        for step in range(fixed_steps + _STEPS + 1):
            fixed = step < fixed_steps
            sizes = replace(self.sizes, persons=among) if fixed else self.sizes
            ratios = self.ratios(seen, chosen)
            for _ in range(_STEPS):
                messages.exchange(ratios, sizes, fixed)
            before, self.answers = self.answers, messages.beliefs(sizes, fixed)[1]
            member = logistic(messages.persons + prior_odds(sizes.persons, messages.persons, fixed))
            if step < fixed_steps - 1:
                continue
            others = (self.everyone - most) * np.log1p(-self.sizes.persons)
            likelihood = messages.log_likelihood(ratios, self.sizes) + others
            style = self.style
            self._learn(messages, float(member.sum()))
            moved = np.abs(np.subtract(style, self.style)).max()
            settled = moved < _SETTLED / 3 and np.abs(self.answers - before).max() < _SETTLED
            if settled or not self.styles or (not fixed and likelihood < 0):
                break
        everyone = np.zeros(len(log_ratios))
        everyone[chosen] = member
        return everyone, likelihood

    def look_at_everyone(self, member: np.ndarray) -> tuple[Messages, Ratios]:
        messages, ratios = Messages(self.seen, self.shares, member), self.ratios(self.seen)
        for _ in range(2):
            messages.exchange(ratios, self.sizes)
        return messages, ratios

    def _learn(self, messages: Messages, members: float) -> None:
        """Each size leans on imagined persons, items and answers, few of them in the pattern."""
        leaked = self.answers.sum(axis=1)
        self.styles = fit_styles(messages, leaked)
        self.sizes = replace(self.sizes, persons=(members + 1) / (self.everyone + MANY))
        if self.styles and self.start.keeps != "start":
            self.style = self.styles.mean(self.start.allowed)
            wrong = self.answers[:, RIGHT + 1 :].sum() + SEVERAL * NOTABLE
            self.sizes = Sizes(
                persons=self.sizes.persons,
                items=(leaked.sum() + 1) / (len(leaked) + MANY),
                wrong=min(wrong / (leaked.sum() + SEVERAL), 1 / 2),
            )


def _search(
    seen: Observed, shares: np.ndarray, free: np.ndarray, rival: np.ndarray | float, start: Start
) -> Pattern | None:
    # Those whom another pattern explains get a ratio for this one too, but do not shape it.
    handicap, data = IMPOSSIBLE * ~free - rival, seen.data
    search, ranking = _Search(seen, shares, start, handicap), start.persons
    if ranking is None:
        ranking = search.ratios(seen).total(data, np.full(data.n_items, start.sizes.items))
    member, likelihood = search.follow(ranking, _STEPS)
    if likelihood < DECISIVE / 2 or not search.styles:
        return None
    if free.sum() > _FOLLOWED:
        member, _ = search.follow(search.look_at_everyone(member)[0].persons, 0)
    messages, ratios = search.look_at_everyone(member)
    sizes, answers = search.sizes, messages.beliefs(search.sizes)[1]

    likelihood = messages.log_likelihood(ratios, sizes) - (~free).sum() * np.log1p(-sizes.persons)
    plain = seen.plain(search.style)
    plain = plain._replace(persons=plain.persons - rival)
    odd_persons = plain.total(data, np.full(data.n_items, sizes.items))[free]
    unconnected = Messages(seen, shares, free * sizes.persons)
    unconnected.exchange(plain, sizes)
    odd_items = explained(unconnected.item_ratios(sizes), sizes.items)
    gain = likelihood - max(explained(odd_persons, sizes.persons), odd_items, 0)
    belonging, leaked = membership(messages.persons, sizes.persons), answers.sum(axis=1)
    # One item links nobody to another, and one response must never flag a person.
    if gain < DECISIVE or np.sum(belonging > 1 / 2) < FEWEST or np.sum(leaked > 1 / 2) < 2:
        return None
    if search.styles is None:
        return None

    wrong = answers[:, RIGHT + 1 :].max(axis=1, initial=0) ** 2
    weight = messages.member * wrong[data.item] * data.scored
    agrees = (seen.option == answers.argmax(axis=1)[data.item]) & ~data.correct
    # A classmate of the members shares a third of what they do, wrong answers included.
    style = search.styles.best()
    taught = Style(max(style.factor, TAUGHT.factor), 1.0, style.knows * style.follows / 3)
    miskeyed = leaked - answers[:, RIGHT]
    timing = seen.timing(style, leaked)
    scoring = seen.scoring(style.knows * style.follows, leaked, miskeyed)
    return Pattern(
        persons=messages.under(seen.joined(style, timing, scoring)),
        items=messages.item_ratios(sizes),
        answers=answers,
        if_taught=messages.under(seen.under(taught, leaked, miskeyed)),
        if_clock=messages.under(seen.twin(style, timing)),
        membership=belonging,
        agreement=float((weight * agrees).sum() / max(weight.sum(), 1e-9)),
        expected=1 + messages.leaked * (plain.base - 1) + messages.matched * plain.bonus,
        sizes=sizes,
        styles=search.styles,
        gain=float(gain),
        by_scores=float(belonging @ seen.by_scores(style.knows * style.follows, leaked, miskeyed)),
    )
