"""Picks and loads a native module. Knows nothing of files."""

import os
import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from lacli.backends.base import Block, BlockSolver, Solver
from lacli.backends.calls import Call
from lacli.backends.cores import usable_cores
from lacli.backends.cpu import CpuSolver, chosen_isa
from lacli.backends.foreign import adopt
from lacli.backends.routes import Machine, choose_route
from lacli.errors import InputError
from lacli.operations import Problem

if TYPE_CHECKING:
    from lacli.backends.cuda_calls import CudaCall
    from lacli.backends.formula import FormulaSolver
    from lacli.formulas import Bound

__all__ = [
    "Block",
    "BlockSolver",
    "Solver",
    "adopt",
    "chosen_device",
    "machine_for",
    "open_formula_solver",
    "open_solver",
    "prepare_call",
    "usable_cores",
]

#: The native modules count threads in 32 bits.
_THREADS_LIMIT = 2**31 - 1


def machine_for(threads: int | None) -> Machine:
    if threads is None:
        threads = usable_cores()
    if isinstance(threads, bool) or not isinstance(threads, int) or threads < 1:
        raise InputError(f"--threads is a whole number of at least 1, not {threads!r}")
    if threads > _THREADS_LIMIT:
        raise InputError(f"--threads is too large; this process has {usable_cores()} cores to use")
    return Machine(chosen_isa(), threads)


def chosen_device(device: str | None, inputs_on: Collection[int]) -> str:
    origin = "LACLI_DEVICE" if device is None else "--device"
    if inputs_on and device in (None, "auto", "cuda"):
        device = f"cuda:{min(inputs_on)}"
    if device is None:
        device = os.environ.get("LACLI_DEVICE") or "cpu"
    if not re.fullmatch(r"cpu|auto|cuda(:[0-9]+)?", str(device)):
        raise InputError(f"{origin} is one of cpu, cuda, cuda:N, auto, not {device!r}")
    return device


def open_formula_solver(
    bound: "Bound", device: str | None, threads: int | None, inputs_on: Collection[int] = ()
) -> "FormulaSolver":
    """`inputs_on` names the GPUs that hold inputs. Then the results lie on the GPU too."""
    from lacli.backends.formula import FormulaSolver
    from lacli.backends.processor import Processor

    device, machine = chosen_device(device, inputs_on), machine_for(threads)
    if device == "cpu":
        return FormulaSolver(bound, Processor(machine))

    from lacli.backends.cuda_formula import open_on_gpu

    return open_on_gpu(bound, machine, device, inputs_on)


def open_solver(
    problem: Problem,
    device: str | None = None,
    threads: int | None = None,
    inputs_on: Collection[int] = (),
) -> Solver:
    """The solver for `problem`. Loads what its route needs, and refuses what it cannot do.

    `inputs_on` names the GPUs that hold inputs, which are computed where they lie.
    """
    device, machine = chosen_device(device, inputs_on), machine_for(threads)
    threads = machine.threads
    if device == "cpu":
        return CpuSolver(problem, choose_route(problem, machine), threads)

    from lacli.backends.cuda import CudaSolver
    from lacli.backends.cuda_devices import check_inputs_lie_on, started_gpus, usable_gpu

    wish: Final = "if faster" if device == "auto" else "yes"
    route = choose_route(problem, machine._replace(gpu=wish, gpu_started=bool(started_gpus)))
    if device != "auto":
        gpu = int(device.partition(":")[2] or 0)
    elif not route.on_gpu or (found := usable_gpu()) is None:
        return CpuSolver(problem, choose_route(problem, machine), threads)
    else:
        gpu = found
    check_inputs_lie_on(gpu, inputs_on)
    return CudaSolver(problem, route, threads, gpu)


def prepare_call(
    problem: Problem,
    device: str | None,
    threads: int | None,
    dtypes: Sequence[np.dtype[Any]],
    gpus: Sequence[int | None],
) -> "Call | CudaCall | None":
    """For a problem that goes in lanes, or whose inputs all lie on the GPU that computes it. Each
    input has a dtype, and a GPU unless it is on the host."""
    if len(set(gpus)) > 1:
        return None
    machine, gpu = machine_for(threads), gpus[0]
    if gpu is None:
        if chosen_device(device, ()) != "cpu" or not Call.suits(problem):
            return None
        route = choose_route(problem, machine)
        return Call(problem, route, dtypes) if route.name == "lanes" else None

    from lacli.backends.cuda_calls import CudaCall

    route = choose_route(problem, machine._replace(gpu="yes"))
    if chosen_device(device, [gpu]) != f"cuda:{gpu}" or not route.on_gpu:
        return None
    return CudaCall(problem, route, machine.threads, gpu) if CudaCall.suits(problem) else None
