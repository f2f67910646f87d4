"""The factors of a broadcast A, computed once. native/frame/reuse.hpp is the other half."""

import threading
from collections.abc import Callable
from math import prod
from typing import Any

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
        self._some: bytes | None = None

    def of(self, items: Any, factor: Callable[[], Any]) -> Any:
        """The records of these items. `factor` makes new ones, unless the latest are theirs."""
        # A block holds all of A, the same each time, or some of it in a buffer that is reused.
        some = None if items.shape[0] == self._items_of_a else items.tobytes()
        with self._turn:
            if self._records is None or some != self._some:
                self._records = None
                self._records, self._some = factor(), some
            return self._records
