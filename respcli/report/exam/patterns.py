"""Candidates who belong together: by a set of items, by similar pairs, or by both."""

from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from respcli.report.exam.answer_charts import members_by_items
from respcli.report.exam.results import IS_RIGHT, SCORED, Exam, Row
from respcli.report.figure import Chart
from respcli.tables.ids import natural_order

#: The columns that list a pair's items, from the most telling.
PAIR_LISTS = ("same_wrong_items", "same_right_items", "differing_items")
_WRONG = pl.col("source_wrong").is_not_null()
_SAME_WRONG = ~IS_RIGHT & pl.col("answer").eq_missing(pl.col("source_wrong"))
#: Whether a response, joined to a pattern's key, gives the source's answer.
FOLLOWS = pl.when(_WRONG).then(_SAME_WRONG).otherwise(IS_RIGHT)
#: 0 for the source's wrong answer, 1 for its right one, and 2 for another.
LANE = pl.when(~FOLLOWS).then(2).when(IS_RIGHT).then(1).otherwise(0)
_KEY = {"item": pl.String, "source_wrong": pl.String}


@dataclass(frozen=True)
class Pattern:
    """One group of people. ``leak`` has the fields of `LeakFacts`, and is empty for a mere ring.

    ``key`` has each ``item``, with the source's answer where that is wrong. ``sittings`` are the
    members, and ``pairs`` are those of the rings among them. Flags rest on one that ``is_leak``.
    """

    exam: Exam
    name: str
    anchor: str
    leak: Row
    key: pl.DataFrame
    sittings: frozenset[str]
    pairs: pl.DataFrame
    is_leak: bool = False

    @property
    def size(self) -> int:
        return len(self.sittings) or self.leak["persons"]

    @cached_property
    def _responses(self) -> pl.DataFrame:
        """The members' responses to all items, and whether each is ``inside`` the pattern."""
        key = self.key.with_columns(inside=True)
        rows = self.exam.responses(self.sittings).join(key, on="item", how="left")
        return rows.join(self.exam.norms, on="item").with_columns(pl.col("inside").fill_null(False))

    @cached_property
    def members(self) -> pl.DataFrame:
        """Flagged members, then the others; in each, the least chance of passing first."""
        inside = pl.col("inside")
        timed = inside & (pl.col("time") + pl.col("median")).is_not_null()
        counted = ~pl.col("item").is_in(self.exam.items.filter("pilot")["item"].implode())
        counts = self._responses.group_by("candidate").agg(
            right=IS_RIGHT.filter(inside, ~_WRONG).sum(),
            right_of=IS_RIGHT.filter(inside, ~_WRONG).count(),
            wrong=FOLLOWS.filter(_WRONG).sum(),
            wrong_of=FOLLOWS.filter(_WRONG).count(),
            elsewhere=pl.when(inside.any()).then(IS_RIGHT.filter(~inside).mean()),
            time_inside=pl.col("time").filter(timed).sum() / pl.col("median").filter(timed).sum(),
            total=pl.when(SCORED.any()).then(pl.col("score").filter(counted).sum()),
        )
        rows = self.exam.persons.filter(pl.col("candidate").is_in(self.sittings))
        chance = pl.when("passed").then("pass_chance_without")
        order = [~pl.col("flagged"), "stake", chance, -pl.col("evidence"), "candidate"]
        return rows.join(counts, on="candidate", how="left").sort(order, nulls_last=True)

    @cached_property
    def contrast(self) -> dict[bool, Row]:
        """Inside the set and outside: the members' share ``right``, and everyone's ``usual``."""
        rows = self._responses.filter(~_WRONG, SCORED).drop_nulls("usual")
        sides = rows.group_by("inside").agg(right=IS_RIGHT.mean(), usual=pl.mean("usual"))
        return {side["inside"]: side for side in sides.to_dicts()}

    @cached_property
    def items(self) -> pl.DataFrame:
        """Every item of the set, with how often members and ``others`` follow the source."""
        member = pl.col("candidate").is_in(self.sittings)
        members, others = FOLLOWS.filter(member), FOLLOWS.filter(~member)
        rows = self.exam.late.select("candidate", "item", "answer", "outcome")
        by_item = rows.join(self.key, on="item").group_by("item")
        shares = by_item.agg(gave=members.sum(), gave_of=members.count(), others=others.mean())
        decided = self.exam.items.select("item", "decision")
        key = self.key.join(decided, on="item", how="left", maintain_order="left")
        return key.join(shares, on="item", how="left", maintain_order="left")

    @cached_property
    def chart(self) -> Chart | None:
        """The members against the items. A mere ring's members are set against their partners."""
        if self.leak:
            cells = self._responses.filter("inside", SCORED).with_columns(lane=LANE)
        else:
            cells = pl.concat(
                self.pairs.select(candidate=f"{side}_sitting", item=column, lane=lane)
                for lane, column in enumerate(PAIR_LISTS)
                for side in ("person", "partner")
            )
            cells = cells.explode("item").drop_nulls().group_by("candidate", "item").min()
        order = dict.fromkeys([*self.members["candidate"], *sorted(self.sittings)])
        return members_by_items(cells, list(order), f"{self.anchor}-answers")

    def overlap(self, other: "Pattern") -> tuple[int, int]:
        """Return how many members and how many items this has in common with another."""
        return len(self.sittings & other.sittings), len({*self.key["item"]} & {*other.key["item"]})


def patterns(exam: Exam) -> list[Pattern]:
    """Return each leak or pattern with the rings that are the same people, then the other rings."""
    pairs = exam.pairs.filter("flagged").drop_nulls("ring").sort("ring", maintain_order=True)
    found = []
    for leak in exam.facts["leaks"]:
        number, is_leak = leak["number"], leak["kind"] != "strength"
        name, key = f"{'Leak' if is_leak else 'Pattern'} {number}", _key(exam, leak)
        named = frozenset(who for who, row in exam.notable.items() if number in row["found"].leaks)
        found.append(Pattern(exam, name, f"leak-{number}", leak, key, named, pairs[:0], is_leak))
    for (number,), ring in pairs.group_by("ring", maintain_order=True):
        members = frozenset([*ring["person_sitting"], *ring["partner_sitting"]])
        for place, each in enumerate(found):
            # A few people within a large pattern that flags nobody are a story of their own.
            whole = len(members) if each.is_leak else max(len(members), len(each.sittings))
            if 2 * len(members & each.sittings) > (whole if each.leak else 0):
                together = each.pairs.vstack(ring)
                found[place] = replace(each, sittings=each.sittings | members, pairs=together)
                break
        else:
            key = pl.DataFrame(schema=_KEY)
            found.append(Pattern(exam, f"Ring {number}", f"ring-{number}", {}, key, members, ring))
    return found


def _key(exam: Exam, leak: Row) -> pl.DataFrame:
    """Return a pattern's items, from its facts or else from the items that name it."""
    if leak.get("item_ids"):
        key = pl.DataFrame([leak["item_ids"], leak["answers"]], _KEY, orient="col")
    else:
        wrong = pl.when(~pl.col("leak_right")).then("leak_answer")
        key = exam.items.filter(leak=leak["number"]).select("item", source_wrong=wrong)
    return key.sort(pl.col("item").cast(pl.Enum(natural_order(key["item"]))))
