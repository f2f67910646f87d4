"""Each operation's own options, and the entries that it does not read."""

from itertools import product

import numpy as np
import pytest
import scipy.linalg
from kernel_cases import (
    CASES,
    ON_TRIANGLE,
    assert_close,
    assert_same_bits,
    checked,
    general,
    inputs_for,
    lopsided_on_purpose,
    operation_of,
    positive,
    run,
    triangular,
)
from oracle import adjoint

ORDERS = (1, 2, 5, 12)


def test_lu_is_what_lu_solve_takes(route, dtype):
    a, b = general((3, 9, 9), dtype), general((9,), dtype)
    result = checked("lu", a)
    for matrix, lu, pivots in zip(a, result.lu, result.pivots, strict=True):
        assert_close(matrix @ scipy.linalg.lu_solve((lu, pivots), b), b)


@pytest.mark.parametrize(("name", "driver"), [("qr", "geqrf"), ("hessenberg", "gehrd")])
def test_reflectors_are_as_lapack_leaves_them(route, name, driver, dtype):
    for shape in [(2, 2), (6, 6), *([(7, 3), (3, 7)] if name == "qr" else [])]:
        a = general(shape, dtype)
        reflectors, tau, *_ = scipy.linalg.get_lapack_funcs(driver, [a])(a)
        result = checked(name, a, only=("reflectors", "tau"))
        assert_close(result.reflectors, reflectors)
        assert_close(result.tau, tau)


@pytest.mark.parametrize("full", [False, True])
def test_qr_with_pivoting(route, dtype, full):
    for shape in (1, 1), (6, 6), (9, 4), (4, 9):
        a = general((3, *shape), dtype)
        a[1, :, :1] = 0
        checked("qr", a, pivoting=True, full=full)
        checked("qr", a, pivoting=True, full=full, only="all")


def test_qr_with_pivoting_of_empty_matrices(dtype):
    for shape, full, only in product([(3, 0, 3), (3, 3, 0)], [False, True], [None, "all"]):
        checked("qr", general(shape, dtype), pivoting=True, full=full, only=only)


def test_svd_keeps_the_leading_triplets(route, dtype):
    for shape, keep in product([(6, 6), (11, 4), (4, 11)], [1, 3, 4]):
        a = general((3, *shape), dtype)
        whole = checked("svd", a, keep=keep)
        for key in "u", "s", "vh":
            alone = checked("svd", a, keep=keep, only=(key,))
            assert_close(getattr(alone, key), getattr(whole, key), key)


def test_full_vh_follows_a_u_that_is_not_written(route, dtype):
    for shape in (5, 5), (7, 3), (3, 7):
        a = general((3, *shape), dtype)
        k = min(shape)
        assert_close(checked("svd", a, full=True, only=("vh",)).vh[:, :k], run("svd", a).vh)


