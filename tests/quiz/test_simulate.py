import polars as pl
import pytest

from respcli.errors import InputError
from respcli.simulate.quiz import simulate_quiz


def test_the_class_mirrors_the_paper(quiz):
    persons = quiz.unique("person")
    assert (persons.height, quiz["item"].n_unique()) == (170, 14)
    assert dict(persons["rod_level"].value_counts().rows()) == {
        "low": 126,
        "medium": 28,
        "high": 16,
    }
    outlying = quiz.filter(pl.col("time") > 1200)
    assert outlying.height / quiz.height == pytest.approx(0.0235, abs=0.001)
    assert outlying["person"].n_unique() / 170 == pytest.approx(0.206, abs=0.007)


def test_each_item_has_one_right_answer(quiz):
    keys = quiz.filter(score=1).select("item", "answer").unique()
    assert keys.height == 14
    assert quiz.filter(score=0).join(keys, on=["item", "answer"]).is_empty()


def test_the_truth_is_written_beside_the_data(respcli, tmp_path):
    respcli("simulate", "quiz", "--persons", 20, "--seed", 5, "-o", tmp_path / "class.parquet")
    responses, truth = simulate_quiz(20, seed=5)
    assert pl.read_parquet(tmp_path / "class.parquet").equals(responses)
    assert pl.read_parquet(tmp_path / "class.truth.parquet").equals(truth)
    assert truth.filter(parameter="rod_level[high]", id="time")["value"].item() == 0.53


@pytest.mark.parametrize("size", [(1, 14), (170, 0), (10**9, 14)])
def test_impossible_sizes_are_refused(size):
    with pytest.raises(InputError, match="cannot simulate"):
        simulate_quiz(*size)
