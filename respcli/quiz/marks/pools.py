"""Random pools: variants of one question, how they differ, and what that did to each mark."""

import numpy as np
import polars as pl
from scipy.special import fdtrc

from respcli.quiz.marks.grouped import one_row_each
from respcli.tables.kinds.marks import POOLS

#: The chance that any pool of a table is said to differ when no variants do.
FALSE_ALARM = 0.05
#: A rare variant is extreme by chance. To be named as its pool's hardest or easiest, it needs this
#: many students, or as many as the pool's middle variant.
MIN_STUDENTS = 20


def pool_of_items(rows: pl.DataFrame) -> pl.Series:
    """Return each question's pool, or null: as a ``pool`` column says, or as positions show.

    Items that take turns at the same positions are a pool, if there are more of them than
    positions. A shuffled quiz has as many of each, and an item that everyone had is no variant.
    """
    items = one_row_each(
        rows.with_columns(sittings=pl.col("sitting").n_unique().over("quiz")),
        "question",
        "quiz",
        pool=pl.col("pool").max(),
        varies=pl.col("scored").any() & (pl.len() < pl.col("sittings").first()),
    )
    if items["pool"].null_count() == items.height:
        places = rows.select("quiz", "question", "position").drop_nulls().unique()
        items = items.with_columns(pool=_by_position(places, items))
    pool = pl.when("varies").then("pool")
    return items.select(pl.when(pool.count().over("quiz", "pool") > 1).then(pool)).to_series()


def _by_position(places: pl.DataFrame, items: pl.DataFrame) -> pl.Series:
    names = pl.Series([None] * items.height, dtype=pl.String)
    if places.select(pl.struct("quiz", "position").is_unique().all()).item():
        return names
    from scipy.sparse import coo_array, csgraph  # Most quizzes need not wait for this import.

    place = places.select(pl.struct("quiz", "position").rank("dense")).to_series().to_numpy()
    nodes = items.height + int(place.max()) + 1
    links = (places["question"].to_numpy(), items.height + place)
    _, part = csgraph.connected_components(
        coo_array((np.ones(len(place)), links), (nodes, nodes)), directed=False
    )
    first, last = pl.col("position").min().over("part"), pl.col("position").max().over("part")
    pooled = (
        places.with_columns(part=part[links[0]])
        .filter((pl.col("question").n_unique() > pl.col("position").n_unique()).over("part"))
        .with_columns(
            name=pl.when(first == last)
            .then(pl.format("Position {}", first))
            .otherwise(pl.format("Positions {} to {}", first, last))
        )
    )
    return names.scatter(pooled["question"], pooled["name"]) if pooled.height else names


def compare_variants(ledger: pl.DataFrame, questions: int) -> tuple[pl.DataFrame, np.ndarray]:
    """Return a row for each pool, and how much easier each question is than its pool.

    A one-way analysis of variance tests each pool; random draws make the variants' students
    alike. A variant's lead is shrunk by the share of it that sampling error explains, as in a
    random-effects model, so a variant that few had moves few points.
    """
    lead, pools = np.zeros(questions), []
    drawn = ledger.filter(pl.col("pool").is_not_null(), pl.col("worth") > 0)
    credit = pl.col("credit")
    variants = one_row_each(
        drawn,
        "question",
        *("quiz", "assessment", "pool", "item"),
        n=pl.len(),
        easiness=credit.mean(),
        squares=credit.var(ddof=0) * pl.len(),
    )
    for pool in variants.partition_by("quiz", "pool", maintain_order=True):
        n, easiness = pool["n"].to_numpy().astype(float), pool["easiness"].to_numpy()
        size, total = len(n), n.sum()
        if size < 2:
            continue
        mean, p_value = n @ easiness / total, None
        between = n @ (easiness - mean) ** 2 / (size - 1)
        if total > size and between > 1e-12:
            within = max(pool["squares"].to_numpy().sum() / (total - size), 1e-12)
            p_value = fdtrc(size - 1, total - size, between / within)
            spread = max(between - within, 0) * (size - 1) / (total - n @ n / total)
            shrunk = (easiness - mean) * spread / (spread + within / n)
            lead[pool["question"]] = shrunk - n @ shrunk / total
        known = pool.filter(pl.col("n") >= min(MIN_STUDENTS, np.sort(n)[(size - 1) // 2]))
        ends = known.sort("easiness", "question").select("item", "easiness")
        name = pool.select("pool", "assessment").row(0)
        pools.append((*name, size, int(total), mean, *ends.row(0), *ends.row(-1), p_value, None))
    differ = (pl.col("p_value") * pl.len() < FALSE_ALARM).fill_null(False)
    schema = {name: column.dtype for name, column in POOLS.columns.items()}
    return pl.DataFrame(pools, schema, orient="row").with_columns(differ=differ), lead
