"""A simulated open online quiz after Liu et al. (2021), with known truth."""

import numpy as np
import polars as pl
from scipy.special import expit

from respcli.errors import InputError
from respcli.quiz.rod import default_high_cut, order_deviation
from respcli.settings import DEFAULT_SEED

MAX_RESPONSES = 20_000_000
MEDIUM_SHARE, HIGH_SHARE = 0.165, 0.095
#: The paper has 2.35% of times above 20 minutes, all among 20.6% of the students.
OUTLYING_SHARE, INTERRUPTED_SHARE, CUTOFF_SECONDS = 0.0235, 0.206, 1200

_LEVEL_CYCLE = ("Recall", "Understand", "Recall", "Apply", "Understand", "Recall", "Apply")
_STRATEGIES = ("lectures", "review", "web")
_OPTIONS = np.array(list("ABCD"))

#: Log minutes. The paper's text gives the ROD and cognitive-level values; the rest are ours.
TIME_TRUTH = {
    "Intercept": -0.1,
    "rod_level[medium]": 0.26,
    "rod_level[high]": 0.53,
    "cognitive_level[Understand]": 0.12,
    "cognitive_level[Apply]": 0.6,
    "study_time": -0.03,
    "strategy[review]": 0.05,
    "strategy[web]": 0.1,
    "sd(person)": 0.35,
    "sd(item)": 0.25,
    "sd(residual)": 0.55,
}
#: Logits. The paper's text gives the time and cognitive-level values, and finds no ROD effect.
SCORE_TRUTH = {
    "Intercept": 0.9,
    "log_time": 0.85,
    "cognitive_level[Understand]": 0.48,
    "cognitive_level[Apply]": -0.93,
    "rod_level[medium]": -0.1,
    "rod_level[high]": -0.2,
    "study_time": 0.05,
    "strategy[review]": 0.1,
    "strategy[web]": 0.0,
    "log_time:cognitive_level[Understand]": -1.5,
    "log_time:cognitive_level[Apply]": -1.26,
    "sd(person)": 0.7,
    "sd(item)": 0.6,
}


def simulate_quiz(
    persons: int = 170, items: int = 14, *, seed: int = DEFAULT_SEED
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a responses table and its truth (``parameter``, ``id``, ``value``).

    Times and scores follow the default models of `fit-time` and `fit-score`, with the
    covariates ``study_time`` and ``strategy``. A term's ``id`` is its model, ``time`` or
    ``score``; ``time_effect`` and ``score_effect`` have a person's or an item's id.
    Scores depend on the time worked, before breaks are added to some recorded times.
    """
    if persons < 2 or items < 2 or persons * items > MAX_RESPONSES:
        raise InputError(
            f"cannot simulate {persons:,} persons by {items:,} items. Ask for at least 2 of "
            f"each, and at most {MAX_RESPONSES:,} responses."
        )
    rng = np.random.default_rng(seed)
    person, item = np.divmod(np.arange(persons * items), items)
    ids = {"person": _ids("s", persons), "item": _ids("Q", items)}
    responses = pl.DataFrame(
        {
            "person": ids["person"].gather(person),
            "item": ids["item"].gather(item),
            "position": (item + 1).astype(np.int32),
            "order": _orders(rng, persons, items).ravel(),
            "cognitive_level": pl.Series(_LEVEL_CYCLE).gather(item % len(_LEVEL_CYCLE)),
            "study_time": rng.choice(5, persons, p=[0.1, 0.25, 0.3, 0.25, 0.1])[person],
            "strategy": pl.Series(_STRATEGIES).gather(
                rng.choice(3, persons, p=[0.3, 0.45, 0.25])[person]
            ),
        }
    )
    known = responses.with_columns(order_deviation(responses)["rod_level"].gather(person))
    truth: list[tuple[str, str, float]] = []

    def linear_predictor(model: str, values: dict[str, float], data: pl.DataFrame) -> np.ndarray:
        truth.extend((term, model, value) for term, value in values.items())
        total = sum(v * _column(t, data) for t, v in values.items() if not t.startswith("sd("))
        for group, index in (("person", person), ("item", item)):
            effects = rng.normal(0, values[f"sd({group})"], len(ids[group]))
            truth.extend(
                (f"{model}_effect", *each) for each in zip(ids[group], effects, strict=True)
            )
            total = total + effects[index]
        return np.asarray(total)

    log_time = rng.normal(linear_predictor("time", TIME_TRUTH, known), TIME_TRUTH["sd(residual)"])
    known = known.with_columns(log_time=log_time - log_time.mean())
    right = rng.random(len(person)) < expit(linear_predictor("score", SCORE_TRUTH, known))
    key = rng.integers(len(_OPTIONS), size=items)[item]
    slip = np.where(right, 0, rng.integers(1, len(_OPTIONS), len(person)))
    responses = responses.select(
        "person",
        "item",
        pl.Series("score", right.astype(float)),
        pl.Series("time", (60 * np.exp(log_time) + _breaks(rng, persons, items)).round(1)),
        pl.Series("answer", _OPTIONS[(key + slip) % len(_OPTIONS)]),
        pl.exclude("person", "item"),
    )
    return responses, pl.DataFrame(truth, ["parameter", "id", "value"], orient="row")


def _ids(prefix: str, number: int) -> pl.Series:
    return pl.Series([f"{prefix}{each + 1:0{len(str(number))}}" for each in range(number)])


def _column(term: str, data: pl.DataFrame) -> np.ndarray:
    """Return a term's predictor, read from its name so that it owes nothing to the fits."""
    column = np.ones(data.height)
    for factor in term.split(":"):
        name, _, level = factor.rstrip("]").partition("[")
        if name != "Intercept":
            column = column * (data[name] == level if level else data[name]).to_numpy()
    return column


def _orders(rng: np.random.Generator, persons: int, items: int) -> np.ndarray:
    """Most keep to the order shown; some put one item off for a while; a few jump at random."""
    turn = np.tile(np.arange(items, dtype=float), (persons, 1))
    medium, high = round(MEDIUM_SHARE * persons), round(HIGH_SHARE * persons)
    postponing, jumping, _ = np.split(rng.permutation(persons), [medium, medium + high])
    # Putting an item off by d places gives a ROD of at most 4d.
    longest = int(np.clip((default_high_cut(float(items)) - 1) // 4, 1, items - 1))
    delay = rng.integers(1, longest + 1, medium)
    turn[postponing, rng.integers(0, items - delay)] += delay + 0.5
    turn[jumping] = rng.random((high, items))
    return turn.argsort(axis=1).argsort(axis=1).astype(np.int32) + 1


def _breaks(rng: np.random.Generator, persons: int, items: int) -> np.ndarray:
    """Return the seconds away from the quiz: 20 minutes to two days, on a few responses."""
    outlying = round(OUTLYING_SHARE * persons * items)
    interrupted = rng.permutation(persons)[: max(1, round(INTERRUPTED_SHARE * persons))]
    cells = rng.permuted(interrupted[:, None] * items + np.arange(items), axis=1)
    chosen = np.concatenate([cells[:, 0], rng.permutation(cells[:, 1:].ravel())])[:outlying]
    seconds = np.zeros(persons * items)
    seconds[chosen] = CUTOFF_SECONDS * 144 ** rng.beta(1, 3, len(chosen))
    return seconds
