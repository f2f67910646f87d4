"""Two one-core Dask workers beside a local run on two threads, and what each part costs.

It starts a scheduler and two workers of its own on loopback. Times of the large job are those of
the whole command, once each. The exit code is 1 if the target is missed or the bits differ.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
import psutil
from distributed import Client

from benchmarks.common import describe_machine, section_parser
from benchmarks.files import LACLI
from lacli.cli.app import run

TARGET, LEAST_SECONDS = 1.25, 30
ORDER, SAMPLE = 200, 32
WORKERS = 2
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def local_cluster(folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    """The address and the scheduler's process. Each worker is bound to one core."""
    with ExitStack() as processes:

        def start(*words: object) -> int:
            command = [sys.executable, "-P", "-m", "dask", *map(str, words), *LOOPBACK]
            process = processes.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            processes.callback(process.kill)
            return process.pid

        file = folder / "scheduler.json"
        scheduler = start("scheduler", "--port", 0, "--scheduler-file", file)
        for core in sorted(os.sched_getaffinity(0))[:WORKERS]:
            own = ["--nthreads", 1, "--no-nanny", "--local-directory", folder]
            os.sched_setaffinity(start("worker", "--scheduler-file", file, *own), {core})
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(WORKERS, timeout=60)
        yield json.loads(file.read_text())["address"], psutil.Process(scheduler)


def seconds(*words: object) -> float:
    start = time.perf_counter()
    subprocess.run([*LACLI, *map(str, words), "--quiet"], check=True)
    return time.perf_counter() - start


def make_input(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        stack = file.create_dataset("a", (count, ORDER, ORDER), np.complex128)
        for index in range(count):
            stack[index] = random.standard_normal((ORDER, 2 * ORDER)).view(np.complex128)


def same_bits(first: Path, second: Path) -> bool:
    with h5py.File(first) as one, h5py.File(second) as other:
        return list(one) == list(other) and all(
            one[name][i].tobytes() == other[name][i].tobytes()
            for name in one
            for i in range(len(one[name]))
        )


def compare(folder: Path, address: str, duration: float) -> bool:
    source, local, spread = (folder / f"{name}.h5" for name in ("in", "local", "spread"))
    make_input(source, SAMPLE)
    start_up, sample = (
        seconds("eig", source, folder / f"{rows}.h5", "--threads", WORKERS, "--select", f":{rows}")
        for rows in (WORKERS, SAMPLE)
    )
    count = max(SAMPLE, round((SAMPLE - WORKERS) * duration / (sample - start_up)))
    make_input(source, count)
    os.sync()
    one_machine = seconds("eig", source, local, "--threads", WORKERS)
    cluster = seconds("eig", source, spread, "--scheduler", address)
    ratio, same = cluster / one_machine, same_bits(local, spread)
    verdict = "met" if ratio <= TARGET else "MISSED"
    if one_machine < LEAST_SECONDS:
        verdict = f"not judged below {LEAST_SECONDS} s"
    print(f"eig of {count:,} complex128 matrices of {ORDER}×{ORDER}, to one ordinary result")
    print(f"  local, {WORKERS} threads      {one_machine:8.2f} s")
    print(f"  {WORKERS} one-core workers    {cluster:8.2f} s, {'same' if same else 'OTHER'} bits")
    print(f"  ratio                 {ratio:8.2f}×  target ≤ {TARGET}×: {verdict}", flush=True)
    return same and verdict != "MISSED"


def part_costs(folder: Path, address: str, scheduler: psutil.Process, parts: int) -> None:
    """The same tiny job in few parts and in many: the difference is all overhead."""
    source, output = folder / "tiny.npy", folder / "tiny.h5"
    np.save(source, np.random.default_rng(0).standard_normal((parts + WORKERS, 8, 8)))
    words = ["svd", str(source), str(output), "--scheduler", address, "--virtual"]

    def cost(count: int) -> np.ndarray:
        def clocks() -> np.ndarray:
            spent = sum(scheduler.cpu_times()[:2])
            return np.array([time.perf_counter(), time.process_time(), spent])

        output.unlink(missing_ok=True)
        with patch("lacli.cluster.run.count_shards", return_value=count):
            before = clocks()
            assert run([*words, "--quiet"]) == 0
            return clocks() - before

    cost(WORKERS)  # the workers import lacli
    wall, client, scheduling = 1e3 * (cost(parts + WORKERS) - cost(WORKERS)) / parts
    print(f"Each of {parts} further parts of a tiny virtual result, synced and linked")
    print(f"  of a worker's time    {wall * WORKERS:8.1f} ms")
    print(f"  of the client's CPU   {client:8.1f} ms")
    print(f"  of the scheduler's    {scheduling:8.1f} ms")
    print(f"The whole command on that tiny job: {seconds(*words):.2f} s", flush=True)


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    parser.add_argument("--seconds", type=float, default=36, help="to aim at for the local run")
    parser.add_argument("--parts", type=int, default=100, help="for the cost of one")
    parser.add_argument("--folder", help="for the files; about 2 GB")
    options = parser.parse_args(argv)
    if len(os.sched_getaffinity(0)) < WORKERS:
        parser.error(f"this needs {WORKERS} cores")
    print(describe_machine(["distributed"]), flush=True)
    with (
        tempfile.TemporaryDirectory(dir=options.folder) as name,
        local_cluster(Path(name)) as (address, scheduler),
    ):
        part_costs(Path(name), address, scheduler, options.parts)
        return 0 if compare(Path(name), address, options.seconds) else 1
