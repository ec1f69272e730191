"""Linked forms, multistage tests and thin pools, against simulated truth and mirt.

Run as ``python -m benchmarks.calibration_linking [truth] [mirt] [thin]``. RSCRIPT names an Rscript
with mirt.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.timing import ROOT, print_heading, print_row
from respcli.exam.audit.usable import usable
from respcli.exam.calibration.fit import fit_joint_model
from respcli.exam.models.item_model import item_model
from respcli.simulate.candidates import Cohort, Pool, draw_pool


class Exam(NamedTuple):
    responses: pl.DataFrame
    bank: pl.DataFrame


def _pool(rng: np.random.Generator, model: str, difficulty: np.ndarray) -> Pool:
    return draw_pool(rng, item_model(model), rng.lognormal(0, 0.3, len(difficulty)), difficulty)


def _answers(cohort: Cohort, forms: np.ndarray) -> pl.DataFrame:
    """Give each candidate the items in their row of ``forms``."""
    person, place = np.indices(forms.shape).reshape(2, -1)
    answered = cohort.responses(cohort.answer(person, forms.ravel(), place + 1))
    return answered.select("person", "item", "score", "time")


def _exam(pool: Pool, parts: list[pl.DataFrame]) -> Exam:
    names = ("discrimination", "difficulty", "time_intensity")
    return Exam(
        pl.concat(parts), pl.DataFrame({"item": pool.ids} | {x: getattr(pool, x) for x in names})
    )


def chained(
    means: Sequence[float] = (-1.1, 1.1),
    persons: int = 300,
    length: int = 18,
    common: int = 4,
    model: str = "rasch",
    seed: int = 1,
) -> Exam:
    """Give each group a form that suits it and shares ``common`` items with the next."""
    rng = np.random.default_rng(seed)
    forms = np.arange(length) + (length - common) * np.arange(len(means))[:, None]
    suited = np.bincount(forms.ravel(), np.repeat(means, length)) / np.bincount(forms.ravel())
    pool, parts = _pool(rng, model, rng.normal(suited, 0.7)), []
    for number, (mean, form) in enumerate(zip(means, forms, strict=True), 1):
        answers = _answers(
            Cohort(rng, "early", persons, pool, mean, mean / 10), np.tile(form, (persons, 1))
        )
        parts.append(
            answers.with_columns(
                pl.col("person") + f"-{number}", assessment=pl.lit(f"form{number}")
            )
        )
    return _exam(pool, parts)


def multistage(
    persons: int, stages: int = 2, rule: str = "total", model: str = "rasch", seed: int = 1
) -> Exam:
    """Route to an easy or a hard module of 10 items at each later stage, by the scores so far.

    The rule is their ``total``, their ``weighted`` total, or the total ``lapsing`` one time in ten.
    """
    rng = np.random.default_rng(seed)
    levels = np.repeat([0, *[-1, 1] * (stages - 1)], 10)
    pool = _pool(rng, "2pl" if rule == "weighted" else model, rng.normal(levels, 0.5))
    cohort, earned, parts = Cohort(rng, "early", persons, pool), np.zeros(persons), []
    module, route = np.zeros(persons, int), np.zeros(persons, int)
    for stage in range(stages):
        forms = 10 * module[:, None] + np.arange(10)
        parts.append(_answers(cohort, forms))
        weights = pool.discrimination[forms] if rule == "weighted" else 1
        earned += np.sum(parts[-1]["score"].to_numpy().reshape(forms.shape) * weights, axis=1)
        hard = (earned > np.median(earned)) ^ (rng.random(persons) < 0.1 * (rule == "lapsing"))
        route, module = 2 * route + module, 2 * stage + 1 + hard
    label = pl.Series(np.repeat(route, 10)).cast(pl.String)
    return _exam(pool, [part.with_columns(assessment=label) for part in parts])


def random_forms(persons: int, length: int, items: int, model: str = "2pl", seed: int = 1) -> Exam:
    """Give each candidate a random form from a pool."""
    rng = np.random.default_rng(seed)
    pool = _pool(rng, model, rng.normal(size=items))
    forms = np.array([rng.choice(items, length, replace=False) for _ in range(persons)])
    return _exam(pool, [_answers(Cohort(rng, "early", persons, pool), forms)])


def truth(repeats: int = 8) -> None:
    """The slope of estimated on true Rasch difficulty, and how often the gap's interval covers."""
    designs = {
        "Two forms, 4 of 18 common, 2.2 logits apart": (lambda s: chained(seed=s), ["none"], 2.2),
        "Three chained forms, 1.5 apart": (
            lambda s: chained((-1.5, 0, 1.5), seed=s),
            ["none"],
            1.5,
        ),
        "Multistage, 2,000 candidates": (lambda s: multistage(2000, seed=s), ["assessment"], None),
    }
    print_heading("Design", "Default", "Covered", "With `--group`", "Slope")
    for label, (make, other, gap) in designs.items():
        slopes, covered = [], 0
        for exam in map(make, range(repeats)):
            rows = usable(exam.responses.drop("time"))
            fits = [fit_joint_model(rows, model="rasch", group=x, min_ess=100) for x in ([], other)]
            slopes.append(
                [np.polyfit(exam.bank["difficulty"], x.items["difficulty"], 1)[0] for x in fits]
            )
            if gap and (draws := fits[0].draws) is not None:
                found = draws["ability_mean[form2]"] - draws["ability_mean[form1]"]
                covered += np.quantile(found, 0.025) < gap < np.quantile(found, 0.975)
        default, otherwise = np.mean(slopes, axis=0).round(2)
        print_row(
            label, default, f"{covered} of {repeats}" if gap else "", f"`{other[0]}`", otherwise
        )


