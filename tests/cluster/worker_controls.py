"""Preloaded into the tests' workers, so that a test can stop them half-way through a part.

In the folder of the input, `hold` lists the parts that wait before their commit, `held-PART`
appears with the process id of a worker that waits, and `log` gets a line for each part computed.
"""

import os
import time

from lacli.pipeline.run import Run

_execute = Run.execute


def execute(run, advance, watch):
    folder, part = run.inputs.stacks[0].path.parent, (run.job.shard or (0, 1))[0]
    hold = folder / "hold"

    def held():
        try:
            return str(part) in hold.read_text().split()
        except FileNotFoundError:
            return False

    def wait(matrices):
        advance(matrices)
        if held():
            (folder / f"held-{part}").write_text(str(os.getpid()))
        while held() and not run.solver._cancelled:
            time.sleep(0.02)

    outcome = _execute(run, wait, watch)
    with (folder / "log").open("a") as log:
        print(part, os.getpid(), run.solver.threads, file=log)
    return outcome


def dask_setup(worker):
    Run.execute = execute
