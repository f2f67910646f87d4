"""The ways to look at a value that take no step: they only change its offset and strides."""

from collections.abc import Sequence
from types import EllipsisType

import numpy as np

from lacli.arrays import Shape
from lacli.formulas.graph import Value, check_size, dense_strides
from lacli.formulas.mistakes import Mistake, ShapeMistake, described

Index = int | slice | EllipsisType | None


def permuted(x: Value, axes: Sequence[int]) -> Value:
    shape, strides = (tuple(each[axis] for axis in axes) for each in (x.shape, x.strides))
    return x._replace(shape=shape, strides=strides)


def transposed(x: Value) -> Value:
    return x._replace(shape=x.shape[::-1], strides=x.strides[::-1])


def real_part(x: Value) -> Value:
    return x._replace(kind="real") if x.kind == "complex" else x


def imaginary_part(z: Value) -> Value:
    return z._replace(offset=z.offset + 1, kind="real")


def as_numbers(x: Value) -> Value:
    """Truth values as 0 and 1, and indices as real numbers."""
    return x if x.kind == "complex" else x._replace(kind="real")


def reshaped(x: Value, shape: Shape) -> Value:
    """Of a dense value."""
    check_size(shape)
    return x._replace(shape=shape, strides=dense_strides(shape, x.kind))


def common_shape(values: Sequence[Value]) -> Shape:
    shapes = {x.shape for x in values}
    try:
        return np.broadcast_shapes(*shapes) if len(shapes) > 1 else shapes.pop()
    except ValueError:
        operands = " and ".join(described(x.shape) for x in values)
        raise ShapeMistake(
            f"{operands} do not fit entry by entry: counted from the last axis, the lengths have "
            "to be equal or 1; @ is the matrix product, and v[:, None] makes a column of a vector"
        ) from None


def broadcast(x: Value, shape: Shape) -> Value:
    if x.shape == shape:
        return x
    check_size(shape)
    own = (0 if extent == 1 else stride for extent, stride in zip(x.shape, x.strides, strict=True))
    return x._replace(shape=shape, strides=(0,) * (len(shape) - len(x.shape)) + tuple(own))


def diagonal(a: Value, k: int) -> Value:
    """Of a matrix; k counts upwards from the main diagonal."""
    (rows, columns), (down, right) = a.shape, a.strides
    length = min(rows + min(k, 0), columns - max(k, 0))
    if length < 1:
        raise Mistake(
            f"{described(a.shape)} has no diagonal {k}; it has {1 - rows} to {columns - 1}"
        )
    offset = a.offset + (k * right if k > 0 else -k * down)
    return a._replace(offset=offset, shape=(length,), strides=(down + right,))


def indexed(x: Value, indices: Sequence[Index]) -> Value:
    """NumPy's basic indexing."""
    used = sum(isinstance(index, int | slice) for index in indices)
    if used > len(x.shape):
        raise ShapeMistake(
            f"this is {described(x.shape)}, which takes at most {len(x.shape)} "
            f"{'index' if len(x.shape) == 1 else 'indices'}; the batch axes need none"
        )
    if indices.count(...) > 1:
        raise Mistake("an index has at most one `...`")
    gap = indices.index(...) if ... in indices else len(indices)
    whole = [slice(None)] * (len(x.shape) - used)
    offset, axes, kept = x.offset, zip(x.shape, x.strides, strict=True), []
    for index in (*indices[:gap], *whole, *indices[gap + 1 :]):
        extent, stride = (1, 0) if index is None else next(axes)
        if isinstance(index, int):
            if not -extent <= index < extent:
                raise Mistake(
                    f"the index {index} is outside an axis of length {extent}; "
                    f"indices count from 0, so the last is {extent - 1}, or -1"
                )
            offset += index % extent * stride
            continue
        taken = range(extent)[index if isinstance(index, slice) else slice(None)]
        if not taken:
            raise Mistake(
                f"this slice leaves nothing of an axis of length {extent}; "
                "START:STOP counts from 0, and stops before STOP"
            )
        offset += taken.start * stride
        kept.append((len(taken), taken.step * stride if len(taken) > 1 else 0))
    shape = tuple(extent for extent, _ in kept)
    check_size(shape)
    return x._replace(offset=offset, shape=shape, strides=tuple(stride for _, stride in kept))
