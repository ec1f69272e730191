"""Answers as values: when two spellings are one answer, and whether it is the key's."""

import polars as pl

#: What platforms put between ticked choices or matched pairs, the least likely in a text first.
_BETWEEN = (r"\[,\]", r"; ?", r"\|", r", ?")
_NUMBER = r"^[+-]?\d+(,\d{3})*([.,]\d+)?$"


def canonical(rows: pl.DataFrame) -> pl.Series:
    """Return each row's ``answer``, with ticked choices and matched pairs in sorted order.

    Rows have ``item`` and ``answer``, and may have ``assessment`` and ``score``. To compare a key
    with answers, append it to them as rows without a score.

    An item's answers are sets if the same parts occur in two orders, and the order means nothing.
    It means nothing if two orders earned credit alike, and something if they never did. Where the
    scores do not show, it matters only in numbers such as 1,5 and in a ranking, in which most
    answers hold every part.
    """
    item = [name for name in ("assessment", "item") if name in rows.columns]
    answer, parts, score = pl.col("answer"), pl.col("parts"), pl.col("score")
    if not rows["answer"].str.contains("[,;|]").any():
        return rows["answer"]
    if "score" not in rows.columns:
        rows = rows.with_columns(score=pl.lit(None, pl.Float64))
    marks = (answer.str.extract(each, 0).drop_nulls().mode().min().over(item) for each in _BETWEEN)
    given = (
        rows.drop_nulls("answer")
        .group_by(*item, answer)
        .agg(score.max(), n=pl.len())
        .with_columns(between=pl.coalesce(marks))
        .drop_nulls("between")
    )
    # Canvas puts a backslash before a comma that is part of a choice.
    split = answer.str.replace_all("\\,", "\0", literal=True).str.split(
        pl.col("between").str.strip_chars()
    )
    in_order = pl.element().sort_by(pl.element().str.to_lowercase(), pl.element())
    given = given.with_columns(
        parts=split.list.eval(pl.element().str.strip_chars()).list.eval(in_order)
    ).with_columns(
        sorted=parts.list.join(pl.col("between")).str.replace_all("\0", "\\,", literal=True)
    )
    same = [*item, pl.col("sorted").str.to_lowercase()]
    order = answer.str.to_lowercase().str.replace_all(" ", "")
    given = given.with_columns(
        shuffled=order.n_unique().over(same) > 1,
        apart=(score.max() - score.min() > 1e-9).over(same),
        credited=order.filter(score > 0).n_unique().over(same) > 1,
        whole=parts.list.len() >= parts.explode().n_unique().over(item),
    )
    ranking = pl.col("n").filter("whole").sum() > pl.col("n").sum() / 2
    sets = (
        pl.col("shuffled").any()
        & ~(pl.col("shuffled") & pl.col("apart")).any()
        & (pl.col("credited").any() | ~(ranking | answer.str.contains(_NUMBER).all()))
    )
    known = given.filter(sets.over(item)).select(*item, answer, "sorted")
    joined = rows.select(*item, answer).join(
        known, [*item, "answer"], "left", nulls_equal=True, maintain_order="left"
    )
    return joined["sorted"].fill_null(joined["answer"]).alias("answer")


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
            shown = ", ".join(f"“{text}” on {name}" for name, text in spelt[:10])
            notes.append(f"{words}: {shown}{', among others' if spelt[10:] else ''}.")
    refused = rows["index"].is_in(others.filter("apart")["index"].implode())
    return rows["alike"] & ~refused, notes
