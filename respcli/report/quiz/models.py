"""What `quiz/models.html.j2` says of the two mixed models."""

from collections.abc import Sequence
from math import ceil, log10

import polars as pl
from markupsafe import Markup

from respcli.report.canvas import tidy
from respcli.report.figure import Chart, interval_rows, ratio_axis, tooltip
from respcli.report.formats import interval, number, ratio
from respcli.report.labels import short_names
from respcli.report.quiz.chance import Chances
from respcli.report.quiz.effects import Effect, effects_of
from respcli.report.quiz.fits import LOG_TIME, Model


class ModelView:
    """A model's effects and chances, and by their labels the same effects in other fits."""

    def __init__(self, model: Model, partial_credit: bool) -> None:
        self.model, self.partial_credit = model, partial_credit
        self.effects, self.chances = effects_of(model, model.variables), Chances.of(model)
        outcome = model.formula.outcome.label()
        self.has_ratios = model.family == "score" or outcome.startswith((LOG_TIME, "log("))
        self.others = {}
        for label, other in model.variants.items():
            # Effects with another reference, or held at other terms, are never compared.
            alike = other.is_plain == model.is_plain
            theirs = {x[:2]: x for x in effects_of(other, model.variables) if alike}
            self.others[label] = [theirs.get(effect[:2]) for effect in self.effects]

    def table(self, labels: Sequence[Markup]) -> pl.DataFrame:
        """Return a row for each effect, under the template's words for it."""
        rows = [
            (tidy(name).striptags(), *x.ratios, x.direction != 0, *self.written(x))
            for name, x in zip(labels, self.effects, strict=True)
        ]
        names = ["name", "value", "lower", "upper", "clear", "shown", "limits"]
        return pl.DataFrame(rows, names, orient="row").with_row_index("row")

    def chart(self, rows: pl.DataFrame, title: str) -> Chart:
        """Draw rows of the table. A separated fit's interval is drawn only so far."""
        short = pl.col("name").replace(short_names(rows["name"], 54))
        rows = rows.with_columns(pl.selectors.float().clip(0.001, 1000), label=short)
        x = ratio_axis("value", title, *rows.select(pl.min("lower"), pl.max("upper")).row(0))
        hover = tooltip(name="Comparison", shown=title, limits="95% interval")
        spec = interval_rows(x, rows.height, 1, hover)
        return Chart(f"{self.model.family}-model-effects", spec, {"estimates": rows})

    @staticmethod
    def written(effect: Effect) -> tuple[str, str]:
        """Return an effect's ratio and interval; a clear one gets the digits to differ from 1."""
        value, lower, upper = (
            number(x, min(ceil(-log10(abs(x - 1))), 9))
            if effect.direction and 0 < abs(x - 1) < 0.005
            else ratio(x)
            for x in effect.ratios
        )
        return value, interval(lower, upper)


def model_views(models: Sequence[Model], partial_credit: bool) -> list[ModelView]:
    """Return what the template's macros take."""
    return [ModelView(model, partial_credit) for model in models]
