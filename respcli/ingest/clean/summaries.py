"""Rows and columns of totals, means and the like, which would pass for persons and items."""

import re
from collections.abc import Collection, Iterable, Mapping

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean.rows import ROW, visible
from respcli.wording import count, listing

_TOTALS = r"(sub)?totals?|totale|totaal|overall|gesamt|summe"
_STATISTICS = (
    r"sums?|means?|averages?|avg|medians?|std?[._ ]*dev|standard deviation|variance|minimum|"
    r"maximum|percent(age)?|pct|(percent|%|proportion) correct|points possible|"
    r"mittelwert|(gesamt)?durchschnitt|moyenne|promedio|gemiddelde"
)
#: These could also be somebody's name or initials.
_SHORT = r"sd|std|se|min|max|n|count|mode|range|tot|all|media"


def _label(words: str) -> str:
    whose = r"(grand|overall|class|group|column|item|test|quiz)[._ ]"
    return rf"(?i)^({whose})?({words})([._ ](scores?|marks?|points|times?))?( ?\(.*\))?[:.]?$"


SUMMARY = _label(f"{_TOTALS}|{_STATISTICS}")
_TOTAL, _MAYBE = _label(_TOTALS), _label(_SHORT)
_UNLESS_REAL = "If they are persons or items, give --ids exact."


def without_summary_rows(table: pl.DataFrame, found: Mapping[str, str]) -> pl.DataFrame:
    """Return a table without the rows that are labelled as summaries, and say which they were."""
    person = table[found["person"]] if "person" in found else None
    first = table[visible(table)[0]]
    summary = pl.repeat(False, table.height, eager=True)
    if person is not None:
        summary |= _summarising(person)
    # Elsewhere "Average" may be a level of some covariate.
    if person is None:
        summary |= _summarising(first) & first.is_unique()
    elif person.has_nulls():
        summary |= _summarising(first) & person.is_null()
    items = table[found["item"]] if "item" in found else pl.Series()
    if items.dtype == pl.String and (labels := _summary_items([*items.unique().drop_nulls()])):
        summary |= items.is_in(labels).fill_null(False)
    if not summary.any():
        return table
    choices.note(
        f"Left out {count(int(summary.sum()), 'row')} of totals, means or the like.",
        f"See row {listing(table[ROW].filter(summary))}. {_UNLESS_REAL}",
    )
    return table.filter(~summary)


def summary_columns(columns: Mapping[str, Iterable[str]]) -> list[str]:
    """Return the items of a wide table that are summaries, and name their columns."""
    if totals := _summary_items(columns):
        names = listing(name for item in totals for name in columns[item])
        choices.note(f"Columns of totals, means or the like are not items: {names}.", _UNLESS_REAL)
    return totals


def _summary_items(items: Collection[str]) -> list[str]:
    """Return the items that are summaries: "mean" is one beside Q1, but not beside "ratio"."""
    numbered = [item for item in items if re.search(r"\d", item)]
    others = [item for item in items if not re.search(r"\d", item)]
    pattern = f"{SUMMARY}|{_MAYBE.removeprefix('(?i)')}"
    like = [item for item in others if re.match(pattern, item)]
    if numbered and like == others:
        return like
    return [item for item in like if re.match(_TOTAL, item) and len(items) > 1]


def _summarising(labels: pl.Series) -> pl.Series:
    """Whether each label is a summary's. A short one must follow another, or stand among codes."""
    nothing = pl.repeat(False, len(labels), eager=True)
    if labels.dtype != pl.String:
        return nothing
    distinct = labels.drop_nulls().unique()
    clear, short = distinct.str.contains(SUMMARY), distinct.str.contains(_MAYBE)
    if not (clear | short).any():
        return nothing
    summary = labels.is_in(distinct.filter(clear).implode()).fill_null(False)
    maybe = labels.is_in(distinct.filter(short).implode()).fill_null(False)
    others = distinct.filter(~clear & ~short)
    if len(others) > 1 and others.str.contains(r"[\d@]").all():
        return summary | maybe
    at_foot = (summary | maybe).cast(pl.Int8).cum_min(reverse=True) == 1
    return summary | (maybe & ((summary & at_foot).cum_sum() > 0))
