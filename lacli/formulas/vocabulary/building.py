"""Functions that make arrays, or put them together from others."""

from math import prod

from lacli.arrays import Shape
from lacli.formulas import views
from lacli.formulas.graph import Assembly, Graph, Value, check_size, dense_strides
from lacli.formulas.mistakes import Mistake, ShapeMistake, described
from lacli.formulas.things import Thing, assembled, axes_of, dense, value_of, whole_number
from lacli.formulas.vocabulary.entrywise import apply, where
from lacli.formulas.vocabulary.table import function


def _shape(given: Thing, least: int = 1) -> Shape:
    shape = tuple(whole_number(n, "a size") for n in (given if type(given) is list else [given]))
    if any(n < least or n == 0 for n in shape):
        raise Mistake(f"a size is at least 1, and these are {shape}")
    return shape


def _filled(name: str, number: int, graph: Graph, shape: Thing, more: tuple[Thing, ...]) -> Value:
    if more:
        raise Mistake(f"{name} takes a shape in its own parentheses, as in {name}((2, 3))")
    return views.broadcast(graph.constant(number), _shape(shape))


@function
def zeros(graph: Graph, shape: Thing, *more: Thing) -> Value:
    return _filled("zeros", 0, graph, shape, more)


@function
def ones(graph: Graph, shape: Thing, *more: Thing) -> Value:
    return _filled("ones", 1, graph, shape, more)


def _band(graph: Graph, shape: Shape, low: int, high: int) -> Value:
    """Ones on the diagonals from `low` to `high`. It is a view of one number for each diagonal."""
    check_size(shape)
    rows, columns = shape
    low, high = max(low, 1 - rows), min(high, columns - 1)
    if low > high:
        return zeros(graph, list(shape))
    band = ones(graph, high - low + 1)
    diagonals = assembled(graph, (rows + columns - 1,), [((low + rows - 1,), band)])
    return diagonals._replace(offset=rows - 1, shape=shape, strides=(-1, 1))


@function
def eye(graph: Graph, n: Thing, m: Thing = None, k: Thing = 0) -> Value:
    k = whole_number(k, "k")
    return _band(graph, _shape([n, n if m is None else m]), k, k)


def _triangle(name: str, graph: Graph, a: Thing, k: Thing) -> Value:
    a, k = value_of(graph, a), whole_number(k, "k")
    if not a.shape:
        raise ShapeMistake(f"{name} takes a matrix, and this is a scalar")
    shape = (a.shape * 2)[-2:]
    band = _band(graph, shape, *((-shape[0], k) if name == "tril" else (k, shape[1])))
    return where(graph, band, a, False if a.kind == "truth" else 0)


@function
def tril(graph: Graph, a: Thing, k: Thing = 0) -> Value:
    return _triangle("tril", graph, a, k)


@function
def triu(graph: Graph, a: Thing, k: Thing = 0) -> Value:
    return _triangle("triu", graph, a, k)


@function
def diag(graph: Graph, v: Thing, k: Thing = 0) -> Value:
    v, k = value_of(graph, v), whole_number(k, "k")
    if len(v.shape) == 2:
        return views.diagonal(v, k)
    if len(v.shape) != 1:
        raise ShapeMistake(f"diag takes a vector or a matrix, and this is {described(v.shape)}")
    shape = (v.shape[0] + abs(k),) * 2
    down, right = dense_strides(shape, v.kind)
    place = (k * right if k > 0 else -k * down, (down + right,))
    return graph.add(Assembly(shape, v.kind, (v,), (place,))).value


