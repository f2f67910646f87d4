"""The exponential and whole powers of A · 2^exponent, by repeated squaring."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import diagonal, each, largest, norm
from lacli.checks.mathematics.wide import HEAD_BITS, Wide, limited
from lacli.checks.scaling import peak, shifted

#: Up to a norm of 1/4, the rest of Taylor's series is below rounding.
_DEGREE = 12


def exponential(a: Array, exponent: Array) -> Wide:
    """Each square is held as D + Y. The diagonal D is what has become of the identity, so a slow
    rate beside a fast one is not lost in a sum with 1."""
    n, size = a.shape[1], norm(a)
    squarings = np.where(size > 0, np.maximum(np.frexp(size)[1] + exponent + 2, 0), 0)
    small = shifted(a, each(exponent - squarings, a))
    y = small / _DEGREE
    for term in range(_DEGREE - 1, 0, -1):
        y = (small + small @ y) * (1 / term)

    d, of_sum = np.ones((len(a), n)), np.zeros(len(a), np.int32)
    passed = np.zeros(len(a))
    for step in range(squarings.max(initial=0)):
        rows = np.flatnonzero(squarings > step)
        d[rows], y[rows], of_root = _squared(d[rows], y[rows], of_sum[rows])
        of_sum[rows] = limited(2 * of_root)
        passed[rows] = np.maximum(passed[rows], 2 * (of_root + HEAD_BITS) + np.log2(2 * n))
    y[:, range(n), range(n)] += d
    return Wide.of(y, of_sum, passed)


def _squared(d: Array, y: Array, exponent: Array) -> tuple[Array, Array, Array]:
    """D and Y of the square, and half of its exponent."""
    n = d.shape[1]
    # Once an entry has decayed, it is the sum with D that would lose its digits.
    decayed = np.where(np.abs(d + diagonal(y)) < d / 2, d, 0)
    y[:, range(n), range(n)] += decayed
    d = d - decayed
    shift = HEAD_BITS - np.frexp(np.maximum(peak(y), largest(d)))[1]
    d, y = np.ldexp(d, shift[:, None]), shifted(y, each(shift, y))
    return d * d, y @ y + (d[:, :, None] + d[:, None, :]) * y, exponent - shift


def whole_power(a: Array, exponent: Array, power: int) -> Wide:
    """NaN for a negative power of a matrix with a zero pivot."""
    if power == 0:
        return Wide.of(np.broadcast_to(np.eye(a.shape[1]), a.shape))
    base = Wide.of(a, exponent) if power > 0 else Wide.of(_inverse(a), -exponent)
    result = base
    for digit in f"{abs(power):b}"[1:]:
        result = result.times(result)
        if digit == "1":
            result = result.times(base)
    return result


def _inverse(a: Array) -> Array:
    singular = each(~np.isfinite(np.linalg.slogdet(a).logabsdet), a)
    return np.where(singular, np.nan, np.linalg.inv(np.where(singular, np.eye(a.shape[1]), a)))
