"""`verify` on products, polar factors, pseudo-inverses and matrix equations from SciPy."""

from itertools import product

import numpy as np
import pytest
import scipy.linalg
from function_results import (
    RIGHT,
    UNDECIDED,
    WRONG,
    believed,
    jordan,
    judge,
    normal,
    spoilt,
    turned,
    with_eigenvalues,
)
from scipy_results import adjoint

from lacli.operations import DTYPES

every_dtype = pytest.mark.parametrize("dtype", DTYPES)
every_shape = pytest.mark.parametrize("shape", [(4, 4), (5, 3), (3, 5), (1, 1)])


def scales(dtype):
    bits = np.finfo(dtype).maxexp - 12
    return 1.0, 2.0**bits, 2.0**-bits


@every_dtype
def test_products(dtype):
    a, b = normal((3, 3), dtype), normal((3, 3), dtype, 1)
    applied = {"n": np.asarray, "t": np.transpose, "c": adjoint}
    for (left, right), scale in product(product("ntc", repeat=2), scales(dtype)):
        x, options = applied[left](a) @ applied[right](b), {"trans_a": left, "trans_b": right}
        assert judge("matmul", [a * scale, b], x * scale, **options) == RIGHT
        assert judge("matmul", [a * scale, b / scale], spoilt(x), **options) == WRONG
        assert (judge("matmul", [a, b], x) == RIGHT) == (left == right == "n")
        assert not believed("matmul", [a * scale, b], -100, **options)
    assert judge("matmul", [a[:2], b[0]], a[:2] @ b[0], vector=True) == RIGHT
    assert believed("matmul", [a * scales(dtype)[1], b * 2**14], -100)


def test_each_entry_of_a_product_counts():
    a = np.diag([1e150, 1e-150])
    assert judge("matmul", [a, a], np.diag([1e300, 1e-300])) == RIGHT
    assert judge("matmul", [a, a], np.diag([1e300, 0])) == WRONG
    assert judge("matmul", [[[1e308, -1e308]], [[1.5], [1.0]]], [[5e307]]) == RIGHT
    assert judge("matmul", [np.ones((2, 0)), np.ones((0, 2))], np.zeros((2, 2))) == RIGHT
    assert judge("matmul", [np.ones((2, 0)), np.ones((0, 2))], np.eye(2)) == WRONG


@every_dtype
@every_shape
@pytest.mark.parametrize("side", ["right", "left"])
def test_polar_factors(dtype, shape, side):
    a = normal(shape, dtype)
    u, p = scipy.linalg.polar(a, side)
    for scale, names in product(scales(dtype), ("u", "p", "up")):
        inputs = [a * scale]
        right = {name: {"u": u, "p": p * scale}[name] for name in names}
        assert judge("polar", inputs, right, side=side) == RIGHT
        assert judge("polar", inputs, {k: -x for k, x in right.items()}, side=side) == WRONG
        for name in names:
            assert judge("polar", inputs, right | {name: spoilt(right[name])}, side=side) == WRONG


def test_a_singular_matrix_has_many_u_and_one_p():
    a = np.diag([2.0, 0])
    for last in (1, -1):
        assert judge("polar", [a], {"u": np.diag([1.0, last]), "p": a}) == RIGHT
    assert judge("polar", [a], {"u": a / 2, "p": a}) == WRONG
    assert judge("polar", [a[:1]], {"u": a[:1] / 2, "p": np.diag([2, 1e-9])}) == WRONG


@pytest.mark.parametrize("names", ["u", "p", "up"])
def test_a_rotation_gives_up_the_smallest_singular_value(names):
    q = scipy.linalg.expm(normal((3, 3)) - normal((3, 3)).T)
    a = q @ with_eigenvalues([3, 2, -1])

    def verdict(*w, rotation=True):
        p = with_eigenvalues(w)
        factors = {"u": a @ np.linalg.inv(p), "p": p}
        return judge("polar", [a], {name: factors[name] for name in names}, rotation=rotation)

    assert verdict(3, 2, -1) == verdict(3, 2, 1, rotation=False) == RIGHT
    assert verdict(3, 2, 1) == verdict(3, -2, 1) == verdict(3, 2, -1, rotation=False) == WRONG


@every_dtype
@every_shape
def test_pseudo_inverses(dtype, shape):
    a = normal(shape, dtype)
    x, rank = scipy.linalg.pinv(a, return_rank=True)
    for scale, more in product(scales(dtype), ({}, {"rank": rank})):
        assert judge("pinv", [a * scale], {"inverse": x / scale} | more) == RIGHT
        assert judge("pinv", [a * scale], {"inverse": spoilt(x) / scale} | more) == WRONG
        assert not believed("pinv", [a * scale], -100)
    assert judge("pinv", [a], {"rank": rank - 1}) == WRONG
    assert judge("pinv", [0 * a], {"inverse": 0 * x, "rank": 0}) == RIGHT
    assert judge("pinv", [0 * a], x) == WRONG
    assert believed("pinv", [a * scales(dtype)[2] / 2**18], -100)


