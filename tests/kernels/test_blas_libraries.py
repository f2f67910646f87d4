"""The BLAS under the per-matrix route: its private copies, and the limit on its own threads."""

import ctypes
import os
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from fresh_process import in_fresh_process, linux_only, skip_unless, thread_count
from kernel_cases import all_arrays, assert_same_bits, checked, general, inputs_for, run
from kernel_routes import use_routines
from threadpoolctl import threadpool_limits

import lacli
from lacli.backends import lapack as libraries
from lacli.backends.scipy_symbols import lapack_pointers

#: The native side holds only their addresses.
CALLBACKS = []
NO_COPIES = "only the OpenBLAS of SciPy's Linux wheels is copied"


def is_copied():
    openblas = libraries._openblas()
    return bool(openblas and openblas.wheel_file)


@pytest.fixture
def copies(lapack, monkeypatch):
    """The private copies for four threads, which any job gets."""
    if not is_copied():
        pytest.skip(NO_COPIES)
    monkeypatch.setattr(libraries, "WORK_THAT_PAYS_FOR_COPIES", 0)
    threads, tables = libraries.provide_for(4, 0)
    assert (threads, len(tables)) == (4, 3)
    return tables


@pytest.fixture
def on_a_copy(copies, monkeypatch):
    """A function after which the calling thread takes a copy, however the threads are scheduled."""
    return lambda: monkeypatch.setattr(libraries, "routine_table", lambda: copies[-1])


def test_each_copy_has_routines_of_its_own(copies):
    for name in "dgemm", "zgesdd", "sgetrf":
        addresses = {copy.openblas.routine(name) for copy in libraries._copies[:3]}
        assert len(addresses - {None, libraries._openblas().routine(name)}) == 3


def copies_are_made_without_the_call_in_os():
    skip_unless(is_copied(), NO_COPIES)
    vars(os).pop("memfd_create", None)
    libraries.WORK_THAT_PAYS_FOR_COPIES = 0
    assert len(libraries.provide_for(3, 0)[1]) == 2


def test_the_python_of_conda_gets_copies_too():
    in_fresh_process(copies_are_made_without_the_call_in_os)


def test_copies_give_the_right_values_and_the_same_bits(on_a_copy, name, dtype):
    inputs, only = inputs_for(name, (8, 40, 40), dtype), all_arrays(name)
    expected = run(name, *inputs, only=only, threads=1)
    on_a_copy()
    assert_same_bits(checked(name, *inputs, only=only, threads=4), expected)


def repeated_calls_take_nothing_more(copying_fails):
    skip_unless(is_copied(), NO_COPIES)
    if copying_fails:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    a = general((24, 210, 210), "float64")
    expected = lacli.lu(a, threads=1, device="cpu")
    threads, files, environment = thread_count(), os.listdir("/proc/self/fd"), dict(os.environ)
    for _ in range(4):
        assert_same_bits(lacli.lu(a, threads=4, device="cpu"), expected)
    maps = Path("/proc/self/maps").read_text().splitlines()
    inodes = {line.split()[4] for line in maps if "memfd:openblas" in line}
    assert len(inodes) == (0 if copying_fails else 3)
    assert thread_count() == threads + 3
    assert (os.listdir("/proc/self/fd"), dict(os.environ)) == (files, environment)


@linux_only
@pytest.mark.parametrize("copying_fails", [False, True])
def test_copies_are_made_once_and_keep_no_threads_or_files(copying_fails):
    in_fresh_process(repeated_calls_take_nothing_more, copying_fails)


def test_a_library_with_a_limit_per_thread_gets_it_on_each():
    """As MKL has. The pool's threads set it once in their life, so they have to be new."""
    in_fresh_process(each_caller_of_lapack_is_limited, LACLI_DEVICE="cpu")


def each_caller_of_lapack_is_limited():
    limits, callers, both_called = {}, set(), threading.Event()

    def set_limit(count):
        limits[threading.get_ident()] = count
        return nullcontext()

    blas = SimpleNamespace(set_num_threads=set_limit)
    pools = SimpleNamespace(lib_controllers=[blas], limit=lambda limits: set_limit(limits))
    libraries._openblas, libraries.controller = lambda: None, lambda: pools

    def note_the_caller():
        callers.add(threading.get_ident())
        if len(callers) == 2:
            both_called.set()
        both_called.wait(60)

    watch_routine("dgeqrf", 8, note_the_caller)
    checked("qr", general((4, 210, 210), "float64"), threads=2)
    assert len(callers) == 2
    assert limits == dict.fromkeys(callers, 1)


def watch_routine(routine, arguments, watch, install=setattr):
    """Calls `watch` before each call of a LAPACK routine."""
    pointers = dict(lapack_pointers())
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)
    original = prototype(pointers[routine])
    watched = prototype(lambda *addresses: (watch(), original(*addresses))[1])
    pointers[routine] = ctypes.cast(watched, ctypes.c_void_p).value
    use_routines(pointers, install)
    CALLBACKS.append(watched)


def test_the_limit_holds_while_another_thread_controls_the_library(lapack, monkeypatch):
    """From version 3.8, threadpoolctl ignores all threads but the first that has set a limit."""
    openblas, seen = libraries._openblas(), set()
    if openblas is None:
        pytest.skip("SciPy does not use an OpenBLAS with threads of its own")
    watch_routine("dgeqrf", 8, lambda: seen.add(openblas._get_threads()), monkeypatch.setattr)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        other.submit(checked, "qr", general((4, 20, 20), "float64"), threads=1).result()
    assert seen == {1}
