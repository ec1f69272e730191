"""What holds whatever the size, seed or mixture."""

import logging

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from respcli.exam.calibrate import calibrate_rt
from respcli.exam.flag import flag
from respcli.simulate.planting import Scenario, plant
from tests.exam.exams import calibrated, changed, flagged, of

PERSON, POSITION, TIME = pl.col("person"), pl.col("position"), pl.col("time")
SEEDS, SIZES = st.integers(0, 10_000), st.sampled_from([12, 40, 150, 400])


def some(exam, size, rng):
    """Return a random part of the late sample, and each response's person and item from 0."""
    chosen = exam.late["person"].unique().sort().gather(rng.permutation(400)[:size])
    late = exam.late.filter(PERSON.is_in(chosen.implode()))
    return late, *np.divmod(np.arange(late.height), 111)


def lognormal(rng, time, median, sd=0.4):
    return median * rng.lognormal(0, sd, len(time))


#: Each gives new times from the old ones, a random share of the items, and a strength from 0 to 1.
CLOCKS = {
    "last visit": lambda rng, t, items, x: np.where(
        rng.random(len(t)) < 0.02 + 0.4 * x, lognormal(rng, t, 7), t
    ),
    "restart": lambda rng, t, items, x: np.where(items, lognormal(rng, t, 3 + 20 * x), t),
    "preloaded": lambda rng, t, items, x: np.where(items, t * (0.05 + 0.6 * x), t),
    "read aloud": lambda rng, t, items, x: np.where(items, t, t + 20 + 100 * x),
    "slow clock": lambda rng, t, items, x: t * (0.25 + 0.4 * x),
    "flat": lambda rng, t, items, x: lognormal(rng, t, 15 + 60 * x, 0.2),
    "coarse": lambda rng, t, items, x: np.maximum(t // (5 + int(30 * x)) * (5 + int(30 * x)), 1),
}


def with_faulty_clocks(exam, size, seed):
    """Give some of the persons one or two faults, and perhaps slow wrong answers."""
    rng = np.random.default_rng(seed)
    late, person, item = some(exam, size, rng)
    time, affected = late["time"].to_numpy(), int((0.4 * size) ** rng.random())
    for name in rng.choice(list(CLOCKS), rng.integers(1, 3)):
        items = (rng.random(111) < 0.8 ** rng.uniform(1, 18))[item]
        time = np.where(person < affected, CLOCKS[name](rng, time, items, rng.random()), time)
    if rng.random() < 0.2:
        laboured = (person < affected) & (late["score"] == 0).to_numpy()
        time = np.where(laboured, time * rng.uniform(1.5, 8), time)
    return late.with_columns(time=time, centre=person // max(affected, size // 8))


def test_changing_only_times_flags_nobody_and_nothing_beyond_the_error_rate(exam, calibration):
    alarms = np.zeros(3, int)
    for seed in range(36):
        late = with_faulty_clocks(exam, (12, 40, 150, 400)[seed % 4], seed)
        result = flag(late, calibration, by=["centre"])
        tables = (result.persons, result.items, result.groups)
        alarms += [table["flagged"].any() for table in tables]
        assert result.persons["flagged"].sum() <= 1
    # At 5% a run, four or more of 36 would come once in ten; about 1% is measured.
    assert (alarms <= 2).all()


@settings(phases=[Phase.generate], max_examples=5)
@given(SEEDS, st.sampled_from([150, 400]), st.integers(12, 50))
def test_more_haste_never_reads_as_less(exam, calibration, seed, size, items):
    late = some(exam, size, np.random.default_rng(seed))[0]
    steps = []
    for factor in (0.8, 0.6, 0.5, 0.3):
        case = plant(late, Scenario(items, items, factor), 0.1, np.random.default_rng(seed))
        members = flag(case.responses, calibration).persons.filter(
            PERSON.is_in(case.persons.implode())
        )
        cleared = (members["finding"] == "none").mean()
        steps.append([members["evidence"].median(), members["flagged"].mean(), -cleared])
    assert (np.diff(steps, axis=0) > [-0.5, -0.15, -0.15]).all()
    assert steps[-1][1] > 0.85


@settings(phases=[Phase.generate], max_examples=6)
@given(SEEDS, st.integers(1, 40), st.integers(15, 80))
def test_a_lone_cheaters_greater_haste_never_reads_as_less(exam, calibration, seed, who, items):
    rng = np.random.default_rng(seed)
    late, person, item = some(exam, 40, rng)
    known = pl.Series((person == who - 1) & (rng.permutation(111) < items)[item])
    steps = [
        flag(changed(late.drop("answer"), known, score=1.0, time=TIME * factor), calibration)
        .persons.select("evidence", seen=pl.col("flagged") | pl.col("unusual"))
        .row(who - 1)
        for factor in (0.3, 0.1, 0.03)
    ]
    assert (np.diff(steps, axis=0) > [-0.5, -1]).all()
    assert steps[1][1]


@settings(phases=[Phase.generate], max_examples=10)
@given(SEEDS, SIZES, st.floats(0.1, 1), st.sampled_from([0.0, 0.2]), st.floats(0.01, 0.3))
def test_evidence_orders_p_values_and_strong_evidence_is_never_none(
    exam, calibration, seed, size, factor, wrong, share
):
    rng = np.random.default_rng(seed)
    late, leaked = with_faulty_clocks(exam, size, seed), int(rng.integers(2, 60))
    case = plant(late, Scenario(leaked, leaked, factor, wrong=wrong), share, rng)
    result = flag(case.responses, calibration, pass_mark=60)
    for table in (result.persons, result.items):
        assert table.drop_nulls("p_value").sort("evidence")["p_value"].is_sorted(descending=True)
    assert "none" not in result.persons.filter(pl.col("evidence") >= 2)["finding"]
    members = result.persons.drop_nulls("leak").drop_nulls("ability_without")
    chance = pl.col("pass_chance_without").is_between("pass_chance_lower", "pass_chance_upper")
    assert members.select(chance.fill_null(False).all()).item()


@settings(phases=[Phase.generate], max_examples=12)
@given(SEEDS, st.sampled_from([3, 40]), st.floats(0.5, 0.97))
def test_whoever_has_ten_usable_responses_of_any_kind_is_assessed(
    exam, calibration, seed, size, lacking
):
    rng = np.random.default_rng(seed)
    late, person, _ = some(exam, size, rng)
    share = np.where(person == 0, 0, lacking ** rng.choice([0, 1, 1], (2, size))[:, person])
    untimed, unscored = map(pl.Series, rng.random(share.shape) < share)
    late = changed(changed(late.drop("answer"), untimed, time=None), unscored, score=None)
    persons = flag(late, calibration).persons
    usable = np.bincount(person, ~(untimed & unscored).to_numpy())

    assert (persons["n_unused"].to_numpy() >= 111 - usable).all()
    assert (persons["p_value"].is_not_null() == (persons["n_unused"] <= 101)).all()
    assert (persons["unusual_p"].is_not_null() == persons["p_value"].is_not_null()).all()
    assert np.mean(persons["n_unused"].to_numpy() == 111 - usable) > 0.6


def test_the_calibrations_seed_changes_no_finding_but_at_a_threshold(exam):
    early, late = (each.filter(POSITION <= 50) for each in (exam.early, exam.late))
    calibrations = [calibrate_rt(early, seed=seed, min_ess=100) for seed in (1, 2)]
    for seed, scenario in enumerate([Scenario(10, 10, 0.5), Scenario(20, 20, 0.8, wrong=0.2)]):
        case = plant(late, scenario, 0.06, np.random.default_rng(seed))
        one, other = (flag(case.responses, each) for each in calibrations)
        assert (one.persons["finding"] != other.persons["finding"]).sum() <= 2
        assert len(flagged(one.items) ^ flagged(other.items)) <= 1
        assert one.info["leaks"][0]["gain"] == pytest.approx(other.info["leaks"][0]["gain"], 0.1)


@pytest.fixture(scope="module")
def faint_pattern(shared):
    """Screen the credential exam's first 60 items, with calibrations from two seeds."""
    from benchmarks.real_data import credential

    responses = credential().filter(pl.col("position") <= 60)
    return [flag(responses, calibrate_rt(responses, seed=s, min_ess=100)) for s in (1, 2)]


def test_a_faint_real_pattern_does_not_depend_on_the_seed(faint_pattern):
    one, other = ([leak["gain"] for leak in each.info["leaks"]] for each in faint_pattern)
    assert one == pytest.approx(other, rel=0.2)
    assert faint_pattern[0].persons["flagged"].equals(faint_pattern[1].persons["flagged"])


@pytest.mark.xfail(reason="the search does not settle on a faint pattern: 1.3% of findings differ")
def test_a_faint_real_patterns_members_do_not_depend_on_the_seed(faint_pattern):
    one, other = (each.persons["finding"] for each in faint_pattern)
    assert (one != other).mean() < 0.01


STRANGE = {
    "flat times": {"time": 50 + TIME % 10},
    "even times": {"time": TIME.median().over("item") * (1 + TIME % 1 / 50)},
    "uneven scores": {"score": ((POSITION > 55) | (POSITION % 5 == 0)).cast(float)},
    "high score": {"score": 1.0},
    "ignores difficulty": {"score": (POSITION % 5 < 3).cast(float)},
    "erratic times": {"time": TIME * pl.when(pl.col("score") == 0).then(4).otherwise(1)},
}


@pytest.mark.parametrize("way", STRANGE)
def test_a_strange_record_is_listed_with_its_reason(exam, calibration, way):
    weak = exam.late.group_by("person").agg(pl.sum("score")).sort("score", "person")["person"][60]
    where = weak == PERSON
    persons = flag(changed(exam.late.drop("answer"), where, **STRANGE[way]), calibration).persons

    assert not flagged(persons)
    assert persons.filter("unusual").select("person", "unusual_for").rows() == [(weak, way)]


def test_one_timing_fault_gives_one_warning_and_changed_items(exam, calibration, caplog):
    late = changed(exam.late, (PERSON <= "l0060") & (POSITION <= 20), time=TIME / 8)
    with caplog.at_level(logging.WARNING, "respcli"):
        result = flag(late, calibration)
    restarted = set(late.filter(POSITION <= 20)["item"])

    assert [("restart" in each.message) for each in caplog.records] == [True]
    assert set(result.info["faults"][0]["item_ids"]) == restarted
    moved = set(result.items.filter(finding="changed")["item"])
    assert len(moved & restarted) >= 15 > 2 >= len(moved - restarted)
    assert not flagged(result.persons) | flagged(result.items) | set(result.info["leaks"])


@pytest.mark.parametrize("size", [8, 30])
def test_times_are_judged_within_a_condition(exam, calibration, size):
    aloud = f"l{size:04}" >= PERSON
    late = changed(exam.late, aloud & (POSITION % 6 > 0), time=TIME + 60).with_columns(aloud=aloud)
    undeclared = flag(late, calibration).persons
    assert undeclared.top_k(size, by="evidence").filter(aloud).height <= size / 4
    assert "shared strength" not in undeclared["finding"]

    case = plant(late, Scenario(14, 14, 0.3), 0.08, np.random.default_rng(1))
    declared = flag(case.responses, calibration, condition=["aloud"]).persons
    honest = declared.filter(aloud, ~PERSON.is_in(case.persons.implode()))
    assert (honest["finding"] != "none").sum() <= 1
    assert len(flagged(declared) & set(case.persons)) >= 30


def test_identical_papers_on_a_short_quiz_are_found_in_a_large_class(exam):
    quiz = exam.late.filter(PERSON <= "l0200", POSITION <= 15).drop("time")
    source = quiz.filter(pl.sum("score").over("person") == 8).head(15)
    copies = [source.with_columns(person=pl.lit(f"x{k}")) for k in range(3)]
    quiz = pl.concat([quiz, *copies])
    persons = flag(quiz, calibrate_rt(quiz, min_ess=100)).persons
    listed = set(persons.filter(pl.col("flagged") | pl.col("unusual"))["person"])
    assert listed == {source["person"][0], "x0", "x1", "x2"}


def test_a_runs_own_items_are_no_outside_evidence(exam, calibration):
    case = plant(exam.late, Scenario(40, 40, 0.8), 0.08, np.random.default_rng(3))
    first = flag(case.responses, calibration)
    again = flag(case.responses, calibration, compromised=first.items)

    assert len(flagged(first.items)) > 20
    assert not flagged(again.persons)
    assert again.persons["known_score"].count() == 400
    assert flagged(flag(case.responses, calibration, compromised=list(case.items)).persons)


def test_a_retakers_gain_is_found_within_one_file(exam, calibration):
    late = changed(exam.late, PERSON == "l0002", person=pl.lit("l0001")).with_columns(
        assessment=pl.when(exam.late["person"] == "l0002").then(pl.lit("10")).otherwise(pl.lit("9"))
    )
    alone = flag(exam.late, calibration).persons
    (later,) = flag(late, calibration).persons.drop_nulls("gain").to_dicts()
    gain = of(alone, "l0002")["ability"] - of(alone, "l0001")["ability"]
    assert (later["assessment"], later["gain_since"]) == ("10", "9")
    assert later["gain"] == pytest.approx(gain, abs=0.01)


def test_strangers_on_a_short_test_are_not_taken_for_the_baseline(exam):
    early, late = (each.filter(POSITION <= 10) for each in (exam.early, exam.late))
    calibration = calibrated(exam, early)
    assert flag(early, calibration).info["own_baseline"]
    batches = late.with_columns(batch=PERSON.rank("dense") % 8).partition_by("batch")
    assert not any(flag(batch, calibration).info["own_baseline"] for batch in batches)


RIGHT = pl.col("score") == 1
BY_OUTCOME = {
    "a screen after each wrong answer": (~RIGHT, TIME + 30),
    "laboured wrong answers": (~RIGHT & (PERSON <= "l0040"), TIME * 4),
    "half of the right answers quick": (RIGHT & (PERSON <= "l0040") & (TIME % 0.2 < 0.1), TIME / 7),
    "quick right answers on some items": (RIGHT & (PERSON <= "l0040") & (POSITION <= 20), TIME / 5),
}


@pytest.mark.parametrize("name", BY_OUTCOME)
def test_times_that_depend_on_being_right_show_no_gain(exam, calibration, name):
    where, time = BY_OUTCOME[name]
    result = flag(changed(exam.late, where, time=time), calibration)
    assert not flagged(result.persons) | flagged(result.items)
    assert not result.info["leaks"]


@pytest.mark.parametrize("values", [PERSON.rank("dense") // 2, PERSON <= "l0280"])
def test_a_condition_may_be_tiny_or_the_commonest(exam, calibration, values):
    late = exam.late.filter(PERSON < "l0400").with_columns(version=values)
    late = changed(late, pl.col("version").cast(str) == "true", time=TIME + 60)
    assert flag(late, calibration, condition=["version"]).persons["unusual"].sum() <= 2
