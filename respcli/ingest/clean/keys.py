"""The key that a wide table brings with it, in a row or in a column for each item."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from respcli.errors import InputError
from respcli.ingest import choices
from respcli.ingest.clean import roles
from respcli.ingest.clean.rows import Rows, as_text, visible
from respcli.ingest.clean.working import ROW
from respcli.wording import count, listing

_ROW = r"(?i)^((answer|master)[ _]?)?key([ _(-]+\w\)?)?:?$|^(correct|right) answers?:?$"
#: Scanners want an id on the key's sheet too, and get one such as 0 or 99999.
_NO_ID = r"^(0+|99+)$"
_VERSION = re.compile(r"(?i)version|form$|booklet|variant|set$")
_LABEL_COLUMNS = 5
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


def are_rows(table: pl.DataFrame, person: str | None, answers: str) -> pl.Series:
    """Whether each row is labelled as the key. Beside a real id, the bare word is a surname."""
    ids = as_text(table[person or visible(table)[0]])
    unowned = ids.str.contains(_NO_ID).fill_null(True)
    is_key = ids.str.contains(_ROW).fill_null(False)
    for name in visible(table)[:_LABEL_COLUMNS]:
        if table[name].dtype == pl.String and not roles.shape(answers).fullmatch(name):
            named = unowned | (table[name].str.to_lowercase() != "key")
            is_key |= (table[name].str.contains(_ROW) & named).fill_null(False)
    return is_key


def from_rows(
    table: pl.DataFrame, keys: pl.DataFrame, answers: Mapping[str, str], source: str
) -> dict[str, pl.Series]:
    """Return each item's key for each sitting. Several rows need a column of versions."""
    own, several = pl.repeat(0, table.height, eager=True), keys.n_unique(list(answers.values())) > 1
    theirs, ours = (
        {n: as_text(each[n]).str.to_lowercase() for n in visible(keys) if n not in answers.values()}
        for each in (keys, table)
    )
    versions = [
        name
        for name, values in theirs.items()
        if values.drop_nulls().n_unique() == keys.height
        and (_VERSION.search(name) or (several and ours[name].is_in(values.implode()).all()))
    ]
    if versions:
        name = min(versions, key=lambda name: not _VERSION.search(name))
        own = ours[name].replace_strict(theirs[name], range(keys.height), default=None)
        sat = table.select(pl.any_horizontal(pl.col(answers.values()).is_not_null())).to_series()
        remedy = "Correct it, or add a key row for it."
        Rows(table).refuse(name, sat & own.is_null(), "is a version without a key", remedy)
    elif several:
        raise InputError(
            f"{source} has several keys (rows {listing(keys[ROW])}). Add a column that gives "
            "the version of each key and of each student."
        )
    choices.tell(f"Took the key from {count(keys.height, 'row')} of the file.")
    return {item: keys[name].gather(own) for item, name in answers.items()}
