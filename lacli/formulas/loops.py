"""Turns the axes of a step into few and long loops."""

from typing import NamedTuple

from lacli.arrays import Shape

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
