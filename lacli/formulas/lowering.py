"""The steps of a stage as *tasks* for a GPU, where each entry of a result is one thread's work."""

from collections.abc import Collection
from math import prod
from typing import NamedTuple

from lacli.arrays import Shape
from lacli.formulas import views
from lacli.formulas.graph import Assembly, Call, Fold, Map, Node, Product, Value
from lacli.formulas.loops import Axis, merged

#: A thread folds at most so many terms. Longer folds go in rounds, which also bounds their error.
_MOST_TERMS = 32
#: A view of this is no place in memory. Its offsets number the first terms of a partial fold.
FIRST_TERM = Node((), "real", ())


class EntryLoop(NamedTuple):
    """Computes each entry of a result from views that have its shape."""

    #: With the kinds of its operands, as in "multiply cr".
    function: str
    result: Value
    operands: tuple[Value, ...]
    #: Of a fold or a product: the number of terms, and the step between them in each operand.
    terms: int = 0
    term_strides: Shape = ()
    #: Entry j of a partial fold takes the terms j, j + spread, and so on.
    spread: int = 1


class Task(NamedTuple):
    """Makes one value. A command, and a product that has a kernel of its own, have no loops."""

    node: Node
    operands: tuple[Value, ...]
    loops: tuple[EntryLoop, ...] = ()


def tasks_of(node: Node, large_products: Collection[Node]) -> list[Task]:
    match node:
        case Map():
            return [_task(_map(node.function, node.value, *node.operands))]
        case Assembly():
            return [_assembly(node)]
        case Fold():
            return _fold(node)
        case Product():
            return _large_product(node) if node in large_products else [_small_product(node)]
        case Call():
            return [Task(node, node.operands)]
    return []


def copy_of(x: Value, *, as_complex: bool = False) -> Task:
    copy = Node(x.shape, "complex" if as_complex else x.kind, ())
    return _task(_map("copy", copy.value, x))


def _task(loop: EntryLoop) -> Task:
    operands = tuple(x for x in loop.operands if x.node is not FIRST_TERM)
    return Task(loop.result.node, operands, (loop,))


def _named(function: str, *operands: Value) -> str:
    return f"{function} {''.join('c' if x.kind == 'complex' else 'r' for x in operands)}"


def _map(function: str, result: Value, *operands: Value) -> EntryLoop:
    if function == "copy" and result.kind == "complex" != operands[0].kind:
        function = "complex"
    return EntryLoop(_named(function, *operands), result, operands)


def _assembly(node: Assembly) -> Task:
    loops = []
    if sum(prod(x.shape) for x in node.operands) < prod(node.shape):
        numbers = Value(node, 0, (node.reals,), (1,), "real")
        loops.append(_map("zero", numbers, numbers))
    for x, (offset, strides) in zip(node.operands, node.places, strict=True):
        loops.append(_map("copy", Value(node, offset, x.shape, strides, node.kind), x))
    return Task(node, node.operands, tuple(loops))


def _fold(node: Fold) -> list[Task]:
    """One axis after another, from the last."""
    (x,), kept = node.operands, len(node.shape)
    own = zip(x.shape[kept:], x.strides[kept:], strict=True)
    folded = merged([Axis(extent, (stride,)) for extent, stride in own]) or [Axis(1, (0,))]
    x = x._replace(
        shape=(*x.shape[:kept], *(axis.extent for axis in folded)),
        strides=(*x.strides[:kept], *(axis.strides[0] for axis in folded)),
    )
    tasks: list[Task] = []
    while x.node is not node:
        terms, stride, name = x.shape[-1], x.strides[-1], _named(node.function, x)
        if terms <= _MOST_TERMS:
            starts = x._replace(shape=x.shape[:-1], strides=x.strides[:-1])
            x = (node if len(starts.shape) == kept else Node(starts.shape, node.kind, ())).value
            tasks.append(_task(EntryLoop(name, x, (starts,), terms, (stride,))))
            continue
        spread, last = -(-terms // _MOST_TERMS), len(x.shape) - 1
        starts = x._replace(shape=(*x.shape[:-1], spread))
        first = Value(FIRST_TERM, 0, starts.shape, (0,) * last + (1,), "real")
        # Neighbouring threads take the axis that runs along memory.
        order = sorted(range(last + 1), key=lambda axis: -abs(starts.strides[axis]))
        starts, first = views.permuted(starts, order), views.permuted(first, order)
        partial = Node(starts.shape, node.kind, ()).value
        loop = EntryLoop(name, partial, (starts, first), terms, (stride * spread,), spread)
        tasks.append(_task(loop))
        x = views.permuted(partial, [order.index(axis) for axis in range(last + 1)])
    return tasks


def _small_product(node: Product) -> Task:
    a, b = node.operands
    rows = a._replace(shape=node.shape, strides=(a.strides[0], 0))
    columns = b._replace(shape=node.shape, strides=(0, b.strides[1]))
    factors, strides = (rows, columns), (a.strides[1], b.strides[0])
    if a.kind == "complex" != b.kind:  # Only the first factor may be real.
        factors, strides = (columns, rows), strides[::-1]
    return _task(EntryLoop(_named("product", *factors), node.value, factors, a.shape[1], strides))


def _large_product(node: Product) -> list[Task]:
    tasks, factors = [], []
    for x in node.operands:
        if node.kind == "complex" != x.kind:
            tasks.append(copy_of(x, as_complex=True))
            x = tasks[-1].node.value
        factors.append(x)
    return [*tasks, Task(node, tuple(factors))]
