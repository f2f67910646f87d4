"""Arrays of PyTorch and JAX on the host, and how those on a GPU are asked for their memory."""

import sys
from contextlib import contextmanager
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from fresh_process import in_fresh_process
from kernel_cases import assert_same_bits, general

import lacli
from lacli.backends import adopt, cuda_arrays

CUDA, MANAGED = 2, 13


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("view", ["conjugated", "negated", "adjoint", "with gradient"])
def test_what_a_tensor_only_notes_is_applied(torch, view):
    a = general((3, 4, 4), "complex128")
    z = torch.tensor(a, requires_grad=view == "with gradient")
    tensor, values = {
        "conjugated": (z.conj(), a.conj()),
        "negated": (z.conj().imag, -a.imag),
        "adjoint": (z.mH, a.conj().mT),
        "with gradient": (2 * z, 2 * a),
    }[view]
    assert_same_bits(lacli.lu(tensor), lacli.lu(values))
    np.testing.assert_array_equal(z.detach(), a)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("narrow", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "complex32"])
def test_tensors_of_a_dtype_that_numpy_lacks(torch, narrow):
    a = np.array([[4, 1.5], [-0.25, 3]], "complex64" if narrow == "complex32" else "float32")
    assert_same_bits(lacli.lu(torch.tensor(a).to(getattr(torch, narrow))), lacli.lu(a))


def test_a_tensor_without_dense_values_is_refused(torch):
    with pytest.raises(ValueError, match="to_dense"):
        lacli.lu(torch.eye(3).to_sparse())


@pytest.mark.parametrize(
    ("narrow", "wide"), [("bfloat16", "f4"), ("float8_e5m2", "f4"), ("int4", "f8")]
)
def test_the_dtypes_that_jax_adds_to_numpy(narrow, wide):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    a = np.array([[4, 1], [-2, 3]], wide)
    assert_same_bits(lacli.lu(a.astype(getattr(ml_dtypes, narrow))), lacli.lu(a))


def factor_a_sharded_array():
    import jax

    mesh = jax.sharding.Mesh(np.array(jax.devices()), ["batch"])
    a = general((4, 4, 4), "float32")
    for axes in ["batch"], [None, "batch"], []:
        spread = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes))
        array = jax.device_put(a, spread)
        assert len(array.devices()) == 2
        assert_same_bits(lacli.lu(array), lacli.lu(a))
        rounded = array.astype("bfloat16")
        assert_same_bits(lacli.lu(rounded), lacli.lu(rounded.astype("float32")))


def test_a_sharded_jax_array():
    if find_spec("jax") is None:
        pytest.skip("JAX is not installed")
    in_fresh_process(factor_a_sharded_array, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2")


def test_an_array_that_dlpack_cannot_place_copies_itself_to_the_host():
    class Scattered:
        def __dlpack_device__(self):
            raise BufferError("it has several places")

        def __array__(self, dtype=None, copy=None):
            return np.diag([2.0, 3.0])

    assert lacli.svd(Scattered()).s.tolist() == [3, 2]


class CurrentDevice:
    """Stands in for the driver's, or a library's own, note of the current GPU."""

    index = 0

    @contextmanager
    def switch(self, index):
        before, self.index = self.index, index
        try:
            yield
        finally:
            self.index = before


@pytest.fixture
def driver(monkeypatch):
    """Two GPUs in the place of the CUDA module. An array holds whatever its library exported."""
    current = CurrentDevice()
    module = SimpleNamespace(CurrentDevice=current.switch, Array=lambda exported: exported)
    monkeypatch.setattr(cuda_arrays, "native", lambda: module)
    monkeypatch.setattr(cuda_arrays, "start_gpu", lambda index: None)
    return current


class OnGpu:
    """The number `stored` on GPU 1. Exports only if that is the current one."""

    dtype = "float64"

    def __init__(self, current, stored, memory=CUDA):
        self.current, self.stored, self.memory = current, stored, memory

    def __dlpack_device__(self):
        return self.memory, 1

    def __dlpack__(self, stream):
        assert (self.current.index, stream) == (1, cuda_arrays.LEGACY_STREAM)
        return SimpleNamespace(shape=(), dtype=(2, 64), device=1, value=self.stored)


class NegatedTensor(OnGpu):
    def detach(self):
        return self

    resolve_conj = detach

    def resolve_neg(self):
        return OnGpu(self.current, -self.stored)


@pytest.mark.parametrize("memory", [CUDA, MANAGED])
def test_an_array_is_exported_with_its_own_gpu_current(driver, memory):
    assert adopt(OnGpu(driver, 5, memory)).gpu == 1
    assert driver.index == 0


def test_a_negated_tensor_on_another_gpu(driver, monkeypatch):
    current = CurrentDevice()
    cuda = SimpleNamespace(device=current.switch)
    torch = SimpleNamespace(Tensor=None, is_tensor=lambda _: True, cuda=cuda)
    monkeypatch.setitem(sys.modules, "torch", torch)
    assert adopt(NegatedTensor(current, 5)).native.value == -5
    assert (current.index, driver.index) == (0, 0)
