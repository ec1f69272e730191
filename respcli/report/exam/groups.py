"""Candidates taken together: those who share answers, and centres, schools or weeks."""

from respcli.report.blocks import Block, Grid, Heading, Section, Text
from respcli.report.exam.results import Exam
from respcli.report.exam.sheets import pair_columns
from respcli.report.formats import number, percent, probability, whole
from respcli.wording import count, listing


def groups_sections(exam: Exam) -> list[Section]:
    """Return a section on similar pairs and one on groups; either may be empty."""
    return [
        Section("pairs", "Similar answers", _pairs(exam)),
        Section("groups", "Groups", _groups(exam)),
    ]


def _pairs(exam: Exam) -> list[Block]:
    pairs = exam.pairs.filter("flagged").sort("ring", maintain_order=True)
    if pairs.is_empty():
        return []
    blocks: list[Block] = [
        Text(
            "These pairs gave the same answers more often than their abilities explain. "
            "Similarity has no direction: it does not show who, if anyone, copied."
        )
    ]
    rings = [
        (whole(ring), sorted({*rows["person"], *rows["partner"]}))
        for (ring,), rows in pairs.drop_nulls("ring").group_by("ring", maintain_order=True)
    ]
    if rings:
        rows = [(ring, whole(len(members)), listing(members, 40)) for ring, members in rings]
        blocks.append(Grid(("Connected group", "Size", "Candidates"), "lrw", rows))
    table = Grid.of(
        [
            ("Group", "l", [*map(whole, pairs["ring"])]),
            ("Candidate", "l", pairs["person"].to_list()),
            ("Similar to", "l", pairs["partner"].to_list()),
            *pair_columns(pairs),
        ],
        shown=12,
    )
    return [*blocks, table]


def _groups(exam: Exam) -> list[Block]:
    if exam.groups.is_empty():
        return []
    blocks: list[Block] = [
        Text(
            "A group is marked when it holds more evidence than its size explains. Flag rates "
            "are also a check of fairness: if one group is flagged far more often, first ask "
            "whether the method suits it. Group membership never enters a candidate's evidence."
        )
    ]
    for (column,), rows in exam.groups.group_by("by", maintain_order=True):
        table = Grid.of(
            [
                (str(column), "l", rows["group"].fill_null("(missing)").to_list()),
                ("Candidates", "r", [*map(whole, rows["n"])]),
                ("Flagged", "r", [*map(whole, rows["n_flagged"])]),
                ("Flag rate", "r", [percent(rate, 1) for rate in rows["n_flagged"] / rows["n"]]),
                ("Mean evidence", "r", [*map(number, rows["mean_evidence"])]),
                ("q-value", "r", [*map(probability, rows["q_value"])]),
                ("Marked", "l", ["yes" if flag else "" for flag in rows["flagged"]]),
            ],
            f"{rows['flagged'].sum():,} of {count(rows.height, 'group')} marked; "
            "strongest evidence first.",
            shown=12,
        )
        blocks += [Heading(f"By {column}"), table]
    return blocks