def test_eigh_options(route, dtype):
    for n, uplo, descending in product(ORDERS, ["lower", "upper"], [False, True]):
        a = general((3, n, n), dtype)
        a[:, range(n), range(n)] = a.real[:, range(n), range(n)]
        for keep in {None, 1, (n + 1) // 2}:
            checked("eigh", a, uplo=uplo, descending=descending, keep=keep)
        checked("eigh", a, uplo=uplo, descending=descending, keep=1, only=("eigenvalues",))


def test_cholesky_from_the_upper_triangle(route, dtype):
    for n in (1, 2, 3, 4, 5, 12, 33):
        checked("cholesky", np.triu(positive((3, n, n), dtype)), uplo="upper")


@pytest.mark.parametrize("sort", ["real", "imag", "abs"])
def test_eig_sorts_and_keeps(route, dtype, sort):
    for n, descending in product(ORDERS, [False, True]):
        a = general((3, n, n), dtype)
        options = {"sort": sort, "descending": descending, "only": "all"}
        keep = (n + 1) // 2
        whole, kept = checked("eig", a, **options), checked("eig", a, keep=keep, **options)
        assert_close(kept.eigenvalues, whole.eigenvalues[:, :keep])


@pytest.mark.parametrize(
    ("sort", "expected"),
    [
        ("real", [-5, -3 - 4j, -3 + 4j, 1, 3 - 4j, 5]),
        ("imag", [-3 - 4j, 3 - 4j, -5, 1, 5, -3 + 4j]),
        ("abs", [1, -5, -3 - 4j, -3 + 4j, 3 - 4j, 5]),
    ],
)
def test_eig_breaks_ties_by_real_then_imaginary_part(route, sort, expected):
    a = np.diag([5, -3 + 4j, 1, 3 - 4j, -5, -3 - 4j])
    assert checked("eig", a, sort=sort).eigenvalues.tolist() == expected


@pytest.mark.parametrize("sort", [None, "lhp", "rhp", "iuc", "ouc"])
def test_schur_options(route, dtype, sort):
    for n, complex_ in product(ORDERS, [False, True]):
        checked("schur", general((4, n, n), dtype) * 1.5 / n**0.5, sort=sort, complex=complex_)


@pytest.mark.parametrize(("sort", "sdim"), [("iuc", [3, 0]), ("ouc", [0, 3])])
def test_the_unit_circle_is_not_scaled_with_the_matrix(route, dtype, sort, sdim):
    scale = np.finfo(dtype).max ** 0.9
    a = general((3, 3), dtype)
    assert checked("schur", np.stack([a / scale, a * scale]), sort=sort).sdim.tolist() == sdim


@pytest.mark.parametrize(("low", "high"), [(0, 7), (2, 7), (0, 4), (1, 5), (3, 4), (6, 7)])
def test_hessenberg_within_a_range(route, dtype, low, high):
    a = np.triu(general((3, 7, 7), dtype))
    a[:, low:high, low:high] = general((3, high - low, high - low), dtype)
    checked("hessenberg", a, low=low, high=high)
    checked("hessenberg", a, low=low, high=high, only="all")


@pytest.mark.parametrize("side", ["left", "right"])
def test_trsm_options(route, dtype, side):
    alphas = [1, -2.5, 0] + [0.5 - 2j] * (np.dtype(dtype).kind == "c")
    cases = product([2, 7], ["lower", "upper"], "ntc", [False, True])
    for case, (n, uplo, trans, unit) in enumerate(cases):
        a = triangular((3, n, n), dtype)
        a = a + np.triu(adjoint(triangular((3, n, n), dtype, seed=1)), 1)
        options = {"side": side, "uplo": uplo, "trans": trans, "unit_diagonal": unit}
        b = general((3, n, 5) if side == "left" else (3, 5, n), dtype)
        checked("trsm", a, b, **options)
        checked("trsm", a, b, alpha=alphas[1 + case % (len(alphas) - 1)], **options)
        checked("trsm", a, general((3, n), dtype), vector=True, alpha=-3, **options)


@pytest.mark.parametrize("name", ON_TRIANGLE)
@pytest.mark.parametrize("uplo", ["lower", "upper"])
def test_the_other_triangle_may_hold_anything(route, name, dtype, uplo):
    for n in (2, 3, 9):
        a, *b = inputs_for(name, (5, n, n), dtype)
        ignored = ~np.tri(n, dtype=bool)
        if uplo == "upper":
            a, ignored = adjoint(a), ignored.T
        clean = checked(name, a, *b, uplo=uplo)
        for junk in np.nan, np.inf, np.finfo(dtype).max:
            assert_same_bits(run(name, np.where(ignored, junk, a), *b, uplo=uplo), clean)


def skips_entries(name):
    inputs = enumerate(inputs_for(name, (5, 5), "float64"))
    return not all(operation_of(name).entries_read(place, x.shape).all() for place, x in inputs)


@lopsided_on_purpose
@pytest.mark.parametrize("name", list(filter(skips_entries, CASES)))
def test_what_is_not_read_may_hold_anything(route, name, dtype):
    inputs = inputs_for(name, (3, 5, 5), dtype)
    clean = run(name, *inputs, only="all")
    for position, x in enumerate(inputs):
        x[:, ~operation_of(name).entries_read(position, x.shape[1:])] = np.nan
    assert_same_bits(run(name, *inputs, only="all"), clean)


def test_a_unit_diagonal_is_not_read(route, dtype):
    a, b = inputs_for("trsm", (5, 4, 4), dtype)
    clean = checked("trsm", a, b, unit_diagonal=True)
    for junk in 0, np.nan:
        a[:, range(4), range(4)] = junk
        assert_same_bits(run("trsm", a, b, unit_diagonal=True), clean)


@pytest.mark.parametrize("name", ON_TRIANGLE)
def test_a_contradicting_triangle_warns_once(route, name, dtype):
    a, *b = inputs_for(name, (70, 4, 4), dtype)
    clean = checked(name, a, *b)
    a[[0, 33], 0, 3] += 0.01 * np.abs(a).max()
    a[69, 2, 3] = np.nan
    with pytest.warns(UserWarning, match="3 matrices are .*`uplo`") as caught:
        result = run(name, a, *b)
    assert len(caught) == 1
    assert_same_bits(result, clean)
    assert_same_bits(run(name, a, *b, uplo="lower"), clean)


@pytest.mark.parametrize("name", ["cholesky", "eigh"])
def test_the_warning_is_relative_to_each_matrix(route, name, dtype):
    scale = np.finfo(dtype).max ** 0.9
    a = positive((4, 4), dtype)
    for factor in 1 / scale, 1, scale:
        nudged = np.stack([a, a, a])
        nudged[:, 0, 1] += np.array([0, 2e-5, 5e-4]) * np.abs(a).max()
        with pytest.warns(UserWarning, match="1 matrix is not Hermitian"):
            checked(name, nudged * factor)


def test_a_complex_symmetric_matrix_is_not_hermitian(route):
    with pytest.warns(UserWarning, match="not Hermitian"):
        checked("eigh", np.array([[2, 1j], [1j, 2]]))
