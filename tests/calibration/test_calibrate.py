import json

import numpy as np
import polars as pl
import pytest

from respcli.errors import ConvergenceError, InputError
from respcli.exam.audit.usable import indexed, usable
from respcli.exam.calibrate import calibrate_rt
from respcli.exam.calibration import posterior
from respcli.exam.calibration.bank import design
from respcli.exam.models.known import PARAMETERS
from respcli.sampling import programs
from respcli.sampling.diagnostics import ess_tail
from respcli.tables.table import from_parquet

ITEM, PERSON = pl.col("item"), pl.col("person")


def designed(responses, **options):
    return design(*indexed(usable(responses))[:2], **options)


def assert_covers(estimate, sd, truth):
    """The errors, in posterior SDs, have a mean square near 1."""
    square = (((estimate - truth) / sd) ** 2).mean()
    assert abs(square - 1) < 4 * np.sqrt(2 / len(truth))


def test_items_and_persons_are_recovered_with_honest_sds(fit, exam):
    calibration = fit(exam.early)
    items, persons = calibration.items, calibration.persons

    for name in PARAMETERS:
        assert_covers(items[name], items[f"{name}_sd"], exam.bank[name])
    for name in ("ability", "speed"):
        truth = exam.truth.filter(parameter=name)["value"][:400]
        assert_covers(persons[name], persons[f"{name}_sd"], truth)
    assert items["ess_bulk"].min() >= 400
    draws = calibration.draws.drop("chain", "draw")
    assert ess_tail(draws.to_numpy().reshape(4, -1, draws.width)).min() >= 400
    assert items["r_hat"].max() <= 1.03
    assert calibration.info["sampling"]["population_r_hat"] <= 1.01


def test_times_alone_give_the_two_way_fit(fit, exam):
    calibration = fit(exam.early.drop("score"))
    items = calibration.items
    log_time = np.log(exam.early["time"].to_numpy()).reshape(400, 30)

    assert calibration.info["model"] == "time"
    assert calibration.info["population"]["correlation"] is None
    assert items.select("discrimination", "intercept_sd", "fit_p").null_count().row(0) == (30,) * 3
    error = (items["time_intensity"] - log_time.mean(axis=0)) / items["time_intensity_sd"]
    assert error.abs().max() < 0.5
    assert_covers(
        items["time_discrimination"],
        items["time_discrimination_sd"],
        exam.bank["time_discrimination"],
    )


def test_awkward_items_and_persons_get_sensible_values(exam, caplog):
    one = exam.early.head(1)
    score = pl.when(ITEM == "i0001").then(1.0).when(ITEM == "i0002").then(0.0).otherwise("score")
    responses = pl.concat(
        [
            exam.early.with_columns(
                score=score, time=pl.when(ITEM == "i0003").then(30.0).otherwise("time")
            ),
            one.with_columns(person=pl.lit("once")),
            one.with_columns(item=pl.lit("^[rare]$")),
            one.with_columns(item=pl.lit("blank"), score=None, time=None),
        ],
        how="vertical_relaxed",
    )
    calibration = calibrate_rt(responses)
    item = {row["item"]: row for row in calibration.items.iter_rows(named=True)}

    assert 5 < item["i0001"]["intercept"] < 9
    assert -9 < item["i0002"]["intercept"] < -5
    assert item["i0001"]["fit_p"] is None
    assert (item["i0003"]["n"], item["i0003"]["n_times"]) == (400, 0)
    assert "everyone took the same time: i0003" in caplog.text
    assert (item["^[rare]$"]["judged"], item["^[rare]$"]["lognormal_p"]) == (False, None)
    assert "blank" not in item
    once = calibration.persons.filter(person="once").row(0, named=True)
    assert once["n_items"] == 1
    assert 0.7 < once["ability_sd"] < 1.1


def test_only_recorded_and_reached_responses_count(exam):
    early = exam.early.with_columns(status=pl.lit("answered"), assessment=pl.lit("spring"))
    retake = early.filter(person="e0001").with_columns(
        assessment=pl.lit("autumn"),
        time=pl.col("time") + 1,
        status=pl.when(pl.col("position") > 10).then(pl.lit("not reached")).otherwise("status"),
    )
    recorded = pl.concat([early, retake]).with_columns(time_recorded="time")
    copies = [recorded.with_columns(imputation=copy, time=5.0) for copy in (1, 2)]

    data = indexed(usable(pl.concat(copies))).data

    assert data.lengths.tolist() == [10] + [30] * 400
    assert data.log_time[10:] == pytest.approx(np.log(exam.early["time"].to_numpy()))


def test_partial_credit_is_graded_unless_a_threshold_is_given(exam):
    partial = exam.early.with_columns(pl.col("score") * 0.5 + 0.3)
    assert designed(partial).known.model.name == "gpcm"
    with pytest.raises(InputError, match="--model gpcm.*--correct-at"):
        designed(partial, model="2pl")
    cut = designed(partial, correct_at=0.8)
    assert (cut.known.model.name, cut.data.correct.sum()) == ("2pl", exam.early["score"].sum())


@pytest.mark.parametrize(("persons", "model"), [("e0006", "2pl"), ("e0100", "gpcm")])
def test_one_partial_credit_item_calls_for_gpcm_and_a_few_regrades_do_not(exam, persons, model):
    half = pl.when(ITEM == "i0002", PERSON.lt(persons)).then(0.5).otherwise("score")
    assert designed(exam.early.with_columns(score=half)).known.model.name == model


