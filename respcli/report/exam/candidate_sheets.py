"""The evidence on one candidate, for the report's sheets and for dossiers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap

import polars as pl

from respcli.report.blocks import Block, Bullets, Cell, Grid, Heading, Ref, Sheet, Text, Tiles, refs
from respcli.report.exam import figures, words
from respcli.report.exam.answer_figures import lanes
from respcli.report.exam.results import CANDIDATE, GROUP, ITEM, RIGHT, TESTS, UNSCORED, Exam, Row
from respcli.report.exam.similarity import pair_evidence, pairs_of
from respcli.report.formats import duration, number, percent, probability, whole
from respcli.wording import count

#: Sheets unfolded when the page opens.
OPEN = 3
SUPPORTING_P = 0.001
#: A sheet in the report lists this many suspect responses; a dossier lists every response.
_LISTED = 20
_INNOCENT = {
    "preknowledge": (
        "The candidate knows these topics especially well, or met similar items in legitimate "
        "study material.",
        "The candidate saw these items in an earlier sitting.",
        "The clock missed time: an item was revisited, or the session was interrupted.",
    ),
    "shared answers": (
        "Those who answered alike had the same teacher or textbook, and so share misconceptions.",
        "They filled in answers by the same rule, or one record was entered twice.",
        "Others may have had this candidate's answers without the candidate knowing it.",
    ),
}
#: Further innocent explanations, for a flag that rests on one of these tests.
_INNOCENT_BY_TEST = {
    "known": "The other items went badly, for lack of time or of teaching on their topics.",
    "pilot": "The pilot items are on newer topics, came when time was short, or were recognised "
    "and given less effort.",
    "form": "The candidate is both very able and very quick.",
    "lockstep": "A proctor, a reader or a time limit kept the candidates in step.",
}
#: The items that each test puts in doubt. The first two sets owe nothing to the responses.
_SUSPECTS = {
    "known": "those listed as exposed",
    "pilot": "all but the pilot items",
    "leak": "those of a leak",
    "burst": "those answered quickly for this candidate's pace, whether right or wrong",
}
_SET_IN_ADVANCE = {"known", "pilot"}
_CHANCE = "Chance: among many candidates, an honest one will now and then look like this."


@dataclass(frozen=True)
class Case:
    """One sitting: its row of persons, its responses, and the pairs behind flags that it is in."""

    exam: Exam
    person: Row
    rows: pl.DataFrame
    pairs: pl.DataFrame

    @property
    def grounds(self) -> list[str]:
        """The tests that a flag rests on, the strongest first."""
        person = self.person
        clear = [name for name in TESTS if (person[f"{name}_p"] or 1) < SUPPORTING_P]
        named = dict.fromkeys([person["basis"], *clear]) if person["flagged"] else {}
        return [name for name in named if name in TESTS and person[f"{name}_p"] is not None]

    @cached_property
    def leaks(self) -> list[Row]:
        """The leak that the flag rests on, and the one that the candidate is counted in.

        The table names only the first leak that counts them. A flag that rests on another shows
        in its suspect items, which hold all of that leak's.
        """
        facts, person = self.exam.leaks, self.person
        whole = self.rows.group_by("leak").agg(pl.col("suspect").all()).filter("suspect")["leak"]
        kinds = ["key", "hurried"] if "leak" in self.grounds else []
        if person["basis"] == "leak":
            kinds = ["key" if person["finding"] == "shared answers" else "hurried"]
        behind = [
            number for number in whole.drop_nulls() if facts.get(number, {}).get("kind") in kinds
        ]
        numbers = dict.fromkeys([*(behind if len(behind) == 1 else ()), person["leak"]])
        return [facts[number] for number in numbers if number in facts]


def cases(exam: Exam, candidates: Collection[str]) -> Iterator[Case]:
    """Yield these candidates' cases, in their order."""
    wanted = pl.col("candidate").is_in(list(candidates))
    persons = {row["candidate"]: row for row in exam.persons.filter(wanted).to_dicts()}
    of_leaks = exam.leak_responses.filter(wanted).select(
        "candidate", "item", "leak", "leak_right", "gave"
    )
    listed = pl.int_range(1, pl.len() + 1)
    place = pl.when(pl.col("position").has_nulls()).then(listed).otherwise("position")
    responses = (
        exam.late.filter(wanted)
        .with_columns(place=place.over("candidate"))
        .join(exam.median_times, on="item")
        .join(of_leaks, on=["candidate", "item"], how="left")
        .join(exam.leak_shares.select("item", "others"), on="item", how="left")
        .join(exam.items.select("item", "pilot"), on="item", how="left")
        .sort("place", "item")
    )
    parts = responses.partition_by("candidate", as_dict=True)
    for name in candidates:
        rows = parts.get((name,), responses.clear())
        yield Case(exam, persons[name], rows, pairs_of(exam, persons[name], rows))


