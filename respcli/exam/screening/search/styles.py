"""Learning how a leak's members use it: how fast, how much of it, and how faithfully."""

from dataclasses import dataclass

import numpy as np

from respcli.exam.screening.honest.speed import CLIP, CLIPPED_VARIANCE
from respcli.exam.screening.search.known_responses import Observed, Ratios, Style
from respcli.exam.screening.search.propagation import Messages

FACTORS = np.array([1, 0.85, 0.75, 0.66, 0.59, 0.53, 0.47, 0.4, 0.33, 0.25, 0.17, 0.11, 0.06])
KNOWS = np.array([0.25, 0.4, 0.55, 0.75, 0.95], np.float32)
#: In order of preference, for when no score tells them apart.
FOLLOWS = np.array([0.9, 0.97, 0.8, 0.65, 0.5, 0.35, 0.15, 0], np.float32)
#: Haste is about half the time or less. Teaching makes people quicker too, but not so much.
HURRIED_FACTOR, TAUGHT_FACTOR = 0.53, 0.66
#: Following a source is giving its answer on more than this share of the items known.
LEAST_FOLLOWING = 0.55
#: A group that gives the source's answer to this share of the items is more than well taught.
NEARLY_ALWAYS = 0.75
#: A style is learnt from at most this many responses, each at least this likely to be in the leak.
_MOST_RESPONSES, _LEAST_CHANCE = 2_000, 0.05
#: What the person's estimated speed and SD are worth, in responses to items that have not leaked.
_PRIOR_FOR_SPEED, _PRIOR_FOR_SD = 0.5, 10.0


@dataclass(frozen=True)
class Fitted:
    """The likeliest style, and the likeliest hurried one and faithful, unhurried one.

    ``haste`` is the log likelihood by which the best hurried style beats the best taught one.
    ``following`` is that by which following the source beats ignoring it, at the hurried pace;
    infinite without scores. ``slowness`` is the members' log time on other items, against the
    cohort's.
    """

    style: Style
    hurried: Style
    faithful: Style
    haste: float
    following: float
    slowness: float


def fit_style(messages: Messages, ratios: Ratios, leaked: np.ndarray) -> Fitted | None:
    """Try a grid of styles on the responses likely to be in the leak; None if there are none.

    Each member's speed and SD come from the items that have not leaked, so they do not depend
    on the style being tried.
    """
    seen, data = messages.seen, messages.seen.data
    both = messages.member * messages.leaked
    likely = np.flatnonzero(both > _LEAST_CHANCE)
    if not len(likely):
        return None
    likely = likely[np.linspace(0, len(likely) - 1, min(len(likely), _MOST_RESPONSES)).astype(int)]

    safe = (1 - leaked).astype(np.float32)[data.item] * seen.times.use
    z, per_log_second = np.clip(seen.times.z, -CLIP, CLIP), seen.times.per_log_second
    count, weight = data.by_person(safe), data.by_person(safe * per_log_second**2)
    total = data.by_person(safe * z * per_log_second)
    slower = total / (weight + _PRIOR_FOR_SPEED * (weight + 1e-9) / (count + 1e-9))
    squares = (data.by_person(safe * z * z) - slower * total) / CLIPPED_VARIANCE
    times, narrower = seen.moved(
        slower, np.sqrt((squares + _PRIOR_FOR_SD) / (count + _PRIOR_FOR_SD))
    )

    times, weight = times.take(likely, data.person[likely]), (seen.weight * narrower)[likely]
    weight /= seen.stray[likely] + times.honest * weight + 1e-20
    factors = FACTORS if times.use.any() else FACTORS[:1]
    known = np.array([times.known(factor) for factor in factors]) * weight
    follows = FOLLOWS[:, None] * seen.scored[likely]
    matched = (messages.member * messages.matched * ratios.surprise)[likely]
    answers = both[likely] * (1 - follows) + matched * follows
    excess = known[:, None] * answers - both[likely] * times.honest * weight
    fit = np.log(1 + KNOWS[:, None, None, None] * excess).sum(axis=3).transpose(1, 0, 2)

    def best(among: np.ndarray) -> tuple[Style, float]:
        allowed = np.where(among, fit, -np.inf)
        factor, knows, follow = np.unravel_index(allowed.argmax(), fit.shape)
        style = Style(float(factors[factor]), float(KNOWS[knows]), float(FOLLOWS[follow]))
        return style, float(allowed.max())

    hurried, high = best((factors <= HURRIED_FACTOR)[:, None, None])
    _, low = best((factors >= TAUGHT_FACTOR)[:, None, None])
    faithful, _ = best((factors == 1)[:, None, None] & (KNOWS[:, None] * FOLLOWS >= NEARLY_ALWAYS))
    quick = (factors <= HURRIED_FACTOR)[:, None, None]
    following = np.inf
    if seen.scored[likely].any() and quick.any():
        following = best(quick & (FOLLOWS > LEAST_FOLLOWING))[1] - best(quick & (FOLLOWS == 0))[1]
    slowness = np.average((seen.slowness + slower)[data.person[likely]], weights=both[likely])
    return Fitted(
        best(np.array(True))[0], hurried, faithful, high - low, following, float(slowness)
    )


def mirrored(seen: Observed, members: np.ndarray, leaked: np.ndarray) -> float:
    """Return how much slower members are on other items, as a share of their haste on these.

    Knowing items slows nobody down on the rest. Other items under the same ids, a translation or
    another training move times both ways.
    """
    data, items = seen.data, seen.items
    use = seen.times.use & data.spread(members)
    late = (data.log_time - items.time_intensity[data.item]) * use
    late -= data.spread(data.by_person(late) / np.maximum(data.by_person(use), 1)) * use
    count = data.by_item(use)
    mean, others = data.by_item(late) / np.maximum(count, 1), (count > 0) & ~leaked
    if not others.any():
        return 0.0
    away = mean - np.median(mean[others])
    clear = np.maximum(np.abs(away) - 2 / items.time_discrimination / np.sqrt(count + 1e-9), 0) ** 2
    return float(clear[others & (away > 0)].sum() / (clear[leaked & (away < 0)].sum() + 1e-9))