def test_scores_alone_give_the_items_of_the_joint_fit_and_no_times(exam):
    calibration = calibrate_rt(exam.early.drop("time"))
    items = calibration.items

    for name in ("discrimination", "intercept"):
        assert_covers(items[name], items[f"{name}_sd"], exam.bank[name])
    assert not calibration.has_times.any()
    assert calibration.info["population"]["speed_sd"] is None
    assert calibration.persons["speed"].null_count() == 400
    assert not designed(exam.early.with_columns(time=None)).known.timed


@pytest.mark.study
def test_times_under_a_tight_limit_give_the_true_time_values(fit, exam):
    capped = exam.early.with_columns(pl.col("time").clip(0, 45))
    calibration = fit(capped)
    items = calibration.items

    assert items["share_at_cap"].max() > 0.9
    for name in ("time_intensity", "time_discrimination"):
        assert_covers(items[name], items[f"{name}_sd"], exam.bank[name])
    assert abs(calibration.draws["speed_sd"].mean() - 0.2) < 3 * calibration.draws["speed_sd"].std()
    assert items["lognormal_p"].min() > 0.001


def test_duplicated_records_and_items_are_named_and_used_once(fit, exam, caplog):
    early = exam.early.drop("position")
    twice = pl.concat([early, early.filter(item="i0003").with_columns(item=pl.lit("i0003b"))])
    twice = pl.concat([twice, twice.filter(PERSON < "e0003").with_columns(PERSON + "x")])
    calibration, once = calibrate_rt(twice), fit(early)

    assert "e0001x (as e0001), e0002x (as e0002)" in caplog.text
    assert "i0003b (as i0003)" in caplog.text
    assert (calibration.facts.n_persons, calibration.facts.duplicate_records) == (400, 2)
    items = calibration.items
    assert (
        items.filter(pl.col("duplicate_of").is_null()).select(once.items.columns).equals(once.items)
    )
    assert items.filter(duplicate_of="i0003")["intercept"].item() == once.items["intercept"][2]


def test_scores_that_never_differ_leave_the_time_model(exam, caplog):
    data = designed(exam.early.with_columns(score=1.0)).data
    assert not data.scored.any()
    assert "every score counts the same" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop("time", "score"), 'needs a "score" or a "time"'),
        (lambda rows: rows.drop("time").with_columns(score=1.0), "fewer than 2 persons"),
        (lambda rows: rows.clear(), "no rows"),
        (lambda rows: rows.filter(person="e0001"), "fewer than 2 persons"),
        (lambda rows: rows.filter(item="i0001"), "fewer than 2 persons"),
        (lambda rows: rows.with_columns(status=pl.lit("not reached")), "fewer than 2 persons"),
        (lambda rows: rows.with_columns(pl.col("time").sum().over(PERSON)), "each item"),
    ],
)
def test_data_that_cannot_be_calibrated_gets_a_message(exam, change, message):
    with pytest.raises(InputError, match=message):
        calibrate_rt(change(exam.early))


def test_more_draws_than_memory_holds_are_refused(exam):
    with pytest.raises(InputError, match="Lower --min-ess"):
        calibrate_rt(exam.early, min_ess=10**6)


def test_a_run_that_does_not_converge_is_extended_and_then_refused(fit, exam, monkeypatch):
    monkeypatch.setattr(posterior, "R_HAT_ITEMS", 0.9)
    monkeypatch.setattr(posterior, "MOST_SWEEPS", 400)
    with pytest.raises(ConvergenceError, match="in 400 transitions a chain: .* has R-hat"):
        fit(exam.early)


def test_another_size_reuses_the_compiled_code(fit, exam):
    fit(exam.early, min_ess=50)
    before = len(programs._loaded)
    fit(exam.early.filter(PERSON < "e0300", ITEM < "i0020"), min_ess=50)
    assert len(programs._loaded) == before > 0


def test_the_command_is_reproducible_and_names_no_person(respcli, exam, tmp_path):
    bank, persons, draws = (tmp_path / name for name in ("bank.csv", "p.parquet", "d.parquet"))
    bank.write_text("item;time_intensity;note\ni0001;3,875;x\n")
    outputs = []
    for seed in (1, 2):
        source = tmp_path / f"{seed}.parquet"
        exam.early.sample(fraction=1, shuffle=True, seed=seed).write_parquet(source)
        done = respcli(
            "calibrate-rt", "--bank", bank, "--persons-out", persons, "--draws-out", draws,
            stdin=source.read_bytes(),
        )  # fmt: skip
        outputs.append((done.stdout, persons.read_bytes(), draws.read_bytes()))

    assert outputs[0] == outputs[1]
    table = from_parquet(outputs[0][0], "the output")
    assert table.kind == "calibration"
    assert table.frame["time_intensity"][0] == 3.875
    assert "e0001" not in json.dumps(table.info) + table.frame.write_json()
    assert pl.read_parquet(persons).height == table.info["n_persons"] == 400
    assert pl.read_parquet(draws)["intercept[i0002]"].mean() == pytest.approx(
        table.frame["intercept"][1], abs=1e-4
    )


def test_the_command_refuses_an_empty_pipe_and_a_wrong_table(respcli, tmp_path):
    assert "empty" in respcli("calibrate-rt", code=2).stderr
    respcli("simulate", "exam", "--persons", 5, "-o", tmp_path / "exam.parquet")
    assert "responses" in respcli("calibrate-rt", tmp_path / "exam.truth.parquet", code=2).stderr
