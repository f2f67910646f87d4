"""Which way a problem takes on a GPU. docs/gpu.md has the same as a table."""

from math import prod
from typing import Literal

from lacli.operations import Problem

Route = Literal["threads", "batch", "libraries", "host"]

#: A thread takes a matrix of its own if the largest array of one has at most so many bytes.
THREAD_BYTES = 1200
#: Kernels that iterate hold more arrays. A tridiagonal system has only one thread on any route.
THREAD_SHARE = dict.fromkeys(("svd", "eigh", "eig", "schur", "lstsq"), 2 / 3)
THREAD_SHARE["tridiagonal-solve"] = 4
#: A block of threads takes a matrix up to this order, and up to this extent if it is not square.
BATCH_ORDER, BATCH_EXTENT = 512, 4096
#: Above this order, a few matrices leave most blocks idle, and the libraries are faster.
FEW_FROM, FEW = 256, 8
#: A tridiagonal system is one thread's work, and it takes so many threads to match a core.
MANY = 256
#: What cuSOLVER lacks, and the order up to which our kernels make up for it.
WITHOUT_LIBRARY = {"hessenberg": 1024, "schur": 512}


def choose_route(problem: Problem) -> tuple[Route, str]:
    """The route and, if that is the host, what it is that the GPU cannot do."""
    operation, shape = problem.operation, problem.operands[0].shape
    order = min(shape)
    if operation.needs_lapack:
        return "host", f"{operation.name} with --{'pivoting' if operation.name == 'qr' else 'sort'}"
    most = THREAD_BYTES * THREAD_SHARE.get(operation.name, 1)
    if largest_entries(problem) * problem.dtype.itemsize <= most:
        return "threads", ""

    if operation.name == "tridiagonal-solve" and shape[1] > BATCH_EXTENT and problem.count < MANY:
        return "host", f"tridiagonal-solve of fewer than {MANY} systems above order {BATCH_EXTENT}"
    if not operation.uses_blas:
        return "batch", ""
    step, limit = operation.name, WITHOUT_LIBRARY.get(operation.name)
    if "left_eigenvectors" in problem.arrays:
        step, limit = "eig with left eigenvectors", WITHOUT_LIBRARY["schur"]
    if limit:
        return ("batch", "") if order <= limit else ("host", f"{step} above order {limit}")
    few = order > FEW_FROM and problem.count <= FEW
    large = order > BATCH_ORDER or max(shape) > BATCH_EXTENT
    return "libraries" if few or large else "batch", ""


def largest_entries(problem: Problem) -> int:
    """The entries of the largest input or array of one matrix."""
    shapes = [operand.shape for operand in problem.operands]
    return max(1, *map(prod, shapes), *(prod(item.shape) for item in problem.arrays.values()))
