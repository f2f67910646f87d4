"""Picks and loads a native module. Knows nothing of files."""

import os
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from lacli.backends.base import Block, Solver
from lacli.backends.cores import usable_cores
from lacli.errors import InputError
from lacli.operations import Problem

if TYPE_CHECKING:
    from lacli.backends.cuda_arrays import CudaArray

__all__ = ["Block", "Solver", "borrow_if_on_gpu", "open_solver", "usable_cores"]

#: DLPack's number for CUDA memory.
_CUDA = 2


def borrow_if_on_gpu(array: Any) -> "CudaArray | None":
    """A view of another library's array, if that lies on an NVIDIA GPU."""
    if not hasattr(array, "__dlpack_device__") or array.__dlpack_device__()[0] != _CUDA:
        return None
    from lacli.backends.cuda_arrays import CudaArray

    return CudaArray.borrow(array)


def open_solver(
    problem: Problem,
    device: str | None = None,
    threads: int | None = None,
    inputs_on: Collection[int] = (),
) -> Solver:
    """The solver for `problem`. Loads what its route needs, and refuses what it cannot do.

    `inputs_on` names the GPUs that hold inputs, which are computed where they lie.
    """
    origin = "LACLI_DEVICE" if device is None else "--device"
    if inputs_on and device in (None, "auto", "cuda"):
        device = f"cuda:{min(inputs_on)}"
    if device is None:
        device = os.environ.get("LACLI_DEVICE") or "cpu"
    if not re.fullmatch(r"cpu|auto|cuda(:[0-9]+)?", str(device)):
        raise InputError(f"{origin} is one of cpu, cuda, cuda:N, auto, not {device!r}")
    if threads is None:
        threads = usable_cores()
    if not isinstance(threads, int) or threads < 1:
        raise InputError(f"--threads is a whole number of at least 1, not {threads!r}")
    gpu = int(device.partition(":")[2] or 0) if device.startswith("cuda") else None
    if device == "auto":
        from lacli.backends.cuda_choice import faster_gpu

        gpu = faster_gpu(problem, threads)
    if gpu is not None:
        from lacli.backends.cuda import CudaSolver

        if elsewhere := set(inputs_on) - {gpu}:
            raise InputError(f"an input lies on cuda:{min(elsewhere)}; move it to cuda:{gpu} first")
        return CudaSolver(problem, gpu, threads)

    from lacli.backends.cpu import CpuSolver

    return CpuSolver(problem, threads)
