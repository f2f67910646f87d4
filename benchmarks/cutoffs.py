"""Finds the orders at which wide lanes give way to narrow lanes, and those to LAPACK.

Prints `wide` and `lanes` for an operation's `Tuning`. Each search is a bisection over a ladder of
orders, so it takes for granted that two routes cross once.
"""

import os
import sys
from bisect import bisect_left
from itertools import product
from unittest.mock import patch

from benchmarks.common import (
    LAPACK,
    NARROW,
    WIDE,
    add_names,
    describe_machine,
    figure,
    forced,
    section_parser,
)
from benchmarks.race import GLANCE_SECONDS, enter_lacli, take_turns
from benchmarks.workloads import THRESHOLD, WORKLOADS, count_for, make_inputs
from lacli.backends.cpu import supported_isas
from lacli.operations import DTYPES

ROUTES = {"wide": WIDE, "narrow": NARROW, "lapack": LAPACK}
#: For each pair of routes: the orders to try, and a count that fills the lanes of both. Orders
#: that are large powers of two are left out: their cache conflicts are theirs alone.
LADDERS = {
    ("wide", "narrow"): ((2, 3, 4, 6, 8, 12, 16, 20, 24, 33, 40, 48), 64),
    ("narrow", "lapack"): ((8, 12, 16, 24, 33, 40, 48, 56, 66, 80, 96, 112, 132, 160, 200), 16),
}


def last_win(operation: str, dtype: str, pair: tuple[str, str], threads: int, verbose: bool) -> int:
    """The largest order on the ladder at which the first route beats the second, or 0."""
    orders, lanes = LADDERS[pair]

    def loses(n: int) -> bool:
        count = count_for(threads, (n, n), dtype, lanes * threads)
        inputs = make_inputs(operation, (count, n, n), dtype)
        field = [enter_lacli(operation, inputs, threads, forced(ROUTES[route])) for route in pair]
        if max(entry.ratio for entry in field) >= THRESHOLD:
            sys.exit(f"{operation} is inaccurate for {dtype} at order {n}")
        first, second = field
        if 2 / 3 < first.microseconds / second.microseconds < 3 / 2:
            take_turns(field, rounds=2, seconds=GLANCE_SECONDS)
        if verbose:
            times = zip(pair, (figure(entry.microseconds) for entry in field), strict=True)
            print(f"    # {operation} {dtype} {n}:", *(f"{route} {t} µs" for route, t in times))
        return first.microseconds > second.microseconds

    return (0, *orders)[bisect_left(orders, True, key=loses)]


def main(argv: list[str]) -> None:
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--ops", WORKLOADS, WORKLOADS)
    add_names(parser, "--dtypes", DTYPES, DTYPES)
    add_names(parser, "--isas", supported_isas(), supported_isas())
    parser.add_argument("--threads", type=int, default=1, help="for every route")
    parser.add_argument("--verbose", action="store_true", help="print each time that is measured")
    options = parser.parse_args(argv)

    print(describe_machine())
    for isa, operation in product(options.isas, options.ops):
        if operation == options.ops[0]:
            print(f"\n# {isa}, for {', '.join(options.dtypes)}")
        row = []
        for dtype in options.dtypes:
            with patch.dict(os.environ, LACLI_ISA=isa):
                wide, lanes = (
                    last_win(operation, dtype, pair, options.threads, options.verbose)
                    for pair in LADDERS
                )
            row.append((wide, max(wide, lanes)))
        wide_row, lanes_row = zip(*row, strict=True)
        print(f"{operation}: wide Spans{wide_row}, lanes Spans{lanes_row}", flush=True)
