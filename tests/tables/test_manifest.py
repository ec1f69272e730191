"""In a folder of results, respcli replaces or removes only what it wrote and nobody has edited."""

import os
import shutil
from itertools import count

import polars as pl
import pytest

from respcli.errors import InputError
from respcli.tables import manifest
from respcli.tables.files import Outputs
from respcli.tables.table import Table, write_table


def write(folder, files, group=manifest.RESULTS):
    with Outputs() as outputs:
        outputs.add_folder(folder, files, group)


def shown(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_results_are_replaced_or_removed_by_name_and_other_files_stay(tmp_path):
    (tmp_path / "notes").write_bytes(b"mine")
    write(tmp_path, {"a": b"old", "b": b"old", "c": b"old"})
    write(tmp_path, {"a": b"new", "b": None, "never written": None})
    assert shown(tmp_path) == {"a": b"new", "c": b"old", "notes": b"mine"}
    assert sorted(os.listdir(tmp_path)) == [manifest.NAME, "a", "c", "notes"]


@pytest.mark.parametrize("next_time", [b"new", None])
@pytest.mark.parametrize("written_before", [False, True])
def test_a_users_file_or_edit_is_never_lost(tmp_path, next_time, written_before):
    write(tmp_path, {"a": b"old"} | ({"b": b"old"} if written_before else {}))
    (tmp_path / "b").write_bytes(b"mine")
    with pytest.raises(InputError, match="holds b, which"):
        write(tmp_path, {"a": b"new", "b": next_time})
    assert shown(tmp_path) == {"a": b"old", "b": b"mine"}


def test_an_edited_file_of_a_set_is_not_swept_away(tmp_path):
    write(tmp_path, {"ann b.html": b"old"}, "dossiers")
    (tmp_path / "ann b.html").write_bytes(b"with my notes")
    with pytest.raises(InputError, match="ann b.html"):
        write(tmp_path, {}, "dossiers")


def test_a_folder_that_was_copied_or_given_a_file_by_name_is_still_known(tmp_path):
    write(tmp_path / "first", {"report.html": b"old"})
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copyfile)
    with Outputs() as outputs:
        outputs.add(copy / "report.html", b"made by `report -o`")
    write(copy, {"report.html": b"new"})
    assert shown(copy) == {"report.html": b"new"}


def test_a_result_that_the_user_rewrote_from_python_is_theirs(tmp_path):
    write(tmp_path, {"marks.parquet": b"old", "pools.parquet": b"old"})
    write_table(Table(pl.DataFrame({"mark": [1.0]})), tmp_path / "marks.parquet")
    with pytest.raises(InputError, match="holds marks.parquet, which"):
        write(tmp_path, {"marks.parquet": b"new", "pools.parquet": b"new"})
    assert pl.read_parquet(tmp_path / "marks.parquet").item() == 1


def test_a_manifest_whose_line_ends_git_changed_is_read(tmp_path):
    write(tmp_path, {"a": b"old"})
    listed = tmp_path / manifest.NAME
    listed.write_bytes(listed.read_bytes().replace(b"\n", b"\r\n"))
    write(tmp_path, {"a": b"new"})
    assert shown(tmp_path) == {"a": b"new"}


def test_of_two_runs_that_overlap_the_later_leaves_only_its_own_set(tmp_path):
    with Outputs() as slow:
        slow.add_folder(tmp_path, {"ann": b"slow"}, "dossiers")
        write(tmp_path, {"bo": b"quick"}, "dossiers")
    assert shown(tmp_path) == {"ann": b"slow"}
    assert b"bo" not in (tmp_path / manifest.NAME).read_bytes()


def test_after_a_kill_at_any_step_of_the_commit_the_next_run_clears_the_set(tmp_path, monkeypatch):
    for survived in count():
        folder, steps = tmp_path / str(survived), count()
        write(folder, {"ann": b"old", "bo": b"old"}, "dossiers")

        def dying(function, survived=survived, steps=steps):
            return lambda *given: function(*given) if next(steps) < survived else None

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", dying(os.replace))
            patch.setattr(os, "unlink", dying(os.unlink))
            write(folder, {"bo": b"new", "cy": b"new"}, "dossiers")
        assert len(set(shown(folder).values())) < 2
        write(folder, {}, "dossiers")
        assert shown(folder) == {}
        if next(steps) < survived:
            break
    assert survived > 5


def test_a_manifest_reaches_nothing_outside_its_folder(tmp_path):
    write(tmp_path / "out", {"a": b"old"}, "dossiers")
    (tmp_path / "a").write_bytes(b"old")
    listed = tmp_path / "out" / manifest.NAME
    listed.write_bytes(listed.read_bytes().replace(b" a\n", b" ../a\n\xff damaged\n"))
    write(tmp_path / "out", {}, "dossiers")
    assert (tmp_path / "a").exists()
