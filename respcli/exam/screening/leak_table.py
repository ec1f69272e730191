"""The leaks that were found, as numbers, facts and sentences."""

import numpy as np
import polars as pl

from respcli.exam.screening.honest.answer_options import RIGHT
from respcli.exam.screening.sample import Sample
from respcli.tables.kinds.flags import LeakFacts
from respcli.wording import count, listing


def numbered(marks: list[np.ndarray], size: int) -> pl.Series:
    """Return the number, from 1, of the first leak that marks each person or item."""
    number = np.select(marks, range(1, len(marks) + 1), 0) if marks else np.zeros(size, int)
    return pl.Series(number).replace(0, None)


def describe_leaks(sample: Sample) -> tuple[list[LeakFacts], list[str]]:
    """Return each leak's facts, and a note on each."""
    facts, notes = [], []
    for number, leak in enumerate(sample.leaks, 1):
        style = leak.fitted.style
        facts.append(
            LeakFacts(
                number=number,
                kind=leak.kind,
                persons=int(leak.named.sum()),
                items=int(leak.leaked.sum()),
                wrong_answers=int(np.sum(leak.leaked & (leak.answers.argmax(axis=1) != RIGHT))),
                time_factor=style.factor,
                knows=round(style.knows, 2),
                follows=round(style.follows, 2),
                gain=leak.gain,
            )
        )
        notes.append(_sentence(facts[-1], sample.items.ids.filter(leak.leaked)))
    return facts, notes


def _sentence(leak: LeakFacts, items: pl.Series) -> str:
    who, what = count(leak.persons, "candidate"), f"{count(leak.items, 'item')} ({listing(items)})"
    if leak.kind == "strength":
        return (
            f"Pattern {leak.number}: about {who} are stronger than expected on {what}. That may be "
            "teaching or a leak, so it flags nobody. If other evidence shows that items leaked, "
            "give them to `flag --compromised`."
        )
    how = "alike"
    if leak.kind == "hurried":
        how = f"in about {leak.time_factor:.0%} of their usual time where they know them"
    wrong = f", sharing {count(leak.wrong_answers, 'wrong answer')}" if leak.wrong_answers else ""
    return f"Leak {leak.number}: about {who} answer {what} {how}{wrong}."
