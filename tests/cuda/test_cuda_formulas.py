"""Formulas on arrays that lie on a GPU. tests/formulas runs the language there too."""

import json

import h5py
import numpy as np
import pytest
from kernel_cases import DTYPES, general, positive
from kernel_routes import take_route

import lacli
from lacli.backends import cuda
from lacli.backends.cuda_arrays import CudaArray
from lacli.errors import HostStepWarning

pytestmark = pytest.mark.filterwarnings("error::lacli.errors.HostStepWarning")


@pytest.fixture(autouse=True)
def gpu(monkeypatch, tmp_path):
    take_route("cuda", monkeypatch)
    monkeypatch.chdir(tmp_path)


def uploaded(x):
    array = CudaArray.empty(0, x.shape, x.dtype)
    array.write(0, x)
    return array


def on_gpu(text, inputs):
    """The arrays of the result, which have to have stayed there."""
    arrays = vars(lacli.evaluate(text, {name: uploaded(x) for name, x in inputs.items()}))
    assert {type(x) for x in arrays.values()} == {CudaArray}
    return {name: np.asarray(x) for name, x in arrays.items()}


def assert_as_on_cpu(text, inputs, tolerance=0.0):
    found, expected = on_gpu(text, inputs), vars(lacli.evaluate(text, inputs, device="cpu"))
    assert list(found) == list(expected)
    for name, array in expected.items():
        assert (found[name].shape, found[name].dtype) == (array.shape, array.dtype), name
        if tolerance and array.dtype.kind in "fc":
            allowed = tolerance * np.finfo(array.dtype).eps * np.nanmax(np.abs(array))
            np.testing.assert_allclose(found[name], array, 0, allowed, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], array, err_msg=name)
    return found


@pytest.mark.parametrize("at_once", [1 << 24, 37])
@pytest.mark.parametrize("n", [3, 20])
def test_every_level_and_dtype_with_failures(monkeypatch, n, at_once):
    monkeypatch.setattr(cuda, "MOST_AT_ONCE", at_once)
    text = f"""
        e: scalar
        v = inv(W)[:, :2]; _c = cholesky(A)
        L = cholesky(A + exp(e) * eye({n}))[:2]; x = solve(_c, L.T)
        p = lu(A).permutation; small = norm(L) < 3
        rows = batch_sum(L @ v, axis=0); columns = batch_max(L, axis=1)
        z = sum(eigvalsh(batch_mean(L.T @ L) + W))
    """
    a = positive((23, 1, n, n), "float64")
    a[4], a[20, 0, 2, 0] = -a[4], np.nan
    inputs = {"A": a, "e": np.linspace(0, 0.1, 5), "W": positive((n, n), "float64", 1)}
    with pytest.warns(UserWarning, match="reduced values failed"):
        found = assert_as_on_cpu(text, inputs, 1000)
    assert (found["info"][4, 0], found["info"][20, 4], np.count_nonzero(found["info"])) == (
        1,
        -4,
        10,
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("axis", [None, 0, 1, 2, (0, 2), (1, 2)])
@pytest.mark.parametrize("at_once", [1 << 24, 1000])
def test_reductions_have_the_bits_of_the_cpu(monkeypatch, dtype, axis, at_once):
    monkeypatch.setattr(cuda, "MOST_AT_ONCE", at_once)
    x = general((40, 3, 70, 5), dtype)
    x *= 10 ** np.random.default_rng(0).uniform(-30, 30, x.shape)
    x[7, 1, 9, 2] = np.inf
    lines = [f"s = batch_sum(x, axis={axis})", f"m = batch_mean(x[0], axis={axis})"]
    lines += [f"{f}imum_ = batch_{f}(x.real, axis={axis})" for f in ("min", "max")]
    assert_as_on_cpu("; ".join(["x: vector", *lines]), {"x": x})


@pytest.mark.parametrize("terms", [[5e-324] * 3, [1.7e308, 1.7e308, -1.7e308], [1e16, 1, -1e16]])
def test_sums_at_the_ends_of_the_range(terms):
    assert_as_on_cpu("x: scalar; s = batch_sum(x); t = batch_min(x)", {"x": np.array(terms)})


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("count", "n"), [(70_000, 2), (9000, 7), (600, 30), (3, 47), (1, 700)])
def test_tiles_and_pieces_of_every_size(dtype, count, n):
    text = """
        _b = where(A.real > 0, 2 * A, -A.T) + 1
        x = (_b @ A.real)[::-1] - diag(sum(_b, axis=0)); y = norm(x); t = trace(_b)
        z = concatenate([max(abs(_b), axis=1), min(A.real, axis=0)]); inside = A.real < 0.5
    """
    assert_as_on_cpu(text, {"A": general((count, n, n), dtype)}, 30 * n)


