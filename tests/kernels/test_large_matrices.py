"""One large matrix of each case: on one thread, and on the threaded route."""

from unittest import mock

import pytest
from kernel_cases import (
    CASES,
    checked,
    inputs_for,
    operation_of,
)

from lacli.backends import lapack as lapack_backend
from lacli.backends import open_solver, usable_cores
from lacli.operations import bind


def test_one_large_matrix_on_one_thread(lapack, name):
    inputs = inputs_for(name, (257, 257), "complex64")
    assert open_solver(bind(operation_of(name), inputs), threads=1).route.name == "per-matrix"
    checked(name, *inputs, only="all", threads=1)


@pytest.mark.parametrize("name", [name for name in CASES if operation_of(name).uses_blas])
@pytest.mark.parametrize(("dtype", "only"), [("complex64", "all"), ("float64", None)])
def test_one_large_matrix_on_the_threaded_route(threads, name, dtype, only):
    inputs = inputs_for(name, (257, 257), dtype)
    assert open_solver(bind(operation_of(name), inputs), threads=threads).route.name == "threaded"
    spy = mock.patch.object(lapack_backend, "blas_threads", wraps=lapack_backend.blas_threads)
    with spy as blas_threads:
        checked(name, *inputs, only=only, threads=threads)
    blas_threads.assert_called_with(min(threads, usable_cores()))
