"""What a flag means for a result: points, passing, and gains over an earlier sitting."""

import numpy as np
import polars as pl
from scipy.special import ndtr

from respcli.errors import InputError
from respcli.exam.conventions import NEGLIGIBLE, NOTABLE
from respcli.exam.null.grid import totals
from respcli.exam.null.records import Records
from respcli.tables.ids import encode
from respcli.tables.responses import present


def results(rows: pl.DataFrame, pass_mark: float) -> pl.DataFrame:
    """Return each ``sitting``'s points on the items that count, and whether they reach the mark.

    That is unknown while scores that could still change it are missing.
    """
    if not present(rows, "score"):
        raise InputError(
            "--pass-mark needs scores. Name them with `respcli ingest --col score=NAME`."
        )
    worth = _worth(rows)
    pending = pl.col("score").is_null()
    if present(rows, "status"):
        pending &= ~pl.col("status").is_in(["omitted", "not reached"]).fill_null(False)
    extra = (
        pl.col("extra_points").fill_null(0) * (worth > 0) if present(rows, "extra_points") else 0
    )
    sittings = rows.group_by("sitting").agg(
        points=(pl.col("score").fill_null(0) * worth + extra).sum(),
        pending=(pending * worth).sum(),
        most=worth.sum(),
        scores=pl.col("score").count(),
    )
    if pass_mark > (most := sittings["most"].to_numpy().max()):
        raise InputError(
            f"--pass-mark {pass_mark:g} is above the {most:g} points on offer. Give it in points."
        )
    # Points are sums of shares, so they can fall short of a whole number by rounding alone.
    points, mark = pl.col("points"), pass_mark - NEGLIGIBLE
    return sittings.select(
        "sitting",
        points=pl.when(pl.col("scores") > 0).then(points),
        passed=pl.when(points >= mark)
        .then(True)
        .when(points + pl.col("pending") < mark)
        .then(False),
    )


def pass_chances(
    records: Records, log_posterior: np.ndarray, suspect: np.ndarray, needed: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the chance that the suspect items, met unprepared, would have given ``needed`` more
    points than they did (mostly a negative number), given ability's posterior from the others.

    Its bounds are the chances at the ends of that posterior's central interval.
    """
    data, items = records.recorded, records.items
    worth = data.rows.select(_worth(data.rows)).to_series().to_numpy() * suspect
    score = data.rows["score"].fill_null(0).to_numpy()
    # Each category earns the mean score seen in it, or else its share of the way to the top.
    categories = items.log_p.shape[1]
    cell = (data.item * categories + data.category)[data.scored]
    sums, counts = (
        np.bincount(cell, w, data.n_items * categories) for w in (score[data.scored], None)
    )
    even = np.minimum(np.arange(categories) / items.top[:, None], 1).ravel()
    credit = np.where(counts > 0, sums / np.maximum(counts, 1), even).reshape(-1, categories, 1)
    mean, square = (np.sum(np.exp(items.log_p) * credit**k, axis=1, keepdims=True) for k in (1, 2))
    first = 0 * data.item
    expected, variance = (
        totals(data, mean, first, worth),
        totals(data, square - mean**2, first, worth**2),
    )
    # A sum of whole points reaches a mark if it comes within half a point of it.
    step = np.min(worth[worth > 0], initial=1.0) / items.top.max()
    wanted = np.ceil((data.by_person(score * worth) + needed) / step - NEGLIGIBLE) * step - step / 2
    chances = ndtr((expected - wanted[:, None]) / np.sqrt(variance + 1e-9))
    posterior = np.exp(log_posterior)
    overall, so_far = np.sum(posterior * chances, axis=1), np.cumsum(posterior, axis=1)
    lower, upper = (
        chances[np.arange(len(chances)), np.argmax(so_far >= level, axis=1)]
        for level in (NOTABLE, 1 - NOTABLE)
    )
    return {
        "pass_chance_without": overall,
        "pass_chance_lower": np.minimum(lower, overall),
        "pass_chance_upper": np.maximum(upper, overall),
    }


def with_gains(sittings: pl.DataFrame) -> pl.DataFrame:
    """Add each sitting's ``gain`` in ability over the person's sitting before it.

    Sittings are in order of their dates if they have any, then of their tables, and then of their
    assessments' names.
    """
    dated = [name for name in present(sittings, "stamp", "began") if not sittings[name].has_nulls()]
    named = present(sittings, "assessment")
    known = sittings.filter(pl.col("ability").is_not_null())
    by_name = [pl.Series(encode(known[name].fill_null(""))[0]) for name in named]
    before = pl.col("ability", "ability_se", *named).shift().over("person").name.prefix("last_")
    earlier = known.sort(*dated, "place", *by_name, "sitting").select("sitting", before)
    gain = pl.col("ability") - pl.col("last_ability")
    error = (pl.col("ability_se") ** 2 + pl.col("last_ability_se") ** 2).sqrt()
    joined = sittings.join(earlier, on="sitting", how="left", maintain_order="left")
    joined = joined.rename({"last_assessment": "gain_since"}, strict=False)
    return joined.with_columns(gain=gain, gain_z=gain / error)


def answers_put_right(rows: pl.DataFrame) -> pl.DataFrame:
    """Return how many answers each ``sitting`` changed from wrong to right, of how many logged."""
    first, final = pl.col("first_score"), pl.col("score")
    logged = (first.is_not_null() & final.is_not_null()).sum()
    changed = pl.when(logged > 0).then(((first < 1) & (final == 1)).sum())
    return rows.group_by("sitting").agg(wrong_to_right=changed, logged=logged)


def _worth(rows: pl.DataFrame) -> pl.Expr:
    """Return each response's points for full credit; a pilot item has none."""
    worth = (
        pl.col("max_score").fill_null(1) if present(rows, "max_score") else pl.repeat(1.0, pl.len())
    )
    return worth * pl.col("scored").fill_null(True) if present(rows, "scored") else worth
