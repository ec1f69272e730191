import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from respcli.exam.scoring import categorise, cuts_for


def categories(scores, top=None):
    scores = np.array(scores, float)
    return categorise(scores, np.zeros(len(scores), int), cuts_for(scores, top)[None]).tolist()


@given(st.integers(8, 5000))
def test_many_scores_fall_into_no_credit_full_credit_and_three_bands(points):
    scores = np.arange(points + 1) / points
    found = np.array(categories(scores))
    assert (found[0], found[-1], found[-2]) == (0, 4, 3)
    assert np.bincount(found)[1:4] == pytest.approx(points / 3, abs=0.01 * points + 1.5)


def test_few_scores_each_get_a_category_however_they_were_rounded():
    assert categories([0, 0.33, 1 / 3, 0.667, 2 / 3, 1]) == [0, 1, 1, 2, 2, 3]


def test_a_stray_score_does_not_shift_a_banks_categories():
    assert categories([1 / 3, 2 / 3, 0.9, 1], top=3) == [1, 2, 2, 3]
    assert categories([0, 0.8, 0.9, 1], top=3) == [0, 1, 2, 3]
