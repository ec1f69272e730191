"""Who is flagged and who is not, against simulated truth."""

import numpy as np
import polars as pl
import pytest

from respcli.exam.decisions.finding import Finding
from respcli.exam.flag import flag
from respcli.simulate.cat import simulate_cat
from respcli.simulate.exam import simulate_exam
from respcli.simulate.planting import Scenario, plant
from tests.exam.exams import calibrated, changed, flagged, of, planted

TIME, POSITION = pl.col("time"), pl.col("position")
FIRST = pl.col("person") == "l0001"
METHODS = pytest.mark.parametrize("method", ["combined", "paper"])


def late_sample(**options):
    """The `exam` fixture's items, with other late candidates."""
    nothing = {"leak_persons": 0, "exposed_persons": 0}
    sizes = {"persons": 600, "late_persons": 400, "items": 111, "common_items": 111}
    return simulate_exam(**nothing | sizes | options)


def few_false(found, true):
    """At a 5% false discovery rate, allow three binomial SDs."""
    return len(found - true) <= 0.05 * len(found) + 3 * np.sqrt(0.05 * len(found))


def test_five_right_answers_in_three_seconds_head_the_review_and_flag_nobody(exam, calibration):
    five = FIRST & POSITION.is_in([3, 9, 24, 52, 80])
    result = flag(changed(exam.late, five, time=3.0, score=1.0), calibration)
    finding = Finding.of(of(result.persons, "l0001"))

    assert not flagged(result.persons) | flagged(result.items)
    assert result.any_flagged
    assert result.persons.top_k(1, by="evidence")["person"].item() == "l0001"
    assert (finding.name, finding.grounds) == ("unusual times", None)
    assert (finding.oddity.unusual_for, finding.oddity.value) == ("quick burst", 5)


def test_one_response_never_flags_anyone(exam, calibration):
    late = changed(exam.late, FIRST & (POSITION == 7), time=0.2, score=1.0)
    assert not flagged(flag(late, calibration).persons)


@METHODS
@pytest.mark.parametrize("factor", [0.3, 1.5, 3])
def test_a_uniform_change_of_pace_is_not_flagged(exam, calibration, method, factor):
    before = of(flag(exam.late, calibration, method=method).persons, "l0001")
    after = flag(changed(exam.late, FIRST, time=TIME * factor), calibration, method=method).persons
    person = of(after, "l0001")

    assert not person["flagged"]
    assert person["p_value"] > 0.05
    assert (person["n_fast"], person["ability"]) == (before["n_fast"], before["ability"])
    assert person["finding"] == {0.3: "fast overall", 1.5: "none", 3: "unusual times"}[factor]


@METHODS
def test_rapid_guessers_are_told_from_cheaters(calibration, method):
    exam = late_sample(guessers=25)
    guessers = planted(exam, "rapid_guessing")
    # Guessers who all press one key must not look like a ring either.
    guess = pl.col("person").is_in(guessers) & (POSITION > 72)
    key = pl.col("answer").filter(pl.col("score") == 1).first().over("item")
    late = changed(exam.late, guess, answer=pl.lit("C"), score=(key == "C").cast(float))
    result = flag(late, calibration, method=method)
    theirs = result.persons.filter(pl.col("person").is_in(guessers))

    assert not theirs["flagged"].any()
    assert set(theirs["finding"]) == {"rapid guessing"}
    assert (theirs["change_point"] - 73).abs().max() <= 2
    assert not flagged(result.items)


@METHODS
@pytest.mark.parametrize("share", [0.15, 0.4, 1.0])
def test_scattered_guessing_is_not_flagged(exam, calibration, method, share):
    rng = np.random.default_rng(1)
    rows = exam.late.height
    guess = (pl.col("person") <= "l0020") & pl.Series(rng.random(rows) < share)
    lucky = pl.Series(rng.random(rows) < 0.25).cast(float)
    late = changed(exam.late, guess, time=pl.Series(rng.uniform(1, 4, rows)), score=lucky)
    persons = flag(late.drop("answer"), calibration, method=method).persons

    assert not flagged(persons)
    findings = persons.head(20)["finding"]
    assert set(findings) <= {"rapid guessing", "unusual times"}
    assert (findings == "rapid guessing").mean() > 0.6


def test_running_out_of_time_is_not_flagged(exam, calibration):
    hurry = (pl.col("person") <= "l0040") & (POSITION > 90)
    persons = flag(changed(exam.late, hurry, time=TIME / 4), calibration).persons
    assert not flagged(persons)
    assert persons.head(40)["change_point"].is_between(85, 97).sum() >= 36


