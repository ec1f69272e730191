"""What a programme acts on: onsets, alarms, pass marks, gains and groups."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from respcli.exam.decisions.groups import describe_groups
from respcli.exam.flag import flag
from respcli.simulate.planting import Scenario, plant
from tests.exam.exams import changed, flagged, of

PERSON, POSITION = pl.col("person"), pl.col("position")
NIGHT = (PERSON.rank("dense") - 1) // 50 + 1


def nights(responses):
    return responses.with_columns(night=NIGHT).partition_by("night", include_key=False)


@pytest.fixture(scope="module")
def fresh_leak(exam):
    """The five hardest items are known to four in five from the seventh of eight nights."""
    hard = exam.bank.sort("difficulty").tail(5)["item"]
    knows = (NIGHT >= 7) & (PERSON.rank("dense") % 5 > 0) & pl.col("item").is_in(hard.implode())
    return changed(exam.late.drop("answer"), knows, score=1.0), set(hard)


def test_a_fresh_leak_is_not_diluted_by_the_history_and_is_dated(fresh_leak, calibration):
    late, hard = fresh_leak
    *history, tonight = nights(late)
    items = flag(tonight, calibration, history=history).items.filter("flagged")

    assert set(items["item"]) == hard
    assert set(items["since"]) == {7}
    right = (
        late.filter(item=items["item"][0]).group_by(NIGHT, maintain_order=True).agg(pl.sum("score"))
    )
    assert items["trend_right"][0].to_list() == right["score"].to_list()


def test_with_time_stamps_the_onset_is_one(fresh_leak, calibration):
    start = datetime(2026, 5, 1, 9, tzinfo=UTC)
    late = fresh_leak[0].with_columns(timestamp=start + pl.duration(days=NIGHT - 1))
    items = flag(late, calibration).items.filter("flagged")
    assert set(items["since"]) == {start.replace(day=7)}


def test_what_is_dealt_with_stays_flagged_and_raises_no_alarm(exam, calibration):
    case = plant(exam.late, Scenario(12, 12, 0.2), 0.03, np.random.default_rng(1))
    late = changed(case.responses, PERSON.is_in(case.persons.implode()), centre=pl.lit("c99"))
    first = flag(late, calibration, by=["centre"])
    people = [*flagged(first.persons), "c99"]
    again = flag(late, calibration, by=["centre"], retired=flagged(first.items), reviewed=people)

    assert flagged(again.persons) == flagged(first.persons) >= set(case.persons)
    assert not again.any_flagged
    for reviewed in (people[1:], people[:-1]):
        options = {"retired": flagged(first.items), "reviewed": reviewed}
        assert flag(late, calibration, by=["centre"], **options).any_flagged


def test_float_ids_in_a_list_match(exam, calibration):
    def numbered(frame):
        return frame.with_columns(pl.col("item").str.slice(1).cast(int).cast(str))

    plain = type(calibration)(numbered(calibration.items), calibration.info)
    listed = pl.DataFrame({"Item": [1.0, 2.0, 3.0, 4.0], "Compromised": [1.0, 1.0, 1.0, 0.0]})
    as_text = flag(numbered(exam.late), plain, compromised=["1", "2", "3"]).persons
    assert flag(numbered(exam.late), plain, compromised=listed).persons.equals(as_text)


def test_ability_and_passing_without_a_leak_are_what_they_were_before_it(exam, calibration):
    case = plant(exam.late, Scenario(60, 60, 1 / 3), 0.4, np.random.default_rng(2))
    before = flag(exam.late, calibration, pass_mark=68).persons
    after = flag(
        case.responses, calibration, pass_mark=68, compromised=case.items.to_list()
    ).persons
    both = after.join(before, on="person").filter(PERSON.is_in(case.persons.implode()))
    chance, passed = both["pass_chance_without"].to_numpy(), both["passed_right"].to_numpy()

    assert (
        before["points"].to_list() == exam.late["score"].to_numpy().reshape(400, -1).sum(1).tolist()
    )
    assert abs((both["ability_without"] - both["ability_right"]).mean()) < 0.1
    # If the chances are right, each outcome's surprise averages to 0 with this SD.
    for part in (chance < 0.5, chance >= 0.5):
        error = np.sqrt(np.sum((chance * (1 - chance))[part]))
        assert abs(np.sum((passed - chance)[part])) < 3 * error


def test_passing_is_unknown_while_missing_scores_could_change_it(exam, calibration):
    late = exam.late.with_columns(max_score=2.0)
    late = changed(late, (PERSON == "l0001") & (POSITION > 20), score=None)
    persons = flag(late, calibration, pass_mark=100).persons
    assert persons["passed"].null_count() == 1
    assert of(persons, "l0002")["points"] == 2 * late.filter(person="l0002")["score"].sum()


def test_a_retakers_gain_is_against_their_latest_sitting(exam, calibration):
    def as_first(person):
        return exam.late.filter(person=person).with_columns(person=pl.lit("l0001"))

    others = exam.late.filter(~PERSON.is_in(["l0002", "l0003"]))
    persons = flag(others, calibration, history=[as_first("l0002"), as_first("l0003")]).persons
    now, then = (of(flag(exam.late, calibration).persons, name) for name in ("l0001", "l0003"))
    gain = now["ability"] - then["ability"]

    assert persons["gain"].count() == 1
    assert persons["gain"][0] == pytest.approx(gain, abs=0.01)
    assert persons["gain_z"][0] == pytest.approx(
        gain / np.hypot(now["ability_se"], then["ability_se"]), abs=0.05
    )


def test_groups_are_tested_on_scores_and_on_answers_put_right(exam, calibration):
    rng = np.random.default_rng(5)
    late = exam.late.drop("answer").with_columns(centre=(PERSON.rank("dense") - 1) // 20)
    lucky, centre = pl.Series(rng.random(late.height)), pl.col("centre")
    late = changed(late, (centre == 0) & (lucky < 0.8), score=1.0)
    revised = lucky < pl.when(centre == 1).then(0.15).otherwise(0.03)
    late = late.with_columns(first_score=pl.when(revised).then(0.0).otherwise("score"))
    groups = flag(late, calibration, by=["centre"]).groups

    assert groups.filter("flagged")["group"].to_list() == ["0", "1"]
    assert groups["score_p"].arg_min() == 0
    assert groups["change_p"].arg_min() == 1
    assert not flag(late, calibration, fairness=["centre"]).groups["flagged"].any()


def test_groups_that_really_differ_are_not_flagged_for_it():
    rng, alarms = np.random.default_rng(6), 0
    for _ in range(40):
        group = rng.integers(30, size=3000)
        columns = {
            "p_value": rng.random(3000),
            "ability": rng.normal(rng.normal(0, 0.6, 30)[group]),
        }
        persons = pl.DataFrame(columns).with_columns(
            flagged=False, evidence=0.0, person=pl.lit("x")
        )
        alarms += describe_groups("school", pl.Series(group).cast(str), persons, 0.05)[
            "flagged"
        ].any()
    assert alarms <= 5


def test_flags_own_tables_serve_as_lists_and_a_centre_of_cheaters_stands_out(exam, calibration):
    known = (PERSON <= "l0025") & (POSITION % 6 == 0)
    late = changed(
        exam.late.filter(PERSON <= "l0100").drop("answer"),
        known,
        score=1.0,
        time=pl.col("time") / 4,
    )
    late = late.with_columns(centre=(PERSON.rank("dense") - 1) // 25)
    first = flag(late, calibration, by=["centre"])

    assert first.groups.filter("flagged")["group"].to_list() == ["0"]
    assert not flag(late, calibration, retired=first.items, reviewed=first.persons).any_flagged


def test_items_that_join_a_leak_later_are_dated_later(exam, calibration):
    member = PERSON.rank("dense") % 10 == 0
    known = member & (((POSITION % 10 == 0) & (NIGHT >= 2)) | ((POSITION % 10 == 5) & (NIGHT >= 5)))
    *history, tonight = nights(
        changed(exam.late.drop("answer"), known, score=1.0, time=pl.col("time") / 5)
    )
    items = flag(tonight, calibration, history=history).items.filter("flagged")
    later = items["item"].str.ends_with("5")
    assert (items.filter(~later)["since"].median(), items.filter(later)["since"].median()) == (2, 5)
