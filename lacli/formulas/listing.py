"""A stage as the steps that the native loop runs, with a place in the tile for each value.

native/core/stage.hpp describes the tile. A value's place is reused once its last reader has run.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from lacli.arrays import Shape
from lacli.formulas import views
from lacli.formulas.graph import Assembly, Call, Fold, Map, Node, Outcome, Product, Value
from lacli.formulas.loops import Axis, arranged, kernel_name, maps_of, merged
from lacli.formulas.stages import Stage
from lacli.operations import Operation
from lacli.operations.products import Matmul

#: The command whose cutoffs and bits the operator @ shares.
PRODUCT = Matmul()
#: The values of a tile should stay in the first-level cache, beside a kernel's workspace.
_TILE_BYTES = 32 << 10
#: As `Verdicts` of native/formulas/verdicts.hpp has it.
_MOST_ITEMS = 512
#: On the LAPACK routes, values begin at multiples of so many real numbers.
_ALIGNMENT = 16


class Transfer(NamedTuple):
    """A load from a source, or a store to a target."""

    inwards: bool
    array: int
    offset: int
    reals: int
    order: int = -1


class View(NamedTuple):
    """In bytes, with the innermost stride first."""

    offset: int
    strides: Shape
    parts: int
    #: The source in whose item it lies, or -1 for the tile.
    array: int


class Loops(NamedTuple):
    kind: str
    kernel: str
    extents: Shape
    #: The result, then the operands.
    views: tuple[View, ...]


class Argument(NamedTuple):
    """An array of a call: a source or a target itself, or else a value in the tile."""

    item_bytes: int
    array: int = -1
    offset: int = 0
    shared: bool = False
    rows: int = 1
    cols: int = 1


class Invocation(NamedTuple):
    node: Node
    operation: Operation
    order: int
    takes_singular: bool
    inputs: tuple[Argument, ...]
    #: For each slot of the frame.
    outputs: tuple[Argument | None, ...]
    #: The source that holds the saved factors of the first input, or -1.
    factors: int


Step = Transfer | Loops | Invocation


def lone_product(stage: Stage) -> Product | None:
    """The product that is all a stage does, if `matmul` can do it in the caller's arrays."""
    match stage.nodes, stage.targets:
        case [Product(operands=(a, b)) as node], [target] if target.value.node is node:
            same = (a.kind == "complex") == (b.kind == "complex")
            return node if same and a.is_whole and b.is_whole else None
    return None


