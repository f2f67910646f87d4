"""What an expression can stand for while a formula is read, and how that becomes a value.

Numbers stay Python's until they meet an array, so they can be sizes, indices and options.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Any, TypeGuard

from lacli.arrays import Shape
from lacli.formulas.graph import Assembly, Call, Graph, Kind, Map, Outcome, Value, dense_strides
from lacli.formulas.mistakes import Mistake, ShapeMistake, described

#: A number, a text, None, a list of things (for a tuple too), a `Value` or `Arrays`.
Thing = Any


@dataclass(frozen=True)
class Arrays:
    """What a command gives. An array becomes a step only if it is asked for."""

    call: Call
    offered: dict[str, tuple[Shape, Kind]]
    #: Those that it unpacks into.
    default: tuple[str, ...]

    def get(self, graph: Graph, name: str) -> Value:
        return graph.add(Outcome(*self.offered[name], (self.call.value,), name)).value


def is_number(x: Thing) -> TypeGuard[complex]:
    return isinstance(x, int | float | complex)


def in_range(x: complex) -> complex:
    """Whole numbers that double precision does not hold exactly become real ones."""
    if not isinstance(x, int) or abs(x) < 2**53:
        return x
    try:
        return float(x)
    except OverflowError:
        return inf if x > 0 else -inf


def whole_number(x: Thing, what: str) -> int:
    if isinstance(x, float) and x.is_integer() and abs(x) < 2**53:
        return int(x)
    if type(x) is not int:
        fixed = " that does not depend on the data" if isinstance(x, Value | Arrays) else ""
        rounding = "; // divides and rounds down" if isinstance(x, float) else ""
        raise Mistake(f"{what} is one whole number{fixed}, such as 2 or A.shape[0]{rounding}")
    return x


def axes_of(axis: Thing, rank: int, of: str) -> Shape:
    """NumPy's `axis`, as axes from 0 in the order given."""
    if axis is None:
        return tuple(range(rank))
    given = [whole_number(x, "axis") for x in (axis if isinstance(axis, list) else [axis])]
    if not all(-rank <= x < rank for x in given) or len({x % rank for x in given}) < len(given):
        has = f"the axes 0 to {rank - 1}" if rank > 1 else "only axis 0" if rank else "no axes"
        raise ShapeMistake(f"this axis does not fit {of}, which has {has}; name each once, from 0")
    return tuple(x % rank for x in given)


def value_of(graph: Graph, x: Thing) -> Value:
    if isinstance(x, Value):
        return x
    if is_number(x):
        return graph.constant(x)
    if isinstance(x, Arrays):
        if len(x.default) > 1:
            raise Mistake(
                f"{x.call.operation.name} gives several arrays; unpack them, as in "
                f"`{', '.join(x.default)} = ...`, or take one by its name, as in .{x.default[0]}"
            )
        return x.get(graph, x.default[0])
    if isinstance(x, list) and x:
        return _stacked(graph, x)
    found = "a text" if isinstance(x, str) else "..." if x is ... else repr(x)
    raise Mistake(f"a number or an array is needed here, and this is {found}")


def common_kind(values: Sequence[Value]) -> Kind:
    kinds = {x.kind for x in values}
    return "complex" if "complex" in kinds else "real" if len(kinds) > 1 else kinds.pop()


def dense(graph: Graph, x: Value) -> Value:
    return x if x.is_dense else graph.add(Map(x.shape, x.kind, (x,), "copy")).value


def whole(graph: Graph, x: Value) -> Value:
    """In an array of its own, which is how values enter and leave the frames and the stages."""
    return x if x.is_whole else graph.add(Map(x.shape, x.kind, (x,), "copy")).value


def as_complex(graph: Graph, x: Value) -> Value:
    if x.kind == "complex":
        return x
    # Before the broadcast, which would multiply the work.
    own = tuple(1 if step == 0 else n for n, step in zip(x.shape, x.strides, strict=True))
    z = graph.add(Map(own, "complex", (x._replace(shape=own),), "copy")).value
    strides = tuple(0 if n == 1 else step for n, step in zip(own, z.strides, strict=True))
    return z._replace(shape=x.shape, strides=strides)


def assembled(graph: Graph, shape: Shape, parts: Sequence[tuple[Shape, Value]]) -> Value:
    """Each part lies along the last axes, from the entry that comes with it."""
    kind = common_kind([part for _, part in parts])
    strides = dense_strides(shape, kind)
    places = tuple(
        (sum(map(prod, zip(corner, strides, strict=True))), strides[len(shape) - len(x.shape) :])
        for corner, x in parts
    )
    return graph.add(Assembly(shape, kind, tuple(x for _, x in parts), places)).value


def leaves(rows: Thing, corner: Shape = ()) -> Iterator[tuple[Shape, Thing]]:
    """What nested lists hold, with the index of each."""
    if isinstance(rows, list) and rows:
        for i, row in enumerate(rows):
            yield from leaves(row, (*corner, i))
    else:
        yield corner, rows


def _stacked(graph: Graph, rows: list[Thing]) -> Value:
    parts = [(corner, value_of(graph, x)) for corner, x in leaves(rows)]
    shape = _outer_shape(rows) + parts[0][1].shape
    fits = all(
        x.shape == shape[len(corner) :] and all(map(int.__lt__, corner, shape))
        for corner, x in parts
    )
    if not fits or sum(prod(x.shape) for _, x in parts) != prod(shape):
        raise ShapeMistake(
            f"this list begins as {described(shape)}, but its rows or entries differ in size; "
            "block([[A, B], [C, D]]) joins matrices, and concatenate([u, v]) vectors"
        )
    return assembled(graph, shape, [(corner + (0,) * len(x.shape), x) for corner, x in parts])


def _outer_shape(rows: Thing) -> Shape:
    return (len(rows), *_outer_shape(rows[0])) if isinstance(rows, list) else ()
