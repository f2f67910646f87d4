"""Sums, norms and products within an item, and reductions over the batch."""

from functools import partial
from math import inf, prod
from typing import Any

from lacli.arrays import Shape
from lacli.formulas import views
from lacli.formulas.graph import Fold, Graph, Kind, Product, Reduction, Value
from lacli.formulas.mistakes import Mistake, ShapeMistake, described
from lacli.formulas.things import Thing, axes_of, common_kind, dense, value_of, whole, whole_number
from lacli.formulas.vocabulary import commands
from lacli.formulas.vocabulary.entrywise import apply, power
from lacli.formulas.vocabulary.table import FUNCTIONS, function

_NO_ORDER = "complex numbers have no order; take .real, .imag or abs(...) first"


def fold(name: Any, graph: Graph, x: Value, axes: Shape) -> Value:
    kind: Kind = "complex" if x.kind == "complex" and name != "norm" else "real"
    if name in ("min", "max"):
        kind = x.kind
        if kind == "complex":
            raise Mistake(_NO_ORDER)
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    arranged = views.permuted(x, [*kept, *sorted(axes)])
    shape, length = arranged.shape[: len(kept)], prod(arranged.shape[len(kept) :])
    if len(axes) > 2:  # The kernels fold two axes.
        arranged = views.reshaped(dense(graph, arranged), (*shape, length))
    return graph.add(Fold(shape, kind, (arranged,), name)).value


def _keeping(result: Value, x: Value, axes: Shape, keepdims: Thing) -> Value:
    if not isinstance(keepdims, int):
        raise Mistake("keepdims is True or False")
    indices = [None if axis in axes else slice(None) for axis in range(len(x.shape))]
    return views.indexed(result, indices) if keepdims else result


def _over(
    name: str, graph: Graph, x: Thing, axis: Thing = None, *, keepdims: Thing = False
) -> Value:
    x = value_of(graph, x)
    axes = axes_of(axis, len(x.shape), described(x.shape))
    result = fold("sum" if name == "mean" else name, graph, x, axes)
    if name == "mean":
        result = apply("divide", graph, result, prod(x.shape[axis] for axis in axes))
    return _keeping(result, x, axes, keepdims)


def _extreme(
    name: str, graph: Graph, x: Thing, *more: Thing, axis: Thing = None, keepdims: Thing = False
) -> Value:
    if more:  # max(w, 0) is an axis to NumPy, and a bound to MATLAB.
        raise Mistake(
            f"{name} takes one array; write {name}imum(a, b) to compare two, "
            f"or {name}(a, axis=0) to go along an axis"
        )
    return _over(name, graph, x, axis, keepdims=keepdims)


FUNCTIONS.update({name: partial(_over, name) for name in ("sum", "prod", "mean")})
FUNCTIONS.update({name: partial(_extreme, name) for name in ("min", "max")})


@function
def norm(
    graph: Graph, x: Thing, ord: Thing = None, axis: Thing = None, keepdims: Thing = False
) -> Value:
    x = views.as_numbers(value_of(graph, x))
    axes = axes_of(axis, len(x.shape), described(x.shape))
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        result = fold("norm", graph, x, axes)
    elif len(axes) == 1 and isinstance(ord, int | float):
        result = _vector_norm(graph, x, ord, axes)
    elif len(axes) == 2 and ord in (1, -1, inf, -inf):
        result = _largest_sum(graph, x, ord, axes)
    elif len(axes) == 2 and ord in (2, -2, "nuc"):
        result = _of_singular_values(graph, _matrix(graph, x, f"norm with ord={ord!r}"), ord)
    else:
        raise Mistake(
            'ord is a number for a vector, and 1, 2, inf, one of their negatives, "fro" or "nuc" '
            f"for a matrix; this is {described(x.shape)}"
        )
    return _keeping(result, x, axes, keepdims)


