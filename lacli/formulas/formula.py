"""A formula with the names of its inputs, and the same bound to their shapes and dtypes."""

import ast
import keyword
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from lacli.arrays import FAILED_STATEMENT, MASKED, Item, Shape
from lacli.errors import InputError
from lacli.formulas.graph import (
    Call,
    Graph,
    Input,
    Kind,
    Node,
    Reduction,
    Written,
    check_size,
    needed_by,
)
from lacli.formulas.mistakes import Mistake, nearest, pointing_at
from lacli.formulas.syntax import Script, parse
from lacli.formulas.things import Thing, in_range, value_of, whole
from lacli.formulas.translation import Translation
from lacli.operations.base import INFO_NOT_A_NUMBER, INFO_NOT_FINITE, explain_alone
from lacli.operations.problem import Operand, Shaped, common_batch, common_dtype
from lacli.wording import printable, with_keywords

MOST_INPUTS = 64
#: Single precision holds the whole numbers up to this.
_LARGEST_INDEX = 2**24


@dataclass(frozen=True)
class Formula:
    """It stands where a command has its operation."""

    text: str
    #: The inputs that are arrays.
    names: tuple[str, ...]
    #: The others, as text: JSON has no complex numbers, and 2 is not 2.0.
    numbers: tuple[tuple[str, str], ...] = ()

    name: ClassVar[str] = "eval"

    @classmethod
    def of(cls, text: str, names: Iterable[str], numbers: Mapping[str, complex]) -> Self:
        """Refuses a text that is outside the language, and inputs that cannot be its own."""
        texts = tuple((_input_name(name), repr(in_range(x))) for name, x in numbers.items())
        formula = cls(text, tuple(map(_input_name, names)), texts)
        script, given = formula.script, [*formula.names, *dict(texts)]
        if len(formula.names) > MOST_INPUTS:
            raise InputError(f"a formula has at most {MOST_INPUTS} inputs that are arrays")
        if twice := [name for name in given if given.count(name) > 1]:
            raise InputError(f"the input {twice[0]} is given twice; give it once")
        for name, declaration in script.declarations.items():
            if name not in given:
                way_out = nearest(name, given) or f"; give it as {name}=FILE"
                message = f"{name} is declared, and is none of the inputs{way_out}"
                raise pointing_at(message, script.text, declaration)
            if name not in formula.names and script.item_axes(name):
                message = f"{name} is given as a number; give an array, or leave this out"
                raise pointing_at(message, script.text, declaration)
        return formula

    @classmethod
    def recorded(cls, options: Mapping[str, Any]) -> Self:
        """That of a result whose attribute `options` is this."""
        match options:
            case {"formula": str(text), "names": list(names), "numbers": dict(texts)}:
                numbers = {name: parse_number(str(number)) for name, number in texts.items()}
                return cls.of(text, names, {n: x for n, x in numbers.items() if x is not None})
        raise InputError("the result has lost the record of its formula; compute it again")

    @property
    def script(self) -> Script:
        return parse(self.text)

    @property
    def inputs(self) -> Mapping[str, int]:
        """The name of each input, and how many of its trailing axes make one item."""
        return {name: self.script.item_axes(name) for name in self.names}

    def options(self) -> dict[str, Any]:
        return {"formula": self.text, "names": list(self.names), "numbers": dict(self.numbers)}

    def bind(
        self, inputs: Sequence[Shaped], only: Iterable[str] | None = None, dtype: str | None = None
    ) -> "Bound":
        """Checks all shapes and types, and lays out the result."""
        stored = tuple(Item(tuple(map(int, x.shape)), x.dtype) for x in inputs)
        return _bound(self, stored, None if only is None else tuple(only), dtype, None)


