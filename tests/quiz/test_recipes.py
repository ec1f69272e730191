"""The recipes of docs/quiz-methods.md, read from that page, on classes with a planted answer."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from respcli.quiz.mixed.fit import fit_score, fit_time

PAGE = (Path(__file__).parents[2] / "docs" / "quiz-methods.md").read_text()
PERSONS, ITEMS = 500, 12
PERSON, ITEM = np.divmod(np.arange(PERSONS * ITEMS), ITEMS)


def followed(heading, **columns):
    """Return the fits of the commands under a heading."""
    section = PAGE.split(f"### {heading}\n")[1].split("\n#")[0]
    table = pl.DataFrame({"person": PERSON, "item": ITEM, **columns})
    return [
        {"time": fit_time, "score": fit_score}[model](table, formula=formula)
        for model, formula in re.findall(r'respcli fit-(\w+) .*?--formula "(.+?)"', section, re.S)
    ]


def assert_near(fit, term, truth):
    row = fit.summary.filter(term=term).row(0, named=True)
    assert abs(row["mean"] - truth) < 3.5 * row["sd"] < abs(truth), row


@pytest.fixture
def rng():
    return np.random.default_rng(8)


def effects(rng, person_sd, item_sd):
    return rng.normal(0, person_sd, PERSONS)[PERSON] + rng.normal(0, item_sd, ITEMS)[ITEM]


def test_a_biased_item_is_told_from_a_difference_in_ability(rng):
    second = PERSON % 2
    logit = 0.5 + effects(rng, 0.8, 0.6) - 0.8 * second - 1.5 * second * (ITEM == 4)
    (fit,) = followed(
        "Item bias between groups",
        strategy=np.array(["lectures", "web"])[second],
        score=(rng.logistic(size=len(logit)) < logit).astype(float),
    )
    bias = fit.effects.filter(group="item", term="strategy[web]")
    assert bias.filter((pl.col("upper") < 0) | (pl.col("lower") > 0))["level"].to_list() == ["4"]
    assert_near(fit, "strategy[web]", -0.8 - 1.5 / ITEMS)


def test_speeding_up_is_found_for_the_class_and_for_each_student(rng):
    position = rng.permuted(ITEM.reshape(PERSONS, ITEMS), axis=1).ravel() + 1
    slope = rng.normal(-0.03, 0.04, PERSONS)
    log_time = rng.normal(4 + effects(rng, 0.3, 0.3) + slope[PERSON] * (position - 6.5), 0.4)
    (fit,) = followed("Speed that changes over a test", position=position, time=np.exp(log_time))
    assert_near(fit, "center(position)", -0.03)
    assert_near(fit, "sd(center(position)|person)", 0.04)
    own = fit.effects.filter(group="person", term="center(position)")
    assert np.corrcoef(own["mean"], slope[own["level"].cast(int)])[0, 1] > 0.65


def test_a_covariate_of_ability_and_of_speed(rng):
    hours = rng.integers(0, 9, PERSONS)[PERSON]
    logit = effects(rng, 0.8, 0.6) + 0.2 * (hours - 4)
    ability, speed = followed(
        "Covariates of ability and speed",
        study_time=hours,
        score=(rng.logistic(size=len(logit)) < logit).astype(float),
        time=np.exp(rng.normal(4 + effects(rng, 0.3, 0.3) - 0.05 * hours, 0.5)),
    )
    assert_near(ability, "study_time", 0.2)
    assert_near(speed, "study_time", -0.05)
    assert_near(ability, "sd(person)", 0.8)


def test_an_exam_log_becomes_a_manuscripts_tables(rng, tmp_path):
    jumps = (np.arange(200) % 3 == 0)[:, None]
    order = np.where(jumps, rng.permuted(np.tile(np.arange(7), (200, 1)), axis=1), np.arange(7))
    latent = rng.normal(0, 0.7, (200, 1)) + order / 6 - jumps + rng.logistic(size=order.shape)
    log = {
        "timestamp": (1000 * rng.lognormal(5.5, 0.6, order.shape)).cumsum(axis=1).astype(int),
        "person": np.indices(order.shape)[0],
        "item": order,
        "score": np.digitize(latent, [-1, 0.5]) / 2,
    }
    # The last student answers once, and so has no order.
    frame = pl.DataFrame({name: values.ravel() for name, values in log.items()})[:-6]
    frame.write_csv(tmp_path / "events.tsv", separator="\t", include_header=False)
    pl.DataFrame({"item": range(7), "position": range(1, 8)}).write_csv(tmp_path / "items.csv")
    script = PAGE.split("### From an exam log")[1].split("```")[1].removeprefix("text")
    script = script.replace("respcli impute", "respcli impute -m 2 --method pmm")
    define = f'set -eo pipefail; respcli() {{ "{sys.executable}" -m respcli "$@"; }}'
    subprocess.run(["bash", "-c", define + script], cwd=tmp_path, check=True)

    def cells(name):
        lines = (tmp_path / name).read_text().splitlines()[2:]
        return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]

    best, other = cells("models.md")
    assert (best[0], other[0]) == ("order", "plain")
    assert float(other[2]) < -2 * float(other[3])
    high = next(row for row in cells("scores.md") if row[1:3] == ["high", "low"])
    assert float(high[4]) < -0.19 < float(high[5]) < 0
    assert r"rod\_level{[}high{]} & $-" in (tmp_path / "coefficients.tex").read_text()
