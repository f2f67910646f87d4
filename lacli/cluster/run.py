"""The client's side of a run: checks, hands out the shards, and has them joined."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import prod
from typing import Any

from lacli.cluster import worker, zarr_store
from lacli.cluster.connection import check_address, connect
from lacli.cluster.planning import count_shards, portable, settled
from lacli.cluster.roster import REFRESH_SECONDS, Roster
from lacli.cluster.shard_folder import ShardFolder
from lacli.errors import InputError
from lacli.formats.reading import shard_rows
from lacli.formats.sinks import disk, output_kind
from lacli.formats.specs import is_standard_input
from lacli.pipeline import Inputs, Outcome, Request
from lacli.pipeline.crew import ignore
from lacli.pipeline.merge import check_virtual_output, joined_devices
from lacli.pipeline.run import check_outputs, inputs_of, provenance_of, sink_of

_NO_PIPES = "workers cannot share a pipe; with --scheduler, the inputs and OUTPUT are files"


@contextmanager
def open_cluster_run(request: Request, address: str, virtual: bool) -> Iterator["ClusterRun"]:
    """As `open_run`. What is wrong with the command is refused before the cluster is asked."""
    check_address(address)
    kind = check_outputs(request)
    if virtual:
        check_virtual_output(request.output)
    if request.reading.shard:
        raise InputError("--scheduler makes its own shards; give --select in the place of --shard")
    specs = [*request.inputs, *filter(None, [request.mask])]
    if request.output == "-" or any(map(is_standard_input, specs)):
        raise InputError(_NO_PIPES)
    if request.threads is not None and request.threads < 1:
        raise InputError(f"--threads is a whole number of at least 1, not {request.threads}")
    request = replace(request, device=request.device or os.environ.get("LACLI_DEVICE") or "cpu")
    with inputs_of(request, kind) as inputs, ExitStack() as resources:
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
        self._request = request
        self._provenance = provenance = provenance_of(request, inputs, self.device)
        in_chunks = output_kind(request.output, request.format) == "zarr"
        # Opens the outputs and discards them: what the join would refuse is refused now.
        with ExitStack() as tried:
            if in_chunks:
                sink = zarr_store.open_output(request, inputs, provenance, tried)
            else:
                sink = sink_of(
                    request, inputs, provenance, owner=tried, shards=[] if virtual else None
                )
            self._notices = list(sink.warnings)

        #: Only shards that stay are compressed.
        self._compress = request.compress if virtual or in_chunks else None
        self._shards = shards = resources.enter_context(ShardFolder(request.output, inputs.paths))
        resumed = request.resume and shards.resume(provenance, self._compress)
        if resumed and in_chunks:
            resumed = self._store().is_there(list(inputs.program.outputs))
        self._connection = resources.enter_context(connect(address))
        assignment = worker.Assignment(portable(request), worker.origins_of(provenance))
        self._roster = Roster(self._connection, assignment)
        profiles = list(self._roster.profiles.values())
        self._assignment = assignment._replace(
            request=settled(assignment.request, inputs, profiles)
        )
        if not resumed:
            threads = request.threads or max(profile.threads for profile in profiles)
            self._start(count_shards(inputs, len(profiles), threads), in_chunks)
        if in_chunks:
            self._assignment = self._assignment._replace(store=self._store())

        self._paths = shards.paths
        self._done = [self._size(i) * path.exists() for i, path in enumerate(self._paths)]
        #: How many matrices the finished shards of an interrupted run hold.
        self.resumed_at = sum(self._done)
        if inputs.batch and len(self._paths) == inputs.batch[0] < min(len(profiles), inputs.count):
            self._notices.append(
                f"parts are slices of the first batch axis, so only {inputs.batch[0]:,} of the "
                f"{len(profiles):,} workers get one; store the longest batch axis first"
            )

    def _start(self, count: int, in_chunks: bool) -> None:
        request, inputs, shards = self._request, self.inputs, self._shards
        cell, count = zarr_store.cut(inputs, count) if in_chunks else ((), count)
        shards.start(self._provenance, self._compress, count, cell)
        if in_chunks:
            self._store().create(list(inputs.program.outputs))
        if not self._compress:
            copies = 1 if self._virtual or request.compress or in_chunks else 2
            size = copies * inputs.count * inputs.output_bytes
            disk.check_room(shards.folder, size, f"{request.output} with its parts")

    def _store(self) -> zarr_store.Store:
        shards, first_row = self._shards, (self.inputs.reading.select or (0,))[0] or 0
        form = self.inputs.batch, shards.cell, self._compress
        return zarr_store.Store(shards.folder, *form, len(shards.paths), first_row)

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
        host_steps, joined = self._join()
        self._shards.finish(virtual=self._virtual)

        self._notices += sorted({text for report in reports.values() for text in report.warnings})
        self._notices += [f"ran on the host, not on a GPU: {step}" for step in host_steps]
        self.device = joined_devices({report.device for report in reports.values()})
        outcome: Outcome = joined
        for shard in sorted(reports):
            outcome.extend(reports[shard].outcome)
        return outcome

    def _join(self) -> tuple[list[str], Outcome]:
        if store := self._assignment.store:
            run = self._request, self.inputs, self._provenance
            return zarr_store.finish(*run, store, self._paths)
        join = (worker.join, self._assignment, self._paths, self._virtual, self._protected)
        [(_, (host_steps, outcome))] = self._call_all(1, lambda _: join)
        return host_steps, outcome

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
        request, store = self._assignment.request, self._assignment.store
        reading = request.reading
        if self.inputs.batch and store:
            rows, first = store.rows(shard), store.first_row
            reading = replace(reading, select=(first + rows.start, first + rows.stop))
        elif self.inputs.batch:
            reading = replace(reading, shard=(shard, len(self._paths)))
        request = replace(
            request,
            output=str(self._paths[shard]),
            reading=reading,
            compress=self._compress,
            info=None,
            format=None,
            for_cluster=True,
        )
        return worker.compute, self._assignment._replace(request=request), self._roster.gpus

    def _size(self, shard: int) -> int:
        rows, *others = self.inputs.batch or (1,)
        if store := self._assignment.store:
            return len(store.rows(shard)) * prod(others)
        return len(shard_rows(range(rows), (shard, len(self._paths)))) * prod(others)
