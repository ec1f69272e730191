"""The two mixed models: what they say in words, then as a plot and a table."""

import numpy as np
import polars as pl

from respcli.report.blocks import Block, Bullets, Finding, Grid, Heading, Section, Text
from respcli.report.figure import Figure, interval_rows, quantity, tooltip
from respcli.report.formats import interval, number, percent, ratio
from respcli.report.quiz.chance import (
    ALL_ITEMS,
    chance_figure,
    levels_of,
    predicted_chance,
    time_slope,
)
from respcli.report.quiz.fits import LEVEL, LOG_TIME, Model, Term, coefficients, effect_size
from respcli.tables.table import Table
from respcli.wording import listing

MAX_DRAWN, MAX_SENTENCES = 40, 8
_TITLES = {"time": "What goes with longer times", "score": "What goes with right answers"}
_RATIOS = {"time": "Time ratio", "score": "Odds ratio"}
_VERDICTS = {
    "time": {1: "longer", -1: "shorter", 0: "unclear"},
    "score": {1: "higher", -1: "lower", 0: "unclear"},
}
_READING = {
    "time": "A time ratio of 1.5 means half as long again, other things being equal.",
    "score": "An odds ratio above 1 means a better chance of a right answer, other things being "
    "equal; from 1.5, 3.5 and 9 (or their reciprocals) an effect is small, medium and large.",
}
_TICKS = (0.001, 0.01, 0.03, 0.1, 0.2, 0.33, 0.5, 0.67, 1, 1.5, 2, 3, 5, 10, 30, 100, 1000)


def model_finding(model: Model) -> Finding:
    """Return the model's clear results in plain words."""
    clear = model.coefficients.filter(pl.col("direction") != 0, pl.col("term") != "Intercept")
    subjects = _about_time(model)
    for name, mean in clear.select("term", "mean").iter_rows():
        term = model.term(name)
        if not (subjects and model.draws is not None and _is_time(term)):
            subjects.append((model.label(name), _in_words(model, term, mean)))
    if not subjects:
        return Finding(_TITLES[model.family], "Nothing in the model makes a clear difference.")
    advice = "These are associations, with the model's other terms held equal; they show no cause."
    if len(subjects) > MAX_SENTENCES:
        advice += " The model's table has more."
    if fragile := {name for fit in model.variants.values() for name in changed(model, fit)}:
        labels = [model.label(name) for name in model.summary["term"] if name in fragile]
        advice += f" Another reasonable model concludes otherwise about: {listing(labels, 3)}."
    return Finding(_TITLES[model.family], advice, subjects[:MAX_SENTENCES])


def _is_time(term: Term) -> bool:
    return term.kind == "slope" or term.variable == LOG_TIME


def _about_time(model: Model) -> list[tuple[str, str]]:
    """Return a sentence for each cognitive level at which time clearly matters; needs draws."""
    if model.draws is None or not model.is_plain or LOG_TIME not in model.summary["term"]:
        return []
    subjects = []
    for level in levels_of(model) if model.has_slopes else [ALL_ITEMS]:
        slope = time_slope(model, level)
        lower, upper = np.quantile(slope, [0.025, 0.975])
        if lower > 0 or upper < 0:
            subjects.append(
                (
                    "Time spent" + ("" if level == ALL_ITEMS else f", {level} items"),
                    f"Longer goes with {'more' if lower > 0 else 'fewer'} right answers: twice "
                    f"the time, {ratio(2 ** slope.mean())} times the odds.",
                )
            )
    return subjects


def _in_words(model: Model, term: Term, mean: float) -> str:
    factor = float(np.exp(min(mean, 50)))
    if not model.is_plain:
        return f"Coefficient {number(mean)}; read it together with the model's other terms."
    if model.family == "time":
        if factor >= 2:
            return f"{ratio(factor)} times as long on an item."
        return f"{percent(abs(factor - 1))} {'more' if mean > 0 else 'less'} time on an item."
    size = f"(odds ratio {ratio(factor)}, a {effect_size(factor)} effect)"
    if term.kind == "slope":
        return f"Extra time helps {'more' if mean > 0 else 'less'} {size}."
    when = " at a typical time" if term.variable == LEVEL and model.has_slopes else ""
    return f"{'More' if mean > 0 else 'Fewer'} right answers{when} {size}."


def changed(model: Model, other: Table) -> dict[str, tuple[int, int]]:
    """Return the coefficients whose direction differs in another fit, with both directions."""
    both = model.coefficients.join(_comparable(model, other), on="term", maintain_order="left")
    differing = both.filter(pl.col("direction") != pl.col("direction_right"))
    return {
        name: (own, theirs)
        for name, own, theirs in differing.select("term", "direction", "direction_right").rows()
    }


def _comparable(model: Model, other: Table) -> pl.DataFrame:
    """Return another fit's coefficients, but for those that have another reference there."""
    theirs = other.info.get("references", {})
    moved = {name for name, level in model.references.items() if theirs.get(name) != level}
    if LEVEL in moved and model.has_slopes:
        moved.add(LOG_TIME)
    rows = coefficients(other.frame).filter(pl.col("term") != "Intercept")
    kept = [model.term(name).variable not in moved for name in rows["term"]]
    return rows.filter(pl.Series(kept, dtype=pl.Boolean))


