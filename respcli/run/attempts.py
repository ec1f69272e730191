"""Fits made side by side, whose messages and errors are passed on in order afterwards."""

import logging
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from respcli.errors import ConvergenceError, InputError
from respcli.muting import held
from respcli.progress import working
from respcli.quiz.mixed.fit import Fit
from respcli.settings import in_parallel

Key = TypeVar("Key")


class Attempt(NamedTuple):
    """A fit or the reason that there is none, and what was to be said meanwhile."""

    outcome: Fit | ConvergenceError | InputError
    messages: list[logging.LogRecord]

    def announced(self) -> Fit:
        """Log the messages, and return the fit or raise its error."""
        for record in self.messages:
            logging.getLogger(record.name).handle(record)
        if not isinstance(self.outcome, Fit):
            raise self.outcome
        return self.outcome


def attempted(fitters: Mapping[Key, Callable[[], Fit]]) -> dict[Key, Attempt]:
    """Make every fit, so that one is prepared and compiled while another samples."""

    def attempt(fitter: Callable[[], Fit]) -> Attempt:
        with held() as messages:
            try:
                return Attempt(fitter(), messages)
            except (ConvergenceError, InputError) as error:
                return Attempt(error, messages)

    with working("Fitting the models"):
        return dict(zip(fitters, in_parallel(attempt, fitters.values()), strict=True))
