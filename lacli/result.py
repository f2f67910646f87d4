"""What the Python functions return."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from lacli.arrays import CODE_ARRAYS, Array, Item
from lacli.operations import Problem

if TYPE_CHECKING:
    from lacli.formulas import Formula


class Evaluated(NamedTuple):
    """What `verify` has to know of a formula's result."""

    formula: "Formula"
    inputs: tuple[Item, ...]
    only: tuple[str, ...] | None
    #: The statement, the info and the count of each step on reduced values that has failed.
    failures: tuple[tuple[int, int, int], ...]


class Result(SimpleNamespace):
    """The arrays of a factorization, and `info`, as attributes. It unpacks into the arrays."""

    # Its Problem, or for a formula an Evaluated. A slot keeps that out of `vars`, which holds just
    # the arrays.
    __slots__ = ("_problem",)

    info: Array

    def __iter__(self) -> Iterator[Any]:
        return (array for name, array in vars(self).items() if name not in CODE_ARRAYS)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy can still be verified."""
        return type(self), (), (vars(self), {"_problem": getattr(self, "_problem", None)})

    def __getattr__(self, name: str) -> Any:
        arrays = [key for key in vars(self) if key != "info"]
        message = f"this result has no {name!r}; it holds {', '.join([*arrays, 'info'])}"
        problem = None if name == "_problem" else getattr(self, "_problem", None)
        if isinstance(problem, Problem) and name in problem.operation.array_names:
            operation = problem.operation
            if name in operation.outputs(*(operand.shape for operand in problem.operands)):
                message += f"; ask for it with only={(*arrays, name)!r}"
            else:
                message += f"; {operation.name} has none {operation.why_absent(name)}"
        raise AttributeError(message, name=name, obj=self)
