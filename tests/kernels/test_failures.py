"""Info codes, and what a failed matrix leaves in its arrays."""

import warnings
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import (
    CASES,
    DTYPES,
    ON_TRIANGLE,
    RECTANGULAR,
    checked,
    each_operation_once,
    general,
    hermitian,
    inputs_for,
    lopsided_on_purpose,
    operation_of,
    positive,
    run,
    singular_on_purpose,
    triangular,
    verified,
)
from kernel_routes import take_route
from oracle import adjoint


def poisons(dtype):
    values = [np.nan, np.inf, -np.inf]
    return values + [complex(1, np.nan), complex(0, np.inf)] * (np.dtype(dtype).kind == "c")


def faults_of(name, shape, dtype):
    """Each poison in each entry that is read, of each input."""
    for position, x in enumerate(inputs_for(name, shape, dtype)):
        # The diagonal of a Hermitian matrix has no imaginary part to read.
        real_diagonal = CASES[name].inputs[position] in (hermitian, positive)
        read = np.argwhere(operation_of(name).entries_read(position, x.shape))
        for entry, value in product(map(tuple, read), poisons(dtype)):
            if np.isrealobj(value) or not (real_diagonal and entry[0] == entry[1]):
                yield position, entry, value


@lopsided_on_purpose
def test_a_non_finite_entry_is_found_wherever_it_lies(route, name, dtype):
    options = {"uplo": "lower"} if name in ON_TRIANGLE else {}
    shapes = [(1, 1), (2, 2), (3, 3), (5, 5)] + [(7, 3), (3, 7)] * (name in RECTANGULAR)
    for shape in shapes:
        faults = list(faults_of(name, shape, dtype))
        inputs = inputs_for(name, (2 * len(faults), *shape), dtype)
        for matrix, (position, entry, value) in enumerate(faults):
            inputs[position][2 * matrix][entry] = value
        checked(name, *inputs, info=[-4, 0] * len(faults), only="all", **options)


@each_operation_once
def test_nan_in_the_last_entry_of_a_larger_matrix(route, name, dtype):
    a, *b = inputs_for(name, (2, 40, 40), dtype)
    last = np.argwhere(operation_of(name).entries_read(0, a.shape[1:]))[-1]
    a[0, *last] = np.nan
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
        checked("lu", a, info=[0, 1, 3, k, 2, 0], only="all")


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
    checked("hessenberg", a, low=2, high=5, info=info, only="all")


@pytest.mark.parametrize("name", ["lu", "qr", "svd", "eigh", "eig", "schur", "hessenberg"])
def test_a_result_that_overflows(route, name, dtype):
    for n in (3, 6):
        (a,) = inputs_for(name, (3, n, n), dtype)
        a[1] = 0.9 * np.finfo(dtype).max
        if name == "lu":
            a[1] *= 1 - 2 * np.tri(n, k=-1, dtype=dtype)
        checked(name, a, info=[0, -100, 0], only="all")


def test_a_solution_that_overflows(route, dtype):
    a, b = inputs_for("trsm", (3, 4, 4), dtype)
    scale = np.finfo(dtype).max ** 0.6
    a[1] /= scale
    b[1] *= scale
    checked("trsm", a, b, info=[0, -100, 0])
    checked("trsm", a, b, alpha=float(1 / scale))


def is_warned_of(name, a):
    with warnings.catch_warnings(record=True, action="always") as caught:
        run(name, a)
    return bool(caught)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.sampled_from(list(CASES)), st.integers(1, 7), st.sampled_from(DTYPES),
    st.sampled_from(["narrow", "lapack"]), st.integers(0, 999),
)  # fmt: skip
@lopsided_on_purpose
@singular_on_purpose
def test_small_whole_numbers_give_a_right_result_or_a_true_code(name, n, dtype, route, seed):
    shapes = [x.shape for x in inputs_for(name, (20, n, n), dtype)]
    inputs = [np.round(general(x, dtype, seed + i) * 0.8) for i, x in enumerate(shapes)]
    with pytest.MonkeyPatch.context() as monkeypatch:
        take_route(route, monkeypatch)
        if CASES[name].operation == "powm":
            # Where rounding has moved a zero eigenvalue, a power is only warned of.
            inputs = [inputs[0][[not is_warned_of(name, a) for a in inputs[0]]]]
        assert (verified(name, *inputs, info=None).info >= 0).all()
