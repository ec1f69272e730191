"""Numbers, scores and durations, as people write them."""

from collections.abc import Callable

import polars as pl

from respcli.ingest.clean.rows import blank, reject
from respcli.ingest.options import DecimalMark, TimeUnit

#: What programs and people write for "no value", in lower case.
MISSING_WORDS = [
    *("na", "n/a", "nan", "null", "none", ".", "-", "--", "–", "—", "\\n"),
    *("#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#num!"),
]
_RIGHT = ("y", "yes", "t", "true", "correct", "right")
_WRONG = ("n", "no", "f", "false", "incorrect", "wrong")
_SCORES = dict.fromkeys(_RIGHT, 1.0) | dict.fromkeys(_WRONG, 0.0)
_YES = ("1", "y", "yes", "t", "true", "ja", "oui", "si", "sí", "wahr", "scored", "operational")
_NO = ("0", "n", "no", "f", "false", "nein", "non", "falsch", "unscored", "pilot", "pretest")
SECONDS_IN = {"s": 1, "ms": 0.001, "min": 60, "day": 86400, "log-s": 1, "log-ms": 0.001, "m:ss": 1}

_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_WITH_POINT = r"^[+-]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?([eE][+-]?\d+)?$"
_WITH_COMMA = r"^[+-]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?([eE][+-]?\d+)?$"
_AMOUNT = r"(\d+(?:\.\d+)?)"
#: A spreadsheet's time of day is a date-time on its day zero, in either of its calendars.
_DAY_ZERO = r"(?:1899-12-3[01]|1904-01-01) "
_WHOLE_MINUTES = rf"^(?:{_DAY_ZERO})?(\d+:[0-5]\d):00$"
#: Three times all end in :00 by chance once in 216,000.
_ENOUGH_WHOLE_MINUTES = 3
#: Each has four groups: days, hours, minutes and seconds.
_DURATIONS = (
    rf"^p(?:0y)?(?:0m)?(?:{_AMOUNT}d)?(?:t(?:{_AMOUNT}h)?(?:{_AMOUNT}m)?(?:{_AMOUNT}s)?)?$",
    rf"^(?:{_DAY_ZERO}|(\d+) days? )?(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)$",
    rf"^(?:{_AMOUNT} ?d(?:ays?)? ?)?(?:{_AMOUNT} ?h(?:ours?|rs?)? ?)?"
    rf"(?:{_AMOUNT} ?m(?:in(?:ute)?s?)? ?)?(?:{_AMOUNT} ?s(?:ec(?:ond)?s?)?)?$",
)


