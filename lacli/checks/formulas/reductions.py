"""Reductions over the items, block by block."""

from math import prod

import numpy as np

from lacli.arrays import Array, Shape
from lacli.checks.arithmetic import each
from lacli.checks.formulas.arrays import held
from lacli.formulas.graph import Kind, Reduction

_RULES: dict[str, tuple[np.ufunc, float]] = {
    "min": (np.minimum, np.inf),
    "max": (np.maximum, -np.inf),
}


class Accumulator:
    """Sums are kept in long double, so that their own error does not grow with the batch."""

    def __init__(self, node: Reduction, batch: Shape, *, of_errors: bool = False) -> None:
        """With `of_errors`, it takes a bound on the error of each item, and gives one for the
        reduction: an extreme moves by no more than the largest of them."""
        self._node, self._batch, self._of_errors = node, batch, of_errors
        self._combine, start = _RULES.get(node.function, (np.add, 0.0))
        if of_errors and node.function in _RULES:
            self._combine, start = np.maximum, 0.0
        self._kind: Kind = "real" if of_errors else node.kind
        dtype = np.clongdouble if self._kind == "complex" else np.longdouble
        self._totals = np.full((prod(node.batch), *node.shape), start, dtype)
        self._counts = np.zeros(prod(node.batch), int)

    @np.errstate(all="ignore")
    def add(self, start: int, x: Array, included: Array) -> None:
        rows = np.flatnonzero(included)
        places = self._places(start + rows)
        order = np.argsort(places, kind="stable")
        found, firsts, counts = np.unique(places[order], return_index=True, return_counts=True)
        if rows.size:
            terms = np.broadcast_to(x, (len(included), *x.shape[1:]))[rows[order]]
            parts = self._combine.reduceat(terms, firsts, dtype=self._totals.dtype)
            self._totals[found] = self._combine(self._totals[found], parts)
            self._counts[found] += counts

    @np.errstate(all="ignore")
    def total(self) -> Array:
        """The mean or an extreme of no items is NaN."""
        counts, function = each(self._counts, self._totals), self._node.function
        total = self._totals / np.maximum(counts, 1) if function == "mean" else self._totals
        is_defined = (counts > 0) | (function == "sum" or self._of_errors)
        return held(np.where(is_defined, total, np.nan), self._kind)

    @property
    def empty(self) -> Array:
        """Where it has had no terms."""
        return np.asarray(self._counts == 0).reshape(self._node.batch)

    def _places(self, positions: Array) -> Array:
        """Where these items go among the batch axes that are kept."""
        places, stride = np.zeros_like(positions), 1
        for axis, extent in reversed(list(enumerate(self._batch))):
            if axis not in self._node.axes:
                places += positions // prod(self._batch[axis + 1 :]) % extent * stride
                stride *= extent
        return places
