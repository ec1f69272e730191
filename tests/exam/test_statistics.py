import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from respcli.exam.calibration.result import Calibration
from respcli.exam.classical import paper
from respcli.exam.classical.paper import excess_count_p
from respcli.exam.classical.statistics import likeliest_ability, lz_star
from respcli.exam.decisions.groups import describe_groups
from respcli.exam.decisions.pairs import link
from respcli.exam.decisions.significance import harmonic_mean, q_values
from respcli.exam.flag import flag
from respcli.exam.null.items import Items
from respcli.exam.null.reference import Reference, Statistic, surprise
from respcli.exam.null.speed import estimate_speed, time_residuals
from respcli.exam.null.times import Shape, TimeModel, fit_time_model, residuals
from respcli.ingest.pipeline import ingest
from tests.exam.exams import sittings

probabilities = st.lists(st.floats(1e-12, 1), min_size=1, max_size=30).map(np.array)


def items_for(count, rng):
    """Return items as screening holds them, and the values that they were made from."""
    values = {
        "time_intensity": rng.normal(4, 0.4, count),
        "time_discrimination": rng.uniform(1.5, 2.5, count),
        "discrimination": rng.uniform(0.5, 1.8, count),
        "intercept": rng.normal(0, 1, count),
    }
    calibration = Calibration.of(pl.DataFrame({"item": np.arange(count), **values}))
    items = Items.of(calibration, calibration.items["item"], np.ones(count, int))
    return items, values["discrimination"], values["intercept"]


def test_the_papers_worked_residual():
    # Qian et al.: 3 s on an item with intensity 4.63, by someone with speed -0.14.
    others = np.exp(4 + 0.14 + stats.norm.ppf((np.arange(400) + 0.5) / 400) / 2)
    rows = [("c", "24", 3.0)] + [("c", str(100 + k), time) for k, time in enumerate(others)]
    items = pl.DataFrame(
        {
            "item": [item for _, item, _ in rows],
            "time_intensity": [4.63] + [4.0] * 400,
            "time_discrimination": [1.12] + [2.0] * 400,
        }
    )
    responses = pl.DataFrame(rows, ["person", "item", "time"], orient="row")
    result = flag(responses, Calibration(items, {}), method="paper")
    response = result.residuals.filter(item="24").row(0, named=True)

    assert result.persons["speed"][0] == pytest.approx(-0.14, abs=0.005)
    assert response["residual"] == pytest.approx(-4.1, abs=0.02)
    assert response["fast"]


def test_speed_intervals_cover_the_truth():
    rng = np.random.default_rng(1)
    items, speed = items_for(12, rng)[0], rng.normal(0, 0.3, 3000)
    logs = rng.normal(items.time_intensity - speed[:, None], 1 / items.time_discrimination)
    data = sittings(np.exp(logs))

    estimate, information = estimate_speed(data, items, data.timed)
    coverage = np.mean(np.abs(estimate - speed) < 1.96 / np.sqrt(information))
    assert abs(coverage - 0.95) < 4 * np.sqrt(0.95 * 0.05 / 3000)
    chi2 = data.by_person(time_residuals(data, items)[2] ** 2)
    assert stats.kstest(chi2, stats.chi2(11).cdf).pvalue > 0.001


@given(st.lists(st.booleans(), min_size=8, max_size=8), st.integers(0, 50))
def test_ability_is_the_maximum_of_the_likelihood(scores, seed):
    items, slope, intercept = items_for(8, np.random.default_rng(seed))
    data = sittings(np.ones((1, 8)), np.array([scores]))

    def misfit(ability):
        logit = slope * ability + intercept
        return -special.log_expit(np.where(scores, logit, -logit)).sum()

    best = optimize.minimize_scalar(misfit, bounds=(-4, 4), method="bounded").x
    assert likeliest_ability(data, items, data.scored)[0][0] == pytest.approx(best, abs=2e-3)


def test_lz_star_is_standard_among_honest_persons():
    rng = np.random.default_rng(2)
    (items, slope, intercept), ability = items_for(80, rng), rng.normal(size=(3000, 1))
    scores = rng.random((3000, 80)) < special.expit(slope * ability + intercept)
    data = sittings(np.ones(scores.shape), scores)
    statistic = lz_star(data, items, likeliest_ability(data, items, data.scored)[0])
    assert abs(statistic.mean()) < 0.15
    assert abs(statistic.std() - 1) < 0.06


def test_the_time_model_recovers_components_and_personal_scales():
    rng = np.random.default_rng(3)
    items, persons = items_for(60, rng)[0], 1500
    scale = np.exp(rng.normal(0, 0.2, (persons, 1)))
    shared = rng.normal(size=(2 * persons, 2)) @ rng.normal(0, 0.15, (2, 60))
    noise = np.tile(scale, (2, 1)) * rng.normal(size=shared.shape) / items.time_discrimination
    early, late = map(sittings, np.split(np.exp(items.time_intensity + shared + noise), 2))

    null = fit_time_model(early, items, early.timed, TimeModel.textbook(items))
    found = residuals(late, items, null, late.timed)
    z = found.z.reshape(persons, 60)
    assert null.loadings.shape[1] == 2
    assert np.corrcoef(found.scale, scale[:, 0])[0, 1] > 0.85
    assert abs(z.std() - 1) < 0.03
    assert np.linalg.eigvalsh(np.cov(z.T)).max() < 1.15 * (1 + np.sqrt(60 / persons)) ** 2


