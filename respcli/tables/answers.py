"""Whether an answer is the key's, when the two may be spelt differently."""

import polars as pl

from respcli.wording import listing


def comparable(answer: pl.Expr) -> pl.Expr:
    """Return answers in a form in which letter case and the spelling of a number do not count."""
    text = answer.str.strip_chars().str.to_lowercase()
    return text.cast(pl.Float64, strict=False).cast(pl.String).fill_null(text)


def against_own_key(rows: pl.DataFrame) -> tuple[pl.Series, list[str]]:
    """Return `accepted` for responses that each have a ``key``; null without it or an answer."""
    answer, key = pl.col("answer"), pl.col("key")
    return accepted(rows, exact=answer == key, alike=comparable(answer) == comparable(key))


def accepted(rows: pl.DataFrame, exact: pl.Expr, alike: pl.Expr) -> tuple[pl.Series, list[str]]:
    """Return which answers are the key's, and sentences on those that are spelt otherwise.

    ``exact`` answers are written as the key is, and ``alike`` ones are `comparable` to it. These
    count too, unless some students wrote the key exactly and the recorded scores credit one
    spelling and never another. Then the spelling is the point, as in AA, Aa and aa.
    """
    item = [name for name in ("assessment", "item") if name in rows.columns]
    score = pl.col("score") if "score" in rows.columns else pl.lit(None, pl.Float64)
    rows = rows.select(*item, "answer", score=score, exact=exact, alike=alike).with_row_index()
    if not (rows["alike"] & ~rows["exact"]).any():
        return rows["alike"], []
    same = [*item, comparable(pl.col("answer"))]
    best = pl.col("best")
    others = (
        rows.filter("alike")
        .with_columns(best=pl.col("score").max().over(*item, "answer"))
        .with_columns(apart=((best.min() == 0) & (best.max() > 0)).over(same).fill_null(False))
        .filter(pl.col("exact").any().over(same), ~pl.col("exact"))
    )
    notes = []
    for apart, words in (
        (False, "Taken for the key, though spelt otherwise"),
        (True, "Not taken for the key, since the recorded scores tell the spellings apart"),
    ):
        if spelt := others.filter(apart=apart)["item", "answer"].unique().sort(pl.all()).rows():
            notes.append(f"{words}: {listing(f'“{text}” on {name}' for name, text in spelt)}.")
    refused = rows["index"].is_in(others.filter("apart")["index"].implode())
    return rows["alike"] & ~refused, notes
