"""Matrices wide enough to overrun a buffer of OpenBLAS, or LAPACK's 32-bit sizes."""

import ctypes

import numpy as np
import pytest
from fresh_process import in_fresh_process
from kernel_cases import general
from kernel_routes import use_routines

import lacli
from lacli.backends.scipy_symbols import lapack_pointers

#: Just past native/lapack/panels.hpp's panel.
ORDER = 4100


def assert_product(left, right, a):
    x = general((a.shape[1],), a.dtype)
    error = np.abs(left @ (right @ x) - a @ x).max()
    assert error < 30 * np.finfo(a.dtype).eps * (np.abs(left) @ (np.abs(right) @ np.abs(x))).max()


def factor_wide(rows, columns, dtype):
    a = general((rows, columns), dtype)
    result = lacli.lu(a, only="l,u,permutation", threads=2)
    assert np.abs(result.l).max() < 1.5
    assert_product(result.l, result.u, a[result.permutation])


@pytest.mark.parametrize(
    "case", [(300, 30_000, "float64"), (800, 12_000, "float64"), (300, 20_000, "complex64")]
)
def test_wide_lu_on_two_threads(case):
    in_fresh_process(factor_wide, *case)


@pytest.mark.parametrize("shape", [(ORDER, ORDER + 7), (ORDER + 7, ORDER)], ids=str)
def test_lu_of_several_panels(shape):
    factor_wide(*shape, "float32")


@pytest.mark.parametrize(("uplo", "dtype"), [("lower", "float32"), ("upper", "complex64")])
def test_cholesky_of_several_panels(uplo, dtype, monkeypatch):
    pointers, orders = dict(lapack_pointers()), []
    name = "spotrf" if dtype == "float32" else "cpotrf"
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)
    potrf = prototype(pointers[name])

    @prototype
    def watched(*addresses):
        orders.append(ctypes.c_int.from_address(addresses[1]).value)
        potrf(*addresses)

    pointers[name] = ctypes.cast(watched, ctypes.c_void_p).value
    use_routines(pointers, monkeypatch.setattr)
    v = general((ORDER, 8), dtype)
    a = v @ v.conj().T + np.eye(ORDER, dtype=dtype)
    factor = lacli.cholesky(a, uplo=uplo).factor
    lower = factor if uplo == "lower" else factor.conj().T
    assert_product(lower, lower.conj().T, a)
    assert orders == [4096, 4]
    a[-2, -2] = -1
    assert lacli.cholesky(a, uplo=uplo).info == ORDER - 1


def test_qr_whose_workspace_query_would_wrap():
    a = np.ones((1, 2**26), np.float32)
    result = lacli.qr(a)
    assert (result.info, result.q.item()) == (0, 1)
    assert (result.r == 1).all()
