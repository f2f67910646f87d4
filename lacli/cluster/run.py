"""The client's side of a run: checks, hands out the shards, and has them joined."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import prod
from typing import Any

from lacli.cluster import worker
from lacli.cluster.connection import check_address, connect
from lacli.cluster.planning import count_shards, portable, settled
from lacli.cluster.roster import REFRESH_SECONDS, Roster
from lacli.cluster.shard_folder import ShardFolder
from lacli.errors import InputError
from lacli.formats.reading import shard_rows
from lacli.formats.sinks import disk
from lacli.pipeline import Inputs, Outcome, Request
from lacli.pipeline.crew import ignore
from lacli.pipeline.merge import check_virtual_output, joined_devices
from lacli.pipeline.run import check_outputs, inputs_of, provenance_of, sink_of

_NO_PIPES = "workers cannot share a pipe; with --scheduler, the inputs and OUTPUT are files"


@contextmanager
def open_cluster_run(request: Request, address: str, virtual: bool) -> Iterator["ClusterRun"]:
    """As `open_run`. What is wrong with the command is refused before the cluster is asked."""
    check_address(address)
    check_outputs(request)
    if virtual:
        check_virtual_output(request.output)
    if request.reading.shard:
        raise InputError("--scheduler makes its own shards; give --select in the place of --shard")
    if "-" in (*request.inputs, request.output):
        raise InputError(_NO_PIPES)
    if request.threads is not None and request.threads < 1:
        raise InputError(f"--threads is a whole number of at least 1, not {request.threads}")
    request = replace(request, device=request.device or os.environ.get("LACLI_DEVICE") or "cpu")
    with inputs_of(request) as inputs, ExitStack() as resources:
        if inputs.piped:
            raise InputError(_NO_PIPES)
        yield ClusterRun(request, inputs, address, virtual, resources)


class ClusterRun:
    """Offers what `Run` does."""

    def __init__(
        self, request: Request, inputs: Inputs, address: str, virtual: bool, resources: ExitStack
    ) -> None:
        self.inputs, self._virtual = inputs, virtual
        self.device = str(request.device)
        self._protected = [path.resolve() for path in inputs.paths]
        provenance = provenance_of(request, inputs, self.device)
        # Opens the outputs and discards them: what the join would refuse is refused now.
        with sink_of(request, inputs, provenance, shards=[] if virtual else None):
            pass

        #: Only shards that stay are compressed.
        self._compress = request.compress if virtual else None
        self._shards = shards = resources.enter_context(ShardFolder(request.output, inputs.paths))
        resumed = request.resume and shards.resume(provenance, self._compress)
        self._connection = resources.enter_context(connect(address))
        assignment = worker.Assignment(portable(request), provenance.inputs)
        self._roster = Roster(self._connection, assignment)
        profiles = list(self._roster.profiles.values())
        self._assignment = assignment._replace(
            request=settled(assignment.request, inputs, profiles)
        )
        if not resumed:
            threads = request.threads or max(profile.threads for profile in profiles)
            shards.start(provenance, self._compress, count_shards(inputs, len(profiles), threads))
            if not self._compress:
                copies = 1 if virtual or request.compress else 2
                size = copies * inputs.count * inputs.output_bytes
                disk.check_room(shards.folder, size, f"{request.output} with its parts")

        self._paths = shards.paths
        self._done = [self._size(i) * path.exists() for i, path in enumerate(self._paths)]
        #: How many matrices the finished shards of an interrupted run hold.
        self.resumed_at = sum(self._done)
        self._notices = []
        if inputs.batch and len(self._paths) == inputs.batch[0] < min(len(profiles), inputs.count):
            self._notices.append(
                f"parts are slices of the first batch axis, so only {inputs.batch[0]:,} of the "
                f"{len(profiles):,} workers get one; store the longest batch axis first"
            )

    def notices(self) -> list[str]:
        return list(self._notices)

    def execute(self, advance: Callable[[int], None] = ignore) -> Outcome:
        counting, name = threading.Lock(), self._shards.folder.name

        def reached(run: str, shard: int, matrices: int) -> None:
            # A shard that is redone passes its old mark before the bar moves again.
            with counting:
                if run == name and matrices > self._done[shard]:
                    advance(matrices - self._done[shard])
                    self._done[shard] = matrices

        self._connection.listen(worker.PROGRESS, reached)
        reports: dict[int, worker.Report] = {}
        for shard, report in self._call_all(len(self._paths), self._shard_call):
            reports[shard] = report
            reached(name, shard, report.outcome.matrices)
        join = (worker.join, self._assignment, self._paths, self._virtual, self._protected)
        [(_, (host_steps, joined))] = self._call_all(1, lambda _: join)
        self._shards.finish(virtual=self._virtual)

        self._notices += sorted({text for report in reports.values() for text in report.warnings})
        self._notices += [f"ran on the host, not on a GPU: {step}" for step in host_steps]
        self.device = joined_devices({report.device for report in reports.values()})
        outcome: Outcome = joined
        for shard in sorted(reports):
            outcome.extend(reports[shard].outcome)
        return outcome

    def _call_all(
        self, count: int, call: Callable[[int], Sequence[Any]]
    ) -> Iterator[tuple[int, Any]]:
        """Offers the next call to each idle worker. Left to itself, Dask would give a worker one
        for each of its threads, where all but one would wait while other workers have none."""
        waiting = deque(range(count))
        running: dict[int, str] = {}
        while waiting or running:
            self._roster.keep_up()
            idle = self._roster.profiles.keys() - running.values()
            for address in sorted(idle)[: len(waiting)]:
                number = waiting.popleft()
                running[number] = address
                self._connection.submit(number, address, *call(number))
            if answer := self._connection.next_finished(REFRESH_SECONDS):
                del running[answer[0]]
                yield answer

    def _shard_call(self, shard: int) -> Sequence[Any]:
        request = self._assignment.request
        position = (shard, len(self._paths)) if self.inputs.batch else None
        request = replace(
            request,
            output=str(self._paths[shard]),
            reading=replace(request.reading, shard=position),
            compress=self._compress,
            info=None,
            for_cluster=True,
        )
        return worker.compute, self._assignment._replace(request=request), self._roster.gpus

    def _size(self, shard: int) -> int:
        rows, *others = self.inputs.batch or (1,)
        return len(shard_rows(range(rows), (shard, len(self._paths)))) * prod(others)
