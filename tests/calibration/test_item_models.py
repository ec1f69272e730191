"""Every item model through the simulators, the sampler, the checks, banks and the report."""

import sys

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

from respcli.errors import InputError
from respcli.exam.calibrate import calibrate_rt
from respcli.exam.calibration.result import Calibration
from respcli.exam.flag import flag
from respcli.exam.models import items as item_modules
from respcli.exam.models.item_model import item_model, item_models
from respcli.report.page import build_report
from respcli.simulate.cat import simulate_cat
from respcli.simulate.exam import simulate_exam

#: As docs/architecture.md shows it.
SLIPPING = '''
import numpy as np

from respcli.exam.models.item_model import ItemModel
from respcli.exam.models.priors import Normal


class Slipping(ItemModel):
    """P(right) = (1 - slip) × logistic(logit). The shape value is the log odds of a slip."""

    name, title = "slip", "slipping"
    own_columns = "slip"

    def log_odds(self, xp, logit, shape):
        return [-xp.logaddexp(shape[0], xp.logaddexp(0, shape[0]) - logit)]

    def shape_priors(self, top):
        return {"slip": Normal(-2.5, 0.5)}

    def to_columns(self, curves):
        return {"slip": 1 / (1 + np.exp(-curves.shape[0]))}

    def from_columns(self, curves, columns, refuse):
        slip = columns.get("slip", curves.slope * np.nan)
        return curves._replace(shape=[np.log(slip / (1 - slip))])


MODEL = Slipping()
'''
SIZES = {"persons": 500, "late_persons": 200, "items": 24, "common_items": 24, "clean": True}


def assert_recovered(calibration, bank, names):
    items = calibration.items.join(bank, on="item", suffix="_true")
    errors = [(items[name] - items[f"{name}_true"]) / items[f"{name}_sd"] for name in names]
    errors = pl.concat(errors).drop_nulls().drop_nans()
    assert abs((errors**2).mean() - 1) < 4 * np.sqrt(2 / len(errors))
    assert items["fit_p"].min() > 1e-4


def test_simulated_scores_follow_the_formulas_of_guessing_and_steps():
    for model in ("3pl", "gpcm"):
        exam = simulate_exam(model=model, persons=4000, late_persons=1, items=2, clean=True)
        ability = exam.truth.filter(parameter="ability")["value"][:4000].to_numpy()
        item = exam.bank.row(1, named=True)
        if model == "3pl":
            logit = item["discrimination"] * ability + item["intercept"]
            expected = item["guessing"] + (1 - item["guessing"]) * expit(logit)
        else:
            sums = np.cumsum([0 * ability, ability - item["step_1"], ability - item["step_2"]], 0)
            expected = [0, 0.5, 1] @ softmax(item["discrimination"] * sums, axis=0)
        surprise = exam.early.filter(item="i0002")["score"].to_numpy() - expected
        for each in (surprise, surprise * ability):
            assert abs(each.mean()) < 4 * each.std() / np.sqrt(len(each))


@pytest.mark.study
def test_partial_credit_is_recovered_reported_and_serves_as_a_bank(fit):
    exam = simulate_exam(model="gpcm", **SIZES | {"persons": 190})
    calibration = calibrate_rt(exam.early)
    page = build_report(filter(None, calibration.tables.values()), baseline=exam.early).html()

    assert_recovered(calibration, exam.bank, ["discrimination", "intercept"])
    assert calibration.items.filter(item="i0002").select("cut_1", "cut_2").row(0) == (0.25, 1)
    assert "the partial credit model of scores" in page and "Step 2" in page
    anchors = calibration.items.head(12)
    later = fit(exam.late, bank=anchors)
    # A new item with few scores does not make a banked test too thin.
    old = pl.col("item") != "i0002"
    few = exam.late.filter(old | (pl.int_range(pl.len()).over("item") < 9))
    added = fit(few, bank=calibration.items.filter(old), min_ess=50)
    assert added.items.filter(~old)["step_2"].count() == 1
    kept = pl.col("discrimination", "difficulty", "^step_[0-9]$", "^cut_.*$")
    assert later.items.head(12).select(kept).equals(anchors.select(kept))
    assert later.items.head(12)["step_1_sd"].max() == 0
    with pytest.raises(InputError, match="--correct-at makes every item right or wrong"):
        fit(exam.late, bank=anchors, correct_at=0.5)


@pytest.mark.study
def test_guessing_is_recovered_from_an_adaptive_test_with_some_of_it_given(fit):
    exam = simulate_cat(
        model="3pl", persons=600, late_persons=1, items=60, min_length=20, max_length=30
    )
    calibration = fit(exam.early, bank=exam.bank.gather_every(3), min_ess=200)

    assert calibration.facts.model == "3pl"
    assert calibration.items["guessing"].gather_every(3).equals(exam.bank["guessing"][::3])
    assert_recovered(calibration, exam.bank, ["discrimination", "intercept", "guessing"])
    assert min(calibration.facts.sampling.acceptance.values()) > 0.7
    with pytest.raises(InputError, match="guessing, which the 2PL model lacks"):
        fit(exam.early, bank=exam.bank, model="2pl")


def test_straightened_coordinates_go_back_and_keep_volumes():
    point, model = np.random.default_rng(0).normal(0, 2, (2, 50)), item_model("3pl")

    def straightened(at):
        return np.array(model.straighten(np, at[0], [at[1]]))

    rates = [(straightened(point + 1e-6 * way[:, None]) - straightened(point)) for way in np.eye(2)]
    assert np.array(model.bend(np, straightened(point))) == pytest.approx(point)
    assert np.abs(np.linalg.det(np.transpose(rates) / 1e-6)) == pytest.approx(1, abs=1e-4)


@pytest.fixture
def slipping(tmp_path, monkeypatch):
    (tmp_path / "slipping.py").write_text(SLIPPING)
    monkeypatch.setattr(item_modules, "__path__", [*item_modules.__path__, str(tmp_path)])
    item_models.cache_clear()
    yield
    item_models.cache_clear()
    del sys.modules[f"{item_modules.__name__}.slipping"]


@pytest.mark.study
def test_one_new_module_adds_an_item_model(slipping):
    exam = simulate_exam(model="slip", **SIZES)
    calibration = calibrate_rt(exam.early, model="slip", min_ess=200)

    assert_recovered(calibration, exam.bank, ["discrimination", "intercept", "slip"])
    highest = np.exp(Calibration.of(exam.bank).log_probabilities(np.array([99.0])))[:, 1, 0]
    assert highest == pytest.approx(1 - exam.bank["slip"].to_numpy())
    persons = flag(exam.late, calibration).persons
    assert persons["p_value"].count() == 200 and not persons["flagged"].any()
