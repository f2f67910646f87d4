"""Sizes that only a GPU's routes tell apart. tests/kernels runs on the GPU too."""

import warnings

import numpy as np
import pytest
from kernel_cases import (
    CASES,
    DTYPES,
    assert_same_bits,
    checked,
    general,
    inputs_for,
    run,
    verified,
)
from kernel_routes import take_route

from lacli.backends import cuda
from lacli.errors import HostStepWarning

# An ordinary matrix must not be rescued by the host.
pytestmark = pytest.mark.filterwarnings("error::lacli.errors.HostStepWarning")
each_name, each_dtype = (
    pytest.mark.parametrize("name", CASES),
    pytest.mark.parametrize("dtype", DTYPES),
)


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    take_route("cuda", monkeypatch)


@each_name
@each_dtype
@pytest.mark.parametrize("n", [3, 8, 12, 32, 64, 97, 130, 200])
def test_orders_in_and_beyond_shared_memory(name, dtype, n):
    checked(name, *inputs_for(name, (35 if n < 64 else 2, n, n), dtype), only="all")


@each_name
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("count", [1, 9])
def test_large_matrices_few_and_many(name, dtype, count):
    checked(name, *inputs_for(name, (count, 300, 300), dtype))


@each_name
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize(("count", "n"), [(3, 100), (1, 300)])
def test_all_arrays_of_larger_matrices(name, dtype, count, n):
    verified(name, *inputs_for(name, (count, n, n), dtype))


@pytest.mark.parametrize("name", ["solve", "solve-positive", "lstsq"])
@pytest.mark.parametrize("n", [20, 100])
def test_kept_factors_give_the_same_bits(monkeypatch, name, n):
    monkeypatch.setattr(cuda, "MOST_AT_ONCE", 4)
    a, b = inputs_for(name, (3, 5, n, n), "float64")
    shared = a[:, :1]
    assert_same_bits(verified(name, shared, b), verified(name, shared.repeat(5, axis=1), b))


@pytest.mark.parametrize("name", ["lu", "qr", "svd"])
@each_dtype
@pytest.mark.parametrize("shape", [(200, 70), (70, 200), (4000, 5), (5, 4000), (5000, 40)], ids=str)
def test_long_matrices(name, dtype, shape):
    checked(name, general((2, *shape), dtype))


@pytest.mark.parametrize("name", ["lu", "qr", "svd", "eigh", "eig"])
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_what_the_libraries_get_wrong(name, dtype):
    (a,) = inputs_for(name, (6, 300, 300), dtype)
    column = general((300, 1), dtype)
    a[0], a[1], a[2] = 0, 1, column.real * column.real.T
    a[3] *= np.finfo(dtype).max ** 0.7
    a[4] /= np.finfo(dtype).max ** 0.7
    a[5, 7, 7] = np.nan
    with warnings.catch_warnings(action="ignore", category=HostStepWarning):
        info = checked(name, a, info=None).info
    assert info[3:].tolist() == [0, 0, -4]
    assert name == "lu" or not info[:3].any()


@each_name
def test_three_million_2x2_matrices(name):
    few = inputs_for(name, (1000, 2, 2), "float32")
    expected = checked(name, *few)
    result = run(name, *(np.concatenate([stack] * 3000) for stack in few))
    for key, array in vars(result).items():
        assert (array.reshape(3000, -1) == getattr(expected, key).ravel()).all(), key


@each_name
@pytest.mark.parametrize("n", [4, 20])
def test_a_job_in_parts_gives_the_same_bits(monkeypatch, name, n):
    inputs = inputs_for(name, (70, n, n), "float64")
    inputs[0][40] = np.nan
    whole = run(name, *inputs)
    monkeypatch.setattr(cuda, "MOST_AT_ONCE", 33)
    assert_same_bits(run(name, *inputs), whole)


def test_broadcasting_in_parts(monkeypatch):
    monkeypatch.setattr(cuda, "MOST_AT_ONCE", 4)
    a, _ = inputs_for("trsm", (5, 1, 12, 12), "float64")
    checked("trsm", a, general((3, 12, 2), "float64"))


def test_a_second_attempt_is_announced():
    a = general((3, 4, 4), "float64")
    a[1] = 0.9 * np.finfo(float).max
    with pytest.warns(HostStepWarning, match="1 matrix needed a second attempt"):
        checked("svd", a, info=[0, -100, 0])
