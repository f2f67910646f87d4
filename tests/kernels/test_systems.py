"""solve, inv, lstsq, tridiagonal-solve, logdet and rcond: their hard cases, and SciPy's answers."""

import ctypes

import mpmath
import numpy as np
import pytest
import scipy.linalg
from kernel_cases import (
    assert_close,
    assert_same_bits,
    general,
    inputs_for,
    lopsided_on_purpose,
    positive,
    run,
    singular_on_purpose,
    unitary,
    verified,
)
from oracle import adjoint

import lacli
from lacli.backends import Block, cpu, open_solver
from lacli.operations import OPERATIONS, bind

pytestmark = singular_on_purpose
SHARING = ["solve", "solve-positive", "lstsq"]


def with_singular_values(m, n, s, dtype, count=4):
    u, v = unitary((count, m, len(s)), dtype), unitary((count, n, len(s)), dtype, 1)
    return (u * s @ adjoint(v)).astype(dtype)


@pytest.mark.parametrize("name", [*SHARING, "tridiagonal-solve"])
def test_any_number_of_columns(route, name, dtype):
    a, _ = inputs_for(name, (5, 6, 6), dtype)
    for columns in (0, 1, 2, 9, 40):
        verified(name, a, general((5, 6, columns), dtype))
    assert verified(name, a, general((5, 6), dtype), vector=True).x.shape == (5, 6)
    assert verified(name, a, general((6,), dtype)).x.shape == (5, 6)


@pytest.mark.parametrize("name", SHARING)
@pytest.mark.parametrize(("of_a", "of_b"), [((), (70,)), ((5, 1), (7,)), ((5,), (9, 1))], ids=str)
@lopsided_on_purpose
def test_a_broadcast_a_gives_the_bits_of_its_copies(cpu_route, name, dtype, of_a, of_b):
    batch, limits = np.broadcast_shapes(of_a, of_b), np.finfo(dtype)
    for n, columns in (1, 1), (5, 2), (24, 1), *[(131, 1)] * (cpu_route == "lapack" and not of_a):
        a, b = inputs_for(name, (*of_a, n, n), dtype)[0], general((*of_b, n, columns), dtype)
        b[2], b[3] = np.inf, limits.max / 2
        if of_a:
            a[1], a[2], a[3] = np.nan, 1, a[3] * (limits.max / 8)
        copies = np.broadcast_to(a, (*batch, n, n)).copy()
        assert_same_bits(run(name, a, b, only="all"), run(name, copies, b, only="all"))


@pytest.mark.parametrize("shape", [(65, 7), (7, 20), (40, 18)], ids=str)
def test_a_rectangular_a_is_shared_too(cpu_route, dtype, shape):
    a, b = general((2, 1, *shape), dtype), general((30, shape[0], 1), dtype)
    a[1, 0, 1], a[1, 0, :, 1] = a[1, 0, 0], a[1, 0, :, 0]
    assert_same_bits(verified("lstsq", a, b), run("lstsq", np.repeat(a, 30, axis=1), b, only="all"))


