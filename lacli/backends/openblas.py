"""The threads, the buffers and the private copies of an OpenBLAS.

OpenBLAS survives no refusal by the system. It waits for ever for a buffer that it could not map and
for a thread that it could not start, or ends the process. So each is tried here first.
"""

import ctypes
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from _lacli import host

from lacli import headroom

#: What `openblas_get_parallel` says of a build with threads of its own, rather than OpenMP's.
_OWN_THREADS = 1
#: The smallest table of buffers has 50 places, and OpenBLAS complains when it is full.
_MOST_RESERVED = 32

_copy_numbers = itertools.count(1)


class OpenBlas:
    """One loaded library. Its settings are global, so callers have to take turns."""

    def __init__(self, library: ctypes.CDLL, wheel_file: Path | None) -> None:
        self._library = library
        #: Its file, if it is that of SciPy's Linux wheel. Only that is known to work as a copy.
        self.wheel_file = wheel_file
        self.buffer_bytes = (
            headroom.WHEEL_BUFFER_BYTES if wheel_file else headroom.DEFAULT_BUFFER_BYTES
        )
        # The wheels prefix the public names since SciPy 1.14.
        self._prefix = "scipy_" if hasattr(library, "scipy_openblas_get_parallel") else ""
        self._get_threads = self._public("openblas_get_num_threads")
        set_threads = self._public("openblas_set_num_threads")
        #: Sets the number of threads, and puts the user's back.
        self.thread_count = host.BlasThreads(_address(self._get_threads), _address(set_threads))
        #: How many threads it has started, counting the caller as one.
        self._started = ctypes.c_int.in_dll(library, "blas_num_threads")
        self._take_buffer = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(
            ("blas_memory_alloc", library)
        )
        self._return_buffer = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(("blas_memory_free", library))
        self._float_modes = host.OpenBlasFloatModes(_address(library.gotoblas_pthread))
        self._spare_buffers = 0
        self._threads_in_default_mode = 1

    @classmethod
    def behind(cls, extension: str) -> Self | None:
        """The library that an extension file calls, if that is an OpenBLAS with its own threads."""
        # The handle also finds the symbols of the libraries that the file needs.
        library = ctypes.CDLL(extension)
        bundled = list((Path(extension).parents[2] / "scipy.libs").glob("lib*openblas*"))
        try:
            found = cls(library, bundled[0] if len(bundled) == 1 else None)
        except (AttributeError, ValueError):
            return None
        # A fork ends the threads, and their successors inherit the mode of the next caller.
        os.register_at_fork(
            before=found._forget_float_modes, after_in_child=found.thread_count.release_all
        )
        return found if found._public("openblas_get_parallel")() == _OWN_THREADS else None

    def copy(self) -> Self:
        """The same library once more, with a lock and buffers of its own, and no threads."""
        assert self.wheel_file is not None
        with open(_anonymous_file(), "wb") as file:
            file.write(self.wheel_file.read_bytes())
            file.flush()
            # The loader knows a library by its path, and the descriptor's number will be reused.
            path = f"/proc/self/fd/{'./' * next(_copy_numbers)}{file.fileno()}"
            with headroom.loading_with_one_thread():
                library = ctypes.CDLL(path)
        # This frees the buffer that it keeps for a thread which it does not have.
        library.blas_thread_shutdown_()
        return type(self)(library, self.wheel_file)

    def routine(self, name: str) -> int | None:
        """The address of a routine such as "dgesdd"."""
        function = getattr(self._library, f"{self._prefix}{name}_", None)
        return function and _address(function)

    def reserve_buffers(self, count: int) -> None:
        """Maps the buffers for so many calls at once. OpenBLAS keeps them for reuse."""
        count = min(count, _MOST_RESERVED)
        if count > self._spare_buffers and host.mappings_are_limited():
            headroom.require_room((count - self._spare_buffers) * self.buffer_bytes, "LAPACK")
            for buffer in [self._take_buffer(0) for _ in range(count)]:
                self._return_buffer(buffer)
            self._spare_buffers = count

    @contextmanager
    def threads(self, count: int) -> Iterator[None]:
        """Gives each call so many threads, or as many as can be had, in the default float mode."""
        count = self._grant(count)
        changed = False
        try:
            self.thread_count.hold(count)
            # A call may use any of the threads, and waking all of them is too slow for each call.
            if count > 1 and self._threads_in_default_mode != (started := self._started.value):
                changed = self._float_modes.set_default(started)
                self._threads_in_default_mode = 1 if changed else started
            yield
        finally:
            if changed:
                self._float_modes.restore(self._started.value)
            self.thread_count.release()

    def _grant(self, count: int) -> int:
        """How many of so many threads exist, or can be started. Maps the buffers of new ones."""
        started = self._started.value
        count = headroom.grantable_threads(count, started, self.buffer_bytes)
        if (new := count - started) > 0:
            self.reserve_buffers(1 + new)
            self._spare_buffers = max(0, self._spare_buffers - new)
        return count

    def _forget_float_modes(self) -> None:
        self._threads_in_default_mode = 1

    def _public(self, name: str) -> Any:
        return getattr(self._library, self._prefix + name)


def _anonymous_file() -> int:
    """conda builds its Python for an old glibc, and so without `os.memfd_create`."""
    close_on_exec = 1
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"openblas", close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "memfd_create")
    return descriptor


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0
