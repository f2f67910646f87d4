"""A quick, seeded part of the hunt. Nothing here is timed."""

from dataclasses import replace
from itertools import islice

import pytest

from .cases import CASES
from .plan import Recipe, plan
from .report import describe
from .tally import Tally


def assert_no_findings(trials, accuracy):
    tally = Tally()
    for trial in trials:
        tally.examine(trial, accuracy)
    assert tally.matrices.total() > 0
    assert any(score.compared for score in tally.scores.values()) == accuracy
    if tally.findings():
        pytest.fail(describe(tally), pytrace=False)


@pytest.mark.parametrize("name", CASES)
def test_no_result_is_wrong_and_no_failure_needless(name):
    """Any family, dtype and options, on every CPU route."""
    recipes = islice(plan(10**6, seed=0, names=[name], large=False), 63)
    trials = (replace(recipe, count=min(recipe.count, 19)).trial() for recipe in recipes)
    assert_no_findings(trials, accuracy=False)


@pytest.mark.parametrize("name", ["svd", "eigh"])
@pytest.mark.parametrize("route", ["narrow", "lapack"])
@pytest.mark.parametrize("grading", ["both-shrink", "both-grow"])
def test_graded_bands_keep_their_small_values_as_in_lapack(name, route, grading):
    """Here LAPACK is accurate by design, and not by the luck of one machine's rounding."""
    family = {"pattern": "upper-bidiagonal", "grading": grading, "near_range_ends": False}
    trials = (Recipe((seed,), name, route, 4, 37).trial(**family) for seed in range(8))
    assert_no_findings(trials, accuracy=True)
