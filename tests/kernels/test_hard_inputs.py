"""The hard inputs through every operation that takes them."""

import numpy as np
import pytest
from hard_cases import GENERAL, HERMITIAN, POSITIVE, build
from kernel_cases import (
    checked,
)
from oracle import THRESHOLD


def assert_spectrum(found, exact):
    """Each exact value has a computed one as near as a backward stable method allows."""
    limits, norms = np.finfo(found.dtype), np.abs(exact).max(axis=1)
    tolerance = THRESHOLD * found.shape[1] * float(limits.eps) * np.maximum(norms, limits.tiny)
    gaps = np.abs(found[:, :, None] - exact[:, None])
    assert (gaps.min(axis=1).max(axis=1) <= tolerance).all(), (found, exact)
    assert (gaps.min(axis=2).max(axis=1) <= tolerance).all(), (found, exact)


@pytest.mark.parametrize("title", GENERAL | HERMITIAN | POSITIVE)
def test_hard_input(route, title, dtype):
    a, exact = build(title, dtype)
    square = a.shape[1] == a.shape[2]
    for stack in [a] if square else [a, a.mT]:
        assert (checked("lu", stack, info=0 if title in POSITIVE else None).info >= 0).all()
        checked("qr", stack, full=not square)
        checked("svd", stack, full=not square)
        checked("svd", stack, only=("s",))
    if not square:
        return
    checked("hessenberg", a)
    spectra = [checked("schur", a), checked("eig", a, only="all")]
    spectra.append(checked("eig", a, only=("eigenvalues",)))
    if title not in GENERAL:
        spectra += [checked("eigh", a), checked("eigh", a, only=("eigenvalues",))]
    if title in POSITIVE:
        checked("cholesky", a)
        checked("trsm", a, a, uplo="lower")
    if exact is not None:
        for result in spectra:
            assert_spectrum(result.eigenvalues, exact)


@pytest.mark.parametrize("only", [None, ("eigenvalues",)])
def test_balancing_recovers_the_eigenvalues(route, dtype, only):
    """Balancing by powers of two stops short of the best scaling, so ask for half of the digits.
    Without it not one is right."""
    a, _ = build("balancing_helps", dtype)
    found = checked("eig", a, sort="real", descending=True, only=only).eigenvalues
    exact = 2 + 2 * np.cos(np.arange(1, 7) * np.pi / 7)
    assert np.abs(found - exact).max() < exact[0] * np.sqrt(np.finfo(dtype).eps)


def test_scaling_keeps_a_small_pivot(route, dtype):
    root = 2.0 ** (np.finfo(dtype).maxexp // 2 - 4)
    roots = np.array([np.diag([root, 1 / root]), np.diag([1 / root, root])], dtype)
    a = roots * roots
    np.testing.assert_array_equal(checked("lu", a).lu, a)
    np.testing.assert_array_equal(checked("cholesky", a).factor, roots)
    np.testing.assert_array_equal(checked("trsm", a, a).x, [np.eye(2)] * 2)


def test_a_subnormal_pivot_gives_exact_factors(route, dtype):
    root = 2.0 ** (np.finfo(dtype).minexp // 2 - 5)
    a = np.array([[4, 2], [2, 5]], dtype) * root**2
    result = checked("lu", a, only=("l", "u"))
    assert result.l.tolist() == [[1, 0], [0.5, 1]]
    assert result.u.tolist() == [[4 * root**2, 2 * root**2], [0, 4 * root**2]]
    assert checked("cholesky", a).factor.tolist() == [[2 * root, 0], [root, 2 * root]]
    assert checked("trsm", np.tril(a), a[:, 0]).x.tolist() == [1, 0]


@pytest.mark.parametrize("name", ["lu", "qr", "svd"])
def test_a_subnormal_column_beside_ordinary_ones(route, name, dtype):
    """Scaling the whole matrix does not help here: pivots and reflectors need their own guard."""
    a = np.array([[4, 1, 2], [2, 3, 1], [1, 1, 5]], dtype)
    scales = np.where(np.eye(3), np.finfo(dtype).tiny / 1024, 1).astype(dtype)
    checked(name, a * scales[:, None])


def test_a_subnormal_pivot_exchanges_its_rows(route, dtype):
    """OpenBLAS's getrf records such an exchange, does not make it, and so leaves a zero pivot."""
    small = np.finfo(dtype).tiny / 1024
    a = np.array([[1, 0], [0.5, 0], [0.25, small]], dtype)
    assert checked("lu", a).lu.tolist() == [[1, 0], [0.25, small], [0.5, 0]]


def test_the_pivot_search_tells_the_smallest_numbers_apart(route, dtype):
    step = np.finfo(dtype).smallest_subnormal
    a = np.array([[1, 0], [0.5, step], [0.25, 2 * step]], dtype)
    assert checked("lu", a).lu.tolist() == [[1, 0], [0.25, 2 * step], [0.5, 0.5]]


def test_a_block_whose_diagonal_differs_by_next_to_nothing_is_standardized(route):
    a = np.array([[[0, -2.4e17], [2.2e34, 1.5e-11]]], np.float32)
    t = checked("schur", a).t[0]
    assert t[0, 0] == t[1, 1] or t[1, 0] == 0
