import json
import os
import signal
import subprocess

import pytest

NOISE = """print("a library's print"); print("its progress bar", file=sys.stderr)
warnings.warn("its warning"); logging.getLogger("jax").error("its log")
os.write(2, b"its native code\\n")
with working("Sampling"): log.info("a summary")
log.warning("id %s", "two\\nlines\\x1b[31m")
stage.write_main(b"data")"""


def run(words, **variables):
    return subprocess.run(words, capture_output=True, text=True, env={**os.environ, **variables})


def test_only_data_reach_stdout_and_what_libraries_say_becomes_warnings(probe):
    done = run(probe(NOISE), FORCE_COLOR="1", RESPCLI_TRACEBACK="")
    assert done.stdout == "data"
    assert done.stderr.splitlines() == [
        "warning: a library's UserWarning: its warning",
        "error: jax: its log",
        "a summary",
        "warning: id two\\nlines\\x1b[31m",
        "warning: a library printed: a library's print",
        "warning: a library printed: its progress bar",
        "warning: a library printed: its native code",
    ]


def test_quiet_json_keeps_warnings_as_one_object_a_line(probe):
    done = run([*probe(NOISE), "--quiet", "--log-format", "json"], RESPCLI_TRACEBACK="")
    records = [json.loads(line) for line in done.stderr.splitlines()]
    assert len(records) == 6
    assert (records[2]["level"], records[2]["command"]) == ("warning", "show")
    assert records[2]["message"] == "id two\nlines\x1b[31m"


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        ("raise errors.RespcliError('stopped')", 1, "error: stopped"),
        ("raise errors.InputError('bad')", 2, "error: bad"),
        ("os.write(2, b'panicked'); raise errors.InputError('bad --by')", 2, "error: bad --by"),
        ("raise errors.ConvergenceError('stuck')", 3, "error: stuck"),
        ("log.warning('flagged'); raise typer.Exit(errors.EXIT_FLAGGED)", 4, "warning: flagged"),
        ("raise KeyError('one\\ntwo')", 1, "error: unexpected KeyError"),
        ("raise BaseException('a panic\\nin Rust')", 1, "error: unexpected BaseException"),
        ("bytearray(2**62)", 1, "error: out of memory"),
    ],
)
def test_each_ending_is_one_line_and_its_exit_code(probe, body, code, message):
    done = run(probe(body), RESPCLI_TRACEBACK="")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (code, "")
    assert line.startswith(message)


def test_the_traceback_is_there_on_request(probe):
    assert "Traceback" in run(probe("1 / 0"), RESPCLI_TRACEBACK="1").stderr


def test_a_crash_in_native_code_is_not_silent(probe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run(probe("os.abort()"), RESPCLI_TRACEBACK="")
    assert done.returncode == -signal.SIGABRT
    assert "Aborted" in done.stderr


def test_ctrl_c_ends_quietly(probe):
    done = run(probe("raise KeyboardInterrupt"))
    assert (done.returncode, done.stderr) == (130, "")


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("show --nonsense --log-format json", "--nonsense"),
        ("--log-format=json show --format xml", "xml"),
        ("--log-format json shwo", "Did you mean 'show'"),
        ("simulate --log-format json exam --threads 0", "--threads"),
        ("simulate exam --speed-shift nan --log-format json", "--speed-shift"),
    ],
)
def test_usage_errors_are_json_too(respcli, words, named):
    record = json.loads(respcli(*words.split(), code=2).stderr)
    assert record["level"] == "error"
    assert named in record["message"]


def test_threads_reach_the_libraries_from_before_the_command(probe):
    *program, command = probe("import polars; log.info(polars.thread_pool_size())")
    assert run([*program, "--threads", "3", command]).stderr == "3\n"
    assert run([*program, command], POLARS_MAX_THREADS="7").stderr == "2\n"


def test_the_spinner_shows_at_a_terminal_unless_asked_not_to(probe, terminal):
    words = probe("with working('Sampling [bold]'): time.sleep(0.2)")
    assert "Sampling [bold]" in terminal(words)
    assert terminal([*words, "--quiet"]) == ""
    assert terminal([*words, "--log-format", "json"]) == ""
