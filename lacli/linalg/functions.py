"""Matrix functions and equations, under SciPy's names."""

from functools import lru_cache
from typing import Any

import numpy as np

from lacli.backends.calls import MOST_PREPARED
from lacli.linalg.failures import Verdict, caution, codes_in
from lacli.linalg.kinds import any_arrays
from lacli.linalg.tasks import Task
from lacli.operations.equations import Lyapunov, Sylvester
from lacli.operations.functions import (
    INFO_NEGATIVE_EIGENVALUE,
    INFO_ZERO_EIGENVALUE,
    Expm,
    Logm,
    MatrixFunction,
    Powm,
    Sqrtm,
)
from lacli.operations.products import Polar

_NOT_FINITE = "array must not contain infs or NaNs"
_ABSENT = "singular, and there is no such function of it, so the result is NaN"
_OF_EXPM = Verdict(
    "The Schur form did not converge",
    doubt="so large that rounding the entries may change the exponential entirely",
)
_OF_EQUATION = Verdict(
    "The equation has no unique solution, or its Schur form did not converge",
    _NOT_FINITE,
    "in an equation that is close to having no unique solution, so the result may be meaningless",
)


def _principal_task(operation: MatrixFunction) -> Task:
    doubt = (
        f"within rounding of a singular or ill-conditioned one that has no {operation.noun}, or a "
        "very different one, so the result may be meaningless"
    )
    verdict = Verdict("The Schur form did not converge", doubt=doubt)
    return Task(operation, operation.array_names[0], verdict, "given")


_EXPM = Task(Expm(), "exponential", _OF_EXPM, "given")
_LOGM, _SQRTM = _principal_task(Logm()), _principal_task(Sqrtm())
_OF_POLAR = Verdict("SVD did not converge", _NOT_FINITE)
_POLAR = {
    "right": Task(Polar("right"), "u p", _OF_POLAR, "given"),
    "left": Task(Polar("left"), "u p", _OF_POLAR, "given"),
}
_SYLVESTER = Task(Sylvester(), "x", _OF_EQUATION, "given")
_CONTINUOUS, _DISCRETE = (Task(Lyapunov(x), "x", _OF_EQUATION, "given") for x in (False, True))


@any_arrays()
def expm(A: Any) -> Any:
    """The exponential."""
    return _EXPM.run(_as_matrices(A))[0]


@any_arrays()
def logm(A: Any) -> Any:
    """The principal logarithm. It is complex if A is, or if an eigenvalue is negative."""
    return _principal(_LOGM, A)


@any_arrays()
def sqrtm(A: Any) -> Any:
    """The principal square root. It is complex if A is, or if an eigenvalue is negative."""
    return _principal(_SQRTM, A)


@any_arrays()
def fractional_matrix_power(A: Any, t: float) -> Any:
    """A to the real power t. It is complex if A is, or if a negative eigenvalue makes it so."""
    if np.iscomplexobj(t) or not np.isfinite(float(t)):
        raise ValueError(f"t is a finite real number, not {t!r}")
    return _principal(_power_task(float(t)), A)


@lru_cache(MOST_PREPARED)
def _power_task(power: float) -> Task:
    return _principal_task(Powm(power=power))


def _principal(task: Task, a: Any) -> Any:
    a = _as_matrices(a)
    (result,), info = task.attempt((a,))
    if info is not None and INFO_NEGATIVE_EIGENVALUE in codes_in(info):
        a = np.asarray(a, np.promote_types(result.dtype, np.complex64))
        (result,), info = task.attempt((a,))
    if info is not None:
        if INFO_ZERO_EIGENVALUE in codes_in(info):
            caution(info, INFO_ZERO_EIGENVALUE, _ABSENT)
            info = np.where(info == INFO_ZERO_EIGENVALUE, 0, info)
        task.verdict.pronounce(info)
    return result


@any_arrays()
def polar(a: Any, side: str = "right") -> tuple[Any, Any]:
    """The U and P of A = U P or, on the "left" side, of A = P U."""
    if side not in _POLAR:
        raise ValueError(f"`side` is 'right' or 'left', not {side!r}")
    u, p = _POLAR[side].run(a)
    return u, p


@any_arrays(3)
def solve_sylvester(a: Any, b: Any, q: Any) -> Any:
    """The X of A X + X B = Q."""
    return _SYLVESTER.run(a, b, q)[0]


@any_arrays(2)
def solve_continuous_lyapunov(a: Any, q: Any) -> Any:
    """The X of A X + X Aᴴ = Q."""
    return _CONTINUOUS.run(_as_matrices(a), _as_matrices(q))[0]


@any_arrays(2)
def solve_discrete_lyapunov(a: Any, q: Any, method: str | None = None) -> Any:
    """The X of A X Aᴴ − X + Q = 0. Each of SciPy's methods stands for that of the Schur form."""
    if method is not None and method.lower() not in ("direct", "bilinear"):
        raise ValueError(f"`method` is 'direct', 'bilinear' or None, not {method!r}")
    return _DISCRETE.run(_as_matrices(a), _as_matrices(q))[0]


def _as_matrices(a: Any) -> Any:
    """A number is a matrix of order 1."""
    return a.reshape((1, 1)) if a.shape in ((), (1,)) else a
