"""A result in Python: how it unpacks, and `lacli.verify`."""

import copy
import pickle

import numpy as np
import pytest
from kernel_cases import CASES, general, inputs_for, run

import lacli

pytestmark = pytest.mark.filterwarnings("error")
A = general((3, 5, 4, 4), "float64")


def test_a_result_unpacks_in_the_manuals_order():
    result = lacli.svd(A)
    assert [*map(id, result)] == [id(result.u), id(result.s), id(result.vh)]
    result = lacli.lu(A, only=("u", "info", "pivots", "l"))
    assert [*map(id, result)] == [id(result.pivots), id(result.l), id(result.u)]
    y, x = lacli.evaluate("y = 2 * a; x = 3 * a", {"a": np.ones((1, 1))})
    assert (y, x) == (2, 3)


@pytest.mark.parametrize("name", CASES)
def test_a_right_result_passes_and_a_wrong_one_raises(name):
    inputs = inputs_for(name, (2, 3, 4, 4), "complex64")
    result = run(name, *inputs)
    assert lacli.verify(result, *inputs, strict=True) is True
    next(iter(result))[1, 2] *= 1.01
    with pytest.raises(AssertionError, match=r"1 of 6 matrices failed\n\[1,2\]: the test"):
        lacli.verify(result, *inputs)


def test_options_and_broadcasting_are_those_of_the_call():
    b = general((5, 4), "float64")
    assert lacli.verify(lacli.solve(A[:, :1], b, vector=True), A[:, :1], b)
    assert lacli.verify(lacli.svd(A[0, 0].tolist(), keep=2), A[0, 0].tolist())
    with pytest.raises(AssertionError, match="15 of 15"):
        lacli.verify(lacli.inv(A), A + 1)
    with pytest.raises(AssertionError, match="below 1e-06"):
        lacli.verify(lacli.inv(A), A, threshold=1e-6)


@pytest.mark.parametrize(
    ("a", "words"), [([np.eye(2), -np.eye(2)], r"at \[1\]: info is not 0"), (A[:0], "no matrices")]
)
def test_what_is_not_checked_never_passes_in_silence(a, words):
    with pytest.warns(UserWarning, match=words):
        lacli.verify(lacli.cholesky(a), a)
    with pytest.raises(AssertionError, match=words):
        lacli.verify(lacli.cholesky(a), a, strict=True)


def test_the_result_of_a_formula():
    formula = "b: vector; x = solve(A + h * eye(4), b); total = batch_sum(x); big = x[0] > 0"
    inputs = {"A": A, "b": A[0, :, 0].tolist(), "h": np.float64(0.5)}
    assert lacli.verify(lacli.evaluate(formula, inputs, only="x"), inputs, strict=True)
    result = lacli.evaluate(formula, inputs)
    assert lacli.verify(copy.deepcopy(result), inputs, strict=True)
    for other in {"h": 1}, {"A": A[0]}, {"c": 1}:
        with pytest.raises(ValueError, match=r"another|dictionary"):
            lacli.verify(result, inputs | other)
    result.total[0] += 1e-3
    with pytest.raises(AssertionError, match="the test 'total"):
        lacli.verify(result, inputs)
    result.x[2, 4] *= 2
    with pytest.raises(AssertionError, match=r"\[2,4\]: the test 'x"):
        lacli.verify(result, inputs)


def test_copies_are_verified_and_damage_is_found():
    for result in copy.copy(lacli.qr(A)), pickle.loads(pickle.dumps(lacli.qr(A))):
        assert lacli.verify(result, A)
    result.r = result.r[0]
    with pytest.raises(AssertionError, match=r"r is \(5, 4, 4\)"):
        lacli.verify(result, A)
    del result.q
    with pytest.raises(AssertionError, match="lost q"):
        lacli.verify(result, A)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: lacli.verify(A, lacli.inv(A)), "and then its inputs"),
        (lambda: lacli.verify(lacli.solve(A, A), A), r"lacli.verify\(result, a, b\)"),
        (lambda: lacli.verify(lacli.inv(A), A[0]), "does not fit"),
        (lambda: lacli.verify(lacli.inv(A), A.astype("f4")), "does not fit"),
        (lambda: lacli.verify(lacli.inv(A), A, threshold=np.inf), "threshold"),
    ],
)
def test_a_wrong_call_is_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call()
