import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from respcli.errors import InputError
from respcli.tables.compare import compare, verify
from respcli.tables.table import Table, to_parquet

DRAWS = 1000
ROWS = pl.DataFrame({"person": ["a", "a", "b"], "item": ["1", "2", "1"], "time": [1.0, 2.0, None]})


def step(command="rod", seed=1, digest="aaaa", jax="1.0"):
    inputs = [{"role": "input", "rows": 3, "digest": digest}]
    return {
        "command": command,
        "options": {"seed": seed},
        "inputs": inputs,
        "versions": {"jax": jax},
    }


def differences(a, b, kind, monte_carlo=True, info=None):
    tables = (Table(frame, kind, info or {}) for frame in (a, b))
    return "\n".join(compare(*tables, monte_carlo=monte_carlo).differences)


def fit(seed, shift=0.0, stretch=1.0):
    """Summarise independent draws of 20 normal and 20 skewed parameters."""
    rng = np.random.default_rng(seed)
    draws = np.vstack([rng.normal(size=(20, DRAWS)), rng.lognormal(0, 0.4, (20, DRAWS))])
    draws[0] = shift + stretch * draws[0]
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=1)
    summary = {"mean": draws.mean(axis=1), "sd": draws.std(axis=1), "lower": lower, "upper": upper}
    return pl.DataFrame({"term": [f"t{n}" for n in range(40)], **summary}).with_columns(
        ess_bulk=float(DRAWS), r_hat=1 + rng.random() / 100, odds_ratio=pl.col("mean").exp()
    )


def test_order_of_rows_and_columns_and_a_new_version_are_no_difference():
    a = Table(ROWS, "responses", steps=[step()])
    b = Table(ROWS.reverse().select("time", "item", "person"), "responses", steps=[step(jax="2.0")])
    found = compare(a, b)
    assert found.agree
    assert found.changes == ["version of jax: 1.0 in A, 2.0 in B"]


def test_the_changed_option_and_input_are_named():
    a, b = (Table(ROWS, steps=[made]) for made in (step(), step(seed=2, digest="bbbb")))
    option, source = compare(a, b).changes
    assert option == "option --seed of step 1 rod: 1 in A, 2 in B"
    assert source.startswith("input of step 1 rod") and "bbbb" in source


@pytest.mark.parametrize("monte_carlo", [False, True])
@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (
            ROWS.with_columns(time=pl.Series([1.0, 2.01, None])),
            "time in 1 of 3 rows .*a, item 2: 2.0",
        ),
        (ROWS.fill_null(3.0), "time in 1 of 3 rows .*None in A, 3.0 in B"),
        (ROWS.head(2), r"1 row only in A \(first: person b, item 1\)"),
        (pl.concat([ROWS, ROWS.head(1)]), "1 row only in B"),
        (ROWS.clear(), "3 rows only in A"),
        (ROWS.with_columns(extra=1), "1 column only in B: extra"),
        (ROWS.cast({"item": pl.Int64}), "the type of item"),
    ],
)
def test_a_difference_is_named_by_column_and_row(other, expected, monte_carlo):
    assert re.search(expected, differences(ROWS, other, "responses", monte_carlo))


def test_only_the_exact_comparison_minds_rounding():
    rounded = ROWS.with_columns(pl.col("time") * (1 + 1e-15))
    assert differences(ROWS, rounded, "responses", monte_carlo=False)
    assert not differences(ROWS, rounded, "responses")


def test_kind_and_summary_count():
    table = Table(ROWS, "calibration", {"n_persons": 10_000, "population": {"speed_sd": 0.2}})
    moved = replace(table, info=table.info | {"population": {"speed_sd": 0.205}})
    far = replace(table, info=table.info | {"population": {"speed_sd": 0.25}})
    assert not compare(table, replace(table, kind="items")).agree
    assert not compare(table, moved).agree
    assert compare(table, moved, monte_carlo=True).agree
    assert not compare(table, far, monte_carlo=True).agree


def test_sound_runs_agree_within_monte_carlo_error():
    assert not any(differences(fit(2 * n), fit(2 * n + 1), "score_fit") for n in range(60))


def test_an_estimate_moved_by_ten_standard_errors_is_found():
    error = (2 / DRAWS) ** 0.5
    found = differences(fit(1), fit(2, shift=10 * error), "score_fit")
    assert re.search("^mean in 1 of 40 rows .*term t0", found)
    assert "odds_ratio in 1 of 40" in found
    assert "sd in 1 of 40" in differences(fit(1), fit(2, stretch=2), "score_fit")


def test_imputation_error_is_allowed_only_when_the_imputations_were_redrawn():
    a = Table(fit(1), "score_fit", {"imputations": 10}, [step("impute")])
    b = replace(a, frame=fit(1, shift=0.4))
    assert not compare(a, b, monte_carlo=True).agree
    assert compare(a, replace(b, steps=[step("impute", seed=2)]), monte_carlo=True).agree


def test_draws_are_compared_by_their_distribution_allowing_for_autocorrelation():
    def draws(seed, shift=0.0):
        values = np.random.default_rng(seed).normal(shift, 1, 600).repeat(10)
        return pl.DataFrame({"chain": 1, "draw": range(6000), "slope": values})

    assert not any(differences(draws(2 * n), draws(2 * n + 1), "draws") for n in range(30))
    assert "term slope" in differences(draws(1), draws(2, shift=0.6), "draws")


