"""Time stamps: seconds on some clock, or dates and times in the usual spellings."""

import logging
from collections.abc import Sequence
from datetime import datetime

import polars as pl

from respcli.errors import InputError
from respcli.ingest.clean import numbers
from respcli.ingest.clean.rows import BadValues, blank, reject
from respcli.ingest.options import Options

log = logging.getLogger(__name__)

_STAMP = pl.Datetime("us")
_CLOCKS = (
    *("T%H:%M:%S%.f", " %H:%M:%S%.f", "T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", " %H:%M:%S%.f UTC"),
    *("T%H:%M", " %H:%M", "T%H:%M%#z", " %I:%M:%S %p", " %I:%M %p", ""),
    *(" %I:%M:%S %p GMT%#z", " %H:%M:%S %#z"),
)
_PLAIN_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d %B %Y", "%d-%b-%Y", "%B %d %Y")
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y")
#: In English, German, French, Spanish, Italian, Portuguese, Dutch, Polish and Russian.
_MONTHS = (
    "January januar jänner janvier enero gennaio janeiro januari stycznia января",
    "February februar février febrero febbraio fevereiro februari lutego февраля",
    "March märz mars marzo março maart marca марта",
    "April avril abril aprile kwietnia апреля",
    "May mai mayo maggio maio mei maja мая",
    "June juni juin junio giugno junho czerwca июня",
    "July juli juillet julio luglio julho lipca июля",
    "August août agosto augustus sierpnia августа",
    "September septembre septiembre settembre setembro września сентября",
    "October oktober octobre octubre ottobre outubro października октября",
    "November novembre noviembre novembro listopada ноября",
    "December dezember décembre diciembre dicembre dezembro grudnia декабря",
)
#: Other spellings of a date or a clock, each with the one that the layouts know.
_RESPELT = {
    r"^[A-Za-z]+day, ": "",
    r",\s+|\s{2,}|[\u202f\xa0]": " ",
    r"M GMT([+-])(\d)\b": "M GMT${1}0${2}",
    r"^(\d{4}) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]": "${1}-${2}-${3}",
    r" (\d\d?)\.(\d\d)\.(\d\d)$": " ${1}:${2}:${3}",
}
_NAMED_MONTH = r"^(\d\d?)\.? (?:de )?(\p{L}{3,})\.? (?:de )?(\d{4})\s*"
SERIAL = "serial"
_REMEDY = "Correct it, or give the layout, such as --date-format '%d/%m/%Y %H:%M'."


def to_stamps(column: pl.Series, options: Options, role: str = "timestamp") -> pl.Series:
    """Return seconds, or date-times without a zone; those that state one are given in UTC."""
    if column.dtype in (pl.Datetime, pl.Date):
        return column.cast(_STAMP)
    if options.date_format == SERIAL:
        days = numbers.to_numbers(column, options.decimal, role)
        reject(column.filter(~days.is_between(0, 1e6)), "is not a spreadsheet date", _REMEDY)
        milliseconds = (days * 86_400_000).round().cast(pl.Int64).cast(pl.Duration("ms"))
        return (milliseconds + datetime(1899, 12, 30)).cast(_STAMP)
    if options.date_format and (column.dtype == pl.String or column.dtype.is_integer()):
        stamps = _read(text := _without_blanks(column.cast(pl.String)), options.date_format)
        reject(column.filter(stamps.is_null() & text.is_not_null()), "is not a date", _REMEDY)
        return stamps
    if column.dtype == pl.String and _has_dates(column):
        return to_dates(column, None)
    unit = None if options.time_unit in ("log-s", "log-ms", "m:ss") else options.time_unit
    seconds = numbers.to_seconds(column, options.decimal, unit, role)
    reject(column.filter(seconds.is_infinite()), "is not a time stamp", _REMEDY)
    if options.time_unit is None and _look_like_days(seconds):
        remedy = f"Give --date-format {SERIAL}, or --time-unit s if these are seconds."
        reject(column.drop_nulls(), "looks like a spreadsheet's date number", remedy)
    return seconds


def in_seconds(stamps: pl.Series) -> pl.Series:
    """Return stamps of either kind as seconds."""
    return stamps.dt.epoch("us") / 1e6 if stamps.dtype == pl.Datetime else stamps.cast(pl.Float64)


