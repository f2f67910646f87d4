"""Runs an operation as NumPy would: in its precision, with its errors, and at its cost per call."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import zip_longest
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.linalg import LinAlgError

from lacli.arrays import Array, Item, Shape
from lacli.backends import chosen_device, lapack, machine_for, open_solver, usable_cores
from lacli.backends.calls import MOST_PREPARED, Call, circumstances
from lacli.backends.cpu import CpuSolver
from lacli.backends.routes import Route
from lacli.errors import HostStepWarning, InputError
from lacli.linalg import routes
from lacli.linalg.failures import Verdict, codes_in, warn
from lacli.operations import Operation, bind
from lacli.operations.base import INFO_NOT_FINITE, NOT_POSITIVE, ZERO_PIVOT
from lacli.operations.problem import common_dtype
from lacli.wording import with_keywords

#: NumPy computes single precision in double, and rounds. So do we for a few matrices, and for those
#: of a stack that single precision fails on: "numpy". SciPy does not: "given". With "double", the
#: results are left in double precision too.
Precision = Literal["numpy", "given", "double"]
#: So many matrices fit in one vector of doubles, so single precision would gain them little.
FEW_IN_DOUBLE = 8
EPS, SINGLE_EPS = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)

# threadpoolctl limits only the libraries that are loaded.
lapack.thread_count()


@dataclass(frozen=True, eq=False)
class Task:
    """An operation, the arrays that are wanted of it, and what to say if a matrix fails."""

    operation: Operation
    #: The names of the arrays, with spaces between them.
    only: str
    verdict: Verdict
    precision: Precision = "numpy"
    #: Whether it has to go to LAPACK on the host.
    needs_lapack: bool = False

    def run(self, *arrays: Any) -> list[Any]:
        """The arrays, in the order of the declaration."""
        outputs, info = self.attempt(arrays)
        if info is not None:
            self.verdict.pronounce(info)
        return outputs

    def attempt(self, arrays: tuple[Any, ...]) -> tuple[list[Any], Array | None]:
        """The arrays, and the info codes unless they are all 0."""
        key: tuple[Any, ...] = (self, circumstances())
        for x in arrays:
            key += (x.shape, x.dtype, type(x))
        plan = _plan(*key)
        trouble: object
        if plan.brief:
            outputs, trouble = plan.brief.compute(arrays, 1)
            info = outputs.pop()
        else:
            outputs, trouble, info = plan.solve(arrays)
        if plan.rounded_to:
            outputs = [*map(np.ndarray.astype, outputs, plan.rounded_to)]
        if trouble is None:
            return outputs, None
        if not plan.asks_again or codes_in(info) <= {INFO_NOT_FINITE}:
            return outputs, info
        if plan.is_few and plan.brief:
            # Picking some out would take longer than doing all of them again.
            return self._in_lapack.attempt(arrays)
        outputs, where = [*map(np.asarray, outputs)], (info != 0) & (info != INFO_NOT_FINITE)
        better, codes = self._as_numpy.attempt(tuple(_widened(x, where) for x in arrays))
        info[where] = 0 if codes is None else codes
        for output, items in zip(outputs, better, strict=True):
            output[where] = items
        return outputs, info

    @cached_property
    def _in_lapack(self) -> "Task":
        return replace(self, needs_lapack=True)

    @cached_property
    def _as_numpy(self) -> "Task":
        return replace(self, precision="double", needs_lapack=True)


def _widened(stack: Any, where: Array) -> Array:
    """The items that those places of the batch use, in double precision."""
    array = np.asarray(stack)
    if array.ndim > 2:
        array = np.broadcast_to(array, where.shape + array.shape[-2:])[where]
    return array.astype(np.promote_types(array.dtype, np.float64))


class _Plan:
    """All that is known of a task from the shapes and dtypes of its inputs."""

    def __init__(self, task: Task, inputs: Sequence[Item], on_host: bool) -> None:
        given = _dtype_of(inputs, task.precision)
        wide = np.promote_types(given, np.float64)
        is_alone = on_host and all(len(x.shape) <= 2 for x in inputs)
        like_numpy = task.precision == "numpy"
        self.is_few = is_alone or (on_host and are_few(*(x.shape for x in inputs)))
        dtype = wide if task.precision == "double" or (like_numpy and self.is_few) else given
        try:
            self.problem = problem = bind(task.operation, inputs, task.only.split(), dtype)
        except InputError as error:
            raise LinAlgError(with_keywords(str(error).partition("; if B")[0])) from None
        self.rounded_to: list[np.dtype[Any]] = []
        if like_numpy and dtype != given:
            self.rounded_to = [in_single(item.dtype) for item in problem.arrays.values()]

        # Whether a singular matrix meets a pivot of exactly zero turns on the order of operations.
        # Programs rely on NumPy's answer, so LAPACK has the last word on it.
        has_pivots = task.operation.failure in (ZERO_PIVOT, NOT_POSITIVE)
        self._lanes = not (task.needs_lapack or (has_pivots and is_alone))
        may_raise = has_pivots and not task.operation.valid_when_singular and self._lanes
        #: Whether matrices that fail or are in doubt go to LAPACK in double precision.
        self.asks_again = like_numpy and (dtype != wide or may_raise)

        self._dtypes, self._machine = [x.dtype for x in inputs], machine_for(1)
        device = "cpu" if task.needs_lapack else chosen_device(None, ()) if on_host else "cuda"
        self._on_cpu = device == "cpu"
        self._ways: dict[int, Call | Route] = {}
        #: The call, if the work is too little for a second thread or a GPU.
        self.brief: Call | None = None
        if device in ("cpu", "auto"):
            way = self._way(2)
            if isinstance(way, Call) and way.is_brief:
                self.brief = way
                self.asks_again &= dtype != wide or way.route.name == "lanes"

    def solve(self, arrays: tuple[Any, ...]) -> tuple[list[Any], object, Any]:
        """The arrays; None if all is well with them; and info."""
        threads = min(usable_cores(), lapack.threads_allowed())
        if not self._on_cpu:
            gpus = [x.gpu for x in arrays if not isinstance(x, np.ndarray)]
            solver = open_solver(self.problem, None, threads, gpus)
        elif isinstance(way := self._way(threads), Call):
            outputs, caveats = way.compute(arrays, threads)
            return outputs, caveats, outputs.pop()
        else:
            solver = CpuSolver(self.problem, way, threads)
        solver.marks_doubts = True
        *outputs, codes = solver.solve_whole(arrays)[0].values()
        for notice in solver.notices():
            warn(with_keywords(notice), HostStepWarning)
        info = np.asarray(codes)
        return outputs, np.count_nonzero(info) or None, info

    def _way(self, threads: int) -> Call | Route:
        """A call, or else the route for a solver."""
        if threads not in self._ways:
            machine = self._machine._replace(threads=threads)
            route = routes.fastest_route(self.problem, machine, self._lanes)
            self._ways[threads] = self._call(route, threads) or route
        return self._ways[threads]

    def _call(self, route: Route, threads: int) -> Call | None:
        problem, dtypes = self.problem, self._dtypes
        if not Call.suits(problem):
            return None
        if route.name == "lanes":
            call = Call(problem, route, dtypes, routes.chunk_in_lanes(problem, route))
        elif route.name == "per-matrix" and routes.is_brief_in_lapack(problem):
            call = Call(problem, route, dtypes, problem.count)
        elif route.name == "threaded" or min(threads, problem.count) <= 2:
            call = Call(problem, route, dtypes, lapack_threads=threads)
        else:
            # More threads get copies of OpenBLAS once a solver finds that those pay.
            return None
        call.report_only_trouble()
        return call


@lru_cache(MOST_PREPARED)
def _plan(task: Task, circumstances: Hashable, *layouts: Any) -> _Plan:
    """`layouts` has the shape, the dtype and the type of each input in turn."""
    inputs = [*map(Item, layouts[::3], layouts[1::3])]
    return _Plan(task, inputs, all(issubclass(kind, np.ndarray) for kind in layouts[2::3]))


def _dtype_of(inputs: Sequence[Item], precision: Precision) -> np.dtype[Any]:
    """That of the results. As SciPy does, its functions take half precision too."""
    floats = "efdFD" if precision == "given" else "fdFD"
    for _, dtype in inputs:
        if dtype.kind not in "biu" and dtype.char not in floats:
            raise TypeError(
                f"array type {dtype.name} is unsupported in linalg; "
                "convert it to float32, float64, complex64 or complex128"
            )
    return common_dtype([x.dtype for x in inputs], None)


def are_few(*shapes: Shape) -> bool:
    """Whether the batch that these stacks broadcast to is always computed in double precision."""
    extents = zip_longest(*(shape[-3::-1] for shape in shapes), fillvalue=1)
    return prod(map(max, extents)) <= FEW_IN_DOUBLE


def in_single(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return _SINGLE.get(dtype.char, dtype)


def is_single(array: Any) -> bool:
    return array.dtype.char in "fF"


def default_rtol(a: Any) -> float:
    """max(m, n)·eps, in the precision of the input."""
    return int(max(a.shape[-2:], default=0)) * (SINGLE_EPS if is_single(a) else EPS)


_SINGLE: dict[str, np.dtype[Any]] = {"d": np.dtype(np.float32), "D": np.dtype(np.complex64)}
