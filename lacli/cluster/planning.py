"""What the client decides for all workers: the number of shards, the paths and the route."""

import os
from collections.abc import Sequence
from dataclasses import replace

from lacli.cluster.worker import Profile
from lacli.formats.specs import absolute_spec
from lacli.pipeline import Inputs, Request

#: Enough to even out workers of different speeds.
_SHARDS_PER_WORKER = 8
#: A long run gets more, for workers that join later: about ten seconds of a core's
#: multiplications, or so many bytes read and written, for each thread.
_WORK_PER_THREAD, _BYTES_PER_THREAD = 2e10, 4 << 30
#: A reader of a virtual result keeps every shard open.
_MOST_SHARDS = 1000
_MATRICES_PER_THREAD = 4
#: Each shard looks into every file of a pattern. It should have ten times as long to compute.
_WORK_PER_FILE = 5e7


def count_shards(inputs: Inputs, workers: int, threads: int) -> int:
    """A multiple of the workers, unless the first batch axis is shorter than that."""
    cores, work = workers * threads, inputs.count * inputs.program.work
    size = inputs.count * inputs.bytes_per_matrix
    rounds = max(_SHARDS_PER_WORKER, max(work / _WORK_PER_THREAD, size / _BYTES_PER_THREAD) / cores)
    rounds = min(rounds, _MOST_SHARDS // workers, inputs.count // (cores * _MATRICES_PER_THREAD))
    if files := sum(len(stack.paths) for stack in inputs.with_mask if stack.source.digest):
        rounds = min(rounds, work / cores / (files * _WORK_PER_FILE))
    if inputs.sequential:
        rounds = 1  # Each shard has to unpack or parse all that comes before it.
    rows = inputs.batch[0] if inputs.batch else 1
    return max(1, min(rows, workers * max(1, int(rounds))))


def portable(request: Request) -> Request:
    """Workers have working directories of their own."""
    return replace(
        request,
        inputs=tuple(map(absolute_spec, request.inputs)),
        mask=request.mask and absolute_spec(request.mask),
        output=_absolute(request.output) + "/" * request.output.endswith("/"),
        info=request.info and _absolute(request.info),
    )


def _absolute(path: str) -> str:
    """The last name stays, for its suffix; it may be a link."""
    folder, name = os.path.split(path.rstrip("/"))
    return os.path.join(os.path.realpath(folder), name)


def settled(request: Request, inputs: Inputs, profiles: Sequence[Profile]) -> Request:
    """Fixes what the bits depend on, so that it does not matter which worker gets a shard."""
    if request.device == "auto":
        request = replace(
            request, device="cuda" if all(profile.gpus for profile in profiles) else "cpu"
        )
    if request.threads is None and inputs.program.depends_on_threads:
        request = replace(request, threads=min(profile.threads for profile in profiles))
    return request
