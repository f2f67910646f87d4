"""Which code and which statement an item gets when a step of a formula fails, and the warnings."""

import numpy as np
import pytest
from formula_routes import ON_A_GPU, along
from kernel_cases import general, positive

import lacli

SINGULAR, INDEFINITE = [[1.0, 2], [2, 4]], [[1.0, 2], [2, 1]]


@pytest.fixture(autouse=True, params=["narrow", "wide", "lapack", *ON_A_GPU])
def route(request):
    with along(request.param):
        yield


def stack(**bad):
    """70 positive definite matrices, but for those given as at_INDEX."""
    a = positive((70, 2, 2), "float64")
    for place, matrix in bad.items():
        a[int(place.removeprefix("at_"))] = matrix
    return a


def failures(result):
    places = map(tuple, np.argwhere(result.info).tolist())
    assert np.array_equal(result.info != 0, result.failed_statement != 0)
    return {x: (int(result.info[x]), int(result.failed_statement[x])) for x in places}


def test_the_first_step_that_fails_gives_the_code_and_all_arrays_are_blank():
    a = stack(at_3=INDEFINITE, at_40=SINGULAR, at_69=np.nan)
    text = "t = trace(A)\nx = inv(A)\nL = cholesky(A); p = lu(A).pivots; big = t > 0; z = 1j * t"
    result = lacli.evaluate(text, {"A": a})
    assert failures(result) == {(3,): (2, 3), (40,): (2, 2), (69,): (-4, 1)}
    failed = result.info != 0
    assert all(np.isnan(x[failed]).all() for x in (result.t, result.x, result.L, result.z.imag))
    assert (result.p[failed] == -1).all() and np.array_equal(result.big, ~failed)
    np.testing.assert_array_equal(result.x[~failed], lacli.inv(a[~failed]).inverse)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("x = log(A[0, 0])", -101),
        ("x = inv(sqrt(A))", -101),
        ("x = (1e200 * A) @ (1e200 * A)", -101),
        ("x = expm(-1000 * A)", -100),
        ("x = inv(A, min_rcond=0.9)", -102),
    ],
)
def test_finite_input_is_not_blamed(text, code):
    result = lacli.evaluate(text, {"A": [[-1.0, 2], [2, -9]]})
    assert failures(result) == {(): (code, 1)}


def test_a_lone_product_that_overflows_is_no_command():
    a = np.full((3, 2, 2), 1e200)
    assert lacli.evaluate("x = A @ A", {"A": a}).info.tolist() == [-101] * 3
    assert lacli.evaluate("x = matmul(A, A)", {"A": a}).info.tolist() == [-100] * 3


def test_only_an_input_that_the_step_depends_on_is_blamed():
    inputs = {"A": stack(at_5=INDEFINITE), "B": stack(at_5=np.inf, at_6=np.inf)}
    result = lacli.evaluate("x = sqrt(det(A)); y = 2 * B", inputs)
    assert failures(result) == {(5,): (-101, 1), (6,): (-4, 2)}


def test_what_is_not_written_may_hold_nan():
    a = stack(at_1=INDEFINITE, at_2=[[1, np.nan], [0, 1]])
    text = (
        '_w = eigvalsh(A, uplo="lower"); s = sum(where(_w > 0, log(_w), 0)); _unused = inv(0 * A)'
    )
    result = lacli.evaluate(text, {"A": a})
    assert not failures(result)
    np.testing.assert_allclose(result.s[1:3], [np.log(3), 0])


def test_a_singular_matrix_has_a_determinant_and_no_logarithm_of_it():
    inputs = {"A": stack(at_9=SINGULAR)}
    result = lacli.evaluate("d = det(A); s, _l = slogdet(A)", inputs)
    assert (failures(result), result.d[9], result.s[9]) == ({}, 0, 0)
    assert failures(lacli.evaluate("_s, l = slogdet(A)", inputs)) == {(9,): (-101, 1)}
    assert failures(lacli.evaluate("l = logdet(A).logabsdet", inputs)) == {(9,): (2, 1)}


def test_declarations_and_loop_headers_are_not_counted():
    text = "b: vector\nx = b\nfor _ in range(3):\n    A = A - eye(2)\n    x = solve(A, x)"
    result = lacli.evaluate(text, {"A": [2 * np.eye(2), 9 * np.eye(2)], "b": np.ones(2)})
    assert failures(result) == {(0,): (1, 3)}


def test_a_broadcast_step_fails_all_of_its_partners_unless_they_fail_earlier():
    a, b = stack(at_1=SINGULAR)[:3, None], stack(at_2=INDEFINITE, at_4=INDEFINITE)[:5]
    result = lacli.evaluate("_L = cholesky(B); x = inv(A) @ _L", {"A": a, "B": b})
    expected = {(1, j): (2, 2) for j in range(5)}
    assert failures(result) == expected | {(i, j): (2, 1) for i in range(3) for j in (2, 4)}


def test_a_later_failure_of_a_broadcast_step_does_not_spoil_an_earlier_value():
    text = "_a = 2 * A; x = cholesky(_a + B); y = inv(A) + B"
    result = lacli.evaluate(text, {"A": SINGULAR, "B": stack()})
    assert set(failures(result).values()) == {(2, 3)} and result.info.all()


def test_what_is_computed_once_has_no_batch_axes_and_fails_every_item():
    good = lacli.evaluate("v = inv(W); n = W.shape[0]; x = v @ A", {"W": INDEFINITE, "A": stack()})
    assert (good.v.shape, good.n.shape, good.n, good.x.shape) == ((2, 2), (), 2, (70, 2, 2))
    bad = lacli.evaluate("x = 2 * A; v = inv(W)", {"W": SINGULAR, "A": stack(at_0=np.nan)})
    assert np.isnan(bad.v).all() and np.isnan(bad.x).all()
    assert failures(bad) == {(i,): (2, 2) for i in range(70)} | {(0,): (-4, 1)}


def test_only_the_codes():
    result = lacli.evaluate("L = cholesky(A)", {"A": stack(at_3=INDEFINITE)}, only="info")
    assert list(vars(result)) == ["info", "failed_statement"]
    assert failures(result) == {(3,): (2, 1)}


def test_the_warnings_of_the_commands_name_their_statement():
    a = general((4, 30, 2, 2), "float64")
    nearly = np.array([[[1, 1], [1, 1 + 2.0**-52]], np.eye(2), np.eye(2), np.eye(2)])[::-1, None]
    with pytest.warns(UserWarning) as caught:
        lacli.evaluate("w = eigvalsh(A)\nx = inv(N) + A", {"A": a, "N": nearly})
    first, second = (str(each.message) for each in caught)
    assert first.startswith("statement 1, `w = eigvalsh(A)`: 120 matrices are not Hermitian")
    assert second.startswith("statement 2, `x = inv(N) + A`: 30 matrices are singular")
    assert "first at [3, 0]" in second and "`min_rcond`" in second
