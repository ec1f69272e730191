import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from respcli.exam.audit.duplicates import original_items, original_persons
from respcli.exam.audit.sittings import Sittings


def matrices(persons=300, items=40, seed=0):
    rng = np.random.default_rng(seed)
    logit = rng.normal(0, 1.5, (persons, 1)) + rng.normal(1, 1.5, items)
    mean = rng.normal(0, 0.5, (persons, 1)) + rng.normal(4, 0.4, items)
    return 1.0 * (rng.logistic(size=logit.shape) < logit), rng.lognormal(mean, 0.5)


def sittings(score, time):
    person, item = np.nonzero(~np.isnan(score) | ~np.isnan(time))
    columns = {"sitting": person, "item": item.astype(str), "score": score[person, item]}
    rows = pl.DataFrame(columns | {"time": time[person, item]}).fill_nan(None)
    return Sittings.of(rows, pl.Series(np.arange(score.shape[1]).astype(str)))


def repeats(originals):
    return {copy: int(source) for copy, source in enumerate(originals) if copy != source}


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([0.001, 1.0, 5.0]), st.integers(25, 39))
def test_whole_and_partial_copies_of_records_point_to_the_longest(seed, tick, kept):
    score, time = matrices(seed=seed)
    time = np.ceil(time / tick) * tick
    time[7] = np.arange(40) * 5 + 20
    time[[2, 100, 200]] = time[7]
    score[2, kept:] = time[2, kept:] = np.nan
    time[201, 1:] = time[7, 1:]
    assert repeats(original_persons(sittings(score, time))) == {2: 7, 100: 7, 200: 7}


def test_a_whole_export_twice_over_is_found():
    score, time = (np.vstack([each, each]) for each in matrices())
    assert original_persons(sittings(score, time.round())).tolist() == [*range(300)] * 2


@pytest.mark.parametrize("timed", [True, False])
def test_whole_and_partial_copies_of_items_are_found(timed):
    score, time = matrices()
    score[:, 3] = np.arange(300) % 2
    for each in (score, time):
        each[:, [1, 30]] = each[:, [3]]
        each[:100, 1] = np.nan
    data = sittings(score, time if timed else time * np.nan)
    assert repeats(original_items(data)) == {1: 3, 30: 3}
    assert not repeats(original_persons(data))


@pytest.mark.parametrize(
    "change",
    [
        lambda time: np.minimum(time, 25),
        lambda time: np.minimum(time, np.linspace(15, 40, 40)),
        lambda time: np.ceil(time / 60) * 60,
        lambda time: np.where(np.arange(2000)[:, None] < 9, 1, time.round()),
        lambda time: np.broadcast_to(time.mean(axis=1, keepdims=True).round(), time.shape),
        lambda time: np.repeat(time[:, ::4], 4, axis=1),
        lambda time: time * np.nan,
    ],
    ids=["one cap", "own caps", "minutes", "rapid guessers", "mean times", "pages", "no times"],
)
def test_times_that_are_equal_for_other_reasons_are_no_duplicates(change):
    score, time = matrices(2000)
    score[:, [0, 10]] = 1
    data = sittings(score, change(time))
    assert not repeats(original_persons(data))
    assert not repeats(original_items(data))
