"""Honest samples that are unlike their baseline, and calibrations that do not describe them."""

import numpy as np
import polars as pl
import pytest

from benchmarks.uneven import clean_exam, roughened
from respcli.errors import InputError
from respcli.exam.calibrate import calibrate_rt
from respcli.exam.flag import flag
from respcli.simulate.exam import simulate_exam
from respcli.simulate.planting import Scenario, plant
from tests.exam.exams import calibrated, changed, flagged, of

PERSON, POSITION, TIME = pl.col("person"), pl.col("position"), pl.col("time")
CENTRE = PERSON <= "l0040"


@pytest.mark.parametrize("model", ["2pl", "rasch"])
@pytest.mark.study
def test_random_mixtures_of_honest_changes_rarely_flag_anyone(model):
    early, samples = clean_exam(model, 101, 12)
    calibration = calibrate_rt(early, model=model, min_ess=100)
    rng = np.random.default_rng(101)
    runs = [flag(roughened(late, rng)[0], calibration).persons for late in samples]
    p_values = pl.concat(run["p_value"] for run in runs)

    # At 5% a run, three or more of twelve would happen once in fifty seeds.
    assert sum(run["flagged"].any() for run in runs) <= 2
    assert p_values.count() > 0.9 * len(p_values)
    assert (p_values < 0.01).mean() < 0.003


@pytest.mark.parametrize("common", [12, 40])
def test_a_new_form_is_screened_on_its_old_and_new_items(exam, common):
    early = exam.early.filter(common >= POSITION)
    late = changed(
        exam.late, (PERSON <= "l0012") & POSITION.is_between(60, 80), time=TIME / 6, score=1.0
    )
    result = flag(late.drop("answer"), calibrated(exam, early))

    assert flagged(result.persons) == {f"l{n:04}" for n in range(1, 13)}
    assert result.persons["p_value"].median() > 0.4
    assert set(result.items.filter("flagged")["item"]) <= set(late.filter(POSITION >= 60)["item"])
    assert result.items.filter(pl.col("item") == "i0111")["finding"].item() == "not assessable"


def test_each_record_says_what_it_was_not_tested_for(exam, calibration):
    late = changed(exam.late, PERSON == "l0001", time=None)
    late = changed(late, PERSON == "l0002", score=None)
    result = flag(late, calibration)

    assert of(result.persons, "l0001")["not_tested"] == "burst, form"
    assert of(result.persons, "l0002")["not_tested"] == "burst, leak, form, shared"
    assert of(result.persons, "l0003")["not_tested"] is None
    assert "1 candidate not tested for shared answers" in " ".join(result.info["notes"])


def test_a_copier_is_found_without_any_times(exam):
    source = exam.late.filter(person="l0002").select("item", "score", "answer")
    copied = exam.late.filter(person="l0001").drop("score", "answer").join(source, on="item")
    late = pl.concat([copied, exam.late.filter(PERSON != "l0001")], how="diagonal").drop("time")
    result = flag(late, calibrate_rt(exam.early.drop("time"), min_ess=100))

    assert flagged(result.persons) == {"l0001", "l0002"}
    assert result.pairs.row(0, named=True)["n_same"] == 111


@pytest.mark.parametrize("columns", [(), ("time",)])
def test_records_exported_twice_are_named_and_not_flagged(exam, calibration, columns):
    late = exam.late.drop(columns)
    twice = pl.concat([late, late.filter(CENTRE).with_columns(PERSON + "x")])
    persons = flag(twice, calibration).persons

    assert not flagged(persons)
    assert (persons["finding"] == "duplicate record").sum() == 80
    assert (
        of(persons, "l0050")["p_value"] == of(flag(late, calibration).persons, "l0050")["p_value"]
    )


def test_items_exported_twice_are_named_and_used_once(exam, calibration):
    copies = exam.late.filter(POSITION <= 30).with_columns(
        POSITION + 200, item="z" + pl.col("item")
    )
    result = flag(pl.concat([exam.late, copies]), calibration)
    assert (result.items["finding"] == "duplicate item").sum() == 30
    assert set(result.persons["n_items"]) == {111}
    assert not flagged(result.persons)


def test_voided_items_say_nothing_of_anyone(exam, calibration):
    late = changed(changed(exam.late, POSITION <= 20, score=0.0), POSITION > 100, score=1.0)
    result = flag(late, calibration)
    assert set(result.persons["n_scored"]) == {80}
    assert not flagged(result.persons) | flagged(result.items)


