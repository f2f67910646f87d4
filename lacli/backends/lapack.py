"""SciPy's BLAS and LAPACK as addresses for the native kernels, and control of their threads."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

from _lacli import host
from threadpoolctl import ThreadpoolController

from lacli.errors import MachineError

#: Each private copy costs 25 MB and 11 ms, so there is a limit, and small jobs make none.
MAX_COPIES = 32
WORK_THAT_PAYS_FOR_COPIES = 2e8

_turn = threading.Lock()
_copies: list[Any] = []
_work_so_far = 0.0


def _unlock_in_child() -> None:
    global _turn
    _turn = threading.Lock()


os.register_at_fork(after_in_child=_unlock_in_child)


@cache
def lapack_pointers() -> dict[str, int]:
    """The address of every routine, by its name such as "dgesdd"."""
    pointers = {
        name: host.capsule_address(capsule)
        for module in ("cython_blas", "cython_lapack")
        for name, capsule in _extension(f"scipy.linalg.{module}").__pyx_capi__.items()
    }
    # ilaver writes three integers; 32-bit ones leave the upper halves alone.
    version = [ctypes.c_int64(-1) for _ in range(3)]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(pointers["ilaver"])(*map(ctypes.byref, version))
    if version[0].value >= 0:
        raise MachineError(
            "this SciPy was built with 64-bit LAPACK integers; install SciPy's standard wheel"
        )
    return pointers


def _extension(name: str) -> Any:
    """Loads one extension file: importing all of scipy.linalg would take ten times as long."""
    if name in sys.modules:
        return sys.modules[name]
    scipy = find_spec("scipy")
    folders = scipy and scipy.submodule_search_locations
    spec = PathFinder.find_spec(name, [str(Path(folder, "linalg")) for folder in folders or ()])
    if spec is None or spec.loader is None:
        raise MachineError("SciPy, which supplies LAPACK, is missing; pip install scipy")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    if "scipy.linalg" not in sys.modules:
        # Cython registers the module, and a later import would not bind it to its parent.
        sys.modules.pop(name, None)
    return module


def library(pointers: dict[str, int]) -> Any:
    """The native table of these routines."""
    return _shared_library() if pointers is lapack_pointers() else host.Library(pointers)


@cache
def _shared_library() -> Any:
    return host.Library(lapack_pointers())


@cache
def controller() -> Any:
    """The thread pools of the BLAS libraries in this process, SciPy's among them."""
    lapack_pointers()
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Sets the threads of one LAPACK call. The setting is global, so callers take turns."""
    with _turn, controller().limit(limits=count):
        yield


def private_libraries(threads: int, work: float) -> list[Any]:
    """Further copies of OpenBLAS for a job of `work` multiplications, one per thread but the first.

    Threads that call one OpenBLAS queue at the lock of its buffer allocator, and gain only a factor
    of two on any number of cores. A copy loaded from an anonymous file has its own lock.
    """
    global _work_so_far
    with _turn:
        _work_so_far += work
        wanted = min(threads, MAX_COPIES) - 1
        if threads > 2 and _work_so_far >= WORK_THAT_PAYS_FOR_COPIES:
            # Where copies cannot be had, the one library gives the same results, more slowly.
            with suppress(OSError):
                while len(_copies) < wanted and (path := _bundled_openblas()):
                    _copies.append(_load_copy(path))
        return _copies[:wanted]


def _bundled_openblas() -> str | None:
    """The OpenBLAS of SciPy's Linux wheels."""
    paths = (library["filepath"] for library in controller().info())
    return next((path for path in paths if Path(path).parent.name == "scipy.libs"), None)


def _load_copy(path: str) -> Any:
    # The descriptor stays open: the loader knows a library by its path, which holds the number.
    descriptor = os.memfd_create("openblas")
    with open(descriptor, "wb", closefd=False) as file:
        file.write(Path(path).read_bytes())
    library = ctypes.CDLL(f"/proc/self/fd/{descriptor}")
    try:
        library.scipy_openblas_set_num_threads(1)
        library.blas_thread_shutdown_()
    except AttributeError as error:
        raise OSError(error) from None
    addresses = {
        name: ctypes.cast(getattr(library, f"scipy_{name}_", shared), ctypes.c_void_p).value
        for name, shared in lapack_pointers().items()
    }
    return host.Library(addresses)
