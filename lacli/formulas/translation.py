"""Statements to steps: walks the syntax tree once, with loops unrolled, and checks all shapes."""

import ast
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from math import inf, pi
from typing import Any, NamedTuple

from lacli.formulas import habits, views
from lacli.formulas.graph import MOST_STEPS, Graph, Value
from lacli.formulas.mistakes import (
    Mistake,
    ShapeMistake,
    described,
    nearest,
    no_option,
    pointing_at,
    refuse_list_arithmetic,
    refuse_other_arrays,
)
from lacli.formulas.syntax import Script
from lacli.formulas.things import Arrays, Thing, in_range, is_number, leaves, value_of, whole_number
from lacli.formulas.vocabulary import FUNCTIONS, commands, entrywise, within

_CONSTANTS = {"pi": pi, "inf": inf}
_ATTRIBUTES = ("T", "H", "real", "imag", "shape")
#: A loop that adds no steps is bounded by this.
_MOST_EXPRESSIONS = 5 * MOST_STEPS
_EXPRESSIONS_OF_A_CALL = 4
_MOST_LIST_DEPTH = 4

_ENTRYWISE: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.Invert: "logical_not",
    ast.USub: "negative",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_OPERATORS: dict[type[ast.AST], Callable[..., Thing]] = {
    **{operator: partial(entrywise.apply, name) for operator, name in _ENTRYWISE.items()},
    ast.UAdd: lambda graph, x: x if is_number(x) else value_of(graph, x),
    ast.Pow: entrywise.power,
    ast.MatMult: within.product,
    ast.FloorDiv: partial(entrywise.whole_division, "floor_divide"),
    ast.Mod: partial(entrywise.whole_division, "remainder"),
}
_signature = cache(inspect.signature)


class Assignment(NamedTuple):
    """The latest to a name."""

    thing: Thing
    target: ast.expr
    #: Its place among the steps.
    order: int


