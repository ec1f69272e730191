"""An exam's tables, in the shape that the report's views rely on."""

import re
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import polars as pl

from respcli.errors import InputError
from respcli.exam.decisions.finding import Finding
from respcli.report.exam.nights import Run, merged
from respcli.report.inputs import Inputs, early_and_late
from respcli.tables.digest import digest
from respcli.tables.kinds.calibration import CALIBRATION
from respcli.tables.kinds.flags import FLAG_KINDS, FLAGS, RESIDUALS, FlagFacts
from respcli.tables.kinds.kind import Kind
from respcli.tables.responses import as_recorded, conform, correct
from respcli.tables.table import Table

Row = dict[str, Any]

RIGHT, WRONG, UNSCORED = "Right", "Wrong", "No score"
#: Whether a response is right; null if it has no score.
IS_RIGHT = pl.when(pl.col("outcome") != UNSCORED).then(pl.col("outcome") == RIGHT)
SCORED = IS_RIGHT.is_not_null()
#: A median or a share of fewer candidates is no norm, and would tell how one of them did.
FEWEST_FOR_A_NORM = 10
#: A pass is in doubt unless it had this chance without the items in question.
SAFE_PASS = 0.95
#: What a flag means for a result, the most pressing first.
STAKES = ("Pass in doubt", "Result pending", "Likely to pass anyway", "Failed")
ORDINARY = "examined, not flagged"
_FLAGGED = pl.col("flagged")
#: In any other yes-or-no column, null means no.
_MAY_BE_UNKNOWN = ("passed", "leak_right")
_NO_FACTS = asdict(FlagFacts(None, None, 1.96, 0, 0, []))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Exam:
    """A table that was not given has no rows, and a column that a table lacks is null.

    Persons, items and groups are in the order to review them, and have a ``decision``.
    ``late`` holds the residuals, or else the examined responses. It and ``persons`` have
    ``candidate``, which names a sitting, as ``person_sitting`` and ``partner_sitting`` do in
    ``pairs``. ``early`` and ``late`` have ``outcome``, which is right from a score of
    ``correct_at``. Persons have their ``groups``, and some of their closest pair's counts.
    ``facts`` has the fields of `FlagFacts`, and the ``calibration``'s own.
    """

    persons: pl.DataFrame
    items: pl.DataFrame
    pairs: pl.DataFrame
    groups: pl.DataFrame
    calibration: pl.DataFrame
    early: pl.DataFrame
    late: pl.DataFrame
    facts: Row

    @cached_property
    def norms(self) -> pl.DataFrame:
        """Each item's ``median`` time and ``usual`` share right, if enough candidates took it."""
        time = pl.col("time")
        return self.late.group_by("item").agg(
            median=pl.when(time.count() >= FEWEST_FOR_A_NORM).then(time.median()),
            usual=pl.when(IS_RIGHT.count() >= FEWEST_FOR_A_NORM).then(IS_RIGHT.mean()),
        )

    @cached_property
    def notable(self) -> dict[str, Row]:
        """The row of each candidate who is flagged, unusual or in a pattern."""
        return self.rows(pl.any_horizontal("flagged", "for_review", pl.col("leaks").is_not_null()))

    def rows(self, wanted: pl.Expr) -> dict[str, Row]:
        """Return some candidates' rows, each with the typed finding as ``found``."""
        rows = self.persons.filter(wanted).to_dicts()
        return {row["candidate"]: row | {"found": Finding.of(row)} for row in rows}

    @cached_property
    def sittings(self) -> pl.DataFrame:
        """Each ``candidate``'s ``share`` right, and their ``rows`` in ``late``."""
        numbered = self.late.with_row_index("rows").group_by("candidate", maintain_order=True)
        return numbered.agg("rows", share=IS_RIGHT.mean())

    def responses(self, names: Collection[str]) -> pl.DataFrame:
        """Return these candidates' responses, without reading everyone's."""
        rows = self.sittings.filter(pl.col("candidate").is_in(list(names)))["rows"]
        return self.late[rows.explode().drop_nulls()]