class Bound:
    """All that is known of a formula before any work."""

    def __init__(
        self,
        formula: Formula,
        stored: tuple[Item, ...],
        only: tuple[str, ...] | None,
        dtype: str | None,
        selected: Shape | None,
    ) -> None:
        self.formula, self.script = formula, formula.script
        self._arguments = formula, stored, only, dtype
        self.operands = [self._operand(*pair) for pair in zip(formula.names, stored, strict=True)]
        hint = self._hint(stored)
        try:
            #: The batch axes of the inputs, broadcast together.
            self.batch = common_batch(self.operands)
        except InputError as error:
            shapes = (f"{n} is {x.shape}" for n, x in zip(formula.names, stored, strict=True))
            raise InputError(f"{error} ({', '.join(shapes)})\n{hint}".strip()) from None
        precision, kinds = _precision_and_kinds([x.dtype for x in stored], dtype)
        self.graph = Graph(precision, self.batch if selected is None else selected)
        self.inputs = [self._input(position, kind) for position, kind in enumerate(kinds)]

        given: dict[str, Thing] = {node.name: node.value for node in self.inputs}
        given |= {name: parse_number(number) for name, number in formula.numbers}
        translation = Translation(self.script, self.graph, given, hint)
        self._check_all_are_used(given)
        #: The arrays of the result, in the order of their first assignment.
        self.written = {
            name: self._written(translation, name) for name in _chosen(translation, only)
        }
        #: What has to be finite. If only the codes are wanted, they are those of all arrays.
        self.checked = list(self.written.values()) or [
            self._written(translation, name) for name in _chosen(translation, None)
        ]
        #: The steps that those need.
        self.nodes: list[Node] = needed_by(each.value.node for each in self.checked)

    @staticmethod
    def recorded(options: Mapping[str, Any], origins: Sequence[Any]) -> "Bound":
        """That of a result with these attributes. Each origin has a shape and a dtype's name."""
        formula = Formula.recorded(options)
        if len(origins) != len(formula.names):
            raise InputError("the result has lost the record of its inputs; compute it again")
        stored = [Item(origin.shape, np.dtype(origin.dtype)) for origin in origins]
        return formula.bind(stored, options.get("only"), options.get("dtype"))

    def selecting(self, batch: Shape) -> "Bound":
        """The same steps, with reductions over these batch axes: those that --select leaves."""
        return self if batch == self.graph.batch else _bound(*self._arguments, batch)

    def statement(self, number: int) -> str:
        return f"statement {number}, `{printable(self.script.quoted(number))}`"

    def explain(self, info: int, statement: int) -> str:
        """An info code in words, with the statement that gave it."""
        meanings = set()
        if info > 0:
            calls = self._calls.get(statement, [])
            meanings = {f"{x.name}: {with_keywords(x.explain(info))}" for x in calls}
        if info == INFO_NOT_A_NUMBER and statement in self._averaging:
            meanings = {f"{explain_alone(info)}, or no item is left to reduce"}
        meaning = "; or ".join(sorted(meanings)) or explain_alone(info)
        if MASKED < info < INFO_NOT_FINITE:
            meaning = with_keywords(meaning)
        known = 1 <= statement <= len(self.script.statements)
        return f"{self.statement(statement)}: {meaning}" if known else meaning

    @cached_property
    def _averaging(self) -> set[int]:
        """The statements with a reduction that needs at least one item."""
        found = (x for x in self.nodes if isinstance(x, Reduction) and x.function != "sum")
        return {self.graph.statements[node.order] for node in found}

    @cached_property
    def _calls(self) -> dict[int, list[Any]]:
        calls: dict[int, list[Any]] = {}
        for node in self.nodes:
            if isinstance(node, Call) and not node.takes_singular:
                calls.setdefault(self.graph.statements[node.order], []).append(node.operation)
        return calls

    def _operand(self, name: str, stored: Item) -> Operand:
        axes = self.script.item_axes(name)
        if (split := len(stored.shape) - axes) < 0:
            vector = f"`{name}: vector` if it is one vector, or " if stored.shape else ""
            raise InputError(
                f"{name} has the shape {stored.shape}, too few axes for a "
                f"{'matrix' if axes == 2 else 'vector'}; begin the formula with {vector}"
                f"`{name}: scalar` if it holds one number for each item"
            )
        try:
            check_size(stored.shape[split:])
        except Mistake as mistake:
            raise InputError(f"{name} does not fit a formula: {mistake}") from None
        return Operand(stored.shape[:split], stored.shape[split:])

    def _hint(self, stored: Sequence[Item]) -> str:
        """Names the inputs that look like stacks of vectors, and were taken for matrices."""
        most = max([3, *(len(x.shape) for x in stored)])
        return "\n".join(
            f"{name} has the shape {x.shape}, so it was read as {'one ' * (len(x.shape) == 2)}"
            f"{x.shape[-2]}×{x.shape[-1]} {'matrices' if len(x.shape) > 2 else 'matrix'}; "
            f"if it holds vectors, begin the formula with `{name}: vector`"
            for name, x in zip(self.formula.names, stored, strict=True)
            if name not in self.script.declarations
            and len(x.shape) < most
            and (x.shape[-1] != x.shape[-2])
        )

    def _input(self, position: int, kind: Kind) -> Input:
        batch, shape = self.operands[position]
        node = Input(shape, kind, (), self.formula.names[position], position)
        # Single matrices alone make a batch of one item.
        node.batch, node.level = batch, "item" if batch or not self.batch else "once"
        return self.graph.add(node)

    def _check_all_are_used(self, given: Iterable[str]) -> None:
        found = (node for statement in self.script.body for node in ast.walk(statement))
        used = {x.id for x in found if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)}
        used |= {ast.unparse(x.target) for x in self.script.statements if type(x) is ast.AugAssign}
        for name in given:
            if name not in used:
                raise InputError(f"the formula does not use the input {name}; leave it out")

    def _written(self, translation: Translation, name: str) -> Written:
        thing, target, order = translation.assigned[name]
        with translation.at(target):
            if name in ("info", FAILED_STATEMENT):
                raise Mistake(f"the result has its own array {name}; choose another name")
            self.graph.statement = self.graph.statements[order]
            value = whole(self.graph, value_of(self.graph, thing))
        if type(thing) is int and abs(thing) <= _LARGEST_INDEX:
            value = value._replace(kind="index")
        return Written(value, order)


