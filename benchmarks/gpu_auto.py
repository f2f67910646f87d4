"""The estimate behind `--device auto`, beside the clock, for float64 arrays on the host.

For each cell it prints the milliseconds on all cores and on a GPU that has started, and the time of
the estimate's choice over the better one. The last columns are what `Cost.nanoseconds` stands for:
the nanoseconds for a unit of work on one core, and on the GPU without the copies.
"""

import warnings
from functools import partial
from itertools import product

from benchmarks.common import add_names, describe_machine, figure, section_parser
from benchmarks.gpu_cells import Cell, Pace, best_seconds
from benchmarks.workloads import WORKLOADS, lacli_function
from lacli.backends import machine_for
from lacli.backends.routes import choose_route
from lacli.errors import HostStepWarning


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--ops", WORKLOADS, WORKLOADS)
    parser.add_argument("--sizes", default="16,64,256", help="orders")
    parser.add_argument("--megabytes", type=float, default=128, help="of one input")
    options = parser.parse_args(argv)

    warnings.simplefilter("ignore", HostStepWarning)
    machine = machine_for(None)
    print(describe_machine())
    print(f"{'':20}{'n':>5}{'cpu':>8}{'cuda':>8}{'choice':>8}{'loss':>6}{'core':>9}{'GPU':>10}")
    for operation, order in product(options.ops, map(int, options.sizes.split(","))):
        cell = Cell(operation, order, "float64", options.megabytes, Pace(patience=0))
        call = partial(lacli_function(operation), *(x.cpu().numpy() for x in cell.inputs))
        seconds = {}
        for device in ("cpu", "cuda"):
            seconds[device], result = best_seconds(partial(call, device=device), 0)
        problem = result._problem
        route = choose_route(problem, machine._replace(gpu="if faster", gpu_started=True))
        choice, work = "cuda" if route.on_gpu else "cpu", problem.count * problem.work
        print(
            f"{operation:20}{order:5}{figure(seconds['cpu'] * 1e3):>8}"
            f"{figure(seconds['cuda'] * 1e3):>8}{choice:>8}"
            f"{figure(seconds[choice] / min(seconds.values())):>6}"
            f"{figure(seconds['cpu'] * machine.threads * 1e9 / work):>9}"
            f"{figure(cell.time_lacli() * 1e3 / problem.work):>10}",
            flush=True,
        )
    return 0
