"""A stage as the kernels that a GPU runs. native/cuda/formulas/ has their other half.

Tasks that follow each other are *fused* into one kernel, and pass their values on in the shared
memory of a tile. Only a value that a later kernel reads gets an array, which is reused by liveness.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from math import prod
from typing import NamedTuple

from lacli.arrays import Shape
from lacli.formulas.graph import Assembly, Call, Node, Outcome, Value, count_reals
from lacli.formulas.loops import Axis, merged
from lacli.formulas.lowering import FIRST_TERM, EntryLoop, Task, copy_of, tasks_of
from lacli.formulas.stages import UNCHECKED, Stage

#: The shared memory that every GPU gives a block, less room to make a pitch odd.
_TILE_BYTES = (48 << 10) - 8
#: A value up to this size is *small*, and a tile holds it whole. A loop has at most four.
_SMALL_BYTES = 8 << 10
#: A tile has at most so many entries of a large value, or so many small items.
_PIECE, _MOST_ITEMS = 1024, 256
#: A small batch is spread over about so many tiles, to occupy the whole GPU.
_TILES = 256
#: In the place of an array: a view of the tile, or a store that only checks.
_NONE = -1


class Operand(NamedTuple):
    """In real numbers, with the innermost stride first."""

    array: int
    offset: int = 0
    strides: Shape = ()
    term_stride: int = 0
    skipped: int = 0


class Instruction(NamedTuple):
    function: str
    views: tuple[Operand, ...]
    extents: Shape
    entries: int
    terms: int = 0
    spread: int = 1
    #: Of a store: its place among the steps, and the kind of its array.
    order: int = UNCHECKED
    kind: str = "real"


class FusedRun(NamedTuple):
    instructions: list[Instruction]
    #: A tile has 2^shift items, `pitch` real numbers apart; or one of the pieces of one item.
    shift: int
    pitch: int
    pieces: int
    piece: int


class LargeProduct(NamedTuple):
    views: tuple[Operand, ...]
    rows: int
    cols: int
    depth: int
    is_complex: bool


class Command(NamedTuple):
    node: Call
    inputs: list[int]
    shapes: list[Shape]
    #: For each slot of the frame.
    outputs: list[int]
    #: The source that holds the saved factors of the first input.
    factors: int
    order: int
    takes_singular: bool


class Store(NamedTuple):
    array: int
    order: int
    kind: str


class Fusion:
    def __init__(
        self,
        stage: Stage,
        real_bytes: int,
        *,
        large_products: Collection[Node],
        factored: Sequence[Node],
    ) -> None:
        """The arrays are the sources, the saved factors of the calls in `factored`, the targets,
        and last the scratch arrays."""
        self._stage, self._real_bytes = stage, real_bytes
        self._arrays = {node: k for k, node in enumerate(stage.sources)}
        self._factors = {node: len(stage.sources) + k for k, node in enumerate(factored)}
        first_target = len(stage.sources) + len(factored)
        self._first_scratch = first_target + len(stage.targets)
        self._stores: dict[Node, list[Store]] = defaultdict(list)
        for k, (value, order) in enumerate(stage.targets):
            kind = "real" if value.kind == "complex" or order == UNCHECKED else value.kind
            self._stores[value.node].append(Store(first_target + k, order, kind))
        self._outcomes: dict[Node, list[Outcome]] = defaultdict(list)
        for node in stage.nodes:
            if isinstance(node, Outcome):
                self._outcomes[node.operands[0].node].append(node)
        #: What all items share is read where it lies, which the cache serves.
        self._shared = {x for x in stage.sources if prod(x.batch) == 1 < stage.count}
        # A stage that works for a later one picks its items from the blocks of that.
        picks = all(order == UNCHECKED for _, order in stage.targets)
        indexed = {
            x for x in stage.sources if (n := prod(x.batch)) > 1 and (picks or n < stage.count)
        }

        tasks = [task for node in stage.sources for task in self._stored_by_copy(node)]
        for node in stage.nodes:
            for task in tasks_of(node, large_products, indexed):
                tasks += [task, *self._after(task)]
        groups = [part for group in self._grouped(tasks) for part in self._fitted(group)]
        self._last_reader = {
            x.node: k for k, group in enumerate(groups) for task in group for x in task.operands
        }
        #: What each scratch array takes for one item.
        self.scratch_bytes: list[int] = []
        self._free: dict[int, list[int]] = defaultdict(list)
        self._released: dict[int, list[int]] = defaultdict(list)
        self.steps: list[FusedRun | LargeProduct | Command] = []
        for k, group in enumerate(groups):
            self.steps += self._steps_of(group, k)
            for array in self._released.pop(k, ()):
                self._free[self.scratch_bytes[array - self._first_scratch]].append(array)

    def _is_small(self, node: Node) -> bool:
        return node.reals * self._real_bytes <= _SMALL_BYTES

    def _fuses(self, task: Task) -> bool:
        """The others write their results straight into arrays."""
        if isinstance(task.node, Assembly):
            return self._is_small(task.node) and self._fits([task])
        return bool(task.loops)

    def _fits(self, group: list[Task]) -> bool:
        return self._place(group)[1] * self._real_bytes <= _TILE_BYTES

    def _after(self, task: Task) -> Iterator[Task]:
        """A task that does not fuse fills a target itself if it can. Copies do what is left."""
        if self._fuses(task):
            return
        call = task.node if isinstance(task.node, Call) else None
        for node in self._outcomes[call] if call else [task.node]:
            stores = self._stores.get(node, [])
            if own := next((x for x in stores if x.kind == "real"), None):
                stores.remove(own)
                self._arrays[node] = own.array
                # A command checks its own arrays, but for those of a singular matrix.
                if own.order != UNCHECKED and not (call and not call.takes_singular):
                    stores.append(own._replace(array=_NONE))
            yield from self._stored_by_copy(node)

    def _stored_by_copy(self, node: Node) -> Iterator[Task]:
        if stores := self._stores.pop(node, None):
            copy = copy_of(node.value)
            self._stores[copy.node] = stores
            yield copy

    def _grouped(self, tasks: list[Task]) -> Iterator[list[Task]]:
        group: list[Task] = []
        made: set[Node] = set()
        for task in tasks:
            fuses = self._fuses(task)
            if group and not (fuses and self._joins(task, group[0], made)):
                yield group
                group, made = [], set()
            if not fuses:
                yield [task]
                continue
            group.append(task)
            made.add(task.node)
        yield from [group] * bool(group)

    def _joins(self, task: Task, first: Task, made: Collection[Node]) -> bool:
        if self._is_small(task.node) or self._is_small(first.node):
            return self._is_small(task.node) and self._is_small(first.node)
        # A tile has the same piece of each large value, so an entry may only read its own place.
        read = [x for x in task.operands if x.node in made]
        same_length = prod(task.node.shape) == prod(first.node.shape)
        return same_length and not (read and task.loops[0].terms) and all(map(_is_in_step, read))

    def _fitted(self, group: list[Task]) -> Iterator[list[Task]]:
        """Halves a group until its values fit a tile."""
        if len(group) == 1 or self._fits(group):
            yield group
        else:
            yield from self._fitted(group[: len(group) // 2])
            yield from self._fitted(group[len(group) // 2 :])

    def _piece(self, node: Node) -> int:
        """How many of its entries a tile holds."""
        entries = prod(node.shape)
        return entries if self._is_small(node) else -(-entries // -(-entries // _PIECE))

    def _place(self, group: list[Task]) -> tuple[dict[Node, int], int]:
        """The offset of each value in the tile, and how many real numbers an item takes there."""
        loops = [loop for task in group for loop in task.loops]
        last = {x.node: k for k, loop in enumerate(loops) for x in (loop.result, *loop.operands)}
        loads = self._is_small(group[0].node)
        offsets: dict[Node, int] = {}
        free: dict[int, list[int]] = defaultdict(list)
        end = 0
        for k, loop in enumerate(loops):
            read = (x.node for x in loop.operands if loads and self._is_loaded(x.node))
            for node in (*read, loop.result.node):
                if node not in offsets:
                    size = count_reals((self._piece(node),), node.kind)
                    offsets[node] = free[size].pop() if free[size] else end
                    end = max(end, offsets[node] + size)
            for node in dict.fromkeys(x.node for x in (*loop.operands, loop.result)):
                if last[node] == k and node in offsets:
                    free[count_reals((self._piece(node),), node.kind)].append(offsets[node])
        return offsets, end

    def _is_loaded(self, node: Node) -> bool:
        return self._is_small(node) and node not in self._shared and node is not FIRST_TERM

    def _scratch(self, node: Node, number: int) -> int:
        """The array of a value that the step with this number makes."""
        if node not in self._arrays:
            size = node.reals * self._real_bytes
            if not self._free[size]:
                self._free[size].append(self._first_scratch + len(self.scratch_bytes))
                self.scratch_bytes.append(size)
            self._arrays[node] = array = self._free[size].pop()
            self._released[self._last_reader.get(node, number)].append(array)
        return self._arrays[node]

    def _steps_of(self, group: list[Task], number: int) -> list[FusedRun | LargeProduct | Command]:
        node, operands, loops = task = group[0]
        if isinstance(node, Call):
            return [self._command(node, number)]
        if self._fuses(task):
            return [self._fused(group, number)]
        self._scratch(node, number)
        if loops:
            return [self._alone(loop) for loop in loops]
        found = (
            Operand(self._arrays[x.node], x.offset, x.strides[::-1])
            for x in (node.value, *operands)
        )
        (rows, depth), cols = operands[0].shape, node.shape[1]
        return [LargeProduct(tuple(found), rows, cols, depth, node.kind == "complex")]

    def _command(self, node: Call, number: int) -> Command:
        arrays = {x.name: self._scratch(x, number) for x in self._outcomes[node]}
        return Command(
            node,
            [self._arrays[x.node] for x in node.operands],
            [(x.shape[0], prod(x.shape[1:])) for x in node.operands],
            [arrays.get(name, _NONE) for name in node.operation.array_names],
            self._factors.get(node, _NONE),
            node.order,
            node.takes_singular,
        )

    def _alone(self, loop: EntryLoop) -> FusedRun:
        pieces = -(-prod(loop.result.shape) // _PIECE)
        return FusedRun([self._instruction(loop, {})], 0, 0, pieces, _PIECE)

    def _fused(self, group: list[Task], number: int) -> FusedRun:
        offsets, reals = self._place(group)
        present = {task.node for task in group}
        instructions: list[Instruction] = []
        for node, _, loops in group:
            for loop in loops:
                for x in dict.fromkeys(x.node for x in loop.operands):
                    if x in offsets and x not in present:
                        present.add(x)
                        views = Operand(_NONE, offsets[x]), Operand(self._arrays[x])
                        instructions.append(Instruction("load", views, (x.reals,), x.reals))
                instructions.append(self._instruction(loop, offsets))
            stores = list(self._stores.get(node, ()))
            if self._last_reader.get(node, number) > number:
                stores.append(Store(self._scratch(node, number), UNCHECKED, "real"))
            held = Operand(_NONE, offsets[node], skipped=count_reals((), node.kind))
            extents, entries = (self._piece(node) * held.skipped,), prod(node.shape)
            instructions += (
                Instruction("store", (Operand(array), held), extents, entries, 0, 1, order, kind)
                for array, order, kind in stores
            )
        if not self._is_small(first := group[0].node):
            piece = self._piece(first)
            return FusedRun(instructions, 0, reals, -(-prod(first.shape) // piece), piece)
        # An odd pitch puts the same entry of neighbouring items in different banks.
        pitch = reals | 1
        items = min(_TILE_BYTES // (pitch * self._real_bytes), self._stage.count // _TILES)
        shift = max(1, min(items, _MOST_ITEMS)).bit_length() - 1
        return FusedRun(instructions, shift, pitch, 1, _SMALL_BYTES)

    def _instruction(self, loop: EntryLoop, offsets: dict[Node, int]) -> Instruction:
        values, shape = (loop.result, *loop.operands), loop.result.shape
        axes = merged([Axis(n, tuple(x.strides[k] for x in values)) for k, n in enumerate(shape)])
        views = []
        for k, x in enumerate(values):
            view = Operand(_NONE, x.offset, tuple(axis.strides[k] for axis in axes[::-1]))
            if 0 < k <= len(loop.term_strides):
                view = view._replace(term_stride=loop.term_strides[k - 1])
            if x.node in offsets:
                parts = count_reals((), x.node.kind)
                view = view._replace(offset=offsets[x.node] + x.offset, skipped=parts)
            elif x.node is not FIRST_TERM:
                view = view._replace(array=self._arrays[x.node])
            views.append(view)
        extents = tuple(axis.extent for axis in axes[::-1])
        return Instruction(
            loop.function, tuple(views), extents, prod(shape), loop.terms, loop.spread
        )


def _is_in_step(x: Value) -> bool:
    """Whether entry k of the view is entry k of its node, or a part of that."""
    parts = count_reals((), x.node.kind)
    axes = merged([Axis(n, (stride,)) for n, stride in zip(x.shape, x.strides, strict=True)])
    return axes == [Axis(prod(x.node.shape), (parts,))]
