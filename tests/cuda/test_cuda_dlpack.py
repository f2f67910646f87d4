"""Arrays that lie on the GPU, and stay there."""

import gc
from importlib import import_module

import numpy as np
import pytest
from kernel_cases import NAMES, assert_same_bits, general, inputs_for, run
from kernel_routes import take_route

import lacli
from lacli.errors import HostStepWarning


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    take_route("cuda", monkeypatch)


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return module


def on_host(result):
    assert all(array.__dlpack_device__() == (2, 0) for array in vars(result).values())
    return type(result)(**{key: np.asarray(array) for key, array in vars(result).items()})


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(2, 3, 4, 4), (20, 20), (0, 3, 3), (2, 0, 0)], ids=str)
def test_the_same_bits_as_from_the_host(torch, monkeypatch, name, shape):
    inputs = inputs_for(name, shape, "complex64")
    expected = run(name, *inputs)
    monkeypatch.setenv("LACLI_DEVICE", "cpu")
    tensors = [torch.from_numpy(stack).cuda() for stack in inputs]
    assert_same_bits(on_host(run(name, *tensors)), expected)
    np.testing.assert_array_equal(tensors[0].cpu(), inputs[0])


@pytest.mark.parametrize(
    "dtype", ["float16", "bfloat16", "float32", "int8", "int64", "uint8", "bool"]
)
def test_any_dtype_and_strides(torch, dtype):
    a = (torch.from_numpy(general((6, 5, 8), "float64")) * 9).cuda().to(getattr(torch, dtype))
    view = a[::2, :, 1:6].mT
    expected = lacli.qr((view.float() if dtype == "bfloat16" else view).cpu().numpy())
    assert_same_bits(on_host(lacli.qr(view)), expected)


def test_a_host_array_beside_a_device_array(torch):
    a, b = inputs_for("trsm", (5, 4, 4), "float64")
    result = lacli.trsm(a[:, None], torch.from_numpy(b).cuda())
    assert_same_bits(on_host(result), lacli.trsm(a[:, None], b))


def test_a_broadcast_matrix_is_factored_on_the_device(torch):
    a, b = general((20, 20), "float64"), general((9, 20, 2), "float64")
    result = lacli.solve(*(torch.from_numpy(stack).cuda() for stack in (a, b)))
    assert_same_bits(on_host(result), lacli.solve(a, b))


def test_device_cpu_brings_it_to_the_host(torch):
    a = general((3, 4, 4), "float64")
    result = lacli.lu(torch.from_numpy(a).cuda().mT, device="cpu")
    assert_same_bits(result, lacli.lu(a.mT, device="cpu"))


@pytest.mark.parametrize("options", [{}, {"sort": "lhp"}])
def test_host_steps_come_back_to_the_device(torch, options):
    a = general((3, 4, 4), "float64")
    a[1] = 0.9 * np.finfo(float).max
    with pytest.warns(HostStepWarning):
        result, expected = (lacli.schur(x, **options) for x in (torch.from_numpy(a).cuda(), a))
    assert_same_bits(on_host(result), expected)


def test_work_pending_on_another_stream_comes_first(torch):
    a = torch.zeros(1000, 3, 3, device="cuda")
    identity = torch.eye(3, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        a += 4 * identity
        factor = torch.from_dlpack(lacli.cholesky(a).factor)
        assert (factor == 2 * identity).all()


def test_a_result_is_not_reused_while_a_borrower_reads_it(torch):
    a = torch.eye(3, device="cuda").repeat(1000, 1, 1)
    other = 9 * a
    factor = torch.from_dlpack(lacli.cholesky(a).factor)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        copy = factor.clone()
    del factor
    gc.collect()
    lacli.cholesky(other)
    torch.cuda.synchronize()
    assert (copy == a).all()


@pytest.mark.parametrize("library", ["cupy", "jax.numpy"])
def test_other_libraries(monkeypatch, library):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    pytest.importorskip(library)
    module, a = import_module(library), general((5, 3, 3), "float32")
    placed = module.asarray(a)
    if placed.__dlpack_device__()[0] != 2:
        pytest.skip(f"this {library} has no CUDA")
    s = module.from_dlpack(lacli.svd(placed).s)
    assert s.tolist() == lacli.svd(a).s.tolist()
