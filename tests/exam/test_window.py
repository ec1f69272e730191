"""Nightly runs, retakes, and odd inputs."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from respcli.errors import InputError
from respcli.exam.flag import flag
from respcli.simulate.exam import simulate_exam
from respcli.tables.table import Table, to_parquet
from tests.exam.exams import calibrated, changed, flagged, of, planted

PERSON = pl.col("person")


def late_sample(**options):
    nothing = {"leak_persons": 0, "exposed_persons": 0}
    return simulate_exam(persons=600, items=111, common_items=111, **nothing | options)


def test_history_finds_a_partner_from_another_night(calibration):
    exam = late_sample(late_persons=400, ring=2)
    tonight_member, earlier_member = sorted(planted(exam, "ring"))
    is_tonight = (tonight_member == PERSON) | ((PERSON > "l0360") & (earlier_member != PERSON))
    tonight, earlier = exam.late.filter(is_tonight), exam.late.filter(~is_tonight)
    result = flag(tonight, calibration, history=[earlier])

    assert not flagged(flag(tonight, calibration).persons)
    assert flagged(result.persons) == {tonight_member}
    assert of(result.persons, tonight_member)["partners"] == earlier_member
    assert (
        set(result.persons["person"]) == set(result.residuals["person"]) == set(tonight["person"])
    )


def test_error_control_is_over_the_whole_window(exam, calibration):
    tonight, earlier = exam.late.filter(PERSON > "l0360"), exam.late.filter(PERSON <= "l0360")
    nightly = flag(tonight, calibration, history=[earlier])
    whole = flag(exam.late, calibration).persons.tail(40)

    assert nightly.info["window"] == 400
    assert nightly.persons["q_value"].to_list() == pytest.approx(whole["q_value"].to_list(), 1e-3)
    assert flag(tonight, calibration, window=5000).persons["q_value"].min() == 1


def test_a_ring_cannot_hide_as_a_shift_of_one_nights_cohort(calibration):
    exam = late_sample(late_persons=40, leak_persons=24, leak_items=15, time_factor=0.35)
    found = flagged(flag(exam.late, calibration).persons)
    assert planted(exam, "preknowledge") <= found
    assert len(found) <= 26


def test_a_sitting_repeated_in_the_history_counts_once(exam, calibration):
    again = flag(exam.late, calibration, history=[exam.late, exam.late.head(111)])
    assert again.persons.equals(flag(exam.late, calibration).persons)


def test_a_retake_is_another_sitting_and_never_its_own_partner(exam, calibration):
    first_try = exam.late.filter(person="l0001").with_columns(pl.col("time") * 1.1)
    across_nights = flag(exam.late, calibration, history=[first_try])
    labelled = [exam.late.with_columns(assessment=pl.lit("June"))]
    labelled.append(first_try.with_columns(assessment=pl.lit("April")))
    one_table = flag(pl.concat(labelled), calibration)

    assert across_nights.info["window"] == one_table.persons.height == 401
    assert one_table.persons.filter("retake")["assessment"].to_list() == ["April", "June"]
    assert across_nights.persons.filter("retake")["person"].to_list() == ["l0001"]
    assert not flagged(across_nights.persons) | flagged(one_table.persons)


@pytest.mark.parametrize("method", ["combined", "paper"])
def test_short_records_are_listed_but_not_assessable(exam, calibration, method):
    late = exam.late.filter((PERSON != "l0001") | (pl.col("position") == 1))
    late = changed(late, PERSON == "l0002", item="new " + pl.col("item"))
    late = changed(late, PERSON == "l0003", time=None, score=None)
    unreached = (PERSON == "l0004") & (pl.col("position") > 9)
    late = late.with_columns(status=pl.when(unreached).then(pl.lit("not reached")))
    persons = flag(late, calibration, method=method).persons

    assert persons.height == 400
    assert persons["n_items"].head(5).to_list() == [1, 0, 0, 9, 111]
    assert set(persons["finding"].head(4)) == {"not assessable"}
    assert persons["p_value"].null_count() == 4


def test_imputed_times_are_never_evidence(exam, calibration):
    few = (PERSON == "l0001") & (pl.col("position") < 20)
    recorded = exam.late.with_columns(imputation=1, time_recorded="time", imputed=few)
    imputed = changed(recorded, few, time=2.0)
    assert flag(imputed, calibration).persons.equals(flag(exam.late, calibration).persons)


def test_times_alone_list_a_leaks_members_and_flag_nobody(exam):
    late = late_sample(
        late_persons=300, leak_persons=15, leak_items=15, time_factor=0.3, guessers=9
    )
    for calibration in (calibrated(exam), calibrated(exam, exam.early.drop("score"), "time")):
        persons = flag(late.late.drop("score"), calibration).persons
        unusual = set(persons.filter("unusual")["person"])
        assert len(unusual & planted(late, "preknowledge")) >= 12
        assert not flagged(persons)
        assert persons["ability"].null_count() == 300


@given(st.integers(1, 4), st.integers(7, 16), st.floats(0, 0.9), st.integers(0, 99))
def test_any_small_sample_gives_valid_results(exam, calibration, persons, items, gaps, seed):
    late = exam.late.filter(f"l{persons:04}" >= PERSON, pl.col("position") <= items)
    shuffled = late.sample(fraction=1, shuffle=True, seed=seed).with_row_index()
    late = changed(shuffled, pl.col("index") < int(gaps * late.height), time=None)
    if items < 10 or (persons == 1 and late["time"].count() < 10):
        with pytest.raises(InputError, match="no candidate could be tested"):
            flag(late, calibration)
        return
    result = flag(late, calibration).persons

    assert result.height == persons
    assert result["p_value"].is_between(0, 1).all()
    assert (result["q_value"] >= result["p_value"]).all()
    assert result.equals(flag(late.reverse(), calibration).persons)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda late: late.with_columns(item="x" + pl.col("item")), {}, "only 0 of the responses"),
        (lambda late: late.drop("time"), {"method": "paper"}, 'no "time" column'),
        (lambda late: late.filter(pl.col("position") < 10), {}, "no candidate could be tested"),
        (lambda late: late, {"pass_mark": 0.7}, "must be in points"),
        (lambda late: late, {"pass_mark": 112}, "above the 111 points"),
        (lambda late: late, {"retired": pl.DataFrame({"id": [1]})}, 'needs a column "item"'),
        (lambda late: late, {"by": ["school"]}, '"school" is not a column'),
        (lambda late: late, {"by": ["item"]}, "differs within a person"),
        (lambda late: late, {"compromised": ["nothing"]}, "names none"),
        (lambda late: late, {"fdr": 5}, "between 0 and 1"),
        (lambda late: late, {"threshold": -1.96}, "from 1 to 6"),
    ],
)
def test_bad_input_is_named(exam, calibration, change, options, message):
    with pytest.raises(InputError, match=message):
        flag(change(exam.late), calibration, **options)


def test_the_calibration_names_no_person(exam, calibration):
    assert "e0001" in exam.early["person"]
    assert "e0001" not in repr(calibration.items.to_dicts()) + repr(calibration.info)


def test_the_command(respcli, tmp_path, calibration):
    path = tmp_path / "calibration.parquet"
    path.write_bytes(to_parquet(Table(calibration.items, "calibration", calibration.info)))
    exam = late_sample(late_persons=100, leak_persons=3, leak_items=6, time_factor=0.05)
    (tmp_path / "leaked.csv").write_text("\n".join(["Item", *planted(exam, "leaked")]))
    outputs = {name: tmp_path / name for name in ("items", "residuals", "pairs", "groups")}
    options = ["flag", "--calibration", path, "--by", "centre", "--fail-on-flag"]
    options += ["--compromised", tmp_path / "leaked.csv"]
    options += [word for name, out in outputs.items() for word in (f"--{name}-out", out)]

    done = respcli(*options, stdin=to_parquet(Table(exam.late)), code=4)
    assert flagged(pl.read_parquet(done.stdout)) == planted(exam, "preknowledge")
    assert pl.read_parquet(outputs["residuals"]).height == exam.late.height
    assert "proves nothing" in done.stderr
    assert "not yet retired or reviewed: 3 candidates" in done.stderr

    empty_day = respcli(*options, stdin=to_parquet(Table(exam.late.clear())))
    assert empty_day.frame.is_empty()
    assert all(pl.read_parquet(out).is_empty() for out in outputs.values())


def test_a_sitting_that_was_scored_again_is_the_same_sitting(exam, calibration):
    history = [exam.late.drop("score"), changed(exam.late, pl.col("position") == 3, score=1.0)]
    again = flag(exam.late, calibration, history=[*history, exam.late.drop("time")])
    assert again.persons.equals(flag(exam.late, calibration).persons)


def test_a_retakers_own_sittings_make_no_key(exam, calibration):
    first = exam.late.filter(PERSON <= "l0003")
    history = [first.with_columns(pl.col("time") * (1 + k / 10)) for k in range(1, 7)]
    assert not flagged(flag(exam.late, calibration, history=history).persons)


@pytest.mark.parametrize("persons", [1, 4, 10])
def test_a_small_night_cannot_hide_a_leak_that_all_have(calibration, persons):
    exam = late_sample(late_persons=persons, leak_persons=persons, leak_items=30, time_factor=0.2)
    result = flag(exam.late, calibration).persons
    assert (result["flagged"] | result["unusual"]).all()
    assert result["flagged"].all() or persons < 10