@METHODS
def test_an_abler_and_faster_cohort_is_no_finding(calibration, method):
    late = late_sample(ability_shift=0.8, speed_shift=0.4).late
    result = flag(late, calibration, method=method)

    assert not flagged(result.persons) | flagged(result.items)
    assert (result.persons["finding"] == "fast overall").mean() < 0.03
    assert result.info["cohort"]["ability_shift"] == pytest.approx(0.8, abs=0.2)
    assert result.info["cohort"]["speed_shift"] == pytest.approx(0.4, abs=0.05)


@METHODS
def test_a_clean_adaptive_test_flags_nothing(method):
    exam = simulate_cat(
        persons=700, late_persons=700, items=300, max_length=120, ability_shift=0.4, speed_shift=0.1
    )
    result = flag(exam.late, calibrated(exam, model="rasch"), method=method)

    assert not flagged(result.persons) | flagged(result.items)
    assert set(result.items.filter(~pl.col("judged"))["finding"]) == {"not assessable"}


def test_p_values_hold_their_level_over_clean_exams():
    runs = []
    for seed in range(12):
        exam = simulate_exam(persons=300, late_persons=300, items=50, clean=True, seed=seed)
        runs.append(flag(exam.late, calibrated(exam)).persons)
    persons = pl.concat(runs)

    # About 0.2% of real honest candidates have a p-value under 0.05.
    assert (persons["p_value"] < 0.05).mean() < 0.005
    assert not persons["flagged"].any()
    assert sum(run["unusual"].any() for run in runs) <= 2
    for level in (0.01, 0.1, 0.5):
        # The error of 3,600 candidates and of as many in the baselines, and a tenth for likeness.
        error = 3 * np.sqrt(2 * level * (1 - level) / 3600) + level / 10
        assert (persons["unusual_p"] < level).mean() == pytest.approx(level, abs=error)


def test_a_faint_leak_is_learnt_from_persons_and_items_together(calibration):
    exam = late_sample(leak_persons=25, leak_items=14, time_factor=0.5)
    result = flag(exam.late, calibration)
    cheaters, leaked = planted(exam, "preknowledge"), planted(exam, "leaked")

    assert len(flagged(result.persons) & cheaters) >= 18
    assert len(flagged(result.items) & leaked) >= 12
    assert few_false(flagged(result.persons), cheaters)
    assert few_false(flagged(result.items), leaked)
    assert len(flagged(flag(exam.late, calibration, method="paper").persons)) < 5


def test_two_separate_leaks_are_both_found(exam, calibration):
    rng = np.random.default_rng(2)
    one = plant(exam.late, Scenario(10, 10, 1 / 8), 0.05, rng)
    two = plant(one.responses, Scenario(14, 14, 1 / 2.2), 0.06, rng)
    found = flagged(flag(two.responses, calibration).persons)
    assert set(one.persons) <= found
    assert len(found & set(two.persons)) >= 18


@METHODS
def test_a_blatant_leak_is_found_by_either_method(calibration, method):
    exam = late_sample(leak_persons=40, leak_items=14, time_factor=0.1)
    result = flag(exam.late, calibration, method=method)
    assert len(flagged(result.persons) & planted(exam, "preknowledge")) >= 36
    assert planted(exam, "leaked") <= flagged(result.items)
    assert result.items.filter("flagged")["difficulty_drift"].mean() < -0.05


def test_an_item_that_is_now_skipped_through_is_not_compromised(exam, calibration):
    rng = np.random.default_rng(3)
    skip = (POSITION == 50) & (pl.col("person") <= "l0060")
    lucky = pl.Series(rng.random(exam.late.height) < 0.2).cast(float)
    late = changed(exam.late, skip, time=4.0, score=lucky).drop("answer")
    result = flag(late, calibration, method="paper")
    assert result.items["n_fast"].max() >= 60
    assert not flagged(result.items)


def test_known_items_catch_someone_who_takes_their_time(exam, calibration):
    hard = exam.bank.sort("difficulty").tail(45)["item"]
    weakest = exam.truth.filter(pl.col("id").str.starts_with("l"), parameter="ability")
    cheater = weakest.sort("value")["id"][30]
    late = changed(
        exam.late, (pl.col("person") == cheater) & pl.col("item").is_in(hard.implode()), score=1.0
    )
    persons = flag(late, calibration, compromised=hard.to_list()).persons

    assert flagged(persons) == {cheater}
    assert of(persons, cheater)["known_score"] > 4
    assert "known_score" not in flag(late, calibration).persons.columns


