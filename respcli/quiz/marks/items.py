"""Classical test analysis: items' easiness and discrimination, options' choosers, and alpha."""

import polars as pl

from respcli.quiz.marks.grouped import numbered, one_row_each
from respcli.quiz.marks.ledger import UNANSWERED
from respcli.tables.answers import against_own_key


def item_statistics(ledger: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each question. Unanswered responses count as 0, as they do in a mark.

    ``item_rest`` is Pearson's correlation of the credit with the mark on the other items.
    ``n_against_key`` counts answers on which full credit and a joined ``key`` part ways, apart
    from one that always earns credit beside the key.
    """
    keyed = against_own_key(ledger)[0] if ledger["key"].count() else pl.lit(None, pl.Boolean)
    ledger = ledger.with_columns(keyed=keyed, full=pl.col("score") > 1 - 1e-9)
    keyed, full = pl.col("keyed"), pl.col("full")
    # A platform shows one right answer of several, and accepts the numbers near it.
    met = keyed.any() | pl.col("key").cast(float, strict=False).is_not_null().any()
    also = (met & ~(keyed & ~full).any()).over("question") & full.all().over("question", "answer")
    ledger = ledger.with_columns(against=pl.when(keyed.is_not_null()).then((full != keyed) & ~also))
    credit, time = pl.col("credit"), pl.col("time")
    varies = (credit.max() > credit.min()) & (pl.col("rest").max() > pl.col("rest").min())
    return one_row_each(
        ledger.drop_nulls("question"),
        "question",
        *("quiz", "item", "assessment", "pool"),
        label=pl.col("label").min(),
        max_score=pl.col("max_score").max(),
        scored=pl.col("counts").any(),
        dropped=pl.col("dropped").any(),
        full_credit=pl.col("full_credit").any(),
        n=credit.count(),
        n_unanswered=(UNANSWERED | pl.col("missing")).sum(),
        easiness=credit.mean(),
        easiness_se=credit.std() / credit.count().sqrt(),
        item_rest=pl.when(varies).then(pl.corr("credit", "rest")),
        n_against_key=pl.when(pl.col("against").count() > 0).then(pl.col("against").sum()),
        n_times=time.count(),
        median_time=time.median(),
        time_q25=time.quantile(0.25, "linear"),
        time_q75=time.quantile(0.75, "linear"),
    )


def option_statistics(ledger: pl.DataFrame, mark: pl.Series) -> pl.DataFrame:
    """Return a row for each answer given to each item, and one with no answer for the rest.

    ``mark`` is each sitting's. An item's shares add up to 1.
    """
    answered = pl.col("answer").count().over("question") > 0
    rows = ledger.filter(pl.col("question").is_not_null(), answered)
    rows = rows.with_columns(place=pl.col("answer").rank("dense").fill_null(rows.height + 1))
    rows = rows.with_columns(
        mark=mark.gather(rows["sitting"]), option=numbered(rows, "question", "place")
    )
    options = one_row_each(
        rows,
        "option",
        *("question", "item", "assessment", "answer"),
        n=pl.len(),
        credit=pl.col("credit").mean(),
        mean_mark=pl.col("mark").mean(),
    )
    share = pl.col("n") / pl.col("n").sum().over("question")
    return options.drop("option").insert_column(5, share.alias("share"))


def reliability(ledger: pl.DataFrame) -> tuple[float | None, float | None, int | None]:
    """Return one quiz's alpha, its standard error of a mark, and the sittings that they rest on.

        alpha = k / (k - 1) * (1 - sum of the k slots' variances / variance of their total)
        standard error = SD of marks * sqrt(1 - alpha)

    Slots count by their points. Both come from the sittings that have the commonest set of
    slots, and are None unless those are at least half of all, and their marks differ.
    """
    rows = ledger.filter(pl.col("worth") > 0).sort("sitting", "slot")
    forms = rows.group_by("sitting").agg(form="slot").group_by("form").agg("sitting")
    if forms.is_empty():
        return None, None, None
    size = pl.col("sitting").list.len()
    slots, sittings = forms.sort(size, pl.col("sitting").list.min()).row(-1)
    if len(slots) < 2 or len(sittings) < max(3, ledger["sitting"].n_unique() / 2):
        return None, None, None
    rows = rows.filter(pl.col("sitting").is_in(sittings))
    points, worth = (rows[name].to_numpy().reshape(-1, len(slots)) for name in ("points", "worth"))
    parts = points / worth.sum(axis=1, keepdims=True)
    variance = parts.sum(axis=1).var(ddof=1)
    if variance < 1e-18:
        return None, None, None
    alpha = len(slots) / (len(slots) - 1) * (1 - parts.var(axis=0, ddof=1).sum() / variance)
    return float(alpha), float((variance * max(1 - alpha, 0)) ** 0.5), len(sittings)
