"""What a formula computes for one item: a graph of typed steps, in which no step stands twice."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from math import prod
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from lacli.arrays import Item, Shape
from lacli.formulas.mistakes import Mistake, ShapeMistake
from lacli.operations import Operation

#: Truth values and indices are held as real numbers, and get their own dtype when they are written.
Kind = Literal["truth", "index", "real", "complex"]
#: What a step depends on: no batched input; the items; or a reduction over the batch.
Level = Literal["once", "item", "reduced"]

MOST_STEPS = 20_000
MOST_AXES = 4
MOST_ENTRIES = 2**31 - 1

N = TypeVar("N", bound="Node")


class Value(NamedTuple):
    """A view of the array that a node makes. That array is row-major, and the offset and the
    strides count real numbers in it, so that a complex entry takes two."""

    node: "Node"
    offset: int
    shape: Shape
    strides: Shape
    kind: Kind

    @property
    def is_dense(self) -> bool:
        pairs = zip(self.shape, self.strides, dense_strides(self.shape, self.kind), strict=True)
        return all(extent == 1 or own == dense for extent, own, dense in pairs)

    @property
    def is_whole(self) -> bool:
        """Whether it has all the numbers of its node, in their order."""
        return self.is_dense and count_reals(self.shape, self.kind) == self.node.reals


@dataclass(eq=False)
class Node:
    shape: Shape
    kind: Kind
    operands: tuple[Value, ...]

    #: Its place among the steps, which follows the text. Operands come earlier.
    order: int = field(init=False)
    level: Level = field(init=False)
    #: The batch axes along which it varies.
    batch: Shape = field(init=False)

    @property
    def value(self) -> Value:
        return Value(self, 0, self.shape, dense_strides(self.shape, self.kind), self.kind)

    @property
    def reals(self) -> int:
        return count_reals(self.shape, self.kind)


@dataclass(eq=False)
class Input(Node):
    name: str
    #: Its place among the inputs that are arrays.
    position: int


@dataclass(eq=False)
class Constant(Node):
    number: complex


@dataclass(eq=False)
class Map(Node):
    """Entry by entry, on operands of its own shape."""

    #: The name of a function of NumPy, or "copy", which also makes real numbers complex.
    function: str


@dataclass(eq=False)
class Fold(Node):
    """Over the last axes of its operand, which are those beyond its own shape."""

    #: "norm" is the square root of the sum of the squared moduli.
    function: Literal["sum", "prod", "min", "max", "norm"]


@dataclass(eq=False)
class Product(Node):
    """Of two matrices, either of which may be real beside a complex one."""


@dataclass(eq=False)
class Assembly(Node):
    """Copies of its operands, which do not overlap, and zeros elsewhere."""

    #: For each operand, the offset and the strides of its copy, as in a `Value`.
    places: tuple[tuple[int, Shape], ...]


@dataclass(eq=False)
class Call(Node):
    """A command. Its `kind` is that of its operands, and its arrays are `Outcome` nodes."""

    operation: Operation
    #: Whether a singular matrix is no failure.
    takes_singular: bool


@dataclass(eq=False)
class Outcome(Node):
    """One array of the call that is its operand."""

    name: str


@dataclass(eq=False)
class Reduction(Node):
    """Over batch axes: those of the whole batch, or, of a reduced operand, its own."""

    function: Literal["sum", "mean", "min", "max"]
    axes: Shape


class Written(NamedTuple):
    """An array of the result. It is checked to be finite at this place among the steps."""

    value: Value
    order: int


class Graph:
    def __init__(self, precision: np.dtype[Any], batch: Shape) -> None:
        #: float32 or float64.
        self.precision = precision
        self.batch = batch
        #: The number of the statement at hand, and of that at each place among the steps.
        self.statement = 0
        self.statements: list[int] = []
        self._nodes: dict[tuple[Any, ...], Any] = {}

    def dtype(self, kind: Kind) -> np.dtype[Any]:
        """The dtype in which numbers of this kind are computed."""
        return np.dtype(self.precision.char.upper()) if kind == "complex" else self.precision

    def item(self, value: Value) -> Item:
        """As it is written."""
        own = {"truth": np.dtype(bool), "index": np.dtype(np.int32)}
        return Item(value.shape, own.get(value.kind) or self.dtype(value.kind))

    def next_order(self) -> int:
        if len(self.statements) >= MOST_STEPS:
            raise Mistake(
                f"the formula has more than {MOST_STEPS:,} steps once its loops are unrolled; "
                "take fewer turns, and run it again on its own result"
            )
        self.statements.append(self.statement)
        return len(self.statements) - 1

    def add(self, node: N) -> N:
        """The node, or the earlier one that computes the same."""
        key = (type(node), *(getattr(node, own.name) for own in fields(node) if own.init))
        if isinstance(node, Constant):
            key += (repr(complex(node.number)),)  # 0.0 and -0.0 are equal.
        if key not in self._nodes:
            check_size(node.shape)
            if not isinstance(node, Input):
                self._place(node)
            node.order = self.next_order()
            self._nodes[key] = node
        found: N = self._nodes[key]
        return found

    def constant(self, number: complex) -> Value:
        kinds: dict[type, Kind] = {bool: "truth", complex: "complex"}
        return self.add(Constant((), kinds.get(type(number), "real"), (), number)).value

    def _place(self, node: Node) -> None:
        """Gives a node its level and its batch axes."""
        sources = [operand.node for operand in node.operands]
        levels = {source.level for source in sources}
        if isinstance(node, Reduction):
            over = reduced_batch(node, self.batch)
            node.level = "reduced"
            node.batch = tuple(extent for axis, extent in enumerate(over) if axis not in node.axes)
            return
        if {"item", "reduced"} <= levels:
            raise Mistake(
                "a value that is reduced over the batch meets the items here, which would take a "
                "second pass over the input; use two commands: write the reduced value, as in "
                "`lacli eval 'm = batch_mean(A)' A=a.h5 mean.h5`, and give it to the next as "
                "m=mean.h5:m"
            )
        node.level = "reduced" if "reduced" in levels else "item" if "item" in levels else "once"
        batches = {source.batch for source in sources} or {()}
        try:
            node.batch = np.broadcast_shapes(*batches) if len(batches) > 1 else batches.pop()
        except ValueError:
            shown = " and ".join(map(str, sorted(batches)))
            raise ShapeMistake(
                f"these reduced values keep the batch axes {shown}, which do not broadcast; "
                "reduce them over the same axes"
            ) from None


def reduced_batch(node: Reduction, whole: Shape) -> Shape:
    """The batch axes that the `axes` of a reduction count in."""
    source = node.operands[0].node
    return source.batch if source.level == "reduced" else whole


def count_reals(shape: Shape, kind: Kind) -> int:
    return prod(shape) * (2 if kind == "complex" else 1)


def dense_strides(shape: Shape, kind: Kind) -> Shape:
    return tuple(count_reals(shape[axis + 1 :], kind) for axis in range(len(shape)))


def check_size(shape: Shape) -> None:
    if len(shape) > MOST_AXES:
        raise Mistake(
            f"this value has {len(shape)} axes, and the limit is {MOST_AXES}; "
            "the batch axes need no index"
        )
    if not 0 < prod(shape) <= MOST_ENTRIES:
        raise Mistake(
            f"this value has the shape {shape}, and a value has from 1 to {MOST_ENTRIES:,} entries"
        )


def needed_by(roots: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """The roots and all that they need, in order. It does not look past a node if `stop(node)`."""
    found, waiting = set(), list(roots)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            if not (stop and stop(node)):
                waiting += [operand.node for operand in node.operands]
    return sorted(found, key=lambda node: node.order)
