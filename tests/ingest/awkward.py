"""A simulated export with everything in it that has broken other tools."""

import json

import numpy as np
import polars as pl

PERSONS, BANK, SHOWN, SCHOOLS = 600, 600, 60, 500
HOURS, TWIN = "hours [self]: week 1", "hours: again"


def responses():
    """Each person meets 60 items of 600. Nobody chooses option D, and study hours do nothing."""
    rng = np.random.default_rng(5)
    person = np.repeat(np.arange(PERSONS), SHOWN)
    item = np.concatenate([rng.permutation(BANK)[:SHOWN] for _ in range(PERSONS)])
    logit = rng.normal(0, 1, PERSONS)[person] - rng.normal(0, 1, BANK)[item]
    right = rng.random(len(item)) < 1 / (1 + np.exp(-logit))
    pace = rng.normal(4, 0.4, BANK)[item] - rng.normal(0, 0.3, PERSONS)[person]
    seconds = np.exp(rng.normal(pace, 0.5)).round(1)
    seconds[::500] = 5000 + np.arange(len(seconds[::500]))
    hours = rng.integers(0, 12, PERSONS)[person]
    position = np.tile(np.arange(1, SHOWN + 1), PERSONS)
    return pl.DataFrame(
        {
            "person": [f"s{n:03}" for n in person],
            "item": [f"bank[{n}]:a" for n in item],
            "score": right.astype(int),
            "Response\ntime": seconds,
            "answer": np.where(right, "A", rng.choice(["B", "C"], len(item))),
            "n_options": 4,
            "position": position,
            "order": np.where(person % 4, position, SHOWN + 1 - position),
            "school": [f"school {n % SCHOOLS}" for n in person],
            HOURS: hours,
            TWIN: hours,
        }
    )


def as_csv(frame):
    """Return CSV with wholly empty rows in it."""
    return frame.write_csv().replace("\ns1", "\n\n" + "," * (frame.width - 1) + "\ns1", 3)


def as_statements(frame):
    """Return xAPI in which a wrong answer is tried again for 7 s, on the same running clock."""
    lines = []
    for person, item, score, seconds, *_, order in frame[:, :8].rows():
        for retry in range(2 - score):
            statement = {
                "actor": {"account": {"name": person}},
                "verb": {"id": "http://adlnet.gov/expapi/verbs/answered"},
                "object": {"id": item},
                "result": {
                    "success": bool(score or retry),
                    "duration": f"PT{seconds + 7 * retry}S",
                },
                "timestamp": str(
                    np.datetime64("2030-03-01") + np.timedelta64(order * 6000 + 7 * retry, "s")
                ),
            }
            lines.append(json.dumps(statement))
    return "\n".join(lines)
