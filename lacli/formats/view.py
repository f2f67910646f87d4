"""A stored array with its axes in another order, some of length 1 left out and some added."""

from collections.abc import Sequence
from typing import NamedTuple

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.labels import Labels
from lacli.formats.storage.base import Storage


class View(NamedTuple):
    storage: Storage
    #: For each of its axes, that of the storage, or None for a new one.
    axes: tuple[int | None, ...]
    #: Of its own axes.
    labels: Labels

    @property
    def shape(self) -> Shape:
        return tuple(1 if axis is None else self.storage.shape[axis] for axis in self.axes)

    @property
    def permutation(self) -> Shape:
        """An order of all stored axes that gives the elements in the order of the view."""
        shown = [axis for axis in self.axes if axis is not None]
        # An axis of length 1 may stand anywhere. In its own place, it needs no rearranging.
        later = iter(shown)
        return tuple(next(later) if x in shown else x for x in range(len(self.storage.shape)))

    def arranged(self, axes: Sequence[int | None]) -> "View":
        stored = tuple(None if axis is None else self.axes[axis] for axis in axes)
        return View(self.storage, stored, self.labels.arranged(axes))

    def in_order_of(self, stored: Shape) -> "View":
        """With the stored axes that it has in this order. New axes keep their places."""
        places = (self.axes.index(axis) for axis in stored if axis in self.axes)
        return self.arranged([k if x is None else next(places) for k, x in enumerate(self.axes)])

    def with_last(self, axes: Sequence[int | str], label: str) -> "View":
        """As --axes asks, by number or by name."""
        shape, names, option = self.shape, self.labels.dimensions, ",".join(map(str, axes))
        rank, last = len(shape), list[int]()
        for axis in axes:
            if isinstance(axis, int):
                last += [axis % rank] * (-rank <= axis < rank)
                continue
            # A square matrix may have one dimension twice.
            places = [k for k, name in enumerate(names) if name == axis]
            if not places:
                known = ", ".join(name or "-" for name in names)
                raise InputError(
                    f"--axes {option}: {label} has no dimension {axis!r}; "
                    + (
                        f"its dimensions are {known}, of shape {shape}"
                        if any(names)
                        else f"it names none, so give axis numbers such as 0,1 for shape {shape}"
                    )
                )
            if len(places) > axes.count(axis):
                raise InputError(
                    f"--axes {option}: {label} has the dimension {axis!r} {len(places)} times; "
                    "give axis numbers, counted from 0"
                )
            last += [place for place in places if place not in last][:1]
        if len(set(last)) < len(axes):
            raise InputError(
                f"--axes {option} does not fit {label}, which has shape {shape}; "
                f"give {'two different axes' if axes[1:] else 'an axis'} of it, counted from 0"
            )
        return self.arranged([*(axis for axis in range(rank) if axis not in last), *last])
