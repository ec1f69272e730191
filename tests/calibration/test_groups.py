"""Linked forms, --group and thin pools, against simulated truth."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchmarks.calibration_linking import chained, multistage, random_forms
from respcli.errors import InputError
from respcli.exam.audit.usable import indexed, usable
from respcli.exam.calibrate import calibrate_rt
from respcli.exam.calibration.groups import groups_of
from respcli.simulate.cat import simulate_cat
from respcli.tables.table import from_parquet

SEEDS = st.integers(0, 10**6)


def grouped(responses, *columns):
    rows = usable(responses)
    return groups_of(indexed(rows).data, rows, columns)


def gap(calibration, name, first, second):
    draws = calibration.draws[f"{name}[{second}]"] - calibration.draws[f"{name}[{first}]"]
    return draws.mean(), draws.std()


@settings(max_examples=20, phases=[Phase.generate])
@given(
    SEEDS,
    st.sampled_from([(0, 0), (0, 1), (-1.1, 1.1), (-1, 0, 1, 2)]),
    st.sampled_from([(12, 1), (18, 4), (60, 20), (60, 40)]),
    st.sampled_from([60, 400]),
    st.sampled_from([0, 0.1]),
)
def test_forms_are_found_with_gaps_and_no_label(seed, means, sizes, persons, missing):
    responses = chained(means, persons, *sizes, seed=seed).responses.drop("assessment")
    groups = grouped(responses.sample(fraction=1 - missing, seed=seed))
    assert len(groups.names) == len(means)
    assert np.bincount(groups.of) == pytest.approx(persons, rel=0.15)


@settings(max_examples=20, phases=[Phase.generate])
@given(SEEDS, st.sampled_from([2, 3]), st.sampled_from(["total", "weighted", "lapsing"]))
def test_the_routes_of_a_multistage_test_are_one_population(seed, stages, rule):
    assert grouped(multistage(1000, stages, rule, seed=seed).responses).names == ["all"]


@pytest.mark.parametrize(
    ("items", "shortest", "longest"), [(40, 25, 25), (60, 10, 60), (300, 30, 60)]
)
def test_an_adaptive_test_is_one_population(items, shortest, longest):
    exam = simulate_cat(
        persons=500, late_persons=1, items=items, min_length=shortest, max_length=longest
    )
    assert grouped(exam.early).names == ["all"]


def test_stopping_early_makes_no_form_but_a_shorter_assessment_does(exam):
    short = exam.early.filter((pl.col("person") > "e0150") | (pl.col("item") < "i0021"))
    assert grouped(short).names == ["all"]
    year = pl.when(pl.col("person") > "e0150").then(pl.lit("2027")).otherwise(pl.lit("2026"))
    assert grouped(short.with_columns(assessment=year)).names == ["2027", "2026"]
    assert grouped(exam.early.with_columns(assessment=year)).names == ["all"]


def test_a_column_names_the_groups_or_is_refused(exam):
    site = pl.when(pl.col("person") > "e0100").then(pl.lit("north"))
    responses = exam.early.with_columns(site=site, seat="person")
    assert grouped(responses, "site").names == ["north", "blank"]
    assert grouped(chained().responses, "none").names == ["all"]
    for column, message in [
        ("Site", '"Site" is not a column.*site'),
        ("person", "not a column that groups"),
        ("item", "changes within 400 sittings"),
        ("seat", "400 groups"),
    ]:
        with pytest.raises(InputError, match=message):
            grouped(responses, column)


@pytest.mark.parametrize("model", ["rasch", "2pl"])
@pytest.mark.study
def test_chained_forms_keep_their_spread(fit, model, caplog):
    exam = chained((-1.5, 0, 1.5), 500, 20, 6, model=model)
    calibration = fit(exam.responses, model=model)
    population, unit = calibration.facts.population, 1 if model == "rasch" else np.sqrt(2.5)

    for name, truth in (("ability_mean", 3 / unit), ("speed_mean", 0.3)):
        estimate, sd = gap(calibration, name, "form1", "form3")
        assert abs(estimate - truth) < 3 * sd < 0.2 * truth + 0.05
    assert population.ability_mean == pytest.approx(0, abs=1e-9)
    assert population.ability_sd == pytest.approx(np.sqrt(2.5) / unit, abs=0.12)
    slope = np.polyfit(exam.bank["time_intensity"], calibration.items["time_intensity"], 1)[0]
    assert slope == pytest.approx(1, abs=0.05)
    assert calibration.items["fit_p"].min() > 1e-4
    for group in calibration.facts.groups:
        truth = 1.5 * (int(group.name[-1]) - 2) / unit
        assert abs(group.ability_mean - truth) < group.ability_upper - group.ability_lower
    assert calibration.persons["group"].equals(calibration.persons["assessment"])
    assert "link" not in caplog.text


@pytest.mark.parametrize(
    ("common", "link", "said"), [(1, "weak", "is weak"), (0, "none", "no common item")]
)
@pytest.mark.study
def test_a_poor_link_is_warned_of(fit, caplog, common, link, said):
    calibration = fit(chained((0, 1), 200, 12, common).responses, model="rasch", min_ess=100)
    assert [group.link for group in calibration.facts.groups] == ["sound", link]
    assert said in caplog.text


def test_the_command_stores_the_groups_with_rules_to_verify_them(respcli, unjudged, tmp_path):
    chained().responses.rename({"assessment": "year"}).write_parquet(tmp_path / "early.parquet")
    options = "--group", "year", "--model", "rasch", "--min-ess", 100, "--sampler", "auto"
    done = respcli("calibrate-rt", tmp_path / "early.parquet", *options)
    table = from_parquet(done.stdout, "the output")
    assert "form2, 300 persons: mean ability 1." in done.stderr
    assert [group["name"] for group in table.info["groups"]] == ["form1", "form2"]
    assert not [
        each for each in unjudged(replace(table, frame=table.frame[:1])) if "groups" in each
    ]


def test_a_bank_links_forms_with_no_common_item(fit):
    exam = chained((-1, 1), 300, 16, 0)
    calibration = fit(exam.responses, model="rasch", bank=exam.bank[::2], min_ess=100)
    estimate, sd = gap(calibration, "ability_mean", "form1", "form2")
    assert abs(estimate - 2) < 3 * sd < 0.5
    assert {group.link for group in calibration.facts.groups} == {"sound"}


@pytest.mark.study
def test_a_multistage_test_keeps_its_scale(fit):
    exam = multistage(2000)
    found = fit(exam.responses, model="rasch", min_ess=100).items["difficulty"]
    assert np.polyfit(exam.bank["difficulty"], found, 1)[0] == pytest.approx(1, abs=0.07)


def test_an_adaptive_pool_too_thin_to_set_its_own_scale_is_refused(fit):
    exam = simulate_cat(persons=150, late_persons=1, items=1000, min_length=30, max_length=30)
    with pytest.raises(InputError, match="--bank, and use --model rasch"):
        fit(exam.early, model="2pl")


def test_partial_credit_with_five_scores_an_item_is_refused(fit):
    with pytest.raises(InputError, match="Use --model 2pl with --correct-at"):
        fit(random_forms(50, 25, 250, "gpcm").responses)


def test_the_two_booklets_are_as_far_apart_as_they_were_made(shared):
    from respcli.api import ingest

    responses = ingest(shared / "cases/files/two_booklets.csv", col={"score": "score_{item}"})
    difficulty = calibrate_rt(responses, model="rasch").items["difficulty"]
    assert difficulty[18:].mean() - difficulty[:14].mean() == pytest.approx(2.2, abs=0.3)


@pytest.mark.parametrize("each", [5, 20])
def test_few_responses_an_item_leave_the_discriminations_right(fit, each):
    exam = random_forms(10 * each, 25, 250)
    calibration = fit(exam.responses, min_ess=100)
    mean = calibration.draws["mean_discrimination"]
    assert abs(mean.mean() - exam.bank["discrimination"].mean()) < 3 * mean.std() < 0.6


def with_pilots(responses, blocks, seed=0):
    """Add four pilot items to each sitting: one of these ``blocks``, or any of 24 if None."""
    rng, sittings = np.random.default_rng(seed), responses.unique("person", maintain_order=True)
    chosen = rng.random((sittings.height, 24)).argsort()[:, :4]
    if blocks:
        chosen = 4 * rng.integers(blocks, size=(sittings.height, 1)) + np.arange(4)
    pilots = sittings[np.arange(sittings.height).repeat(4)].with_columns(
        item="pilot" + pl.Series(chosen.ravel()).cast(str),
        score=rng.integers(2, size=chosen.size).astype(float),
        time=rng.lognormal(4, 0.5, chosen.size),
    )
    return pl.concat([responses, pilots], how="vertical_relaxed")


@pytest.mark.parametrize("blocks", [None, 2, 3, 6])
@pytest.mark.parametrize("means", [(0,), (-1, 1)])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_pilot_items_neither_make_forms_nor_hide_them(means, blocks, missing):
    responses = with_pilots(chained(means, 300, 30, 8).responses.drop("assessment"), blocks)
    groups = grouped(responses.sample(fraction=1 - missing, seed=1))
    assert np.bincount(groups.of).tolist() == [300] * len(means)


@pytest.mark.parametrize(("length", "pool"), [(20, 22), (20, 25), (20, 30), (8, 12), (5, 6)])
def test_items_drawn_at_random_make_no_forms(length, pool):
    assert grouped(random_forms(1000, length, pool).responses).names == ["all"]


def test_retakers_belong_to_the_form_that_they_took_each_time():
    responses = chained().responses
    again = responses.filter(pl.col("person") < "e0031", assessment="form2").with_columns(
        pl.col("person").str.replace("-2", "-1"), pl.col("time") + 1, assessment=pl.lit("resit")
    )
    groups = grouped(pl.concat([responses, again]))
    assert (groups.names, np.bincount(groups.of).tolist()) == (["form2", "form1"], [330, 300])


@pytest.mark.study
def test_a_group_of_one_who_gets_all_right_leaves_the_others_their_scale(fit, exam):
    alone = pl.col("person") == "e0001"
    responses = exam.early.with_columns(
        score=pl.when(alone).then(1.0).otherwise("score"), site=pl.when(alone).then(pl.lit("home"))
    )
    calibration = fit(responses, group=["site"], min_ess=100)
    assert [(x.name, x.link) for x in calibration.facts.groups] == [
        ("blank", "sound"),
        ("home", "weak"),
    ]
    ratio = calibration.items["discrimination"].mean() / exam.bank["discrimination"].mean()
    assert ratio == pytest.approx(1, abs=0.12)
