"""Room for BLAS under limits on memory and processes. Imports no NumPy, which loads OpenBLAS."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from _lacli import host

from lacli.errors import MachineError

#: What OpenBLAS maps for each thread that computes: as the wheels build it, and by default.
WHEEL_BUFFER_BYTES = 33 << 20
DEFAULT_BUFFER_BYTES = 129 << 20
#: The code of a wheel's OpenBLAS with its Fortran runtime, and the buffer that it maps on loading.
LOADED_BYTES = (40 << 20) + WHEEL_BUFFER_BYTES

_THREADS_VARIABLE = "OPENBLAS_NUM_THREADS"


def require_room(size: int, purpose: str) -> None:
    if not host.has_room(size):
        raise MachineError(
            f"the limit on memory leaves no room for {purpose}; raise it (see `ulimit -v` and `-d`)"
        )


def grantable_threads(wanted: int, present: int, buffer_bytes: int) -> int:
    """How many of a BLAS's threads exist, or can be started with a buffer each."""
    if wanted <= present:
        return wanted
    wanted = host.affordable_threads(wanted, present, host.thread_bytes + buffer_bytes)
    return present + int(host.startable_threads(wanted - present))


def openblas_threads_fit() -> bool:
    """Whether OpenBLAS can start a thread for each core, as it does when it is loaded.

    Where it cannot, it retries for ever, ends the process, or raises SIGINT.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    others = (cores or 1) - 1
    each = host.thread_bytes + DEFAULT_BUFFER_BYTES
    # They may never be used, so they get a small part of the room.
    return bool(host.has_room(8 * (others + 1) * each) and host.startable_threads(others) == others)


def keep_openblas_to_one_thread() -> None:
    """For each OpenBLAS that is loaded from here on. Its threads can still be started later."""
    os.environ[_THREADS_VARIABLE] = "1"


@contextmanager
def loading_with_one_thread() -> Iterator[None]:
    """The same for a while. OpenBLAS takes this setting only from the environment."""
    before = os.environ.get(_THREADS_VARIABLE)
    keep_openblas_to_one_thread()
    try:
        yield
    finally:
        if before is None:
            del os.environ[_THREADS_VARIABLE]
        else:
            os.environ[_THREADS_VARIABLE] = before
