"""An operation bound to the shapes and dtypes of its inputs: all that is known before any work."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isqrt, prod
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from lacli.arrays import Array, Item, Shape
from lacli.errors import InputError
from lacli.operations.base import Operation

DTYPES = ("float32", "float64", "complex64", "complex128")
MAX_EXTENT = 2**30


class Shaped(Protocol):
    """An array, or a stack in a file."""

    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...


class Operand(NamedTuple):
    """An input, split into its own batch axes and the axes of one item."""

    batch: Shape
    shape: Shape


@dataclass(frozen=True)
class Problem:
    operation: Operation
    #: The dtype that the kernel computes in.
    dtype: np.dtype[Any]
    #: The batch axes of the result: those of the inputs, broadcast together.
    batch: Shape
    operands: tuple[Operand, ...]
    #: The arrays to write, without `info`.
    arrays: dict[str, Item]
    #: How many numbers the largest input or array of one matrix has.
    entries: int

    @property
    def count(self) -> int:
        return prod(self.batch)

    @property
    def span(self) -> int:
        """The order of a square matrix with that many. It decides what fits in a cache."""
        return isqrt(self.entries - 1) + 1

    @property
    def shape(self) -> Shape:
        """That of the matrix that takes the most work."""
        return self.operation.decisive_shape(*(operand.shape for operand in self.operands))

    @property
    def work(self) -> int:
        """About how many multiplications one matrix takes."""
        return self.entries * (min(self.shape) + 16)

    @property
    def real_dtype(self) -> np.dtype[Any]:
        return np.dtype(self.dtype.char.lower())

    @property
    def outputs(self) -> dict[str, Item]:
        """The arrays to write, and `info`."""
        return self.arrays | {"info": Item((), np.dtype(np.int32))}

    def empty_outputs(self, count: int) -> dict[str, Array]:
        """Room for the outputs of `count` matrices."""
        items = self.outputs.items()
        return {name: np.empty((count, *item.shape), item.dtype) for name, item in items}

    def broadcast_index(self, position: int, start: int, stop: int) -> Array | None:
        """Which items of an input the matrices start..stop use; None if it is items start..stop."""
        return broadcast_index(self.operands[position].batch, self.batch, start, stop)


def broadcast_index(own: Shape, batch: Shape, start: int, stop: int) -> Array | None:
    """The same for any array whose batch axes are `own`."""
    if prod(own) == prod(batch):
        return None
    index = np.zeros(stop - start, dtype=np.int64)
    inner = own_inner = 1
    for extent, own_extent in zip(reversed(batch), reversed(own), strict=False):
        if own_extent > 1 and stop > start:
            # The position along this axis changes every `inner` matrices, and comes round again.
            first, runs = start // inner, (stop - 1) // inner - start // inner + 1
            steps = np.arange(first, first + min(runs, extent)) % extent * own_inner
            steps = np.tile(steps, -(-runs // extent))[:runs]
            if inner > 1:
                edges = np.clip(np.arange(first, first + runs + 1) * inner, start, stop)
                steps = np.repeat(steps, np.diff(edges))
            index += steps
        inner *= extent
        own_inner *= own_extent
    return index


def bind(
    operation: Operation,
    inputs: Sequence[Shaped],
    only: Iterable[str] | None = None,
    dtype: DTypeLike | None = None,
) -> Problem:
    """Checks inputs and options against each other, and lays out the result."""
    operation = operation.resolved([stack.shape for stack in inputs])
    operands = tuple(
        _operand(name, axes, tuple(stack.shape))
        for (name, axes), stack in zip(operation.inputs.items(), inputs, strict=True)
    )
    offered = operation.outputs(*(operand.shape for operand in operands))
    if stray := offered.keys() - operation.array_names:
        raise TypeError(f"{operation.name} offers {', '.join(stray)}, which its array_names lack")
    scalar = operation.compute_dtype(common_dtype([stack.dtype for stack in inputs], dtype))
    dtypes = {
        "scalar": scalar,
        "real": np.finfo(scalar).dtype,
        "complex": np.promote_types(scalar, np.complex64),
        "index": np.dtype(np.int32),
    }
    names = [name for name in offered if offered[name].default] if only is None else list(only)
    unknown = [name for name in names if name not in offered and name != "info"]
    if unknown or not names:
        cause = "needs an array"
        if unknown:
            cause = f"has no array {unknown[0]!r} {operation.why_absent(unknown[0])}"
        raise InputError(f"{operation.name} {cause}; --only takes {', '.join(offered)}")
    arrays = {
        name: Item(output.shape, dtypes[output.kind])
        for name, output in offered.items()
        if name in names
    }
    _check_extents(operation, operands, arrays, scalar)
    shapes = [each.shape for each in operands] + [each.shape for each in arrays.values()]
    entries = max(1, *map(prod, shapes))
    return Problem(operation, scalar, common_batch(operands), operands, arrays, entries)


def _operand(name: str, axes: int, shape: Shape) -> Operand:
    if len(shape) < axes:
        needed = "rows, columns" if axes == 2 else "entries"
        raise InputError(f"{name} has shape {shape}; it has to be (batch..., {needed})")
    return Operand(shape[:-axes], shape[-axes:])


def _check_extents(
    operation: Operation, operands: Sequence[Operand], arrays: dict[str, Item], dtype: np.dtype[Any]
) -> None:
    """LAPACK's sizes are 32-bit integers, and the kernels carry indices as real numbers."""
    extent = max(max(operand.shape) for operand in operands)
    if extent > MAX_EXTENT:
        raise InputError(
            f"a matrix has {extent:,} rows or columns, and the limit is {MAX_EXTENT:,}; "
            "is its long axis meant to be a batch axis?"
        )
    indices = max(
        (prod(item.shape) for item in arrays.values() if item.dtype.kind == "i"), default=0
    )
    indices = max(indices, operation.largest_info(operands[0].shape))
    if indices > 2**24 and dtype.name in ("float32", "complex64"):
        raise InputError(
            f"in {dtype}, pivots can count to {2**24:,}, not to {indices:,}; give a wider --dtype"
        )