def model_section(model: Model, responses: pl.DataFrame | None) -> Section:
    """Return a model's plot and table, its predictions, and how far its conclusions hold."""
    outcome = "the logarithm of time" if model.family == "time" else "the odds of a right answer"
    formula = f": {model.info['formula']}" if "formula" in model.info else ""
    blocks: list[Block] = [
        Text(f"{_READING[model.family]} A result is clear when its 95% interval leaves out 1."),
    ]
    effects = model.coefficients.filter(pl.col("term") != "Intercept")
    if effects.height:
        blocks.append(_interval_figure(model, effects))
    if model.family == "score" and (curves := predicted_chance(model, responses)) is not None:
        blocks.append(chance_figure(model, curves))
    blocks.append(_table(model, f"A Bayesian mixed model of {outcome}{formula}."))
    if notes := model.info.get("notes"):
        blocks.append(Bullets(notes))
    title = "Model of time" if model.family == "time" else "Model of success"
    return Section(f"{model.family}-model", title, [*blocks, *_sensitivity(model)])


def _interval_figure(model: Model, effects: pl.DataFrame) -> Figure:
    drawn = effects.head(MAX_DRAWN)
    limits = (pl.col(name).exp().clip(_TICKS[0], _TICKS[-1]) for name in ("lower", "upper"))
    rows = drawn.select(
        *limits,
        value=pl.col("mean").exp().clip(_TICKS[0], _TICKS[-1]),
        clear=pl.col("direction") != 0,
        label=pl.Series(map(model.label, drawn["term"])),
        shown=pl.Series(map(ratio, drawn["mean"].exp())),
        limits=pl.Series(_ratio_intervals(drawn)),
    ).with_row_index("row")
    low = round(min(rows["lower"].to_numpy().min(), 0.7) / 1.1, 5)
    high = round(max(rows["upper"].to_numpy().max(), 1.4) * 1.1, 3)
    name = _RATIOS[model.family]
    scale = {"type": "log", "domain": [low, high], "nice": False}
    ticks = [tick for tick in _TICKS if low <= tick <= high]
    x = quantity("value", name, scale, values=ticks, labelExpr="'' + datum.value")
    hover = tooltip(label="Term", shown=name, limits="95% interval")
    return Figure(
        f"{model.family}-model-effects",
        _TITLES[model.family],
        "Lines are 95% intervals. Filled blue points are clear results; hollow grey ones could "
        "lie on either side of 1."
        + (f" The first {MAX_DRAWN} terms are drawn." if effects.height > MAX_DRAWN else ""),
        interval_rows(x, rows.height, 1, hover),
        {"estimates": rows},
    )


def _ratio_intervals(rows: pl.DataFrame) -> list[str]:
    limits = zip(rows["lower"].exp(), rows["upper"].exp(), strict=True)
    return [interval(ratio(lower), ratio(upper)) for lower, upper in limits]


def _table(model: Model, note: str) -> Grid:
    directions = model.coefficients.filter(pl.col("term") != "Intercept").select(
        "term", "direction"
    )
    rows = model.summary.join(directions, on="term", how="left", maintain_order="left")
    effects = rows.select(pl.when(pl.col("direction").is_not_null()).then(pl.all()))
    sizes = [
        "" if way is None or model.family == "time" else effect_size(odds) if way else "unclear"
        for way, odds in zip(rows["direction"], rows["mean"].exp(), strict=True)
    ]
    limits = zip(rows["lower"], rows["upper"], strict=True)
    return Grid.of(
        [
            ("Term", "l", rows["term"].to_list()),
            ("Estimate", "r", [*map(number, rows["mean"])]),
            ("95% interval", "r", [interval(number(low), number(high)) for low, high in limits]),
            (_RATIOS[model.family], "r", [*map(ratio, effects["mean"].exp())]),
            ("Its interval", "r", _ratio_intervals(effects)),
            ("Size", "l", sizes),
        ],
        f"{note} Rows that begin with sd give the spread that the other terms leave unexplained.",
    )


def _sensitivity(model: Model) -> list[Block]:
    """Return which conclusions change in the other fits, and those fits side by side."""
    verdicts, lines = _VERDICTS[model.family], []
    for label, fit in model.variants.items():
        about = f"{label} ({fit.info['about']})" if "about" in fit.info else label
        changes = [
            f"{model.label(name)} goes from {verdicts[own]} to {verdicts[theirs]}"
            for name, (own, theirs) in changed(model, fit).items()
        ]
        lines.append(f"{about}: {'; '.join(changes[:MAX_DRAWN]) or 'no conclusion changes'}.")
    lines += model.info.get("variants_skipped", [])
    effects = model.coefficients.filter(pl.col("term") != "Intercept")
    if not lines or effects.is_empty():
        return []

    def cells(rows: pl.DataFrame) -> list[str]:
        shown = {
            name: f"{ratio(factor)} {verdicts[way]}"
            for name, factor, way in rows.select("term", pl.col("mean").exp(), "direction").rows()
        }
        return [shown.get(name, "") for name in effects["term"]]

    blocks: list[Block] = [Heading("Do these conclusions hold?"), Bullets(lines)]
    if model.variants:
        columns = [
            (_RATIOS[model.family], "l", [*map(model.label, effects["term"])]),
            ("This model", "l", cells(effects)),
            *(
                (label, "l", cells(_comparable(model, fit)))
                for label, fit in model.variants.items()
            ),
        ]
        blocks.append(Grid.of(columns))
    return blocks
