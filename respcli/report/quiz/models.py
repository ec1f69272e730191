"""The two mixed models: what they say in words, then as a plot and a table."""

import numpy as np
import polars as pl
from scipy.special import expit, logit

from respcli.report.blocks import Block, Bullets, Finding, Grid, Heading, Section, Text
from respcli.report.figure import Figure, interval_rows, ratio_axis, tooltip
from respcli.report.formats import interval, number, percent, ratio
from respcli.report.quiz.chance import (
    ALL_ITEMS,
    chance_figure,
    levels_of,
    predicted_chance,
    time_slope,
)
from respcli.report.quiz.fits import (
    LEVEL,
    LOG_TIME,
    ROD,
    Model,
    Term,
    coefficients,
    effect_size,
    has_slopes,
)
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
_JUMPING = {"medium": "Some jumping between items", "high": "Much jumping between items"}
#: The chance of success from which effects are illustrated.
_EXAMPLE = 0.7
#: A separated fit's interval is drawn only this far.
_RATIO_RANGE = (0.001, 1000)


def model_finding(model: Model) -> Finding:
    """Return the model's clear results in plain words."""
    clear = model.effects.filter(pl.col("direction") != 0)
    by_level = _about_time(model)
    subjects = list(by_level or [])
    for name, mean in clear.select("term", "mean").iter_rows():
        if by_level is None or not _is_time(model.term(name)):
            subjects.append(_in_words(model, name, mean))
    if not subjects:
        return Finding(_TITLES[model.family], "Nothing in the model makes a clear difference.")
    advice = "These go together, other things being equal; that does not show a cause."
    if len(subjects) > MAX_SENTENCES:
        advice += " The model's table has more."
    if fragile := {name for fit in model.variants.values() for name in changed(model, fit)}:
        labels = [model.label(name) for name in model.summary["term"] if name in fragile]
        advice += f" The verdict on {listing(labels, 3)} depends on the model used."
    return Finding(_TITLES[model.family], advice, subjects[:MAX_SENTENCES])


def _is_time(term: Term) -> bool:
    return term.kind == "slope" or term.variable == LOG_TIME


def _about_time(model: Model) -> list[tuple[str, str]] | None:
    """Return a sentence for each cognitive level at which time clearly matters; needs draws."""
    if model.draws is None or not model.is_plain or LOG_TIME not in model.summary["term"]:
        return None
    subjects = []
    for level in levels_of(model) if model.has_slopes else [ALL_ITEMS]:
        slope = time_slope(model, level)
        lower, upper = np.quantile(slope, [0.025, 0.975])
        if lower > 0 or upper < 0:
            subject = "Twice the time" + ("" if level == ALL_ITEMS else f" on {level} items")
            subjects.append((subject, _as_chance(np.log(2) * slope.mean(), "") + "."))
    return subjects


def _as_chance(log_odds: float, than: str) -> str:
    """Put a change in log odds in terms of a chance, which needs no statistics to read."""
    chance = expit(logit(_EXAMPLE) + log_odds)
    return (
        f"{'More' if log_odds > 0 else 'Fewer'} right answers{than}: a {percent(_EXAMPLE)} "
        f"chance becomes {percent(chance)}"
    )


def _in_words(model: Model, name: str, mean: float) -> tuple[str, str]:
    """Return whom or what a coefficient is about, and what it says."""
    term, subject, than = model.term(name), model.label(name), ""
    factor = float(np.exp(min(mean, 50)))
    if not (model.is_plain and model.has_ratios):
        return subject, f"Coefficient {number(mean)}; read it with the model's other terms."
    reference = model.references.get(term.variable)
    if term.kind == "slope":
        sign = f"A {'better' if mean > 0 else 'worse'} sign than on {reference} items."
        return f"A long time on {term.level} items", sign
    if term.variable == LEVEL:
        subject, than = f"{term.level} items", f" than on {reference} items"
    elif term.variable == ROD and reference == "low" and term.level in _JUMPING:
        subject, than = _JUMPING[term.level], " than in the order shown"
    elif reference:
        subject, than = f"{term.variable}: {term.level}", f" than with {reference}"
    if model.family == "score":
        return subject, f"{_as_chance(mean, than)} (a {effect_size(factor)} effect)."
    return subject, f"{percent(abs(factor - 1))} {'more' if mean > 0 else 'less'} time{than}."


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
    # Beside an interaction, the slope of time is that of the reference level alone.
    if has_slopes(other.frame) != model.has_slopes or (LEVEL in moved and model.has_slopes):
        moved.add(LOG_TIME)
    rows = coefficients(other.frame).filter(pl.col("term") != "Intercept")
    kept = [model.term(name).variable not in moved for name in rows["term"]]
    return rows.filter(pl.Series(kept, dtype=pl.Boolean))


def model_section(model: Model, responses: pl.DataFrame | None) -> Section:
    """Return a model's plot and table, its predictions, and how far its conclusions hold."""
    title = "Model of time" if model.family == "time" else "Model of success"
    if not model.has_ratios:
        return Section(f"{model.family}-model", title, [_table(model)])
    blocks: list[Block] = [
        Text(f"{_READING[model.family]} A result is clear when its 95% interval leaves out 1."),
    ]
    effects = model.effects
    if effects.height:
        blocks.append(_interval_figure(model, effects))
    if model.family == "score" and (curves := predicted_chance(model, responses)) is not None:
        blocks.append(chance_figure(model, curves))
    blocks.append(_table(model))
    if notes := model.info.get("notes"):
        blocks.append(Bullets(notes))
    return Section(f"{model.family}-model", title, [*blocks, *_sensitivity(model)])


def _interval_figure(model: Model, effects: pl.DataFrame) -> Figure:
    drawn = effects.head(MAX_DRAWN)
    limits = (pl.col(name).exp().clip(*_RATIO_RANGE) for name in ("lower", "upper"))
    rows = drawn.select(
        *limits,
        value=pl.col("mean").exp().clip(*_RATIO_RANGE),
        clear=pl.col("direction") != 0,
        label=pl.Series(map(model.label, drawn["term"])),
        shown=pl.Series(map(ratio, drawn["mean"].exp())),
        limits=pl.Series(_ratio_intervals(drawn)),
    ).with_row_index("row")
    name = _RATIOS[model.family]
    x = ratio_axis("value", name, *rows.select(pl.min("lower"), pl.max("upper")).row(0))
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


def _table(model: Model) -> Grid:
    directions = model.effects.select("term", "direction")
    rows = model.summary.join(directions, on="term", how="left", maintain_order="left")
    effects = rows.select(
        pl.when(pl.col("direction").is_not_null() & model.has_ratios).then(pl.all())
    )
    sizes = [
        ""
        if way is None or model.family == "time"
        else effect_size(odds) + ("" if way else ", unclear")
        for way, odds in zip(rows["direction"], rows["mean"].exp(), strict=True)
    ]
    formula = f": {model.info['formula']}" if "formula" in model.info else ""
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
        f"A Bayesian mixed model{formula}. Rows that begin with sd give the spread that the "
        "other terms leave unexplained.",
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
    lines += model.info.get("variant_notes", [])
    effects = model.effects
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
