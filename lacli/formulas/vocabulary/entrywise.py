"""Operators and functions that work entry by entry."""

from functools import partial
from math import prod

import numpy as np

from lacli.formulas import views
from lacli.formulas.graph import Graph, Kind, Map, Value
from lacli.formulas.mistakes import Mistake
from lacli.formulas.things import Thing, as_complex, common_kind, is_number, value_of
from lacli.formulas.vocabulary.table import FUNCTIONS, function

_ANALYTIC = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "arccos", "sign")
_ORDERING = {"less", "less_equal", "greater", "greater_equal"}
_COMPARING = _ORDERING | {"equal", "not_equal"}
_LOGICAL = {"logical_and", "logical_or", "logical_not"}
_REAL_ONLY = _ORDERING | {"minimum", "maximum", "arctan2"}
#: What NumPy makes of these on truth values alone.
_ON_TRUTH = {
    "add": "logical_or",
    "maximum": "logical_or",
    "multiply": "logical_and",
    "minimum": "logical_and",
}
#: Up to this, a whole power is taken by multiplying.
_MULTIPLIED_POWER = 4


def apply(name: str, graph: Graph, *things: Thing) -> Thing:
    """NumPy's function of that name. Of numbers it gives a number."""
    plain = all(map(is_number, things))
    values = [] if plain else [value_of(graph, x) for x in things]
    kinds = [x.kind for x in values] or [_kind_of_number(x) for x in things]
    if name in _REAL_ONLY and "complex" in kinds:
        raise Mistake("complex numbers have no order; take .real, .imag or abs(...) first")
    if name in _LOGICAL and set(kinds) != {"truth"}:
        raise Mistake(
            "&, | and ~ take truth values, and bind more tightly than a comparison; "
            "write (a > 0) & (b > 0)"
        )
    if set(kinds) == {"truth"}:
        name = _ON_TRUTH.get(name, name)
    if plain:
        return _of_numbers(name, things)

    kind = common_kind([views.as_numbers(x) for x in values])
    if name == "multiply" and values[1].kind == "complex":
        values = values[::-1] if values[0].kind != "complex" else values
    if kind == "complex":
        # A real factor or divisor stays real.
        last = 1 if name in ("multiply", "divide") else len(values)
        values[:last] = [as_complex(graph, x) for x in values[:last]]
    truth = name in _COMPARING or name in _LOGICAL
    return _map(graph, name, "truth" if truth else "real" if name == "absolute" else kind, values)


def _map(graph: Graph, name: str, kind: Kind, values: list[Value]) -> Value:
    shape = views.common_shape(values)
    return graph.add(Map(shape, kind, tuple(views.broadcast(x, shape) for x in values), name)).value


def _kind_of_number(x: complex) -> Kind:
    return "truth" if isinstance(x, bool) else "complex" if isinstance(x, complex) else "real"


def _of_numbers(name: str, numbers: tuple[complex, ...]) -> complex:
    """In double precision. Whole numbers stay whole where they do in Python."""
    with np.errstate(all="ignore"):
        result: complex = getattr(np, name)(*(x + 0.0 for x in numbers)).item()
    stays_whole = name not in (*_ANALYTIC, "divide", "arctan2") and isinstance(result, float)
    if stays_whole and all(isinstance(x, int) for x in numbers) and abs(result) < 2**53:
        return int(result.real) if result.real.is_integer() else result
    return result


def power(graph: Graph, x: Thing, p: Thing) -> Thing:
    if not is_number(x) and isinstance(p, int | float):
        x = views.as_numbers(value_of(graph, x))
        if p == 0.5:
            return apply("sqrt", graph, x)
        if p == -1:
            return apply("divide", graph, 1, x)
        if p in range(1, _MULTIPLIED_POWER + 1):
            half = int(p) // 2
            factors = (half, int(p) - half)
            return apply("multiply", graph, *(power(graph, x, k) for k in factors)) if half else x
    return apply("power", graph, x, p)


def whole_division(name: str, graph: Graph, x: Thing, y: Thing) -> Thing:
    """// and %, which are for sizes and indices."""
    if not (isinstance(x, int | float) and isinstance(y, int | float)):
        raise Mistake(
            "// and % work on plain real numbers such as A.shape[0]; a comment begins with #"
        )
    return apply(name, graph, x, y)


def imag(graph: Graph, x: Thing) -> Thing:
    if is_number(x):
        return x.imag
    z = value_of(graph, x)
    if z.kind == "complex":
        return views.imaginary_part(z)
    # Not a constant: it is written for each item, as x would be.
    return where(graph, False, views.as_numbers(z), 0)


def real(graph: Graph, x: Thing) -> Thing:
    return x.real if is_number(x) else views.real_part(value_of(graph, x))


def _unary(name: str, graph: Graph, x: Thing) -> Thing:
    return apply(name, graph, x)


def _binary(name: str, graph: Graph, x: Thing, y: Thing) -> Thing:
    return apply(name, graph, x, y)


FUNCTIONS.update({name: partial(_unary, name) for name in _ANALYTIC})
FUNCTIONS.update({name: partial(_binary, name) for name in ("minimum", "maximum", "arctan2")})


@function
def abs_(graph: Graph, x: Thing) -> Thing:
    return x if isinstance(x, Value) and x.kind == "truth" else apply("absolute", graph, x)


@function
def conj(graph: Graph, x: Thing) -> Thing:
    if is_number(x):
        return x.conjugate()
    z = value_of(graph, x)
    return apply("conjugate", graph, z) if z.kind == "complex" else z


@function
def angle(graph: Graph, z: Thing) -> Thing:
    return apply("arctan2", graph, imag(graph, z), real(graph, z))


@function
def clip(graph: Graph, x: Thing, min: Thing = None, max: Thing = None) -> Thing:
    x = x if min is None else apply("maximum", graph, x, min)
    return x if max is None else apply("minimum", graph, x, max)


@function
def where(graph: Graph, condition: Thing, x: Thing, y: Thing) -> Value:
    holds, *choices = (value_of(graph, each) for each in (condition, x, y))
    if holds.kind == "complex":
        holds = apply("not_equal", graph, holds, 0)
    if (kind := common_kind(choices)) == "complex":
        choices = [as_complex(graph, choice) for choice in choices]
    return _map(graph, "where", kind, [holds, *choices])


def enlarges_cheaply(node: Map) -> bool:
    """Whether it is quicker to compute this again than to fetch it, as for `E * eye(8)`."""
    batched = [x for x in node.operands if x.node.level != "once"]
    cheap = node.function in ("add", "subtract", "multiply", "copy", "where")
    return cheap and sum(min(x.node.reals, prod(x.shape) * 2) for x in batched) < node.reals
