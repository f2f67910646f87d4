"""The choice among the three CPU routes, and lacli as a guest in someone's process."""

import ctypes
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads the OpenBLAS whose thread count is watched)
from kernel_cases import (
    ON_TRIANGLE,
    all_arrays,
    assert_same_bits,
    checked,
    general,
    inputs_for,
    positive,
    run,
)
from kernel_routes import solver_for, use_routines
from oracle import adjoint, ldexp
from threadpoolctl import threadpool_info, threadpool_limits

from lacli.backends.scipy_symbols import lapack_pointers
from lacli.operations import OPERATIONS

NAMES = ("lu", "qr", "cholesky", "svd", "eigh", "eig", "schur", "hessenberg", "trsm")
RECTANGULAR = ("lu", "qr", "svd")


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


def test_both_sides_of_each_cutoff(isa, name, dtype):
    wide, lanes = OPERATIONS[name]().tuning.cutoff(np.dtype(dtype), isa)
    for n in {wide, wide + 1, lanes, lanes + 1} - {0}:
        inputs = inputs_for(name, (1 if n > 48 else 3, n, n), dtype)
        assert solver_for(name, *inputs).route.name == ("lanes" if n <= lanes else "per-matrix")
        checked(name, *inputs)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_one_large_matrix_on_the_threaded_route(threads, name, dtype):
    inputs = inputs_for(name, (257, 257), dtype)
    assert solver_for(name, *inputs, threads=threads).route.name == "threaded"
    checked(name, *inputs, threads=threads, only=all_arrays(name))


@pytest.mark.parametrize("name", RECTANGULAR)
@pytest.mark.parametrize("shape", [(300, 256), (256, 300)], ids=str)
def test_large_rectangular_matrices(threads, name, shape):
    checked(
        name,
        general(shape, "complex64"),
        threads=threads,
        **({} if name == "lu" else {"full": True}),
    )


def test_the_threaded_route_screens_and_scales(threads, name):
    a, *b = inputs_for(name, (256, 256), "float32")
    options = {"uplo": "lower"} if name in ON_TRIANGLE else {}
    if name in ("eig", "schur"):
        # Spares the test a second QR iteration of this size.
        a = np.triu(a)
    checked(name, ldexp(a, 100), *b, threads=threads, **options)
    a[-1, 0] = np.inf
    checked(name, a, *b, info=-4, threads=threads, **options)


@pytest.mark.parametrize("name", ["cholesky", "eigh"])
def test_the_threaded_route_reads_the_upper_triangle(threads, name):
    checked(name, np.triu(positive((256, 256), "complex64")), uplo="upper", threads=threads)


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_threaded_route_transposes(threads, side):
    a, b = inputs_for("trsm", (256, 256), "complex64")
    for trans in "ntc":
        options = {"side": side, "uplo": "upper", "trans": trans, "alpha": 2j, "threads": threads}
        checked("trsm", adjoint(a), b if side == "left" else b.T, **options)


def test_one_large_matrix_gets_all_threads(lapack, name):
    inputs = inputs_for(name, (256, 256), "float32")
    assert solver_for(name, *inputs, threads=2).route.name == "threaded"


def test_many_large_matrices_go_one_to_a_thread(lapack):
    assert (
        solver_for("lu", np.broadcast_to(0.0, (64, 256, 256)), threads=2).route.name == "per-matrix"
    )


@pytest.fixture
def break_routine(monkeypatch, lapack):
    """Replaces a LAPACK routine by one that spoils A and reports info = 1. Gives its calls."""
    pointers = dict(lapack_pointers())
    use_routines(pointers, monkeypatch.setattr)
    callbacks = []

    def install(routine, arguments, a_at, lwork_at):
        prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)
        original, calls = prototype(pointers[routine]), []

        def failing(*addresses):
            if ctypes.c_int.from_address(addresses[lwork_at]).value == -1:
                return original(*addresses)
            calls.append(routine)
            ctypes.c_float.from_address(addresses[a_at]).value = 1e30
            ctypes.c_float.from_address(addresses[a_at] + 4).value = 1e30
            ctypes.c_int.from_address(addresses[-1]).value = 1

        callbacks.append(prototype(failing))
        pointers[routine] = ctypes.cast(callbacks[-1], ctypes.c_void_p).value
        return calls

    return install


def break_svd(break_routine, driver, dtype):
    letter = {"float32": "s", "float64": "d", "complex64": "c", "complex128": "z"}[dtype]
    a_at, lwork_at = (3, 11) if driver == "gesdd" else (4, 12)
    return break_routine(letter + driver, 15 if letter in "cz" else 14, a_at, lwork_at)


@pytest.mark.parametrize("options", [{}, {"full": True}, {"only": ("s",)}], ids=str)
def test_gesvd_takes_over_when_gesdd_does_not_converge(break_routine, dtype, options):
    calls = break_svd(break_routine, "gesdd", dtype)
    for shape in (3, 30, 30), (3, 40, 7), (3, 7, 40):
        checked("svd", general(shape, dtype), threads=1, **options)
    assert len(calls) == 9


def test_no_convergence_at_all_is_a_positive_info(break_routine, dtype):
    for driver in "gesdd", "gesvd":
        break_svd(break_routine, driver, dtype)
    checked("svd", general((2, 30, 30), dtype), threads=1, info=1)


@pytest.mark.parametrize("shape", [(8, 20, 20), (256, 256)], ids=str)
@pytest.mark.parametrize("limit", [1, 3])
def test_the_blas_thread_count_is_restored(lapack, shape, limit):
    with threadpool_limits(limit, "blas"):
        before = threadpool_info()
        checked("lu", general(shape, "float64"), threads=2)
        assert threadpool_info() == before


def test_several_python_threads_at_once(route):
    jobs = [(name, inputs_for(name, (300, 6, 6), "float64")) for name in NAMES] * 3
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        results = list(pool.map(lambda job: run(job[0], *job[1], threads=2), jobs))
        assert threadpool_info() == before
    for (name, inputs), result in zip(jobs, results, strict=True):
        assert_same_bits(result, run(name, *inputs, threads=1))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_workers_of_its_own(cpu_route):
    a = general((3000, 6, 6), "float64")
    expected = run("svd", a, threads=2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same_bits(run("svd", a, threads=2), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert_same_bits(run("svd", a, threads=2), expected)
