"""What `--device auto` does: estimates the seconds on either device, without starting the GPU."""

from math import prod

from lacli.backends.cuda_devices import gpu_count, start_gpu, started_gpus
from lacli.backends.cuda_routes import choose_route, largest_entries
from lacli.errors import MachineError
from lacli.operations import Problem

#: Seconds to start a GPU, and further ones to load cuSOLVER.
START, LOAD_LIBRARIES = 0.6, 0.3
#: Bytes per second to and from the GPU, in memory that is not pinned.
LINK = 8e9
#: Nanoseconds per m·n·(min(m, n) + 16) in float64: on one core, and on a GPU for data centres.
COST = {
    "svd": (1.0, 0.008),
    "eigh": (0.45, 0.005),
    "eig": (2.0, 0.012),
    "schur": (1.6, 0.010),
    "hessenberg": (0.25, 0.003),
    "eigh_metric": (0.55, 0.006),
    "tridiagonal": (0.2, 0.003),
    "lstsq": (0.15, 0.002),
    "qr": (0.15, 0.002),
}
ELIMINATION_COST = (0.05, 0.001)


def faster_gpu(problem: Problem, threads: int) -> int | None:
    """The GPU to use, or None for the CPU."""
    route, _ = choose_route(problem)
    # What does not call BLAS does a few steps per entry, and the copies would take longer.
    if route == "host" or not problem.operation.uses_blas:
        return None
    on_core, on_gpu = COST.get(problem.operation.kernel, ELIMINATION_COST)
    work = problem.count * largest_entries(problem) * (min(problem.operands[0].shape) + 16) * 1e-9
    work *= problem.real_dtype.itemsize / 8 * (3 if problem.dtype.kind == "c" else 1)
    moved = sum(prod(operand.batch + operand.shape) for operand in problem.operands)
    moved *= problem.dtype.itemsize
    moved += problem.count * sum(item.nbytes for item in problem.outputs.values())

    # Cores that share one matrix gain less than cores with a matrix each.
    cores = max(min(threads, problem.count), threads**0.5)
    seconds = max(moved / LINK, work * on_gpu) + 1e-3
    if not started_gpus:
        seconds += START + LOAD_LIBRARIES * (route == "libraries")
    if work * on_core / cores <= seconds:
        return None
    return _usable_gpu()


def _usable_gpu() -> int | None:
    try:
        count = gpu_count()
    except MachineError:
        return None
    for index in range(count):
        try:
            start_gpu(index)
        except MachineError:
            continue
        return index
    return None
