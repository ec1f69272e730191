"""Stopping at ids that typing or a spreadsheet has split or merged."""

import polars as pl

from respcli.ingest.clean.rows import Rows, existing, reject
from respcli.ingest.options import IdRule

#: A spreadsheet shows a long number as 1.23457E+11, and saves what it shows.
_ROUNDED = r"^\d([.,]\d+[Ee]|E)\+\d\d$"
#: It also keeps only 15 digits, and writes zeros for the rest.
_TOO_LONG, _ZEROED = r"^\d{16,}$", r"^\d{15}0+$"
_ERROR = r"^#(N/A|NV|(NULL|DIV/0|VALUE|REF|NUM)!|NAME\?)$"
#: One in ten real ids ends in a zero.
_ZEROS_BY_CHANCE = 3


def in_lower_case(frame: pl.DataFrame, rule: IdRule | None) -> pl.DataFrame:
    """Return the frame with person and item ids in lower case, if the rule asks for that."""
    if rule != "lower":
        return frame
    return frame.with_columns(_folded(frame[name]) for name in existing(frame, "person", "item"))


def _folded(ids: pl.Series) -> pl.Series:
    """Return ids in lower case, with ordinary letters and spaces, and no invisible characters."""
    seen = ids.str.normalize("NFKC").str.replace_all(r"\p{Cf}", "")
    return seen.str.replace_all(r"\s+", " ").str.to_lowercase()


def check_ids(rows: Rows, rule: IdRule | None) -> None:
    """Refuse ids that differ only by letter case, have lost digits, or are errors."""
    if rule == "exact":
        return
    for name in ("person", "item"):
        ids = rows.frame[name].drop_nulls().unique()
        long = ids.filter(ids.str.contains(_TOO_LONG))
        zeroed = len(long) > _ZEROS_BY_CHANCE and long.str.contains(_ZEROED).all()
        twins = ids.filter(_folded(ids).is_duplicated()).sort()
        with rows.reading(name):
            reject(
                ids.filter(ids.str.contains(_ERROR)),
                "is a spreadsheet's error, not an id",
                f"Correct it, or leave such rows out with --where \"{name} NOT LIKE '#%'\".",
            )
            reject(
                long if zeroed else ids.filter(ids.str.contains(_ROUNDED)),
                "is an id that a spreadsheet has rounded, which can merge several",
                "Export the file again, and do not save it from a spreadsheet; --ids exact "
                "accepts the ids as they are.",
            )
        if len(twins):
            one, other, *_ = twins.filter(_folded(twins) == _folded(twins)[0])
            problem = f'differs from "{other}" only by letter case, width or spacing'
            remedy = f"If they are one {name}, give --ids lower; if they are two, --ids exact."
            rows.refuse(name, pl.row_index() == pl.col(name).index_of(one), problem, remedy)
