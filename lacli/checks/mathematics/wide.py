"""Matrices with an exponent of their own, for powers that leave the range of floats."""

from typing import NamedTuple, Self

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import each, frobenius
from lacli.checks.scaling import peak, shifted

#: Mantissas are kept this large, so that their small entries survive a product.
HEAD_BITS = 480
#: Exponents stop here, far beyond any result.
_LIMIT = 2**28


class Wide(NamedTuple):
    """mantissa · 2^exponent."""

    mantissa: Array
    exponent: Array
    #: log₂ of a bound on the products that led to it.
    passed: Array | float = -np.inf

    @classmethod
    def of(cls, x: Array, exponent: Array | int = 0, passed: Array | float = -np.inf) -> Self:
        peaks = peak(x)
        shift = HEAD_BITS - np.frexp(peaks)[1]
        exponent = np.where(peaks == 0, -_LIMIT, limited(exponent - shift))
        return cls(shifted(x, each(shift, x)), exponent, passed)

    @property
    def bits(self) -> Array:
        """log₂ of the Frobenius norm."""
        return np.asarray(np.log2(frobenius(self.mantissa)) + self.exponent)

    @property
    def reach(self) -> Array:
        return np.asarray(np.maximum(self.bits, self.passed))

    def at(self, rows: Array) -> "Wide":
        return Wide(self.mantissa[rows], self.exponent[rows])

    def times(self, other: "Wide") -> "Wide":
        passed = np.maximum(self.bits + other.bits, np.maximum(self.passed, other.passed))
        return Wide.of(self.mantissa @ other.mantissa, self.exponent + other.exponent, passed)

    def minus(self, other: "Wide") -> "Wide":
        common = np.maximum(self.exponent, other.exponent)
        first, second = (
            shifted(x.mantissa, each(x.exponent - common, x.mantissa)) for x in (self, other)
        )
        return Wide(first - second, common)


def limited(exponents: Array) -> Array:
    return np.asarray(np.clip(np.nan_to_num(exponents), -_LIMIT, _LIMIT).astype(np.int32))
