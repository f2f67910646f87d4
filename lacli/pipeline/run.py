"""One run: everything is opened and checked first, then the blocks stream through."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from lacli.arrays import Array
from lacli.backends import open_solver, usable_cores
from lacli.errors import InputError
from lacli.formats.sinks import Checkpoint, Sink, commit_together, open_sink, output_kind
from lacli.operations import Caveats
from lacli.pipeline.crew import Crew, ignore
from lacli.pipeline.inputs import Inputs, open_inputs
from lacli.pipeline.job import Job
from lacli.pipeline.memory import check_fit
from lacli.pipeline.outcome import Outcome
from lacli.pipeline.plan import plan_blocks
from lacli.sizes import memory_limit

CHECKPOINT_SECONDS = 1.0


@contextmanager
def open_run(job: Job) -> Iterator["Run"]:
    """Refuses all that can be known to fail. Leaving before `execute` has ended writes nothing."""
    check_outputs(job)
    with inputs_of(job) as inputs, ExitStack() as resources:
        yield Run(job, inputs, resources)


def check_outputs(job: Job) -> None:
    output_kind(job.output)
    if job.info is not None:
        if not job.info.lower().endswith(".npy"):
            raise InputError(f"--info takes the name of a .npy file, not {job.info}")
        if Path(os.path.realpath(job.info)).is_relative_to(os.path.realpath(job.output)):
            raise InputError("--info cannot be OUTPUT or lie inside it; give another name")


def inputs_of(job: Job) -> AbstractContextManager[Inputs]:
    reading = (job.axes, job.column_major, job.packed, job.only, job.dtype, job.select, job.shard)
    return open_inputs(job.operation, job.inputs, *reading)


def result_attributes(job: Job, inputs: Inputs, device: str) -> dict[str, Any]:
    """How a result was made: enough to check it, to resume it, or to join it with others."""
    problem = inputs.problem
    options = problem.operation.options() | {
        "only": None if job.only is None else list(problem.arrays) or ["info"],
        "dtype": job.dtype,
        "axes": job.axes,
        "column_major": job.column_major,
        "packed": job.packed,
        "select": inputs.select,
        "shard": job.shard,
    }
    return {
        "command": problem.operation.name,
        "options": options,
        "inputs": inputs.describe(),
        "device": device,
    }


class Run:
    def __init__(self, job: Job, inputs: Inputs, resources: ExitStack) -> None:
        self.job, self.inputs = job, inputs
        self._piped = inputs.piped
        if job.resume and self._piped:
            raise InputError("--resume cannot tell that a pipe gives the same data; read a file")
        limit = memory_limit()
        check_fit(inputs, limit)
        # The whole problem, not the selection: its count decides the route, and so the bits.
        self.solver = open_solver(inputs.problem, job.device, job.threads)
        self.device, self.notices = self.solver.device, self.solver.notices
        check_fit(inputs, limit, self.solver.workspace_bytes)
        threads = min(job.threads or usable_cores(), usable_cores())
        for stack in inputs.stacks:
            stack.threads = threads
        spare = limit - self.solver.workspace_bytes
        self._plan = plan_blocks(inputs, self.solver, threads, job.memory, spare)

        attributes = result_attributes(job, inputs, self.solver.device)
        outputs = inputs.problem.outputs
        # Standard input may be a redirected file.
        protected = [path for stack in inputs.stacks for path in stack.paths]
        protected += [Path("/dev/stdin")] * job.inputs.count("-")
        shared: dict[str, Any] = {"force": job.force, "protected": protected}
        self._info_sink: Sink | None = None
        if job.info is not None:
            sink = open_sink(
                job.info, inputs.batch, {"info": outputs["info"]}, attributes, **shared
            )
            self._info_sink = resources.enter_context(sink)
        sink = open_sink(
            job.output,
            inputs.batch,
            outputs,
            attributes,
            compress=job.compress,
            column_major=job.column_major,
            resume=job.resume,
            threads=threads,
            # A node that goes down must not leave a shard that only looks whole.
            durable=job.durable or job.shard is not None,
            **shared,
        )
        self._sink = resources.enter_context(sink)
        #: How many matrices an interrupted run had done.
        self.resumed_at = sink.resumed.matrices
        self._outcome = Outcome(caveats=Caveats(*sink.resumed.caveats))
        self._checkpoint_at = time.monotonic() + CHECKPOINT_SECONDS

    def execute(
        self, advance: Callable[[int], None] = ignore, watch: Callable[[], None] = ignore
    ) -> Outcome:
        """Computes and commits the output. `advance` hears of each block, on another thread.

        `watch` is called several times a second, and may raise to stop the run.
        """
        inputs, plan = self.inputs, self._plan
        for start, info in self._sink.resumed_info():
            self._record(start, info)
        if self.resumed_at == inputs.count:
            inputs.finish()
        crew = Crew(plan.blocks(self.resumed_at, inputs, self._sink.boundary))
        threads = min(plan.slots, -(-(inputs.count - self.resumed_at) // plan.size))
        piped = self._piped or self.job.output == "-"
        crew.run(lambda: self._work(crew, advance), threads, self._cancel, piped=piped, watch=watch)
        if steps := self.solver.host_steps():
            self._sink.annotate({"host_steps": steps})
        if self.job.shard and any(self._outcome.caveats):
            # For the warnings about the whole, when the shards are joined.
            self._sink.annotate({k: v for k, v in self._outcome.caveats._asdict().items() if v})
        commit_together(self._sink, self._info_sink)
        return self._outcome

    def _cancel(self) -> None:
        self.solver.cancel()
        for stack in self.inputs.stacks:
            stack.cancel()

    def _work(self, crew: Crew[tuple[int, int]], advance: Callable[[int], None]) -> None:
        inputs, solver, plan = self.inputs, self.solver, self._plan
        input_buffers = inputs.buffers(plan.size, solver.allocate)
        output_buffers = {
            name: solver.allocate((plan.size, *item.shape), item.dtype)
            for name, item in inputs.problem.outputs.items()
        }
        for number, (start, stop) in crew.tasks():
            arrays = {name: buffer[: stop - start] for name, buffer in output_buffers.items()}
            with crew.stage("read", number, 1 if inputs.sequential else plan.slots):
                blocks = inputs.read(start, stop, input_buffers)
            with crew.stage("solve", number, solver.concurrency):
                caveats = solver.solve(blocks, arrays)
            with crew.stage("write", number):
                if stop == inputs.count:
                    # Before the last write, which would make the stream in a pipe look whole.
                    inputs.finish()
                self._write(start, arrays, caveats)
                advance(stop - start)

    def _write(self, start: int, arrays: Mapping[str, Array], caveats: Caveats) -> None:
        self._sink.write(start, arrays)
        self._record(start, arrays["info"])
        self._outcome.caveats = self._outcome.caveats.followed_by(caveats, start)
        done = self._outcome.matrices
        due = time.monotonic() >= self._checkpoint_at and not self._piped
        if due and self._sink.boundary(done) == done:
            self._sink.checkpoint(Checkpoint(done, self._outcome.caveats))
            self._checkpoint_at = time.monotonic() + CHECKPOINT_SECONDS

    def _record(self, start: int, info: Array) -> None:
        self._outcome.add(info)
        if self._info_sink:
            self._info_sink.write(start, {"info": info})
