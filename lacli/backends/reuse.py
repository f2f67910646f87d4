"""The factors of a broadcast A, computed once. native/frame/reuse.hpp is the other half."""

from collections.abc import Callable
from math import prod

import numpy as np

from lacli.arrays import Array
from lacli.operations import Problem

#: The output slot that takes the records: Job::kept_factors.
KEPT_FACTORS_SLOT = 6
#: Room in each record for the info code, the scale and the padding between its parts.
_SPARE_ENTRIES = 32


class KeptFactors:
    """One record for each item of A in the latest block. Only the kernel knows its layout."""

    def __init__(self, problem: Problem) -> None:
        batch, shape = problem.operands[0]
        needed = problem.operation.factor_entries(shape)
        self._items_of_a = prod(batch)
        #: Whether there is anything to save.
        self.pays = needed > 0 and self._items_of_a < problem.count
        self._entries = needed // 16 * 16 + 16 + _SPARE_ENTRIES
        self.record_bytes = self._entries * problem.dtype.itemsize if self.pays else 0
        self._records: Array | None = None
        self._part: Array | None = None

    def of(self, items: Array, factor: Callable[[Array], object]) -> Array:
        """The records of these items. `factor` fills new ones, unless the latest are theirs."""
        # A block holds all of A, the same each time, or a part of it in a buffer that is reused.
        part = None if len(items) == self._items_of_a else items.view(np.uint8)
        if self._records is None or not _same(part, self._part):
            self._records = None
            records = np.zeros((len(items), self._entries), items.dtype)
            factor(records)
            self._records, self._part = records, None if part is None else part.copy()
        return self._records


def _same(first: Array | None, second: Array | None) -> bool:
    return first is second if first is None or second is None else np.array_equal(first, second)
