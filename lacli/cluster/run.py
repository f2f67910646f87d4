"""The client's side of a run: checks, hands out the parts, and has them joined."""

import json
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import prod
from typing import Any

from lacli.backends.cpu import THREADED_FROM
from lacli.backends.cuda_routes import largest_entries
from lacli.cluster import worker
from lacli.cluster.connection import check_address, connect
from lacli.cluster.parts import Parts, count_parts
from lacli.cluster.roster import REFRESH_SECONDS, Roster
from lacli.errors import InputError
from lacli.formats.sinks import disk, open_sink, output_kind
from lacli.formats.sources import split_spec
from lacli.pipeline import Inputs, Job, Outcome
from lacli.pipeline.crew import ignore
from lacli.pipeline.job import shard_rows
from lacli.pipeline.merge import check_virtual_output, joined_devices
from lacli.pipeline.run import check_outputs, inputs_of, result_attributes
from lacli.version import __version__

_NO_PIPES = "workers cannot share a pipe; with --scheduler, the inputs and OUTPUT are files"


@contextmanager
def open_cluster_run(job: Job, address: str, virtual: bool) -> Iterator["ClusterRun"]:
    """As `open_run`. What is wrong with the command is refused before the cluster is asked."""
    check_address(address)
    check_outputs(job)
    if virtual:
        check_virtual_output(job.output)
    if job.shard:
        raise InputError("--scheduler makes its own shards; give --select in the place of --shard")
    if "-" in (*job.inputs, job.output):
        raise InputError(_NO_PIPES)
    if job.threads is not None and job.threads < 1:
        raise InputError(f"--threads is a whole number of at least 1, not {job.threads}")
    job = replace(job, device=job.device or os.environ.get("LACLI_DEVICE") or "cpu")
    with inputs_of(job) as inputs, ExitStack() as resources:
        if inputs.piped:
            raise InputError(_NO_PIPES)
        yield ClusterRun(job, inputs, address, virtual, resources)


class ClusterRun:
    """Offers what `Run` does."""

    def __init__(
        self, job: Job, inputs: Inputs, address: str, virtual: bool, resources: ExitStack
    ) -> None:
        self.inputs, self._virtual = inputs, virtual
        self.device = str(job.device)
        protected = [path for stack in inputs.stacks for path in stack.paths]
        self._protected = [path.resolve() for path in protected]
        attributes = result_attributes(job, inputs, self.device)
        _try_outputs(job, inputs, attributes, virtual, {"force": job.force, "protected": protected})
        recipe = attributes | {"lacli_version": __version__}
        recipe = json.loads(json.dumps(recipe | {"compress": job.compress if virtual else None}))

        self._parts = parts = resources.enter_context(Parts(job.output, protected))
        resumed = job.resume and parts.resume(recipe)
        self._connection = resources.enter_context(connect(address))
        self._order = worker.Order(_portable(job), inputs.describe())
        self._roster = Roster(self._connection, self._order)
        profiles = list(self._roster.profiles.values())
        self._order = self._order._replace(job=_settled(self._order.job, inputs, profiles))
        if not resumed:
            threads = job.threads or max(profile.threads for profile in profiles)
            parts.start(recipe, count_parts(inputs, len(profiles), threads))
            if not (virtual and job.compress):
                copies = 1 if virtual or job.compress else 2
                size = inputs.count * sum(item.nbytes for item in inputs.problem.outputs.values())
                disk.check_room(parts.folder, copies * size, f"{job.output} with its parts")

        self._paths = parts.paths
        self._done = [self._size(i) * path.exists() for i, path in enumerate(self._paths)]
        #: How many matrices the finished parts of an interrupted run hold.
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
        counting, name = threading.Lock(), self._parts.folder.name

        def reached(run: str, part: int, matrices: int) -> None:
            # A part that is redone passes its old mark before the bar moves again.
            with counting:
                if run == name and matrices > self._done[part]:
                    advance(matrices - self._done[part])
                    self._done[part] = matrices

        self._connection.listen(worker.PROGRESS, reached)
        reports: dict[int, worker.Report] = {}
        for part, report in self._call_all(len(self._paths), self._part_call):
            reports[part] = report
            reached(name, part, report.outcome.matrices)
        join = (worker.join, self._order, self._paths, self._virtual, self._protected)
        [(_, host_steps)] = self._call_all(1, lambda _: join)
        self._parts.finish(virtual=self._virtual)

        self._notices += sorted({text for report in reports.values() for text in report.warnings})
        self._notices += [f"ran on the host, not on a GPU: {step}" for step in host_steps]
        self.device = joined_devices({report.device for report in reports.values()})
        outcome = Outcome()
        for part in sorted(reports):
            outcome.extend(reports[part].outcome)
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

    def _part_call(self, part: int) -> Sequence[Any]:
        job = self._order.job
        job = replace(
            job,
            output=str(self._paths[part]),
            shard=(part, len(self._paths)) if self.inputs.batch else None,
            compress=job.compress if self._virtual else None,
            info=None,
            durable=True,
        )
        return worker.compute, self._order._replace(job=job), self._roster.gpus

    def _size(self, part: int) -> int:
        rows, *others = self.inputs.batch or (1,)
        return len(shard_rows(range(rows), (part, len(self._paths)))) * prod(others)


def _try_outputs(
    job: Job, inputs: Inputs, attributes: dict[str, Any], virtual: bool, shared: dict[str, Any]
) -> None:
    """Opens the outputs and discards them: what the join would refuse is refused now."""
    outputs, batch = inputs.problem.outputs, inputs.batch
    if job.info is not None:
        with open_sink(job.info, batch, {"info": outputs["info"]}, attributes, **shared):
            pass
    own: dict[str, Any] = {"parts": []} if virtual else {"compress": job.compress}
    with open_sink(job.output, batch, outputs, attributes, **own, **shared):
        pass


def _portable(job: Job) -> Job:
    """Workers have working directories of their own."""
    specs = [split_spec(spec) for spec in job.inputs]
    return replace(
        job,
        inputs=tuple(os.path.realpath(file) + (f":{name}" if name else "") for file, name in specs),
        output=_absolute(job.output) + "/" * (output_kind(job.output) == "folder"),
        info=job.info and _absolute(job.info),
    )


def _absolute(path: str) -> str:
    """The last name stays, for its suffix; it may be a link."""
    folder, name = os.path.split(path.rstrip("/"))
    return os.path.join(os.path.realpath(folder), name)


def _settled(job: Job, inputs: Inputs, profiles: Sequence[worker.Profile]) -> Job:
    """Fixes for all workers what the bits depend on, so that it does not matter who gets a part."""
    if job.device == "auto":
        job = replace(job, device="cuda" if all(profile.gpus for profile in profiles) else "cpu")
    if job.threads is None and largest_entries(inputs.problem) > (THREADED_FROM - 1) ** 2:
        job = replace(job, threads=min(profile.threads for profile in profiles))
    return job
