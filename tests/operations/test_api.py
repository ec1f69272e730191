"""The obvious calls from Python work."""

import inspect
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import pandas as pd
import polars as pl
import pytest

from respcli import api
from respcli.tables.arguments import as_frame

STORED = Path(__file__).parents[1] / "stored/v1"
CALIBRATION, RESPONSES = STORED / "calibration.parquet", STORED / "responses.parquet"


@pytest.fixture(scope="module")
def flags():
    return api.flag(pl.read_parquet(RESPONSES), api.read_table(CALIBRATION), by="centre")


def test_every_public_name_is_there():
    assert all(callable(getattr(api, name)) for name in dir(api))


def test_a_path_or_a_pandas_frame_stands_for_a_table(flags):
    for responses in (str(RESPONSES), pl.read_parquet(RESPONSES).to_pandas()):
        assert api.flag(responses, CALIBRATION, by=["centre"]).persons.equals(flags.persons)
    with pytest.raises(api.InputError, match="responses is a dict"):
        api.flag({}, CALIBRATION)


def test_an_export_is_named_by_text_or_by_a_path(fixtures):
    files = fixtures / "quiz.csv", fixtures / "quiz_items.csv"
    by_text = api.ingest(str(files[0]), items=str(files[1]))
    assert api.ingest(files[0], items=files[1]).equals(by_text)
    assert api.ingest([files[0]], items=pl.read_csv(files[1]).to_pandas()).equals(by_text)


def choices():
    """Yield each function and keyword that takes one of a few words."""
    for name in filter(lambda name: inspect.isfunction(getattr(api, name)), dir(api)):
        for keyword, hint in get_type_hints(inspect.unwrap(getattr(api, name))).items():
            if Literal in map(get_origin, (hint, *get_args(hint))):
                yield name, keyword


@pytest.mark.parametrize(("name", "keyword"), list(choices()))
def test_a_word_that_is_no_choice_is_refused(name, keyword, fixtures):
    quiz = api.add_rod(api.simulate_quiz(persons=20, items=6)[0])
    given = {"ingest": [fixtures / "quiz.csv"], "flag": [RESPONSES, CALIBRATION]}.get(name, [quiz])
    with pytest.raises(api.InputError, match=f"--{keyword.replace('_', '-')}.*nonsense"):
        getattr(api, name)(*given, **{keyword: "nonsense"})


def test_a_keyword_may_be_spelt_as_its_option_and_a_wrong_one_gets_the_list():
    quiz = api.add_rod(api.simulate_quiz(persons=20, items=6)[0])
    assert api.impute(quiz, imputations=2, method="pmm")["imputation"].n_unique() == 2
    item = quiz["item"][0]
    assert api.marks(quiz, drop_item=item).marks.equals(api.marks(quiz, drop_items=[item]).marks)
    with pytest.raises(api.InputError, match='"hours"'):
        api.fit_time(quiz, covariate="hours")
    with pytest.raises(TypeError, match="cannot take draws_out=.* covariates, .* result"):
        api.fit_time(quiz, draws_out="draws.parquet")
    with pytest.raises(TypeError, match="once each"):
        api.impute(quiz, m=2, imputations=3)
    with pytest.raises(TypeError, match="only responses by position"):
        api.impute(quiz, 2)


def test_ordered_pandas_categories_keep_their_order():
    levels = {"a": ["web", "book"], "b": [10, 2]}
    frame = pd.DataFrame({n: pd.Categorical([x[1], None], x, True) for n, x in levels.items()})
    converted = as_frame(frame, "responses")
    assert converted.schema == {"a": pl.Enum(["web", "book"]), "b": pl.Enum(["10", "2"])}
    assert converted.rows() == [("book", "2"), (None, None)]
    assert list(frame["b"].cat.categories) == [10, 2]


def test_a_list_of_ids_may_be_any_file_that_the_command_takes(flags, tmp_path):
    person = flags.persons["person"][0]
    (tmp_path / "reviewed.csv").write_text(f"person,group\n{person}\n")
    for reviewed in (tmp_path / "reviewed.csv", [person], pd.DataFrame({"person": [person]})):
        persons = api.flag(RESPONSES, CALIBRATION, reviewed=reviewed).persons
        assert persons.filter("reviewed")["person"].to_list() == [person]


def test_results_and_tables_show_themselves_in_a_notebook_with_ids_as_text(flags):
    shown = replace(flags, persons=flags.persons.with_columns(person=pl.lit("<i>")))._repr_html_()
    assert f"persons ({flags.persons.height} rows)" in shown and "<table" in shown
    assert "&lt;i&gt;" in shown and "<i>" not in shown
    assert "time_intensity" in api.read_table(CALIBRATION)._repr_html_()


def test_a_wrong_argument_is_refused():
    with pytest.raises(api.InputError, match="responses is a NoneType"):
        api.add_rod(None)
    # Passed on to a stage, one name must still not be taken for its letters.
    with pytest.raises(api.InputError, match='"region" is not a column'):
        api.run_exam(RESPONSES, by="region")


