"""tridiagonal, householder-product, cholesky-update and eigh with a metric, beside SciPy."""

import numpy as np
import pytest
import scipy.linalg
from kernel_cases import (
    assert_close,
    general,
    hermitian,
    inputs_for,
    positive,
    singular_on_purpose,
    unitary,
    verified,
)
from oracle import adjoint

import lacli


@pytest.mark.parametrize("uplo", ["lower", "upper"])
def test_tridiagonal_leaves_what_sytrd_leaves(route, dtype, uplo):
    a = hermitian((7, 7), dtype)
    (reduce,) = scipy.linalg.get_lapack_funcs(["hetrd" if a.dtype.kind == "c" else "sytrd"], [a])
    packed, d, e, tau, _ = reduce(a, lower=uplo == "lower")
    packed = np.tril(packed) if uplo == "lower" else np.triu(packed)
    result = verified("tridiagonal", a, uplo=uplo)
    for name, expected in {"reflectors": packed, "d": d, "e": e, "tau": tau}.items():
        assert_close(getattr(result, name), expected, name)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("shape", [(9, 4), (4, 9), (30, 1)], ids=str)
def test_householder_product_gives_the_q_of_qr(route, dtype, shape, full):
    qr = lacli.qr(general((3, *shape), dtype), full=full, only="q,reflectors,tau")
    assert_close(verified("householder-product", qr.reflectors, qr.tau, full=full).q, qr.q)
    for count in 0, 1:
        verified("householder-product", qr.reflectors, qr.tau[:, :count], full=full)


@pytest.mark.parametrize("uplo", ["lower", "upper"])
def test_a_downdate_undoes_an_update(route, dtype, uplo):
    a, v = positive((5, 9, 9), dtype), general((5, 9), dtype)
    factor = np.linalg.cholesky(a, upper=uplo == "upper")
    updated = verified("cholesky-update", factor, v, uplo=uplo).factor
    changed = a + v[:, :, None] * v[:, None].conj()
    assert_close(updated, np.linalg.cholesky(changed, upper=uplo == "upper"))
    assert_close(verified("cholesky-update", updated, v, uplo=uplo, downdate=True).factor, factor)


def test_the_diagonal_of_a_factor_may_have_any_phase(route, dtype):
    r = np.linalg.qr(general((5, 40, 6), dtype), mode="r") * np.sign(general((5, 6, 1), dtype))
    for downdate in False, True:
        verified("cholesky-update", r, general((6,), dtype) / 4, uplo="upper", downdate=downdate)


def test_a_lost_definiteness_names_its_minor(route, dtype):
    v = np.array([[1, 0, 0], [0.8, 0.8, 0], [0.6, 0.6, 0.6], [0.5, 0.5, 0.5]], dtype)
    verified("cholesky-update", np.eye(3, dtype=dtype), v, downdate=True, info=[1, 2, 3, 0])
    # An update can make a singular matrix definite, or leave it singular.
    verified(
        "cholesky-update", np.diag([0, 1, 1]).astype(dtype), np.eye(3, dtype=dtype), info=[0, 1, 1]
    )


def test_an_update_overflows_only_if_its_result_does(route, dtype):
    big = np.finfo(dtype).max
    factor = np.array([[[1, 0], [0.9, 0.1]], [[0.9, 0], [0, 1]]], dtype) * big
    v = np.array([[0.9999, 0.9], [0.9, 0]], dtype) * big
    verified("cholesky-update", factor[0], v[0], downdate=True)
    verified("cholesky-update", factor[1], v[1], info=-100)


@pytest.mark.parametrize("options", [{}, {"keep": 2}, {"keep": 2, "descending": True}], ids=str)
def test_a_metric_gives_scipys_eigenvalues(route, dtype, options):
    a, b = hermitian((5, 7, 7), dtype), positive((7, 7), dtype, 1)
    w = scipy.linalg.eigh(a[0], b, eigvals_only=True)[:: -1 if "descending" in options else 1]
    assert_close(verified("metric", a, b, **options).eigenvalues[0], w[: options.get("keep")])


def test_an_indefinite_metric_is_n_plus_its_minor(route, dtype):
    a, b = inputs_for("metric", (4, 3, 3), dtype)
    b[1, 0, 0], b[2, 2, 2], b[3], a[3] = 0, -1, 0, np.nan
    for name in "metric", "metric-upper":
        verified(name, a, b, info=[0, 4, 6, -4])


def test_either_input_may_contradict_its_triangle(route):
    lopsided = np.array([[2.0, 0], [1, 2]])
    for a, b in (lopsided, np.eye(2)), (np.eye(2), lopsided):
        with pytest.warns(UserWarning, match="1 matrix is not Hermitian"):
            lacli.eigh(a, metric=b)


@singular_on_purpose
def test_the_scales_of_a_and_b_are_independent(route):
    a, b = inputs_for("metric", (5, 5), "complex128")
    plain = verified("metric", a, b)
    for of_a, of_b in (1e300, 1), (1, 1e-300), (1e-300, 1e300), (1e-305, 1e-305), (1, 1e307):
        result = verified("metric", a * of_a, b * of_b)
        assert_close(result.eigenvalues, plain.eigenvalues * (of_a / of_b))
        assert_close(result.eigenvectors, plain.eigenvectors / np.sqrt(of_b))
    verified("metric", a * 1e300, b * 1e-300, info=-100)
    graded = np.diag([1e300, 1e-300])
    assert_close(verified("metric", graded * [2, 3], graded).eigenvalues, np.array([2, 3]))


def test_an_ill_conditioned_metric(route):
    q = unitary((20, 8, 8), "float64")
    verified("metric", hermitian((20, 8, 8), "float64"), q * np.geomspace(1, 1e-10, 8) @ adjoint(q))
