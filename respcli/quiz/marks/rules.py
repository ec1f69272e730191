"""How a quiz is to be marked: a corrected key, items dropped or credited, missing responses."""

import re
from collections.abc import Sequence

import polars as pl

from respcli.errors import InputError, require_choice
from respcli.quiz.marks.roster import cells_of
from respcli.tables.answers import accepted, canonical, comparable
from respcli.tables.kinds.marks import Missing, Rules
from respcli.tables.responses import present
from respcli.wording import count, listing

_KEY = {"assessment": pl.String, "item": pl.String, "key": pl.String, "credit": pl.Float64}
#: What may stand between several answers in one cell.
_BETWEEN = r"\s*[,;|/]\s*|\s+or\s+|\s+"
_DONE = {"--drop-item": "Dropped, and so worth no points", "--full-credit": "Credited to everyone"}


def rules_of(key: pl.DataFrame | None, missing: Missing, **named: Sequence[str]) -> Rules:
    """Return the rules that the options of `marks` state."""
    require_choice("--missing", missing, Missing)
    lists = {option: list(map(str, names)) for option, names in named.items()}
    return Rules([] if key is None else _key_rows(key), missing=missing, **lists)


def _key_rows(key: pl.DataFrame) -> list[tuple[str | None, str, str, float]]:
    named = {each.name.strip().lower(): each for each in cells_of(key)}
    if not {"item", "key"} <= set(named) or key.is_empty():
        raise InputError(
            f'--key needs the columns "item" and "key", with a row for each accepted answer (it '
            f"has {listing(key.columns, 8)}, and {count(key.height, 'row')})."
        )
    rows = key.select(named.get(name, pl.lit(None, pl.String)).alias(name) for name in _KEY)
    rows = rows.filter(pl.any_horizontal(pl.all().is_not_null()))
    if rows["item"].has_nulls() or rows["key"].has_nulls():
        raise InputError(
            "--key has a row without an item or without an answer. Fill it in or take it out; "
            "--drop-item leaves an item out of the marks."
        )
    written = rows["credit"].fill_null("1")
    credit = written.str.replace(",", ".").str.replace(r"\s*%$", "e-2").cast(float, strict=False)
    if len(odd := written.filter(~credit.is_between(0, 1).fill_null(False))):
        raise InputError(f'--key has the credit "{odd[0]}". Give a share, such as 0.5 or 50%.')
    return rows.with_columns(credit).unique().sort(pl.all()).rows()


def regraded(
    responses: pl.DataFrame, rules: Rules
) -> tuple[pl.DataFrame, pl.Expr, pl.Expr, list[str]]:
    """Return the responses scored by the key, the rows dropped, those credited, and notes."""
    notes: list[str] = []
    if rules.key:
        responses = _rekeyed(responses, pl.DataFrame(rules.key, _KEY, orient="row"), notes)
    dropped = _named(responses, rules.drop_items, "--drop-item", notes)
    full_credit = _named(responses, rules.full_credit, "--full-credit", notes)
    if rules.full_credit and responses.select((dropped & full_credit).any()).item():
        raise InputError("--drop-item and --full-credit name the same item. Choose one for it.")
    return responses, dropped, full_credit, notes


def _quiz(responses: pl.DataFrame) -> pl.Expr:
    known = "assessment" in responses.columns
    return (pl.col("assessment").fill_null("") if known else pl.lit("")).alias("quiz")


def _named(responses: pl.DataFrame, names: Sequence[str], option: str, notes: list[str]) -> pl.Expr:
    """Return the rows of the items or pools that an option names, alone or as QUIZ:ITEM."""
    if not names:
        return pl.lit(False)
    ids = present(responses, "item", "pool")
    called = [*map(pl.col, ids), *(pl.format("{}:{}", _quiz(responses), each) for each in ids)]
    items = responses.select(present(responses, "assessment") + ids).unique()
    described = []
    for name in dict.fromkeys(names):
        rows = items.filter(pl.any_horizontal(each == name for each in called))
        if not (found := rows.with_columns(_quiz(responses))["quiz"].n_unique()):
            raise InputError(
                f'{option} "{name}" is not an item (the table has '
                f"{listing(items['item'].unique().sort(), 10)})."
            )
        described.append(name if found == 1 else f"{name} (in each of {found} quizzes)")
    notes.append(f"{_DONE[option]}: {', '.join(described)}.")
    return pl.any_horizontal(each.is_in(list(names)) for each in called).fill_null(False)