class Translation:
    def __init__(self, script: Script, graph: Graph, inputs: dict[str, Thing], hint: str) -> None:
        """`hint` is added to a message about shapes."""
        self._script, self._graph, self._hint = script, graph, hint
        self._numbers = {statement: i for i, statement in enumerate(script.statements, 1)}
        self._names = _CONSTANTS | inputs
        self._inputs = list(inputs)
        self._expressions = 0
        self.assigned: dict[str, Assignment] = {}
        self._run(script.body)

    @contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        """Around work whose mistakes are to point at this part of the text."""
        try:
            yield
        except Mistake as mistake:
            raise self._error(mistake, node) from None

    def _error(self, mistake: Mistake, node: ast.expr | ast.stmt) -> Exception:
        error = pointing_at(str(mistake), self._script.text, node)
        if self._hint and isinstance(mistake, ShapeMistake):
            error.args = (f"{error}\n{self._hint}",)
        return error

    def _run(self, body: list[ast.stmt]) -> None:
        for statement in body:
            if isinstance(statement, ast.For):
                self._loop(statement)
                continue
            self._graph.statement = self._numbers[statement]
            if isinstance(statement, ast.AugAssign):
                with self.at(statement):
                    operands = self._thing(statement.target), self._thing(statement.value)
                    refuse_list_arithmetic(statement.op, *operands)
                    thing = _OPERATORS[type(statement.op)](self._graph, *operands)
                self._assign(statement.target, thing)
            elif isinstance(statement, ast.Assign):
                thing = self._thing(statement.value)
                for target in statement.targets:
                    self._assign(target, thing)

    def _loop(self, loop: ast.For) -> None:
        turns, name = self._turns(loop), ast.unparse(loop.target)
        for done, turn in enumerate(turns, 1):
            before = self._share_of_limits()
            self._names[name] = turn
            self._run(loop.body)
            # Turns may shrink, as in a triangle of loops, but not by so much.
            if done == 2 and (self._share_of_limits() - before) * (len(turns) - done) > 3:
                message = f"this loop takes the formula beyond {MOST_STEPS:,} steps once unrolled"
                raise self._error(Mistake(f"{message}; take fewer turns"), loop.iter)

    def _share_of_limits(self) -> float:
        return max(len(self._graph.statements) / MOST_STEPS, self._expressions / _MOST_EXPRESSIONS)

    def _turns(self, loop: ast.For) -> range:
        assert isinstance(loop.iter, ast.Call)
        with self.at(loop.iter):
            bounds = [whole_number(self._thing(x), "a bound of range") for x in loop.iter.args]
            if not 1 <= len(bounds) <= 3 or bounds[2:] == [0]:
                raise Mistake("range takes a count, or a start, a stop and a step other than 0")
            if range(*bounds)[MOST_STEPS:]:
                raise Mistake(f"a loop has at most {MOST_STEPS:,} turns, since it is unrolled")
        return range(*bounds)

    def _assign(self, target: ast.expr, thing: Thing) -> None:
        with self.at(target):
            if isinstance(target, ast.Name):
                if isinstance(thing, Arrays) and len(thing.default) == 1:
                    value_of(self._graph, thing)  # Its step belongs before the assignment.
                self._names[target.id] = thing
                self.assigned[target.id] = Assignment(thing, target, self._graph.next_order())
                return
            assert isinstance(target, ast.Tuple | ast.List)
            if isinstance(thing, Arrays):
                refuse_other_arrays(target, thing.default, thing.offered)
            parts = self._unpacked(thing, len(target.elts))
        for inner, part in zip(target.elts, parts, strict=True):
            self._assign(inner, part)

    def _unpacked(self, thing: Thing, count: int) -> list[Thing]:
        if isinstance(thing, Arrays) and len(thing.default) > 1:
            if len(thing.default) != count:
                raise Mistake(
                    f"{thing.call.operation.name} gives {len(thing.default)} arrays, "
                    f"{', '.join(thing.default)}, and here are {count} names; "
                    "a name that begins with _ is not written"
                )
            return [thing.get(self._graph, name) for name in thing.default]
        if isinstance(thing, list):
            if len(thing) != count:
                raise Mistake(f"here are {count} names for {len(thing)} values")
            return thing
        x = value_of(self._graph, thing)
        if x.shape[:1] != (count,):
            raise ShapeMistake(f"{described(x.shape)} does not unpack into {count} names")
        return [views.indexed(x, [i]) for i in range(count)]

    def _thing(self, node: ast.expr) -> Thing:
        try:
            self._spend(1)
            return self._evaluate(node)
        except Mistake as mistake:
            raise self._error(mistake, node) from None

    def _spend(self, expressions: int) -> None:
        self._expressions += expressions
        if self._expressions > _MOST_EXPRESSIONS:
            raise Mistake("the formula is too long once its loops are unrolled; take fewer turns")

    def _evaluate(self, node: ast.expr) -> Thing:
        graph = self._graph
        match node:
            case ast.Constant(value=int(number)):
                return in_range(number)
            case ast.Constant(value=value):
                return value
            case ast.Name(name):
                return self._named(name)
            case ast.BinOp(_, ast.Mod(), ast.Name(name)) if name not in self._names:
                raise Mistake(f"% takes a remainder, and {name} is not assigned; {habits.COMMENT}")
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                operands = self._thing(left), self._thing(right)
                refuse_list_arithmetic(operator, *operands)
                return _OPERATORS[type(operator)](graph, *operands)
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](graph, self._thing(operand))
            case ast.List(elements) | ast.Tuple(elements):
                return self._list([self._thing(element) for element in elements])
            case ast.Attribute(inner, name):
                self._refuse_module(node)
                return self._attribute(self._thing(inner), name)
            case ast.Subscript(inner, index):
                indices = index.elts if isinstance(index, ast.Tuple) else [index]
                return self._subscript(self._thing(inner), list(map(self._index, indices)))
            case ast.Call():
                return self._call(node)
        raise Mistake("a slice stands only in square brackets")

    def _named(self, name: str) -> Thing:
        if name in self._names:
            thing = self._names[name]
            if isinstance(thing, list):
                self._list(thing)  # Whoever takes it goes through all of it.
            return thing
        if name in FUNCTIONS:
            raise Mistake(f"{name} is a function; call it, as in {name}(A)")
        known, habit = ", ".join(self._inputs) or "none", habits.for_name(name)
        way_out = nearest(name, self._names) or f"; give it as an input: {name}=FILE or {name}=1.5"
        raise Mistake(
            f"{name} is not assigned before this, and is none of the inputs ({known})"
            + (f"{habit}, or{way_out[1:]}" if habit and len(name) == 1 else habit or way_out)
        )

    def _list(self, things: list[Thing]) -> list[Thing]:
        corners = [corner for corner, _ in islice(leaves(things), _MOST_EXPRESSIONS + 1)]
        self._spend(len(corners))
        if max(map(len, corners)) > _MOST_LIST_DEPTH:
            raise Mistake(f"lists nest at most {_MOST_LIST_DEPTH} deep")
        return things

    def _attribute(self, thing: Thing, name: str) -> Thing:
        graph, offered = self._graph, thing.offered if isinstance(thing, Arrays) else {}
        if name in offered:
            return thing.get(graph, name)
        if name not in _ATTRIBUTES:
            if name == "info":
                raise Mistake("there is no .info; a step that fails gives its code to the item")
            if name in FUNCTIONS and not offered:
                raise Mistake(f"a formula has functions, not methods; write {name}(A)")
            known = [*offered] or _ATTRIBUTES
            there = ", ".join(f".{each}" for each in known)
            way_out = habits.for_attribute(name) or nearest(name, known)
            raise Mistake(f"there is no .{name} here, only {there}{way_out}")
        if name in ("real", "imag"):
            return getattr(entrywise, name)(graph, thing)
        x = value_of(graph, thing)
        if name == "shape":
            return list(x.shape)
        return entrywise.conj(graph, views.transposed(x)) if name == "H" else views.transposed(x)

    def _index(self, node: ast.expr) -> views.Index:
        with self.at(node):
            if not isinstance(node, ast.Slice):
                thing = self._thing(node)
                if isinstance(thing, Value) and thing.kind == "truth":
                    raise Mistake("a mask cannot be an index; write where(mask, x, 0)")
                if isinstance(thing, list):
                    raise Mistake("a list cannot be an index; write a slice, or [A[0], A[2]]")
                return thing if thing is None or thing is ... else whole_number(thing, "an index")
            given = (part and self._thing(part) for part in (node.lower, node.upper, node.step))
            start, stop, step = (x if x is None else whole_number(x, "an index") for x in given)
            if step == 0:
                raise Mistake("the step of a slice cannot be 0")
            return slice(start, stop, step)

    def _subscript(self, thing: Thing, indices: list[views.Index]) -> Thing:
        if isinstance(thing, Arrays) and len(thing.default) > 1:
            thing = self._unpacked(thing, len(thing.default))
        match thing, indices:
            case list(), [int(i)]:
                if not -len(thing) <= i < len(thing):
                    raise Mistake(f"the index {i} is outside {len(thing)} values; count from 0")
                return thing[i]
            case list(), [slice() as part]:
                return thing[part]
        return views.indexed(value_of(self._graph, thing), indices)

    def _call(self, node: ast.Call) -> Thing:
        name = self._function_name(node.func)
        self._spend(_EXPRESSIONS_OF_A_CALL)
        positional = [self._thing(x) for x in node.args]
        signature = _signature(FUNCTIONS[name])
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_POSITIONAL][1:]
        # A command checks its options itself.
        if not any(p.kind == p.VAR_KEYWORD for p in own):
            for key in (str(x.arg) for x in node.keywords):
                if key not in (p.name for p in own):
                    raise no_option(name, key, [p.name for p in own if p.default is not p.empty])
        named: dict[str, Any] = {str(x.arg): self._option(x.value) for x in node.keywords}
        if len(named) < len(node.keywords):
            raise Mistake("an argument is given twice; keep one")
        try:
            signature.bind(self._graph, *positional, **named)
        except TypeError:
            usage = ", ".join(str(p.replace(annotation=p.empty)) for p in own)
            raise Mistake(f"{name} is called as {name}({usage})") from None
        return FUNCTIONS[name](self._graph, *positional, **named)

    def _option(self, node: ast.expr) -> Thing:
        if (
            isinstance(node, ast.Name)
            and node.id in commands.CHOICES
            and node.id not in self._names
        ):
            # The shell takes the quotes that are of the same kind as those around the formula.
            raise self._error(Mistake(f'a text stands in quotes; write "{node.id}"'), node)
        return self._thing(node)

    def _function_name(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name) and node.id in FUNCTIONS:
            return node.id
        if isinstance(node, ast.Attribute):
            self._refuse_module(node)
            if node.attr in _ATTRIBUTES:
                raise Mistake(f".{node.attr} takes no parentheses")
            if node.attr in FUNCTIONS:
                raise Mistake(f"a formula has functions, not methods; write {node.attr}(A, ...)")
            raise Mistake(self._no_function(node.attr))
        if isinstance(node, ast.Name) and node.id not in self._names:
            raise Mistake(self._no_function(node.id))
        raise Mistake(
            "only a function can be called; an index stands in square brackets and counts from 0, "
            "so A(1, 2) is A[0, 1], and a product needs * or @"
        )

    def _no_function(self, name: str) -> str:
        way_out = nearest(name, FUNCTIONS) or "; docs/formulas.md lists them"
        return habits.for_function(name) or f"there is no function {name}{way_out}"

    def _refuse_module(self, node: ast.Attribute) -> None:
        module, name = habits.module_of(node), node.attr
        if module and module not in self._names:
            if name in FUNCTIONS or name in _CONSTANTS:
                raise Mistake(f"a formula has no modules; write {name} alone")
            hint = habits.for_name(name)
            raise Mistake(f"a formula has no modules{hint}" if hint else self._no_function(name))
