"""The speed-up of all cores over one thread, on the usual path and on per-matrix LAPACK."""

from contextlib import nullcontext
from itertools import product

from benchmarks.common import (
    LAPACK,
    add_names,
    describe_machine,
    figure,
    forced,
    section_parser,
    shapes,
)
from benchmarks.memory import print_line
from benchmarks.race import enter_lacli, take_turns
from benchmarks.workloads import THRESHOLD, WORKLOADS, count_for, make_inputs
from lacli.backends import open_solver, usable_cores
from lacli.operations import DTYPES, OPERATIONS, bind

ROUTES = {"usual": nullcontext, "lapack": forced(LAPACK)}


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    without_options = [name for name in WORKLOADS if WORKLOADS[name].call is None]
    add_names(parser, "--ops", without_options, ["eigh", "svd"])
    add_names(parser, "--dtypes", DTYPES, ["float64"])
    add_names(parser, "--routes", ROUTES, ROUTES)
    parser.add_argument("--sizes", type=shapes, default="8,32,128", help="such as 8,3x2")
    parser.add_argument("--threads", type=int, default=usable_cores(), help="to set against one")
    parser.add_argument("--megabytes", type=float, default=2, help="of input for each thread")
    parser.add_argument("--rounds", type=int, default=2, help="turns after a first glance")
    options = parser.parse_args(argv)

    threads = options.threads
    print(describe_machine())
    print(f"µs per matrix on stacks of {options.megabytes * threads:g} MiB\n")
    print_line(
        "operation", "dtype", "shape", " " * 6 + "path", "1 thread", str(threads), "speed-up"
    )
    accurate = True
    for route, dtype, operation, shape in product(
        options.routes, options.dtypes, options.ops, options.sizes
    ):
        count = count_for(options.megabytes * threads, shape, dtype, threads)
        inputs = make_inputs(operation, (count, *shape), dtype)
        with ROUTES[route]():
            path = open_solver(bind(OPERATIONS[operation](), inputs), "cpu", threads).route.name
            one, many = (enter_lacli(operation, inputs, number) for number in (1, threads))
            take_turns([one, many], options.rounds)
        passed = max(one.ratio, many.ratio) < THRESHOLD
        print_line(
            operation,
            dtype,
            "{}×{}".format(*shape),
            f"{path:>10}",
            figure(one.microseconds),
            figure(many.microseconds),
            f"{one.microseconds / many.microseconds:.2f}×" if passed else "inaccurate",
        )
        accurate &= passed
    return int(not accurate)
