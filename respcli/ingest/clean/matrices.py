"""A matrix of scores and a matrix of times, as one wide table."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean import roles, summaries
from respcli.ingest.clean.roles import ITEM, ROW_LABELS
from respcli.ingest.clean.rows import as_text, visible
from respcli.ingest.clean.working import FILE, ROW
from respcli.wording import listing


def pair_matrices(
    scores: pl.DataFrame, times: pl.DataFrame, col: Mapping[str, str], exact: bool
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Return the two matrices as one wide table, with its ``--col``.

    Rows and columns are matched by their labels where both have the same, else by position.
    """
    (scores, persons, items), (times, timed_persons, timed_items) = (
        _labelled(matrix, col, exact) for matrix in (scores, times)
    )
    if (scores.height, len(items)) != (times.height, len(timed_items)):
        raise InputError(
            f"the scores are {scores.height} persons by {len(items)} items, and --times is "
            f"{times.height} by {len(timed_items)}. Give two matrices of one shape."
        )
    if places := _places(items, timed_items, "items"):
        timed_items = [timed_items[place] for place in places]
    else:
        _check_numbering(items, timed_items)
    if persons is not None and timed_persons is not None and not persons.equals(timed_persons):
        places = _places(list(map(str, persons)), list(map(str, timed_persons)), "persons")
        if not places:
            raise InputError("the scores and --times list different persons. Give the same ids.")
        times = times[places]
    ids = persons if persons is not None else timed_persons
    wide = scores.select(FILE, ROW).with_columns(
        *([] if ids is None else [ids.alias("person")]),
        *(scores[item].alias(f"score {item}") for item in items),
        *(times[name].alias(f"time {item}") for item, name in zip(items, timed_items, strict=True)),
    )
    others = {role: name for role, name in col.items() if role != "person"}
    return wide, others | {"score": f"score {ITEM}", "time": f"time {ITEM}"}


def _labelled(
    matrix: pl.DataFrame, col: Mapping[str, str], exact: bool
) -> tuple[pl.DataFrame, pl.Series | None, list[str]]:
    """Return a matrix without rows of summaries, its persons if it names them, and its items."""
    columns = visible(matrix)
    person = roles.assign(columns, col, ["person"]).get("person", ROW_LABELS)
    # Beside a column of ids, row labels are only R's or pandas's row numbers.
    items = [name for name in columns if name not in (person, ROW_LABELS)]
    totals = [] if exact else summaries.summary_columns(matrix, {n: {"cell": n} for n in items})
    items = [item for item in items if item not in totals]
    if person not in columns:
        return matrix, None, items
    if not exact:
        matrix = summaries.without_summary_rows(matrix, {"person": person})
    return matrix, as_text(matrix[person]), items


def _places(ours: Sequence[str], theirs: Sequence[str], what: str) -> list[int] | None:
    """Return where each of our labels stands in theirs, but for case and punctuation.

    That is None if no label is shared, and an error if only some are.
    """
    for spelling in (str, roles.plain):
        places = {spelling(label): place for place, label in enumerate(theirs)}
        if len(places) == len(theirs) and places.keys() == set(map(spelling, ours)):
            return [places[spelling(label)] for label in ours]
    odd = set(ours) ^ set(theirs)
    if odd and places.keys() & set(map(roles.plain, ours)):
        raise InputError(
            f"the scores and --times name different {what}: {listing(sorted(odd))}. "
            "Give both the same labels."
        )
    return None


def _check_numbering(items: Sequence[str], timed_items: Sequence[str]) -> None:
    """Refuse to pair columns by position if their labels suggest another pairing."""
    for part in (r"\d+", r"\d+|[^\W\d_]+"):
        ours, theirs = (_own_parts(labels, part) for labels in (items, timed_items))
        if ours != theirs and sorted(ours) == sorted(theirs):
            raise InputError(
                f"the scores have the labels {listing(items)}, and --times has "
                f"{listing(timed_items)}, which seem to be in another order. Give both the same "
                "labels."
            )
    choices.tell("Scores and times label their items differently, and were paired by position.")


def _own_parts(labels: Sequence[str], part: str) -> list[list[str]]:
    """Return each label's parts, without those that all have, such as the "time" of "alg_time"."""
    split = [[each.lstrip("0") for each in re.findall(part, n.casefold())] for n in labels]
    shared = set(split[0]).intersection(*split) if split else set()
    return [[each for each in parts if each not in shared] for parts in split]