def test_imputed_cells_may_differ_but_not_recorded_ones_nor_their_average():
    def copies(seed, factor=1.0, recorded=5.0):
        rng = np.random.default_rng(seed)
        frame = pl.DataFrame({"imputation": np.arange(400) // 40, "person": np.arange(400) % 40})
        imputed = pl.col("person") < 20
        return frame.with_columns(
            item=pl.lit("q"),
            imputed=imputed,
            time=pl.when(imputed).then(factor * rng.lognormal(0, 0.3, 400)).otherwise(recorded),
            age=pl.when(imputed).then(rng.integers(18, 30, 400)).otherwise(recorded),
        )

    assert not differences(copies(1), copies(2), "responses")
    assert "time in" in differences(copies(1), copies(2, factor=2), "responses")
    assert "age in 200 of" in differences(copies(1), copies(2, recorded=6.0), "responses")


@pytest.mark.parametrize(
    ("q", "flagged", "evidence", "expected"),
    [
        (0.055, False, 4.1, ""),
        (0.9, False, 4, "flagged"),
        (0.045, False, 4, "flagged"),
        (0.045, True, 6, "evidence"),
    ],
)
def test_only_a_borderline_flag_may_flip(q, flagged, evidence, expected):
    def persons(q, flagged, evidence):
        return pl.DataFrame(
            {"person": "a", "q_value": q, "flagged": flagged, "evidence": 1.0 * evidence}
        )

    first, second = persons(0.045, True, 4), persons(q, flagged, evidence)
    found = differences(first, second, "persons", info={"fdr": 0.05})
    named = {line.partition(" ")[0] for line in found.splitlines()} - {"q_value"}
    assert named == set(expected.split())


def screened(**changes):
    """Forty persons, of whom the first is flagged beyond doubt and the second only just."""
    rest = 38
    columns = {
        "person": [f"p{n}" for n in range(2 + rest)],
        "finding": ["preknowledge"] * 2 + ["none"] * rest,
        "flagged": [True] * 2 + [False] * rest,
        "evidence": [9.0, 2.5] + [-0.5] * rest,
        "q_value": [1e-8, 0.045] + [1.0] * rest,
        "n_fast": [30, 20] + [2] * rest,
        "suspect_items": ["1, 2, 3, 4, 5, 6", "1, 2"] + [None] * rest,
    }
    for name, rows in changes.items():
        columns[name] = [rows.get(row, value) for row, value in enumerate(columns[name])]
    return pl.DataFrame(columns)


CLEARED = {"finding": "none", "flagged": False, "suspect_items": None}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({name: {1: value} for name, value in (CLEARED | {"q_value": 0.055}).items()}, ""),
        ({name: {0: value} for name, value in CLEARED.items()}, "finding flagged"),
        ({"finding": {1: "none"}}, "finding"),
        ({"finding": {7: "rapid guessing"}}, "finding"),
        ({"n_fast": {0: 31}, "evidence": {0: -9.0}}, "evidence"),
        ({"q_value": {1: 0.055}, "evidence": {1: -2.5}}, "evidence"),
        ({"evidence": {7: 0.3}}, ""),
        ({"evidence": dict.fromkeys(range(2, 40), 0.3)}, "evidence"),
        ({"suspect_items": {0: "1, 2, 3, 4, 5, 7", 1: "1, 2, 3"}}, ""),
        ({"suspect_items": {0: "7, 8", 1: "9"}}, "suspect_items"),
    ],
)
def test_a_decision_differs_only_at_its_threshold_and_excuses_no_score(changes, expected):
    found = differences(screened(), screened(**changes), "persons", info={"fdr": 0.05})
    assert [line.partition(" ")[0] for line in found.splitlines()] == expected.split()


def test_only_a_weak_pair_may_drop_off_the_list():
    pairs = pl.DataFrame({"person": ["a", "c"], "partner": ["b", "d"], "p_value": [1e-9, 0.04]})
    assert not differences(pairs, pairs.head(1), "pairs", info={"window": 100})
    assert "person a, partner b" in differences(pairs, pairs.tail(1), "pairs", info={"window": 100})


def test_folders_are_compared_file_by_file(tmp_path, respcli):
    for name, seed in (("a", 1), ("b", 2)):
        (tmp_path / name).mkdir()
        table = Table(fit(seed), "score_fit", steps=[step(seed=seed)])
        (tmp_path / name / "time.parquet").write_bytes(to_parquet(table))
        (tmp_path / name / "report.html").write_text(name)
    a, b = tmp_path / "a", tmp_path / "b"
    listed = respcli("verify", a, b, "--exact", code=5).stdout.decode()
    for expected in (
        "differs: time.parquet: mean",
        "differs: report.html",
        "changed: option --seed",
    ):
        assert expected in listed
    respcli("verify", a, b, "--monte-carlo")
    (b / "time.parquet").unlink()
    assert verify(a, b, monte_carlo=True).differences == ["time.parquet: only in A"]
    for other in (a / "time.parquet", b):
        with pytest.raises(InputError, match="folder"):
            verify(b, other)
