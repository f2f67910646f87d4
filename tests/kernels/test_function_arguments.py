"""Arguments that Python would let through, and arrays that were not asked for."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest

import lacli


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (lacli.svd, {"full": "no"}),
        (lacli.qr, {"pivoting": "False"}),
        (lacli.eigh, {"descending": 2}),
        (lacli.schur, {"complex": [0]}),
        (lacli.svd, {"only": 5}),
        (lacli.svd, {"only": [["s"]]}),
        (lacli.hessenberg, {"low": True}),
        (lacli.qr, {"only": np.array(5)}),
        (partial(lacli.lstsq, np.eye(3)), {"rtol": True}),
        (partial(lacli.lstsq, np.eye(3)), {"rtol": 10**400}),
        (partial(lacli.trsm, np.eye(3)), {"alpha": 10**400}),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(function, options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        function(np.eye(3), **options)


@pytest.mark.parametrize(("value", "columns"), [(1, 3), (np.True_, 3), (0, 2), (None, 2)])
def test_flags_take_whatever_is_plainly_true_or_false(value, columns):
    assert lacli.qr(np.ones((3, 2)), full=value).q.shape == (3, columns)


def test_a_missing_array_says_how_to_get_it():
    result = lacli.inv(np.eye(2))
    with pytest.raises(AttributeError, match=r"only=\('inverse', 'rcond'\)"):
        _ = result.rcond
    with pytest.raises(AttributeError, match=r"no 'u'; it holds inverse, info$"):
        _ = result.u
    assert vars(pickle.loads(pickle.dumps(copy.deepcopy(result)))).keys() == {"inverse", "info"}


def test_no_hint_names_a_call_that_would_be_refused():
    a = np.eye(2)
    with pytest.raises(AttributeError, match=r"qr has none with these options$"):
        _ = lacli.qr(a).permutation
    with pytest.raises(AttributeError, match=r"it holds x, info$"):
        _ = lacli.trsm(a, a).rcond


@pytest.mark.parametrize(
    ("function", "twin"),
    [(lacli.eigh, "eig"), (lacli.cholesky, "lu"), (lacli.tridiagonal, "hessenberg")],
)
def test_the_warning_of_an_unsymmetric_input_names_the_general_command(function, twin):
    with pytest.warns(UserWarning, match=f"use `{twin}`"):
        function([[2, 5], [0, 2]])
