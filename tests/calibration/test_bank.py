import numpy as np
import polars as pl
import pytest

from respcli.errors import InputError
from respcli.exam.audit.sittings import Sittings
from respcli.exam.calibration.bank import design
from respcli.exam.models.known import INTERCEPT, PARAMETERS, SLOPE
from respcli.simulate.cat import simulate_cat

ITEMS = pl.Series(["7", "007", "b"])


def given_values(bank, model, score=(0.0, 1.0, 1.0)):
    rows = pl.DataFrame({"sitting": 0, "item": ITEMS, "score": score, "time": [3.0, 4.0, 5.0]})
    data = Sittings.of(rows.cast({"score": float}), ITEMS)
    return design(data, ITEMS, model, bank).known.given


def test_a_full_bank_passes_through_and_places_the_population(fit, exam):
    calibration = fit(exam.late, bank=exam.bank)

    assert calibration.items.select(exam.bank.columns).equals(exam.bank)
    assert calibration.items["intercept_sd"].to_list() == [0] * 30
    late = exam.truth.filter(id="late")
    for name, true in zip(late["parameter"], late["value"], strict=True):
        draws = calibration.draws[name]
        assert abs(draws.mean() - true) < 3.5 * draws.std()
        assert calibration.info["population"][name] == pytest.approx(draws.mean(), abs=1e-4)


def test_a_few_anchors_put_the_other_items_on_their_scale(fit, exam):
    anchors = exam.bank.head(8).drop("intercept")
    items = fit(exam.late, bank=anchors).items

    assert items.head(8).select(anchors.columns).equals(anchors)
    for name in PARAMETERS:
        error = (items[name] - exam.bank[name])[8:] / items[f"{name}_sd"][8:]
        assert error.abs().max() < 4


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (pl.col("discrimination", "intercept") / 1.7, "difficulty or intercept .* 1.7"),
        (pl.col("time_intensity") - 4.094, "natural logs of seconds"),
        (1 / pl.col("time_discrimination"), "1 / SD of log time"),
    ],
    ids=["normal ogive", "minutes", "sd"],
)
def test_a_bank_in_the_wrong_metric_is_refused(fit, exam, wrong, message):
    with pytest.raises(InputError, match=message):
        fit(exam.early, bank=exam.bank.drop("difficulty").with_columns(wrong.name.keep()))


def test_a_squeezed_bank_is_refused_on_an_adaptive_test(fit):
    exam = simulate_cat(persons=800, late_persons=1, items=150, min_length=30, max_length=50)
    with pytest.raises(InputError, match="does not fit the data"):
        fit(exam.early, model="rasch", bank=exam.bank.select("item", pl.col("difficulty") / 1.7))


def test_one_item_that_has_drifted_is_named(fit, exam, caplog):
    drift = 0.8 * (pl.col("item") == "i0004")
    fit(exam.early, bank=exam.bank.select("item", pl.col("time_intensity") + drift))
    assert "contradict the bank's time_intensity for 1 item: i0004" in caplog.text


def test_given_values_follow_ids_as_written_and_leave_gaps_free():
    bank = pl.DataFrame({"item": ["007", "7", "gone"], "difficulty": ["1.5", "NA", "0"], "x": 1})
    given = given_values(bank, "rasch")
    assert given[INTERCEPT] == pytest.approx([np.nan, -1.5, np.nan], nan_ok=True)
    assert given[SLOPE].tolist() == [1, 1, 1]
    assert np.isnan(given_values(bank, None, score=None)[INTERCEPT]).all()


@pytest.mark.parametrize(
    ("columns", "model", "message"),
    [
        ({"item": ["x"], "time_intensity": [4]}, "2pl", "no item of the bank"),
        ({"name": ["b"], "difficulty": [1]}, "rasch", 'needs an "item" column'),
        ({"item": ["b", "b"], "difficulty": [1, 2]}, "rasch", "a second row"),
        ({"item": ["b", None], "difficulty": [1, 2]}, "rasch", "1 row with no item"),
        ({"item": ["b"], "difficulty": ["hard"]}, "rasch", "not a number"),
        ({"item": ["b"], "difficulty": [1]}, "2pl", "no discrimination"),
        ({"item": ["b"], "discrimination": [0.6]}, "rasch", "other than 1"),
        ({"item": ["b"], "difficulty": [1], "intercept": [1]}, "rasch", "-discrimination ×"),
        ({"item": ["b"], "time_intensity": [60]}, "2pl", "time_intensity outside"),
        ({"item": ["b"], "time_discrimination": [0]}, "2pl", "time_discrimination outside"),
    ],
)
def test_a_faulty_bank_gets_a_message(columns, model, message):
    with pytest.raises(InputError, match=message):
        given_values(pl.DataFrame(columns), model)