def by_distinct(column: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Parse each distinct value once."""
    distinct = column.drop_nulls().unique()
    parsed = parse(distinct)
    if distinct.is_empty():
        return parsed.clear(len(column)).alias(column.name)
    return column.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype)


def is_missing(text: pl.Series) -> pl.Series:
    """Whether each text is a word for "no value"."""
    return text.str.to_lowercase().is_in(MISSING_WORDS)


def shows_decimal_comma(text: pl.Series) -> bool:
    """Whether a column holds a number whose comma can only be a decimal mark."""
    commas = text.filter(text.str.contains(",", literal=True))
    return (commas.str.contains(_WITH_COMMA) & ~commas.str.contains(_EITHER_WAY)).any()


def lenient_numbers(text: pl.Series, decimal: DecimalMark | None) -> pl.Series:
    """Return the numbers in text, and null for anything else.

    ``1,234`` and ``1.234`` are read by what the column's other values show, then by ``decimal``.
    """
    clean = text.str.normalize("NFKC").str.replace("−", "-").str.replace_all("’", "'")
    point = clean.str.replace_all("[, ']", "").cast(pl.Float64, strict=False)
    comma = clean.str.replace_all("[. ']", "").str.replace(",", ".").cast(pl.Float64, strict=False)
    fits_point, fits_comma = clean.str.contains(_WITH_POINT), clean.str.contains(_WITH_COMMA)
    points, commas = (fits_point & ~fits_comma).any(), (fits_comma & ~fits_point).any()
    if points != commas:
        decimal = "," if commas else "."
    if decimal is None:
        reject(
            text.filter(clean.str.contains(_EITHER_WAY) & clean.str.contains(",")),
            "could have a decimal comma or a thousands comma",
            "Give the decimal mark: --decimal , or --decimal .",
        )
    as_point = pl.when(fits_point).then(point)
    as_comma = pl.when(fits_comma).then(comma)
    readings = (as_comma, as_point) if decimal == "," else (as_point, as_comma)
    return pl.select(pl.coalesce(readings)).to_series()


def plain_numbers(column: pl.Series, decimal: DecimalMark | None) -> pl.Series | None:
    """Return a column as floats if it needs no interpreting, as most do; otherwise None."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    if column.dtype != pl.String or decimal == ",":
        return None
    floats = column.cast(pl.Float64, strict=False)
    failed = column.filter(floats.is_null()).drop_nulls()
    return floats.fill_nan(None) if is_missing(failed.unique()).all() else None


def loosely(column: pl.Series) -> pl.Series:
    """Return the numbers in a column that may hold anything, and null for the rest."""
    if column.dtype == pl.String:
        column = column.str.replace(",", ".", literal=True)
    elif not column.dtype.is_numeric():
        return blank(len(column), pl.Float64).alias(column.name)
    return column.cast(pl.Float64, strict=False)


def out_of(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return cells such as "1.00 / 2" as their two parts, and other cells with no second part."""
    if not text.str.contains("/", literal=True).any():
        return text, text.clear(len(text))
    points, most = text.str.extract_groups(r"^([-\d.,]*) ?/ ?(\d[\d.,]*)$").struct.unnest()
    return points.fill_null(text).replace("", None).alias(text.name), most


def whole_numbers(column: pl.Series, decimal: DecimalMark | None) -> pl.Series:
    """Return a column of counts or places."""
    values = to_numbers(column, decimal, column.name)
    reject(
        column.filter((values != values.round()) | ~values.is_between(0, 2**31 - 2)),
        "is not a whole number from 0 up",
        f"Correct it, or mark it as missing with --na {column.name}=VALUE.",
    )
    return values.cast(pl.Int32)


def to_numbers(
    column: pl.Series,
    decimal: DecimalMark | None,
    role: str,
    wanted: str = "a number",
    read: Callable[[pl.Series, DecimalMark | None], pl.Series] = lenient_numbers,
) -> pl.Series:
    """Return a column of numbers. ``read`` finds them in text, and gives null for anything else."""
    if (numbers := plain_numbers(column, decimal)) is not None:
        return numbers
    remedy = f"Correct it, mark it as missing with --na {role}=VALUE, or use --col {role}=NAME."
    if column.dtype != pl.String:
        reject(column.drop_nulls(), f"is not {wanted}", remedy)
        return blank(len(column), pl.Float64)

    def parse(text: pl.Series) -> pl.Series:
        values = read(text, decimal)
        reject(text.filter(values.is_null() & ~is_missing(text)), f"is not {wanted}", remedy)
        return values

    return by_distinct(column, parse)


def spelled_scores(text: pl.Series, decimal: DecimalMark | None) -> pl.Series:
    """Return scores written as numbers, as Y and N or the like, or as percentages."""
    named = text.str.to_lowercase().replace_strict(_SCORES, default=None, return_dtype=pl.Float64)
    percent = lenient_numbers(text.str.extract(r"^(.*\d)\s*%$"), decimal) / 100
    return lenient_numbers(text, decimal).fill_null(named).fill_null(percent)


def are_shares(column: pl.Series) -> pl.Series:
    """Whether each score is written as right, wrong or a percentage, and so is not points."""
    if column.dtype != pl.String:
        return pl.repeat(column.dtype == pl.Boolean, len(column), eager=True)
    return column.str.contains(rf"(?i)%$|^({'|'.join(_SCORES)})$")


def to_booleans(column: pl.Series, role: str) -> pl.Series:
    """Return true and false from the usual spellings of yes and no."""
    meanings = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)

    def parse(values: pl.Series) -> pl.Series:
        text = values.cast(pl.String).str.to_lowercase().str.replace(r"^([01])[.,]0+$", "${1}")
        meant = text.replace_strict(meanings, default=None, return_dtype=pl.Boolean)
        remedy = f"Write yes or no, or give --col {role}= if the column is something else."
        reject(values.filter(meant.is_null() & ~is_missing(text)), "is not yes or no", remedy)
        return meant

    return column if column.dtype == pl.Boolean else by_distinct(column, parse)


def to_seconds(
    column: pl.Series, decimal: DecimalMark | None, unit: TimeUnit | None, role: str = "time"
) -> pl.Series:
    """Return seconds from numbers in ``unit``, or from 1:05, PT1M5S or 1 min 5 secs."""

    def scaled(numbers: pl.Series) -> pl.Series:
        if unit in ("log-s", "log-ms"):
            numbers = numbers.exp()
        # Dividing gives the nearest float to 1.001, which multiplying by 0.001 does not.
        return numbers / 1000 if unit in ("ms", "log-ms") else numbers * SECONDS_IN[unit or "s"]

    def read(text: pl.Series, decimal: DecimalMark | None) -> pl.Series:
        return scaled(lenient_numbers(text, decimal)).fill_null(spelled_seconds(text))

    if unit == "m:ss" and column.dtype in (pl.String, pl.Time):
        column = column.cast(pl.String).str.replace(_WHOLE_MINUTES, "${1}")
    if column.dtype in (pl.Time, pl.Duration):
        return column.cast(pl.Duration("us")).dt.total_microseconds() / 1e6
    if (numbers := plain_numbers(column, decimal)) is not None:
        return scaled(numbers)
    return to_numbers(column, decimal, role, "a duration", read)


def state_their_unit(times: pl.Series) -> bool:
    """Whether most times or stamps are typed or spelled as such, and are not bare numbers."""
    if times.dtype != pl.String:
        return times.dtype.is_temporal()
    known = times.filter(~is_missing(times))
    return known.str.contains(r"(?i):|\d ?[dhms]").sum() > len(known) / 2


def look_resaved(times: pl.Series) -> bool:
    """Whether a spreadsheet seems to have taken m:ss for h:mm, and added the seconds.

    It may add them only from 24:00 on, where its clock runs out.
    """
    if times.dtype not in (pl.String, pl.Time):
        return False
    clocks = times.filter(times.cast(pl.String).str.contains(":.*:")).cast(pl.String)
    if not clocks.str.contains(_WHOLE_MINUTES).all():
        return False
    return len(clocks) >= _ENOUGH_WHOLE_MINUTES or (spelled_seconds(clocks) >= 86400).any()


def spelled_seconds(text: pl.Series) -> pl.Series:
    """Return the seconds in durations that state their own unit, and null for other text."""
    clean = text.str.to_lowercase().str.replace(r"(\d),(\d)", "${1}.${2}")
    seconds = clean.str.extract(rf"^{_AMOUNT} ?ms$").cast(pl.Float64, strict=False) / 1000
    for pattern in _DURATIONS:
        groups = clean.str.extract_groups(pattern).struct.unnest().cast(pl.Float64, strict=False)
        parts = [part * size for part, size in zip(groups, (86400, 3600, 60, 1), strict=True)]
        total = pl.when(pl.coalesce(parts).is_not_null()).then(pl.sum_horizontal(parts))
        seconds = seconds.fill_null(pl.select(total).to_series())
    return seconds
