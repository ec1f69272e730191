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
        name = "Pattern" if leak.kind == "strength" else "Leak"
        items = listing(sample.items.ids.filter(leak.leaked))
        notes.append(f"{name} {number}: {what_members_share(facts[-1])} Its items are {items}.")
    return facts, notes


def what_members_share(leak: LeakFacts) -> str:
    """Return a sentence or two that hold for the leak as a whole."""
    who, what = count(leak.persons, "candidate"), f"a set of {count(leak.items, 'item')}"
    if leak.kind == "hurried":
        return f"About {who} tend to answer {what} unusually fast for their own pace."
    said = f"About {who} do better on {what} than their other responses predict."
    if leak.kind == "key" or leak.wrong_answers > leak.items / 4:
        said = (
            f"About {who} tend to give the same answers on {what}. On {leak.wrong_answers:,} of "
            "these items the shared answer is wrong."
        )
    return (
        said
        if leak.kind == "key"
        else f"{said} That may be teaching or a leak, so it flags nobody."
    )
