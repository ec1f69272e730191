"""One candidate's record, for the report's sheets and for dossiers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from respcli.report.exam import time_charts
from respcli.report.exam.answer_charts import SHARED, lanes, shares
from respcli.report.exam.patterns import LANE, PAIR_LISTS, Pattern
from respcli.report.exam.results import IS_RIGHT, SCORED, Exam, Row
from respcli.report.figure import Chart

BY_PARTNER = ("shared", "lockstep", "similar answers")
_QUARTERS = {
    "usual": ["Hardest items", "Harder", "Easier", "Easiest items"],
    "turn": ["First quarter", "Second", "Third", "Last quarter"],
}


@dataclass(frozen=True)
class Case:
    """One sitting: its row of persons, its responses, and what it shares with others.

    ``pairs`` are closest first, and name the ``other`` person and the ``other_sitting``.
    ``source`` is the pattern that the finding's grounds describe.
    """

    exam: Exam
    anchor: str
    person: Row
    rows: pl.DataFrame
    pairs: pl.DataFrame
    patterns: list[Pattern]
    source: Pattern | None

    @cached_property
    def sides(self) -> pl.DataFrame:
        """Totals of the suspect items and of the others, if there are both, and then of all."""
        rows = self.rows.sort(~pl.col("suspect"))
        side = pl.col("suspect").replace_strict({True: "Suspect", False: "Other"})
        parts = [side, pl.lit("All")] if rows["suspect"].n_unique() > 1 else [pl.lit("All")]
        by_side = pl.concat(rows.with_columns(side=each) for each in parts)
        ability = {"All": self.person["ability"], "Other": self.person["ability_without"]}
        return by_side.group_by("side", maintain_order=True).agg(
            right=IS_RIGHT.sum(),
            right_of=SCORED.sum(),
            usual_right=_total(pl.col("usual").filter(SCORED)),
            time=_total(pl.col("time").drop_nulls()),
            median=_total(pl.col("median").filter(pl.col("time").is_not_null())),
            ability=pl.first("side").replace_strict(ability, default=None, return_dtype=pl.Float64),
        )

    def against_source(self) -> Chart | None:
        """Return the answers to the items of the pattern, against the source's."""
        if not self.source or not self.source.key["source_wrong"].count():
            return None
        rows = self.rows.join(self.source.key, on="item", maintain_order="left")
        rows = rows.filter(SCORED).with_columns(lane=LANE)
        return lanes(rows, SHARED, f"{self.anchor}-leak-{self.person['leak']}")

    def against_partner(self) -> Chart | None:
        """Return the answers against those of the closest partner."""
        pair = self.pairs.row(0, named=True)
        lane = {item: lane for lane, name in enumerate(PAIR_LISTS) for item in pair[name] or ()}
        rows = self.rows.with_columns(lane=pl.col("item").replace_strict(lane, default=None))
        labels = SHARED if pair["n_by_option"] == pair["n_common"] else ("Both wrong", *SHARED[1:])
        return lanes(rows.drop_nulls("lane"), labels, f"{self.anchor}-pair-1")

    def by_suspicion(self) -> Chart | None:
        """Return which of the suspect items, and which of the others, were answered rightly."""
        lane = pl.when(~IS_RIGHT).then(2).when("suspect").then(0).otherwise(1)
        rows = self.rows.filter(SCORED & pl.col("suspect").any())
        labels = ("Right, on a suspect item", "Right, on another item", "Wrong")
        return lanes(rows.with_columns(lane=lane), labels, f"{self.anchor}-suspect-items")

    def by_quarter(self, order: str) -> Chart | None:
        """Return the share right in each quarter, by ``usual`` share or by ``turn``."""
        rows = self.rows.filter(SCORED).drop_nulls("usual").sort(order, "item")
        quarter = pl.lit(pl.Series(_QUARTERS[order])).gather(4 * pl.int_range(pl.len()) // pl.len())
        parts = rows.group_by(step=quarter, maintain_order=True)
        steps = parts.agg(responses=pl.len(), seen=IS_RIGHT.mean(), expected=pl.mean("usual"))
        return shares(steps, "Right", f"{self.anchor}-scores") if rows.height else None

    def times(self) -> tuple[Chart | None, Chart | None]:
        """Return the times against the medians, and the residuals in order."""
        rows, threshold = self.rows, self.exam.facts["threshold"]
        in_order = time_charts.residuals(rows, "item", self.anchor, threshold, rows.height)
        return time_charts.against_medians(rows, f"{self.anchor}-times"), in_order


def _total(values: pl.Expr) -> pl.Expr:
    return pl.when(values.len() > 0, ~values.has_nulls()).then(values.sum())


def cases(exam: Exam, anchors: Mapping[str, str], patterns: Sequence[Pattern]) -> Iterator[Case]:
    """Yield the case of each candidate that has an anchor, in the order of the anchors."""
    persons = exam.rows(pl.col("candidate").is_in(list(anchors)))
    turn = pl.int_range(1, pl.len() + 1).over("candidate")
    place = pl.when(pl.col("position").has_nulls().over("candidate")).then(turn)
    responses = (
        exam.responses(anchors)
        .with_columns(turn=turn, place=place.otherwise("position"))
        .join(exam.norms, on="item")
        .join(exam.items.select("item", "pilot"), on="item", how="left")
        .sort("place", "item")
    )
    parts = responses.partition_by("candidate", as_dict=True)
    for name, anchor in anchors.items():
        first = pl.col("person_sitting") == name
        pairs = exam.pairs.filter(first | (pl.col("partner_sitting") == name)).with_columns(
            other=pl.when(first).then("partner").otherwise("person"),
            other_sitting=pl.when(first).then("partner_sitting").otherwise("person_sitting"),
        )
        person = persons[name]
        alike = person["reason"] in BY_PARTNER
        pairs = pairs.head(1) if alike and not pairs["flagged"].any() else pairs.filter("flagged")
        own = [each for each in patterns if name in each.sittings]
        number = person["basis"] == "leak" and person["leak"]
        source = next((each for each in own if each.anchor == f"leak-{number}"), None)
        yield Case(exam, anchor, person, parts.get((name,), responses[:0]), pairs, own, source)
