"""The names for arrays and their shapes that every layer shares."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
Array = NDArray[Any]

#: Beside `info`, the result of a formula holds the number of the statement that gave each code.
FAILED_STATEMENT = "failed_statement"
CODE_ARRAYS = ("info", FAILED_STATEMENT)
#: The info of an item that --mask leaves out. It is no failure.
MASKED = -200


class Item(NamedTuple):
    """What an array holds for one matrix of the batch."""

    shape: Shape
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize


def coordinates(position: int, batch: Shape) -> list[int]:
    """The index along each batch axis of the matrix at a flat position."""
    return [int(index) for index in np.unravel_index(position, batch)]
