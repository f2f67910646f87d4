"""The steps of a stage as *tasks* for a GPU, where each entry of a result is one thread's work."""

from collections.abc import Collection
from typing import NamedTuple

from lacli.arrays import Shape
from lacli.formulas import views
from lacli.formulas.graph import MOST_ENTRIES, Assembly, Call, Fold, Map, Node, Product, Value
from lacli.formulas.loops import Axis, kernel_name, maps_of, merged

#: A thread folds at most so many terms. Longer folds go in rounds, which also bounds their error.
_MOST_TERMS = 32
#: A view of this is no place in memory. Its offsets number the first terms of a partial fold.
FIRST_TERM = Node((), "real", ())


class EntryLoop(NamedTuple):
    """Computes each entry of a result from views that have its shape."""

    #: A `kernel_name`.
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


def tasks_of(node: Node, large_products: Collection[Node], indexed: Collection[Node]) -> list[Task]:
    """The items of the `indexed` sources are found through an index."""
    match node:
        case Map():
            return [_task(_map(node.function, node.value, *node.operands))]
        case Assembly():
            return [Task(node, node.operands, tuple(_map(*each) for each in maps_of(node)))]
        case Fold():
            copies, (x,) = _in_reach(node)
            return copies + _fold(node, x)
        case Product() if node in large_products:
            # Its kernel takes factors of one kind, and steps evenly from one item to the next.
            copies, factors = _in_reach(node, indexed, as_complex=node.kind == "complex")
            return [*copies, Task(node, factors)]
        case Product():
            copies, (a, b) = _in_reach(node)
            return [*copies, _small_product(node, a, b)]
        case Call():
            return [Task(node, node.operands)]
    return []


def copy_of(x: Value, *, as_complex: bool = False) -> Task:
    copy = Node(x.shape, "complex" if as_complex else x.kind, ())
    return _task(_map("copy", copy.value, x))


def _in_reach(
    node: Node, indexed: Collection[Node] = (), *, as_complex: bool = False
) -> tuple[list[Task], tuple[Value, ...]]:
    """The operands as a kernel can walk along them, and the copies that this takes."""
    copies, operands = [], []
    for x in node.operands:
        # The step between terms has 32 bits and a sign.
        is_far = any(abs(stride) > MOST_ENTRIES for stride in x.strides)
        if is_far or x.node in indexed or (as_complex and x.kind != "complex"):
            copies.append(copy_of(x, as_complex=as_complex))
            x = copies[-1].node.value
        operands.append(x)
    return copies, tuple(operands)


def _task(loop: EntryLoop) -> Task:
    operands = tuple(x for x in loop.operands if x.node is not FIRST_TERM)
    return Task(loop.result.node, operands, (loop,))


def _map(function: str, result: Value, *operands: Value) -> EntryLoop:
    return EntryLoop(kernel_name(function, result, *operands), result, operands)


def _fold(node: Fold, x: Value) -> list[Task]:
    """One axis after another, from the last."""
    kept = len(node.shape)
    own = zip(x.shape[kept:], x.strides[kept:], strict=True)
    folded = merged([Axis(extent, (stride,)) for extent, stride in own]) or [Axis(1, (0,))]
    x = x._replace(
        shape=(*x.shape[:kept], *(axis.extent for axis in folded)),
        strides=(*x.strides[:kept], *(axis.strides[0] for axis in folded)),
    )
    tasks: list[Task] = []
    while x.node is not node:
        terms, stride = x.shape[-1], x.strides[-1]
        if terms <= _MOST_TERMS or node.function == "prod":
            result = node if len(x.shape) == kept + 1 else Node(x.shape[:-1], node.kind, ())
            tasks += _in_runs(node.function, x, result)
            x = result.value
            continue
        spread, last = -(-terms // _MOST_TERMS), len(x.shape) - 1
        starts = x._replace(shape=(*x.shape[:-1], spread))
        first = Value(FIRST_TERM, 0, starts.shape, (0,) * last + (1,), "real")
        # Neighbouring threads take the axis that runs along memory.
        order = sorted(range(last + 1), key=lambda axis: -abs(starts.strides[axis]))
        starts, first = views.permuted(starts, order), views.permuted(first, order)
        partial = Node(starts.shape, node.kind, ()).value
        name = kernel_name(node.function, partial, x)
        loop = EntryLoop(name, partial, (starts, first), terms, (stride * spread,), spread)
        tasks.append(_task(loop))
        x = views.permuted(partial, [order.index(axis) for axis in range(last + 1)])
    return tasks


def _in_runs(function: str, x: Value, result: Node) -> list[Task]:
    """Folds the last axis, neighbours first. Only a product comes here with many terms: those that
    are far apart may underflow together, although large ones stand between them."""
    terms, stride = x.shape[-1], x.strides[-1]
    if terms <= _MOST_TERMS:
        starts = x._replace(shape=x.shape[:-1], strides=x.strides[:-1])
        name = kernel_name(function, result.value, x)
        return [_task(EntryLoop(name, result.value, (starts,), terms, (stride,)))]
    runs, left = divmod(terms, _MOST_TERMS)
    partial = Node((*result.shape, runs), result.kind, ())
    strides = (*x.strides[:-1], stride * _MOST_TERMS, stride)
    cut = x._replace(shape=(*partial.shape, _MOST_TERMS), strides=strides)
    tasks = _in_runs(function, cut, partial)
    if not left:
        return tasks + _in_runs(function, partial.value, result)
    rest = x._replace(offset=x.offset + (terms - left) * stride, shape=(*result.shape, left))
    head, tail = (Node(result.shape, result.kind, ()) for _ in range(2))
    tasks += _in_runs(function, partial.value, head) + _in_runs(function, rest, tail)
    return [*tasks, _task(_map("multiply", result.value, head.value, tail.value))]


def _small_product(node: Product, a: Value, b: Value) -> Task:
    rows = a._replace(shape=node.shape, strides=(a.strides[0], 0))
    columns = b._replace(shape=node.shape, strides=(0, b.strides[1]))
    factors, strides = (rows, columns), (a.strides[1], b.strides[0])
    if a.kind == "complex" != b.kind:  # Only the first factor may be real.
        factors, strides = (columns, rows), strides[::-1]
    name = kernel_name("product", node.value, *factors)
    return _task(EntryLoop(name, node.value, factors, a.shape[1], strides))
