"""A view of each leak, pattern and ring: its members against its items."""

import polars as pl

from respcli.report.blocks import Block, Grid, Ref, Sheet, Text, refs
from respcli.report.exam import words
from respcli.report.exam.answer_figures import members_by_items
from respcli.report.exam.results import CANDIDATE, ITEM, RIGHT, Exam, Row
from respcli.report.exam.similarity import LISTS, NO_DIRECTION, pair_table
from respcli.report.formats import percent, whole
from respcli.tables.ids import natural_order
from respcli.wording import count

#: Rings with a view of their own; the pairs of any more are still listed.
MOST_RINGS = 50
#: For each kind of leak, its members' answers from the most telling to the least.
_KINDS = {
    "hurried": ("Right and fast", "Right", "Wrong"),
    "key": ("Shared wrong answer", "Shared right answer", "Another answer"),
    "strength": ("", "Right", "Wrong"),
}
_RING_KINDS = ("Agrees on a wrong answer", "Agrees on the right answer", "Agrees with none")


def views(exam: Exam) -> list[Sheet]:
    """Return a sheet for each leak or pattern, and then for each ring."""
    return [
        *(_leak(exam, leak) for leak in exam.leaks.values()),
        *(_ring(pairs, place < 2) for place, pairs in enumerate(exam.rings[:MOST_RINGS])),
    ]


def _leak(exam: Exam, leak: Row) -> Sheet:
    number, name = leak["number"], words.leak_name(exam, leak["number"])
    anchor = f"leak-{number}"
    members, items = (frame.filter(leak=number) for frame in (exam.persons, exam.items))
    about = [
        words.describe_leak(leak),
        "Members and items are inferred from the responses, and being listed is not a flag.",
    ]
    if exam.persons.height and (left := leak["persons"] - members.height) > 0:
        earlier = " or because they sat earlier" * bool(exam.flag_info.get("periods"))
        about.append(f"Members left out as listed under a lower number{earlier}: {left:,}.")
    if exam.items.height and (left := leak["items"] - items.height) > 0:
        about.append(f"Items left out as listed under a lower number: {left:,}.")
    rows = exam.leak_responses.filter("member", leak=number).drop_nulls("gave")
    blocks: list[Block] = [Text(" ".join(about))]
    if rows.height:
        blocks.append(_leak_figure(leak, name, anchor, members, rows))
    if members.height:
        blocks.append(_members(exam, leak, members, rows))
    if items.height:
        blocks.append(_items(exam, items))
    accusing = leak["kind"] != "strength"
    label = f"{members['flagged'].sum():,} of {count(members.height, 'listed member')} flagged"
    return Sheet(anchor, name, label if accusing else "Flags no candidate", blocks, accusing)


def _leak_figure(
    leak: Row, name: str, anchor: str, members: pl.DataFrame, rows: pl.DataFrame
) -> Block:
    kinds, right = _KINDS[leak["kind"]], pl.col("outcome") == RIGHT
    telling, matching = {
        "hurried": (right & pl.col("fast"), right),
        "key": (pl.col("gave") & ~pl.col("leak_right"), pl.col("gave")),
        "strength": (pl.lit(False), right),
    }[leak["kind"]]
    kind = pl.when(telling).then(0).when(matching).then(1).otherwise(2)
    cells = rows.with_columns(kind=kind.replace_strict(dict(enumerate(kinds)))).sort(
        pl.col("candidate").cast(pl.Enum(members["candidate"])),
        "leak_right",
        pl.col("item").cast(pl.Enum(natural_order(rows["item"]))),
    )
    caption = "Each row is a member and each column an item; click a row to open its record."
    if leak["kind"] == "key":
        caption += " Items whose shared answer is wrong come first."
    return members_by_items(cells, kinds, f"{anchor}-answers", f"The answers of {name}", caption)


