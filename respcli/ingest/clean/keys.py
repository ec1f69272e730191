"""The key that a wide table brings with it, in a row or in a column for each item."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean import roles
from respcli.ingest.clean.rows import ROW, visible
from respcli.wording import count, listing

_ROW = r"(?i)^((answer|master)[ _]?)?key([ _(-]+\w\)?)?:?$|^(correct|right) answers?:?$"
_COLUMN = re.compile(r"(?i)key(?![a-z])|(correct|right).?answer")


def column_pattern(columns: Sequence[str], answers: str) -> dict[str, str]:
    """Return the pattern of columns such as "Q 1 Key", if each of them goes with an answer's."""
    named = filter(_COLUMN.search, columns)
    shapes = Counter(re.sub(r"\d+", roles.ITEM, name, count=1) for name in named)
    for pattern, n in shapes.most_common(1):
        if n > 1 and pattern != answers:
            items = (m["item"] for m in map(roles.shape(pattern).fullmatch, columns) if m)
            if all(roles.find(answers.replace(roles.ITEM, item), columns) for item in items):
                return {"key": pattern}
    return {}


def are_rows(table: pl.DataFrame, person: str | None) -> pl.Series:
    """Whether each row is labelled as the key, in place of an id or in one of the first cells."""
    labels = table.select(dict.fromkeys([person or visible(table)[0], visible(table)[0]]).keys())
    labelled = pl.selectors.string().str.contains(_ROW)
    return labels.select(pl.any_horizontal(labelled, pl.repeat(False, pl.len())).fill_null(False))[
        :, 0
    ]


def from_rows(
    table: pl.DataFrame, keys: pl.DataFrame, answers: Mapping[str, str], source: str
) -> dict[str, pl.Series]:
    """Return each item's key for each sitting. Several rows need a column of versions."""
    own = pl.repeat(0, table.height, eager=True)
    if keys.n_unique(list(answers.values())) > 1:
        versions = (
            n for n in visible(keys) if n not in answers.values() and keys[n].is_unique().all()
        )
        version = next((n for n in versions if table[n].is_in(keys[n].implode()).all()), None)
        if version is None:
            raise InputError(
                f"{source} has several keys (rows {listing(keys[ROW])}). Add a column that gives "
                "the version of each key and of each student."
            )
        own = table[version].replace_strict(keys[version], range(keys.height), default=None)
    choices.note(f"Took the key from {count(keys.height, 'row')} of the file.", level=logging.INFO)
    return {item: keys[name].gather(own) for item, name in answers.items()}
