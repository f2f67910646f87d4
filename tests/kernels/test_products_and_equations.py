"""What is particular to matmul, polar, pinv, sylvester and lyapunov."""

import warnings
from itertools import product

import numpy as np
import pytest
from kernel_cases import (
    assert_close,
    checked,
    damped,
    general,
    hermitian,
    right_half,
    unitary,
    verified,
)
from oracle import adjoint, ldexp

import lacli
from lacli.errors import InputError

pytestmark = pytest.mark.filterwarnings("error", "ignore::lacli.errors.HostStepWarning")
NOT_UNIQUE = 2


def test_matmul_with_each_transposition(route, dtype):
    for (m, k, n), trans_a, trans_b in product([(2, 3, 4), (19, 35, 1), (1, 5, 18)], "ntc", "ntc"):
        a = general((3, m, k) if trans_a == "n" else (3, k, m), dtype)
        b = general((3, k, n) if trans_b == "n" else (3, n, k), dtype)
        checked("matmul", a, b, trans_a=trans_a, trans_b=trans_b)


def test_matmul_with_vectors_broadcasting_and_nothing(route, dtype):
    a = general((4, 1, 5, 3), dtype)
    checked("matmul", a, general((6, 3), dtype), vector=True)
    checked("matmul", a, general((5,), dtype), trans_a="c")
    checked("matmul", a[0, 0], general((70, 3, 2), dtype))
    checked("matmul", a, general((3, 0), dtype))
    checked("matmul", a, general((0, 3), dtype), trans_b="t")
    assert lacli.matmul(a[..., :0], a[0, 0, :0]).product.tolist() == np.zeros((4, 1, 5, 3)).tolist()


def test_matmul_gives_the_same_bits_beside_a_failure(cpu_route, dtype):
    """That takes its neighbours from the kernel on rows to the one in lanes."""
    for n, trans in product([2, 3, 4, 7, 21, 53], "nc"):
        a, b = general((2, 9, n, n), dtype)
        clean = lacli.matmul(a, b, trans_a=trans).product
        a[0] = np.nan
        assert lacli.matmul(a, b, trans_a=trans).product[1:].tobytes() == clean[1:].tobytes()


def test_matmul_overflows_only_if_the_product_does(route, dtype):
    a = np.array([[[1, 1, -1]], [[1, 1, 1]]], dtype) * np.finfo(dtype).max
    result = lacli.matmul(a, np.ones((3, 1), dtype))
    assert result.info.tolist() == [0, -100]
    assert result.product[0] == np.finfo(dtype).max


def test_polar_on_the_left_and_of_any_rank(route, dtype):
    for shape, side in product([(4, 4), (7, 3), (3, 7)], ["left", "right"]):
        a = general((4, *shape), dtype)
        a[1], a[2, 0], a[3] = 0, a[2, 1], 1
        verified("polar", a, side=side)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_polar_as_a_rotation(route, dtype):
    for n, side in product([1, 2, 3, 9, 40], ["left", "right"]):
        a = general((12, n, n), dtype)
        a[1], a[2, 0] = 0, 0
        result = verified("polar", a, side=side, rotation=True)
        mirrors = np.linalg.slogdet(a[3:])[0] < 0
        assert ((np.linalg.eigvalsh(result.p[3:])[:, 0] < 0) == mirrors).all()
        assert_close(checked("polar", a, side=side, rotation=True, only=("p",)).p, result.p)


def test_pinv_of_low_rank(route, dtype):
    for m, n, rank in (4, 4, 2), (9, 5, 3), (5, 9, 1), (300, 3, 2), (3, 3, 0):
        a = np.round(3 * general((5, m, rank), dtype)) @ np.round(
            3 * general((5, rank, n), dtype, 1)
        )
        result = verified("pinv", a, rtol=1e-5)
        assert (result.rank == np.linalg.matrix_rank(a, rtol=1e-5)).all()
        assert_close(result.inverse, np.linalg.pinv(a.astype(complex), rtol=1e-5))


def test_pinv_of_a_long_matrix_makes_no_square_of_its_length(route):
    a = general((200_000, 2), "float64")
    assert_close(lacli.pinv(a).inverse @ a, np.eye(2))