@pytest.mark.parametrize("name", ["solve", "lstsq"])
def test_a_is_factored_once_across_blocks(cpu_route, monkeypatch, name):
    a, b = general((3, 1, 6, 6), "float64"), general((4, 6, 1), "float64")
    problem = bind(OPERATIONS[name](), [a, b], ["x"])
    expected = getattr(lacli, name)(a, b).x.reshape(12, 6, 1)
    factored, run = [], cpu.CpuSolver._launch

    def spy(solver, inputs, *rest):
        factored.extend([len(inputs[0].items)] * (len(inputs) == 1))
        return run(solver, inputs, *rest)

    monkeypatch.setattr(cpu.CpuSolver, "_launch", spy)
    buffer = np.empty((1, 6, 6))
    for whole in True, False:
        solver = open_solver(problem)
        for start in range(0, 12, 2):
            buffer[0] = a[start // 4, 0]
            index = np.full(2, start // 4 * whole)
            out = {"x": np.empty((2, 6, 1)), "info": np.empty(2, np.int32)}
            blocks = [Block(a[:, 0] if whole else buffer, index), Block(b[start % 4 :][:2])]
            solver.solve(blocks, out)
            np.testing.assert_array_equal(out["x"], expected[start : start + 2])
    assert factored == [3, 1, 1, 1]


def test_a_shared_matrix_that_is_not_hermitian_is_counted_for_each_b(route):
    with pytest.warns(UserWarning, match="7 matrices are not Hermitian.*`assume` general"):
        lacli.solve([[2.0, 5], [1, 2]], np.ones((7, 2, 1)), assume="positive")


def test_singular_matrices_name_their_pivot(route, dtype):
    a = np.array([np.eye(3), np.diag([1, 0, 1]), np.ones((3, 3)), np.zeros((3, 3))], dtype)
    b, info = general((4, 3, 2), dtype), [0, 2, 2, 1]
    for name, inputs in ("solve", (a, b)), ("solve-positive", (a, b)), ("inv", (a,)):
        verified(name, *inputs, info=info)
    assert verified("lu", a, info=info).rcond.tolist() == [1, 0, 0, 0]
    result = verified("logdet", a, info=info)
    assert result.sign.tolist() == [1, 0, 0, 0]
    assert result.logabsdet.tolist() == [0, -np.inf, -np.inf, -np.inf]


@pytest.mark.parametrize("name", ["solve", "lstsq", "tridiagonal-solve"])
def test_only_a_solution_that_overflows_is_an_overflow(route, name, dtype):
    big = float(np.finfo(dtype).max) / 2
    # Elimination overflows in the first; in the second, the products in A X do.
    a = np.array([[[1.5, 1.5], [-1.5, 1.5]], [[2**-20, 2**-20], [0, 2**-30]]]) * big
    a = np.concatenate([a, [np.eye(2) / 8]])
    if name == "tridiagonal-solve":
        a = np.stack([a[:, [0, 0], [1, 1]], a[:, [0, 1], [0, 1]], a[:, [1, 1], [0, 0]]], axis=1)
    b = np.array([[1.5, 1.5], [0, 2**-1], [1, 1]]) * big
    x = verified(
        name, a.astype(dtype), b.astype(dtype), only=["x"], vector=True, info=[0, 0, -100]
    ).x
    assert_close(x[0], np.array([0, 1]))
    np.testing.assert_allclose(x[1], [-(2**29), 2**29], rtol=1e-3)


def test_pivots_far_apart_are_kept(route):
    a = np.diag([1e300, 1e-300])
    np.testing.assert_allclose(verified("inv", a).inverse, np.diag([1e-300, 1e300]), rtol=1e-15)
    for name in "solve", "solve-positive":
        np.testing.assert_allclose(verified(name, a, a).x, np.eye(2), rtol=1e-15)


@pytest.mark.parametrize("name", ["lu", "cholesky-upper", "solve", "solve-positive", "inv"])
def test_rcond_is_the_true_one_or_an_estimate_at_any_scale(route, name, dtype):
    q = unitary((6, 9, 9), dtype)
    a = q * np.geomspace(1, 1e-3, 9) @ adjoint(q)
    true = 1 / np.linalg.cond(a, 1).real
    b = [np.zeros((9, 1), dtype)] * name.startswith("solve")
    for scale in 1, float(np.finfo(dtype).max) / 2, float(np.finfo(dtype).tiny) * 64:
        rcond = run(name, (a * scale).astype(dtype), *b, only=("rcond",)).rcond
        assert (rcond > 0.99 * true).all() and (rcond < 3 * true).all()


def test_rcond_exposes_what_info_does_not(route):
    a = with_singular_values(30, 30, np.ones(24), "float64", count=20)
    assert (verified("lu", a).rcond < 1e-15).all()
    assert verified("lu", np.zeros((0, 0))).rcond == 1
    with pytest.raises(ValueError, match="no array 'rcond' unless the matrices are square"):
        lacli.lu(np.ones((3, 2)), only="rcond")


@pytest.mark.parametrize("shape", [(9, 1), (1, 9), (12, 5), (5, 12), (7, 7), (40, 19)], ids=str)
def test_lstsq_agrees_with_scipy_at_any_rank(route, dtype, shape):
    m, n = shape
    for rank in {0, min(shape) // 2, min(shape)}:
        a = with_singular_values(m, n, np.linspace(2, 1, rank), dtype)
        b = general((4, m, 2), dtype)
        result = verified("lstsq", a, b)
        assert result.rank.tolist() == [rank] * 4
        x, _, _, s = scipy.linalg.lstsq(a[0], b[0], cond=1e-4)
        assert_close(result.x[0], x)
        assert_close(result.s[0], s)


def test_rtol_decides_the_rank(route, dtype):
    a, b = with_singular_values(8, 4, [1, 0.1, 0.01, 0.001], dtype), general((4, 8, 1), dtype)
    for rtol, rank in (0, 4), (9e-4, 4), (1.1e-3, 3), (0.05, 2), (1, 0), (1e300, 0):
        assert verified("lstsq", a, b, rtol=rtol).rank.tolist() == [rank] * 4


def test_lstsq_without_rows_or_columns():
    for m, n in (0, 3), (3, 0):
        result = verified("lstsq", np.ones((2, m, n)), np.ones((2, m, 4)))
        np.testing.assert_array_equal(result.x, np.zeros((2, n, 4)))
        assert result.rank.tolist() == [0, 0]


def test_tridiagonal_solve_pivots(route, dtype):
    bands, b = general((5, 3, 40), dtype), general((5, 40, 2), dtype)
    bands[:, 1] = 0
    x = verified("tridiagonal-solve", bands, b).x
    assert_close(x[0], scipy.linalg.solve_banded((1, 1), bands[0], b[0]))
    # Of odd order, that matrix is singular.
    verified("tridiagonal-solve", bands[:, :, :39], b[:, :39], info=39)


def test_a_long_tridiagonal_system_and_its_exact_info():
    n = 300_001
    bands = np.zeros((2, 3, n), np.float32)
    bands[0], bands[1, 1, :-2] = [[1], [4], [1]], 1
    verified("tridiagonal-solve", bands, general((n,), "float32"), info=[0, n - 1])
    too_long = np.broadcast_to(np.float32(1), (3, 2**24 + 1))
    with pytest.raises(ValueError, match=r"can count to 16,777,216.*wider dtype"):
        lacli.tridiagonal_solve(too_long, too_long[0])


def test_logdet_agrees_with_numpy(route, dtype):
    a = general((200, 5, 5), dtype)
    result, (sign, size) = verified("logdet", a), np.linalg.slogdet(a.astype("complex128"))
    assert_close(result.sign, sign)
    assert_close(result.logabsdet, size)


def test_the_logarithm_is_accurate_to_the_last_places(route):
    for dtype in np.float32, np.float64:
        x = np.concatenate([np.linspace(0.5, 2, 999), 1 + np.geomspace(1e-15, 0.1, 99)])
        x = np.concatenate([x, np.geomspace(1e-44, 1e38, 99)]).astype(dtype)
        size = lacli.logdet(x[:, None, None]).logabsdet
        np.testing.assert_allclose(size, np.log(x.astype(float)), rtol=3 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("a", "sign", "decades"),
    [
        (np.eye(40) * 1e300, 1, 12000),
        (np.eye(41) * -1e-300, -1, -12300),
        (np.diag([1e308, 2.0**-1074]), 1, 308 - 1074 * np.log10(2)),
        ([[1e308, 1e308], [-1e308, 1e308]], 1, 616 + np.log10(2)),
        ([[1, 1e-200], [1e-200, 0]], -1, -400),
        ([[1e300, 1e300], [1e-300, 2e-300]], 1, 0),
        ([[1e300, 1e-300], [1e300, 2e-300]], 1, 0),
        (np.eye(5, k=-1) + np.eye(5) * 1e-100, 1, -500),
        # A fill-in underflows, and several pivots that are harmless alone magnify the loss.
        (
            [[1e-200, 0, 4e-280], [3e-130, 0, 2e-100], [5e-70, 8e-200, 9e-150]],
            -1,
            np.log10(16) - 500,
        ),
        ([[2e-180, 0, 0], [0, 4e-160, 8], [4e-110, 7e-270, 8e-180]], -1, np.log10(112) - 450),
        ([[9e-90, 0, 8e-250], [7, 4e-260, 0], [7e-100, 8e-230, 2e-110]], 1, np.log10(72) - 460),
        (
            [[7e-150, 0, 8e-290], [1e-60, 7e-290, 6e-290], [0, 2e-260, 3e-80]],
            1,
            np.log10(147) - 520,
        ),
    ],
)
def test_logdet_neither_overflows_nor_underflows(route, a, sign, decades):
    for dtype in "float64", "complex128":
        result = verified("logdet", np.array(a, dtype))
        assert result.sign == sign
        assert result.logabsdet == pytest.approx(decades * np.log(10), rel=1e-14, abs=1e-12)


@pytest.mark.parametrize(
    ("n", "pivot", "faint", "kind"),
    [
        (4, 1e-17, 1e-24, "float32"),
        (6, 1e-12, 1e-23, "float32"),
        (20, 1e-3, 1e-23, "complex64"),
        (60, 0.125, 1e-23, "float32"),
        (260, 0.5, 1e-23, "float32"),
        (14, 1e-30, 1e-170, "float64"),
        (14, 1e-30, 1e-170, "complex128"),
    ],
)
def test_a_chain_of_small_pivots_magnifies_no_underflow(route, n, pivot, faint, kind):
    """Of the two terms of this determinant, the one whose fill-in underflows is far the larger."""
    a = np.eye(n) * pivot + np.eye(n, k=1)
    a[0, 0], a[0, 1], a[-1, 0] = 1, faint, faint
    result = run("logdet", np.array([a] * 17, kind))
    assert (result.sign == -1).all()
    np.testing.assert_allclose(result.logabsdet, 2 * np.log(faint), rtol=1e-5)


@pytest.mark.parametrize(
    ("n", "step", "last", "faint", "kind"),
    [
        (200, 1.9, 1, 1e-23, "float32"),
        (260, 1.9, 1, 1e-23, "float32"),
        (120, 1.9 + 1.9j, 1, 1e-23, "complex64"),
        (80, 1.9, 2.0**-85, 1e-23, "float32"),
        (200, 1.9, 2.0**-920, 1e-163, "float64"),
    ],
)
def test_a_chain_of_large_pivots_magnifies_no_underflow(route, n, step, last, faint, kind):
    a = np.eye(n) + step * np.eye(n, k=1)
    a[0, 1], a[-1, 0], a[-1, -1] = faint, faint, last
    exact = last - mpmath.mpf(faint) ** 2 * (-mpmath.mpc(step)) ** (n - 2)
    result = run("logdet", np.array([a] * 17, kind))
    np.testing.assert_allclose(result.sign, complex(exact / abs(exact)), atol=1e-4)
    np.testing.assert_allclose(result.logabsdet, float(mpmath.log(abs(exact))), rtol=1e-5)


def test_logdet_survives_the_worst_growth(route):
    a = np.eye(140, dtype=np.float32) - np.tri(140, k=-1, dtype=np.float32)
    a[:, -1] = 1
    assert verified("logdet", a).logabsdet == pytest.approx(139 * np.log(2), rel=1e-6)


@pytest.mark.parametrize(
    ("name", "shapes", "options", "message"),
    [
        ("solve", [(3, 2), (3, 1)], {}, "needs square"),
        ("solve", [(3, 3), (5, 3)], {}, "3 rows, and B has 5.*`vector`"),
        ("solve", [(3, 3), (3,)], {"assume": "spd"}, "general, positive"),
        ("lstsq", [(5, 3), (3,)], {}, "5 entries"),
        ("lstsq", [(5, 3), (5,)], {"rtol": -1}, "at least 0"),
        ("lstsq", [(5, 3), (5,)], {"rtol": np.nan}, "finite"),
        ("tridiagonal_solve", [(5, 3), (5,)], {}, r"\(batch..., 3, n\)"),
        ("logdet", [(3, 2)], {}, "needs square"),
        ("cholesky_update", [(3, 3), (3, 1)], {}, "last axis of V has length 1"),
        ("householder_product", [(4, 2), (3,)], {}, "at most 2 reflectors"),
        ("eigh", [(3, 3)], {"metric": positive((2, 2), "float64")}, "has to be 3×3"),
    ],
)
def test_bad_arguments_are_named(name, shapes, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(lacli, name)(*map(np.ones, shapes), **options)


def test_scaling_against_overflow_keeps_the_small_columns(route, dtype):
    # The product a[0, 1] x[1, 1] overflows, although every entry of X fits.
    unit = 2.0 ** (np.finfo(dtype).maxexp // 8)
    a = np.array([[unit**6, unit**5], [0, unit**2]], dtype)
    b = np.array([[unit**-1.5, 0], [0, unit**7]], dtype)
    expected = np.array([[unit**-7.5, -(unit**4)], [0, unit**5]])
    result = lacli.solve(a, b)
    assert result.info == 0
    assert (result.x == expected).all()


def test_empty_right_hand_sides_print_nothing(lapack, dtype, capfd):
    a = np.eye(4, dtype=dtype)
    for b in np.empty((4, 0), dtype), np.empty((0, 4), dtype):
        side = "left" if len(b) else "right"
        assert lacli.trsm(a, b, side=side).x.shape == b.shape
    for function in lacli.solve, lacli.lstsq:
        assert function(a, np.empty((4, 0), dtype)).x.shape == (4, 0)
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr() == ("", "")
