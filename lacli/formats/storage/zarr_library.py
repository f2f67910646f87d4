"""zarr-python, run on the threads that lacli chooses.

Its blocking functions hand all work to threads of its own. They would ignore --threads, and go on
writing chunks after a run has been stopped. So lacli runs its coroutines itself.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from lacli.errors import InputError

T = TypeVar("T")


def require_library(need: str) -> None:
    """`need` begins the message if it is missing."""
    try:
        from zarr import AsyncArray  # noqa: F401 (zarr-python 2 has none)
    except ImportError:
        raise InputError(
            f"{need}; install lacli's extra `zarr`, which brings zarr-python 3"
        ) from None


class _InlineLoop(asyncio.SelectorEventLoop):
    def run_in_executor(self, executor: Any, function: Callable[..., Any], *arguments: Any) -> Any:  # type: ignore[override]
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Runner:
    """Its threads end with it, or with `close`."""

    def __init__(self, threads: int) -> None:
        # Never the caller's thread, in which another loop may be running, as on a Dask worker.
        self._pool = ThreadPoolExecutor(threads)

    def map(self, function: Callable[[Any], Awaitable[T]], tasks: Iterable[Any]) -> list[T]:
        async def wait(task: Any) -> T:
            return await function(task)

        def run(task: Any) -> T:
            with asyncio.Runner(loop_factory=_InlineLoop) as runner:
                return runner.run(wait(task))

        return list(self._pool.map(run, tasks))

    def run(self, function: Callable[[], Awaitable[T]]) -> T:
        return self.map(lambda _: function(), [None])[0]

    def close(self) -> None:
        """Waits for the tasks that have begun."""
        self._pool.shutdown(cancel_futures=True)