def test_sylvester_of_any_two_orders_and_scales(route, dtype):
    far = np.finfo(dtype).maxexp // 3
    for m, n in (1, 9), (9, 1), (4, 20), (17, 26), (3, 0), (0, 3), (70, 67):
        a, b = (general((3, k, k), dtype) / max(k, 1) ** 0.5 for k in (m, n))
        a, b = a + 3 * np.eye(m, dtype=dtype), b + 3 * np.eye(n, dtype=dtype)
        c = general((3, m, n), dtype)
        verified("sylvester", ldexp(a, [0, far, -far]), ldexp(b, [0, -far, 0]), c)


def test_three_inputs_broadcast(route, dtype):
    a, b = right_half((4, 1, 3, 3), dtype), right_half((2, 2), dtype)
    checked("sylvester", a, b, general((5, 3, 2), dtype))


def test_a_hermitian_q_gives_a_hermitian_x(route, dtype):
    for n in 1, 2, 5, 19:
        q = hermitian((6, n, n), dtype)
        q[0] = general((n, n), dtype)
        verified("lyapunov", -right_half(q.shape, dtype), q)
        verified("lyapunov-discrete", damped(q.shape, dtype), q)


def test_the_discrete_equation_at_any_scale(route, dtype):
    far = np.finfo(dtype).maxexp // 3
    a, q = ldexp(right_half((4, 3, 3), dtype), [-2 * far, -3, 3, far]), hermitian((4, 3, 3), dtype)
    verified("lyapunov-discrete", a, q)


def test_equations_without_a_unique_solution(route, dtype):
    q, c = unitary((9, 3, 3), dtype), general((3, 3), dtype)
    a = (q * [1, -1, 0.5] @ adjoint(q)).astype(dtype)
    for result in [
        lacli.sylvester(a, -a[::-1], c),
        lacli.sylvester(0 * c, 0 * c, 0 * c),
        lacli.lyapunov(a, c),
        lacli.lyapunov(c - adjoint(c), c),
        lacli.lyapunov(a, c, discrete=True),
        lacli.lyapunov(q.astype(dtype), c, discrete=True),
    ]:
        assert (result.info == NOT_UNIQUE).all() and np.isnan(result.x).all()


@pytest.mark.parametrize("n", [3, 8])
def test_no_singular_equation_passes_in_silence(route, dtype, n):
    stochastic = np.random.default_rng(0).multinomial(16, [1 / n] * n, (900, n)).astype(dtype) / 16
    singular = np.round(2 * general((900, n, n), dtype))
    singular[:, 2] = singular[:, 0] - singular[:, 1]
    for a, q, discrete in (
        (stochastic, np.eye(n, dtype=dtype), True),
        (singular, 0 * singular, False),
    ):
        with warnings.catch_warnings(record=True, action="always") as caught:
            info = lacli.lyapunov(a, q, discrete=discrete).info
        doubts = [str(each.message) for each in caught if "unique" in str(each.message)]
        assert np.count_nonzero(info) + sum(int(text.split()[0]) for text in doubts) == len(a)


def test_defective_eigenvalues_that_clash_are_warned_of(route, dtype):
    q = unitary((2, 3, 3), dtype)
    a, b = (q @ (np.eye(3) + np.eye(3, k=1)) @ adjoint(q)).astype(dtype)
    with pytest.warns(UserWarning, match="1 equation is close to having no unique solution"):
        lacli.sylvester(a, -b, general((3, 3), dtype))


@pytest.mark.parametrize(
    ("function", "shapes", "options", "message"),
    [
        (lacli.matmul, [(2, 3), (2, 3)], {}, "A needs a B with 3 rows, and B has 2"),
        (lacli.matmul, [(2, 3), (3,)], {"trans_b": "t"}, "`trans_b` applies to a B of matrices"),
        (lacli.polar, [(2, 3)], {"rotation": True}, "`rotation` needs square matrices"),
        (lacli.polar, [(2, 2)], {"rotation": True}, "`rotation` needs real matrices"),
        (lacli.pinv, [(2, 2)], {"rtol": -1}, "`rtol` is a finite number of at least 0"),
        (lacli.sylvester, [(2, 2), (3, 3), (3, 2)], {}, "C has to be 2×3, and it is 3×2"),
        (lacli.sylvester, [(3, 3), (3, 2), (2, 2)], {}, "needs a square B, and it is 3×2"),
        (lacli.matmul, [(2, 2), (2, 2)], {"trans_a": "T"}, "`trans_a` is one of n, t, c"),
        (lacli.lyapunov, [(2, 2), (3, 3)], {}, "Q has to be 2×2"),
    ],
)
def test_refusals(function, shapes, options, message):
    with pytest.raises(InputError, match=message):
        function(*(general(shape, "complex128") for shape in shapes), **options)
