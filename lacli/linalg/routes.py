"""The fastest route for the count at hand. A few matrices would leave most lanes idle."""

from functools import lru_cache
from math import ceil, log2, prod

import numpy as np

from lacli.backends.cpu import lane_count
from lacli.backends.routes import THREADED_FROM, Machine, Route, choose_route
from lacli.linalg.break_even import BREAK_EVEN, SPANS
from lacli.operations import Problem
from lacli.operations.base import NO_CONVERGENCE

#: Nanoseconds of work that pay for waking another thread: for lanes, and for LAPACK.
LANES_SHARE, LAPACK_SHARE = 20_000, 250_000


def fastest_route(problem: Problem, machine: Machine, lanes: bool = True) -> Route:
    usual, count, threads = choose_route(problem, machine), problem.count, machine.threads
    if lanes and usual.name == "lanes":
        narrow = usual._replace(wide=False)
        groups = ceil(count / lane_count(problem, narrow))
        if groups >= 4 * threads:
            return usual
        lanes_threads = threads if _nanoseconds_of_group(problem) * groups > LANES_SHARE else 1
        lapack_threads = 1 if is_brief_in_lapack(problem) else threads
        in_lanes = ceil(groups / lanes_threads) * _break_even(problem)
        if in_lanes <= ceil(count / lapack_threads):
            return narrow if groups % (2 * lanes_threads) else usual
    return usual if usual.name == "threaded" else Route("per-matrix", machine.isa)


def chunk_in_lanes(problem: Problem, route: Route) -> int:
    """How many matrices a thread takes at a time."""
    groups = LANES_SHARE / (_nanoseconds_of_group(problem) * (1 + route.wide))
    return lane_count(problem, route) * ceil(groups)


def is_brief_in_lapack(problem: Problem) -> bool:
    """Whether the per-matrix route is fastest on the calling thread, whatever the machine."""
    if problem.count == 1 and problem.span < THREADED_FROM:
        return True
    return problem.count * _nanoseconds_of_group(problem) / _break_even(problem) < 2 * LAPACK_SHARE


def _nanoseconds_of_group(problem: Problem) -> float:
    """For a vector of matrices. The cost is that of one among eight in float64."""
    each = problem.operation.tuning.cost.nanoseconds[0] * problem.work
    if (
        all(len(item.shape) < 2 for item in problem.arrays.values())
        and problem.operation.failure == NO_CONVERGENCE
    ):
        each /= 3  # Vectors take most of the time.
    return 8 * each * (3 if problem.dtype.kind == "c" else 1)


def _break_even(problem: Problem) -> float:
    frame = problem.operation.framed.frame
    counts = BREAK_EVEN[frame][problem.dtype.kind == "c"]
    by_span = _at_octave(counts, log2(problem.span))
    if frame != "svd":
        return by_span
    # The singular vectors of a long, thin matrix cost LAPACK more than its span suggests.
    between = _at_octave(counts, log2(problem.span * max(1, min(problem.shape))) / 2)
    is_full = problem.entries > prod(problem.shape)
    return max(between, min(by_span, 3.5 if is_full else 2))


@lru_cache(1024)
def _at_octave(counts: tuple[float, ...], octave: float) -> float:
    return float(np.interp(octave, _OCTAVES, counts))


_OCTAVES = np.log2(SPANS)