def candidate_sheets(exam: Exam, anchors: dict[str, str]) -> list[Sheet]:
    """Return a sheet for each candidate that has an anchor, in the order of the anchors."""
    sheets = []
    for place, case in enumerate(cases(exam, anchors)):
        person = case.person
        anchor = anchors[person["candidate"]]
        others = [Ref(CANDIDATE, name) for name in case.pairs["other_sitting"]]
        blocks = [
            *account(case),
            *_belongs(case),
            *evidence(case, anchor, others),
            *_fastest_suspects(case),
            *explanations(case),
        ]
        label = " · ".join(filter(None, [words.label(person).capitalize(), person["stake"]]))
        sheets.append(
            Sheet(anchor, f"Candidate {person['candidate']}", label, blocks, place < OPEN)
        )
    return sheets


def account(case: Case) -> list[Block]:
    """Return the decision, the facts of the record, and every test's p-value."""
    exam, person, rows = case.exam, case.person, case.rows
    scored = rows.filter(pl.col("outcome") != UNSCORED)
    facts = [words.result(exam, person), words.clock(exam, person), *_remarks(case)]
    right = scored.filter(outcome=RIGHT).height
    error = number(person["ability_se"])
    without = "ability without the suspect items" + ", a rough figure" * person["picked_right"]
    tiles = [
        (whole(right if scored.height else None), f"right of {scored.height:,} marked"),
        (number(person["ability"]), "ability" + f" (standard error {error})" * bool(error)),
        (number(person["ability_without"]), without),
        (probability(person["p_value"]), "p-value, all tests together"),
        (probability(person["q_value"]), "q-value"),
    ]
    blocks: list[Block] = [Text(words.standing(exam, person)), Tiles(tiles)]
    grounds = [
        f"{TESTS[name].sentence} ({words.equals(person[f'{name}_p'])})." for name in case.grounds
    ]
    if person["flagged"] and person["basis"] is None and person["n_fast"]:
        grounds = [
            f"{whole(person['n_fast'])} of {count(person['n_items'], 'timed response')} were fast "
            "for this candidate's own pace, which is more than is usual in the baseline."
            + f" For the median candidate the share is {percent(exam.median_fast, 1)}."
            * (exam.median_fast is not None)
        ]
    others = [
        f"“{test.title}”, {words.equals(person[f'{name}_p'])}"
        for name, test in TESTS.items()
        if name not in case.grounds and person[f"{name}_p"] is not None
    ]
    if grounds:
        blocks.append(Bullets(grounds, "What the flag rests on"))
    if others:
        facts.append(f"The {'other ' * bool(grounds)}tests: {'; '.join(others)}.")
    return blocks + [Bullets([*filter(None, facts)], "The record")] * any(facts)


def _remarks(case: Case) -> Iterator[str]:
    person, rows, correct_at = case.person, case.rows, case.exam.correct_at
    if pilots := rows["pilot"].sum():
        yield f"Pilot items, which earn no points: {pilots:,} of the {rows.height:,}."
    if partial := rows["score"].is_between(0, 1, closed="none").sum():
        least = "full credit" if correct_at == 1 else f"{percent(correct_at)} of the credit"
        yield (
            f"Responses with partial credit: {partial:,}. In the counts and figures here, one "
            f"with less than {least} is wrong."
        )
    if person["change_point"] is not None:
        yield (
            f"From response {whole(person['change_point'])} on, the pace quickens sharply. That "
            "is taken for a hurried ending."
        )
    if person["gain"] is not None:
        yield (
            f"Ability has changed by {number(person['gain'])} since this person's previous "
            f"sitting, or {number(abs(person['gain_z']), 1)} standard errors. Gains flag nobody."
        )
    elif person["retake"]:
        yield "This person has another sitting among those searched."
    if person["wrong_to_right"]:
        yield f"Answers changed from wrong to right: {whole(person['wrong_to_right'])}."


def _belongs(case: Case) -> list[Block]:
    ring = case.person["ring"] and f"Ring {case.person['ring']}"
    views = [
        *filter(None, [*(words.leak_name(case.exam, leak["number"]) for leak in case.leaks), ring])
    ]
    return [Text(["See this record among the others of ", refs(GROUP, views), "."])] * bool(views)


