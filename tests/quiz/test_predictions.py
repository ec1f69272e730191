"""Average predictions against simulated truth, and against the same sums done in full."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from respcli.errors import InputError
from respcli.quiz.mixed.fit import Fit, design_of, fit_score, fit_time
from respcli.quiz.mixed.predictions import predictions, settings_of

PERSONS, ITEMS = 240, 14
PERSON, ITEM = np.divmod(np.arange(PERSONS * ITEMS), ITEMS)
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(40)
WEIGHTS /= WEIGHTS.sum()
FORMULA = "~ group * scale(hours) + (1 | person) + (1 | item)"


def simulated(seed):
    """Return a class, and the predictor that it would have in a group or at some hours."""
    rng = np.random.default_rng(seed)
    web, hours = rng.integers(2, size=PERSONS)[PERSON], rng.gamma(4, 1, PERSONS)[PERSON]

    def predictor(web=web, hours=hours):
        return 0.2 + 0.6 * web + 0.2 * hours - 0.1 * web * hours

    latent = predictor() + rng.normal(0, 1, PERSONS)[PERSON] + rng.normal(0, 0.5, ITEMS)[ITEM]
    columns = {"person": PERSON, "item": ITEM, "hours": hours}
    columns |= {"group": np.array(["book", "web"])[web]}
    columns |= {"time": 60 * np.exp(rng.normal(latent / 2, 0.6))}
    columns |= {"score": 1.0 * (rng.logistic(size=len(latent)) < latent)}
    return pl.DataFrame(columns), predictor


def chance(logit, variance):
    return np.mean(expit(logit[..., None] + np.sqrt(variance)[..., None] * NODES) @ WEIGHTS)


@pytest.mark.parametrize("fitter", [fit_score, fit_time])
def test_intervals_cover_the_true_averages_and_differences(fitter):
    errors = []
    for seed in range(8):
        table, predictor = simulated(seed)
        options = {"predict": ["group", "hours=2,6"], "min_ess": 100, "details": False}
        found = fitter(table, formula=FORMULA, **options).predictions
        at = [predictor(web=0), predictor(web=1), predictor(hours=2), predictor(hours=6)]
        if fitter is fit_score:
            a, b, c, d = (chance(x, 1.25) for x in at)
        else:
            a, b, c, d = (60 * np.exp(x / 2 + (1.25 / 4 + 0.36) / 2).mean() for x in at)
        truth = np.array([a, b, b - a, c, d, d - c])
        errors.append((found["mean"] - truth) / (found["upper"] - found["lower"]) * 3.92)
    assert found.columns == ["by", "level", "against", "mean", "lower", "upper"]
    assert found["level", "against"].rows()[3:] == [("2", None), ("6", None), ("6", "2")]
    # In stated SDs. Three of the six errors are nearly independent.
    assert np.abs(errors).max() < 3.5
    assert 0.55 < np.sqrt(np.mean(np.square(errors))) < 1.5


def predicted(table, family, formula, options, **draws):
    design = design_of(table, family, [], [], formula, False)[0]
    return predictions(design, pl.DataFrame(draws), settings_of(design, options))


def test_ordered_scores_with_correlated_slopes_equal_the_full_sum():
    table, rng = simulated(0)[0], np.random.default_rng(1)
    graded, hours = ITEM > 2, table["hours"].to_numpy()
    table = table.with_columns(score=rng.integers(3, size=len(ITEM)) // (2 - graded) / (1 + graded))
    means = {"Intercept": -1, "group[web]": 0.5, "hours": 0.3, "threshold(0.5)": 1}
    means |= {"sd(item)": 1, "sd(hours|item)": 0.4, "cor(Intercept,hours|item)": -0.6}
    draws = {name: mean * rng.normal(1, 0.15, 60) for name, mean in means.items()}
    found, scale = predicted(table, "score", "~ group + hours + (hours | item)", ["group"], **draws)
    full = []
    for a, b, slope, cut, sd, sd_slope, r in zip(*draws.values(), strict=True):
        variance = sd**2 + 2 * r * sd * sd_slope * hours + (sd_slope * hours) ** 2
        logits = [a + web * b + slope * hours for web in (0, 1)]
        full.append(
            [(chance(x, variance) + chance(x + cut * graded, variance)) / 2 for x in logits]
        )
    full = np.column_stack([full, np.diff(full)])
    assert scale == "score"
    expected = np.array([full.mean(axis=0), *np.quantile(full, [0.025, 0.975], axis=0)]).T
    assert found["mean", "lower", "upper"].to_numpy() == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [("log_time", 60 * np.exp(3.125)), ("log(time)", np.exp(3.125)), ("minutes", 180)],
)
def test_any_outcome_of_times_is_predicted_in_seconds(outcome, expected):
    table = simulated(0)[0].rename({"hours": "draw"})
    draws = {"draw": [1], "Intercept": [1.0], "`draw`": [1.0], "sd(residual)": [0.5]}
    found, scale = predicted(table, "time", f"{outcome} ~ draw", {"draw": 2}, **draws)
    assert (scale, found["mean"][0]) == ("seconds", pytest.approx(expected))


def test_time_can_be_set_in_any_unit_and_numbers_default_to_their_quartiles():
    table = simulated(0)[0]
    design = design_of(table, "score", [], [], "~ log_time + center(hours)", False)[0]
    found = settings_of(design, ["time=120", "minutes=2", f"log_time={np.log(2)}", "hours"])
    *times, hours = ([x for each in own.values() for x in each.values()] for own in found.values())
    assert np.ravel(times) == pytest.approx(np.log(2) - design.variables.log_time_centre)
    quartiles = np.quantile(table["hours"], [0.25, 0.5, 0.75])
    assert hours == pytest.approx(quartiles - table["hours"].mean(), abs=1e-3)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("item", "names no column that it can use: group, hours"),
        ("group=radio", "Choose one of book, web"),
        ("hours=many", "no number"),
        ("hours=0", r"no number at which log\(hours\) exists"),
    ],
)
def test_what_cannot_be_predicted_is_refused(option, message):
    with pytest.raises(InputError, match=message):
        fit_score(simulated(0)[0], formula="~ group + log(hours)", predict=[option])


@pytest.mark.parametrize(
    ("terms", "option", "refused"),
    [
        ("hours + twice", "twice", True),
        ("hours + twice", "hours", True),
        ("hours + stamp", "stamp", True),
        ("stamp + hours + group", "group", False),
        ("year", "year=2020,2021", True),
        ("hard + factor(item)", "hard", True),
        ("group * room", "room", True),
        ("group * room", "room=a,b", False),
        ("hours + twice + year + group", "group", False),
        ("group:hard", "group", False),
    ],
)
def test_an_average_that_rests_on_a_column_left_out_is_refused(terms, option, refused):
    table = simulated(0)[0].with_columns(twice=2 * pl.col("hours"), year=2020, hard=ITEM > 6)
    table = table.with_columns(stamp=1.7e9 + 1e4 * pl.col("hours"))
    # Nobody who used the book sat in room c.
    room = np.array([*"abc"])[PERSON % (2 + (table["group"] == "web").to_numpy())]
    design = design_of(table.with_columns(room=room), "score", [], [], terms, False)[0]
    if refused:
        with pytest.raises(InputError, match="cannot tell the average"):
            settings_of(design, [option])
    else:
        assert [len(levels) for levels in settings_of(design, [option]).values()] == [2]


def test_values_may_hold_a_comma_or_come_in_any_collection_but_only_once():
    table = simulated(0)[0].with_columns(pl.col("group").replace("web", "web, paid"))
    design = design_of(table, "score", [], [], "~ group + hours", False)[0]
    found = settings_of(design, {"group": "web, paid", "hours": {1, 2.5}})
    assert [sorted(levels) for levels in found.values()] == [["web, paid"], ["1", "2.5"]]
    with pytest.raises(InputError, match="twice"):
        settings_of(design, ["hours=1", "hours=3"])


def test_predictions_are_saved_and_loaded(tmp_path):
    fit = fit_time(simulated(0)[0], formula=FORMULA, predict={"group": None}, min_ess=100)
    fit.save(tmp_path)
    assert Fit.load(tmp_path).predictions.equals(fit.predictions)
