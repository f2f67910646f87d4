"""Info codes, and what a failed matrix leaves in its arrays."""

from itertools import product

import numpy as np
import pytest
from kernel_cases import (
    ON_TRIANGLE,
    RECTANGULAR,
    all_arrays,
    checked,
    general,
    inputs_for,
    triangular,
)
from oracle import adjoint


def poisons(dtype):
    values = [np.nan, np.inf, -np.inf]
    return values + [complex(1, np.nan), complex(0, np.inf)] * (np.dtype(dtype).kind == "c")


def test_a_non_finite_entry_is_found_wherever_it_lies(route, name, dtype):
    options = {"uplo": "lower"} if name in ON_TRIANGLE else {}
    shapes = [(1, 1), (2, 2), (3, 3), (5, 5)] + [(7, 3), (3, 7)] * (name in RECTANGULAR)
    for m, n in shapes:
        cases = [
            (i, j, value)
            for i, j, value in product(range(m), range(n), poisons(dtype))
            # The diagonal of a Hermitian matrix has no imaginary part to read.
            if not options or i > j or (i == j and (name == "trsm" or np.isrealobj(value)))
        ]
        a, *b = inputs_for(name, (2 * len(cases), m, n), dtype)
        for matrix, (i, j, value) in zip(a[::2], cases, strict=True):
            matrix[i, j] = value
        checked(name, a, *b, info=[-4, 0] * len(cases), only=all_arrays(name), **options)


def test_nan_in_the_last_entry_of_a_larger_matrix(route, name, dtype):
    a, *b = inputs_for(name, (2, 40, 40), dtype)
    a[0, -1, -1] = np.nan
    checked(name, a, *b, info=[-4, 0])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("qr", {"pivoting": True, "full": True}),
        ("svd", {"full": True}),
        ("svd", {"keep": 2}),
        ("svd", {"only": ("s",)}),
        ("eigh", {"keep": 2, "descending": True}),
        ("eig", {"sort": "abs", "keep": 2}),
        ("schur", {"sort": "lhp"}),
        ("schur", {"complex": True}),
        ("lu", {"only": ("info",)}),
    ],
    ids=str,
)
def test_options_fill_failures_too(route, name, options, dtype):
    (a,) = inputs_for(name, (3, 4, 4), dtype)
    a[1, 2, 2] = np.inf
    checked(name, a, info=[0, -4, 0], **options)


def test_a_bad_right_hand_side_fails_alone(route, dtype):
    a, b = triangular((4, 4), dtype), general((70, 4, 3), dtype)
    b[[0, 69], 3, 2] = np.inf, np.nan
    checked("trsm", a, b, info=[-4] + [0] * 68 + [-4])


def test_a_bad_broadcast_matrix_fails_wherever_it_is_used(route, dtype):
    a = triangular((3, 1, 4, 4), dtype)
    a[0, 0, 3, 1], a[2, 0, 1, 1] = np.nan, 0
    checked("trsm", a, general((5, 4, 2), dtype), info=[[-4], [0], [2]])


def test_lu_names_the_first_zero_pivot_and_goes_on(route, dtype):
    for shape in (4, 4), (6, 6), (9, 4), (4, 9), (20, 20):
        k = min(shape)
        a = general((6, *shape), dtype)
        for matrix, columns in zip(a[1:5], [[0], [2], [k - 1], [1, 3]], strict=True):
            matrix[:, columns] = 0
        checked("lu", a, info=[0, 1, 3, k, 2, 0], only=all_arrays("lu"))


@pytest.mark.parametrize("name", ["lu", "cholesky"])
def test_exact_cancellation(route, name, dtype):
    for n in (2, 3, 4, 9):
        checked(name, np.stack([np.zeros((n, n), dtype), np.ones((n, n), dtype)]), info=[1, 2])


@pytest.mark.parametrize("uplo", ["lower", "upper"])
def test_cholesky_names_the_first_minor_that_is_not_positive(route, dtype, uplo):
    for n, pivot in product((1, 2, 3, 4, 6, 19), (0, -1)):
        # L D Lᴴ in small integers, so that pivot j is exactly D[j].
        l = np.tril(np.round(general((n + 1, n, n), dtype)), -1) + np.eye(n, dtype=dtype)
        d = np.ones((n + 1, 1, n), dtype)
        d[range(1, n + 1), 0, range(n)] = pivot
        checked("cholesky", l * d @ adjoint(l), info=range(n + 1), uplo=uplo)


def test_zero_of_either_sign_is_not_positive(route, dtype):
    a = np.array([4, 0.0, -0.0, -1, np.finfo(dtype).smallest_subnormal], dtype)
    checked("cholesky", a[:, None, None], info=[0, 1, 1, 1, 0])


def test_trsm_names_the_first_zero_on_the_diagonal(route, dtype):
    a, b = triangular((4, 5, 5), dtype), general((4, 5, 5), dtype)
    a[1, 0, 0] = a[2, 4, 4] = a[3, 1, 1] = a[3, 3, 3] = 0
    for side, uplo, trans in product(["left", "right"], ["lower", "upper"], "nc"):
        checked("trsm", a, b, info=[0, 1, 5, 2], side=side, uplo=uplo, trans=trans)


def test_hessenberg_refuses_what_is_not_triangular_outside_the_range(route, dtype):
    a = np.triu(general((6, 7, 7), dtype))
    a[:, 2:5, 2:5] = general((6, 3, 3), dtype)
    a[1, 1, 0] = a[2, 2, 1] = a[3, 5, 4] = 1
    a[4, 6, 5] = np.finfo(dtype).tiny
    info = [0, -2, -2, -2, -2, 0]
    checked("hessenberg", a, low=2, high=5, info=info, only=all_arrays("hessenberg"))


@pytest.mark.parametrize("name", ["lu", "qr", "svd", "eigh", "eig", "schur", "hessenberg"])
def test_a_result_that_overflows(route, name, dtype):
    for n in (3, 6):
        (a,) = inputs_for(name, (3, n, n), dtype)
        a[1] = 0.9 * np.finfo(dtype).max
        if name == "lu":
            a[1] *= 1 - 2 * np.tri(n, k=-1, dtype=dtype)
        checked(name, a, info=[0, -100, 0], only=all_arrays(name))


def test_a_solution_that_overflows(route, dtype):
    a, b = inputs_for("trsm", (3, 4, 4), dtype)
    scale = np.finfo(dtype).max ** 0.6
    a[1] /= scale
    b[1] *= scale
    checked("trsm", a, b, info=[0, -100, 0])
    checked("trsm", a, b, alpha=float(1 / scale))
