"""From the arguments of a Python function to its result. Each is one block through a back end."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from types import NoneType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lacli.arrays import Item
from lacli.backends import adopt, open_formula_solver, open_solver, prepare_call
from lacli.backends.calls import MOST_PREPARED, Call, circumstances
from lacli.errors import HostStepWarning, InputError
from lacli.operations import OPERATIONS, Problem, bind
from lacli.operations.options import Declared
from lacli.result import Evaluated, Result
from lacli.wording import reduced_values, with_keywords

if TYPE_CHECKING:
    from lacli.backends.cuda_calls import CudaCall

Only = str | Iterable[str] | None

#: Values of these types never change, so they can be part of a key.
_PLAIN_TYPES = frozenset({NoneType, bool, int, float, complex, str})


def evaluate_formula(
    formula: str,
    inputs: Mapping[str, ArrayLike],
    only: Only,
    device: str | None,
    threads: int | None,
) -> Result:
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
        warnings.warn(_as_keywords(notice), HostStepWarning, stacklevel=3)
    for statement, info, count in ledger.failures:
        cause = f"{reduced_values(count)} failed with info {info}, and hold{'s' * (count == 1)} NaN"
        warnings.warn(f"{cause}: {bound.explain(info, statement)}", stacklevel=3)
    for text in ledger.warnings:
        warnings.warn(text, stacklevel=3)
    result, items = Result(**outputs), (Item(x.shape, x.dtype) for x in arrays.values())
    result._problem = Evaluated(bound.formula, (*items,), only, (*ledger.failures,))
    return result


def compute(name: str, given: dict[str, Any]) -> Result:
    """`given` holds the arguments of the function for that operation."""
    inputs, options = OPERATIONS[name].sort_arguments(given)
    arrays: tuple[Any, ...] = tuple(map(adopt, inputs))
    layouts = [(x.shape, x.dtype, None if isinstance(x, np.ndarray) else x.gpu) for x in arrays]
    settings, prepare = [given["device"], given["threads"], *options.values()], _prepare
    if not _PLAIN_TYPES.issuperset(map(type, settings)):
        settings = [*map(_plain, settings)]
        if not _PLAIN_TYPES.issuperset(map(type, settings)):
            prepare = _prepare.__wrapped__  # type: ignore[assignment]
    device, threads = settings[:2]
    notices: Sequence[str] = ()
    try:
        only = _names(given["only"])
        problem, call, names = prepare(circumstances(), name, (*layouts,), only, *settings)
        if isinstance(call, Call):
            outputs, caveats = call.compute(arrays, threads)
            found = dict(zip(names, outputs, strict=False))
        elif call:
            found, caveats, notices = call.compute(arrays)
        else:
            gpus = [gpu for _, _, gpu in layouts if gpu is not None]
            solver = open_solver(problem, device, threads, gpus)
    except InputError as error:
        raise InputError(_as_keywords(str(error))) from None
    if not call:
        found, caveats = solver.solve_whole(arrays)
        notices = solver.notices()
    result = Result(**found)
    for notice in notices:
        warnings.warn(_as_keywords(notice), HostStepWarning, stacklevel=3)
    for text in caveats.warnings(problem.operation, problem.batch) if caveats else ():
        warnings.warn(_as_keywords(text), stacklevel=3)
    result._problem = problem
    return result


@lru_cache(MOST_PREPARED, typed=True)
def _prepare(
    circumstances: Hashable,
    name: str,
    layouts: Sequence[tuple[Any, Any, int | None]],
    only: Sequence[str] | None,
    device: str | None,
    threads: int | None,
    *values: Any,
) -> "tuple[Problem, Call | CudaCall | None, tuple[str, ...]]":
    """The problem, a call if it has one, and the names of its outputs. A layout is the shape, dtype
    and GPU of an input. `values` are those of the options, among which True, 1 and 1.0 differ."""
    kind = OPERATIONS[name]
    own = kind.declared_options()
    operation = kind(**{key: _option(key, own[key], x) for key, x in zip(own, values, strict=True)})
    _, dtypes, gpus = zip(*layouts, strict=True)
    problem = bind(operation, [Item(shape, dtype) for shape, dtype, _ in layouts], only)
    call = prepare_call(problem, device, threads, dtypes, gpus)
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
