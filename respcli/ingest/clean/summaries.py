"""Rows and columns of totals, means and the like, which would pass for persons and items.

They are known by their labels, or in any language by restating the other rows or columns.
"""

import re
from collections.abc import Collection, Mapping

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean.numbers import loosely
from respcli.ingest.clean.rows import visible
from respcli.ingest.clean.working import ROW
from respcli.wording import count, listing

_TOTALS = r"(sub)?totals?|totale|totaal|overall|gesamt|summe"
_STATISTICS = (
    r"sums?|means?|averages?|avg|medians?|std?[._ ]*dev|deviation|variance|minimum|maximum|"
    r"percent(age)?|pct|correct|points possible|difficulty|easiness|facility|discrimination|"
    r"p.?values?|answer.?key|mittelwert|(gesamt)?durchschnitt|moyenne|promedio|gemiddelde"
)
#: These could also be somebody's name or initials.
_SHORT = r"sd|std|se|min|max|n|count|mode|range|tot|all|media|key|points|marks|weights?"
_BEFORE = r"grand|class|group|column|item|test|quiz|std|standard|raw|n|number|proportion"
_AFTER = r"of|per|items?|scores?|marks?|points|times?"


def _label(words: str) -> str:
    """Return what matches one of the words among others of their kind, as in "Sum of scores"."""
    before, after = (f"({_TOTALS}|{_STATISTICS}|{n})" for n in (_BEFORE, f"{_AFTER}|{_SHORT}"))
    return rf"(?i)^[%# ]*({before}[._ /]+)*({words})([._ /]+{after})*( ?\(.*\))?[:.% ]*$"


_SUMMARY, _TOTAL, _MAYBE = map(_label, (f"{_TOTALS}|{_STATISTICS}", _TOTALS, _SHORT))
_PART = r"[._ ]?((part|section|block|module|scale|subtest)[._ ]?)?\d+[._ ]?"
_SUBTOTAL = rf"(?i)^({_PART}(sub)?total|(sub)?total{_PART})$"
_CODE = r"[\d@]"
_UNLESS_REAL = "If they are persons or items, give --ids exact."
#: More words than this among codes are names, not summaries.
_FEW = 5
#: A mean is written with at least one decimal.
_ROUNDING = 0.051


def without_summary_rows(table: pl.DataFrame, found: Mapping[str, str]) -> pl.DataFrame:
    """Return a table without its rows of summaries, and say which they were."""
    person = table[found["person"]] if "person" in found else None
    first = table[visible(table)[0]]
    # Elsewhere "Average" may be a level of some covariate.
    summary = _summarising(first) & first.is_unique() if person is None else _summarising(person)
    if person is not None and person.has_nulls():
        summary |= _summarising(first) & person.is_null()
    if "item" not in found:
        summary = _with_restating_rows(table, first if person is None else person, summary)
    elif (items := table[found["item"]]).dtype == pl.String:
        summary |= items.is_in(_summary_items([*items.unique().drop_nulls()])).fill_null(False)
    if not summary.any():
        return table
    choices.note(
        f"Left out {count(int(summary.sum()), 'row')} of totals, means or the like.",
        f"See row {listing(table[ROW].filter(summary))}. {_UNLESS_REAL}",
    )
    return table.filter(~summary)


def summary_columns(table: pl.DataFrame, columns: Mapping[str, Mapping[str, str]]) -> list[str]:
    """Return the items that are summaries, given each item's column for each role."""
    totals = _summary_items(columns)
    numbered = [item for item in columns if re.search(r"\d", item) and item not in totals]
    for item in [each for each in columns if each not in {*numbered, *totals}][-_FEW:]:
        for role, name in columns[item].items():
            parts = [loosely(table[columns[n][role]]) for n in numbered if role in columns[n]]
            if item not in totals and _restates(loosely(table[name]), pl.DataFrame(parts)):
                totals.append(item)
    if totals:
        names = choices.some(name for item in totals for name in columns[item].values())
        choices.note(f"Columns of totals, means or the like are not items: {names}.", _UNLESS_REAL)
    return totals


def _summary_items(items: Collection[str]) -> list[str]:
    """Return the items that are summaries: "mean" is one beside Q1, but not beside "ratio"."""
    labels = pl.Series(list(items), dtype=pl.String)
    numbered, like = labels.str.contains(r"\d"), labels.str.contains(f"{_SUMMARY}|{_MAYBE}")
    summary = labels.str.contains(_TOTAL)
    if numbered.any() and (numbered | like).all():
        summary |= like | labels.str.contains(_SUBTOTAL)
    return [] if summary.all() else labels.filter(summary).to_list()


def _summarising(labels: pl.Series) -> pl.Series:
    """Whether each label is a summary's. A short one must follow another, or stand among codes."""
    nothing = pl.repeat(False, len(labels), eager=True)
    if labels.dtype != pl.String:
        return nothing
    distinct = labels.drop_nulls().unique()
    clear, short = distinct.str.contains(_SUMMARY), distinct.str.contains(_MAYBE)
    if not (clear | short).any():
        return nothing
    summary = labels.is_in(distinct.filter(clear).implode()).fill_null(False)
    maybe = labels.is_in(distinct.filter(short).implode()).fill_null(False)
    others = distinct.filter(~clear & ~short)
    if len(others) > 1 and others.str.contains(_CODE).all():
        return summary | maybe
    at_foot = (summary | maybe).cast(pl.Int8).cum_min(reverse=True) == 1
    return summary | (maybe & ((summary & at_foot).cum_sum() > 0))


def _with_restating_rows(table: pl.DataFrame, labels: pl.Series, summary: pl.Series) -> pl.Series:
    """Also mark the rows below a list of codes whose cells sum up the coded rows."""
    if labels.dtype != pl.String:
        return summary
    coded = labels.str.contains(_CODE).fill_null(False) & ~summary
    others = (~coded & ~summary).arg_true()
    if not 0 < len(others) <= _FEW or coded.sum() < 2 or coded[others[0] :].any():
        return summary
    cells = pl.DataFrame([loosely(table[name]) for name in visible(table)])
    parts = cells.filter(coded).transpose()
    restating = [row for row in others if _restates(cells[row].transpose().to_series(), parts)]
    return summary.clone().scatter(restating, True) if restating else summary


def _restates(values: pl.Series, parts: pl.DataFrame) -> bool:
    """Whether values are the parts' sums or means, and could not be just one more part."""
    if parts.width < 2:
        return False
    sums, means = parts.sum_horizontal(), parts.mean_horizontal()
    novel = (values != parts.min_horizontal()) & (values != parts.max_horizontal())
    close = (((values - each).abs() <= _ROUNDING).all() for each in (sums, means))
    return novel.sum() > 1 and any(close)