def evidence(case: Case, anchor: str, others: Sequence[Cell]) -> list[Block]:
    """Return what raised the flag, the strongest first. Partners go by the names in ``others``."""
    person, rows = case.person, case.rows
    partners: list[Block] = []
    by_answers = {name for name, test in TESTS.items() if test.sign == "partners"}
    if others:
        partners = [Heading("Similar answers"), *pair_evidence(case.pairs, others, rows, anchor)]
        if case.grounds and not by_answers & {*case.grounds}:
            partners.insert(1, Text("This candidate's flag does not rest on what follows."))
    elif person["partners"] and case.exam.pairs.is_empty():
        partners = [Text("To see the similar answers, add the table of `flag --pairs-out`.")]
    own = [block for leak in case.leaks for block in _in_leak(case, leak, anchor)]
    own += [*_whole_form(case), *_suspect_items(case, anchor)]
    by_key = {"leak"} if {leak["kind"] for leak in case.leaks} == {"key"} else set()
    timed = rows.drop_nulls("residual")
    # Ordinary times beside a flag that rests on answers would pass for its evidence.
    if timed.height and (not case.grounds or {*case.grounds} - by_answers - by_key):
        own += figures.candidate_figures(timed, anchor, case.exam.threshold)
    return partners + own if person["basis"] in by_answers else own + partners


def _in_leak(case: Case, leak: Row, anchor: str) -> list[Block]:
    """Return how the candidate's responses to a leak's items follow its pattern."""
    rows = case.rows.filter(leak=leak["number"])
    if leak["kind"] == "strength" or rows.is_empty():
        return []
    about = (
        f"{words.describe_leak(leak)} The set is inferred from the responses, these among them, "
        "which makes members look more alike than they would on fresh items."
    )
    blocks: list[Block] = [Heading("A pattern shared with others"), Text(about)]
    if leak["kind"] == "key":
        return blocks + _shared_key(rows.drop_nulls("gave"), f"{anchor}-leak-{leak['number']}")
    said = (
        f"This record has {count(rows.height, 'item')} of the set, with {rows['fast'].sum():,} "
        f"fast and {(rows['outcome'] == RIGHT).sum():,} marked right: "
    )
    return [*blocks, Text([said, refs(ITEM, rows["item"], 200), "."])]


def _shared_key(rows: pl.DataFrame, name: str) -> list[Block]:
    """Return the candidate's answers against those that a leak's members share."""
    if rows.is_empty():
        return []
    sides = [rows.filter(leak_right=side) for side in (False, True)]
    labels = []
    for side, kind in zip(sides, ("wrong", "right"), strict=True):
        usual = "" if side["others"].has_nulls() else f" (others: {side['others'].sum():.1f})"
        labels.append(f"Shared {kind} answer: {side['gave'].sum()} of {side.height}{usual}")
    labels.append(f"Another answer: {(~rows['gave']).sum()}")
    lane = pl.when(~pl.col("gave")).then(2).when("leak_right").then(1).otherwise(0)
    caption = "Each bar is an item of the set."
    if not rows["others"].has_nulls():
        caption += (
            " “Others” is the average number among the candidates outside the group, whatever "
            "their ability."
        )
    title = "Item by item, against the shared answers"
    blocks: list[Block] = [lanes(rows.with_columns(lane=lane), labels, name, title, caption)]
    if len(wrong := sides[0].filter("gave")["item"]):
        blocks.append(Bullets([["Gave the shared wrong answer: ", refs(ITEM, wrong, 200), "."]]))
    return blocks


def _whole_form(case: Case) -> list[Block]:
    """Return the score that, with the pace, puts the whole record in doubt."""
    scored = case.rows.filter(pl.col("outcome") != UNSCORED)
    if "form" not in case.grounds or scored.is_empty():
        return []
    right, usual = scored.filter(outcome=RIGHT).height / scored.height, case.exam.median_right
    against = f", against {percent(usual)} for the median candidate" * bool(usual)
    said = f"The flag concerns the whole record. Of its answers {percent(right)} are right{against}"
    if case.person["usual_seconds"]:
        share = percent(case.person["seconds"] / case.person["usual_seconds"])
        said += f", and it took {share} of the usual time"
    return [Text(f"{said}.")]


