"""Preloaded into the tests' workers, so that a test can stop them half-way through a shard.

In the folder of the input, `hold` lists the shards that wait before their commit, `held-SHARD`
appears with the process id of a worker that waits, and `log` gets a line for each shard computed.
"""

import os
import time

from lacli.pipeline.run import Run

_execute = Run.execute


def execute(run, advance, watch):
    folder, shard = run.inputs.stacks[0].path.parent, (run.request.reading.shard or (0, 1))[0]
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
