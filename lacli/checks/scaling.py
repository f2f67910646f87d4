"""Exact scaling by powers of two, which keeps the tests themselves from over- and underflowing."""

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import each, everywhere, largest, norm


def peak(x: Array) -> Array:
    """The largest real or imaginary part of each item. Unlike a modulus, it cannot overflow."""
    parts = np.ascontiguousarray(x)[..., None].view(x.real.dtype)
    return largest(np.abs(parts))


def scale_for(peaks: Array, floor: float) -> Array:
    """The powers of four that bring `peaks`, or `floor` if that is more, into [1/4, 1).

    Multiplying by one is exact, and so is its square root.
    """
    exponents = np.frexp(np.maximum(peaks, floor))[1]
    return np.asarray(np.ldexp(1.0, -(exponents + (exponents & 1))))


def times(x: Array, scale: Array) -> Array:
    return np.asarray(x * each(scale, x))


def near_one(x: Array) -> Array:
    scale = scale_for(peak(x), np.finfo(float).tiny)
    return times(x, scale)


def shifted(x: Array, exponents: Array) -> Array:
    """x · 2^exponents, also where the power itself is out of range."""
    if x.dtype.kind == "c":
        return np.asarray(np.ldexp(x.real, exponents) + 1j * np.ldexp(x.imag, exponents))
    return np.asarray(np.ldexp(x, exponents))


def column_exponents(x: Array, floor: float) -> Array:
    """The exponent of each column's largest part, or of `floor`, shaped to broadcast against x."""
    peaks = np.maximum(np.abs(x.real), np.abs(x.imag)).max(axis=1, initial=floor, keepdims=True)
    return np.asarray(np.frexp(peaks)[1])


def with_unit_columns(a: Array) -> tuple[Array, Array]:
    """A with each column brought near 1, which elimination is blind to, and their exponents."""
    exponents = column_exponents(a, np.finfo(float).smallest_subnormal)
    return shifted(a, -exponents), exponents[:, 0]


def disagreement(first: Array, second: Array, tiny: float) -> Array:
    """How far two copies are apart, relative to the first. Indices have to be equal."""
    if first.dtype.kind == "i":
        return np.where(everywhere(first == second), 0, np.inf)
    scale = scale_for(peak(first), tiny)
    first, second = times(first, scale), times(second, scale)
    return np.asarray(norm(first - second) / np.maximum(norm(first), tiny * scale))


def split(x: Array) -> tuple[Array, Array]:
    """Each item with its largest part in [1/2, 1), and the exponent that this takes out."""
    exponents = np.frexp(peak(x))[1]
    return shifted(x, -each(exponents, x)), exponents
