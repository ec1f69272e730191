import errno
import fcntl
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from respcli.errors import RespcliError
from respcli.tables.files import Outputs


def write_files(files, folders=None):
    with Outputs() as outputs:
        for path, data in files.items():
            outputs.add(path, data)
        for folder, own in (folders or {}).items():
            outputs.add_folder(folder, own)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    """A folder with earlier results."""
    write_files({tmp_path / "a": b"old", tmp_path / "b": b"old"})
    return tmp_path


def write_in_child(folder, preparation):
    script = f"""
import os, pathlib, signal
from respcli.tables.files import Outputs
def signalling(function, number):
    def signalled(*arguments, **options):
        function(*arguments, **options)
        os.killpg(0, number)
    return signalled
{preparation}
with Outputs() as outputs:
    outputs.add(pathlib.Path("a"), b"new")
    outputs.add(pathlib.Path("b"), b"new")
"""
    (folder / "a").write_bytes(b"old")
    (folder / "b").write_bytes(b"old")
    return subprocess.run([sys.executable, "-c", script], cwd=folder, process_group=0).returncode


def test_files_and_new_folders_are_for_the_owner_whatever_the_umask(folder):
    (folder / "a").chmod(0o666)
    inner = folder / "x" / "y"
    earlier = os.umask(0)
    try:
        write_files({folder / "a": b"new"}, {inner: {"c": b"new"}})
    finally:
        os.umask(earlier)
    modes = [stat.S_IMODE(p.stat().st_mode) for p in (folder / "a", inner / "c", inner)]
    assert modes == [0o600, 0o600, 0o700]


def test_a_full_disk_at_the_last_file_changes_nothing(folder, monkeypatch):
    room = [True, True, False]

    def fsync(descriptor):
        if not room.pop(0):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    new = folder / "x" / "y"
    with pytest.raises(RespcliError, match="cannot write .*d: No space"):
        write_files({folder / "a": b"new"}, {new: {"c": b"new", "d": b"new"}})
    assert contents(folder) == {"a": b"old", "b": b"old"}


def test_a_failure_in_the_block_changes_nothing(folder):
    with pytest.raises(KeyboardInterrupt), Outputs() as outputs:
        outputs.add(folder / "a", b"new")
        raise KeyboardInterrupt
    assert contents(folder) == {"a": b"old", "b": b"old"}


def test_a_link_is_followed_and_kept(folder):
    (folder / "latest").symlink_to("a")
    write_files({folder / "latest": b"new"})
    assert (folder / "latest").is_symlink()
    assert (folder / "a").read_bytes() == b"new"


def test_a_named_pipe_is_written_into_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit((tmp_path / "pipe").read_bytes)
        write_files({tmp_path / "pipe": b"data"})
    assert received.result() == b"data"
    assert (tmp_path / "pipe").is_fifo()


def test_a_second_run_waits_while_the_first_moves_its_files_in(folder, monkeypatch):
    start = os.replace

    def let_a_rival_try_first(*arguments, **options):
        monkeypatch.setattr(os, "replace", start)
        rival = pool.submit(write_files, {folder / "a": b"second", folder / "b": b"second"})
        with pytest.raises(TimeoutError):
            rival.result(timeout=0.3)
        return start(*arguments, **options)

    monkeypatch.setattr(os, "replace", let_a_rival_try_first)
    with ThreadPoolExecutor(1) as pool:
        write_files({folder / "a": b"first", folder / "b": b"first"})
    assert contents(folder) == {"a": b"second", "b": b"second"}


def test_a_folder_that_the_caller_has_locked_does_not_hang_the_run(folder):
    held = os.open(folder, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    write_files({folder / "a": b"new", folder / "b": b"new"})
    os.close(held)
    assert contents(folder) == {"a": b"new", "b": b"new"}


def test_one_run_leaves_the_draft_of_another_alone(folder):
    with Outputs() as slow:
        slow.add(folder / "a", b"slow")
        write_files({folder / "a": b"quick"})
    assert contents(folder) == {"a": b"slow", "b": b"old"}


def test_sigkill_while_writing_leaves_earlier_results_and_a_draft_that_is_swept_later(tmp_path):
    code = write_in_child(tmp_path, "os.fsync = signalling(os.fsync, signal.SIGKILL)")
    assert code == -signal.SIGKILL
    (draft,) = tmp_path.glob(".*")
    assert contents(tmp_path) == {"a": b"old", "b": b"old", draft.name: b"new"}
    assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    os.utime(draft, (0, 0))
    write_files({tmp_path / "b": b"next"})
    assert contents(tmp_path) == {"a": b"old", "b": b"next"}


def test_sigkill_while_files_move_in_leaves_no_old_one_beside_a_new(tmp_path):
    kill = "os.replace = signalling(os.replace, signal.SIGKILL)"
    assert write_in_child(tmp_path, kill) == -signal.SIGKILL
    assert [path.read_bytes() for path in tmp_path.glob("[ab]")] == [b"new"]


def test_a_file_that_cannot_move_in_is_named_and_no_draft_stays(folder):
    with pytest.raises(RespcliError, match="cannot write .*xxx: File name too long"):
        write_files({folder / "a": b"new", folder / ("x" * 300): b"new"})
    assert contents(folder) == {"a": b"old", "b": b"old"}
