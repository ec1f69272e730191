import pytest

from respcli.quiz.imputation.impute import impute
from respcli.quiz.rod import add_rod
from respcli.simulate.quiz import simulate_quiz


@pytest.fixture(scope="session")
def quiz():
    """A simulated class of 170 by 14, with ROD and with its outlying times."""
    return add_rod(simulate_quiz(seed=3)[0])


@pytest.fixture(scope="session")
def completed(quiz):
    """One completed copy of that class."""
    return impute(quiz, m=1, method="pmm")
