"""The solvers and their kin on every route and dtype: sizes, company, failures and scales."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import DTYPES, assert_same_bits, general
from kernel_routes import take_route
from oracle import ldexp
from routine_cases import ROUTINES, call, every_routine, inputs_for, judged, operation_of

from lacli.backends import lapack as lapack_backend
from lacli.backends import open_solver, usable_cores
from lacli.operations import bind


@every_routine
def test_orders(route, routine, dtype):
    for n in (1, 2, 3, 4, 5, 7, 8, 11, 18, 33):
        judged(routine, *inputs_for(routine, (5,), n, dtype))


@every_routine
def test_each_array_alone_is_the_same(route, routine):
    inputs = inputs_for(routine, (37,), 6, "complex128")
    whole = judged(routine, *inputs)
    for name, array in vars(whole).items():
        alone = getattr(judged(routine, *inputs, only=(name,)), name)
        np.testing.assert_allclose(alone, array, rtol=0, atol=1e-12, strict=True)


@every_routine
@pytest.mark.parametrize(("batch", "n"), [((), 3), ((2, 1, 3), 3), ((0,), 3), ((2,), 0)], ids=str)
def test_batch_axes_and_empty_matrices(route, routine, batch, n):
    assert judged(routine, *inputs_for(routine, batch, n, "float64")).info.shape == batch


@every_routine
def test_one_large_matrix_on_one_thread(lapack, routine):
    inputs = inputs_for(routine, (), 257, "complex64")
    assert open_solver(bind(operation_of(routine), inputs), threads=1).path == "per-matrix"
    judged(routine, *inputs, threads=1)


@pytest.mark.parametrize("routine", [name for name in ROUTINES if operation_of(name).uses_blas])
@pytest.mark.parametrize(("dtype", "only"), [("complex64", "all"), ("float64", None)])
def test_one_large_matrix_on_the_threaded_path(threads, routine, dtype, only):
    inputs = inputs_for(routine, (), 257, dtype)
    assert open_solver(bind(operation_of(routine), inputs), threads=threads).path == "threaded"
    spy = mock.patch.object(lapack_backend, "blas_threads", wraps=lapack_backend.blas_threads)
    with spy as blas_threads:
        judged(routine, *inputs, only=only, threads=threads)
    blas_threads.assert_called_with(min(threads, usable_cores()))


@every_routine
def test_the_threaded_path_takes_each_array_alone_and_a_failure_in_between(threads, routine):
    """This path works in the output arrays, so it matters which of them there are."""
    inputs = inputs_for(routine, (3,), 9, "complex128")
    inputs[0][1] = np.nan
    whole = judged(routine, *inputs, info=[0, -4, 0], threads=threads)
    for name, array in vars(whole).items():
        alone = getattr(call(routine, *inputs, only=(name,), threads=threads), name)
        np.testing.assert_allclose(alone, array, rtol=0, atol=1e-12, strict=True)


@every_routine
def test_a_matrix_that_is_not_finite_fails_alone(route, routine, dtype):
    for position in range(len(operation_of(routine).inputs)):
        inputs = inputs_for(routine, (6,), 4, dtype)
        read = operation_of(routine).entries_read(position, inputs[position].shape[1:])
        first, *_, last = map(tuple, np.argwhere(read))
        inputs[position][1][first], inputs[position][4][last] = np.nan, -np.inf
        judged(routine, *inputs, info=[0, -4, 0, 0, -4, 0])


@every_routine
@pytest.mark.filterwarnings("ignore:.*not Hermitian")
def test_what_is_not_read_may_hold_anything(route, routine, dtype):
    inputs = inputs_for(routine, (3,), 5, dtype)
    clean = call(routine, *inputs)
    for position, x in enumerate(inputs):
        x[:, ~operation_of(routine).entries_read(position, x.shape[1:])] = np.nan
    assert_same_bits(call(routine, *inputs), clean)


@pytest.mark.parametrize("routine", [name for name in ROUTINES if name != "householder-product"])
def test_inputs_near_the_ends_of_the_range(route, routine, dtype):
    limits = np.finfo(dtype)
    exponents = np.array([limits.maxexp - 4, limits.maxexp - 28, limits.minexp + 26, limits.minexp])
    exponents = np.append(exponents, limits.minexp - 8)
    inputs = [ldexp(x, exponents) for x in inputs_for(routine, (5,), 4, dtype)]
    # The inverse of a tiny matrix overflows.
    judged(routine, *inputs, info=None if routine == "inv" else 0)


@every_routine
@pytest.mark.filterwarnings("ignore:.*not Hermitian")
def test_neighbours_and_place_do_not_matter(cpu_route, routine, dtype):
    limits = np.finfo(dtype)
    for n in (3, 9):
        a, *b = inputs_for(routine, (40,), n, dtype)
        a[1], a[2], a[3], a[10] = np.eye(*a.shape[1:]), 0, np.nan, 1
        a[16] *= limits.max / 1024
        a[17] *= limits.tiny
        a[18] = limits.max / 2
        a[31] *= limits.eps ** np.linspace(0, 2, n)
        a[33] *= np.abs(a[33]) > 0.8
        together = call(routine, a, *b)
        for part in np.random.default_rng(0).permutation(40), slice(5, 22), 0, 10, 17, 31, 33:
            assert_same_bits(call(routine, *(x[part] for x in (a, *b))), together, part)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    st.sampled_from(list(ROUTINES)), st.integers(1, 7), st.sampled_from(DTYPES),
    st.sampled_from(["narrow", "lapack"]), st.integers(0, 999),
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:.*not Hermitian")
def test_small_whole_numbers_give_a_right_result_or_a_true_code(routine, n, dtype, path, seed):
    shapes = [x.shape for x in inputs_for(routine, (20,), n, dtype)]
    inputs = [np.round(general(x, dtype, seed + i) * 0.8) for i, x in enumerate(shapes)]
    with pytest.MonkeyPatch.context() as monkeypatch:
        take_route(path, monkeypatch)
        assert (judged(routine, *inputs, info=None).info >= 0).all()
