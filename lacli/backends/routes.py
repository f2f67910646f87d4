"""Which way a problem takes: a pure function of the problem and the machine."""

from collections.abc import Sequence
from math import prod
from typing import Literal, NamedTuple

from lacli.operations import Problem

#: From this span on, one LAPACK call can use several cores; from the next, it is best at it.
THREADED_FROM = 256
ALWAYS_THREADED_FROM = 2048

#: The values of a formula go in lanes up to so many entries, or as far as its commands do.
MOST_IN_LANES = 200**2

#: So many GPU threads run in step.
WARP = 32
#: A block of threads takes a matrix whose shorter and longer side are at most these.
BATCH_SHORTER, BATCH_LONGER = 512, 4096
#: Above this shorter side, a few matrices leave most blocks idle, and the libraries are faster.
FEW_FROM, FEW = 256, 8

#: Seconds to start a GPU, and further ones to load cuSOLVER.
START, LOAD_LIBRARIES = 0.6, 0.3
#: Bytes per second to and from the GPU, from memory that is not pinned into fresh arrays.
LINK = 5e9
#: The lanes take this share of the time that `Cost.nanoseconds` gives for a core.
IN_LANES = 0.55


class Machine(NamedTuple):
    isa: str
    threads: int
    #: Whether to use a GPU.
    gpu: Literal["no", "yes", "if faster"] = "no"
    gpu_started: bool = False


class Route(NamedTuple):
    """docs/architecture.md describes the routes of the CPU, and docs/gpu.md those of a GPU."""

    name: Literal["lanes", "per-matrix", "threaded", "threads", "squads", "batch", "libraries"]
    #: The instruction set, on the CPU.
    isa: str = ""
    #: Lanes of two vectors.
    wide: bool = False
    #: If the CPU stands in for the GPU, what it is that the GPU cannot do.
    host_step: str = ""

    @property
    def on_gpu(self) -> bool:
        return self.name in ("threads", "squads", "batch", "libraries")


def choose_route(problem: Problem, machine: Machine) -> Route:
    on_cpu = _on_cpu(problem, machine)
    if machine.gpu == "no":
        return on_cpu
    if gap := problem.operation.gpu_gap(problem.shape, problem.count, problem.arrays):
        return on_cpu._replace(host_step=gap if machine.gpu == "yes" else "")
    on_gpu = _on_gpu(problem)
    faster = machine.gpu == "yes" or _gpu_is_faster(problem, on_gpu, on_cpu, machine)
    return on_gpu if faster else on_cpu


def choose_stage_route(
    calls: Sequence[Problem], products: Sequence[Problem], entries: int, machine: Machine
) -> Route:
    """That of the steps of a formula that run together, whose largest value has so many entries.

    Its commands decide, so that each takes its own route if they agree.
    """
    deciding = calls or products
    most = max([MOST_IN_LANES, *(x.entries for x in deciding)])
    if entries <= most and all(_on_cpu(x, machine).name == "lanes" for x in deciding):
        return Route("lanes", machine.isa)
    threaded = any(_on_cpu(x, machine).name == "threaded" for x in (*calls, *products))
    return Route("threaded" if threaded else "per-matrix", machine.isa)


def _on_cpu(problem: Problem, machine: Machine) -> Route:
    """Only the threaded route depends on the count and the threads, so on the others a matrix gives
    the same bits in any batch."""
    operation, span = problem.operation, problem.span
    cutoff = operation.tuning.cutoff(problem.dtype, machine.isa)
    if span <= cutoff.lanes and not operation.lapack_option:
        return Route("lanes", machine.isa, wide=span <= cutoff.wide and machine.isa != "baseline")
    few = 2 * problem.count <= machine.threads or span >= ALWAYS_THREADED_FROM
    threaded = few and span >= THREADED_FROM and operation.uses_blas
    return Route("threaded" if threaded else "per-matrix", machine.isa)


def _on_gpu(problem: Problem) -> Route:
    operation, shape = problem.operation, problem.shape
    cutoff = operation.tuning.gpu_cutoff(problem.dtype)
    # A squad has a thread for each row or column, most of which an oblong matrix would leave idle.
    side = max(max(operand.shape) for operand in problem.operands)
    order = side if (squad := operation.tuning.squad) and squad.banded else min(shape)
    most = min(cutoff.squad_side, max(WARP, 2 * order))
    if squad and squad.sized_by_a and max(shape) <= WARP:
        most = WARP
    in_squad = problem.entries <= cutoff.squad_entries and side <= most
    if in_squad and order >= cutoff.squad_from:
        return Route("squads")
    if problem.entries <= cutoff.thread_entries:
        return Route("threads")
    if in_squad:
        return Route("squads")
    few = min(shape) > FEW_FROM and problem.count <= FEW
    large = min(shape) > BATCH_SHORTER or max(shape) > BATCH_LONGER
    has_library = operation.uses_blas and not operation.lacks_gpu_library(problem.arrays)
    return Route("libraries" if has_library and (few or large) else "batch")


def _gpu_is_faster(problem: Problem, route: Route, rival: Route, machine: Machine) -> bool:
    """An estimate, for data on the host."""
    # What does not call BLAS does a few steps per entry, and the copies would take longer.
    if not problem.operation.uses_blas:
        return False
    on_core, on_gpu = problem.operation.tuning.cost.nanoseconds
    if rival.name == "lanes":
        on_core *= IN_LANES
    work = problem.count * problem.work * 1e-9
    work *= problem.real_dtype.itemsize / 8 * (3 if problem.dtype.kind == "c" else 1)
    moved = sum(prod(operand.batch + operand.shape) for operand in problem.operands)
    moved *= problem.dtype.itemsize
    moved += problem.count * sum(item.nbytes for item in problem.outputs.values())

    # Cores that share one matrix gain less than cores with a matrix each.
    cores: float = max(min(machine.threads, problem.count), machine.threads**0.5)
    seconds = moved / LINK + work * on_gpu + 1e-3
    if not machine.gpu_started:
        seconds += START + LOAD_LIBRARIES * (route.name == "libraries")
    return work * on_core / cores > seconds