def _rekeyed(responses: pl.DataFrame, key: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    if not present(responses, "answer"):
        raise InputError(
            '--key needs the answers that students gave, and the table has no "answer". Export '
            "them, and name the column with `respcli ingest --col answer=NAME`."
        )
    old = pl.col("score") if "score" in responses.columns else pl.lit(None, pl.Float64)
    answer, item = pl.col("answer"), ["assessment", "item"]
    given = responses.select("item", answer, assessment=_quiz(responses), score=old)
    keys = _placed(key, given.drop_nulls("answer").select(item).unique())
    # Whether the order within an answer counts is judged from the key and the answers together.
    both = canonical(pl.concat([given, keys.select(*item, answer)], how="diagonal"))
    given = given.with_columns(answer=both[: given.height]).with_columns(given=comparable(answer))
    keys = keys.with_columns(answer=both[given.height :]).with_columns(given=comparable(answer))
    unchosen = _unchosen(keys, given.drop("score").unique().drop_nulls())

    # The key's credit for the answer as written, for one like it, and at most for the item.
    for name, on in (("exact", ["answer"]), ("alike", ["given"]), ("top", [])):
        best = keys.group_by(*item, *on).agg(pl.col("credit").max().alias(name))
        given = given.join(best, [*item, *on], "left", maintain_order="left")
    exact, alike, keyed = (pl.col(name).is_not_null() for name in ("exact", "alike", "top"))
    right, spellings = accepted(given, exact, alike)
    # A key that names a right answer replaces the old one. Partial credit stays, and so does the
    # credit of a response without its answer, which cannot be marked again.
    score, again = pl.col("score"), keyed & answer.is_not_null()
    replaced = (pl.col("top") == 1) & ~score.is_between(0, 1 - 1e-9, "none")
    credit = pl.when(right).then(pl.coalesce("exact", "alike"))
    scores = given.select(
        "item",
        old=score,
        new=credit.when(again, replaced | score.is_null()).then(0.0).otherwise(score),
        again=again,
        kept=keyed & ~again & (score > 0),
    )
    changed = scores.filter(pl.col("new").ne_missing(pl.col("old")))["item"]
    notes.append(
        f"The key that was given changed {count(len(changed), 'score')}"
        + (f", on {', '.join(changed.unique().sort())}." if len(changed) else ".")
    )
    notes += spellings
    if kept := int(scores["kept"].sum()):
        notes.append(f"Credit was kept for {count(kept, 'response')} with no recorded answer.")
    if unchosen.height:
        pairs = (f"“{text}” on {item}" for item, text in unchosen["item", "answer"].rows())
        notes.append(f"Nobody gave these accepted answers: {', '.join(pairs)}.")
    if "extra_points" in responses.columns:
        # A penalty was for a wrong answer: it stays for as long as the answer is still wrong.
        same = ~scores["again"] | (scores["new"] == scores["old"])
        responses = responses.with_columns(pl.when(same).then("extra_points"))
    if "key" in responses.columns:
        responses = responses.with_columns(pl.when(~scores["again"]).then("key"))
    return responses.with_columns(score=scores["new"])


def _placed(key: pl.DataFrame, answered: pl.DataFrame) -> pl.DataFrame:
    """Return the key's answers in each quiz that they apply to, among the ``answered`` items."""
    keys = (
        key.rename({"assessment": "only", "key": "answer"})
        .with_row_index("row")
        .join(answered, on="item")
        .filter(pl.col("only").fill_null(pl.col("assessment")) == pl.col("assessment"))
    )
    unknown = key["item"][sorted(set(range(key.height)) - set(keys["row"]))].unique().sort()
    if len(unknown):
        items = answered["item"].unique().sort()
        variants = items.filter(items.str.starts_with(f"{unknown[0]}-"))
        raise InputError(
            f"--key names {listing(unknown)}, for which the table has no answers (it has "
            f"{listing(variants if len(variants) else items, 10)}). Give a random question's key "
            "for each variant."
        )
    return keys.sort("row", "assessment")


def _unchosen(keys: pl.DataFrame, chosen: pl.DataFrame) -> pl.DataFrame:
    """Return the key's answers that nobody gave, and refuse a key that cannot be meant.

    ``chosen`` holds the distinct answers to each item.
    """
    twice = keys.filter(pl.col("credit").n_unique().over("assessment", "item", "answer") > 1)
    for item, text in twice["item", "answer"].rows():
        raise InputError(f'--key gives "{text}" on {item} two credits. Keep one of its rows.')
    hit = keys.join(chosen, on=["assessment", "item", "given"], how="semi")
    unchosen = keys.join(hit, on="row", how="anti").unique("row").sort("row")
    none_given = not keys["given"].is_in(chosen["given"].implode()).any()
    for item, text in unchosen["item", "answer"].rows():
        answers, written = chosen.filter(item=item)["given", "answer"].unique()
        parts = pl.select(comparable(pl.lit(pl.Series(re.split(_BETWEEN, text))))).to_series()
        # Where students could tick several options, the cell is one answer.
        several = len(parts) > 1 and not answers.str.contains(_BETWEEN).any()
        if none_given or (several and parts.is_in(answers.implode()).all()):
            raise InputError(
                f'--key has "{text}" for {item}, where students gave {listing(written.sort())}. '
                "Write it as the table does, and give each accepted answer a row of its own."
            )
    return unchosen