def test_one_table_serves_as_its_own_baseline():
    exam = late_sample(late_persons=600, leak_persons=45, leak_items=14, time_factor=0.35)
    result = flag(exam.late, calibrated(exam, exam.late))
    cheaters = planted(exam, "preknowledge")

    assert len(flagged(result.persons) & cheaters) >= 43
    assert few_false(flagged(result.persons), cheaters)
    assert planted(exam, "leaked") <= flagged(result.items)


def test_a_leak_that_the_baseline_had_too_is_not_taken_for_normal():
    exam = late_sample(late_persons=2000, leak_persons=140, leak_items=8, time_factor=0.5)
    early, late = exam.late.head(111 * 1200), exam.late.tail(111 * 800)
    result = flag(late, calibrated(exam, early))
    members = planted(exam, "preknowledge") & set(late["person"])
    top = result.persons.top_k(len(members), by="evidence")["person"]

    assert set(result.items.filter(leak=1)["item"]) == planted(exam, "leaked")
    assert len(members & set(top)) > 0.7 * len(members)
    assert few_false(flagged(result.persons), members)


@pytest.mark.parametrize("columns", [(), ("answer",)])
def test_a_ring_is_found_and_connected(calibration, columns):
    exam = late_sample(ring=6)
    result = flag(exam.late.drop(columns), calibration, by=["centre"])
    ring = planted(exam, "ring")
    members = result.persons.filter(pl.col("person").is_in(ring))

    assert ring <= flagged(result.persons)
    assert few_false(flagged(result.persons), ring)
    assert set(members["finding"]) == {"shared answers"}
    assert members["ring"].n_unique() == 1
    assert all(set(named.split(", ")) <= ring for named in members["partners"])
    assert result.groups.sort("p_value")["group"][0] == "c01"
    assert result.groups["n_flagged"].sum() == len(flagged(result.persons))


def test_pair_counts_match_a_direct_count(calibration):
    late = late_sample(ring=2).late
    pair = flag(late, calibration).pairs.row(0, named=True)
    both = late.filter(person=pair["person"]).join(late.filter(person=pair["partner"]), on="item")
    same = both.filter(pl.col("answer") == pl.col("answer_right"))
    assert (pair["n_common"], pair["n_same"]) == (both.height, same.height)
    assert pair["n_same_wrong"] == same.filter(score=0).height


def test_beyond_the_limit_partners_are_the_nearest_in_ability(calibration, monkeypatch):
    from respcli.exam.hypotheses import shared_answers as similarity

    for name, value in {"ALL_PAIRS_UP_TO": 399, "_BLOCK": 40}.items():
        monkeypatch.setattr(similarity, name, value)
    exam = late_sample(ring=6)
    result = flag(exam.late, calibration)
    assert planted(exam, "ring") <= flagged(result.persons)
    assert "not with everyone" in " ".join(result.info["notes"])


@pytest.mark.parametrize("persons", [40, 400])
@pytest.mark.parametrize("labels", ["BCDA", "1234"])
def test_relabelled_options_make_no_rings(exam, calibration, persons, labels):
    relabelled = pl.col("answer").replace(list("ABCD"), list(labels))
    assert not flagged(
        flag(exam.late.head(111 * persons).with_columns(relabelled), calibration).persons
    )


def test_background_columns_never_enter_the_evidence(exam, calibration):
    other = exam.late.with_columns(centre=pl.col("person").str.slice(-1), extra_time=FIRST)
    result = flag(other, calibration, by=["centre", "extra_time"])
    assert result.persons.equals(flag(exam.late, calibration).persons)
    assert not result.groups["flagged"].any()


def test_a_centre_with_many_cheaters_is_flagged(calibration):
    exam = late_sample(leak_persons=12, leak_items=8, time_factor=0.2)
    cheater = pl.col("person").is_in(planted(exam, "preknowledge"))
    groups = flag(
        changed(exam.late, cheater, centre=pl.lit("c05")), calibration, by=["centre"]
    ).groups
    assert groups.filter("flagged")["group"].to_list() == ["c05"]


def test_one_exposed_item_is_flagged_and_only_ranks_those_fast_on_it(exam, calibration):
    case = plant(exam.late, Scenario(1, 1, 0.1), 0.05, np.random.default_rng(4))
    result = flag(case.responses, calibration)
    top = result.persons.top_k(20, by="evidence")["person"]

    assert flagged(result.items) == set(case.items)
    assert not flagged(result.persons)
    assert top.is_in(case.persons.implode()).sum() >= 14
