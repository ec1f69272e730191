"""Leaks of every pace and size, whole forms, pilot items and lockstep, against planted truth."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats

from respcli.exam.classical.statistics import Matches
from respcli.exam.decisions.finding import Finding
from respcli.exam.flag import flag
from respcli.simulate.planting import Scenario, plant
from respcli.simulate.power import auc
from tests.exam.exams import calibrated, changed, flagged, of, sittings

PERSON, POSITION, TIME = pl.col("person"), pl.col("position"), pl.col("time")


def planting(exam, calibration, scenario, share, **options):
    case = plant(exam.late, scenario, share, np.random.default_rng(3))
    return case, flag(case.responses, calibration, **options)


def separation(table, ids):
    inside = table[:, 0].is_in(ids.implode())
    return auc(*(table["evidence"].filter(side).to_numpy() for side in (inside, ~inside)))


@pytest.mark.parametrize("factor", [1.0, 0.75])
def test_right_answers_alone_are_ranked_and_never_flagged(exam, calibration, factor):
    case, result = planting(exam, calibration, Scenario(40, 40, factor), 0.08)
    named = set(result.persons.filter(finding="shared strength")["person"])

    assert not flagged(result.persons)
    assert (
        len(named & set(case.persons))
        > 0.6 * len(case.persons)
        > 10 * len(named - set(case.persons))
    )
    assert separation(result.persons, case.persons) > 0.97
    assert separation(result.items, case.items) > 0.95


def test_a_source_is_reconstructed_from_its_wrong_answers(exam, calibration):
    case, result = planting(exam, calibration, Scenario(40, 40, 1.0, wrong=0.25), 0.05)
    theirs = case.responses.filter(PERSON.is_in(case.persons.implode()))
    given = theirs.group_by("item").agg(pl.col("answer", "score").mode().first())
    leaked = result.items.filter(leak=1).join(given, on="item")

    assert flagged(result.persons) == set(case.persons)
    assert set(result.persons.filter("flagged")["finding"]) == {"shared answers"}
    assert (leaked["leak_answer"] == leaked["answer"]).all()
    assert (leaked["leak_right"] == (leaked["score"] == 1)).all()
    assert result.info["leaks"][0]["wrong_answers"] == 10


def test_a_few_who_know_most_of_the_form_do_not_pass_as_able_and_quick(exam, calibration):
    case, result = planting(exam, calibration, Scenario(88, 88, 1 / 3), 0.02)
    assert flagged(result.persons) == set(case.persons)
    assert set(result.items.filter(leak=1)["item"]) == set(case.items)
    assert result.info["leaks"][0]["time_factor"] == pytest.approx(1 / 3, rel=0.25)


def test_the_whole_form_takes_pace_and_score_together(exam, calibration):
    late = exam.late.drop("answer")
    late = changed(late, PERSON.is_in(["l0001", "l0002"]), time=TIME / 8)
    late = changed(late, PERSON.is_in(["l0001", "l0003"]) & (POSITION > 2), score=1.0)
    persons = flag(late, calibration).persons

    assert persons["finding"].head(3).to_list() == [
        "preknowledge",
        "fast overall",
        "unusual scores",
    ]
    assert of(persons, "l0001")["basis"] == "form"


def test_one_person_with_a_poor_key_is_not_taken_for_a_guesser(exam, calibration):
    known = (PERSON == "l0001") & (POSITION % 4 == 0)
    late = changed(exam.late, known, time=TIME / 10, score=(POSITION % 16 > 0).cast(float))
    assert of(flag(late.drop("answer"), calibration).persons, "l0001")["finding"] == "unusual times"


def test_pilot_items_are_a_control_and_earn_no_points(exam, calibration):
    weakest = exam.late.group_by("person").agg(pl.sum("score")).sort("score", "person")["person"][5]
    late = exam.late.drop("answer").with_columns(scored=POSITION % 5 > 0)
    late = changed(late, (weakest == PERSON) & pl.col("scored"), score=1.0, time=TIME * 0.7)
    persons = flag(late, calibration, pass_mark=60).persons
    person = of(persons, weakest)

    assert flagged(persons) == {weakest}
    assert (person["basis"], person["points"], person["passed"]) == ("pilot", 89, True)
    assert person["pass_chance_without"] < 0.2


def stamped(responses, starts):
    elapsed = TIME.cum_sum().over("person") + PERSON.rank("dense") * starts
    return responses.with_columns(timestamp=datetime(2026, 3, 2, 9) + pl.duration(seconds=elapsed))


@pytest.mark.parametrize("starts", [0, 3000])
def test_a_team_in_lockstep_is_found_in_one_class(exam, starts):
    room = stamped(exam.late.filter(PERSON <= "l0030", POSITION <= 14), starts)
    case = plant(room, Scenario(14, 14, 1.0, lockstep=True), 0.1, np.random.default_rng(1))
    result = flag(case.responses, calibrated(exam, case.responses))

    assert flagged(result.persons) == set(case.persons)
    assert result.pairs.filter("flagged")["n_together"].to_list() == [14, 14, 14]


@pytest.mark.parametrize("paced", [False, True])
def test_a_room_that_starts_together_is_not_accused(exam, calibration, paced):
    room = stamped(exam.late, 0)
    if paced:
        opens = datetime(2026, 3, 2, 9) + pl.duration(minutes=2 * POSITION)
        room = room.with_columns(timestamp=opens + pl.duration(seconds=TIME % 8))
    persons = flag(room, calibration).persons
    assert persons["lockstep_p"].min() > 0.001
    assert not flagged(persons)


def test_fast_overall_is_about_as_rare_as_stated_when_speeds_have_a_long_tail(exam):
    def skewed(responses, seed):
        extra = np.random.default_rng(seed).exponential(0.25, responses.height // 111)
        return responses.with_columns(TIME / np.exp(extra.repeat(111)))

    persons = flag(skewed(exam.late, 1), calibrated(exam, skewed(exam.early, 2))).persons
    assert (persons["finding"] == "fast overall").mean() < 0.015


def test_with_equal_chances_omega_and_the_binomial_test_are_the_binomials():
    scores = np.random.default_rng(1).random((2, 50)) < 0.8
    data = sittings(np.ones(scores.shape), scores)
    matches = Matches(data, np.full(100, 0.7), np.array([0]), np.array([1]))
    same, binomial = np.sum(scores[0] == scores[1]), stats.binom(50, 0.58)
    assert matches.omega()[0] == pytest.approx((same - binomial.mean()) / binomial.std())
    assert matches.gbt_p()[0] == pytest.approx(binomial.sf(same - 1))


@pytest.mark.parametrize("even", [False, True])
def test_a_key_is_found_behind_a_hurried_ending_or_an_even_pace(exam, calibration, even):
    ending = exam.late.filter(POSITION > 60)
    case = plant(ending, Scenario(51, 51, 1.0, wrong=0.25), 0.05, np.random.default_rng(1))
    late = pl.concat([exam.late.filter(POSITION <= 60), case.responses])
    theirs = PERSON.is_in(case.persons.implode()) & ((POSITION > 60) | even)
    pace = 30 + TIME % 5 if even else TIME / 3
    assert flagged(flag(changed(late, theirs, time=pace), calibration).persons) == set(case.persons)


def test_a_lone_cheaters_many_items_are_all_put_in_doubt(exam, calibration):
    middling = (
        exam.late.group_by("person").agg(pl.sum("score")).sort("score", "person")["person"][200]
    )
    known = (middling == PERSON) & (POSITION % 3 == 0)
    late = changed(exam.late.drop("answer"), known, time=TIME / 10, score=1.0)
    person = of(flag(late, calibration).persons, middling)
    suspect, grounds = set(person["suspect_items"].split(", ")), Finding.of(person).grounds
    assert (grounds.basis, grounds.items, grounds.wrong_items) == ("burst", len(suspect), 0)
    assert grounds.right >= 35 > 30 > grounds.right_usual
    assert grounds.pace == pytest.approx(0.1, rel=0.3)
    assert len(suspect & set(late.filter(known)["item"])) >= 35
    assert len(suspect) <= 43