def test_a_centre_that_sat_another_form_is_unusual_and_not_flagged(exam, calibration):
    other = simulate_exam(
        persons=20, late_persons=40, items=111, common_items=111, clean=True, seed=9
    )
    persons = flag(pl.concat([other.late, exam.late.filter(~CENTRE)]), calibration).persons
    assert persons.head(40)["unusual"].mean() > 0.9
    assert persons["p_value"].null_count() == 0
    assert not flagged(persons)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (TIME / 60, "minutes"),
        (TIME * 1000, "milliseconds"),
        (pl.col("item").reverse(), "another form's items"),
        (-pl.col("score") + 1, "hard in the calibration"),
        (pl.col("answer").shuffle(1), "scores contradict answers"),
        (
            pl.when(POSITION > 30).then("Q" + pl.col("item")).otherwise("item").alias("item"),
            "renamed",
        ),
    ],
)
def test_a_calibration_that_does_not_describe_the_sample_is_refused(
    exam, calibration, change, cause
):
    with pytest.raises(InputError, match=cause):
        flag(exam.late.with_columns(change), calibration)


@pytest.mark.parametrize("scenario", [Scenario(30, 30, 1 / 3), Scenario(80, 80, 1.0, wrong=0.25)])
def test_a_leak_known_to_most_of_a_cohort_gets_through(exam, calibration, scenario):
    case = plant(exam.late, scenario, 0.7, np.random.default_rng(1))
    found = flagged(flag(case.responses, calibration).persons)
    assert len(found & set(case.persons)) > 0.95 * len(case.persons)
    assert len(found - set(case.persons)) <= 3


def test_a_table_that_is_its_own_baseline_clears_no_item(exam):
    result = flag(exam.late, calibrate_rt(exam.late, min_ess=100))
    assert result.info["own_baseline"]
    assert result.info["paired_t"] is None
    assert set(result.items["finding"]) == {"not assessable"}


def answering(late, where, answer):
    """Give these responses an answer, and score it by the key."""
    key = pl.col("answer").filter(pl.col("score") == 1).first().over("item")
    return changed(late, where, answer=answer, score=(answer == key).cast(float))


def swapped(late):
    """Half of the cohort has 40 items under one another's ids."""
    other = pl.col("item").reverse().over("person", POSITION <= 40)
    return changed(late, (PERSON <= "l0200") & (POSITION <= 40), item=other)


def scattered(share):
    return pl.struct("person", "item").hash(1) % 1000 < 1000 * share


HONEST = {
    "a code for blank": lambda late: answering(late, CENTRE & (POSITION > 104), pl.lit("9")),
    "one option, in no known order": lambda late: answering(late, CENTRE, pl.lit("C")).drop(
        "position"
    ),
    "options in turn": lambda late: answering(
        late, CENTRE & (POSITION > 85), (POSITION % 4).replace_strict(dict(enumerate("ABCD")))
    ),
    "loading time no longer counted": lambda late: late.with_columns((TIME - 10).clip(1)),
    "a clock that rounds down": lambda late: late.with_columns((TIME // 15 * 15).clip(1)),
    "a clock that slips": lambda late: changed(late, scattered(0.02), time=1.0),
    "only the last visit timed": lambda late: changed(
        late, CENTRE & scattered(0.15), time=TIME / 12
    ),
    "some other items": swapped,
    "an abler, quicker school": lambda late: changed(
        changed(late.drop("answer"), CENTRE & scattered(0.5), score=1.0), CENTRE, time=TIME * 0.75
    ),
}


@pytest.mark.parametrize("name", HONEST)
def test_what_honest_groups_and_their_clocks_do_flags_hardly_anyone(exam, calibration, name):
    assert len(flagged(flag(HONEST[name](exam.late), calibration).persons)) <= 1


@pytest.mark.parametrize("guess", [False, True])
def test_a_list_does_not_accuse_those_who_ran_out_of_time_on_the_rest(exam, calibration, guess):
    score = scattered(0.25).cast(float) if guess else 0.0
    late = changed(exam.late, CENTRE & (POSITION > 85), score=score, time=None, answer=None)
    listed = exam.late.filter(POSITION <= 80)["item"].unique().to_list()
    assert not flagged(flag(late, calibration, compromised=listed).persons)


def test_every_table_is_checked_by_itself(exam, calibration):
    tonight, earlier = exam.late.filter(CENTRE), exam.late.filter(~CENTRE)
    with pytest.raises(InputError, match="^times are about"):
        flag(tonight.with_columns(TIME / 60), calibration, history=[earlier])
    with pytest.raises(InputError, match="in table 1 of the history"):
        flag(earlier, calibration, history=[tonight.with_columns(TIME / 60)])
