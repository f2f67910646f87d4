"""The factorizations as functions over arrays. Each is one block through a back end."""

import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from types import NoneType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lacli.arrays import CODE_ARRAYS, Array, Item
from lacli.backends import adopt, chosen_device, machine_for, open_formula_solver, open_solver
from lacli.backends.calls import MOST_PREPARED, Call, circumstances
from lacli.backends.routes import choose_route
from lacli.errors import HostStepWarning, InputError
from lacli.operations import OPERATIONS, Problem, bind
from lacli.operations.functions import Structure
from lacli.operations.options import Declared, Side, Trans, Uplo
from lacli.operations.spectral import EigSort, SchurSort
from lacli.operations.systems import Assume
from lacli.wording import reduced_values, with_keywords

if TYPE_CHECKING:
    from lacli.formulas import Formula

Only = str | Iterable[str] | None

#: Values of these types never change, so they can be part of a key.
_PLAIN_TYPES = frozenset({NoneType, bool, int, float, complex, str})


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


def lu(
    a: ArrayLike, *, only: Only = None, device: str | None = None, threads: int | None = None
) -> Result:
    """A[permutation] = L U. Gives `lu`, `pivots`, `permutation`; on request `l`, `u`, `rcond`."""
    return _compute("lu", locals())


def qr(
    a: ArrayLike,
    *,
    full: bool = False,
    pivoting: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = Q R. Gives `q`, `r` and, with pivoting, `permutation`; on request `reflectors`, `tau`."""
    return _compute("qr", locals())


def cholesky(
    a: ArrayLike,
    *,
    uplo: Uplo | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = L Lᴴ, or Uᴴ U from the upper triangle. Gives `factor`; on request `rcond`."""
    return _compute("cholesky", locals())


def svd(
    a: ArrayLike,
    *,
    full: bool = False,
    keep: int | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = U diag(s) Vh, with s descending. Gives `u`, `s`, `vh`."""
    return _compute("svd", locals())


def eigh(
    a: ArrayLike,
    *,
    metric: ArrayLike | None = None,
    uplo: Uplo | None = None,
    descending: bool = False,
    keep: int | None = None,
    min_rcond: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A V = V diag(w) for Hermitian A, with w ascending. Gives `eigenvalues`, `eigenvectors`.

    With a positive definite `metric` B, A V = B V diag(w) and Vᴴ B V = I.
    """
    return _compute("eigh", locals())


def eig(
    a: ArrayLike,
    *,
    sort: EigSort | None = None,
    descending: bool = False,
    keep: int | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A V = V diag(w). Gives `eigenvalues`, `eigenvectors`; on request `left_eigenvectors`."""
    return _compute("eig", locals())


def schur(
    a: ArrayLike,
    *,
    complex: bool = False,
    sort: SchurSort | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = Z T Zᴴ. Gives `t`, `z`, `eigenvalues` and, with a sort, `sdim`."""
    return _compute("schur", locals())


def hessenberg(
    a: ArrayLike,
    *,
    low: int = 0,
    high: int | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = Q H Qᴴ. Gives `h`, `q`; on request `reflectors`, `tau`."""
    return _compute("hessenberg", locals())


def trsm(
    a: ArrayLike,
    b: ArrayLike,
    *,
    side: Side = "left",
    uplo: Uplo | None = None,
    trans: Trans = "n",
    unit_diagonal: bool = False,
    alpha: complex = 1.0,
    vector: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """op(A) X = αB, or X op(A) = αB, for triangular A. Gives `x`."""
    return _compute("trsm", locals())


def tridiagonal(
    a: ArrayLike,
    *,
    uplo: Uplo | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = Q T Qᴴ for Hermitian A. Gives `d`, `e`, `q`; on request `reflectors`, `tau`."""
    return _compute("tridiagonal", locals())


def householder_product(
    reflectors: ArrayLike,
    tau: ArrayLike,
    *,
    full: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The Q that the `reflectors` and `tau` of a QR factorization stand for. Gives `q`."""
    return _compute("householder-product", locals())


def cholesky_update(
    factor: ArrayLike,
    v: ArrayLike,
    *,
    uplo: Uplo | None = None,
    downdate: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The Cholesky factor of A ± v vᴴ, from that of A. Gives `factor`."""
    return _compute("cholesky-update", locals())


def logdet(
    a: ArrayLike,
    *,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """det A = sign · exp(logabsdet). Gives `sign`, `logabsdet`."""
    return _compute("logdet", locals())


def solve(
    a: ArrayLike,
    b: ArrayLike,
    *,
    assume: Assume = "general",
    vector: bool = False,
    min_rcond: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A X = B. Gives `x`; on request `rcond`."""
    return _compute("solve", locals())


def tridiagonal_solve(
    bands: ArrayLike,
    b: ArrayLike,
    *,
    vector: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A X = B, where `bands` holds A as `scipy.linalg.solve_banded` takes it. Gives `x`."""
    return _compute("tridiagonal-solve", locals())


def inv(
    a: ArrayLike,
    *,
    min_rcond: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A X = I. Gives `inverse`; on request `rcond`."""
    return _compute("inv", locals())


def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    *,
    rtol: float | None = None,
    vector: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The shortest X that minimizes ‖A X − B‖. Gives `x`, `rank`; on request `s`."""
    return _compute("lstsq", locals())


def pinv(
    a: ArrayLike,
    *,
    rtol: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The pseudo-inverse. Gives `inverse`; on request `rank`."""
    return _compute("pinv", locals())


def polar(
    a: ArrayLike,
    *,
    side: Side = "right",
    rotation: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A = U P, or A = P U on the left side. Gives `u`, `p`."""
    return _compute("polar", locals())


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    trans_a: Trans = "n",
    trans_b: Trans = "n",
    vector: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """op(A) op(B). Gives `product`."""
    return _compute("matmul", locals())


def expm(
    a: ArrayLike,
    *,
    scale: complex = 1.0,
    assume: Structure = "general",
    uplo: Uplo | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """exp(scale · A). Gives `exponential`."""
    return _compute("expm", locals())


def logm(
    a: ArrayLike,
    *,
    assume: Structure = "general",
    uplo: Uplo | None = None,
    floor: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The principal logarithm. Gives `logarithm`."""
    return _compute("logm", locals())


def sqrtm(
    a: ArrayLike,
    *,
    assume: Structure = "general",
    uplo: Uplo | None = None,
    floor: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """The principal square root. Gives `root`."""
    return _compute("sqrtm", locals())


def powm(
    a: ArrayLike,
    *,
    power: float,
    assume: Structure = "general",
    uplo: Uplo | None = None,
    floor: float | None = None,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A to a real power. Gives `power`."""
    return _compute("powm", locals())


def sylvester(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike,
    *,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A X + X B = C. Gives `x`."""
    return _compute("sylvester", locals())


def lyapunov(
    a: ArrayLike,
    q: ArrayLike,
    *,
    discrete: bool = False,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A X + X Aᴴ = Q or, if discrete, A X Aᴴ − X + Q = 0. Gives `x`."""
    return _compute("lyapunov", locals())


def evaluate(
    formula: str,
    inputs: Mapping[str, ArrayLike],
    *,
    only: Only = None,
    device: str | None = None,
    threads: int | None = None,
) -> Result:
    """A formula, for every item of a batch. `inputs` has an array or a number for each name.

    Gives each assigned name that does not begin with _, and `failed_statement`.
    """
    from lacli.backends.evaluation import evaluate_whole
    from lacli.formulas import Formula

    if not isinstance(formula, str) or not isinstance(inputs, Mapping):
        raise InputError('evaluate takes a text and a dictionary, as in ("x = inv(A)", {"A": a})')
    given = {name: _plain(x) for name, x in inputs.items()}
    numbers = {name: x for name, x in given.items() if isinstance(x, int | float | complex)}
    arrays = {name: adopt(x) for name, x in given.items() if name not in numbers}
    gpus = [array.gpu for array in arrays.values() if not isinstance(array, np.ndarray)]
    try:
        only = _names(only)
        bound = Formula.of(formula, arrays, numbers).bind([*arrays.values()], only)
        solver = open_formula_solver(bound, device, _plain(threads), gpus)
        outputs, ledger = evaluate_whole(solver, [*arrays.values()])
    except InputError as error:
        cause, *place = str(error).partition("\n")
        raise InputError("".join([_as_keywords(cause), *place])) from None
    for notice in solver.notices():
        warnings.warn(_as_keywords(notice), HostStepWarning, stacklevel=2)
    for statement, info, count in ledger.failures:
        cause = f"{reduced_values(count)} failed with info {info}, and hold{'s' * (count == 1)} NaN"
        warnings.warn(f"{cause}: {bound.explain(info, statement)}", stacklevel=2)
    for text in ledger.warnings:
        warnings.warn(text, stacklevel=2)
    result, items = Result(**outputs), (Item(x.shape, x.dtype) for x in arrays.values())
    result._problem = Evaluated(bound.formula, (*items,), only, (*ledger.failures,))
    return result


def _compute(name: str, given: dict[str, Any]) -> Result:
    """`given` holds the arguments of the function for that operation."""
    inputs, options = OPERATIONS[name].sort_arguments(given)
    arrays: tuple[Any, ...] = tuple(map(adopt, inputs))
    on_host, layouts = True, []
    for array in arrays:
        on_host &= isinstance(array, np.ndarray)
        layouts.append((array.shape, array.dtype))
    settings, prepare = [given["device"], given["threads"], *options.values()], _prepare
    if not _PLAIN_TYPES.issuperset(map(type, settings)):
        settings = [*map(_plain, settings)]
        if not _PLAIN_TYPES.issuperset(map(type, settings)):
            prepare = _prepare.__wrapped__  # type: ignore[assignment]
    device, threads = settings[:2]
    try:
        only = _names(given["only"])
        problem, call, names = prepare(circumstances(), name, (*layouts,), on_host, only, *settings)
        if call:
            outputs, caveats = call.compute(arrays, threads)
            result = Result(**dict(zip(names, outputs, strict=False)))
        else:
            gpus = [array.gpu for array in arrays if not isinstance(array, np.ndarray)]
            solver = open_solver(problem, device, threads, gpus)
    except InputError as error:
        raise InputError(_as_keywords(str(error))) from None
    if not call:
        found, caveats = solver.solve_whole(arrays)
        result = Result(**found)
        for notice in solver.notices():
            warnings.warn(_as_keywords(notice), HostStepWarning, stacklevel=3)
    for text in caveats.warnings(problem.operation, problem.batch) if caveats else ():
        warnings.warn(_as_keywords(text), stacklevel=3)
    result._problem = problem
    return result


@lru_cache(MOST_PREPARED, typed=True)
def _prepare(
    circumstances: Hashable,
    name: str,
    layouts: Sequence[tuple[Any, Any]],
    on_host: bool,
    only: Sequence[str] | None,
    device: str | None,
    threads: int | None,
    *values: Any,
) -> tuple[Problem, Call | None, tuple[str, ...]]:
    """The problem, a call if it goes in lanes, and the names of its outputs. `values` are those of
    the operation's options, among which True, 1 and 1.0 differ."""
    kind = OPERATIONS[name]
    own = kind.declared_options()
    operation = kind(**{key: _option(key, own[key], x) for key, x in zip(own, values, strict=True)})
    problem, call = bind(operation, [Item(*layout) for layout in layouts], only), None
    if on_host and chosen_device(device, ()) == "cpu" and Call.suits(problem):
        route = choose_route(problem, machine_for(threads))
        if route.name == "lanes":
            call = Call(problem, route, [dtype for _, dtype in layouts])
    return problem, call, tuple(problem.outputs)


def _names(only: Only) -> tuple[str, ...] | None:
    if only is None:
        return None
    if isinstance(only, str):
        return tuple(only.split(","))
    names = tuple(only) if np.iterable(only) else (only,)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f'--only takes names of arrays, as in ("u", "s") or "u,s", not {only!r}')
    return names


def _option(name: str, declared: Declared, value: Any) -> Any:
    """Any text is true to Python, "no" as well, so a flag takes only truth values."""
    if declared.kind is bool and not (
        value is None or (isinstance(value, int) and value in (0, 1))
    ):
        raise InputError(f"`{name}` is True or False, not {value!r}")
    return value


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _as_keywords(message: str) -> str:
    # There is no keyword for --dtype: the caller converts the array.
    message = message.replace("give --dtype", "give the input dtype").replace("--dtype", "dtype")
    return with_keywords(message)
