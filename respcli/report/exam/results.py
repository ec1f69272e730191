"""An exam's tables, in the shape that the report's parts rely on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from respcli.errors import InputError
from respcli.report.inputs import FLAG_KINDS, Inputs, early_and_late
from respcli.tables.digest import digest
from respcli.tables.kinds.flags import FLAGS
from respcli.tables.kinds.kind import NUMBER, TEXT, Kind, columns
from respcli.tables.responses import as_recorded, conform, correct
from respcli.tables.table import Table

Row = dict[str, Any]


class Basis(NamedTuple):
    weight: float
    sign: str
    title: str
    sentence: str


RIGHT, WRONG, UNSCORED = "Right", "Wrong", "No score"
#: The kinds of record that can be looked up. Leaks and rings are among the groups.
CANDIDATE, ITEM, GROUP = "Candidate", "Item", "Group"
THRESHOLD = 1.96
#: The sources that can raise a flag, by name.
TESTS = {
    "burst": Basis(
        0.7,
        "items",
        "fast right answers",
        "Some answers were much faster than this candidate's own pace",
    ),
    "leak": Basis(
        2.0,
        "items",
        "a part in a leak",
        "On one set of items the responses follow a pattern that recurs among the candidates",
    ),
    "known": Basis(
        1.0,
        "items",
        "knowing the listed items",
        "Performance is better on the items listed as exposed than on the others",
    ),
    "pilot": Basis(
        0.5,
        "items",
        "a gap to the pilot items",
        "Performance is better on the scored items than on the pilot items",
    ),
    "form": Basis(
        0.2,
        "pace",
        "knowing the whole form",
        "The pace and the score are together far beyond those of the baseline's candidates",
    ),
    "shared": Basis(
        0.3,
        "partners",
        "shared answers",
        "The answers agree with another candidate's more than their abilities explain",
    ),
    "lockstep": Basis(
        0.3,
        "partners",
        "answering in step",
        "Many answers were given at about the same moments as another candidate's, and agree",
    ),
}
#: A median or a share of fewer candidates is no norm, and would tell how one of them did.
FEWEST_FOR_A_NORM = 10
#: A flagged pass is in doubt unless it had this chance without the suspect items.
SAFE_PASS = 0.95
#: What a flag means for a result, the most pressing first.
STAKES = ("Pass in doubt", "Result pending", "Likely to pass anyway", "Failed")

_CALIBRATED = "n time_intensity time_discrimination discrimination difficulty lognormal_p fit_p"
_CALIBRATED += " time_cap guessing step_*"
_SCHEMAS = {kind.name: kind for kind in FLAGS} | {
    "calibration": Kind(
        "calibration", columns("item duplicate_of", TEXT) | columns(_CALIBRATED, NUMBER), (), ()
    )
}
#: In any other yes-or-no column, null means no.
_MAY_BE_UNKNOWN = ("passed", "leak_right")


@dataclass(frozen=True)
class Exam:
    """A table that was not given has no rows, and a column that a table lacks is null.

    Persons and items are in the order to review them, and say whether they were ``tested``.
    ``late`` holds the residuals, or else the examined responses. It and ``persons`` have
    ``candidate``, which names a sitting, as ``person_sitting`` and ``partner_sitting`` do in
    ``pairs``. ``early`` and ``late`` have ``outcome``, which is right from a score of
    ``correct_at``. ``digests`` has those of the tables that `flag` read, by role.
    """

    persons: pl.DataFrame
    items: pl.DataFrame
    pairs: pl.DataFrame
    groups: pl.DataFrame
    calibration: pl.DataFrame
    early: pl.DataFrame
    late: pl.DataFrame
    flag_info: dict[str, Any]
    calibration_info: dict[str, Any]
    digests: dict[str, str]
    correct_at: float

    @property
    def threshold(self) -> float:
        """How far below zero a residual must lie to count as fast."""
        return self.flag_info.get("threshold", THRESHOLD)

    @property
    def own_baseline(self) -> bool:
        """Whether the items were calibrated on the very candidates examined."""
        return self.flag_info.get("own_baseline", False)

    @cached_property
    def leaks(self) -> dict[int, Row]:
        """The facts of each leak or pattern, by its number."""
        return {leak["number"]: leak for leak in self.flag_info.get("leaks", ())}

    @cached_property
    def median_times(self) -> pl.DataFrame:
        """Each item's ``median`` time among the examined responses, if they are enough."""
        time = pl.col("time")
        median = pl.when(time.count() >= FEWEST_FOR_A_NORM).then(time.median())
        return self.late.group_by("item").agg(median=median)

    @cached_property
    def median_pace(self) -> float | None:
        """The middle candidate's share of the usual time. Times are skewed, so it is over 1."""
        return _norm(self.persons["seconds"] / self.persons["usual_seconds"])

    @cached_property
    def median_right(self) -> float | None:
        """The middle candidate's share of right answers."""
        scored = self.late.filter(pl.col("outcome") != UNSCORED).group_by("candidate")
        return _norm(scored.agg(share=(pl.col("outcome") == RIGHT).mean())["share"])

    @cached_property
    def median_fast(self) -> float | None:
        """The middle candidate's share of fast responses."""
        return _norm((self.persons["n_fast"] / self.persons["n_items"]).fill_nan(None))

    @cached_property
    def rings(self) -> list[pl.DataFrame]:
        """The pairs of each ring, in the order of the rings' numbers."""
        pairs = self.pairs.filter("flagged").drop_nulls("ring")
        return pairs.sort("ring", maintain_order=True).partition_by("ring")

    @cached_property
    def leak_responses(self) -> pl.DataFrame:
        """The responses to leaks' items: whether by a ``member``, and with the leak's answer."""
        items = self.items.select("item", "leak", "leak_answer", "leak_right").drop_nulls("leak")
        persons = self.persons.select("candidate", own_leak="leak")
        same_wrong = (pl.col("outcome") == WRONG) & (pl.col("answer") == pl.col("leak_answer"))
        gave = pl.when("leak_right").then(pl.col("outcome") == RIGHT).otherwise(same_wrong)
        return (
            self.late.join(items, on="item", maintain_order="left")
            .join(persons, on="candidate", how="left", maintain_order="left")
            .with_columns(
                member=pl.col("leak").eq_missing(pl.col("own_leak")),
                gave=pl.when(pl.col("outcome") != UNSCORED).then(gave.fill_null(False)),
            )
        )

    @cached_property
    def leak_shares(self) -> pl.DataFrame:
        """For each item of a leak, how often ``members`` and ``others`` gave the leak's answer."""
        members, others = (pl.col("gave").filter(pl.col("member") == side) for side in (1, 0))
        return self.leak_responses.group_by("item").agg(
            members_gave=members.sum(),
            members=members.count(),
            members_fast=pl.col("fast").filter("member", pl.col("gave").is_not_null()).sum(),
            others=pl.when(others.count() >= FEWEST_FOR_A_NORM).then(others.mean()),
        )