def test_the_tolerance_decides_the_rank():
    a = with_eigenvalues([1, 1e-6, 0])
    fine, coarse = with_eigenvalues([1, 1e6, 0]), with_eigenvalues([1, 0, 0])
    assert judge("pinv", [a], fine) == judge("pinv", [a], coarse, rtol=1e-3) == RIGHT
    assert judge("pinv", [a], coarse) == judge("pinv", [a], fine, rtol=1e-3) == WRONG
    assert judge("pinv", [a], spoilt(fine, 1e-5)) == WRONG
    assert judge("pinv", [a], fine, rtol=1e-6) == judge("pinv", [a], coarse, rtol=1e-6) == RIGHT
    assert judge("pinv", [a], {"inverse": fine, "rank": 1}, rtol=1e-6) == WRONG
    assert judge("pinv", [a], with_eigenvalues([1, 1e6, 7e17]), rtol=0) == UNDECIDED


@every_dtype
@every_shape
def test_sylvesters_equation(dtype, shape):
    (m, n), c = shape, normal(shape, dtype, 2)
    a, b = normal((m, m), dtype) + 3 * np.eye(m, dtype=dtype), jordan(n, 2).astype(dtype)
    x = scipy.linalg.solve_sylvester(a, b, c)
    for scale in scales(dtype):
        for inputs, right in ([a * scale, b * scale, c], x / scale), ([a, b, c * scale], x * scale):
            assert judge("sylvester", inputs, right) == RIGHT
            assert judge("sylvester", inputs, spoilt(right)) == WRONG
            assert not believed("sylvester", inputs, 2)
    assert believed("sylvester", [a / 2**20, b / 2**20, c * scales(dtype)[1]], -100)


@every_dtype
@pytest.mark.parametrize("discrete", [False, True])
def test_lyapunovs_equation(dtype, discrete):
    a, q = normal((4, 4), dtype) / 5 - np.eye(4, dtype=dtype) / 4, normal((4, 4), dtype, 1)
    solve = getattr(scipy.linalg, f"solve_{'discrete' if discrete else 'continuous'}_lyapunov")
    x = solve(a, q).astype(dtype)
    for scale in scales(dtype):
        assert judge("lyapunov", [a, q * scale], x * scale, True, discrete=discrete) == RIGHT
        assert judge("lyapunov", [a, q * scale], spoilt(x) * scale, discrete=discrete) == WRONG
    assert judge("lyapunov", [a, q], x, discrete=not discrete) == WRONG
    assert judge("lyapunov", [a, q], x.T, discrete=discrete) == WRONG
    assert not any(believed("lyapunov", [a, q], info, discrete=discrete) for info in (2, 3, -100))
    q, x = q + adjoint(q), x + adjoint(x)
    assert judge("lyapunov", [a, q], x, True, discrete=discrete) == RIGHT
    x[0, 1] *= 1 + 2 * np.finfo(dtype).eps
    assert judge("lyapunov", [a, q], x, True, discrete=discrete) == WRONG


def test_a_huge_matrix_in_the_discrete_equation():
    a, q = np.diag([1e200, 2e200]), np.diag([1e300, 4e300])
    assert judge("lyapunov", [a, q], -1e-100 * np.eye(2), discrete=True) == RIGHT
    assert judge("lyapunov", [a, q], 1e-100 * np.eye(2), discrete=True) == WRONG


def test_eigenvalues_that_clash():
    c = np.ones((3, 3))
    for gap in (0, 1e-9):
        a = turned(np.diag([2, -2 + gap, 5]))
        assert believed("lyapunov", [a, c], 2) == (gap == 0)
        assert believed("sylvester", [a, turned(np.diag([2, 7, 8]), 2), c], 2) == (gap == 0)
        a = turned(np.diag([2, 0.5 + gap, 5]))
        assert believed("lyapunov", [a, c], 2, discrete=True) == (gap == 0)
    assert believed("sylvester", [turned(jordan(3, 1)), turned(jordan(3, -1), 2), c], 2)
    assert believed("lyapunov", [turned(jordan(3, 1)), c], 2, discrete=True)
    assert judge("sylvester", [np.eye(3), -np.eye(3), 0 * c], c) == WRONG
    assert judge("lyapunov", [[[0, 1.0], [-1, 0]], np.zeros((2, 2))], np.eye(2)) == UNDECIDED


@pytest.mark.parametrize(("m", "n"), [(0, 0), (0, 2), (2, 0)])
def test_empty_matrices(m, n):
    a = np.zeros((m, n))
    for name, inputs, outputs in [
        ("matmul", [a, np.ones((n, 3))], {"product": np.zeros((m, 3))}),
        ("polar", [a], {"u": a, "p": np.zeros((n, n))}),
        ("pinv", [a], {"inverse": a.T, "rank": 0}),
        ("sylvester", [np.eye(m), np.eye(n), a], {"x": a}),
    ]:
        assert judge(name, inputs, outputs, True) == RIGHT
        assert not any(believed(name, inputs, info) for info in (-100, 1, 2))
