"""The two mixed models: what they say in words, then as a plot and a table."""

from collections.abc import Sequence
from math import ceil, exp, log10

import polars as pl

from respcli.report.blocks import Block, Bullets, Finding, Grid, Heading, Section, Text
from respcli.report.figure import Figure, interval_rows, ratio_axis, tooltip
from respcli.report.formats import duration, interval, number, percent, ratio, significant
from respcli.report.labels import short_names
from respcli.report.quiz.chance import Chances, chance_figure
from respcli.report.quiz.effects import Effect, changed, effect_size, effects_of
from respcli.report.quiz.fits import LEVEL, LOG_TIME, Model, Term
from respcli.wording import count, listing

MAX_DRAWN, MAX_SENTENCES = 40, 8
_TITLES = {"time": "What goes with longer times", "score": "What goes with success"}
_RATIOS = {"time": "Time ratio", "score": "Odds ratio"}
_VERDICTS = {
    "time": {1: "longer", -1: "shorter", 0: "unclear"},
    "score": {1: "higher", -1: "lower", 0: "unclear"},
}
_READING = {
    "time": "A time ratio of 1.5 means half as long again, other things being equal.",
    "score": "An odds ratio above 1 means a better chance, other things being equal; from 1.5, "
    "3.5 and 9 (or their reciprocals) an effect is small, medium and large.",
}
#: A separated fit's interval is drawn only this far.
_RATIO_RANGE = (0.001, 1000)


def _factor(change: float) -> float:
    return exp(min(change, 50))


def _ratio(effect: Effect, change: float) -> str:
    """Return an effect's ratio or a limit of it; a clear one gets the digits to differ from 1."""
    if effect.direction and abs(change) < 0.005:
        return number(exp(change), min(ceil(-log10(abs(change))), 9))
    return ratio(_factor(change))


def model_finding(model: Model) -> Finding:
    """Return the model's clear results in plain words, under the names that its plot has."""
    effects, chances = effects_of(model), Chances.of(model)
    if sum(effect.within for effect in effects) == len(model.levels) > 0:
        # Each level's own slope says more than its difference from the reference.
        effects = [effect for effect in effects if effect.within or effect.term.kind != "slope"]
    subjects = [(each.label, _in_words(model, chances, each)) for each in effects if each.direction]
    if not subjects:
        advice = "No difference is clear in these data, which does not show that there is none."
        return Finding(_TITLES[model.family], advice)
    advice = "These go together, other things being equal; that does not show a cause."
    if chances:
        advice += " Chances are those of a typical student on a typical item."
    if not any(term.kind in ("intercept", "level") for term in model.names):
        advice += " The formula has no intercept, so these may only stand in for the overall level."
    if len(subjects) > MAX_SENTENCES:
        advice += " The model's table has more."
    turned = {label for other in model.variants.values() for label in changed(model, other)}
    if fragile := [f"“{effect.label}”" for effect in effects if effect.label in turned]:
        advice += f" The verdict on {listing(fragile, 3)} depends on the model used."
    return Finding(_TITLES[model.family], advice, subjects[:MAX_SENTENCES])


def _in_words(model: Model, chances: Chances | None, effect: Effect) -> str:
    factor = _factor(effect.mean)
    if not model.has_ratios:
        return f"A change of {significant(effect.mean)} in the outcome."
    stated = f"{_RATIOS[model.family].lower()} {_ratio(effect, effect.mean)}"
    if not model.is_plain:
        return f"{stated.capitalize()}; read it with the model's other terms."
    if model.family == "time":
        size = percent(abs(factor - 1)) if abs(factor - 1) >= 0.01 else "Under 1%"
        return f"{size} {'more' if factor > 1 else 'less'} time ({stated})."
    if effect.term.kind == "slope" and not effect.within:
        return (
            f"A long time is a {'better' if factor > 1 else 'worse'} sign on the first ({stated})."
        )
    stated += f", a {effect_size(factor)} effect"
    said = _as_chance(chances, effect) or ("Better odds" if factor > 1 else "Worse odds")
    return f"{said} ({stated})."


def _as_chance(chances: Chances | None, effect: Effect) -> str:
    """Put an effect in terms of two chances on the plot, which need no statistics to read."""
    if chances is None:
        return ""
    model, term, seconds = chances.model, effect.term, chances.usual_seconds
    level = term.level if effect.within else chances.levels[0]
    where = f" at {duration(seconds)}" if model.has_time else ""
    on = f" on {level} items" if model.levels and not effect.within else ""
    if effect.within or term.variable == LOG_TIME:
        seconds = chances.doubled_from(level)
        after = chances.at(level, 2 * seconds)
        where = f"{on} at {duration(2 * seconds)}"
    elif term.variable == LEVEL:
        after = chances.at(term.level, seconds)
    else:
        reference = Term("level", term.variable, model.references.get(term.variable, ""))
        change = effect.step * (model.values(term) - model.values(reference))
        after, where = chances.at(level, seconds, change), on + where
    before = percent(chances.at(level, seconds))
    if before == percent(after):
        return ""
    then = f" at {duration(seconds)}" if effect.within or term.variable == LOG_TIME else ""
    return f"The chance of {model.success}{where} is {percent(after)}, against {before}{then}"


