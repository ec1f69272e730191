import pytest

from respcli.exam.audit.usable import usable
from respcli.exam.calibration.fit import fit_joint_model
from respcli.simulate.exam import simulate_exam


@pytest.fixture(scope="session")
def fit():
    """Fit the model alone, with no description of the baseline."""
    return lambda responses, **options: fit_joint_model(usable(responses), **options)


@pytest.fixture(scope="session")
def exam():
    """A clean exam on one form, whose late cohort is abler and faster."""
    return simulate_exam(
        persons=400,
        late_persons=400,
        items=30,
        common_items=30,
        ability_shift=0.5,
        speed_shift=0.1,
        clean=True,
    )
