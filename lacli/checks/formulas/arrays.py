"""The array of a step, for a block, and the steps that NumPy takes in one call.

An array is contiguous and in double precision, with truth values as 0 and 1. Its axis 0 counts the
items, and has length 1 where all share one.
"""

from math import prod
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import flat
from lacli.formulas.graph import Assembly, Constant, Fold, Kind, Map, Node, Product, Value


def held(x: Array, kind: Kind) -> Array:
    return np.ascontiguousarray(x, complex if kind == "complex" else float)


def narrowed(x: Array, precision: np.dtype[Any]) -> Array:
    return x.astype(precision.char.upper() if x.dtype.kind == "c" else precision, copy=False)


def rounded(x: Array, kind: Kind, precision: np.dtype[Any]) -> Array:
    return held(narrowed(x, precision), kind)


def view(array: Array, value: Value) -> Array:
    """Of the array of the value's node."""
    strides = (8 * value.node.reals, *(8 * stride for stride in value.strides))
    dtype = complex if value.kind == "complex" else float
    return np.ndarray((len(array), *value.shape), dtype, array, 8 * value.offset, strides)


def length(x: Array) -> Array:
    """The 2-norm along the last axis, over the whole range of floats."""
    sizes = np.abs(x)
    exponents = np.frexp(sizes.max(axis=-1))[1]
    scaled = np.ldexp(sizes, -exponents[..., None])
    return np.asarray(np.ldexp(np.sqrt(np.einsum("...i,...i", scaled, scaled)), exponents))


def is_finite(x: Array, precision: np.dtype[Any]) -> Array:
    """For each item, whether it is so in that precision."""
    entries = np.isfinite(narrowed(x, precision))
    return np.ones(len(x), dtype=bool) if entries.all() else np.asarray(flat(entries).all(axis=1))


def folded_axes_as_one(node: Node, x: Array) -> Array:
    return x.reshape(len(x), *node.shape, prod(x.shape[1 + len(node.shape) :]))


def _quotient(x: Array, y: Array) -> Array:
    """NumPy's own overflows on the way if a complex divisor is huge or subnormal."""
    of_x, of_y = (np.frexp(np.maximum(np.abs(z.real), np.abs(z.imag)))[1] for z in (x, y))
    return _scaled(_scaled(x, -of_x) / _scaled(y, -of_y), of_x - of_y)


def _scaled(z: Array, exponents: Array) -> Array:
    result: Array = np.ldexp(z.real, exponents).astype(z.dtype)
    if np.iscomplexobj(z):
        result.imag = np.ldexp(z.imag, exponents)
    return result


def computed(node: Node, operands: list[Array], precision: np.dtype[Any]) -> Array:
    """In the precision of the operands."""
    result: Array
    match node:
        case Constant():
            result = narrowed(np.array([node.number]), precision)
        case Map(function="copy"):
            result = operands[0]
        case Map(function="divide", kind="complex"):
            result = _quotient(*operands)
        case Map():
            result = getattr(np, node.function)(*operands)
        case Fold(function="norm"):
            result = length(folded_axes_as_one(node, operands[0]))
        case Fold():
            result = getattr(np, node.function)(folded_axes_as_one(node, operands[0]), axis=-1)
        case Product():
            result = operands[0] @ operands[1]
        case Assembly():
            result = held(np.zeros((max(map(len, operands)), *node.shape)), node.kind)
            for x, (offset, strides) in zip(operands, node.places, strict=True):
                view(result, Value(node, offset, x.shape[1:], strides, node.kind))[:] = x
        case _:
            raise TypeError(f"no reference for a step of type {type(node).__name__}")
    return held(result, node.kind)