def _suspect_items(case: Case, anchor: str) -> list[Block]:
    """Return the suspect items against the others, in scores and in times."""
    if not case.person["flagged"] or not case.rows["suspect"].any():
        named = case.person["suspect_items"]
        return [Text(f"Suspect items: {named}.")] if named else []
    if case.rows["suspect"].all() and "form" in case.grounds:
        return []
    scored, time = pl.col("outcome") != UNSCORED, pl.col("time")
    compared = (time + pl.col("median")).is_not_null()

    def beside(column: str, known: pl.Expr) -> pl.Expr:
        """Sum a column over the known responses, if it has a value for each."""
        values = pl.col(column).filter(known)
        return pl.when(known.any() & ~values.has_nulls()).then(values.sum())

    sides = (
        case.rows.group_by("suspect")
        .agg(
            pl.len(),
            right=pl.when(scored.any()).then((pl.col("outcome") == RIGHT).sum()),
            expected=beside("expected_score", scored),
            **{name: beside(name, time.is_not_null()) for name in ("time", "median")},
            share=time.filter(compared).sum() / pl.col("median").filter(compared).sum(),
        )
        .sort("suspect", descending=True)
    )
    table = Grid.of(
        [
            ("Items", "l", ["Suspect" if side else "Other" for side in sides["suspect"]]),
            ("Number", "r", [*map(whole, sides["len"])]),
            ("Right", "r", [*map(whole, sides["right"])]),
            ("Expected right", "r", [number(each, 1) for each in sides["expected"]]),
            ("Time taken", "r", [*map(duration, sides["time"])]),
            ("Median times", "r", [*map(duration, sides["median"])]),
            ("Share taken", "r", [*map(percent, sides["share"])]),
        ],
        _how_chosen(case)
        + "“Expected right” is at the ability that the whole record shows. "
        * bool(sides["expected"].count())
        + "Shares leave out the items that too few took to give a median. "
        * (sides["median"].count() < sides["time"].count())
        + "Times are added up over the items"
        + (
            ", and their medians leave out any history."
            if case.exam.flag_info.get("periods")
            else "."
        ),
    )
    blocks: list[Block] = [Heading("The suspect items"), table]
    if _SET_IN_ADVANCE & {*case.grounds} and sides["right"].count() == 2:
        blocks.append(_right_by_set(case.rows.filter(scored), f"{anchor}-suspect-items"))
    return blocks


def _how_chosen(case: Case) -> str:
    tests = [name for name in _SUSPECTS if name in case.grounds]
    # The test of the whole form may put all but the pilot items in doubt, whatever others picked.
    if "form" in case.grounds and (case.rows["suspect"] != case.rows["pilot"]).all():
        tests = ["pilot"]
    which = ", together with ".join(_SUSPECTS[name] for name in tests)
    if case.person["picked_right"] or not tests:
        which = "those that the flag puts in doubt, chosen partly for being right"
    elif {*tests} <= _SET_IN_ADVANCE:
        return f"Suspect items are {which}. The test weighs both scores and times. "
    return (
        f"Suspect items are {which}. Items picked out from these very responses overstate the "
        "contrast. "
    )


def _right_by_set(rows: pl.DataFrame, name: str) -> Block:
    """Return which of the suspect items, and which of the others, were answered rightly."""
    right = pl.col("outcome") == RIGHT
    labels = [
        f"{kind} items right: {side.filter(right).height} of {side.height}"
        for kind, side in (
            ("Suspect", rows.filter("suspect")),
            ("Other", rows.filter(suspect=False)),
        )
    ]
    labels.append(f"Wrong: {rows.filter(~right).height}")
    lane = pl.when(~right).then(2).when("suspect").then(0).otherwise(1)
    title = "Item by item, the suspect items against the others"
    return lanes(rows.with_columns(lane=lane), labels, name, title, "Each bar is an item.")


def _fastest_suspects(case: Case) -> list[Block]:
    suspect = case.rows.filter("suspect").drop_nulls("residual").sort("residual", "place")
    if (
        suspect.is_empty()
        or case.rows["suspect"].all()
        or case.person["finding"] == "shared answers"
    ):
        return []
    note = f"The {_LISTED} fastest of {suspect.height:,}; a dossier lists every response."
    rows = suspect.head(_LISTED)
    return [Grid.of(response_columns(rows, "Suspect item"), note * (suspect.height > _LISTED), 8)]


def response_columns(rows: pl.DataFrame, header: str) -> list[tuple[str, str, Sequence[Cell]]]:
    """Return the table columns that show responses as they were recorded."""
    return [
        (header, "l", [Ref(ITEM, item) for item in rows["item"]]),
        ("Position", "r", [*map(whole, rows["position"])]),
        ("Answer", "l", rows["answer"].fill_null("").to_list()),
        ("Marked", "l", [*starmap(words.marked, rows["outcome", "score"].rows())]),
        ("Pilot", "l", ["yes" if each else "" for each in rows["pilot"]]),
        ("Time taken", "r", [*map(duration, rows["time"])]),
        ("Expected at own pace", "r", [*map(duration, rows["expected_time"])]),
        ("Median time", "r", [*map(duration, rows["median"])]),
        ("Residual", "r", [number(each, 1) for each in rows["residual"]]),
    ]


def explanations(case: Case) -> list[Block]:
    """Return what else could have made a flagged record look as it does."""
    person = case.person
    by_test = [_INNOCENT_BY_TEST[name] for name in case.grounds if name in _INNOCENT_BY_TEST]
    innocent = [*by_test, *_INNOCENT.get(person["finding"], ()), _CHANCE]
    return [Bullets(innocent, "Innocent explanations to rule out")] if person["flagged"] else []
