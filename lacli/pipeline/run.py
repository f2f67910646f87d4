"""One run: everything is opened and checked first, then the blocks stream through."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lacli.arrays import CODE_ARRAYS, Array
from lacli.backends import usable_cores
from lacli.errors import InputError
from lacli.formats import Provenance
from lacli.formats.sinks import PLAIN_KINDS, TABLE_KINDS, Checkpoint, Sink, open_sink, output_kind
from lacli.operations import Caveats
from lacli.pipeline.crew import Crew, ignore
from lacli.pipeline.inputs import Inputs, open_inputs
from lacli.pipeline.outcome import Outcome
from lacli.pipeline.plan import check_fit, plan_blocks
from lacli.pipeline.program import Ledger
from lacli.pipeline.request import Request
from lacli.sizes import memory_limit

CHECKPOINT_SECONDS = 1.0
#: A large ledger is saved less often, so that this takes a small share of the time.
_STATE_BYTES_PER_SECOND = 20e6
#: Takes the arguments of `sink_of`, in whose place it is called.
OpenOutput = Callable[..., Sink]


@contextmanager
def open_run(request: Request, open_output: OpenOutput | None = None) -> Iterator["Run"]:
    """Refuses all that can be known to fail. Leaving before `execute` has ended writes nothing."""
    kind = check_outputs(request)
    with inputs_of(request, kind) as inputs, ExitStack() as resources:
        yield Run(request, inputs, resources, open_output)


def check_outputs(request: Request) -> str:
    """Returns the kind of OUTPUT."""
    kind = output_kind(request.output, request.format)
    # A shard records the option, and `merge` takes the columns from the input.
    if request.reading.layout.carry and kind not in TABLE_KINDS and not request.is_shard:
        raise InputError("--carry needs a table as OUTPUT; end it in .csv, .tsv or .parquet")
    if request.info is not None:
        if not request.info.lower().endswith(".npy"):
            raise InputError(f"--info takes the name of a .npy file, not {request.info}")
        if Path(os.path.realpath(request.info)).is_relative_to(os.path.realpath(request.output)):
            raise InputError("--info cannot be OUTPUT or lie inside it; give another name")
    return kind


def inputs_of(request: Request, kind: str | None = None) -> AbstractContextManager[Inputs]:
    """`kind` is that of the output, if it is about to be written."""
    return open_inputs(
        request.operation,
        request.inputs,
        request.reading,
        only=request.only,
        mask=request.mask,
        compare_labels=not request.for_cluster,  # The client has, once for all shards.
        plain_output=kind in (None, *PLAIN_KINDS),
    )


def provenance_of(request: Request, inputs: Inputs, device: str) -> Provenance:
    program = inputs.program
    arrays = [name for name in program.item_axes or program.outputs if name not in CODE_ARRAYS]
    asked = request.only
    only = asked and (arrays or [name for name in CODE_ARRAYS if name in asked])
    options = {**program.options, "only": only, **inputs.reading.options()}
    if inputs.mask:
        options["mask"] = inputs.mask.stack.origin().record()
    return Provenance(program.name, options, inputs.origins(), device, item_axes=program.item_axes)


def sink_of(request: Request, inputs: Inputs, provenance: Provenance, **more: Any) -> Sink:
    return open_sink(
        request.output,
        inputs.batch,
        inputs.program.outputs,
        provenance,
        info=request.info,
        format=request.format,
        labels=inputs.labels,
        masked=request.mask is not None,
        kept_axes=inputs.program.kept_axes(inputs.batch) if not request.is_shard else None,
        force=request.force,
        # Standard input may be a redirected file.
        protected=inputs.paths
        + [Path("/dev/stdin")] * any(x.piped and not x.path for x in inputs.with_mask),
        compress=request.compress,
        column_major=request.reading.layout.column_major,
        whole=inputs.program.whole_outputs(inputs.batch, shard=request.is_shard),
        **more,
    )


def close_ledger(ledger: Ledger, sink: Sink, outcome: Outcome) -> None:
    """Gives the sink its whole arrays, and both it and the outcome what has failed in them."""
    sink.write_whole(ledger.close(masked=sink.contents.masked, all_masked=outcome.all_masked))
    outcome.reduces, outcome.warnings = ledger.reduces, ledger.warnings
    outcome.reduced_failures = ledger.failures
    assert sink.contents.provenance
    sink.amend(replace(sink.contents.provenance, reduced_failures=ledger.failures))


class Run:
    def __init__(
        self,
        request: Request,
        inputs: Inputs,
        resources: ExitStack,
        open_output: OpenOutput | None = None,
    ) -> None:
        self.request, self.inputs = request, inputs
        if request.resume and inputs.piped:
            raise InputError("--resume cannot tell that a pipe gives the same data; read a file")
        limit = memory_limit()
        check_fit(inputs, limit)
        # The whole batch, not the selection: its count decides the route, and so the bits.
        self.solver = inputs.program.open_solver(request.device, request.threads)
        self.device = self.solver.device
        check_fit(inputs, limit, self.solver.workspace_bytes)
        threads = min(request.threads or usable_cores(), usable_cores())
        for stack in inputs.with_mask:
            stack.threads = threads
        spare = limit - self.solver.workspace_bytes
        self._plan = plan_blocks(inputs, self.solver, threads, request.memory, spare)

        self._provenance = made = provenance_of(request, inputs, self.device)
        ledger = inputs.program.open_ledger(inputs.batch, self.solver, shard=request.is_shard)
        self._ledger, state_size = ledger, ledger.state.size if ledger else 0
        self._sink = sink = (open_output or sink_of)(
            request,
            inputs,
            made,
            owner=resources,
            resume=request.resume,
            threads=threads,
            # A node that goes down must not leave a shard that only looks whole.
            durable=request.is_shard,
            state_size=state_size,
        )
        if ledger and sink.resumed.state is not None:
            ledger.state[...] = sink.resumed.state
        #: How many matrices an interrupted run had done.
        self.resumed_at = sink.resumed.matrices
        self._outcome = Outcome(caveats=Caveats(*sink.resumed.caveats))
        self._checkpoint_at = time.monotonic() + CHECKPOINT_SECONDS

    def notices(self) -> list[str]:
        """What the user should know so far. Later calls only add to the end."""
        return [*self._sink.warnings, *self.solver.notices()]

    def execute(
        self, advance: Callable[[int], None] = ignore, watch: Callable[[], None] = ignore
    ) -> Outcome:
        """Computes and commits the output. `advance` hears of each block, on another thread.

        `watch` is called several times a second, and may raise to stop the run.
        """
        inputs, plan = self.inputs, self._plan
        for codes in self._sink.resumed_codes():
            self._outcome.add(codes)
        if self.resumed_at == inputs.count:
            if self._ledger:
                self._ledger.add_no_items(inputs.unbatched())
            inputs.finish()
        crew = Crew(plan.blocks(self.resumed_at, inputs, self._sink.boundary))
        threads = min(plan.slots, -(-(inputs.count - self.resumed_at) // plan.size))
        piped = inputs.piped or self.request.output == "-"
        crew.run(lambda: self._work(crew, advance), threads, self._cancel, piped=piped, watch=watch)
        provenance = replace(self._provenance, host_steps=tuple(self.solver.host_steps()))
        if self.request.is_shard:
            provenance = replace(provenance, caveats=self._outcome.caveats)
        self._sink.amend(provenance)
        if self._ledger:
            close_ledger(self._ledger, self._sink, self._outcome)
        self._sink.commit()
        return self._outcome

    def _cancel(self) -> None:
        self.solver.cancel()
        for stack in self.inputs.with_mask:
            stack.cancel()

    def _work(self, crew: Crew[tuple[int, int]], advance: Callable[[int], None]) -> None:
        inputs, solver, plan = self.inputs, self.solver, self._plan
        input_buffers = inputs.buffers(plan.size, solver.allocate)
        items = {**inputs.program.outputs, **inputs.program.scratch}
        output_buffers = {
            name: solver.allocate((plan.size, *x.shape), x.dtype) for name, x in items.items()
        }
        if inputs.mask:
            from lacli.pipeline.mask import spread

            spread_buffers = {name: np.empty_like(x) for name, x in output_buffers.items()}
        for number, (start, stop) in crew.tasks():
            with crew.stage("read", number, 1 if inputs.sequential else plan.slots):
                stays = inputs.stays(start, stop)
                places = None if stays is None or stays.all() else np.flatnonzero(stays)
                blocks = inputs.read(start, stop, input_buffers, places)
            count = stop - start if places is None else len(places)
            arrays = {name: buffer[:count] for name, buffer in output_buffers.items()}
            with crew.stage("compute", number, solver.concurrency):
                if places is None:
                    caveats = solver.solve(blocks, arrays, inputs.offset + start)
                else:
                    caveats = solver.solve_at(blocks, arrays, inputs.offset + start, places)
            if places is not None:
                solved, arrays = arrays, {k: x[: stop - start] for k, x in spread_buffers.items()}
                spread(solved, places, arrays)
                if caveats.doubts:
                    caveats = caveats._replace(first_doubt=int(places[caveats.first_doubt]))
            with crew.stage("write", number):
                if stop == inputs.count:
                    # Before the last write, which would make the stream in a pipe look whole.
                    inputs.finish()
                self._write(start, arrays, caveats)
                advance(stop - start)

    def _write(self, start: int, arrays: Mapping[str, Array], caveats: Caveats) -> None:
        self._sink.write(start, arrays)
        self._outcome.add(arrays)
        if self._ledger:
            self._ledger.add(start, arrays)
        self._outcome.caveats = self._outcome.caveats.followed_by(caveats, start)
        done = self._outcome.matrices
        due = time.monotonic() >= self._checkpoint_at and not self.inputs.piped
        if due and self._sink.boundary(done) == done:
            state = self._ledger.state if self._ledger and self._ledger.state.size else None
            self._sink.checkpoint(Checkpoint(done, self._outcome.caveats, state))
            pause = 0 if state is None else state.nbytes / _STATE_BYTES_PER_SECOND
            self._checkpoint_at = time.monotonic() + CHECKPOINT_SECONDS + pause