class Listing:
    def __init__(
        self,
        stage: Stage,
        width: int,
        real_bytes: int,
        *,
        most_items: int,
        pairs: bool,
        factored: Sequence[Node],
    ) -> None:
        """`width` is the number of lanes, and with `pairs` a frame takes two groups at once.
        The saved factors for the calls in `factored` are further sources."""
        self.width, self.real_bytes = width, real_bytes
        self._stage, self._factored = stage, {node: k for k, node in enumerate(factored)}
        self._lone = lone_product(stage)
        self._readers: dict[Node, list[Node]] = defaultdict(list)
        for node in stage.nodes:
            for operand in node.operands:
                self._readers[operand.node].append(node)
        self._stores: dict[Node, list[int]] = defaultdict(list)
        for k, target in enumerate(stage.targets):
            self._stores[target.value.node].append(k)
        self._sources = {node: k for k, node in enumerate(stage.sources)}
        self._shared = {
            node
            for node in stage.sources
            if prod(node.batch) == 1 < stage.count and node not in self._stores
        }
        #: What is read from a source, or written to a target, with no copy in the tile.
        self.direct = {node for node in (*stage.sources, *stage.nodes) if self._is_direct(node)}
        self._shared -= self.direct

        schedule = self._schedule()
        self._offsets: dict[Node, int] = {}
        self._shared_reals = self._place_shared()
        reals = self._place_others(schedule)
        self.groups = 1
        if width > 1:
            fitting = _TILE_BYTES // max(1, reals * width * real_bytes)
            self.groups = max(1, min(fitting, -(-min(most_items, _MOST_ITEMS) // width)))
            self.groups += self.groups % 2 * pairs
        self.tile_items = width * self.groups
        self.tile_bytes = (self._shared_reals + reals * self.groups) * width * real_bytes

        self.steps: list[Step] = [self._load(x) for x in stage.sources if x in self._shared]
        self.shared_steps = len(self.steps)
        for node in schedule:
            self.steps += self._steps_of(node)
            for k in self._stores.get(node, ()) if node not in self.direct else ():
                order = stage.targets[k].order
                self.steps.append(Transfer(False, k, self._offset(node), node.reals, order))

    def _is_direct(self, node: Node) -> bool:
        readers, stores = self._readers.get(node, []), self._stores.get(node, [])
        if self._lone:
            return True
        if node in self._sources:
            if self.width == 1:
                return not stores
            return not (stores or node in self._shared) and all(type(x) is Call for x in readers)
        if isinstance(node, Outcome) and isinstance(call := node.operands[0].node, Call):
            return not (readers or call.takes_singular) and len(stores) == 1
        return False

    def _schedule(self) -> list[Node]:
        """Each source just before its first reader, and a call's arrays just after it."""
        order: dict[Node, None] = {}
        for node in self._stage.nodes:
            order.update(dict.fromkeys(x.node for x in node.operands if x.node in self._sources))
            order[node] = None
            if isinstance(node, Call):
                order.update(dict.fromkeys(self._readers[node]))
        order.update(dict.fromkeys(self._stage.sources))
        return [node for node in order if node not in self._shared]

    def _size(self, node: Node) -> int:
        return node.reals if self.width > 1 else -(-node.reals // _ALIGNMENT) * _ALIGNMENT

    def _place_shared(self) -> int:
        end = 0
        for node in self._stage.sources:
            if node in self._shared:
                self._offsets[node], end = end, end + self._size(node)
        return end

    def _place_others(self, schedule: list[Node]) -> int:
        """Returns how many real numbers they take for one item."""
        free: dict[int, list[int]] = defaultdict(list)
        unread = {node: len(self._readers.get(node, ())) for node in schedule}
        end = 0
        for node in schedule:
            # A call fills all of its arrays at once, and may read its inputs until it ends.
            made = self._readers[node] if isinstance(node, Call) else [node]
            for new in made:
                if new not in self.direct and new not in self._offsets:
                    if spare := free[self._size(new)]:
                        self._offsets[new] = spare.pop()
                    else:
                        self._offsets[new], end = end, end + self._size(new)
            operands = () if node in self._sources else node.operands
            read = [operand.node for operand in operands if operand.node in unread]
            for old in read:
                unread[old] -= 1
            for old in dict.fromkeys([*read, node]):
                if not unread[old] and old in self._offsets:
                    free[self._size(old)].append(self._offsets[old])
        return end

    def _offset(self, node: Node) -> int:
        own = self._offsets[node]
        reals = own if node in self._shared else self._shared_reals + own * self.groups
        return reals * self.width * self.real_bytes

    def _load(self, node: Node) -> Transfer:
        return Transfer(True, self._sources[node], self._offset(node), node.reals)

    def _steps_of(self, node: Node) -> list[Step]:
        if node in self._sources:
            return [] if node in self.direct else [self._load(node)]
        match node:
            case Map(function=function, operands=operands):
                return [self._map(function, node.value, *operands)]
            case Assembly():
                return [self._map(*each) for each in maps_of(node)]
            case Fold():
                return [self._fold(node)]
            case Product() if node is self._lone:
                order = self._stage.targets[0].order
                return [self._invocation(node, PRODUCT, {"product": node})._replace(order=order)]
            case Product():
                return [self._product(node)]
            case Call():
                arrays = {x.name: x for x in self._readers[node] if isinstance(x, Outcome)}
                return [self._invocation(node, node.operation, dict(arrays))]
        return []

    def _axes(self, values: Sequence[Value], shape: Shape) -> list[Axis]:
        """The groups, then these first axes of the values."""
        across = tuple(0 if x.node in self._shared else x.node.reals for x in values)
        own = (Axis(n, tuple(x.strides[k] for x in values)) for k, n in enumerate(shape))
        return [Axis(self.groups, across), *own]

    def _loops(self, kind: str, name: str, values: Sequence[Value], axes: list[Axis]) -> Loops:
        unit, axes = self.width * self.real_bytes, axes[::-1]
        found = tuple(
            View(
                (0 if x.node in self.direct else self._offset(x.node)) + x.offset * unit,
                tuple(axis.strides[k] * unit for axis in axes),
                1 + (x.kind == "complex"),
                self._sources[x.node] if x.node in self.direct else -1,
            )
            for k, x in enumerate(values)
        )
        return Loops(kind, kernel_name(name, *values), tuple(axis.extent for axis in axes), found)

    def _map(self, function: str, *values: Value) -> Loops:
        axes = arranged(merged(self._axes(values, values[0].shape)))
        return self._loops("map", function, values, axes)

    def _fold(self, node: Fold) -> Loops:
        (x,), kept = node.operands, len(node.shape)
        terms = zip(x.shape[kept:], x.strides[kept:], strict=True)
        folded = merged([Axis(extent, (0, stride)) for extent, stride in terms])
        outer = arranged(merged(self._axes((node.value, x), node.shape)))
        one = [Axis(1, (0, 0))]
        axes = (outer or one) + one * (2 - len(folded)) + folded
        return self._loops("fold", node.function, (node.value, x), axes)

    def _product(self, node: Product) -> Loops:
        c, (a, b) = node.value, node.operands
        if a.kind == "complex" != b.kind:  # Only the left factor may be real.
            c, a, b = map(views.transposed, (c, b, a))
        axes = [
            *self._axes((c, a, b), ()),
            Axis(c.shape[0], (c.strides[0], a.strides[0], 0)),
            Axis(c.shape[1], (c.strides[1], 0, b.strides[1])),
            Axis(a.shape[1], (0, a.strides[1], b.strides[0])),
        ]
        return self._loops("product", "product", (c, a, b), axes)

    def _invocation(self, node: Node, operation: Operation, arrays: dict[str, Node]) -> Invocation:
        def argument(x: Node, array: int) -> Argument:
            size = x.reals * self.real_bytes
            if x in self.direct:
                return Argument(size, array)
            return Argument(size, offset=self._offset(x), shared=x in self._shared)

        inputs = tuple(
            argument(x.node, self._sources.get(x.node, -1))._replace(
                rows=x.shape[0], cols=prod(x.shape[1:])
            )
            for x in node.operands
        )
        outputs = tuple(
            argument(x, self._stores.get(x, [-1])[0]) if (x := arrays.get(name)) else None
            for name in operation.array_names
        )
        saved = node in self._factored
        factors = len(self._sources) + self._factored[node] if saved else -1
        tolerant = isinstance(node, Call) and node.takes_singular
        return Invocation(node, operation, node.order, tolerant, inputs, outputs, factors)
