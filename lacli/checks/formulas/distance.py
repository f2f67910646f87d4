"""How far two arrays of a formula are apart, item by item."""

from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import frobenius
from lacli.checks.scaling import peak, scale_for, times
from lacli.formulas.graph import Kind


class Distance:
    """In the Frobenius norm, relative to the larger item. Truth values and indices have no unit."""

    def __init__(self, x: Array, y: Array, kind: Kind, precision: np.dtype[Any]) -> None:
        x, y = (z.astype(complex if z.dtype.kind == "c" else float, copy=False) for z in (x, y))
        self.is_exact = kind in ("truth", "index")
        self._scale = self._size = np.ones(max(len(x), len(y)))
        if not self.is_exact:
            # Below the smallest normal number, errors are absolute.
            tiny = float(np.finfo(precision).tiny)
            self._scale = scale_for(np.maximum(peak(x), peak(y)), tiny)
            x, y = times(x, self._scale), times(y, self._scale)
            self._size = np.maximum(np.maximum(frobenius(x), frobenius(y)), tiny * self._scale)
        self.value = _or_infinite(frobenius(x - y) / self._size)

    @property
    def score(self) -> Array:
        return np.where(self.value > 0, np.inf, 0) if self.is_exact else self.value

    def of(self, difference: Array, rows: Array) -> Array:
        """Another difference in the same units, for these items."""
        return _or_infinite(frobenius(times(difference, self._scale[rows])) / self._size[rows])


def _or_infinite(x: Array) -> Array:
    return np.where(np.isnan(x), np.inf, x)
