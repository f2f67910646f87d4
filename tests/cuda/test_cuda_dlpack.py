"""Arrays that lie on the GPU, and stay there."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest
from fresh_process import in_fresh_process
from kernel_cases import CASES, assert_close, assert_same_bits, checked, general, inputs_for, run
from kernel_routes import take_route

import lacli
from lacli.backends import foreign
from lacli.backends.cuda_arrays import CudaArray
from lacli.backends.cuda_devices import native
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


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip("jax")
    if module.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return module


@pytest.fixture
def two_gpus():
    if native().device_count() < 2:
        pytest.skip("this machine has one GPU")


def on_host(result, gpu=0):
    assert all(array.__dlpack_device__() == (2, gpu) for array in vars(result).values())
    return type(result)(**{key: np.asarray(array) for key, array in vars(result).items()})


@pytest.mark.parametrize("name", CASES)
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


def test_only_a_tensor_on_our_own_stream_takes_the_short_way(torch):
    tensor = torch.eye(3, device="cuda")
    assert foreign._plain_tensor(torch, tensor).shape == (3, 3)
    with torch.cuda.stream(torch.cuda.Stream()):
        assert foreign._plain_tensor(torch, tensor) is None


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


@pytest.mark.parametrize("view", ["conjugated", "negated", "adjoint", "with gradient"])
def test_what_a_tensor_only_notes_is_applied(torch, view):
    a = general((3, 4, 4), "complex128")
    z = torch.tensor(a, device="cuda", requires_grad=view == "with gradient")
    tensor, values = {
        "conjugated": (z.conj(), a.conj()),
        "negated": (z.conj().imag, -a.imag),
        "adjoint": (z.mH, a.conj().mT),
        "with gradient": (2 * z, 2 * a),
    }[view]
    assert_same_bits(on_host(lacli.lu(tensor)), lacli.lu(values))
    assert_same_bits(lacli.lu(tensor, device="cpu"), lacli.lu(values, device="cpu"))
    np.testing.assert_array_equal(z.detach().cpu(), a)


def test_a_negated_tensor_with_work_pending_on_another_stream(torch):
    z = torch.zeros(1000, 3, 3, dtype=torch.complex64, device="cuda")
    identity = torch.eye(3, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        z -= 4j * identity
        factor = torch.from_dlpack(lacli.cholesky(z.conj().imag).factor)
        assert (factor == 2 * identity).all()


def test_a_float8_tensor(torch):
    a = np.float32([[4, 1.5], [-0.25, 3]])
    tensor = torch.tensor(a, device="cuda").to(torch.float8_e4m3fn)
    assert_same_bits(on_host(lacli.lu(tensor)), lacli.lu(a))


def test_bfloat16_from_jax(jax):
    array = jax.numpy.asarray(general((5, 3, 3), "float32")).astype("bfloat16")
    values = np.asarray(array).astype(np.float32)
    assert_same_bits(on_host(lacli.lu(array)), lacli.lu(values))
    assert_same_bits(lacli.lu(array, device="cpu"), lacli.lu(values, device="cpu"))


@pytest.mark.parametrize("transposed", [False, True])
def test_managed_memory(cupy, transposed):
    a = general((5, 3, 3), "float64")
    with cupy.cuda.using_allocator(cupy.cuda.malloc_managed):
        managed = cupy.asarray(a)
    assert managed.__dlpack_device__()[0] == 13
    if transposed:
        a, managed = a.mT, managed.transpose(0, 2, 1)
    assert_same_bits(on_host(lacli.lu(managed)), lacli.lu(a))
    assert_same_bits(lacli.lu(managed, device="cpu"), lacli.lu(a, device="cpu"))


def current_context():
    context = ctypes.c_void_p()
    assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(context)) == 0
    return context.value


@pytest.mark.parametrize("order", [3, 40, 600])
def test_a_thread_that_has_chosen_no_gpu_is_left_without_one(order):
    a = general((2, order, order), "float64")
    expected = lacli.lu(a)

    def compute():
        before = current_context()
        results = [lacli.lu(a) for _ in range(2)]
        native().pinned(0, 1000).fill(1)
        return before, results, current_context()

    with ThreadPoolExecutor(1) as fresh:
        before, results, after = fresh.submit(compute).result()
    assert before is after is None
    for result in results:
        assert_same_bits(result, expected)


def test_a_tensor_is_taken_on_a_thread_that_has_chosen_no_gpu(torch):
    a = general((5, 3, 3), "float64")
    tensor = torch.from_numpy(a).cuda()
    with ThreadPoolExecutor(1) as fresh:
        result, total = fresh.submit(lambda: (lacli.lu(tensor), tensor.sum().item())).result()
    assert_same_bits(on_host(result), lacli.lu(a))
    assert total == pytest.approx(a.sum())


def test_a_tensor_on_another_gpu(torch, two_gpus):
    a = general((5, 3, 3), "complex64")
    result = lacli.lu(torch.from_numpy(a).to("cuda:1").conj())
    assert_same_bits(on_host(result, gpu=1), lacli.lu(a.conj(), device="cuda:1"))
    assert torch.cuda.current_device() == 0


def test_a_cupy_array_on_another_gpu(cupy, two_gpus):
    a = general((5, 3, 3), "float64")
    with cupy.cuda.Device(1):
        array = cupy.asarray(a)
    assert_same_bits(on_host(lacli.lu(array), gpu=1), lacli.lu(a, device="cuda:1"))
    assert cupy.cuda.runtime.getDevice() == 0


def test_a_jax_array_over_two_gpus(jax, two_gpus):
    a = general((4, 3, 3), "float32")
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), ["batch"])
    spread = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("batch"))
    assert_same_bits(on_host(lacli.lu(jax.device_put(a, spread))), lacli.lu(a))


def factor_without_memory_pools():
    native().forgo_memory_pools()
    # One shape for each route.
    for shape in (100, 3, 3), (10, 40, 40), (600, 600):
        for name in "lu", "qr":
            checked(name, general(shape, "float64"))
    a, b = general((20, 20), "float64"), general((9, 20, 2), "float64")
    assert_close(lacli.solve(a, b).x, np.linalg.solve(a, b))
    resident = CudaArray.empty(0, a.shape, a.dtype)
    resident.write(0, a)
    assert_same_bits(on_host(lacli.lu(resident)), lacli.lu(a))


def test_a_gpu_without_memory_pools():
    in_fresh_process(factor_without_memory_pools)
