"""The chance of success that the model predicts, by the code of `fit-score --predict`."""

from typing import Any

import numpy as np
import polars as pl

from respcli.quiz.mixed.formula import Variable
from respcli.quiz.mixed.predictions import Predictor
from respcli.quiz.mixed.variables import Factor, Variables
from respcli.report import figure as draw
from respcli.report.formats import duration, percent
from respcli.report.quiz.effects import Effect
from respcli.report.quiz.fits import LEVEL, LOG_TIME, Model

#: Points on a curve, draws for each, and responses to average over.
_STEPS, _CURVE_DRAWS, _ROWS = 12, 500, 5000
_ALL, _THICK = "All items", {"strokeWidth": 2.5}


class Chances:
    """Averages over the responses, or else over one at the reference levels and usual time."""

    def __init__(self, model: Model, variables: Variables) -> None:
        self.model, self.values = model, variables.values
        means = pl.DataFrame(dict(model.summary["term", "mean"].rows()))
        draws = means if model.draws is None else model.draws
        size = len(variables.person) if model.variables else 1
        self._predictor = Predictor(model.formula, "score", self.values, size, draws, None, _ROWS)

    @classmethod
    def of(cls, model: Model) -> "Chances | None":
        """Return None if the model is not of success, or has terms that cannot be set alone."""
        own = model.formula.predictors()
        columns = {LOG_TIME if v.column in ("time", "minutes") else v.column for v in own}
        if model.family != "score" or not model.is_plain or len(columns) < len(own):
            return None
        levels = {v.column: found for v in own if (found := model.levels(v.label()))}
        rows = range(max([2, *map(len, levels.values())]))
        usual = {"person": [*map(str, rows)], "item": "", "time": _usual_seconds(model)}
        usual |= {name: np.resize(found, len(rows)) for name, found in levels.items()}
        timed = {v.column for v in own} & {"time", "minutes"}
        variables = model.variables or (None if timed else model.read(pl.DataFrame(usual)))
        return cls(model, variables) if variables else None

    def _at(self, level: str, seconds: float, *most: int) -> np.ndarray:
        time = {LOG_TIME: float(np.log(seconds / _usual_seconds(self.model)))}
        return self._predictor.average(time | ({LEVEL: level} if level else {}), *most)

    def times(self, level: str) -> tuple[float, float, float]:
        """Return the times that hold 90% of a level's, and a round one to double between them."""
        log_time: Any = self.values[Variable(LOG_TIME)]
        if level and isinstance(factor := self.values[Variable(LEVEL)], Factor):
            log_time = log_time[factor.codes == factor.levels.index_of(level)]
        ends = np.quantile(log_time, [0.05, 0.95]) if self.model.variables else [-1, 1]
        shortest, longest = _usual_seconds(self.model) * np.exp(ends)
        unit = 60 if (middle := np.sqrt(shortest * longest / 2)) > 55 else 1
        return shortest, longest, unit * float(f"{middle / unit:.1g}")

    def change(self, effect: Effect) -> list[float]:
        """Return the chances before and after an effect; for one of time, also the time before."""
        kind, name, level = effect.term
        if kind == "slope" or name == LOG_TIME:
            seconds = self.times(level)[2]
            return [*(self._at(level, seconds * n).mean() for n in (1, 2)), seconds]
        start = effect.start or 0
        ends: Any = (effect.reference, level) if level else (start, start + effect.step)
        return [*(self._predictor.average({name: end}).mean() for end in ends), 0]

    def chart(self) -> draw.Chart | None:
        """Return each level's chance over its usual times, so that none is extrapolated far."""
        if Variable(LOG_TIME) not in self.values:
            return None
        rows, levels = [], self.model.levels()[: len(draw.COLOURS)] or [""]
        for level in levels:
            for seconds in np.geomspace(*self.times(level)[:2], _STEPS):
                draws = self._at(level, seconds, _CURVE_DRAWS)
                chance, ends = draws.mean(), np.quantile(draws, [0.025, 0.975])
                rows.append(
                    (level or _ALL, seconds, chance, *ends, duration(seconds), percent(chance))
                )
        names = ["level", "seconds", "chance", "lower", "upper", "time", "shown"]
        curves, domain = pl.DataFrame(rows, names, orient="row"), [x or _ALL for x in levels]
        x = draw.time_axis("seconds", "Time on the item (logarithmic scale)", curves["seconds"])
        y = draw.share_axis("chance", "Average chance")
        legend = {"symbolType": "stroke", "symbolSize": 700, "symbolStrokeWidth": 2.5}
        colour = draw.category("level", domain, draw.COLOURS, legend=legend)
        dash = draw.category("level", domain, draw.DASHES, legend=legend)
        hover = draw.tooltip(level="Level", time="Time", shown="Chance")
        band = {"y": y | {"field": "lower"}, "y2": {"field": "upper"}, "fill": colour}
        layers = [
            draw.layer("curves", "area", {"opacity": 0.16}, x=x, **band),
            draw.layer("curves", "line", _THICK, x=x, y=y, stroke=colour, strokeDash=dash),
            draw.layer("curves", "circle", {"size": 500, "opacity": 0}, x=x, y=y, tooltip=hover),
        ]
        return draw.Chart("chance-of-success", draw.chart(300, *layers), {"curves": curves})


def _usual_seconds(model: Model) -> float:
    return 60 * float(np.exp(model.info.get("log_time_centre") or 0))
