"""Working through a batch in blocks, for the tools that compute with NumPy."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Answer = TypeVar("Answer")

#: Small enough for NumPy's temporaries to stay in the cache, large enough to hide its overhead.
BLOCK_BYTES = 2 << 20
#: The blocks in flight stay below this; their temporaries take several times as much.
FLIGHT_BYTES = 16 << 20


def spans(count: int, item_bytes: int) -> Iterator[tuple[int, int]]:
    """The start and the stop of each block."""
    step = max(1, BLOCK_BYTES // max(item_bytes, 8))
    return ((start, min(start + step, count)) for start in range(0, count, step))


def map_blocks(
    count: int, item_bytes: int, load: Callable[[int, int], Callable[[], Answer]], threads: int
) -> Iterator[tuple[int, Answer]]:
    """Yields the start and the answer of each block, in order.

    `load(start, stop)` runs in this thread and in order, as a pipe demands. It gives the work on
    that block, which runs on one of up to `threads`.
    """
    threads = max(1, min(threads, FLIGHT_BYTES // max(item_bytes, BLOCK_BYTES)))
    # Once glibc has freed an array of this size, it reuses the memory of smaller ones. Otherwise
    # each temporary is mapped afresh, and a third of the time goes into page faults.
    np.empty(FLIGHT_BYTES, np.uint8)
    pool = ThreadPoolExecutor(threads)
    running: deque[tuple[int, Future[Answer]]] = deque()
    try:
        for start, stop in spans(count, item_bytes):
            running.append((start, pool.submit(load(start, stop))))
            if len(running) > threads:
                start, future = running.popleft()
                yield start, future.result()
        for start, future in running:
            yield start, future.result()
    finally:
        # An interrupt does not wait for a large matrix to be done.
        pool.shutdown(wait=False, cancel_futures=True)
