"""The items: what was found in them, their figures, and the tables of items and options."""

import polars as pl

from respcli.quiz.marks.keys import MIN_RESPONSES, UNDECIDED, too_few_for_keys
from respcli.report.blocks import Block, Cell, Finding, Grid, Heading, Ref, Section, refs
from respcli.report.formats import duration, interval, number, percent, points, whole
from respcli.report.quiz import item_figures
from respcli.report.quiz.findings import KEY_CHECK, LEVEL_CHECK, Found, item_remarks
from respcli.report.quiz.summary import ITEM, Quiz, items_linked
from respcli.wording import count

#: Subjects named in one finding.
MAX_SUBJECTS = 6
#: Answers listed for an item, and their characters; free text has as many as there are students.
MAX_OPTIONS, MAX_ANSWER = 8, 80
NO_ANSWER = "(no answer)"


def item_cards(quiz: Quiz, found: Found) -> list[Finding]:
    """Return a card for each check that picked items, then what was and was not ruled out."""
    cards = []
    for check, sentences in found.items():
        subjects: list[tuple[Cell, Cell]] = [
            (Ref(ITEM, item), sentences[item]) for item in list(sentences)[:MAX_SUBJECTS]
        ]
        if more := list(sentences)[MAX_SUBJECTS:]:
            subjects.append((f"{len(more):,} more", refs(ITEM, more)))
        if subjects:
            cards.append(Finding(check.title, check.advice, subjects, check.urgent))
    judged = quiz.items.filter(pl.max_horizontal("n", "n_times") >= MIN_RESPONSES)
    if judged.is_empty():
        advice = (
            f"An item needs {MIN_RESPONSES} scores or times to be judged, so this class is too "
            "small to tell whether a key is wrong."
        )
        return [*cards, Finding("Too few responses to judge the items", advice)]
    doubt = _unchecked_keys(quiz) if KEY_CHECK in found else []
    peers = judged.drop_nulls("level").filter(pl.len().over("level") >= 3)
    untested = [KEY_CHECK] * len(doubt) + [LEVEL_CHECK] * peers.is_empty()
    clear = [check.remark for check, each in found.items() if not each and check not in untested]
    if clear:
        advice = f"No item is {', or '.join(clear)}."
        if thin := quiz.items.height - judged.height:
            advice += f" Not judged, with under {MIN_RESPONSES} responses: {count(thin, 'item')}."
        doubt.append(Finding("Checked and not found", advice))
    return cards + doubt


def _unchecked_keys(quiz: Quiz) -> list[Finding]:
    """Return a card if the data cannot vouch for every key."""
    items = quiz.items.filter(~pl.col("dropped")).drop_nulls("key_check")
    undecided = items.filter(key_check=UNDECIDED).height
    usual = items.select(pl.col("n").median()).item()
    hint = "" if quiz.has("answer") else " Export the answers chosen, to see what rivals a key."
    extent = f"For {undecided:,} of {count(items.height, 'item')} the results could go either way. "
    if too_few_for_keys(items):
        advice = (
            f"With about {usual:.0f} responses an item, a wrong key often goes unnoticed. "
            f"{extent * bool(undecided)}Read the keys yourself, the hardest items' first.{hint}"
        )
        return [Finding("The class is too small to tell whether every key is right", advice)]
    advice = f"{extent}Their records say so; that is no sign of a fault.{hint}"
    return [Finding("Not every key could be confirmed", advice)] if undecided else []


def items_section(quiz: Quiz, found: Found) -> Section:
    """Return the items' figures and tables. Among many items, those with remarks come first."""
    items = quiz.items.with_columns(item_remarks(quiz, found))
    notable = items.filter(pl.col("remarks") != "")["item"].to_list()
    if items.height > item_figures.FEW_ITEMS:
        items = items.sort(pl.col("remarks") == "", maintain_order=True)
    blocks: list[Block] = []
    if items.drop_nulls(["easiness", "median_time"]).height:
        blocks.append(item_figures.easiness_against_time(quiz, notable))
    elif quiz.has("credit"):
        blocks.append(item_figures.easiness_alone(quiz))
    if quiz.has("time"):
        blocks.append(item_figures.time_distributions(quiz))
    worth = items["max_score"] if (items["max_score"] != 1).any() else [None] * items.height
    halves = zip(items["time_q25"], items["time_q75"], strict=True)
    blocks.append(
        Grid.of(
            [
                ("Item", "l", items_linked(items["item"])),
                ("Level", "l", items["level"].fill_null("").to_list()),
                ("Points", "r", [*map(points, worth)]),
                ("Students", "r", [*map(whole, items["shown"])]),
                ("Easiness", "r", [*map(percent, items["easiness"])]),
                ("Item-rest correlation", "r", [*map(number, items["item_rest"])]),
                ("Median time", "r", [*map(duration, items["median_time"])]),
                ("Middle half of times", "r", [interval(*map(duration, ends)) for ends in halves]),
                ("Remarks", "w", items["remarks"].to_list()),
            ],
            "Easiness is the share of the item's credit that students earned. The item-rest "
            "correlation is that of its score with the mark on the other items: above 0, stronger "
            "students do better on it."
            if quiz.has("credit")
            else None,
        )
    )
    return Section("items", "Items", [*blocks, *_options(quiz)])


def listed_options(quiz: Quiz) -> pl.DataFrame:
    """Return each item's commonest answers, and its credited ones, under the item's label.

    An item whose answers all differ, such as an essay, has none.
    """
    given = pl.col("answer").is_not_null()
    options = quiz.analysis.options.filter((given & (pl.col("n") > 1)).any().over("question"))
    rank = pl.col("n").rank("ordinal", descending=True)
    credited = (pl.col("credit") > 0).fill_null(False)
    listed = (rank.over("question") <= MAX_OPTIONS) | credited & (
        rank.over("question", credited) == 1
    )
    return options.filter(listed).with_columns(
        item=pl.lit(quiz.items["item"]).gather("question"),
        answer=shortened(pl.col("answer")).fill_null(NO_ANSWER),
    )


def shortened(answer: pl.Expr) -> pl.Expr:
    """Return the start of each answer."""
    long = answer.str.len_chars() > MAX_ANSWER
    return pl.when(long).then(answer.str.head(MAX_ANSWER - 1) + "…").otherwise(answer)


def _options(quiz: Quiz) -> list[Block]:
    options = listed_options(quiz)
    if options.is_empty():
        return []
    table = Grid.of(
        [
            ("Item", "l", items_linked(options["item"])),
            ("Answer", "l", options["answer"].to_list()),
            ("Credit", "r", [percent(credit or None) for credit in options["credit"]]),
            ("Students", "r", [*map(whole, options["n"])]),
            ("Share", "r", [*map(percent, options["share"])]),
            ("Their average mark", "r", [*map(percent, options["mean_mark"])]),
        ],
        f"Up to {MAX_OPTIONS} of each item's commonest answers are listed. A wrong option works "
        "when some choose it, and they have lower marks than those who earn the credit.",
        shown=12,
    )
    return [Heading("Answers chosen"), table]
