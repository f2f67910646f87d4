"""lacli.linalg gives arrays on a GPU back in their own library, on their own device."""

from types import SimpleNamespace

import numpy as np
import pytest
from kernel_routes import take_route
from library_cases import CALLS, assert_same_results
from numpy.testing import assert_allclose
from scipy.linalg import LinAlgWarning

import lacli
from lacli import linalg


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    take_route("cuda", monkeypatch)
    monkeypatch.setenv("LACLI_DEVICE", "cpu")


@pytest.fixture(params=["torch", "jax", "cupy"])
def library(request, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip(request.param)
    if request.param == "torch":
        if not module.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")
        return SimpleNamespace(
            upload=lambda x: module.from_numpy(x).cuda(),
            owns=lambda x: module.is_tensor(x) and x.is_cuda,
            download=lambda x: x.cpu().numpy(),
        )
    if request.param == "jax":
        if module.default_backend() != "gpu":
            pytest.skip("this JAX has no CUDA")
        return SimpleNamespace(
            upload=module.numpy.asarray,
            owns=lambda x: x.devices() == {module.devices()[0]},
            download=np.asarray,
        )
    return SimpleNamespace(
        upload=module.asarray, owns=lambda x: isinstance(x, module.ndarray), download=module.asnumpy
    )


@pytest.mark.parametrize("name", CALLS)
def test_every_function(library, name):
    assert_same_results(name, library.upload, library.owns, library.download)


def test_steps_that_depend_on_the_values(library):
    def computed(function, *inputs):
        result = function(library.upload(inputs[0]), *inputs[1:])
        assert library.owns(result)
        return library.download(result)

    turn, eye = np.float32([[0, -1], [1, 0]]), np.eye(2, dtype=np.float32)
    assert_allclose(np.sort(computed(linalg.eigvals, turn).imag), [-1, 1], atol=1e-6)
    assert_allclose(computed(linalg.sqrtm, -eye), 1j * eye, atol=1e-6)
    assert_allclose(computed(linalg.solve, 2 * eye, np.float32([2, 4])), [1, 2])
    assert_allclose(computed(linalg.inv, np.int32([[2, 0], [0, 4]])), np.diag([0.5, 0.25]))
    assert_allclose(computed(linalg.norm, 3 * turn, 2), 3, rtol=1e-6)
    assert computed(linalg.cond, 0 * eye, 1) == np.inf
    hard = np.float32([eye, [[4097, 4096], [4096, 4095]]])
    assert_allclose(computed(linalg.inv, hard), np.linalg.inv(hard), rtol=1e-5)
    ones = np.ones((2, 2, 2), np.float32)
    assert_allclose(computed(linalg.pinv, ones), ones / 4, rtol=1e-5)


def test_failures(library):
    with pytest.raises(linalg.LinAlgError, match=r"Singular matrix .*at \[1\]"):
        linalg.inv(library.upload(np.float32([np.eye(2), np.ones((2, 2))])))
    with pytest.warns(LinAlgWarning, match="singular"):
        linalg.inv(library.upload(np.float32([[1, 0], [0, 1e-30]])))


def test_a_result_on_the_gpu_is_verified(library):
    a = library.upload(np.random.default_rng(0).standard_normal((50, 4, 4), np.float32))
    assert lacli.verify(lacli.svd(a), a, strict=True)


def test_the_environment_sends_host_arrays_to_the_gpu(monkeypatch):
    monkeypatch.setenv("LACLI_DEVICE", "cuda")
    a = np.float32([[4, 1], [1, 3]])
    inverse = linalg.inv(a)
    assert (type(inverse), inverse.dtype) == (np.ndarray, np.float32)
    assert_allclose(inverse, np.linalg.inv(a), rtol=1e-6)
