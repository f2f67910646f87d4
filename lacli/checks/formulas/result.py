"""The stored result of a formula, and what its record says that it holds."""

from collections.abc import Iterator
from math import inf, sqrt
from typing import Any

import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.checks.arithmetic import everywhere
from lacli.checks.hints import Hints
from lacli.errors import InputError
from lacli.formats import StoredResult
from lacli.formats.provenance import INTERNAL
from lacli.formulas import FAILED_STATEMENT, Bound, Formula
from lacli.formulas.graph import Kind, Value


class FormulaResult:
    def __init__(self, stored: StoredResult) -> None:
        assert stored.provenance is not None
        self.stored, self.label, self.provenance = stored, stored.label, stored.provenance
        self.formula, self.reading = (
            Formula.recorded(self.provenance.options),
            self.provenance.reading,
        )
        self.only = self.provenance.options.get("only")
        if (info := stored.info()) is None or stored.info(FAILED_STATEMENT) is None:
            lost = "info codes" if info is None else FAILED_STATEMENT
            raise InputError(f"{self.label} has lost its {lost}; compute it again")
        self.batch = info.shape
        if stored.arrays[FAILED_STATEMENT].shape != self.batch:
            raise InputError(
                f"{FAILED_STATEMENT} and info differ in shape in {self.label}; compute it again"
            )
        try:
            inputs = [Item(x.shape, np.dtype(x.dtype)) for x in self.provenance.inputs]
        except TypeError:
            inputs = []
        if len(inputs) != len(self.formula.names):
            raise InputError(f"{self.label} has lost the record of its inputs; compute it again")
        recorded = self.formula.bind(inputs, self.only, self.reading.dtype)
        self.bound = self.narrowed(recorded)
        self.precision = self.bound.graph.precision
        #: The arrays that it should hold, beside the codes.
        self.values = {
            name: value
            for name, (value, _) in self.bound.written.items()
            if not (self.reading.shard and value.node.level == "reduced")
        }
        self.lost = [name for name in self.values if name not in stored.arrays]
        expected = {*self.values, *stored.auxiliary, "info", FAILED_STATEMENT}
        self.unrecognised = [
            name for name in stored.arrays if name not in expected and not name.startswith(INTERNAL)
        ]

    def narrowed(self, bound: Bound) -> Bound:
        """Reductions are over the items that --select has left."""
        fits = len(bound.batch) == len(self.batch) and not self.reading.shard
        return bound.selecting(self.batch) if fits else bound

    def places(self, value: Value) -> Shape:
        """The batch axes that an array is written with."""
        return self.batch if value.node.level == "item" else value.node.batch

    def warnings(self) -> list[str]:
        names = ", ".join(self.unrecognised)
        others = f"{self.label} also holds {names}, which its formula does not write"
        return [*self.stored.warnings, *([others] if names else []), *self.left_out()]

    def left_out(self) -> list[str]:
        if len(self.values) == len(self.bound.written):
            return []
        return [
            f"{self.label} is a shard, whose reductions can be checked only after `lacli merge`"
        ]

    def objections(self) -> Iterator[str]:
        if self.unrecognised:
            yield f"{self.label} holds {', '.join(self.unrecognised)}, which was not looked at"
        yield from gaps_in(self.stored)
        yield from self.left_out()
        if self.provenance.reduced_failures:
            yield f"a step on reduced values failed in {self.label}"


def gaps_in(stored: StoredResult) -> Iterator[str]:
    for stack in stored.arrays.values():
        if stack.has_gaps:
            yield f"{stack.label} was not written for every matrix"


def is_blank(x: Array, kind: Kind) -> Array:
    """For each item, whether it is filled as that of a failure is."""
    return everywhere(x == 0 if kind == "truth" else x == -1 if kind == "index" else np.isnan(x))


def tolerance(rtol: float | None, precision: np.dtype[Any]) -> float:
    if rtol is not None and not 0 <= rtol < inf:
        raise InputError(f"--rtol is a finite number of at least 0, not {rtol:g}")
    return sqrt(np.finfo(precision).eps) if rtol is None else rtol


def refuse_hints(hints: Hints, label: str) -> None:
    """Where no file is another program's."""
    given = {"--command": hints.command, "--options": hints.options, "--map": hints.aliases}
    if flag := next((flag for flag, value in given.items() if value), None):
        raise InputError(
            f"{flag} describes another program's result, and {label} records its own formula "
            f"and arrays; leave {flag} out"
        )
