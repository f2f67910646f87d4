"""The factors of a broadcast A, computed once. native/frame/reuse.hpp is the other half."""

import threading
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.operations import Problem


class SavedFactors:
    """One record for each item of A in the latest block. Only the frame knows its layout."""

    def __init__(self, problem: Problem, frame: Any) -> None:
        batch, shape = problem.operands[0]
        self._items_of_a = prod(batch)
        shared = self._items_of_a < problem.count
        #: 0 if there is nothing to gain.
        self.record_bytes: int = frame.record_bytes(*shape, problem.dtype.itemsize) if shared else 0
        self._turn = threading.Lock()
        self._records: Any = None
        self._some: Array | None = None

    def of(self, items: Any, factor: Callable[[], Any]) -> Any:
        """The records of these items. `factor` makes new ones, unless the latest are theirs."""
        # A block holds all of A, the same each time, or some of it in a buffer that is reused.
        some = None if items.shape[0] == self._items_of_a else items.view(np.uint8)
        with self._turn:
            if self._records is None or not _same(some, self._some):
                self._records = None
                self._records, self._some = factor(), None if some is None else some.copy()
            return self._records


def _same(first: Array | None, second: Array | None) -> bool:
    return first is second if first is None or second is None else np.array_equal(first, second)
