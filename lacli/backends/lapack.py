"""SciPy's BLAS and LAPACK as tables for the native kernels, and control of their threads."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from _lacli import host

from lacli import headroom
from lacli.backends.cores import usable_cores
from lacli.backends.openblas import OpenBlas
from lacli.backends.scipy_symbols import cython_modules, lapack_pointers

#: Each private copy costs 25 MB and 11 ms, so there is a limit, and small jobs make none.
MAX_COPIES = 32
WORK_THAT_PAYS_FOR_COPIES = 2e8


class _Copy(NamedTuple):
    openblas: OpenBlas
    #: The native table of its routines.
    table: Any


_turn = threading.Lock()
_copies: list[_Copy] = []
_copying_works = True
_threads_provided_for = 1
_other_threads_granted = 1
_work_so_far = 0.0


def _unlock_in_child() -> None:
    global _turn
    _turn = threading.Lock()


os.register_at_fork(after_in_child=_unlock_in_child)


@cache
def routine_table() -> Any:
    """The native table of the routines of SciPy's own library."""
    return host.RoutineTable(lapack_pointers())


@cache
def controller() -> Any:
    """The thread pools of the BLAS libraries in this process, SciPy's among them."""
    from threadpoolctl import ThreadpoolController

    lapack_pointers()
    return ThreadpoolController().select(user_api="blas")


@cache
def _openblas() -> OpenBlas | None:
    """SciPy's library, if it is the usual one. Any other is left to threadpoolctl."""
    return OpenBlas.behind(cython_modules()[0].__file__)


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Sets the threads of this thread's LAPACK calls. That may be global, so callers take turns."""
    with _turn:
        openblas = _openblas()
        with openblas.threads(count) if openblas else _other_blas_threads(count):
            yield


def thread_count() -> Any:
    """With this a native call keeps SciPy's OpenBLAS to one thread. Any other BLAS has none."""
    openblas = _openblas()
    return openblas.thread_count if openblas else None


def threads_allowed() -> int:
    """The limit that the user has given SciPy's BLAS, by the environment or by threadpoolctl."""
    if openblas := _openblas():
        return int(openblas.thread_count.of_user())
    limits = (blas.num_threads for blas in controller().lib_controllers)
    return int(max(limits, default=usable_cores()))


def _other_blas_threads(count: int) -> Any:
    """OpenMP, on which MKL runs, ends the process if it cannot start a thread."""
    global _other_threads_granted
    count = headroom.grantable_threads(count, _other_threads_granted, headroom.WHEEL_BUFFER_BYTES)
    _other_threads_granted = max(_other_threads_granted, count)
    return controller().limit(limits=count)


def thread_preparation() -> Callable[[], None] | None:
    """What a further thread has to call, inside `blas_threads(1)`, for that to hold for it too."""
    return None if _openblas() else _limit_this_thread


def _limit_this_thread() -> None:
    """MKL, and any BLAS on OpenMP, has a limit for each calling thread."""
    for blas in controller().lib_controllers:
        blas.set_num_threads(1)


def provide_for(threads: int, work: float) -> tuple[int, list[Any]]:
    """Makes ready for threads that call LAPACK side by side, in a job of `work` multiplications.

    Returns how many there is room for, and private copies of OpenBLAS for all but the first.
    Threads that call one OpenBLAS queue at the lock of its buffer allocator, and gain only a factor
    of two on any number of cores. A copy loaded from an anonymous file has its own lock.
    """
    global _work_so_far, _threads_provided_for
    with _turn:
        shared = _openblas()
        if shared is None:
            return threads, []
        each = host.thread_bytes + headroom.LOADED_BYTES + shared.buffer_bytes
        threads = host.affordable_threads(threads, _threads_provided_for, each)
        _work_so_far += work
        wanted = min(threads, MAX_COPIES) - 1
        if shared.wheel_file and threads > 2 and _work_so_far >= WORK_THAT_PAYS_FOR_COPIES:
            _add_copies(shared, wanted)
        copies = _copies[:wanted]
        for openblas in (shared, *(copy.openblas for copy in copies)):
            openblas.reserve_buffers(math.ceil(threads / (1 + len(copies))))
        _threads_provided_for = max(_threads_provided_for, threads)
        return threads, [copy.table for copy in copies]


def _add_copies(shared: OpenBlas, total: int) -> None:
    global _copying_works
    try:
        while _copying_works and len(_copies) < total and host.has_room(2 * headroom.LOADED_BYTES):
            copy = shared.copy()
            routines = {name: copy.routine(name) or to for name, to in lapack_pointers().items()}
            _copies.append(_Copy(copy, host.RoutineTable(routines)))
    except (OSError, AttributeError):
        # The one library gives the same results, more slowly. What a failed attempt has loaded
        # stays in memory, so there is no second one.
        _copying_works = False
