"""From file to file on a GPU, whole process: beside scripts, the CPU and `--device auto`.

The jobs are `svd` of small matrices, where many cores win, and `eig` of larger ones, where the GPU
does.

Every time is the best of several runs, to a new output with the input in the page cache. A script
that would take too long is timed on two parts of the stack, and the line through them is extended.
The exit code is 1 if a target is missed.
"""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import h5py
import numpy as np

from benchmarks.common import add_names, describe_machine, section_parser
from benchmarks.files import LACLI, PYTHON, SCRIPT
from benchmarks.workloads import THRESHOLD, WORKLOADS, count_for, make_inputs, worst_ratio

ARRAYS = WORKLOADS["svd"].arrays
SCRIPTS = {
    "torch": "result = [x.cpu() for x in torch.linalg.svd(torch.from_numpy(a).cuda())]",
    "cupy": "result = [x.get() for x in cupy.linalg.svd(cupy.asarray(a))]",
}
#: Order → how many times faster than the faster script lacli has to be, and the parts that the
#: scripts get, if not the whole stack.
CASES = {8: (2, ()), 64: (20, (16, 1024))}
EIG_ORDER = 256
AUTO_WITHIN = 1.25


def write_input(path: Path, order: int, count: int) -> Path:
    (stack,) = make_inputs(
        "svd", (min(count, count_for(16, (order, order), "float64")), order, order), "float64"
    )
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("a", (count, order, order), stack.dtype)
        for start in range(0, count, len(stack)):
            dataset[start : start + len(stack)] = stack[: count - start]
    return path


def seconds(
    command: Sequence[str],
    source: Path,
    options: Sequence[str] = (),
    repeat: int = 1,
    operation: str = "svd",
) -> float:
    output, times = source.with_name("out.h5"), []
    for _ in range(repeat):
        start = time.perf_counter()
        subprocess.run([*command, source, output, *options], check=True)
        times.append(time.perf_counter() - start)
        with h5py.File(source) as inputs, h5py.File(output) as file:
            sample = np.unique(np.linspace(0, len(inputs["a"]) - 1, 16).astype(int))
            ratio = worst_ratio(
                operation,
                [inputs["a"][sample]],
                [file[name][sample] for name in WORKLOADS[operation].arrays],
            )
        output.unlink()
        if not ratio < THRESHOLD:
            raise SystemExit(f"the result is wrong: its test ratio is {ratio:.3g}")
    return min(times)


def script_seconds(peer: str, source: Path, order: int, count: int, repeat: int) -> float:
    text = SCRIPT.format(imports=f"import {peer}", compute=SCRIPTS[peer], names=ARRAYS)
    command, parts = [*PYTHON, "-c", text], CASES[order][1]
    if not parts:
        whole = seconds(command, source, repeat=repeat)
        print(f"  {peer + ' script':28}{whole:8.2f} s", flush=True)
        return whole
    few, more = (
        seconds(command, write_input(source.with_name("part.h5"), order, part)) for part in parts
    )
    whole = few + (more - few) * (count - parts[0]) / (parts[1] - parts[0])
    measured = f"{few:.2f} s on {parts[0]} and {more:.2f} s on {parts[1]} matrices"
    print(f"  {peer + ' script':28}{whole:8.2f} s, from {measured}", flush=True)
    return whole


def judge(what: str, value: float, target: float, met: bool) -> bool:
    print(f"  {what:28}{value:8.2f}×  target {target:g}×: {'met' if met else 'MISSED'}", flush=True)
    return met


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--peers", [*SCRIPTS, "none"], SCRIPTS)
    parser.add_argument("--megabytes", type=float, default=1e9 / 2**20, help="of the input")
    parser.add_argument("--repeat", type=int, default=2, help="runs of each command")
    parser.add_argument("--folder", type=Path, help="for the files; the temporary one by default")
    options = parser.parse_args(argv)
    peers = [peer for peer in options.peers if peer in SCRIPTS and find_spec(peer)]

    print(describe_machine())
    orders = [*(("svd", n) for n in CASES), ("eig", EIG_ORDER)]
    stacks = [(name, n, count_for(options.megabytes, (n, n), "float64")) for name, n in orders]
    verdicts = []
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        for name, order, count in [("svd", 8, 10), *stacks]:
            print(f"{name} of {count:,} matrices of {order}×{order}")
            source, times = write_input(Path(folder, "in.h5"), order, count), {}
            for device in ("cpu", "cuda", "auto"):
                times[device] = seconds(
                    [*LACLI, name], source, ["--quiet", "--device", device], options.repeat, name
                )
                print(f"  {'lacli --device ' + device:28}{times[device]:8.2f} s", flush=True)
            behind = times["auto"] / min(times["cpu"], times["cuda"])
            verdicts.append(
                judge("auto over the better device", behind, AUTO_WITHIN, behind <= AUTO_WITHIN)
            )
            if peers and count > 10 and name == "svd":
                fastest = min(
                    script_seconds(peer, source, order, count, options.repeat) for peer in peers
                )
                speedup, target = fastest / times["cuda"], CASES[order][0]
                verdicts.append(judge("cuda's speed-up", speedup, target, speedup >= target))
    return int(not all(verdicts))