def _norm(values: pl.Series) -> float | None:
    known = values.drop_nulls().to_numpy()
    return float(np.median(known)) if len(known) >= FEWEST_FOR_A_NORM else None


def gather(inputs: Inputs, baseline: Table | None) -> Exam:
    """Return an exam's results from whichever of its tables there are."""
    tables = {kind: table for kind in _SCHEMAS if (table := inputs.single(kind))}
    frames = {kind: _typed(tables.get(kind), kind) for kind in _SCHEMAS}
    flags = next((tables[kind] for kind in FLAG_KINDS if kind in tables), Table(pl.DataFrame()))
    step = flags.steps[-1] if flags.steps else {}
    flag_info = dict(flags.info)
    calibration_info = tables["calibration"].info if "calibration" in tables else {}
    correct_at = (flag_info | calibration_info).get("correct_at") or 1.0
    early, late = early_and_late(inputs, baseline)
    examined = frames["residuals"] if "residuals" in tables else _recorded(late)
    if late and digest(late.frame) != _digests(step).get("input"):
        _require_examined(_recorded(late), frames["persons"], frames["residuals"])

    items = frames["items"]
    if "own_baseline" not in flag_info and _calibrated_on_its_input(step):
        # Format version 1 compared such a table with itself, which tests nothing.
        flag_info["own_baseline"] = True
        items = items.with_columns(
            pl.when("flagged").then(pl.col("^.*_value$", "^.*_p$")).name.keep(),
            pl.col("^baseline_.*$", "difficulty_drift") * None,
        )
    if flag_info.get("own_baseline"):
        flag_info |= {"cohort": None, "paired_t": None}

    persons = frames["persons"]
    if max([persons.height, *items["n"].drop_nulls()]) < FEWEST_FOR_A_NORM:
        persons = persons.with_columns(pl.col("usual_seconds") * None)
    sittings = persons if "persons" in tables else examined
    named = pl.concat_str("person", "assessment", separator=" · ", ignore_nulls=True)
    candidate = named if sittings["assessment"].n_unique() > 1 else pl.col("person")
    persons = _ranked(persons.with_columns(candidate=candidate))
    return Exam(
        persons=persons,
        items=items.with_columns(tested=pl.col("p_value").is_not_null() | pl.col("flagged")).sort(
            ~pl.col("flagged"), "retired", -pl.col("evidence"), "item", nulls_last=True
        ),
        pairs=_with_sittings(frames["pairs"].sort("p_value", "person", "partner"), persons),
        groups=frames["groups"]
        .with_columns(pl.col("purpose").fill_null("review"), pl.col("group").fill_null("(missing)"))
        .with_columns(name=pl.concat_str("by", "group", separator=" "))
        .sort("by", "p_value", -pl.col("n"), "group", nulls_last=True),
        calibration=frames["calibration"].sort("item"),
        early=_with_outcome(_recorded(early), correct_at),
        late=_with_outcome(examined, correct_at).with_columns(candidate=candidate),
        flag_info=flag_info,
        calibration_info=calibration_info,
        digests=_digests(step),
        correct_at=correct_at,
    )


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


