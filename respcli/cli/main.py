"""The `respcli` program: find the command, run it, and turn its end into an exit code."""

import gc
import logging
import os
import sys
import traceback

import typer

from respcli.cli import messages
from respcli.cli.program import build_app
from respcli.errors import InputError, RespcliError

log = logging.getLogger(__name__)


def main() -> None:
    """Run the program; every failure becomes one message and an exit code."""
    # Importing and tracing make many objects that all stay alive; looking for garbage among
    # them every 700 is wasted time.
    gc.set_threshold(200_000)
    os.environ["JAX_PLATFORMS"] = "cpu"  # Starting a GPU would only take time and its memory.
    messages.start()
    # A usage error is raised before any option has been handed over.
    if " --log-format json " in f" {' '.join(sys.argv)} ".replace("=", " "):
        messages.configure(log_format="json")
    try:
        with messages.libraries_relayed():
            code = _run()
    except KeyboardInterrupt:
        code = 130
    except RespcliError as error:
        log.error("%s", error)
        code = error.exit_code
    except SystemExit:
        raise
    except BaseException as error:  # A panic in Polars is no Exception.
        log.error("%s", _unexpected(error))
        if messages.tracebacks_wanted():
            messages.write_plain(traceback.format_exc())
        code = RespcliError.exit_code
    gc.freeze()  # Nothing needs collecting on the way out.
    sys.exit(code)


def _run() -> int:
    try:
        return typer.main.get_command(build_app()).main(prog_name="respcli", standalone_mode=False)
    except typer.TyperException as error:
        if sys.argv[1:] in ([], [messages.command]) and "Usage:" in error.format_message():
            messages.write_plain(error.format_message())
            return InputError.exit_code
        raise InputError(_usage_message(error)) from error


def _usage_message(error: typer.TyperException) -> str:
    text = " ".join(error.format_message().split()).replace("Value error, ", "")
    context, option = getattr(error, "ctx", None), getattr(error, "param", None)
    if context and option and (config := context.params.get("config")):
        source = context.get_parameter_source(option.name)
        text += f" (set in {config})" if source and source.name == "DEFAULT_MAP" else ""
    text += "" if text.endswith((".", "?")) else "."
    return f"{text} See `{' '.join(filter(None, ['respcli', messages.command]))} --help`."


def _unexpected(error: BaseException) -> str:
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error):
        return "out of memory. Free some, or split the input."
    if isinstance(error, OSError) and error.strerror:
        return f"could not finish: {error}."
    reason = str(error).strip().partition("\n")[0][:300]
    return (
        f"unexpected {type(error).__name__}: {reason}. This is a fault in respcli; "
        "run it again with RESPCLI_TRACEBACK=1 and report what that prints."
    )