def test_the_skewed_density_has_mean_zero_and_unit_variance():
    rng = np.random.default_rng(4)
    items = items_for(30, rng)[0]
    data = sittings(np.exp(items.time_intensity + 0.2 * rng.gamma(8, size=(400, 30))))
    shape = Shape.of(data, fit_time_model(data, items, data.timed, TimeModel.textbook(items))).take(
        [0]
    )
    grid = np.linspace(-8, 8, 801)
    weights = shape.density(grid)
    mean, variance, skew = (np.average(grid**power, weights=weights) for power in (1, 2, 3))
    assert (mean, variance) == pytest.approx((0, 1), abs=1e-3)
    assert skew == pytest.approx(2 / np.sqrt(8), abs=0.25)


@given(probabilities)
def test_q_values_are_benjamini_hochberg(p_values):
    assert q_values(p_values) == pytest.approx(stats.false_discovery_control(p_values))
    assert (q_values(p_values, 1000) >= q_values(p_values)).all()


@given(probabilities)
def test_a_combined_p_value_is_never_below_the_smallest(p_values):
    combined = harmonic_mean([p_values, p_values[::-1], p_values * np.nan], [1, 2, 3])
    assert (combined >= np.minimum(p_values, p_values[::-1]) * (1 - 1e-9)).all()
    assert (combined <= 1 + 1e-9).all()


@pytest.mark.parametrize("degrees", [5, 1000])
def test_the_reference_gives_even_p_values_with_long_tails_and_cheaters(degrees):
    rng = np.random.default_rng(5)

    def drawn(size, cheaters=0):
        error = rng.uniform(0.05, 0.3, size)
        values = np.hypot(0.1, error) * rng.standard_t(degrees, (3, size)) + 0.05
        values[0, :cheaters] = 20
        return [Statistic(f"low{k}", f"high{k}", values[k], error, error, 0) for k in range(3)]

    p_values = []
    for _ in range(30):
        reference = Reference.fit(drawn(1000, 4), np.ones(1000, bool))
        p_values.append(reference.p_value(surprise(reference.z_scores(drawn(2000)))))
    for level in (0.01, 0.1, 0.5):
        # The longest tails cost a little at the far end, where outliers are taken for cheaters.
        slack = 0.7 if (degrees, level) == (5, 0.01) else 0.25
        assert np.mean(np.array(p_values) < level) == pytest.approx(level, rel=slack)


def test_count_tests_agree_with_scipy():
    counts, lengths = np.array([0.0, 3, 9, 20]), np.array([40.0, 111, 111, 20])
    tail = paper._beta_binomial_tail(counts, lengths, np.full(4, 0.03), 0.01)
    assert tail == pytest.approx(stats.betabinom.sf(counts - 1, lengths, 2.97, 96.03))

    p_value = excess_count_p(*np.array([[34], [1172], [15], [992]]))[0]
    given_total = stats.binom(49, 1172 / 2164)
    assert given_total.sf(34) < p_value < given_total.sf(33)

    late, early = np.random.default_rng(6).random((2, 30))
    test, expected = paper.paired_t(late, early), stats.ttest_rel(late, early)
    assert (test.t, test.p) == pytest.approx((expected.statistic, expected.pvalue))


def test_classical_statistics_match_aberrance(shared):
    roles = {"person": "EID", "score": "iraw.{item}", "time": "idur.{item}"}
    responses = ingest(shared / "data/credential_form1.csv", col=roles, where="item <= 170")
    items = pl.read_csv(shared / "reference/credential_items.csv").with_columns(
        intercept=-pl.col("discrimination") * pl.col("difficulty")
    )
    listed = pl.read_csv(shared / "data/credential_form1_compromised.csv")
    expected = pl.read_csv(shared / "reference/credential_person_statistics.csv")

    result = flag(responses, Calibration(items, {}), compromised=listed)
    pairs = result.pairs.join(
        pl.read_csv(shared / "reference/credential_pairs.csv"), ["person", "partner"]
    )
    assert pairs.height >= 10
    assert (pairs["omega"] - pairs["omega_right"]).abs().max() < 0.01
    assert (pairs["gbt_p"] / pairs["gbt_p_right"] - 1).abs().max() < 0.02
    both = result.persons.join(expected, on="person")
    assert both.height == 1624
    for name in ("known_score", "known_time", "known_joint", "lz_star", "time_chi2"):
        assert (both[name] - both[f"{name}_right"]).abs().max() < 0.02


def test_random_groups_are_significant_at_most_at_the_stated_rate():
    rng = np.random.default_rng(8)
    persons = pl.DataFrame({"p_value": rng.random(40_000), "person": "someone"}).with_columns(
        flagged=False, evidence=0.0, ability=rng.normal(size=40_000)
    )
    centres = pl.Series(rng.integers(2000, size=40_000)).cast(pl.String)
    p_values = describe_groups("centre", centres, persons, 0.05)["members_p"]
    # Counts are whole, so the test spends less than its level.
    assert 0.01 < (p_values < 0.05).mean() < 0.05


def test_a_faint_likeness_makes_no_ring_of_persons_flagged_on_other_grounds():
    pairs = pl.DataFrame({"first": [0, 2, 4], "second": [1, 3, 5], "p_value": [0.02, 0.02, 1e-4]})
    sharing = np.array([False, False, True, False, False, False])
    linked = link(pairs, np.zeros(6), np.zeros(6, bool), sharing, 0.05).sort("first")
    assert linked["flagged"].to_list() == [False, True, True]
