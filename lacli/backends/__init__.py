"""Picks and loads a native module. Knows nothing of files."""

import os
import re

from lacli.backends.base import Block, Solver
from lacli.backends.cores import usable_cores
from lacli.errors import InputError, MachineError
from lacli.operations import Problem

__all__ = ["Block", "Solver", "open_solver", "usable_cores"]


def open_solver(problem: Problem, device: str | None = None, threads: int | None = None) -> Solver:
    """The solver for `problem`. Loads what its route needs, and refuses what it cannot do."""
    origin = "LACLI_DEVICE" if device is None else "--device"
    if device is None:
        device = os.environ.get("LACLI_DEVICE") or "cpu"
    if not re.fullmatch(r"cpu|auto|cuda(:[0-9]+)?", str(device)):
        raise InputError(f"{origin} is one of cpu, cuda, cuda:N, auto, not {device!r}")
    if threads is None:
        threads = usable_cores()
    if not isinstance(threads, int) or threads < 1:
        raise InputError(f"--threads is a whole number of at least 1, not {threads!r}")
    if device.startswith("cuda"):
        raise MachineError("this build of lacli has no CUDA module; give --device cpu")

    from lacli.backends.cpu import CpuSolver

    return CpuSolver(problem, threads)
