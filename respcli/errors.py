"""The failures a user can act on, each with its exit code."""

from traceback import walk_tb

from respcli.keywords import as_keywords


class RespcliError(Exception):
    """Could not read, write or finish.

    Messages are written in terms of options. Anywhere but on the command line they are
    shown in terms of keywords.
    """

    exit_code = 1
    names_options = False

    def __str__(self) -> str:
        if self.names_options:
            return super().__str__()
        called = [frame.f_code for frame, _ in walk_tb(self.__traceback__)]
        known = {
            name
            for code in called
            for name in code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        }
        return as_keywords(super().__str__(), known)


class InputError(RespcliError, ValueError):
    """Bad usage or input. The message names the file, row or column, and the remedy."""

    exit_code = 2


class ConvergenceError(RespcliError):
    """The sampler did not converge, even after extending the run."""

    exit_code = 3


EXIT_FLAGGED = 4
EXIT_DIFFERENT = 5
