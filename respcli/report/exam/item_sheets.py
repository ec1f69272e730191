"""The evidence on one item."""

import polars as pl

from respcli.report.blocks import Block, Bullets, Ref, Sheet, Text, Tiles
from respcli.report.exam import figures, words
from respcli.report.exam.answer_figures import over_time
from respcli.report.exam.candidate_sheets import OPEN
from respcli.report.exam.results import GROUP, Exam, Row
from respcli.report.formats import number, percent, probability, whole
from respcli.wording import count

_EXPLANATIONS = (
    "The item, its key, its position or its display has changed.",
    "The topic is now taught better or differently, or has been in the news.",
    "Chance. Retiring an item costs little, so when in doubt, replace it.",
)
#: Points in all the items' residual plots together, and the range for one plot.
_ITEM_POINTS, _FEWEST, _MOST = 50_000, 150, 2_000
#: For each trend: the column of its responses, its axis, and what it shows.
_TRENDS = {
    "right": (
        "scored",
        "Right",
        "The solid line is the share of right answers. The dashed line is what the item's usual "
        "difficulty and these candidates' abilities predict.",
    ),
    "quick": (
        "timed",
        "Quick",
        "The solid line is the share of quick answers that are not wrong; a borderline one counts "
        "in part. The dashed line is the item's usual share.",
    ),
}


def item_sheets(exam: Exam, anchors: dict[str, str]) -> list[Sheet]:
    """Return a sheet for each item that has an anchor, in the order of the anchors."""
    wanted = pl.col("item").is_in(list(anchors))
    chosen = exam.items.filter(wanted).join(exam.leak_shares, on="item", how="left")
    items = {row["item"]: row for row in chosen.to_dicts()}
    early, late = (
        sample.filter(wanted).drop_nulls("time").partition_by("item", as_dict=True)
        for sample in (exam.early.clear() if exam.own_baseline else exam.early, exam.late)
    )
    most = min(max(_ITEM_POINTS // max(len(anchors), 1), _FEWEST), _MOST)
    sheets = []
    for place, (name, anchor) in enumerate(anchors.items()):
        item = items[name]
        blocks = [*_facts(exam, item), *_in_leak(exam, item), *_trends(exam, item, anchor)]
        samples = {"Baseline": early.get((name,)), "Examined": late.get((name,))}
        timed = {label: rows for label, rows in samples.items() if rows is not None}
        if _rests_on_answers(exam, item):
            timed = {}
        if timed:
            blocks.append(figures.early_against_late(timed, name, anchor))
        if "Examined" in timed and (rows := timed["Examined"].drop_nulls("residual")).height:
            blocks.append(figures.item_residuals(rows, anchor, exam.threshold, most))
        if item["flagged"]:
            blocks.append(Bullets(_EXPLANATIONS, "Other explanations to rule out"))
        label = words.label(item).capitalize()
        sheets.append(Sheet(anchor, f"Item {name}", label, blocks, place < OPEN))
    return sheets


def _rests_on_answers(exam: Exam, item: Row) -> bool:
    """Whether the flag comes from a leak that was found by its answers, and not by its times."""
    kind = exam.leaks.get(item["leak"], {}).get("kind", "hurried")
    return item["flagged"] and words.item_basis(exam, item) == "leak_p" and kind != "hurried"


def _facts(exam: Exam, item: Row) -> list[Block]:
    def against(baseline: str) -> str:
        return f" (baseline {baseline})" if baseline else ""

    tiles = [
        (probability(item["p_value"]), "p-value, all tests together"),
        (probability(item["q_value"]), "q-value"),
    ]
    if item["n"] and not _rests_on_answers(exam, item):
        fast = f"of {count(item['n'], 'timed response')} fast"
        right = "of the fast ones right" + against(percent(item["baseline_fast_accuracy"]))
        tiles += [
            (
                percent(item["n_fast"] / item["n"], 1),
                fast + against(percent(item["baseline_rate"], 1)),
            ),
            (percent(item["fast_accuracy"]), right),
        ]
    tiles.append((number(item["difficulty_drift"]), "drift in difficulty (below 0 is easier)"))
    blocks: list[Block] = [Text(words.item_standing(exam, item)), Tiles(tiles)]
    tests = [
        f"“{title}”, {words.equals(item[name])}"
        for name, (title, _) in words.ITEM_TESTS.items()
        if item[name] is not None
    ]
    if tests and item["tested"]:
        window = " They and the numbers above cover any history too."
        periods = bool(exam.flag_info.get("periods"))
        blocks.append(Text(f"The tests: {'; '.join(tests)}.{window * periods}"))
    return blocks


def _in_leak(exam: Exam, item: Row) -> list[Block]:
    if not (name := words.leak_name(exam, item["leak"])):
        return []
    said = ""
    if item["members"]:
        option = f", {item['leak_answer']}" if item["leak_answer"] else ""
        answer = "the right answer" if item["leak_right"] else "one wrong answer"
        others = f", against {percent(item['others'])} of the other candidates"
        said = (
            f" Of {count(item['members'], 'listed member')} with a score on it, "
            f"{whole(item['members_gave'])} gave {answer}{option}"
            f"{others * (item['others'] is not None)}."
        )
        if exam.leaks[item["leak"]]["kind"] == "hurried":
            said += f" Of those members' responses, {whole(item['members_fast'])} were fast."
    return [Text(["This item is counted in ", Ref(GROUP, name), f".{said}"])]


def _trends(exam: Exam, item: Row, anchor: str) -> list[Block]:
    periods = [*map(words.period_name, exam.flag_info.get("periods", ()))]
    since = None if item["since"] is None else words.period_name(item["since"])
    blocks: list[Block] = []
    for name, (total, axis, caption) in _TRENDS.items():
        responses = item.get(f"trend_{total}")
        if not periods or not any(responses or ()):
            continue
        if name == "quick" and _rests_on_answers(exam, item):
            continue
        counts = {"seen": item[f"trend_{name}"], "expected": item[f"trend_{name}_expected"]}
        trend = pl.DataFrame({"period": periods, "responses": responses, **counts}).with_columns(
            pl.col(*counts) / pl.col("responses"), since=pl.col("period").eq_missing(since)
        )
        caption += " The upright line is the estimated start of the change." * bool(since)
        title = f"{axis} answers to item {item['item']} over time"
        blocks.append(over_time(trend, axis, f"{anchor}-{name}-over-time", title, caption))
    return blocks
