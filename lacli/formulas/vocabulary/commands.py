"""Every command as a function, made from its declaration, and the shorthands for some."""

from functools import partial
from inspect import Parameter
from typing import Any

from lacli.arrays import Item
from lacli.errors import InputError
from lacli.formulas.graph import Call, Graph, Kind, Value
from lacli.formulas.mistakes import Mistake, ShapeMistake, described, no_option
from lacli.formulas.things import (
    Arrays,
    Thing,
    as_complex,
    is_number,
    value_of,
    whole,
    whole_number,
)
from lacli.formulas.vocabulary.entrywise import apply
from lacli.formulas.vocabulary.table import FUNCTIONS, function
from lacli.operations import OPERATIONS, Operation, bind
from lacli.wording import with_keywords

_KINDS: dict[str, Kind] = {"i": "index", "f": "real", "c": "complex"}
#: The texts that options take.
CHOICES = {
    choice
    for kind in OPERATIONS.values()
    for own in kind.declared_options().values()
    for choice in own.takes
} - {"bool", "int", "float", "complex", "NoneType"}


def call(name: str, graph: Graph, /, *positional: Thing, **named: Thing) -> Arrays:
    only = named.pop("only", None)
    inputs, options = _sorted_arguments(OPERATIONS[name], positional, named)
    operands = [value_of(graph, x) for x in inputs]
    is_complex = any(x.kind == "complex" for x in operands)
    is_complex |= any(isinstance(x, complex) for x in options.values())
    return _add_call(graph, _operation(name, options), operands, is_complex, only)


def array(name: str, array: str, graph: Graph, /, *positional: Thing, **named: Thing) -> Value:
    return call(name, graph, *positional, **named).get(graph, array)


FUNCTIONS.update({name.replace("-", "_"): partial(call, name) for name in OPERATIONS})
FUNCTIONS.update(
    eigvalsh=partial(array, "eigh", "eigenvalues"),
    eigvals=partial(array, "eig", "eigenvalues"),
    svdvals=partial(array, "svd", "s"),
)


def singular_values(graph: Graph, a: Value) -> Value:
    return array("svd", "s", graph, a)


def inverse(graph: Graph, a: Value) -> Value:
    """However ill conditioned the matrix is."""
    return array("inv", "inverse", graph, a, min_rcond=0)


@function
def slogdet(graph: Graph, a: Thing) -> Arrays:
    a = value_of(graph, a)
    return _add_call(graph, _operation("logdet", {}), [a], a.kind == "complex", takes_singular=True)


@function
def det(graph: Graph, a: Thing) -> Thing:
    both = slogdet(graph, a)
    size = apply("exp", graph, both.get(graph, "logabsdet"))
    return apply("multiply", graph, both.get(graph, "sign"), size)


def _operation(name: str, options: dict[str, Any]) -> Operation:
    try:
        return OPERATIONS[name](**options)
    except InputError as error:
        raise Mistake(with_keywords(str(error))) from None


def _sorted_arguments(
    kind: type[Operation], positional: tuple[Thing, ...], named: dict[str, Thing]
) -> tuple[list[Thing], dict[str, Any]]:
    """The inputs and the options, as the Python function takes them."""
    name, declared = kind.name.replace("-", "_"), kind.declared_options()
    names = [each.name.lower() for each in kind.arguments]
    required = [key for key, own in declared.items() if own.default is Parameter.empty]
    for key in named:
        if key not in (*declared, *names):
            raise no_option(name, key, declared)
    given = dict(zip(names, positional, strict=False))
    twice = given.keys() & named.keys()
    given |= named
    if len(positional) > len(names) or twice or not given.keys() >= {*names, *required}:
        usage = ", ".join([*(key.upper() for key in names), *(f"{key}=..." for key in required)])
        others = [key for key in declared if key not in required]
        by_name = f", and by name {', '.join(others)}" if others else ""
        raise Mistake(f"{name} is called as {name}({usage}){by_name}")
    for key, own in declared.items():
        if own.option.role == "input":
            given.setdefault(key, None)
        else:
            given[key] = _option(key, own.takes, given[key]) if key in given else own.default
    return kind.sort_arguments(given)


def _option(name: str, takes: tuple[str, ...], x: Thing) -> Any:
    if not (x is None or is_number(x) or isinstance(x, str)):
        hint = "; multiply instead, as in expm(t * A)" if "complex" in takes else ""
        raise Mistake(f"the option {name} is the same for all items, so it takes no array{hint}")
    if "bool" in takes and not isinstance(x, bool):
        raise Mistake(f"{name} is True or False, not {x!r}")
    if x is None and "NoneType" not in takes:
        raise Mistake(f"{name} cannot be None; leave it out for its default")
    return whole_number(x, name) if "int" in takes and x is not None else x


def _add_call(
    graph: Graph,
    operation: Operation,
    operands: list[Value],
    is_complex: bool,
    only: Thing = None,
    takes_singular: bool = False,
) -> Arrays:
    shapes = [x.shape for x in operands]
    operation = operation.resolved(shapes)
    for (name, axes), shape in zip(operation.inputs.items(), shapes, strict=True):
        if len(shape) != axes:
            raise ShapeMistake(
                f"the {name.strip('-')} of {operation.name} is a "
                f"{'matrix' if axes == 2 else 'vector'}, and this is {described(shape)}"
            )
    try:
        outputs = operation.outputs(*shapes)
        items = [Item(shape, graph.dtype("complex" if is_complex else "real")) for shape in shapes]
        problem = bind(operation, items, list(outputs))
    except InputError as error:
        cause = str(error).partition("; if B is a stack")[0].partition("; the last two axes")[0]
        given = " and ".join(map(described, shapes))
        raise ShapeMistake(f"{with_keywords(cause)} ({operation.name} of {given})") from None
    if problem.dtype.kind == "c":
        operands = [as_complex(graph, x) for x in operands]
    operands = [whole(graph, x) for x in operands]
    kind = _KINDS[problem.dtype.kind]
    node = graph.add(Call((), kind, tuple(operands), operation, takes_singular))
    offered = {name: (x.shape, _KINDS[x.dtype.kind]) for name, x in problem.arrays.items()}
    asked = only.split(",") if isinstance(only, str) else only
    if only is None:
        asked = [name for name in outputs if outputs[name].default]
    elif not (isinstance(asked, list) and asked and all(x in list(offered) for x in asked)):
        raise Mistake(f"`only` takes names among {', '.join(offered)}")
    return Arrays(node, offered, tuple(name for name in offered if name in asked))