def gather(inputs: Inputs, baseline: Table | None) -> Exam:
    """Return an exam's results from whichever of its tables there are."""
    runs = [_run(tables, number) for number, tables in enumerate(inputs.runs, 1)]
    frames, facts = merged(runs)
    early, late = early_and_late(inputs, baseline)
    if len(runs) > 1:
        calibration, late = next(reversed(inputs.every("calibration")), None), None
    else:
        calibration, *_ = map(inputs.single, ("calibration", *FLAG_KINDS))
    fitted = calibration.info if calibration else {}
    correct_at = (facts | fitted).get("correct_at") or 1.0
    right = pl.col("score").map_batches(lambda scores: correct(scores, correct_at), pl.Float64)
    outcome = first_of((RIGHT, WRONG, UNSCORED), right == 1, right == 0, pl.lit(True))
    persons, examined = frames["persons"], frames["residuals"]
    if late and digest(late.frame) not in persons["digest"]:
        _require_examined(_recorded(late), persons, examined)
    if not inputs.every("residuals"):
        examined = _recorded(late).with_columns(run=1)

    items = _decided(frames["items"], "retired", pl.col("unusual"), "p_value")
    groups = _decided(frames["groups"], "reviewed", pl.lit(False), "p_value").with_columns(
        pl.col("purpose").fill_null("review"),
        name=pl.concat_str("by", pl.col("group").fill_null("(missing)"), separator=" "),
        flag_rate=pl.col("n_flagged") / pl.col("n"),
    )
    if max([persons.height, *items["n"].drop_nulls()]) < FEWEST_FOR_A_NORM:
        persons = persons.with_columns(pl.col("usual_seconds") * None)
    candidate = _sitting_name(persons if persons.height else examined, persons)
    held = groups.explode("members").group_by(person="members").agg(groups=pl.col("name").sort())
    persons = _ranked(persons.with_columns(candidate=candidate).join(held, on="person", how="left"))
    pairs = _with_sittings(frames["pairs"].sort("p_value", maintain_order=True), persons)
    both = pairs.select("n_together", "^.*_same_wrong$", candidate=pl.concat_list("^.*_sitting$"))
    closest = both.explode("candidate").unique("candidate", keep="first")
    return Exam(
        persons=persons.join(closest, on="candidate", how="left", maintain_order="left"),
        items=items.sort(~_FLAGGED, "retired", -pl.col("evidence"), "item", nulls_last=True),
        pairs=pairs,
        groups=groups.sort(~_FLAGGED, "p_value", -pl.col("n"), "name", nulls_last=True),
        calibration=_typed(calibration, CALIBRATION).sort("item"),
        early=_recorded(early).with_columns(outcome=outcome),
        late=examined.with_columns(outcome=outcome, candidate=candidate),
        facts=facts | {"calibration": fitted, "correct_at": correct_at},
    )


def _run(tables: list[Table], number: int) -> Run:
    """Return one run's tables, whose rows keep what they need of its facts."""
    given = {table.kind: table for table in tables}
    frames = {each.name: _typed(given.get(each.name), each) for each in FLAGS}
    first = next((table for table in tables if table.info), Table(pl.DataFrame()))
    facts = _NO_FACTS | first.info
    sources = first.steps[-1].get("inputs", ()) if first.steps else ()
    read = pl.lit(next((each["digest"] for each in sources if each["role"] == "input"), ""))
    frames["persons"] = frames["persons"].with_columns(window=facts["window"], digest=read)
    frames["items"] = frames["items"].with_columns(
        since=pl.col("since").cast(pl.String).map_elements(_period, pl.String),
        periods=pl.lit([*map(_period, facts["periods"])], pl.List(pl.String)),
    )
    return {kind: rows.with_columns(run=number) for kind, rows in frames.items()}, facts


def _period(period: object) -> str:
    """Return a day, a time stamp, or the place of a table among the history and the responses."""
    if re.match(r"\d{4}-\d\d-\d\d", text := str(period)):
        return text[:10]
    return f"table {text}" if text.isdigit() else f"stamp {float(text):,.0f}"


def _sitting_name(sittings: pl.DataFrame, persons: pl.DataFrame) -> pl.Expr:
    """Return the person's id, with as much more as tells their sittings apart."""
    repeated = persons.filter(pl.struct("person", "assessment").is_duplicated())["person"]
    assessment = pl.when(sittings["assessment"].n_unique() > 1).then("assessment")
    run = pl.when(pl.col("person").is_in(repeated.implode())).then(pl.format("run {}", "run"))
    return pl.concat_str("person", assessment, run, separator=" · ", ignore_nulls=True)


def first_of(labels: Iterable[str], *conditions: pl.Expr) -> pl.Expr:
    """Return the label of the first condition that holds. Labels sort in the order given."""
    chosen = [pl.when(holds).then(place) for place, holds in enumerate(conditions)]
    order = pl.Enum(labels)
    return pl.coalesce(chosen).replace_strict(dict(enumerate(order.categories)), return_dtype=order)


def _decided(rows: pl.DataFrame, dealt_with: str, unusual: pl.Expr, test: str) -> pl.DataFrame:
    """Add whether a row was ``tested``, is ``for_review`` without a flag, and its ``decision``.

    A flag's ``false_share`` is the largest q-value among the flags of its run.
    """
    copy = pl.col("finding").eq_missing("duplicate record") if "finding" in rows else pl.lit(False)
    tested = _FLAGGED | (pl.col(test).is_not_null() & ~copy)
    labels = [f"flagged, already {dealt_with}", "flagged", "unusual, not flagged", ORDINARY]
    decision = first_of(labels, _FLAGGED & pl.col(dealt_with), _FLAGGED, unusual, tested)
    decision = decision.cast(pl.String).fill_null("not tested")
    false_share = pl.when(_FLAGGED).then(pl.col("q_value").filter(_FLAGGED).max().over("run"))
    rows = rows.with_columns(tested=tested, for_review=unusual & ~_FLAGGED)
    return rows.with_columns(decision=decision, false_share=false_share)


