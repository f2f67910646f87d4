"""The caller's floating-point mode changes no bit of a result, and is left as it was."""

import ctypes
import os
import platform
import struct
import zlib
from contextlib import contextmanager

import numpy as np
import pytest
from fresh_process import in_fresh_process
from kernel_cases import assert_same_bits, general
from threadpoolctl import ThreadpoolController

import lacli
from lacli.backends import cpu

#: Where glibc's fenv_t has the control register, the bits there that are no flags, and the bits to
#: flip for each mode.
LAYOUTS = {
    "x86_64": (28, ~0x3F, {"flush": 0x8000, "daz": 0x40, "upward": 0x4000, "traps": 0xE80}),
    "aarch64": (0, ~0, {"flush": 1 << 24, "daz": 1 << 24, "upward": 1 << 22, "traps": 0x700}),
}
pytestmark = pytest.mark.skipif(
    platform.machine() not in LAYOUTS or platform.libc_ver()[0] != "glibc",
    reason="knows the modes only of glibc on x86-64 and Arm",
)
#: A trap that is set off ends the process, so traps are tried only in a process of their own.
QUIET_MODES = ["flush", "daz", "upward"]
SHAPES = {"lanes": (50_000, 4, 4), "per-matrix": (5, 210, 210), "threaded": (260, 260)}


def environment():
    state = ctypes.create_string_buffer(64)
    ctypes.CDLL("libm.so.6").fegetenv(state)
    return state


def control_bits():
    offset, mask, _ = LAYOUTS[platform.machine()]
    return struct.unpack_from("I", environment(), offset)[0] & mask


@contextmanager
def float_mode(mode):
    offset, _, flips = LAYOUTS[platform.machine()]
    set_environment = ctypes.CDLL("libm.so.6").fesetenv
    before, changed = environment(), environment()
    struct.pack_into("I", changed, offset, control_bits() ^ flips[mode])
    set_environment(changed)
    try:
        entered = control_bits()
        yield
        assert control_bits() == entered
    finally:
        set_environment(before)


@pytest.mark.parametrize("mode", QUIET_MODES)
def test_a_subnormal_matrix_is_not_singular(route, mode):
    a = np.diag(np.float32([1e-40, 2e-40, 3e-40]))
    with float_mode(mode):
        result = lacli.logdet(a)
    assert (result.info, result.sign) == (0, 1)
    assert result.logabsdet == pytest.approx(np.log(np.diag(a).astype(float)).sum(), rel=1e-6)
    assert_same_bits(result, lacli.logdet(a))


@pytest.mark.parametrize("mode", QUIET_MODES)
def test_inputs_are_cast_in_the_default_mode(mode):
    tiny = np.diag(np.float32([1e-40, 2e-40]))
    long_integers = np.int64([[2**60 + 1, 3], [5, 2**61 + 1]])
    mixed_list = [tiny[0], [0.0, 1.0]]
    b = np.ones((2, 1))
    for a in tiny, long_integers, mixed_list:
        with float_mode(mode):
            result = lacli.trsm(a, b, uplo="lower")
        assert result.info == 0
        assert_same_bits(result, lacli.trsm(a, b, uplo="lower"))


def sample(shape):
    """Half of the columns are subnormal, which scaling cannot mend. A stack has bad matrices."""
    a = general(shape, "float32")
    a[..., shape[-1] // 2 :] *= np.float32(1e-39)
    if a.ndim == 3:
        a[::5, 0, 0], a[1::5] = np.nan, 0
    return a


def digest(a):
    options = {"threads": 2 if a.ndim == 2 else 4, "device": "cpu"}
    results = lacli.qr(a, **options), lacli.lu(a, **options)
    return [zlib.crc32(array.tobytes()) for result in results for array in vars(result).values()]


def compute_on_threads_born_in(mode, shape, fork, expected):
    import scipy.linalg  # noqa: F401

    cpu.usable_cores = lambda: 2
    a = sample(shape)
    if fork:
        # The threads are seen to be in the default mode, and then the fork ends them.
        digest(a)
        if os.fork() == 0:
            os._exit(0)
        os.wait()
    blas = ThreadpoolController()
    with float_mode(mode):
        blas.limit(limits=2)
        assert digest(a) == expected
    assert digest(a) == expected


@pytest.mark.parametrize(
    ("route", "mode", "fork"),
    [
        *((route, mode, False) for route in SHAPES for mode in ("flush", "traps")),
        ("threaded", "upward", True),
    ],
)
def test_threads_that_were_started_in_another_mode(monkeypatch, route, mode, fork):
    monkeypatch.setattr(cpu, "usable_cores", lambda: 2)
    arguments = mode, SHAPES[route], fork, digest(sample(SHAPES[route]))
    # With one thread at first, OpenBLAS starts the other in the mode.
    in_fresh_process(compute_on_threads_born_in, *arguments, OPENBLAS_NUM_THREADS="1")


def scipy_keeps_its_mode():
    from scipy.linalg.blas import sgemm

    cpu.usable_cores = lambda: 2
    a = general((400, 400), "float32")
    with float_mode("upward"):
        ThreadpoolController().limit(limits=2)
        before = sgemm(1, a, a)
        lacli.qr(a, threads=2, device="cpu")
        np.testing.assert_array_equal(sgemm(1, a, a), before)


def test_the_threads_of_openblas_get_their_mode_back():
    in_fresh_process(scipy_keeps_its_mode, OPENBLAS_NUM_THREADS="1")
