"""The calls that someone in a notebook would try first."""

from datetime import timedelta

import pandas as pd
import pytest

from respcli import api


@pytest.mark.parametrize("column", ["strategy", "cognitive_level"])
def test_a_dict_or_an_ordered_category_sets_the_reference(quiz, column):
    frame = quiz.to_pandas()
    levels = sorted(frame[column].unique(), reverse=True)
    ordered = frame.assign(**{column: pd.Categorical(frame[column], levels, ordered=True)})
    options = {"min_ess": 100, "details": False, "covariates": ["study_time", "strategy"]}
    fits = [
        api.fit_time(api.impute(rows, m=1, method="pmm"), categorical=given, **options)
        for rows, given in ((frame, {column: levels[0]}), (ordered, ()))
    ]
    assert [fit.info["references"][column] for fit in fits] == [levels[0]] * 2


def test_a_cutoff_needs_a_unit(quiz):
    with pytest.raises(api.InputError, match="Give a unit"):
        api.impute(quiz, cutoff=20)
    a, b = (api.impute(quiz, cutoff=x, m=1, method="pmm") for x in ("9m", timedelta(minutes=9)))
    assert a.equals(b)
