"""One large matrix on all cores, beside SciPy with the same LAPACK driver, and PyTorch."""

from itertools import product

from benchmarks.common import add_names, describe_machine, figure, section_parser
from benchmarks.memory import print_line
from benchmarks.peers import PEERS, load_peers
from benchmarks.race import enter_lacli, enter_peer, take_turns
from benchmarks.workloads import THRESHOLD, WORKLOADS, make_inputs
from lacli.backends import usable_cores
from lacli.operations import DTYPES


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--ops", WORKLOADS, WORKLOADS)
    add_names(parser, "--dtypes", DTYPES, ["float64"])
    add_names(parser, "--peers", [*PEERS, "none"], ["scipy", "torch"])
    parser.add_argument("--size", type=int, default=2048, help="the order of the matrix")
    parser.add_argument("--rounds", type=int, default=0, help="turns after a first glance")
    options = parser.parse_args(argv)

    peers = load_peers(options.peers)
    print(describe_machine(peer.module for peer in peers))
    print("milliseconds, and lacli's time over SciPy's; ! marks an inaccurate result\n")
    names = ["lacli", *(peer.name for peer in peers)]
    print_line("operation", "dtype", "order", *names, "/ SciPy", "residual")
    accurate = True
    for dtype, operation in product(options.dtypes, options.ops):
        inputs = make_inputs(operation, (options.size, options.size), dtype)
        ours = enter_lacli(operation, inputs)
        field = {"lacli": ours} | {
            peer.name: enter_peer(peer, operation, inputs, usable_cores(), whole=True)
            for peer in peers
            if operation in peer.routines
        }
        take_turns(list(field.values()), options.rounds)
        times = {
            name: figure(entry.microseconds / 1000) + ("" if entry.ratio < THRESHOLD else "!")
            for name, entry in field.items()
        }
        print_line(
            operation,
            dtype,
            str(options.size),
            *(times.get(name, "-") for name in names),
            f"{ours.microseconds / field['SciPy'].microseconds:.2f}" if "SciPy" in field else "-",
            f"{ours.ratio:.2f}",
        )
        accurate &= ours.ratio < THRESHOLD
    return int(not accurate)