@pytest.mark.parametrize("length", [64, 70, 2048, 100_002])
def test_a_long_product_takes_neighbours_together(length):
    x = np.tile(np.float32([1 / 32, 32]), (3, length // 2))
    assert on_gpu("x: vector; p = prod(x)", {"x": x})["p"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("at_once", [1 << 24, 5])
def test_a_loop_of_large_steps_on_broadcast_items(monkeypatch, at_once):
    monkeypatch.setattr(cuda, "MOST_AT_ONCE", at_once)
    text = "x = B\nfor _ in range(3):\n    x = solve(W, (W @ W.T)[::-1] @ x) @ W.T"
    w, b = positive((3, 40, 40), "float64"), general((4, 3, 40, 40), "complex128")
    assert_as_on_cpu(text, {"W": w, "B": b}, 1e5)


def test_inputs_of_other_dtypes_and_from_the_host():
    a, b = np.arange(36, dtype=np.int16).reshape(4, 3, 3), general((3, 3), "float64")
    found = lacli.evaluate(
        "x = where(M, A, 0) @ B", {"A": uploaded(a), "B": b, "M": uploaded(a > 9)}
    )
    np.testing.assert_allclose(np.asarray(found.x), np.where(a > 9, a, 0) @ b)


def test_no_items():
    found = on_gpu("x = inv(A); s = batch_sum(x)", {"A": np.ones((0, 2, 2))})
    assert (found["x"].shape, found["s"].tolist()) == ((0, 2, 2), [[0, 0], [0, 0]])


def test_warnings_count_the_items():
    a = positive((50, 20, 20), "float64")
    a[[3, 30], 0, 5] += 1
    with pytest.warns(UserWarning, match="statement 2, .*2 matrices are not Hermitian"):
        on_gpu("t = trace(A); w = eigvalsh(A); u = eigvalsh(A[:6, :6])", {"A": a})


def test_a_second_attempt_is_announced():
    a = general((40, 2, 2), "float64")
    a[17] = [[0, 2.0**760], [2.0**-760, 0]]
    with pytest.warns(HostStepWarning, match="1 item needed a second attempt"):
        found = on_gpu("t = trace(expm(A) @ B)", {"A": a, "B": np.eye(2)})
    np.testing.assert_allclose(found["t"][17], 2 * np.cosh(1))


def test_what_a_gpu_cannot_do_runs_on_the_host():
    with pytest.warns(HostStepWarning, match="a formula that calls qr with `pivoting`"):
        assert_as_on_cpu("r = 2 * qr(A, pivoting=True).r", {"A": general((5, 3, 3), "float64")})


@pytest.mark.parametrize("n", [3, 20])
def test_from_file_to_file_in_a_mask(cli, n):
    a, mask = positive((40, 50, n, n), "float64"), general((40, 50), "float64") > 0
    np.save("a.npy", a), np.save("mask.npy", mask), np.save("w.npy", a[0] + 1)
    text = "t = trace(solve(2 * W, A)); m = batch_mean(t)"
    options = "--mask", "mask.npy", "--memory", "256KiB"
    assert cli("eval", text, "A=a.npy", "W=w.npy", "out.h5", *options).code == 0
    assert cli("eigh", "a.npy", "eigh.h5", *options).code == 0
    traces = np.linalg.solve(2 * (a[0] + 1), a).trace(0, 2, 3)
    with h5py.File("out.h5") as file:
        assert file.attrs["device"] == "cuda:0" and "host_steps" not in file.attrs
        np.testing.assert_allclose(file["t"], np.where(mask, traces, np.nan))
        np.testing.assert_allclose(file["m"][()], traces[mask].mean())
    assert cli("verify", "A=a.npy", "W=w.npy", "out.h5").code == 0
    assert cli("verify", "a.npy", "eigh.h5").code == 0
    assert json.loads(cli("check", "eigh.h5", "--json").stdout)["masked"] == (~mask).sum()
    assert "on cuda:0" in cli("eval", text, "A=a.npy", "W=w.npy", "--explain").stdout
