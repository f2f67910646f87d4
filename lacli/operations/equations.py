"""Linear equations whose unknown is a matrix that is multiplied from both sides."""

from collections.abc import Collection
from typing import Annotated

from lacli.arrays import Shape
from lacli.errors import InputError
from lacli.operations.base import NO_CONVERGENCE, Input, Operation, Output
from lacli.operations.options import Option
from lacli.operations.tuning import Cost, Spans, Tuning

#: The positive info code, beside 1 for an iteration that did not converge.
INFO_NOT_UNIQUE = 2


class MatrixEquation(Operation):
    """An equation that is solved in the Schur forms of its coefficients."""

    required = Operation.required - {"failure"} | {"clash"}
    failure = NO_CONVERGENCE

    @property
    def clash(self) -> str:
        """What the eigenvalues do when the solution is not unique."""
        raise NotImplementedError

    def lacks_gpu_library(self, arrays: Collection[str]) -> tuple[str, int] | None:
        return self.name, 512

    def explain(self, info: int) -> str:
        if info == INFO_NOT_UNIQUE:
            return f"the equation has no unique solution: to working precision, {self.clash}"
        return super().explain(info)

    def doubt_warning(self, count: int, place: str) -> str:
        subject = "1 equation is" if count == 1 else f"{count:,} equations are"
        return f"{subject} close to having no unique solution{place}, so x may be meaningless"


class Sylvester(MatrixEquation):
    """Solve Sylvester's equation: A X + X B = C.

    Writes x. The batch axes of A, B and C broadcast.

    Examples:
      lacli sylvester a.npy b.npy c.npy x.npy
      lacli sylvester model.h5:a model.h5:b model.h5:c x.h5
    """

    name = "sylvester"
    arguments = (
        Input("A"),
        Input("B", "Square matrices of any order, given in the same way."),
        Input("C", "The right-hand sides, with the rows of A and the columns of B."),
    )
    array_names = ("x",)
    clash = "an eigenvalue of A is the negative of one of B; shift A or B"
    tuning = Tuning(
        Cost(nanoseconds=(3.6, 0.08), workspace=(14, 24), thread_bytes=(324, 650)),
        wide={"avx512": Spans(12, 8, 6, 8), "avx2": Spans(16, 24, 8, 4)},
        lanes={},
    )

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        m, n, c = self.order(shapes[0]), self.order(shapes[1], 1), shapes[2]
        if c != (m, n):
            raise InputError(
                f"A is {m}×{m} and B is {n}×{n}, so C has to be {m}×{n}, and it is {c[0]}×{c[1]}"
            )
        return {"x": Output(c)}

    def decisive_shape(self, *shapes: Shape) -> Shape:
        return max(shapes[:2])


class Lyapunov(MatrixEquation):
    """Solve Lyapunov's equation: A X + X Aᴴ = Q.

    Writes x, which is Hermitian if Q is. The batch axes of A and Q broadcast.

    Examples:
      lacli lyapunov a.npy q.npy x.npy
      lacli lyapunov transition.h5 noise.h5 stationary.h5 --discrete
    """

    name = "lyapunov"
    arguments = (Input("A"), Input("Q", "The right-hand sides, given in the same way."))
    array_names = ("x",)
    tuning = Tuning(
        Cost(nanoseconds=(2.0, 0.045), workspace=(14, 24), thread_bytes=(400, 650)),
        wide={"avx512": Spans(12, 8, 6, 8), "avx2": Spans(16, 24, 8, 4)},
        lanes={},
    )

    discrete: Annotated[bool, Option("Solve A X Aᴴ − X + Q = 0 instead.")] = False

    @property
    def clash(self) -> str:
        if self.discrete:
            return "an eigenvalue of A times the conjugate of one is 1; damp A"
        return "an eigenvalue of A plus the conjugate of one is 0; shift A"

    def outputs(self, *shapes: Shape) -> dict[str, Output]:
        n, q = self.order(shapes[0]), shapes[1]
        if q != (n, n):
            raise InputError(f"Q has to be {n}×{n}, as A is, and it is {q[0]}×{q[1]}")
        return {"x": Output(q)}
