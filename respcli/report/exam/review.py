"""The report's opening: whom and what to review, and what was not tested."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

from respcli.report.blocks import (
    MAX_ROWS,
    Block,
    Bullets,
    Cell,
    Finding,
    Grid,
    Heading,
    Notice,
    Ref,
    refs,
)
from respcli.report.exam import words
from respcli.report.exam.leaks import MOST_RINGS, ring_members
from respcli.report.exam.results import CANDIDATE, GROUP, ITEM, SAFE_PASS, TESTS, Exam
from respcli.report.formats import number, percent, points, probability, whole
from respcli.tables.ids import natural_order
from respcli.wording import count

#: Ids named on a line of the first screen, and rows of the lists that follow it.
_NAMED, NEXT_IN_RANK = 7, 20


def first_screen(exam: Exam) -> list[Block]:
    """Return the candidates, items and groups at the top, by name."""
    blocks = [*_candidates(exam), *_items(exam), *_groups(exam), *_leaks(exam)]
    return [*blocks, Notice(*words.CAUTION)] if blocks else []


def _by_reason(kind: str, reasons: Iterable[tuple[str, str]]) -> list[tuple[Cell, Cell]]:
    named = defaultdict(list)
    for reason, name in reasons:
        named[reason[:1].upper() + reason[1:]].append(name)
    return [(reason, refs(kind, names, _NAMED)) for reason, names in named.items()]


def _tally(frame: pl.DataFrame, noun: str) -> tuple[str, str]:
    """Return a heading that counts the flags, and sentences on false flags and the untested."""
    flagged, tested = frame.filter("flagged"), int(frame["tested"].sum())
    title = f"{flagged.height:,} of {count(tested, f'tested {noun}')} flagged"
    said = [words.false_flags(max(flagged["q_value"].drop_nulls(), default=None), flagged.height)]
    if tested < frame.height:
        said.append(f"Not tested: {count(frame.height - tested, noun)}.")
    return title if tested else f"No {noun} was tested", " ".join(filter(None, said))


def _candidates(exam: Exam) -> list[Block]:
    if exam.persons.is_empty():
        return []
    title, advice = _tally(exam.persons, "candidate")
    flagged = exam.persons.filter("flagged").to_dicts()
    if in_part := exam.persons.filter("tested")["not_tested"].count():
        advice += f" Some tests could not be run on {count(in_part, 'candidate')}."
    if not flagged:
        advice += " That does not show that nobody had help, since the tests can miss it."
    reasons = [
        (
            "already reviewed"
            if row["reviewed"]
            else row["stake"] or f"test for “{words.basis(row)}”"
        )
        for row in flagged
    ]
    named = _by_reason(CANDIDATE, zip(reasons, [row["candidate"] for row in flagged], strict=True))
    return [Finding(title, advice.strip(), named, any(not row["reviewed"] for row in flagged))]


def _items(exam: Exam) -> list[Block]:
    if exam.items.is_empty():
        return []
    title, advice = _tally(exam.items, "item")
    if exam.own_baseline:
        advice += (
            " There is no separate baseline, so no item is cleared: one that most candidates "
            "knew would look merely easy."
        )
    reasons = [
        (
            "already retired" if row["retired"] else f"test for “{words.item_test(exam, row)}”",
            row["item"],
        )
        for row in exam.items.filter("flagged").to_dicts()
    ]
    return [Finding(title, advice.strip(), _by_reason(ITEM, reasons))]


def _groups(exam: Exam) -> list[Block]:
    groups = exam.groups.filter(purpose="review").with_columns(
        tested=pl.col("p_value").is_not_null() | pl.col("flagged")
    )
    if groups.is_empty():
        return []
    title, advice = _tally(groups, "group")
    reasons = [
        ("already reviewed" if row["reviewed"] else words.group_test(row), row["name"])
        for row in groups.filter("flagged").sort("reviewed", "p_value", "name").to_dicts()
    ]
    advice += " A group's flag questions no member's score." * bool(reasons)
    return [Finding(title, advice.strip(), _by_reason(GROUP, reasons))]


def _leaks(exam: Exam) -> list[Block]:
    subjects: list[tuple[Cell, Cell]] = [
        (Ref(GROUP, words.leak_name(exam, number)), words.describe_leak(leak))
        for number, leak in exam.leaks.items()
        if leak["kind"] != "strength"
    ]
    rings = exam.rings
    sizes = [f"{len(ring_members(pairs))} candidates" for pairs in rings[:_NAMED]]
    named: list[Cell] = [
        [", " * bool(place), Ref(GROUP, f"Ring {pairs['ring'][0]}"), f" ({size})"]
        for place, (pairs, size) in enumerate(zip(rings, sizes, strict=False))
    ]
    if named:
        more = f" and {len(rings) - _NAMED:,} more" * (len(rings) > _NAMED)
        subjects.append(("Similar records", [named, more]))
    advice = f"The first {MOST_RINGS} rings have a view." * (len(rings) > MOST_RINGS)
    return [Finding("Patterns that candidates share", advice, subjects)] if subjects else []


def lists(exam: Exam, candidates: dict[str, str], items: dict[str, str]) -> list[Block]:
    """Return every flag, what was not tested, and what is notable without being a flag."""
    return [
        *_flagged_candidates(exam, candidates),
        *_flagged_items(exam, items),
        *_not_tested(exam),
        *_other_findings(exam),
        *_retakers(exam),
        *_next_in_rank(exam),
    ]


def _links(kind: str, names: Iterable[str]) -> Sequence[Cell]:
    return [Ref(kind, name) for name in names]


def _without_sheets(flagged: pl.Series, anchors: dict[str, str], option: str) -> str:
    if all(name in anchors for name in flagged):
        return ""
    return f" Only the first have a full sheet here; `respcli report {option} ID` adds another."


def _flagged_candidates(exam: Exam, anchors: dict[str, str]) -> list[Block]:
    flagged = exam.persons.filter("flagged")
    if flagged.is_empty():
        return []
    shown = flagged.head(MAX_ROWS)
    rows, note = shown.to_dicts(), "Strongest evidence first."
    if flagged["stake"].count():
        note = (
            "Passes in doubt come first. “Chance without” is the estimated chance of passing had "
            "the suspect items gone as the other answers predict. A pass is in doubt if that is "
            f"under {percent(SAFE_PASS)}, or cannot be estimated."
        )
    views = [
        filter(None, [words.leak_name(exam, row["leak"]), row["ring"] and f"Ring {row['ring']}"])
        for row in rows
    ]
    chances = [words.chance(row["pass_chance_without"] if row["passed"] else None) for row in rows]
    table = Grid.of(
        [
            ("Candidate", "l", _links(CANDIDATE, shown["candidate"])),
            ("Flagged by the test for", "l", [*map(words.basis, rows)]),
            ("Counted in", "l", [refs(GROUP, each) for each in views]),
            ("Result", "l", [row["stake"] or "" for row in rows]),
            ("Points", "r", [*map(points, shown["points"])]),
            ("Chance without", "r", chances),
            ("q-value", "r", [*map(probability, shown["q_value"])]),
            ("Reviewed", "l", ["yes" * each for each in shown["reviewed"]]),
        ],
        note + _without_sheets(flagged["candidate"], anchors, "--person"),
        shown=15,
        total=flagged.height,
    )
    return [Heading("Flagged candidates"), table]


def _flagged_items(exam: Exam, anchors: dict[str, str]) -> list[Block]:
    flagged = exam.items.filter("flagged")
    if flagged.is_empty():
        return []
    rows = flagged.to_dicts()
    leaks = [filter(None, [words.leak_name(exam, row["leak"])]) for row in rows]
    since = ["" if each is None else words.period_name(each) for each in flagged["since"]]
    table = Grid.of(
        [
            ("Item", "l", _links(ITEM, flagged["item"])),
            ("Flagged by the test for", "l", [words.item_test(exam, row) for row in rows]),
            ("Counted in", "l", [refs(GROUP, each) for each in leaks]),
            ("Since about", "l", since),
            ("q-value", "r", [*map(probability, flagged["q_value"])]),
            ("Retired", "l", ["yes" * each for each in flagged["retired"]]),
        ],
        "Strongest evidence first."
        + " Tables are numbered from the oldest of the history." * ("table" in "".join(since))
        + _without_sheets(flagged["item"], anchors, "--item"),
        shown=10,
    )
    return [Heading("Flagged items"), table]


def _not_tested(exam: Exam) -> list[Block]:
    lines: list[Cell] = []
    for frame, kind, key in ((exam.persons, CANDIDATE, "candidate"), (exam.items, ITEM, "item")):
        if len(names := natural_order(frame.filter(~pl.col("tested"))[key])):
            lines.append([f"{count(len(names), key)}: ", refs(kind, names), "."])
    tested = exam.persons.filter("tested")
    for name, test in TESTS.items():
        left = tested.filter(pl.col("not_tested").str.split(", ").list.contains(name))["candidate"]
        if len(left):
            said = f"{count(len(left), 'candidate')} not tested for {test.title}: "
            lines.append([said, refs(CANDIDATE, left, 5), "."])
    unused = [test.title for name, test in TESTS.items() if not tested[f"{name}_p"].count()]
    if tested.height and unused:
        why = "The paper's method leaves them out."
        if exam.flag_info.get("method") != "paper":
            why = "Each needs something that this run lacked: certain data, a list, or a leak."
        lines.append(f"These tests judged nobody: “{'”, “'.join(unused)}”. {why}")
    return [Heading("Not tested"), Bullets(lines)] if lines else []


def _other_findings(exam: Exam) -> list[Block]:
    unflagged = exam.persons.filter(~pl.col("flagged"))
    accusing = [number for number, leak in exam.leaks.items() if leak["kind"] != "strength"]
    kinds = [
        (
            "Partner of a flagged candidate",
            "A flagged candidate's answers resemble theirs, so their records bear on that inquiry.",
            pl.col("partners").is_not_null() & pl.col("tested"),
        ),
        (
            "Fits a leak",
            "The responses fit the pattern of a leak, but not clearly enough for a flag.",
            pl.col("leak").is_in(accusing),
        ),
        *(
            (k.capitalize(), meaning, pl.col("finding") == k)
            for k, meaning in words.NOT_FLAGS.items()
        ),
    ]
    rows = [
        (title, whole(len(names)), meaning, refs(CANDIDATE, names, 6))
        for title, meaning, which in kinds
        if len(names := unflagged.filter(which)["candidate"])
    ]
    table = Grid(("Finding", "Candidates", "Meaning", "Who"), "lrww", rows)
    return [Heading("Findings that are not flags"), table] if rows else []


def _retakers(exam: Exam) -> list[Block]:
    rows = exam.persons.drop_nulls("gain_z").sort(-pl.col("gain_z"), "candidate")
    if rows.is_empty():
        return []
    shown = rows.head(MAX_ROWS)
    table = Grid.of(
        [
            ("Candidate", "l", _links(CANDIDATE, shown["candidate"])),
            ("Decision", "l", [*map(words.label, shown.to_dicts())]),
            ("Ability now", "r", [*map(number, shown["ability"])]),
            ("Gain", "r", [*map(number, shown["gain"])]),
            ("In standard errors", "r", [number(each, 1) for each in shown["gain_z"]]),
        ],
        "The gain in ability over the person's previous sitting. People study between sittings, "
        "so a gain flags nobody.",
        shown=5,
        total=rows.height,
    )
    return [Heading("Retakers, by gain"), table]


def _next_in_rank(exam: Exam) -> list[Block]:
    """Return the unflagged candidates with the most evidence, which also weighs pace."""
    rows = exam.persons.filter("tested", ~pl.col("flagged"), pl.col("evidence") > 0).head(
        NEXT_IN_RANK
    )
    if rows.is_empty() or exam.flag_info.get("method") != "combined":
        return []
    table = Grid.of(
        [
            ("Candidate", "l", _links(CANDIDATE, rows["candidate"])),
            ("Finding", "l", rows["finding"].replace("none", "").to_list()),
            ("Evidence", "r", [number(value, 1) for value in rows["evidence"]]),
            ("Time, of usual", "r", [*map(percent, rows["seconds"] / rows["usual_seconds"])]),
            ("Ability", "r", [*map(number, rows["ability"])]),
            ("q-value", "r", [*map(probability, rows["q_value"])]),
        ],
        "Evidence ranks records on a scale of powers of ten. It also weighs pace and shared "
        "strengths, which differ between honest groups, so use this order only to choose records "
        "for a routine audit.",
        shown=5,
    )
    return [Heading("Next by evidence, but not flagged"), table]
