"""How a quiz is to be marked: a corrected key, dropped items, and missing responses."""

import re
from collections.abc import Sequence

import polars as pl

from respcli.errors import InputError
from respcli.tables.answers import accepted, comparable
from respcli.tables.ids import as_ids
from respcli.tables.kinds.marks import Missing, Rules
from respcli.tables.responses import present
from respcli.wording import count, listing

_KEY = {"assessment": pl.String, "item": pl.String, "key": pl.String}
#: What may stand between several answers in one cell.
_BETWEEN = r"\s*[,;|/]\s*|\s+or\s+|\s+"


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
    answer = pl.col("answer")
    given = responses.select(
        "item", answer, assessment=_quiz(responses), given=comparable(answer), score=old
    )
    keys, unchosen = _placed(key, given.drop("score").unique().drop_nulls())

    def in_key(*names: str) -> pl.Expr:
        fields = pl.struct("assessment", "item", *names)
        return fields.is_in(keys.select(fields).to_series().implode())

    right, spellings = accepted(given, exact=in_key("answer"), alike=in_key("given"))
    # Without its answer a response cannot be marked again, and keeps what it earned.
    again = in_key() & answer.is_not_null()
    scores = given.select(
        "item",
        old="score",
        new=pl.when(again).then(right.cast(pl.Float64)).otherwise("score"),
        again=again,
        kept=in_key() & answer.is_null() & (pl.col("score") > 0),
    )
    changed = scores.filter(pl.col("new").ne_missing(pl.col("old")))["item"]
    notes.append(
        f"The key that was given changed {count(len(changed), 'score')}"
        + (f", on {listing(changed.unique().sort(), 20)}." if len(changed) else ".")
    )
    notes += spellings
    if kept := int(scores["kept"].sum()):
        notes.append(f"Credit was kept for {count(kept, 'response')} with no recorded answer.")
    if unchosen.height:
        pairs = (f"“{text}” on {item}" for item, text in unchosen["item", "answer"].rows())
        notes.append(f"Nobody gave these accepted answers: {listing(pairs)}.")
    if "extra_points" in responses.columns:
        # A penalty was for a wrong answer: it stays for as long as the answer is still wrong.
        same = ~scores["again"] | (scores["new"] == scores["old"])
        responses = responses.with_columns(pl.when(same).then("extra_points"))
    if "key" in responses.columns:
        responses = responses.with_columns(pl.when(~scores["again"]).then("key"))
    return responses.with_columns(score=scores["new"])


def _placed(key: pl.DataFrame, chosen: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the key's answers in each quiz that they apply to, and those that nobody gave.

    ``chosen`` holds the distinct answers to each item. A key that cannot be meant is refused.
    """
    keys = (
        key.rename({"assessment": "only", "key": "answer"})
        .with_row_index("row")
        .join(chosen.select("assessment", "item").unique(), on="item")
        .filter(pl.col("only").fill_null(pl.col("assessment")) == pl.col("assessment"))
        .with_columns(given=comparable(pl.col("answer")))
    )
    if unknown := sorted(set(range(key.height)) - set(keys["row"])):
        raise InputError(
            f"--key names {listing(key['item'][unknown].unique().sort())}, for which the table "
            f"has no answers (its items are {listing(chosen['item'].unique().sort(), 10)})."
        )
    hit = keys.join(chosen, on=["assessment", "item", "given"], how="semi")
    unchosen = keys.join(hit, on="row", how="anti").unique("row").sort("row")
    for item, text in unchosen["item", "answer"].rows():
        answers = chosen.filter(item=item)["given"]
        parts = pl.select(comparable(pl.lit(pl.Series(re.split(_BETWEEN, text))))).to_series()
        # Where students could tick several options, the cell is one answer.
        several = len(parts) > 1 and not answers.str.contains(_BETWEEN).any()
        if several and parts.is_in(answers.implode()).all():
            raise InputError(
                f'--key has "{text}" for {item}, which nobody gave. To accept each of these '
                "answers, give it a row of its own."
            )
    if not keys["given"].is_in(chosen["given"].implode()).any():
        answers = chosen.filter(item=key["item"][0])["answer"].unique().sort()
        raise InputError(
            f'no student gave any answer of --key. It has "{key["key"][0]}" for '
            f"{key['item'][0]}, where they gave {listing(answers)}. Write it as the table does."
        )
    return keys, unchosen
