"""--mask: the solver gets only the items that stay, and the others are filled in around them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lacli.arrays import FAILED_STATEMENT, MASKED, Array, Item, Shape
from lacli.errors import InputError
from lacli.formats import Stack
from lacli.formats.labels import Labels
from lacli.operations.problem import Operand
from lacli.pipeline.readers import open_reader

_BLANK = {"f": np.nan, "c": complex(np.nan, np.nan), "i": -1, "b": False, "u": 0}
_CODES = {"info": MASKED, FAILED_STATEMENT: 0}
#: For each matrix of a block: whether it stays, and its place.
_PLACE_BYTES = 10


class Mask:
    def __init__(self, stack: Stack, batch: Shape) -> None:
        self.stack = stack
        axes = list(range(len(stack.shape)))
        # A table has no arrays of one axis, nor has MATLAB.
        for end in (-1, 0):
            while len(axes) > len(batch) and stack.shape[axes[end]] == 1:
                del axes[end]
        self.shape = tuple(stack.shape[axis] for axis in axes)
        self.labels: Labels = stack.labels.arranged(axes)
        if not _broadcasts(self.shape, batch):
            raise InputError(
                f"the mask {stack.label} has shape {stack.shape}, which does not broadcast to the "
                f"batch axes {batch}; {_way_out(self.shape, batch)}"
            )
        self.reader = open_reader(stack, Operand(self.shape, ()), batch, stack.dtype)
        self.bytes_per_matrix = self.reader.bytes_per_matrix + _PLACE_BYTES
        #: Whether an entry that has been read is NaN.
        self.has_nan = False

    def stays(self, start: int, stop: int) -> Array:
        """For these flat positions of the whole batch. A missing value leaves out, as 0 does."""
        values, index = self.reader.read(start, stop, self.reader.buffer(stop - start))
        values = values if index is None else values[index]
        stays: Array = values != 0
        if values.dtype.kind in "fc" and (missing := np.isnan(values)).any():
            self.has_nan = True
            stays &= ~missing
        return stays


def spread(solved: Mapping[str, Array], places: Array, arrays: Mapping[str, Array]) -> None:
    """Puts the solved items at their places in `arrays`, and marks the others as left out."""
    for name, array in arrays.items():
        array.fill(_CODES.get(name, _BLANK[array.dtype.kind]))
        if solved[name].size:
            _as_records(array)[places] = _as_records(solved[name])


def _as_records(items: Array) -> Array:
    """One element for each item, which NumPy moves several times faster than a row."""
    if items.ndim == 1:
        return items
    record: np.dtype[Any] = np.dtype((np.void, Item(items.shape[1:], items.dtype).nbytes))
    return items.reshape(len(items), -1).view(record)[:, 0]


def _broadcasts(shape: Shape, batch: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(batch), strict=False)
    return len(shape) <= len(batch) and all(own in (1, extent) for own, extent in pairs)


def _way_out(shape: Shape, batch: Shape) -> str:
    if shape == batch[: len(shape)]:
        new = ",None" * (len(batch) - len(shape))
        return f"for the leading axes, add [...{new}] to its name"
    if shape == batch[::-1]:
        way_out = "give --axes mask=1,0" if len(shape) == 2 else "save its transpose"
        return f"its axes are in reverse order, so {way_out}"
    return "give one value for each matrix of the whole input, before --select"
