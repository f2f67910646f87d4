"""Formulas on a GPU, with the data there: whole jobs beside PyTorch and jax.jit.

Times are nanoseconds for one item, by the wall clock, of the best call. The exit code is 1 if a job
with a target is less than twice as fast as the faster peer.
"""

import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import lacli
from benchmarks.common import add_names, describe_machine, figure, section_parser
from benchmarks.formulas import check
from benchmarks.gpu_cells import best_seconds
from benchmarks.jobs import JOBS, Job
from lacli.errors import HostStepWarning

TARGET = 2
Call = Callable[[], dict[str, Any]]


def in_pytorch(job: Job, inputs: dict[str, Any]) -> Call:
    import torch

    def call() -> dict[str, Any]:
        with torch.device("cuda"):
            arrays = job.function(torch, **inputs)
        torch.cuda.synchronize()
        return arrays

    return call


def in_jax(job: Job, inputs: dict[str, Any]) -> Call:
    import jax

    jax.config.update("jax_enable_x64", True)
    # Its default would round the factors of a single-precision product to 11 bits.
    jax.config.update("jax_default_matmul_precision", "highest")
    placed = {name: jax.dlpack.from_dlpack(x) for name, x in inputs.items()}
    compiled = jax.jit(lambda x: job.function(jax.numpy, **x)).lower(placed).compile()
    return lambda: jax.block_until_ready(compiled(placed))


PEERS = {"torch": in_pytorch, "jax": in_jax}


def on_host(arrays: dict[str, Any]) -> dict[str, np.ndarray]:
    import torch

    return {name: torch.from_dlpack(x).numpy(force=True) for name, x in arrays.items()}


def time_peer(name: str, peer: str, inputs: dict[str, Any], found: dict[str, Any]) -> float:
    """Seconds. A peer that refuses so long a batch gets it in 2, 4, 8, ... parts."""
    parts = 1
    while True:
        some = {key: x[: -(-len(x) // parts)] if x.ndim > 2 else x for key, x in inputs.items()}
        try:
            seconds, result = best_seconds(PEERS[peer](JOBS[name], some))
        except Exception:  # Each library has its own.
            if (parts := 2 * parts) > 4096:
                raise
            continue
        arrays = on_host(result)
        check(name, {key: found[key][: len(x)] for key, x in arrays.items()}, arrays)
        return seconds * parts


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--jobs", JOBS, JOBS)
    add_names(parser, "--peers", [*PEERS, "none"], PEERS)
    parser.add_argument("--scale", type=float, default=1, help="times the CPU's number of items")
    options = parser.parse_args(argv)

    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    warnings.simplefilter("error", HostStepWarning)
    import torch

    print(f"{torch.cuda.get_device_name()}; {describe_machine()}")
    missed = False
    for name in options.jobs:
        job = JOBS[name]
        count = round(job.count * options.scale)
        inputs = {key: torch.from_numpy(x).cuda() for key, x in job.inputs(count).items()}
        ours, result = best_seconds(lambda: vars(lacli.evaluate(job.formula, inputs)))  # noqa: B023
        found = on_host(result)
        times = {x: time_peer(name, x, inputs, found) for x in PEERS if x in options.peers}
        torch.cuda.empty_cache()
        line = f"{name:12}{count:>12,} items: lacli {figure(ours * 1e9 / count)}"
        line += "".join(f", {peer} {figure(x * 1e9 / count)}" for peer, x in times.items())
        if times:
            lead = min(times.values()) / ours
            misses = bool(job.floor) and lead < TARGET
            line += f"; {figure(lead)}×{' MISSED' * misses}"
            missed |= misses
        print(line, flush=True)
    return int(missed)