def _members(exam: Exam, leak: Row, members: pl.DataFrame, rows: pl.DataFrame) -> Grid:
    wrong, both = ~pl.col("leak_right"), pl.col("time") + pl.col("median")
    counts = (
        rows.join(exam.median_times, on="item")
        .group_by("candidate")
        .agg(
            answered=pl.len(),
            right=(pl.col("outcome") == RIGHT).sum(),
            same_wrong=pl.when(wrong.any()).then((pl.col("gave") & wrong).sum()),
            share=pl.col("time").filter(both > 0).sum() / pl.col("median").filter(both > 0).sum(),
        )
    )
    members = members.join(counts, on="candidate", how="left", maintain_order="left")
    whole_exam = members["seconds"] / members["usual_seconds"]
    return Grid.of(
        [
            ("Member", "l", [Ref(CANDIDATE, name) for name in members["candidate"]]),
            (
                "Decision",
                "l",
                ["flagged" if each else "not flagged" for each in members["flagged"]],
            ),
            ("Items scored", "r", [*map(whole, members["answered"])]),
            ("Right", "r", [*map(whole, members["right"])]),
            ("Shared wrong answers", "r", [*map(whole, members["same_wrong"])]),
            ("Time on them", "r", [*map(percent, members["share"])]),
            ("Time on the whole exam", "r", [*map(percent, whole_exam)]),
        ],
        "Counts are of the items listed here. Times are shares of the median times, added up.",
        shown=12 if leak["kind"] != "strength" else 5,
    )


def _items(exam: Exam, items: pl.DataFrame) -> Grid:
    items = items.join(exam.leak_shares, on="item", how="left", maintain_order="left")
    answers = [
        " ".join(filter(None, [answer, {True: "(right)", False: "(wrong)", None: ""}[right]]))
        for answer, right in items.select("leak_answer", "leak_right").rows()
    ]
    gave = [
        f"{gave} of {of}" if of else ""
        for gave, of in items.select("members_gave", "members").rows()
    ]
    return Grid.of(
        [
            ("Item", "l", [Ref(ITEM, name) for name in items["item"]]),
            ("Decision", "l", [*map(words.label, items.to_dicts())]),
            ("Shared answer", "l", answers),
            ("Members who gave it", "r", gave),
            ("Others who gave it", "r", [*map(percent, items["others"])]),
        ],
        shown=8,
    )


def ring_members(pairs: pl.DataFrame) -> list[str]:
    """Return the sittings that these pairs connect, those of the closest pair first."""
    sides = pairs["person_sitting", "partner_sitting"].rows()
    return [*dict.fromkeys(name for pair in sides for name in pair)]


def pair_names(pairs: pl.DataFrame) -> list[tuple[str, str, list[Ref]]]:
    """Return the table columns that name each pair, by sitting where there are several."""
    return [
        (header, "l", [Ref(CANDIDATE, name) for name in pairs[f"{side}_sitting"]])
        for header, side in (("Candidate", "person"), ("Compared with", "partner"))
    ]


def _ring(pairs: pl.DataFrame, unfolded: bool) -> Sheet:
    number, members = pairs["ring"][0], ring_members(pairs)
    anchor, name = f"ring-{number}", f"Ring {number}"
    about = f" are connected by {count(pairs.height, 'pair')} of similar records. {NO_DIRECTION}"
    blocks: list[Block] = [Text([refs(CANDIDATE, members, 60), about])]
    if not pairs[LISTS[0]].has_nulls():
        cells = (
            pl.concat(
                pairs.select(candidate=f"{side}_sitting", item=column, kind=kind)
                for kind, column in enumerate(LISTS)
                for side in ("person", "partner")
            )
            .explode("item")
            .drop_nulls("item")
            .group_by("candidate", "item")
            .min()
        )
        cells = cells.sort(
            -(pl.col("kind") == 0).sum().over("item").cast(pl.Int64),
            pl.col("item").cast(pl.Enum(natural_order(cells["item"]))),
            "candidate",
        )
        caption = (
            "Each row is a member, set against those they are paired with below; click one to "
            "open its record. Items on which most agree on a wrong answer come first."
        )
        named = cells.with_columns(pl.col("kind").replace_strict(dict(enumerate(_RING_KINDS))))
        title = f"The answers of {name}"
        blocks.append(members_by_items(named, _RING_KINDS, f"{anchor}-answers", title, caption))
        if len(wrong := cells.filter(kind=0)["item"].unique(maintain_order=True)):
            blocks.append(Text(["A pair agrees on a wrong answer to ", refs(ITEM, wrong, 60), "."]))
    blocks.append(pair_table(pairs, *pair_names(pairs)))
    return Sheet(anchor, name, count(len(members), "member"), blocks, unfolded)
