"""`only`: any choice of arrays is right, and agrees with the whole result."""

from itertools import combinations

import numpy as np
import pytest
from kernel_cases import (
    CASES,
    RECTANGULAR,
    all_arrays,
    assert_close,
    checked,
    inputs_for,
    lopsided_on_purpose,
    operation_of,
)

from lacli.operations import bind


def has_arrays_on_request(name):
    problem = bind(operation_of(name), inputs_for(name, (1, 1), "float64"))
    return problem.arrays.keys() != set(all_arrays(name))


def test_the_oracle_knows_every_array(name):
    shapes = [x.shape for x in inputs_for(name, (2, 2), "float64")]
    assert operation_of(name).outputs(*shapes).keys() == set(all_arrays(name))


@pytest.mark.parametrize("name", list(filter(has_arrays_on_request, CASES)))
def test_arrays_on_request(route, name, dtype):
    for n in (1, 2, 3, 4, 5, 7, 8, 9, 11, 18, 33):
        checked(name, *inputs_for(name, (5, n, n), dtype), only="all")


def test_any_subset_of_arrays_agrees_with_all_of_them(route, name, dtype):
    options = {"sort": "real"} if name == "eig" else {}
    for shape in [(6, 6), *([(7, 3), (3, 7)] if name in RECTANGULAR else [])]:
        inputs, arrays = inputs_for(name, (3, *shape), dtype), all_arrays(name, shape)
        whole = checked(name, *inputs, only=arrays, **options)
        for only in {("info",), *combinations(arrays, 1), *combinations(arrays, 2)} - {arrays}:
            for key, array in vars(checked(name, *inputs, only=only, **options)).items():
                assert_close(array, getattr(whole, key), f"{key} of {only} at {shape}")


def assert_each_array_alone_is_the_same(name, inputs, **options):
    options |= {"sort": "real"} if name == "eig" else {}
    for key, array in vars(checked(name, *inputs, only="all", **options)).items():
        alone = getattr(checked(name, *inputs, only=(key,), **options), key)
        np.testing.assert_allclose(alone, array, rtol=0, atol=1e-12, strict=True)


def test_each_array_alone_is_the_same(route, name):
    assert_each_array_alone_is_the_same(name, inputs_for(name, (37, 6, 6), "complex128"))


@lopsided_on_purpose
def test_the_threaded_route_takes_each_array_alone_and_a_failure_in_between(threads, name):
    """This route works in the output arrays, so it matters which of them there are."""
    inputs = inputs_for(name, (3, 9, 9), "complex128")
    inputs[0][1] = np.nan
    assert_each_array_alone_is_the_same(name, inputs, info=[0, -4, 0], threads=threads)


@pytest.mark.parametrize(
    ("name", "values"),
    [("svd", "s"), ("eigh", "eigenvalues"), ("eig", "eigenvalues"), ("schur", "eigenvalues")],
)
def test_values_alone(route, name, values, dtype):
    for n in (1, 2, 3, 4, 8, 17, 33):
        (a,) = inputs_for(name, (3, n, n), dtype)
        found = getattr(checked(name, a, only=(values,)), values)
        if name in ("eig", "schur"):
            expected = np.linalg.eigvals(a.astype(np.complex128))
            nearest = np.abs(found[:, None] - expected[:, :, None]).argmin(axis=2)
            assert_close(np.take_along_axis(found, nearest, axis=1), expected)