def _has_dates(text: pl.Series) -> bool:
    return text.str.contains(r"^\d+[-/]\w+[-/]\d|^\d\d?\.\d\d?\.\d|\p{L}{3}.* \d{4}").any()


def _look_like_days(seconds: pl.Series) -> bool:
    """Whether stamps are day counts of this century, far too close together to be seconds."""
    if not seconds.is_between(36_526, 73_051).all():
        return False
    steps = seconds.unique().sort().diff()
    return (steps < 0.1).sum() > steps.count() / 2 or ((seconds * 1000).round(4) % 1 != 0).any()


def readings(column: pl.Series, layout: str | None = None) -> list[pl.Series]:
    """Return the ways in which all dates can be read: two if day and month could be swapped.

    The ``layout`` is used if it fits, since it may be meant for another file.
    """
    if column.dtype != pl.String:
        return [to_stamps(column, Options())]
    text = _without_blanks(column)
    if layout and (stamps := _read(text, layout)).count() == text.count():
        return [stamps]
    for spelt, usual in _RESPELT.items():
        if text.str.contains(spelt).any():
            text = text.str.replace_all(spelt, usual)
    if text.str.contains(r"^\d\d?\.? \p{L}").any():
        text = numbers.by_distinct(text, _in_english)
    orders = (_DAY_FIRST, _MONTH_FIRST)[: 1 + text.str.contains(r"^\d\d?[-/]\d").any()]
    found = [_read_any(text, (*_PLAIN_DATES, *order)) for order in orders]
    best = max(found, key=pl.Series.count)
    reject(column.filter(best.is_null() & text.is_not_null()), "is not a date", _REMEDY)
    return [each for each in found if each.count() == best.count()]


def to_dates(column: pl.Series, layout: str | None) -> pl.Series:
    """Return the one reading of some dates."""
    first, *others = readings(column, layout)
    for other in others:
        reject(column.filter(other != first), "could have the day or the month first", _REMEDY)
    return first


def sitting_dates(column: pl.Series, options: Options) -> pl.Series:
    """Return the dates of sittings, or nulls: no mark depends on a date that nobody asked for."""
    if column.dtype == pl.String:  # A zone's abbreviation is ambiguous, and only the day matters.
        column = column.str.replace(r"([AP]M) [A-Z]{3,4}$", "${1}")
    try:
        if (dates := to_stamps(column, options)).dtype == pl.Datetime:
            return dates
    except BadValues as bad:
        if options.col.get("sitting_date"):
            raise
        log.warning('No dates of sittings: "%.40s" %s. %s', bad.values.min(), bad.problem, _REMEDY)
    return blank(len(column), _STAMP)


def _without_blanks(column: pl.Series) -> pl.Series:
    return column.set(numbers.is_missing(column).fill_null(False), None)


def _in_english(text: pl.Series) -> pl.Series:
    """Rewrite dates such as "4. März 2030", "4 de marzo de 2030" and "4 oct. 2030"."""
    english = {}
    for word in text.str.extract(_NAMED_MONTH, 2).drop_nulls().unique():
        # An abbreviation counts if it starts the names of one month alone.
        months = [each.split()[0] for each in _MONTHS if f" {word.lower()}" in f" {each.lower()}"]
        if len(months) == 1:
            english[f" {word} "] = f" {months[0]} "
    bare = text.str.replace(_NAMED_MONTH, "${1} ${2} ${3} ")
    return (bare.str.replace_many(english) if english else bare).str.strip_chars()


def _read_any(text: pl.Series, dates: Sequence[str]) -> pl.Series:
    """Read values with each layout that one of them shows, until one fits no layout."""
    stamps = pl.Series(text.name, dtype=_STAMP).clear(len(text))
    while len(left := text.filter(stamps.is_null()).drop_nulls()):
        layouts = (date + clock for date in dates for clock in _CLOCKS)
        fitting = next((each for each in layouts if _read(left[:1], each).count()), None)
        if fitting is None:
            break
        stamps = stamps.fill_null(_read(text, fitting))
    return stamps


def _read(text: pl.Series, layout: str) -> pl.Series:
    try:
        stamps = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f'--date-format "{layout}" is not a layout. {_REMEDY}') from error
    stamps = stamps.cast(_STAMP)
    # %Y also takes the 24 of 01/02/24.
    return pl.select(pl.when(stamps >= datetime(1900, 1, 1)).then(stamps)).to_series()
