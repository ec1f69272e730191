"""The failures a user can act on, each with its exit code. Their text names options."""

from typing import Any, get_args

EXIT_FLAGGED = 4
EXIT_DIFFERENT = 5


class RespcliError(Exception):
    """Could not read, write or finish."""

    exit_code = 1


class InputError(RespcliError, ValueError):
    """Bad usage or input. The message names the file, row or column, and the remedy."""

    exit_code = 2


class ConvergenceError(RespcliError):
    """The sampler did not converge, even after extending the run."""

    exit_code = 3


def require_choice(option: str, value: object, choices: Any) -> None:
    """Refuse a value, if one is given, that the `Literal` type ``choices`` does not list."""
    if value is not None and value not in (known := get_args(choices)):
        raise InputError(f'{option} "{value}" is not known. Choose from {", ".join(known)}.')