def _ranked(persons: pl.DataFrame) -> pl.DataFrame:
    """Put flags first, by what is at ``stake``; then the records for review, by urgency."""
    chance, passed, evidence = pl.col("pass_chance_without"), pl.col("passed"), pl.col("evidence")
    in_doubt = passed & (chance < SAFE_PASS).fill_null(_FLAGGED)
    pending = passed.is_null() & (passed.count() + pl.col("points").count() > 0)
    stake = first_of(STAKES, in_doubt, pending, passed & (chance >= SAFE_PASS), ~passed)
    share = pl.col("seconds") / pl.col("usual_seconds")
    unusual = pl.col("unusual") | pl.col("finding").eq_missing("inconclusive")
    way = pl.when(~_FLAGGED, "unusual").then("unusual_for").otherwise("basis")
    persons = _decided(persons, "reviewed", unusual, "evidence").with_columns(
        reason=pl.when(_FLAGGED | unusual).then(way),
        stake=pl.when(_FLAGGED | pl.col("leaks").is_not_null()).then(stake),
        time_share=share,
        median_share=pl.when(share.count() >= FEWEST_FOR_A_NORM).then(share.median()),
    )
    at_stake = pl.when(_FLAGGED).then("stake")
    doubt = pl.when(_FLAGGED, in_doubt).then(chance.fill_null(0.5).round(2))
    strength = pl.when(~pl.col("for_review") | (evidence >= 1)).then(-evidence)
    order = [~_FLAGGED, ~pl.col("for_review"), pl.col("reviewed"), at_stake, doubt, strength]
    return persons.sort(*order, "unusual_p", "candidate", nulls_last=True)


def _with_sittings(pairs: pl.DataFrame, persons: pl.DataFrame) -> pl.DataFrame:
    """Name the sitting on each side of a pair, which must be in the pair's ring.

    A partner with no sitting in the ring sat earlier, and must not lead to a later record.
    """
    for side, assessment in (("person", "assessment"), ("partner", "partner_assessment")):
        keys = [side, "ring", "run", *([assessment] if pairs[assessment].count() else [])]
        renamed = persons.rename({"person": side, "assessment": assessment})
        sittings = renamed.unique(keys, keep="none").select(*keys, "candidate")
        since = renamed.group_by(side).agg(since=pl.min("run"))
        sat_again = _FLAGGED & (pl.col("since") >= pl.col("run"))
        earlier = pl.when(sat_again).then(pl.col(side) + " (earlier sitting)")
        pairs = (
            pairs.join(sittings, on=keys, how="left", maintain_order="left", nulls_equal=True)
            .join(since, on=side, how="left", maintain_order="left")
            .with_columns(pl.coalesce("candidate", earlier, side).alias(f"{side}_sitting"))
            .drop("candidate", "since")
        )
    return pairs


def _require_examined(given: pl.DataFrame, persons: pl.DataFrame, residuals: pl.DataFrame) -> None:
    """Refuse responses that the flags' own tables contradict, since Python records no digests."""
    if residuals.height:
        both = given.join(residuals, on=["person", "assessment", "item"], nulls_equal=True)
        differs = pl.any_horizontal(
            (pl.col(name) - pl.col(f"{name}_right")).abs() > 1e-3 for name in ("score", "time")
        )
        agree = both.height > 0 and both.filter(differs).is_empty()
    else:
        agree = persons.is_empty() or given.join(persons, on="person", how="semi").height > 0
    if not agree:
        raise InputError(
            "these responses are not the ones that were flagged. Give those, or leave these out; "
            "if they are the early ones, name them with --baseline FILE."
        )


def _recorded(table: Table | None) -> pl.DataFrame:
    """Return responses in the columns of residuals, with the times that were recorded."""
    return _typed(table and Table(conform(as_recorded(table.frame), allow_empty=True)), RESIDUALS)


def _typed(table: Table | None, kind: Kind) -> pl.DataFrame:
    try:
        frame = kind.shaped(table.frame if table else pl.DataFrame())
    except pl.exceptions.InvalidOperationError as error:
        problem = str(error).partition("\n")[0]
        message = f"the {kind.name} table has a wrong type ({problem}). Make it again."
        raise InputError(message) from error
    absent = [name for name in kind.columns if "*" not in name and name not in frame]
    frame = frame.with_columns(**{name: pl.lit(None, kind.columns[name].dtype) for name in absent})
    return frame.with_columns(pl.selectors.boolean().exclude(_MAY_BE_UNKNOWN).fill_null(False))
