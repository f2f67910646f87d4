"""What the batch axes of a result stand for, from the inputs that are broadcast to them."""

from collections.abc import Sequence
from typing import NamedTuple

from lacli.arrays import Shape
from lacli.formats import Stack
from lacli.formats.labels import Coordinate, Labels


class Labelled(NamedTuple):
    """The batch axes of one input, lined up with those of the result."""

    stack: Stack
    shape: Shape
    labels: Labels
    is_mask: bool
    #: Of the axes of one of its items.
    item: Labels

    @classmethod
    def of(
        cls, stack: Stack, own: Shape, labels: Labels, batch: Shape, *, is_mask: bool = False
    ) -> "Labelled":
        missing = len(batch) - len(own)
        lined_up = labels.arranged([*[None] * missing, *range(len(own))])
        item = labels.arranged(range(len(own), len(labels.dimensions)))
        return cls(stack, (1,) * missing + own, lined_up, is_mask, item)

    @property
    def has_labels(self) -> bool:
        return any((*self.labels.dimensions, *self.item.dimensions, self.labels.grid))


def common_labels(inputs: Sequence[Labelled], batch: Shape) -> Labels:
    """The first input that has something to say of an axis says it, unless it is stretched."""
    dimensions: list[str | None] = [None] * len(batch)
    coordinates: dict[str, Coordinate] = {}
    grid = carried = None
    for each in inputs:
        whole = [axis if each.shape[axis] == n else None for axis, n in enumerate(batch)]
        labels = each.labels.arranged(whole)
        taken = set(filter(None, dimensions))
        agreeing = set()
        for axis, name in enumerate(labels.dimensions):
            if dimensions[axis] is None and name not in taken:
                dimensions[axis] = name
            if dimensions[axis] == name:
                agreeing.add(axis)
        for own in labels.coordinates:
            if agreeing.issuperset(own.axes) and (own.axes or not each.is_mask):
                coordinates.setdefault(own.name, own)
        grid, carried = grid or labels.grid, carried or labels.carried
    return Labels(tuple(dimensions), tuple(coordinates.values()), grid, carried)