def _ranked(persons: pl.DataFrame) -> pl.DataFrame:
    """Add each flag's ``stake`` and any missing ``basis``; put the results in doubt first."""
    chance, passed = pl.col("pass_chance_without"), pl.col("passed")
    tier = (
        pl.when(~passed)
        .then(3)
        .when(passed & (chance >= SAFE_PASS))
        .then(2)
        .when(passed)
        .then(0)
        .when(passed.count() + pl.col("points").count() > 0)
        .then(1)
    )
    weighted = {name: pl.col(f"{name}_p") / test.weight for name, test in TESTS.items()}
    least = pl.min_horizontal(weighted.values())
    strongest = [pl.when(each == least).then(pl.lit(name)) for name, each in weighted.items()]
    return persons.with_columns(
        tested=pl.col("flagged")
        | (pl.col("evidence").is_not_null() & pl.col("finding").ne_missing("duplicate record")),
        # Without a basis of its own a table chose its suspect items partly for being right.
        picked_right=pl.col("basis").is_null(),
        basis=pl.coalesce("basis", *strongest),
        stake=pl.when("flagged")
        .then(tier.replace_strict(dict(enumerate(STAKES)), default=None))
        .cast(pl.Enum(STAKES)),
    ).sort(
        ~pl.col("flagged"),
        pl.col("flagged") & pl.col("reviewed"),
        "stake",
        pl.when(pl.col("stake") == STAKES[0]).then(chance.fill_null(0.5).round(2)),
        -pl.col("evidence"),
        "candidate",
        nulls_last=True,
    )


def _with_sittings(pairs: pl.DataFrame, persons: pl.DataFrame) -> pl.DataFrame:
    """Name the sitting on each side of a pair. Pairs name persons, so their ring has to tell.

    A partner with no sitting in the ring sat earlier, and must not lead to a later record.
    """
    in_rings = persons.group_by("ring", "person").agg(
        sitting=pl.when(pl.len() == 1).then(pl.first("candidate")).otherwise(pl.first("person"))
    )
    for side in ("person", "partner"):
        here = in_rings.rename({"person": side})
        sat_again = pl.col("ring").is_not_null() & pl.col(side).is_in(persons["person"].implode())
        earlier = pl.when(sat_again).then(pl.col(side) + " (earlier sitting)")
        pairs = (
            pairs.join(here, on=["ring", side], how="left", maintain_order="left")
            .with_columns(pl.coalesce("sitting", earlier, side).alias(f"{side}_sitting"))
            .drop("sitting")
        )
    return pairs


def _digests(step: Row) -> dict[str, str]:
    return {source["role"]: source["digest"] for source in step.get("inputs", ())}


def _calibrated_on_its_input(step: Row) -> bool:
    read = _digests(step)
    if step.get("command") == "run exam":
        return read.get("baseline", read.get("input")) == read.get("input")
    return any(
        _digests(source["steps"][-1]).get("input") == read.get("input")
        for source in step.get("inputs", ())
        if source["role"] == "calibration"
        and source.get("steps")
        and "baseline" not in _digests(source["steps"][-1])
    )


def _recorded(table: Table | None) -> pl.DataFrame:
    """Return responses in the columns of residuals, with the times that were recorded."""
    recorded = table and Table(conform(as_recorded(table.frame), allow_empty=True))
    return _typed(recorded, "residuals")


def _with_outcome(responses: pl.DataFrame, correct_at: float) -> pl.DataFrame:
    outcome = correct(responses["score"], correct_at).replace_strict(
        {1.0: RIGHT, 0.0: WRONG}, default=UNSCORED, return_dtype=pl.Enum([RIGHT, WRONG, UNSCORED])
    )
    return responses.with_columns(outcome=outcome)


def _typed(table: Table | None, name: str) -> pl.DataFrame:
    kind = _SCHEMAS[name]
    try:
        frame = kind.shaped(table.frame if table else pl.DataFrame())
    except pl.exceptions.InvalidOperationError as error:
        problem = str(error).partition("\n")[0]
        raise InputError(
            f"the {name} table has a wrong type ({problem}). Make it again."
        ) from error
    types = {each: column.dtype for each, column in kind.columns.items() if "*" not in each}
    if name == "persons":
        types |= {f"{test}_p": NUMBER for test in TESTS}
    absent = [pl.lit(None, types[each]).alias(each) for each in types if each not in frame.columns]
    return frame.with_columns(absent).with_columns(
        pl.selectors.boolean().exclude(_MAY_BE_UNKNOWN).fill_null(False)
    )
