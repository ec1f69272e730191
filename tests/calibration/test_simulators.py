import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from benchmarks.calibration_fixtures import as_exported, fixture_exam
from respcli.errors import InputError
from respcli.ingest.pipeline import ingest
from respcli.simulate.cat import BEST, _next_item, simulate_cat
from respcli.simulate.exam import simulate_exam

PLANTED = pl.col("parameter").is_in(["preknowledge", "leaked", "ring", "rapid_guessing"])


def with_truth(exam, responses):
    persons = exam.truth.filter(pl.col("parameter").is_in(["ability", "speed"]))
    persons = persons.pivot("parameter", index="id").rename({"id": "person"})
    expected = pl.col("time_intensity") - pl.col("speed")
    return (
        responses.join(exam.bank, on="item")
        .join(persons, on="person")
        .with_columns(
            logit=pl.col("discrimination") * pl.col("ability") + pl.col("intercept"),
            residual=pl.col("time_discrimination") * (pl.col("time").log() - expected),
        )
    )


def ids(exam, parameter):
    return exam.truth.filter(parameter=parameter)["id"].to_list()


def test_the_default_exam_has_the_papers_sizes_and_cases():
    exam = simulate_exam()
    assert (exam.early["person"].n_unique(), exam.late["person"].n_unique()) == (992, 1172)
    assert len(set(exam.early["item"]) & set(exam.late["item"])) == 111
    assert sorted(exam.truth.filter(parameter="preknowledge")["value"]) == [2] * 30 + [5] * 2
    assert simulate_exam(clean=True).early.equals(exam.early)


@pytest.mark.parametrize(
    "exam",
    [simulate_exam(persons=5, items=40, clean=True), simulate_cat(persons=5, late_persons=400)],
    ids=["fixed", "adaptive"],
)
def test_clean_responses_follow_the_model(exam):
    rows = with_truth(exam, exam.late)
    chance = expit(rows["logit"].to_numpy())
    surprise = (rows["score"].to_numpy() - chance) * rows["logit"].to_numpy()

    assert exam.truth.filter(PLANTED).is_empty()
    assert abs(surprise.mean()) < 4 * surprise.std() / np.sqrt(rows.height)
    assert abs(rows["residual"].mean()) < 4 / np.sqrt(rows.height)
    assert abs(rows["residual"].std() - 1) < 4 / np.sqrt(2 * rows.height)
    assert rows.filter(score=1).group_by("item").n_unique()["answer"].max() == 1


def test_planted_cases_behave_as_the_truth_says():
    exam = simulate_exam(
        persons=5, late_persons=200, items=60, common_items=60, leak_persons=20, leak_items=10,
        time_factor=0.2, exposed_persons=0, ring=2, guessers=10,
    )  # fmt: skip
    rows, person = with_truth(exam, exam.late), pl.col("person")

    known = rows.filter(
        person.is_in(ids(exam, "preknowledge")), pl.col("item").is_in(ids(exam, "leaked"))
    )
    assert known.height == 200
    assert known["score"].mean() > 0.9
    saved = (known["residual"] / known["time_discrimination"]).mean()
    assert saved == pytest.approx(np.log(0.2), abs=0.15)
    guesses = rows.filter(person.is_in(ids(exam, "rapid_guessing")), pl.col("position") >= 40)
    assert guesses["time"].median() < 3
    assert guesses["score"].mean() == pytest.approx(0.25, abs=0.12)
    first, second = (exam.late.filter(person=each)["answer"] for each in ids(exam, "ring"))
    assert (first == second).mean() > 0.7


def test_the_adaptive_test_adapts_and_stops_by_its_rule():
    exam = simulate_cat(persons=500, late_persons=1)
    rows = with_truth(exam, exam.early)
    persons = rows.group_by("person").agg(pl.len(), pl.col("ability", "difficulty").mean())

    assert not rows.select("person", "item").is_duplicated().any()
    assert (persons["len"].min(), persons["len"].max()) == (60, 250)
    assert np.corrcoef(persons["ability"], persons["difficulty"])[0, 1] > 0.9
    assert persons.filter(len=250)["ability"].abs().max() < 0.6


@given(st.integers(1, 80), st.floats(0, 0.99), st.integers(0, 999))
def test_the_next_item_is_one_of_the_best_unused(pool, share_used, seed):
    rng = np.random.default_rng(seed)
    difficulty, ability = np.sort(rng.normal(size=pool)), rng.normal(0, 2, 20)
    used = np.sort([rng.permutation(pool)[: int(share_used * pool)] for _ in ability], axis=1)

    for pick, seen, own in zip(
        _next_item(rng, difficulty, ability, used), used, ability, strict=True
    ):
        nearest = np.argsort(np.abs(difficulty - own))
        assert pick in nearest[~np.isin(nearest, seen)][:BEST]


@pytest.mark.parametrize(
    ("simulate", "options", "message"),
    [
        (simulate_exam, {"late_persons": 10}, "cannot plant 32 cases"),
        (simulate_exam, {"items": 5}, "--leak-items"),
        (simulate_exam, {"items_known": 6}, "--items-known"),
        (simulate_exam, {"common_items": 200}, "--common-items"),
        (simulate_exam, {"time_factor": 0}, "--time-factor"),
        (simulate_exam, {"speed_shift": float("nan")}, "--speed-shift"),
        (simulate_cat, {"items": 100}, "--max-length"),
        (simulate_cat, {"persons": 10**9}, "fewer candidates"),
    ],
)
def test_impossible_requests_get_a_message(simulate, options, message):
    with pytest.raises(InputError, match=message):
        simulate(**options)


def test_the_fixtures_are_the_simulated_exam_and_need_no_options(fixtures):
    exam = fixture_exam()
    for name, responses in [("exam_early.csv", exam.early), ("exam_late.csv", exam.late)]:
        assert (fixtures / name).read_text() == as_exported(responses)
        assert ingest(fixtures / name).select(responses.columns).equals(responses)


@pytest.mark.parametrize("command", ["exam", "cat"])
def test_one_call_writes_what_two_calls_do(respcli, tmp_path, command):
    late, bank = tmp_path / "late.parquet", tmp_path / "bank.parquet"
    sizes = ("simulate", command, "--persons", 3, "--late-persons", 40)
    early = respcli(*sizes, "--late-out", late, "--bank-out", bank).frame

    assert respcli(*sizes, "--sample", "late").frame.equals(pl.read_parquet(late))
    assert set(early["item"]) <= set(pl.read_parquet(bank)["item"])
