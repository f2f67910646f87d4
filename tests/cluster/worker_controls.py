"""Preloaded into the tests' workers, so that a test can stop them half-way through a shard.

In the folder of the output, `hold` lists the shards that wait before their commit, `held-SHARD`
appears with the process id of a worker that waits, and `log` gets a line for each shard computed.
"""

import os
import time
from pathlib import Path

from lacli.pipeline.run import Run

_execute = Run.execute


def execute(run, advance, watch):
    folder = Path(run.request.output).parents[2]
    shard = int(Path(run.request.output).stem)
    hold = folder / "hold"

    def held():
        try:
            return str(shard) in hold.read_text().split()
        except FileNotFoundError:
            return False

    def wait(matrices):
        advance(matrices)
        if held():
            (folder / f"held-{shard}").write_text(str(os.getpid()))
        while held() and not run.solver._cancelled:
            time.sleep(0.02)

    outcome = _execute(run, wait, watch)
    with (folder / "log").open("a") as log:
        print(shard, os.getpid(), run.solver.threads, file=log)
    return outcome


def dask_setup(worker):
    Run.execute = execute