def _vector_norm(graph: Graph, x: Value, p: float, axes: Shape) -> Value:
    if p == 0:
        return fold("sum", graph, apply("not_equal", graph, x, 0), axes)
    sizes = apply("absolute", graph, x)
    if abs(p) == inf:
        return fold("max" if p > 0 else "min", graph, sizes, axes)
    root: Value = power(graph, fold("sum", graph, power(graph, sizes, p), axes), 1 / p)
    return root


def _largest_sum(graph: Graph, x: Value, p: float, axes: Shape) -> Value:
    """Of the moduli in a column, or in a row. The smallest for a negative p."""
    summed, compared = axes if abs(p) == 1 else axes[::-1]
    sums = fold("sum", graph, apply("absolute", graph, x), (summed,))
    return fold("max" if p > 0 else "min", graph, sums, (compared - (compared > summed),))


def _of_singular_values(graph: Graph, a: Value, p: Any) -> Value:
    s = commands.singular_values(graph, a)
    return fold("sum", graph, s, (0,)) if p == "nuc" else views.indexed(s, [-(p < 0)])


@function
def cond(graph: Graph, a: Thing, p: Thing = None) -> Thing:
    a = _matrix(graph, a, "cond")
    if p in (None, 2, -2):
        ends = [_of_singular_values(graph, a, end) for end in ((-2, 2) if p == -2 else (2, -2))]
        return apply("divide", graph, *ends)
    return apply("multiply", graph, norm(graph, a, p), norm(graph, commands.inverse(graph, a), p))


@function
def trace(graph: Graph, a: Thing, offset: Thing = 0) -> Value:
    entries = views.diagonal(_matrix(graph, a, "trace"), whole_number(offset, "offset"))
    return fold("sum", graph, entries, (0,))


def _matrix(graph: Graph, a: Thing, name: str) -> Value:
    value = value_of(graph, a)
    if len(value.shape) != 2:
        raise ShapeMistake(f"{name} takes a matrix, and this is {described(value.shape)}")
    return value


def product(graph: Graph, x: Thing, y: Thing) -> Thing:
    """The operator @."""
    a, b = value_of(graph, x), value_of(graph, y)
    ranks = len(a.shape), len(b.shape)
    operands = f"{described(a.shape)} @ {described(b.shape)}"
    if not {*ranks} <= {1, 2}:
        hint = "* multiplies by a scalar" if 0 in ranks else "the batch axes need no index"
        raise ShapeMistake(f"@ takes matrices and vectors, and this is {operands}; {hint}")
    if a.shape[-1] != b.shape[0]:
        turned = "; is a .T missing?" if {*a.shape} & {*b.shape} else ""
        raise ShapeMistake(
            f"{operands} does not fit: the inner lengths are {a.shape[-1]} and {b.shape[0]}{turned}"
        )
    left = a if ranks[0] == 2 else views.indexed(a, [None])
    right = b if ranks[1] == 2 else views.indexed(b, [..., None])
    kind = common_kind([views.as_numbers(a), views.as_numbers(b)])
    c = graph.add(Product((left.shape[0], right.shape[1]), kind, (left, right))).value
    c = views.reshaped(c, a.shape[:-1] + b.shape[1:])
    return apply("greater", graph, c, 0) if a.kind == b.kind == "truth" else c


def _over_batch(name: Any, graph: Graph, x: Thing, axis: Thing = None) -> Value:
    x = value_of(graph, x)
    batch = x.node.batch if x.node.level == "reduced" else graph.batch
    axes = tuple(sorted(axes_of(axis, len(batch), f"the batch {batch}")))
    if x.kind == "complex" and name in ("min", "max"):
        raise Mistake(_NO_ORDER)
    x = whole(graph, views.as_numbers(x))
    return graph.add(Reduction(x.shape, x.kind, (x,), name, axes)).value


FUNCTIONS.update({f"batch_{n}": partial(_over_batch, n) for n in ("sum", "mean", "min", "max")})
