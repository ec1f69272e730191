"""The class list in a platform's gradebook export: who each id is."""

import re

import polars as pl

from respcli.errors import InputError
from respcli.tables.ids import as_ids
from respcli.wording import listing

#: What a class list says of a student, besides the id.
ABOUT = ("name", "email", "section")
#: Canvas puts such rows among the students, and people add a total in a spreadsheet.
POINTS_POSSIBLE = "points possible"
_NO_STUDENTS = (POINTS_POSSIBLE, "student, test", "test student", "total", "average")
_NAME, _SECTION = "(first|last|given|family|sur|full|student)? ?name|student", "sections?|groups?"
#: An id as `ingest --pseudonymize-key` makes it.
_PSEUDONYM = r"^[0-9a-f]{20}$"


def cells_of(table: pl.DataFrame) -> pl.DataFrame:
    """Return a side table's own columns as trimmed text."""
    own = (each for each in table if not each.name.startswith("__respcli"))
    return pl.DataFrame([as_ids(each).str.strip_chars().replace("", None) for each in own])


def roster_of(cells: pl.DataFrame, persons: pl.Series) -> pl.DataFrame:
    """Return each student's ``row`` among the cells, their ``person`` and what is said of them.

    One who is not among ``persons`` gets their id from the column that matches those.
    """
    if persons.str.contains(_PSEUDONYM).all():
        raise InputError(
            "the ids are pseudonyms, and --gradebook would put names beside them. Leave it out, "
            "or ingest the quiz without --pseudonymize-key."
        )
    parts, sections = (
        [each for each in cells if re.fullmatch(words, each.name.strip(), re.I)]
        for words in (_NAME, _SECTION)
    )
    parts.sort(key=lambda each: bool(re.match("last|family|sur", each.name.strip(), re.I)))
    # In every language, Moodle begins with the first name and the last.
    parts = parts or [each for each in cells[:, :2] if not each.str.contains(r"@|^\d+$").all()]
    emails = [each for each in cells if 2 * each.str.contains("@").sum() > each.count()]
    nothing = pl.repeat(None, cells.height, dtype=pl.String)
    roster = pl.select(
        name=pl.concat_str(*parts, nothing, separator=" ", ignore_nulls=True).replace("", None),
        email=pl.coalesce(*emails, nothing),
        section=pl.coalesce(*sections, nothing),
    ).with_row_index("row")
    person = _matched([*cells, roster["name"]], persons.unique())
    student = ~pl.col("name").str.to_lowercase().is_in(_NO_STUDENTS).fill_null(False)
    return (
        roster.with_columns(person=pl.coalesce(person, "email", "name"))
        .filter(student | pl.col("person").is_in(persons.implode()))
        .drop_nulls("person")
    )


def _matched(columns: list[pl.Series], persons: pl.Series) -> pl.Series:
    """Return the column that holds most of the ids, with those spelt as ``persons`` has them."""

    def loosely(ids: pl.Series) -> pl.Series:  # A spreadsheet drops the zeros of 007.
        return ids.str.to_lowercase().str.replace(r"^0+(\d+)$", "${1}")

    distinct = persons.filter(loosely(persons).is_unique())
    found = []
    for column in columns:
        column = column.alias("id")
        ids = loosely(column).replace_strict(loosely(distinct), distinct, default=column)
        hits = ids.filter(ids.is_in(persons.implode()))
        found.append(((hits.n_unique(), column.is_in(persons.implode()).sum()), ids, hits))
    merit, ids, hits = max(found, key=lambda each: each[0])
    if 2 * merit[0] < min(len(persons), len(ids)) or not merit[0]:
        raise InputError(
            f"no column of --gradebook holds the quiz's ids, such as {listing(persons.sort(), 2)}. "
            "Check that it is this class's, or read the quiz with an id that both have: "
            "`respcli ingest --col person=NAME`."
        )
    if any(score == merit and not others.equals(hits) for score, _, others in found):
        raise InputError("two columns of --gradebook hold the quiz's ids. Remove the wrong one.")
    if len(twice := hits.filter(hits.is_duplicated())):
        raise InputError(f"--gradebook has several rows for {twice[0]}. Keep one.")
    return ids
