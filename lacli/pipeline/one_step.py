"""The program of a command: a single operation. That of a formula is imported on demand."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from lacli.arrays import Array, Shape
from lacli.backends import Solver, open_solver
from lacli.backends.routes import THREADED_FROM
from lacli.errors import InputError
from lacli.formats import Provenance, Stack
from lacli.operations import OPERATIONS, Caveats, Operation, Problem, bind
from lacli.pipeline.program import Program

if TYPE_CHECKING:
    from lacli.formulas import Formula


def bind_program(
    recipe: "Operation | Formula",
    stacks: Sequence[Stack],
    only: Iterable[str] | None,
    dtype: str | None,
) -> Program:
    """Checks inputs and options against each other, and lays out the result."""
    if isinstance(recipe, Operation):
        return OneStep(bind(recipe, stacks, only, dtype))
    from lacli.pipeline.formula import FormulaProgram

    return FormulaProgram.of(recipe, stacks, only, dtype)


def recorded_formula(provenance: Provenance) -> Program | None:
    """The program of a result, if that is a formula's."""
    if provenance.command != "eval":
        return None
    from lacli.pipeline.formula import FormulaProgram

    return FormulaProgram.recorded(provenance)


def recorded_recipe(provenance: Provenance) -> "Operation | Formula":
    """What a result was computed with."""
    if provenance.command in OPERATIONS:
        return OPERATIONS[provenance.command].recorded(provenance.options)
    if provenance.command != "eval":
        raise InputError(f"lacli has no command {provenance.command!r}; install a newer lacli")
    from lacli.formulas import Formula

    return Formula.recorded(provenance.options)


def array_names_of(command: str) -> Sequence[str]:
    """The arrays that a result of this command may hold, in their order; none if it is unknown."""
    return OPERATIONS[command].array_names if command in OPERATIONS else ()


class OneStep(Program):
    def __init__(self, problem: Problem) -> None:
        self._problem, self._operation = problem, problem.operation
        self.name, self.options = self._operation.name, self._operation.options()
        self.dtype, self.batch = problem.dtype, problem.batch
        self.operands, self.outputs = problem.operands, problem.outputs
        self.work, self.depends_on_threads = problem.work, problem.span >= THREADED_FROM

    def entries_read(self, position: int) -> Array:
        return self._operation.entries_read(position, self.operands[position].shape)

    def open_solver(self, device: str | None, threads: int | None) -> Solver:
        return open_solver(self._problem, device, threads)

    def explain(self, info: int, statement: int = 0) -> str:
        return self._operation.explain(info)

    def warnings(self, caveats: Caveats, batch: Shape) -> list[str]:
        return caveats.warnings(self._operation, batch)
