"""Runs lacli and sends it a signal in its n-th call that changes the disk.

Each line of standard input is `[arguments, n, signal]` in JSON, and is answered with the exit code.
The runs are forks of this process, which spares each of them the imports.
"""

import json
import os
import sys
import time
from itertools import count

import hdf5plugin  # noqa: F401

import lacli.backends.cpu
import lacli.cli.app
import lacli.cli.eval
import lacli.cli.factorizations
import lacli.pipeline.formula
from lacli.cli import main
from lacli.formats.sinks import chunks, hdf5, npy, npz  # noqa: F401
from lacli.pipeline import run
from lacli.pipeline.plan import Plan


def signal_in_call(n, number):
    calls = count()

    def spied(function):
        def call(*arguments, **keywords):
            if next(calls) == n:
                if function.__name__ == "pwrite":  # a torn write
                    descriptor, data, offset = arguments
                    function(descriptor, data[: len(data) // 2], offset)
                os.kill(os.getpid(), number)
                time.sleep(0.02)
            return function(*arguments, **keywords)

        return call

    for name in ("pwrite", "ftruncate", "fsync", "rename", "replace", "rmdir"):
        setattr(os, name, spied(getattr(os, name)))


# The tests count writes, and lacli would size its blocks by this machine's lanes and cores.
run.plan_blocks = lambda *_: Plan(size=16, slots=2, alignment=1)
run.CHECKPOINT_SECONDS = 0
chunks._CHUNK_BYTES = 256

for line in sys.stdin:
    arguments, n, number = json.loads(line)
    child = os.fork()
    if not child:
        signal_in_call(n, number)
        sys.argv = [lacli.__name__, *arguments]
        main()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