def model_section(model: Model) -> Section:
    """Return a model's plot and tables, its predictions, and how far its conclusions hold."""
    title = "Model of time" if model.family == "time" else "Model of success"
    effects = effects_of(model) if model.has_ratios else []
    blocks: list[Block] = [Text(model.reading)] if model.family == "score" else []
    if effects:
        reading = f"{_READING[model.family]} A result is clear when its 95% interval leaves out 1."
        blocks += [Text(reading), _interval_figure(model, effects), _effects_table(model, effects)]
    if model.has_time and (chances := Chances.of(model)):
        blocks.append(chance_figure(chances))
    blocks += [*_sensitivity(model, effects), Heading("The model as fitted"), _coefficients(model)]
    if notes := model.info.get("notes"):
        blocks.append(Bullets(notes))
    return Section(f"{model.family}-model", title, blocks)


def _limits(effect: Effect) -> str:
    return interval(_ratio(effect, effect.lower), _ratio(effect, effect.upper))


def _interval_figure(model: Model, effects: Sequence[Effect]) -> Figure:
    drawn = effects[:MAX_DRAWN]
    short = short_names((effect.label for effect in drawn), 54)
    rows = pl.DataFrame(
        {
            "value": _factor(effect.mean),
            "lower": _factor(effect.lower),
            "upper": _factor(effect.upper),
            "clear": effect.direction != 0,
            "name": effect.label,
            "label": short[effect.label],
            "shown": _ratio(effect, effect.mean),
            "limits": _limits(effect),
        }
        for effect in drawn
    )
    rows = rows.with_columns(pl.selectors.float().clip(*_RATIO_RANGE)).with_row_index("row")
    name = _RATIOS[model.family]
    x = ratio_axis("value", name, *rows.select(pl.min("lower"), pl.max("upper")).row(0))
    hover = tooltip(name="Comparison", shown=name, limits="95% interval")
    return Figure(
        f"{model.family}-model-effects",
        _TITLES[model.family],
        "Lines are 95% intervals. Filled blue points are clear results; hollow grey ones could "
        "lie on either side of 1."
        + (f" The first {MAX_DRAWN} are drawn." if len(effects) > MAX_DRAWN else ""),
        interval_rows(x, rows.height, 1, hover),
        {"estimates": rows},
    )


def _effects_table(model: Model, effects: Sequence[Effect]) -> Grid:
    def verdict(effect: Effect) -> str:
        sized = effect.direction and model.family == "score"
        size = f", {effect_size(_factor(effect.mean))}" if sized else ""
        return _VERDICTS[model.family][effect.direction] + size

    return Grid.of(
        [
            ("Comparison", "l", [effect.label for effect in effects]),
            (_RATIOS[model.family], "r", [_ratio(effect, effect.mean) for effect in effects]),
            ("95% interval", "r", [*map(_limits, effects)]),
            ("Verdict", "l", [*map(verdict, effects)]),
        ]
    )


def _coefficients(model: Model) -> Grid:
    rows = model.summary
    formula = f": {model.info['formula']}" if "formula" in model.info else ""
    limits = zip(rows["lower"], rows["upper"], strict=True)
    note = (
        f"A Bayesian mixed model{formula}. Estimates are for one unit of each term. Rows that "
        "begin with sd give the spread that the other terms leave unexplained."
    )
    if model.info.get("categories"):
        note += " A threshold is added to the log odds to give those of at least its score."
    if model.draws is None and Term("intercept") not in model.names:
        note += " Without an intercept, levels can be compared only if the draws are given too."
    return Grid.of(
        [
            ("Term", "l", rows["term"].to_list()),
            ("Estimate", "r", [*map(significant, rows["mean"])]),
            ("95% interval", "r", [interval(*map(significant, ends)) for ends in limits]),
        ],
        note,
    )


def _sensitivity(model: Model, effects: Sequence[Effect]) -> list[Block]:
    """Return which conclusions change in the other fits, and those fits side by side."""
    verdicts, lines = _VERDICTS[model.family], []
    for label, other in model.variants.items():
        about = f"{label} ({other.info['about']})" if other.info.get("about") else label
        changes = [
            f"“{name}” goes from {verdicts[own]} to {verdicts[theirs]}"
            for name, (own, theirs) in changed(model, other).items()
        ]
        lines.append(f"{about}: {'; '.join(changes[:MAX_DRAWN]) or 'no conclusion changes'}.")
    lines += model.info.get("variant_notes", [])
    if not lines or not effects:
        return []

    def cells(fit: Model) -> list[str]:
        shown = {
            each.label: f"{_ratio(each, each.mean)} {verdicts[each.direction]}"
            for each in effects_of(fit)
        }
        return [shown.get(effect.label, "") for effect in effects]

    blocks: list[Block] = [Heading("Do these conclusions hold?"), Bullets(lines)]
    if model.variants:
        fits = {"This model": model, **model.variants}
        names = (_RATIOS[model.family], "l", [effect.label for effect in effects])
        blocks.append(Grid.of([names, *((label, "l", cells(fit)) for label, fit in fits.items())]))
    return blocks


def model_views(models: Sequence[Model], partial_credit: bool) -> dict[str, Sequence[object]]:
    """Return what the macros of ``quiz/models.html.j2`` put in words."""
    choices = []
    for model in models:
        if model.family == "score" and partial_credit:
            choices.append(f"{model.reading} Marks and easiness count partial credit as it is.")
        if left := model.info.get("persons_left_out"):
            name = "time" if model.family == "time" else "success"
            choices.append(
                f"The model of {name} leaves out {count(left, 'student')} for missing values."
            )
    return {
        "findings": [model_finding(model) for model in models if effects_of(model)],
        "choices": choices,
        "sections": [*map(model_section, models)],
    }
