"""One reduction over the batch, whose bits do not depend on the order or the size of the blocks."""

from itertools import groupby
from math import prod
from typing import Any

import numpy as np
from _lacli import host

from lacli.arrays import Array, Shape
from lacli.backends.cpu import MOST_THREADS
from lacli.backends.routes import Machine
from lacli.formats.storage.boxes import extents, flat_views
from lacli.formulas.graph import Reduction

#: A sum is a top place and digits; native/formulas/digits.hpp has the method.
_DIGITS, _DIGIT_BITS, _LOWEST_UNIT = 4, 28, -990
#: Beyond so many terms, the digits could overflow.
MOST_TERMS = 2 ** (63 - _DIGIT_BITS)


def kept_axes(node: Reduction, batch: Shape) -> Shape:
    return tuple(extent for axis, extent in enumerate(batch) if axis not in node.axes)


def state_size(node: Reduction, batch: Shape) -> int:
    """How many int64 hold it."""
    each = 1 if node.function in ("min", "max") else 1 + _DIGITS
    return prod(kept_axes(node, batch)) * (1 + node.reals * each)


class Total:
    def __init__(self, node: Reduction, batch: Shape, state: Array) -> None:
        """It lives in `state`, in which zeros stand for no terms at all."""
        self.node, self.batch = node, batch
        kept = kept_axes(node, batch)
        self.counts = state[: prod(kept)].reshape(kept)
        self._extreme: np.ufunc | None = {"min": np.minimum, "max": np.maximum}.get(node.function)
        numbers = state[prod(kept) :]
        if self._extreme:
            self._numbers = numbers.view(np.float64).reshape(*kept, node.reals)
        else:
            self._numbers = numbers.reshape(*kept, node.reals, 1 + _DIGITS)
        self._neutral = {"min": np.inf, "max": -np.inf}.get(node.function, 0.0)

    def add(self, start: int, terms: Array, failed: Array | None, machine: Machine) -> None:
        """Takes the items from the flat position `start` on, and overwrites the failed ones."""
        if not len(terms):
            return
        axes = self.node.axes
        terms = terms.reshape(len(terms), -1).view(np.finfo(terms.dtype).dtype)
        if failed is not None:
            terms[failed] = self._neutral
        done = 0
        for box, values in flat_views(self.batch, start, terms):
            shape = extents(box)
            place: Any = (*(side for axis, side in enumerate(box) if axis not in axes), ...)
            counts = prod(shape[axis] for axis in axes)
            if failed is not None:
                counts -= failed[done : done + prod(shape)].reshape(shape).sum(axes)
            done += prod(shape)
            if self._extreme:
                self._join_extremes(place, self._extreme.reduce(values, axes))
            else:
                runner = host.FormulaRunner()
                runner.threads = min(machine.threads, MOST_THREADS)
                kernels = host.exported(f"lanes_{machine.isa}", "formulas")
                runner.add_up(kernels, _along_middle(values, axes), self._numbers[place])
            self.counts[place] += counts

    def absorb(self, other: "Total", row: int) -> None:
        """Adds that of a shard which begins at this row of the first batch axis."""
        by_rows = self.batch and 0 not in self.node.axes
        place = (slice(row, row + other.batch[0]), ...) if by_rows else (...,)
        if self._extreme:
            theirs = np.where(other.counts[..., None] > 0, other._numbers, self._neutral)
            self._join_extremes(place, theirs)
        else:
            own, theirs = self._numbers[place], other._numbers
            top = np.maximum(own[..., :1], theirs[..., :1])
            own[...] = np.concatenate([top, _digits(own, top) + _digits(theirs, top)], axis=-1)
        self.counts[place] += other.counts

    def result(self, dtype: np.dtype[Any]) -> Array:
        """With the kept axes as one. The mean or the extreme of no terms is NaN."""
        counts = self.counts[..., None]
        with host.DefaultFloatMode(), np.errstate(all="ignore"):
            if self._extreme:
                numbers = np.where(counts > 0, self._numbers + 0.0, np.nan)
            else:
                digits = _combined(self._numbers[..., 1:])
                units = self._numbers[..., 0] * _DIGIT_BITS + _LOWEST_UNIT
                numbers = np.ldexp(
                    digits / counts if self.node.function == "mean" else digits, units
                )
            reals = np.ascontiguousarray(numbers, np.finfo(dtype).dtype)
        return reals.view(dtype).reshape(self.counts.size, *self.node.shape)

    def _join_extremes(self, place: Any, found: Array) -> None:
        assert self._extreme
        own, known = self._numbers[place], self.counts[place][..., None] > 0
        own[...] = self._extreme(np.where(known, own, self._neutral), found)


def _along_middle(values: Array, axes: Shape) -> Array:
    """As (outer, terms, inner). It copies only if kept axes lie between reduced ones."""
    long = [axis for axis, extent in enumerate(values.shape) if extent > 1]
    length = prod(values.shape[axis] for axis in axes)
    if sum(is_reduced for is_reduced, _ in groupby(axis in axes for axis in long)) > 1:
        values = np.moveaxis(values, axes, range(len(axes)))
        return np.ascontiguousarray(values).reshape(1, length, -1)
    first = next((axis for axis in long if axis in axes), 0)
    return values.reshape(prod(values.shape[:first]), length, -1)


def _digits(sums: Array, top: Array) -> Array:
    """Those of these sums from a top place that may be higher than their own."""
    places = np.arange(1, 1 + _DIGITS) - (top - sums[..., :1])
    return np.where(places < 1, 0, np.take_along_axis(sums, np.maximum(places, 1), axis=-1))


def _combined(digits: Array) -> Array:
    """In units of the first. Carrying first keeps digits that cancel from being rounded."""
    total, carry = np.zeros(digits.shape[:-1]), 0
    for k in range(_DIGITS - 1, 0, -1):
        digit = digits[..., k] + carry
        carry = (digit + (1 << _DIGIT_BITS - 1)) >> _DIGIT_BITS
        total = (total + (digit - (carry << _DIGIT_BITS))) / (1 << _DIGIT_BITS)
    combined: Array = total + (digits[..., 0] + carry)
    return combined
