"""What the batch axes of a result stand for, from the inputs that are broadcast to them."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.labels import Coordinate, Labels


class Labelled(NamedTuple):
    """The batch axes of one input, lined up with those of the result."""

    label: str
    shape: Shape
    labels: Labels
    is_mask: bool

    @classmethod
    def of(
        cls, label: str, own: Shape, labels: Labels, batch: Shape, *, is_mask: bool = False
    ) -> "Labelled":
        missing = len(batch) - len(own)
        lined_up = labels.arranged([*[None] * missing, *range(len(own))])
        return cls(label, (1,) * missing + own, lined_up, is_mask)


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


def pairing_warnings(inputs: Sequence[Labelled]) -> Iterator[str]:
    """Inputs may differ on purpose, as x[1:] and x[:-1] do. A mask that does not fit is refused."""
    named = [x for x in inputs if any(x.labels.dimensions) or x.labels.coordinates or x.labels.grid]
    if len(named) < 2:
        return
    from lacli.formats.agreement import disagreements

    heard = set()
    for first, second in combinations(named, 2):
        both = f"{first.label} and {'the mask ' * second.is_mask}{second.label}"
        if second.is_mask and first is not named[0] and first.label in heard:
            continue
        for text, is_certain in disagreements(
            first.labels, second.labels, (first.shape, second.shape)
        ):
            if second.is_mask and is_certain:
                raise InputError(
                    f"{both} {text}; bring the mask to the places of the data, with an index such "
                    "as [::-1] or by resampling, or save it as NPY if it does fit by position"
                )
            if second.label not in heard:
                yield f"{both} {text}; they are paired by position all the same"
            heard.add(second.label)