def test_a_frame_is_written_with_its_kind_and_verified_by_name(tmp_path):
    frame = pl.read_parquet(RESPONSES)
    api.write_table(frame, tmp_path / "a")
    api.write_table(frame.reverse(), str(tmp_path / "b"))
    assert api.read_table(tmp_path / "a").kind == "responses"
    assert api.verify(str(tmp_path / "a"), str(tmp_path / "b")).agree
    assert api.verify(frame, tmp_path / "b").agree
    assert not api.verify(frame, frame[1:]).agree


def test_results_are_saved_loaded_and_reported(flags, tmp_path):
    flags.save(tmp_path / "flags")
    again = api.Flags.load(tmp_path / "flags")
    assert again.persons.equals(flags.persons) and again.info == flags.info
    assert again.report().html() == api.build_report([flags]).html()
    assert api.Results.load(tmp_path / "flags").any_flagged


def test_a_calibration_that_was_saved_again_flags_alike(flags, tmp_path):
    for path in (tmp_path / "copy.parquet", tmp_path / "folder"):
        api.Calibration.load(CALIBRATION).save(path)
        assert api.flag(RESPONSES, path, by="centre").persons.equals(flags.persons)
    with pytest.raises(api.InputError, match="is a table of responses"):
        api.Calibration.load(RESPONSES)
    with pytest.raises(api.InputError, match="Results needs the table"):
        api.Results.load(tmp_path / "folder")


def test_a_report_of_bare_frames_says_what_it_lacks(flags, caplog):
    assert "without their stored facts" not in api.build_report(flags).html()
    assert "without their stored facts (persons)" in api.build_report([flags.persons]).html()
    assert "without their stored facts" in caplog.text


def test_arviz_finds_the_fits_own_summary_in_the_draws():
    from arviz_stats.base import array_stats

    draws = api.to_arviz(STORED / "draws.parquet")
    fit = api.read_table(STORED / "time_fit.parquet").frame
    assert dict(draws.sizes) == {"chain": 3, "draw": 300}
    for term, mean, stated in fit.select("term", "mean", "ess_bulk").rows():
        assert float(draws[term].mean()) == pytest.approx(mean)
        assert float(array_stats.ess(draws[term].values)) == pytest.approx(stated, rel=0.05)


def test_copies_of_unequal_length_become_chains_of_one_length():
    draws = pl.DataFrame({"imputation": [2, 2, 2, 1, 1], "chain": 1, "draw": [1, 2, 3, 2, 1]})
    draws = draws.with_columns(x=10.0 * pl.col("imputation") + pl.col("draw"))
    assert api.to_arviz(draws)["x"].values.tolist() == [[11, 12], [21, 22]]
    assert api.to_arviz(draws, imputation=2)["x"].values.tolist() == [[21, 22, 23]]


def test_neither_importing_nor_fitting_changes_jax_and_importing_makes_no_folder(shell, tmp_path):
    (tmp_path / "script.py").write_text("""
import os, jax, polars
before = dict(jax.config.values), dict(os.environ)
from respcli.api import *
assert os.listdir() == ["script.py"]
assert (jax.config.values, os.environ) == before
quiz, _ = simulate_quiz(persons=30, items=6)
fit_time(add_rod(quiz), min_ess=100)
assert jax.config.values == before[0]
assert jax.numpy.ones(1).dtype == "float32"
""")
    shell("python script.py", tmp_path, HOME=str(tmp_path), XDG_CACHE_HOME="")


@pytest.mark.parametrize(
    "index, persons",
    [(pd.Index([7, 9], name="person"), "79"), (["x", "y"], "xy"), ([4, 8], "12")],
    ids=["named", "labels", "left from a subset"],
)
def test_ids_in_a_pandas_index_are_kept(index, persons):
    wide = pd.DataFrame({"score_1": [1, 0], "score_2": [0, 1]}, index=index)
    assert api.ingest(wide)["person"].unique().sort().to_list() == list(persons)


def test_other_things_that_callers_give(fixtures, tmp_path):
    quiz, key = fixtures / "quiz.csv", tmp_path / "key"
    assert api.ingest(pl.scan_csv(quiz)).equals(api.ingest(pl.read_csv(quiz)))
    key.write_text("k" * 32 + "\n")
    by_path = api.ingest(quiz, pseudonymize_key=key)
    assert by_path.equals(api.ingest(quiz, pseudonymize_key=b"k" * 32))
    for wrong in ({"pseudonymize_key": str(key)}, {"na": 9}, {"col": ["person=id"]}):
        with pytest.raises(api.InputError, match="as bytes|a dictionary"):
            api.ingest(quiz, **wrong)
    with pytest.raises(api.InputError, match="one type"):
        api.ingest(pd.DataFrame({"person": [1, "a"], "item": "q"}))


def test_a_result_is_saved_in_the_format_that_its_name_asks_for(flags, tmp_path):
    flags.save(tmp_path / "flags.csv")
    assert pl.read_csv(tmp_path / "flags.csv").height == flags.persons.height
    for suffix in (".xlsx", ".docx", ".tex"):
        with pytest.raises(api.InputError, match=f"not written as {suffix}"):
            flags.save(tmp_path / f"flags{suffix}")
    (tmp_path / "items.parquet").write_text("mine")
    with pytest.raises(api.InputError, match="items.parquet"):
        flags.save(tmp_path)


def test_functions_can_be_sent_to_other_processes():
    assert pickle.loads(pickle.dumps(api.flag)) is api.flag
