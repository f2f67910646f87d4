"""A step as loops, on any processor: few and long ones, and the kernel that runs in them."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from lacli.arrays import Shape
from lacli.formulas.graph import MOST_ENTRIES, Assembly, Value

#: An inner loop gains little from being longer than this.
_LONG = 16


class Axis(NamedTuple):
    extent: int
    #: One for each view of the step.
    strides: Shape


def merged(axes: list[Axis]) -> list[Axis]:
    """The same entries in the same order. The outermost axis comes first."""
    found: list[Axis] = []
    for extent, strides in axes:
        if found and found[-1].strides == tuple(extent * stride for stride in strides):
            extent *= found.pop().extent
        if extent > 1:
            found.append(Axis(extent, strides))
    return found


def arranged(axes: list[Axis]) -> list[Axis]:
    """With the short ones outside. Long ones stay in the order of memory."""
    return sorted(axes, key=lambda axis: min(axis.extent, _LONG))


def kernel_name(function: str, result: Value, *operands: Value) -> str:
    """With the kinds of its operands, as in "multiply cr"."""
    if function == "copy" and result.kind == "complex" != operands[0].kind:
        function = "complex"
    return f"{function} {''.join('c' if x.kind == 'complex' else 'r' for x in operands)}"


def maps_of(node: Assembly) -> Iterator[tuple[str, Value, Value]]:
    """The function, the result and the operand of each map that fills it."""
    if sum(prod(x.shape) for x in node.operands) < prod(node.shape):
        for start in range(0, node.reals, MOST_ENTRIES):
            numbers = Value(node, start, (min(node.reals - start, MOST_ENTRIES),), (1,), "real")
            yield "zero", numbers, numbers
    for x, (offset, strides) in zip(node.operands, node.places, strict=True):
        yield "copy", Value(node, offset, x.shape, strides, node.kind), x
