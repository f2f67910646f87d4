"""INPUT[INDEX]: NumPy's basic indexing, on an array that has not been read."""

import ast
from threading import Event
from types import EllipsisType
from typing import Any, NamedTuple

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.formats.labels import Pick, as_slice
from lacli.formats.packed import Packing
from lacli.formats.storage.picked import Unpacked, picked
from lacli.formats.view import View

Term = int | slice | EllipsisType | None

_NEW_AXIS = ("newaxis", "np.newaxis", "numpy.newaxis")


class Selection(NamedTuple):
    """What an index leaves of an array."""

    #: For each axis of the array.
    picks: tuple[Pick, ...]
    #: For each axis of the selection, that of the array, or None for a new one.
    axes: tuple[int | None, ...]


def parse_index(text: str) -> list[list[Term]]:
    """The terms in each pair of brackets. The text is parsed as Python, and never run."""
    groups = []
    try:
        node = ast.parse(f"_{text}", mode="eval").body
        while isinstance(node, ast.Subscript):
            terms = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
            groups.append([_term(term) for term in terms])
            node = node.value
        if not isinstance(node, ast.Name):
            raise ValueError
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(
            f"{text} is no index that lacli reads; it takes whole numbers, START:STOP:STEP, ... "
            "and None, as in [0, ::2, ..., None], and no lists or arithmetic"
        ) from None
    return groups[::-1]


def _term(node: ast.expr) -> Term:
    if isinstance(node, ast.Slice):
        parts = (node.lower, node.upper, node.step)
        return slice(*(part and _constant(part, int, type(None)) for part in parts))
    if ast.unparse(node) in _NEW_AXIS:
        return None
    term: Term = _constant(node, int, type(None), EllipsisType)
    return term


def _constant(node: ast.expr, *kinds: type) -> Any:
    if type(value := ast.literal_eval(node)) not in kinds:
        raise ValueError
    return value


def select(text: str, shape: Shape, label: str) -> Selection:
    picks: list[Pick] = [range(extent) for extent in shape]
    axes: list[int | None] = [*range(len(shape))]

    def misfit(why: str) -> InputError:
        return InputError(f"the index {text} does not fit {label}, which has shape {shape}: {why}")

    for terms in parse_index(text):
        used = sum(isinstance(term, int | slice) for term in terms)
        if used > len(axes):
            raise misfit(f"it indexes {used} axes of {len(axes)}")
        if terms.count(...) > 1:
            raise misfit("... may stand only once")
        at = terms.index(...) if ... in terms else len(terms)
        terms[at : at + 1] = [slice(None)] * (len(axes) - used)
        earlier, axes = iter(enumerate(axes)), []
        for term in terms:
            if not isinstance(term, int | slice):
                axes.append(None)
                continue
            number, axis = next(earlier)
            places = range(1) if axis is None else picks[axis]
            assert isinstance(places, range)
            try:
                pick = places[term]
            except IndexError:
                beyond = f"{term} is beyond axis {number}, of length {len(places):,}"
                raise misfit(f"{beyond}; both count from 0") from None
            except ValueError:
                raise misfit("a step cannot be 0") from None
            if isinstance(pick, range):
                if axis is None and not pick:
                    raise misfit("it leaves nothing of an axis that it has added")
                axes.append(axis)
                # A step that is never taken may be any number, and would scale an affine.
                if len(pick) < 2 and abs(pick.step) > len(places):
                    pick = range(pick[0], pick[0] + 1) if pick else range(0)
            if axis is not None:
                picks[axis] = pick
    return Selection(tuple(picks), tuple(axes))


def selected(view: View, selection: Selection, cancelled: Event) -> View:
    picks, axes = selection
    stored = [range(extent) for extent in view.storage.shape]
    for axis, pick in zip(view.axes, picks, strict=True):
        assert axis is not None
        stored[axis] = stored[axis][
            as_slice(pick) if isinstance(pick, range) else slice(pick, pick + 1)
        ]
    left = [axis for axis, pick in enumerate(picks) if isinstance(pick, range)]
    narrowed = View(
        picked(view.storage, stored, cancelled),
        tuple(view.axes[axis] for axis in left),
        view.labels.picked(picks),
    )
    return narrowed.arranged([None if axis is None else left.index(axis) for axis in axes])


def of_triangles(selection: Selection, packing: Packing) -> Selection | None:
    """The same selection before the matrices are unpacked; None if it reaches into them."""
    picks, axes = selection
    rank = len(picks)
    if picks[-2:] != (range(packing.order),) * 2 or axes[-2:] != (rank - 2, rank - 1):
        return None
    return Selection((*picks[:-2], range(packing.length)), axes[:-1])


def unpacked(view: View, packing: Packing, cancelled: Event) -> View:
    """With whole matrices in the place of the triangles along its last axis."""
    *batch, along = view.axes
    assert along is not None
    rank = len(view.storage.shape)
    axes = (*(axis and axis - (axis > along) for axis in batch), rank - 1, rank)
    storage = Unpacked(view.storage, along, packing.order, packing.expand, cancelled)
    return View(storage, axes, view.labels.arranged([*range(len(batch)), None, None]))