def mirt() -> None:
    """Three chained forms beside `multipleGroup` with equal items and variances, and free means."""
    print_heading("Model", "Gaps, true", "respcli", "mirt", "Largest difference in difficulty")
    for model in ("rasch", "2pl"):
        responses = chained((-1.5, 0, 1.5), 600, 20, 6, model).responses.drop("time")
        ours = fit_joint_model(usable(responses), model=model)
        with tempfile.TemporaryDirectory() as folder:
            wide = responses.pivot("item", index=["person", "assessment"], values="score")
            wide.drop("person").write_csv(Path(folder) / "scores.csv")
            script = [
                os.environ.get("RSCRIPT", "Rscript"),
                ROOT / "benchmarks/calibration_groups.R",
            ]
            output = subprocess.check_output(
                [*script, model, Path(folder) / "scores.csv"], text=True
            )
        means, difficulty = (np.array(line.split(), float) for line in output.splitlines()[-2:])
        own = np.array([group.ability_mean for group in ours.facts.groups])
        # mirt's scale has the first group at 0 and, under the 2PL, an SD of 1 within groups.
        unit = 1 if model == "rasch" else np.sqrt(1 - own.var())
        apart = np.abs((ours.items["difficulty"].to_numpy() - own[0]) / unit - difficulty).max()
        gaps = [", ".join(f"{x:.2f}" for x in np.diff(each)) for each in (own / unit, means)]
        print_row(f"`{model}`", "1.5, 1.5", *gaps, f"{apart:.2f}")


def thin() -> None:
    """The scale, as estimated over true mean discrimination, on random forms of 40 items."""
    print_heading("Responses an item", "`rasch`", "`2pl`", "`3pl`", "`gpcm`")
    for each in (5, 10, 20, 50, 120):
        cells = []
        for model in ("rasch", "2pl", "3pl", "gpcm"):
            exam = random_forms(600, 40, 24_000 // each, model)
            try:
                fit = fit_joint_model(usable(exam.responses.drop("time")), model=model, min_ess=50)
            except ValueError:
                cells.append("refused")
                continue
            scale = (
                np.mean(fit.items["discrimination"].to_numpy()) * fit.facts.population.ability_sd
            )
            cells.append(f"{scale / np.mean(exam.bank['discrimination'].to_numpy()):.2f}")
        print_row(each, *cells)


if __name__ == "__main__":
    studies = {each.__name__: each for each in (truth, mirt, thin)}
    for name in sys.argv[1:] or studies:
        studies[name]()