@function
def reshape(graph: Graph, x: Thing, shape: Thing, *more: Thing) -> Value:
    if more:
        raise Mistake("reshape takes a shape in its own parentheses, as in reshape(x, (2, 3))")
    x, asked = value_of(graph, x), _shape(shape, -1)
    size = prod(x.shape)
    found = tuple(size // abs(prod(asked)) if n == -1 else n for n in asked)
    if prod(found) != size or asked.count(-1) > 1:
        raise ShapeMistake(f"{described(x.shape)} has {size} entries, which do not fill {asked}")
    return views.reshaped(dense(graph, x), found)


@function
def outer(graph: Graph, a: Thing, b: Thing) -> Thing:
    return apply("multiply", graph, reshape(graph, a, [-1, 1]), reshape(graph, b, [1, -1]))


@function
def kron(graph: Graph, a: Thing, b: Thing) -> Value:
    a, b = value_of(graph, a), value_of(graph, b)
    if (rank := max(len(a.shape), len(b.shape))) > 2:
        raise ShapeMistake("kron takes matrices and vectors")
    a, b = _with_rank(a, rank), _with_rank(b, rank)
    left = views.indexed(a, [slice(None), None] * rank)
    right = views.indexed(b, [None, slice(None)] * rank)
    shape = tuple(m * n for m, n in zip(a.shape, b.shape, strict=True))
    return views.reshaped(apply("multiply", graph, left, right), shape)


@function
def cross(graph: Graph, a: Thing, b: Thing) -> Value:
    a, b = (views.as_numbers(value_of(graph, x)) for x in (a, b))
    if a.shape[-1:] != (3,) or b.shape[-1:] != (3,):
        raise ShapeMistake(
            f"cross takes vectors of 3, and these are {described(a.shape)} and {described(b.shape)}"
        )

    def term(i: int, j: int) -> Thing:
        factors = (views.indexed(x, [..., slice(k, k + 1)]) for x, k in ((a, i), (b, j)))
        return apply("multiply", graph, *factors)

    pairs = ((1, 2), (2, 0), (0, 1))
    return _joined(graph, [apply("subtract", graph, term(i, j), term(j, i)) for i, j in pairs], -1)


@function
def concatenate(graph: Graph, arrays: Thing, axis: Thing = 0) -> Value:
    if not isinstance(arrays, list) or not arrays:
        raise Mistake("concatenate takes a list, as in concatenate([a, b])")
    parts = [value_of(graph, x) for x in arrays]
    if axis is None:
        return _joined(graph, [reshape(graph, x, -1) for x in parts], 0)
    if not all(x.shape for x in parts):
        raise ShapeMistake("concatenate takes no scalars; write [s] for a vector of one")
    [axis] = axes_of(whole_number(axis, "axis"), len(parts[0].shape), described(parts[0].shape))
    return _joined(graph, parts, axis)


@function
def block(graph: Graph, arrays: Thing) -> Value:
    if not isinstance(arrays, list):
        return value_of(graph, arrays)
    nested = [isinstance(row, list) for row in arrays]
    rows = arrays if any(nested) else [arrays]
    if len(set(nested)) != 1 or not all(rows) or any(type(x) is list for r in rows for x in r):
        raise Mistake("block takes a list of rows, as in block([[A, B], [C, D]])")
    rows = [[value_of(graph, x) for x in row] for row in rows]
    rank = max(1 + any(nested), *(len(x.shape) for row in rows for x in row))
    joined = [_joined(graph, [_with_rank(x, rank) for x in row], -1) for row in rows]
    return _joined(graph, joined, -2) if any(nested) else joined[0]


def _with_rank(x: Value, rank: int) -> Value:
    return views.indexed(x, [None] * (rank - len(x.shape)))


def _joined(graph: Graph, parts: list[Value], axis: int) -> Value:
    first = parts[0].shape
    axis, length, placed = axis % len(first), 0, []

    def along(shape: Shape, extent: int) -> Shape:
        return (*shape[:axis], extent, *shape[axis + 1 :])

    for x in parts:
        if len(x.shape) != len(first) or along(x.shape, 0) != along(first, 0):
            raise ShapeMistake(
                f"{described(first)} and {described(x.shape)} cannot be joined along axis {axis}: "
                "their other axes differ; v[:, None] makes a column of a vector"
            )
        placed.append((along((0,) * len(first), length), x))
        length += x.shape[axis]
    return assembled(graph, along(first, length), placed)
