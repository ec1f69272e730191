import pytest

from respcli.simulate.exam import simulate_exam
from tests.exam.exams import calibrated


@pytest.fixture(scope="session")
def exam():
    """A clean exam; the late sample of another with this seed and size shares its items."""
    return simulate_exam(persons=600, late_persons=400, items=111, common_items=111, clean=True)


@pytest.fixture(scope="session")
def calibration(exam):
    return calibrated(exam)
