"""Threads that each take one block at a time through reading, solving and writing.

A thread owns its buffers and reuses them, so memory is bounded by the number of threads. Different
blocks are at different stages, so the stages overlap; writing always goes in order.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from lacli.errors import MachineError

T = TypeVar("T")

#: How long to wait for a thread that may be stuck in a pipe or in a long LAPACK call.
_PATIENCE_SECONDS = 0.3
_SIGNAL_POLL_SECONDS = 0.1


def ignore(*arguments: object) -> None:
    """The callback that does nothing."""


class _Stopped(Exception):
    """Another thread has failed."""


class Crew(Generic[T]):
    """Hands out numbered tasks, and lets them through each stage in the order of their numbers."""

    def __init__(self, tasks: Iterable[T]) -> None:
        self._tasks = enumerate(tasks)
        self._changed = threading.Condition()
        self._entered: Counter[str] = Counter()
        self._inside: Counter[str] = Counter()
        self._working = 0
        self._error: BaseException | None = None

    def tasks(self) -> Iterator[tuple[int, T]]:
        while True:
            with self._changed:
                task = None if self._error else next(self._tasks, None)
            if task is None:
                return
            yield task

    @contextmanager
    def stage(self, name: str, number: int, width: int = 1) -> Iterator[None]:
        """Waits until all earlier tasks have entered, and fewer than `width` are still inside."""
        with self._changed:
            while not self._error and (self._entered[name] < number or self._inside[name] >= width):
                self._changed.wait()
            if self._error:
                raise _Stopped
            self._entered[name] += 1
            self._inside[name] += 1
            self._changed.notify_all()
        # A task that fails never leaves, so that none can pass it.
        yield
        with self._changed:
            self._inside[name] -= 1
            self._changed.notify_all()

    def run(
        self,
        work: Callable[[], None],
        threads: int,
        cancel: Callable[[], None],
        *,
        piped: bool,
        watch: Callable[[], None] = ignore,
    ) -> None:
        """Runs `work` on each thread, and raises the first failure, after calling `cancel`.

        The calling thread only waits, so it answers a signal at once. Meanwhile it calls `watch`,
        which may raise to stop the work.
        """
        crew = [
            threading.Thread(target=self._work, args=(work,), daemon=True) for _ in range(threads)
        ]
        self._working = threads
        try:
            for thread in crew:
                thread.start()
            with self._changed:
                while self._working and not self._error:
                    watch()
                    self._changed.wait(_SIGNAL_POLL_SECONDS)
        except RuntimeError as error:
            self._fail(MachineError(f"{error}; raise the limit on processes or on memory"))
        except BaseException as error:
            self._fail(error)
        if self._error:
            cancel()
            hurried = piped or not isinstance(self._error, Exception)
            deadline = time.monotonic() + _PATIENCE_SECONDS
            for thread in filter(threading.Thread.is_alive, crew):
                thread.join(deadline - time.monotonic() if hurried else None)
            raise self._error

    def _work(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            self._fail(error)
        with self._changed:
            self._working -= 1
            self._changed.notify_all()

    def _fail(self, error: BaseException) -> None:
        with self._changed:
            self._error = self._error or error
            self._changed.notify_all()