def common_batch(operands: Sequence[Operand]) -> Shape:
    if len(operands) == 1:
        return operands[0].batch
    try:
        return np.broadcast_shapes(*(operand.batch for operand in operands))
    except ValueError:
        batches = " and ".join(str(operand.batch) for operand in operands)
        raise InputError(
            f"the batch axes {batches} do not broadcast; "
            "counted from the last, each pair has to be equal or hold a 1"
        ) from None


def common_dtype(stored: Sequence[np.dtype[Any]], asked: DTypeLike | None) -> np.dtype[Any]:
    if asked is None and len(set(stored)) == 1 and stored[0].char in "fdFD":
        return np.dtype(stored[0].char)
    for dtype in stored:
        if dtype.kind not in "biufc":
            raise InputError(f"dtype {dtype} is not numeric; convert the input to numbers")
    if asked is not None:
        name = next((name for name in DTYPES if np.dtype(name) == asked), None)
        if name is None:
            raise InputError(f"--dtype is one of {', '.join(DTYPES)}, not {asked!r}")
        if np.dtype(name).kind != "c" and any(dtype.kind == "c" for dtype in stored):
            raise InputError(
                f"--dtype {name} would drop the imaginary parts; give complex64 or complex128"
            )
        return np.dtype(name)
    common = np.result_type(np.float32, *(d if d.kind in "fc" else np.float64 for d in stored))
    if common.name not in DTYPES:
        narrower = "complex128" if common.kind == "c" else "float64"
        raise InputError(
            f"dtype {common.name} (long double) has no kernels; give --dtype {narrower} to round it"
        )
    return np.dtype(common.name)
