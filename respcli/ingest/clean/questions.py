"""An item is a question, not a slot: splitting a number under which students met several."""

from dataclasses import replace

import polars as pl

from respcli.ingest import choices
from respcli.ingest.clean import roles
from respcli.ingest.clean.rows import Rows, as_text, existing, visible
from respcli.ingest.clean.working import VARIANT
from respcli.tables.ids import encode
from respcli.tables.responses import present
from respcli.wording import count

_MARKUP = r"(?i)</?(p|div|span|br|b|i|u|em|strong)( [^<>]*)?/?>|&nbsp;"
_LONGEST_LABEL = 200
_MOST_VERSIONS = 26
#: Scrambling gives half the numbers another key if there are two options, and more if more.
_SCRAMBLED = 1 / 3


def split(rows: Rows) -> Rows:
    """Return the rows with an item for each question, and a ``pool`` for those of one slot.

    Questions are told apart by a reader's `VARIANT`, by their text, or by their version's key.
    """
    frame = rows.frame
    slot = existing(frame, "assessment", "item")
    if VARIANT not in frame.columns and "label" in rows.labels and _varies(frame, "label", slot):
        if roles.plain(rows.labels["label"]) == "label":  # It labels something else.
            frame = frame.rename({"label": "label_original"})
        else:
            frame = frame.with_columns(pl.concat_str("label", "item").alias(VARIANT))
    if present(frame, VARIANT) and _varies(frame, VARIANT, slot):
        frame = _by_text(frame, rows.sitting)
    elif present(frame, "key") and _varies(frame, "key", slot):
        frame = _by_version(frame, slot, rows.sitting)
    if present(frame, "label"):
        text = pl.col("label").str.replace_all(_MARKUP, " ").str.replace_all(r"\s+", " ")
        label = text.str.strip_chars().min().str.head(_LONGEST_LABEL)
        labels = frame.select(*slot, "label").unique().group_by(slot).agg(label)
        frame = frame.drop("label").join(labels, slot, nulls_equal=True, maintain_order="left")
    return replace(rows, frame=frame)


def _varies(frame: pl.DataFrame, name: str, within: list[str]) -> bool:
    return frame.select(*within, name).drop_nulls(name).unique()[within].is_duplicated().any()


def _by_text(frame: pl.DataFrame, taker: list[str]) -> pl.DataFrame:
    """Pool the slots that drew from one bank, and number each pool's questions by their text."""
    quiz, slot = existing(frame, "assessment"), pl.col("slot")
    frame = frame.with_columns(slot=encode(frame["item"].fill_null(""))[0])
    # Nobody draws a question twice, so the same words in two of their slots are two questions.
    frame = frame.with_columns(again=slot.rank("dense").over(*taker, VARIANT))
    question = [*quiz, VARIANT, "again"]
    text = pl.coalesce(*existing(frame, "label"), VARIANT).min()
    met = frame.drop_nulls(VARIANT).group_by(*question, slot, "item").agg(text=text)
    met = met.filter(pl.col(VARIANT).n_unique().over(*quiz, slot) > 1)
    met = met.with_columns(pl.min("text").over(question), first=slot)
    while True:
        linked = met.with_columns(pl.min("first").over(question))
        linked = linked.with_columns(pl.min("first").over(*quiz, slot))
        if linked.equals(met):
            break
        met = linked
    bank = [*quiz, "first"]
    met = met.with_columns(
        bank=pl.col("item").sort_by(slot).first().over(bank),
        number=pl.struct("text", VARIANT, "again").rank("dense").over(bank),
    )
    keys = [*question, "slot"]
    named = met.select(*keys, "bank", question=pl.format("{}-{}", "bank", "number"))
    named = frame.select(keys).join(named, keys, "left", nulls_equal=True, maintain_order="left")
    return _renamed(frame.drop("slot", "again"), named["question"], named["bank"], "their text")


def _by_version(frame: pl.DataFrame, slot: list[str], taker: list[str]) -> pl.DataFrame:
    """Split numbers by the column that settles the key, or else by each sitting's set of keys."""
    keys = (pl.struct("item", "key").hash() % 2**40).sum().over(taker)
    sets = frame.select(keys.rank("dense").alias("set of keys")).to_series()
    others = [frame[name] for name in visible(frame) if name not in roles.USUAL_NAMES]
    most = min(_MOST_VERSIONS, max(2, frame.select(taker).n_unique() // 2))
    few = [each for each in (*others, sets) if each.n_unique() <= most and each.count()]
    for column in sorted(few, key=pl.Series.n_unique):
        tried = frame.with_columns(column.alias(VARIANT))
        if not _varies(tried, "key", [*slot, VARIANT]) and not _varies(tried, VARIANT, taker):
            break
    else:
        choices.note(
            "Students have different keys for one item, and no column says which version they sat.",
            "If a number stands for several questions, give each question its own id.",
        )
        return frame
    differs = frame.select(pl.col("key").drop_nulls().n_unique().over(slot) > 1).to_series()
    pool = pl.when(differs | (differs.sum() > _SCRAMBLED * frame.height)).then(frame["item"])
    pools = pl.select(pool).to_series()
    return _renamed(frame, pools + "-" + as_text(column), pools, f'"{column.name}"')


def _renamed(frame: pl.DataFrame, items: pl.Series, pools: pl.Series, by: str) -> pl.DataFrame:
    if not items.count():
        return frame
    choices.tell(
        f"Students met different questions as {choices.some(encode(pools.drop_nulls())[1])}. These "
        f"were split by {by} into {count(items.drop_nulls().n_unique(), 'item')}.",
        "--col pool= keeps them together.",
    )
    pool = pl.coalesce(pools, *existing(frame, "pool"))
    return frame.with_columns(item=items.fill_null(frame["item"]), pool=pool)
