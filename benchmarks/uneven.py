"""Honest ways in which real samples differ from their baseline, applied to simulated exams."""

import numpy as np
import polars as pl

from respcli.simulate.cat import simulate_cat
from respcli.simulate.exam import simulate_exam
from respcli.tables.ids import encode

OPTIONS = list("ABCD")


def some(rows: pl.DataFrame, unit: str, rng: np.random.Generator) -> pl.Series:
    """Mark the rows of 5 to 50% of the persons or items, of one night, or scattered ones."""
    share = rng.uniform(0.05, 0.5)
    if unit == "response":
        return pl.Series(rng.random(rows.height) < share)
    index, ids = encode(rows["item" if unit == "item" else "person"])
    chosen = np.arange(len(ids)) < share * len(ids)
    return pl.Series((chosen if unit == "night" else rng.permutation(chosen))[index])


def where(rows: pl.DataFrame, marked: pl.Series | pl.Expr, **values: object) -> pl.DataFrame:
    return rows.with_columns(
        pl.when(marked).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def gaps(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Scores, times or answers are missing for some persons, items, nights or responses."""
    unit = rng.choice(["person", "item", "night", "response"])
    return where(rows, some(rows, unit, rng), **{rng.choice(["score", "time", "answer"]): None})


def shorter(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Some stop early, or everyone's form lacks some items."""
    if rng.random() < 0.5:
        return rows.filter(~some(rows, "item", rng))
    return rows.filter(~some(rows, "person", rng) | (pl.col("position") <= rng.integers(8, 25)))


def limited(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """A limit on each item cuts 10 to 60% of the times short, for all or for some."""
    limit = round(rows["time"].quantile(rng.uniform(0.4, 0.9)))
    marked = some(rows, "person", rng) if rng.random() < 0.3 else pl.lit(True)
    return where(rows, marked, time=pl.col("time").clip(upper_bound=limit))


def recoded(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Some see the options rotated, or their centre numbers them."""
    labels = list("1234") if rng.random() < 0.5 else np.roll(OPTIONS, rng.integers(1, 4)).tolist()
    return where(rows, some(rows, "person", rng), answer=pl.col("answer").replace(OPTIONS, labels))


def second_dimension(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Persons differ on a topic, by degrees or by school: the strong are a little quicker too."""
    person, persons = encode(rows["person"])
    strength = rng.normal(0, 0.3, len(persons)).clip(-0.6, 0.6)
    if rng.random() < 0.5:
        strength = rng.choice([-0.6, 0.5]) * (rng.random(len(persons)) < rng.uniform(0.05, 0.3))
    strength = strength[person] * some(rows, "item", rng).to_numpy()
    moved = pl.Series(rng.random(rows.height) < np.abs(strength))
    key = pl.col("answer").filter(pl.col("score") == 1).first().over("item")
    answer = pl.when(pl.Series(strength > 0)).then(key)
    answer = answer.otherwise(pl.Series(rng.choice(OPTIONS, rows.height)))
    score = (answer == key).cast(float)
    rows = where(rows, moved & key.is_not_null(), answer=answer, score=score)
    return rows.with_columns(pl.col("time") * np.exp(-0.5 * strength))


#: In an order in which each finds what it needs.
CHANGES = (second_dimension, recoded, limited, gaps, gaps, shorter)


def roughened(rows: pl.DataFrame, rng: np.random.Generator) -> tuple[pl.DataFrame, list[str]]:
    """Apply a random mixture of the changes, and name them."""
    chosen = [change for change in CHANGES if rng.random() < 0.45]
    for change in chosen:
        rows = change(rows, rng)
    return rows, [change.__name__ for change in chosen]


def clean_exam(model: str, seed: int, samples: int) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """Return 400 early candidates and samples of 300 later ones; adaptive for the Rasch model."""
    sizes = {"persons": 400, "late_persons": 300 * samples, "seed": seed}
    if model == "rasch":
        exam = simulate_cat(items=120, min_length=30, max_length=60, **sizes)
    else:
        exam = simulate_exam(items=60, common_items=60, clean=True, model=model, **sizes)
    sample = encode(exam.late["person"])[0] // 300
    return exam.early, [exam.late.filter(sample == each) for each in range(samples)]
