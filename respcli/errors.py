"""The failures a user can act on, each with its exit code."""


class RespcliError(Exception):
    """Could not read, write or finish."""

    exit_code = 1


class InputError(RespcliError, ValueError):
    """Bad usage or input. The message names the file, row or column, and the remedy."""

    exit_code = 2


class ConvergenceError(RespcliError):
    """The sampler did not converge, even after extending the run."""

    exit_code = 3


EXIT_FLAGGED = 4
EXIT_DIFFERENT = 5
