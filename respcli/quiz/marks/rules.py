"""How a quiz is to be marked: a corrected key, dropped items, and missing responses."""

from collections.abc import Sequence

import polars as pl

from respcli.errors import InputError
from respcli.tables.ids import as_ids
from respcli.tables.kinds.marks import Missing, Rules
from respcli.tables.responses import present
from respcli.wording import count, listing

_KEY = {"assessment": pl.String, "item": pl.String, "key": pl.String}


def rules_of(key: pl.DataFrame | None, drop_items: Sequence[str], missing: Missing) -> Rules:
    """Return the rules that the options of `marks` state."""
    if missing not in ("zero", "skip"):
        raise InputError(f'--missing "{missing}" is not known. Choose zero or skip.')
    dropped = [drop_items] if isinstance(drop_items, str) else list(map(str, drop_items))
    return Rules([] if key is None else _key_rows(key), dropped, missing)


def _key_rows(key: pl.DataFrame) -> list[tuple[str | None, str, str]]:
    named = {name.strip().lower(): name for name in key.columns}
    if not {"item", "key"} <= set(named) or key.is_empty():
        raise InputError(
            f'--key needs the columns "item" and "key", with a row for each accepted answer (it '
            f"has {listing(key.columns, 8)}, and {count(key.height, 'row')})."
        )
    rows = key.select(
        (_text(key[named[name]]) if name in named else pl.lit(None, pl.String)).alias(name)
        for name in _KEY
    ).filter(pl.any_horizontal(pl.all().is_not_null()))
    if rows["item"].has_nulls() or rows["key"].has_nulls():
        raise InputError(
            "--key has a row without an item or without an answer. Fill it in or take it out; "
            "--drop-item leaves an item out of the marks."
        )
    return rows.unique().sort(pl.all()).rows()


def _text(values: pl.Series) -> pl.Series:
    return as_ids(values).str.strip_chars().replace("", None)


def comparable(answer: pl.Expr) -> pl.Expr:
    """Return answers in a form in which letter case and the spelling of a number do not count."""
    text = answer.str.strip_chars().str.to_lowercase()
    return text.cast(pl.Float64, strict=False).cast(pl.String).fill_null(text)


def regraded(responses: pl.DataFrame, rules: Rules) -> tuple[pl.DataFrame, pl.Expr, list[str]]:
    """Return the responses scored by the rules' key, which rows are dropped, and what was done."""
    notes: list[str] = []
    if rules.key:
        responses = _rekeyed(responses, pl.DataFrame(rules.key, _KEY, orient="row"), notes)
    return responses, _dropped(responses, rules.drop_items, notes), notes


def _quiz(responses: pl.DataFrame) -> pl.Expr:
    known = "assessment" in responses.columns
    return (pl.col("assessment").fill_null("") if known else pl.lit("")).alias("quiz")


def _dropped(responses: pl.DataFrame, names: Sequence[str], notes: list[str]) -> pl.Expr:
    if not names:
        return pl.lit(False)
    in_quiz = pl.concat_str(_quiz(responses), "item", separator=":")
    items = responses.select(_quiz(responses), "item", in_quiz=in_quiz).unique()
    described = []
    for name in dict.fromkeys(names):
        found = items.filter((pl.col("item") == name) | (pl.col("in_quiz") == name)).height
        if not found:
            raise InputError(
                f'--drop-item "{name}" is not an item (the table has '
                f"{listing(items['item'].unique().sort(), 10)})."
            )
        described.append(name if found == 1 else f"{name} (in each of {found} quizzes)")
    notes.append(f"Dropped, and so worth no points: {listing(described, 20)}.")
    return pl.col("item").is_in(list(names)) | in_quiz.is_in(list(names))


def _rekeyed(responses: pl.DataFrame, key: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    if not present(responses, "answer"):
        raise InputError(
            '--key needs the answers that students gave, and the table has no "answer". Export '
            "them, and name the column with `respcli ingest --col answer=NAME`."
        )
    old = pl.col("score") if "score" in responses.columns else pl.lit(None, pl.Float64)
    given = responses.select(_quiz(responses), "item", given=comparable(pl.col("answer")), old=old)
    chosen = given.select("quiz", "item", "given").unique()
    accepted = (
        key.with_row_index("row")
        .join(chosen.drop_nulls().select("quiz", "item").unique(), on="item")
        .filter(pl.col("assessment").fill_null(pl.col("quiz")) == pl.col("quiz"))
        .with_columns(given=comparable(pl.col("key")))
        .sort("row", "quiz")
    )
    if unknown := sorted(set(range(key.height)) - set(accepted["row"])):
        raise InputError(
            f"--key names {listing(key['item'][unknown].unique().sort())}, for which the table "
            f"has no answers (its items are {listing(chosen['item'].unique().sort(), 10)})."
        )
    if not accepted["given"].is_in(chosen["given"].drop_nulls().implode()).any():
        answers = responses.filter(item=key["item"][0])["answer"].drop_nulls().unique().sort()
        raise InputError(
            f'no student gave any answer of --key. It has "{key["key"][0]}" for '
            f"{key['item'][0]}, where they gave {listing(answers)}. Write it as the table does."
        )
    place = pl.struct("quiz", "item")
    answer = pl.struct("quiz", "item", "given")
    keyed = place.is_in(accepted.select(place).to_series().implode())
    right = answer.is_in(accepted.select(answer).to_series().implode()).cast(pl.Float64)
    # Without its answer a response cannot be marked again, and keeps what it earned.
    scores = given.select(
        "item",
        "old",
        new=pl.when(keyed, pl.col("given").is_not_null()).then(right).otherwise("old"),
        again=keyed & pl.col("given").is_not_null(),
        kept=keyed & pl.col("given").is_null() & (pl.col("old") > 0),
    )
    changed = scores.filter(pl.col("new").ne_missing(pl.col("old")))["item"]
    notes.append(
        f"The key that was given changed {count(len(changed), 'score')}"
        + (f", on {listing(changed.unique().sort(), 20)}." if len(changed) else ".")
    )
    if kept := int(scores["kept"].sum()):
        notes.append(f"Credit was kept for {count(kept, 'response')} with no recorded answer.")
    unchosen = accepted.join(chosen, on=["quiz", "item", "given"], how="anti").sort("row")
    if unchosen.height:
        pairs = (f"“{text}” on {item}" for item, text in unchosen.select("item", "key").rows())
        notes.append(f"Nobody gave these accepted answers: {listing(pairs)}.")
    if "extra_points" in responses.columns:
        # A penalty was for a wrong answer: it stays for as long as the answer is still wrong.
        same = ~scores["again"] | (scores["new"] == scores["old"])
        responses = responses.with_columns(pl.when(same).then("extra_points"))
    if "key" in responses.columns:
        responses = responses.with_columns(pl.when(~scores["again"]).then("key"))
    return responses.with_columns(score=scores["new"])