_bound = lru_cache(128)(Bound)


def parse_number(text: str) -> complex | None:
    """The number that this text is, if it is one."""
    if text in ("True", "False"):
        return text == "True"
    for kind in (int, float, complex):
        try:
            number: complex = kind(text)
        except ValueError:
            continue
        if kind is not int or abs(number) < 2**53:
            return number
    return None


def _input_name(name: Any) -> str:
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise InputError(
            f"{name!r} cannot be the name of an input; "
            "use letters, digits and _, and none of Python's keywords"
        )
    return unicodedata.normalize("NFKC", name)  # As the parser does.


def _precision_and_kinds(
    stored: Sequence[np.dtype[Any]], asked: str | None
) -> tuple[np.dtype[Any], list[Kind]]:
    """A mask widens nothing, and a real `asked` leaves complex inputs complex."""
    numbers = [dtype for dtype in stored if dtype.kind != "b"] or [np.dtype(float)]
    parts = [np.finfo(dtype).dtype if asked and dtype.kind == "c" else dtype for dtype in numbers]
    common = common_dtype(parts, asked)
    other: Kind = "complex" if asked and common.kind == "c" else "real"
    own: dict[str, Kind] = {"b": "truth", "c": "complex"}
    return np.finfo(common).dtype, [own.get(dtype.kind, other) for dtype in stored]


def _chosen(translation: Translation, only: tuple[str, ...] | None) -> list[str]:
    assigned = translation.assigned
    public = [name for name in assigned if not name.startswith("_")]
    if only is None:
        if not public:
            raise InputError(
                "the formula writes nothing: assign to a name that does not begin with _"
            )
        return public
    only = tuple(unicodedata.normalize("NFKC", name) for name in only)
    for name in only or ("",):
        if name not in (*assigned, "info", FAILED_STATEMENT):
            raise InputError(
                f"the formula assigns no {name or 'such name'}; "
                f"--only takes {', '.join(public or assigned)}{nearest(name, assigned)}"
            )
    return [name for name in assigned if name in only]
