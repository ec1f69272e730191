"""Candidates taken together: centres, schools or weeks, and flag rates for fairness."""

from collections.abc import Sequence

import polars as pl

from respcli.report.blocks import MAX_ROWS, Block, Cell, Grid, Heading, Ref, Section, Text
from respcli.report.exam import words
from respcli.report.exam.results import GROUP, Exam
from respcli.report.formats import number, percent, probability, whole
from respcli.wording import count

_ABOUT = {
    "review": "A group is flagged when it stands out from the others in how unusual its members' "
    "records are, or, where these have a p-value below, in its scores or its changes of answer. "
    "That questions no member's score, and membership never enters a candidate's evidence.",
    "fairness": "These groups are not tested, and no rate here accuses one. If a group is flagged "
    "far more often than the others, first ask whether the method suits it. Rates of small groups "
    "vary widely by chance.",
}


def groups_sections(exam: Exam) -> list[Section]:
    """Return a section on the groups to review and one on fairness; either may be empty."""
    return [
        Section("groups", "Groups", _tables(exam, "review")),
        Section("fairness", "Fairness", _tables(exam, "fairness")),
    ]


def _tables(exam: Exam, purpose: str) -> list[Block]:
    blocks: list[Block] = []
    for rows in exam.groups.filter(purpose=purpose).partition_by("by"):
        blocks += [Heading(f"By {rows['by'][0]}"), _table(rows, purpose == "review")]
    return [Text(_ABOUT[purpose]), *blocks] if blocks else []


def _table(groups: pl.DataFrame, judged: bool) -> Grid:
    rows = groups.head(MAX_ROWS).with_columns(tested=pl.col("p_value").is_not_null())
    counts: list[tuple[str, str, Sequence[Cell]]] = [
        ("Group", "l", [Ref(GROUP, name) for name in rows["name"]]),
        ("Tested", "r", [*map(whole, rows["n"])]),
        ("Flagged", "r", [*map(whole, rows["n_flagged"])]),
        ("Flag rate", "r", [percent(rate, 1) for rate in rows["n_flagged"] / rows["n"]]),
    ]
    note = "Counts are of sittings, any history included."
    if not judged:
        return Grid.of(counts, f"Largest first. {note}", 12, groups.height)
    tests = [
        ("Mean ability", "r", [*map(number, rows["mean_ability"])]),
        ("Wrong to right", "r", [percent(share, 1) for share in rows["wrong_to_right"]]),
        ("p, records", "r", [*map(probability, rows["members_p"])]),
        ("p, scores", "r", [*map(probability, rows["score_p"])]),
        ("p, changes", "r", [*map(probability, rows["change_p"])]),
        ("q-value", "r", [*map(probability, rows["q_value"])]),
        ("Decision", "l", [*map(words.label, rows.to_dicts())]),
    ]
    flagged = f"{groups['flagged'].sum():,} of {count(groups.height, 'group')} flagged"
    return Grid.of(
        [*counts, *tests], f"{flagged}; strongest evidence first. {note}", 8, groups.height
    )
