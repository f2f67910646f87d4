"""What a Dask worker executes."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lacli.backends import usable_cores
from lacli.cluster.cancellation import is_cancelled
from lacli.cluster.zarr_store import Store
from lacli.errors import InputError, MachineError
from lacli.formats import Origin, Provenance
from lacli.formats.sinks import output_kind
from lacli.formats.sinks.staging import OutputInUse
from lacli.formats.storage.zarr_library import require_library
from lacli.pipeline import Inputs, Outcome, Request, open_run
from lacli.pipeline.crew import ignore
from lacli.pipeline.merge import Merge, stream
from lacli.pipeline.run import inputs_of, sink_of
from lacli.pipeline.shards import Shard

T = TypeVar("T")

#: Under this topic, workers tell the client [run, shard, matrices done].
PROGRESS = "lacli-progress"
_REPORT_SECONDS = 0.25
#: How long a cancelled or lost attempt at a file may take to let go of it.
_LOCK_SECONDS = 60.0
_SHARED = "the inputs and OUTPUT have to be on a shared file system, under the same paths"

#: A shard uses all threads of its worker, so the worker takes one at a time.
_turn = threading.Lock()


class Profile(NamedTuple):
    threads: int
    #: Workers that agree in this see the same GPUs under the same numbers.
    place: tuple[str, str | None]
    #: How many GPUs it sees, if it would compute on one; else 0.
    gpus: int


class Assignment(NamedTuple):
    #: With absolute paths.
    request: Request
    #: The inputs, and last any mask, as the client sees them.
    inputs: tuple[Origin, ...]
    #: Where the chunks of a Zarr output go.
    store: Store | None = None


class Report(NamedTuple):
    outcome: Outcome
    device: str
    warnings: Sequence[str] = ()


def origins_of(provenance: Provenance) -> tuple[Origin, ...]:
    return (*provenance.inputs, *filter(None, [provenance.mask]))


def probe(worker: Any, assignment: Assignment) -> Profile:
    """Refuses a worker that cannot take part."""
    request, threads = assignment.request, _threads(worker)
    with _inputs(assignment) as inputs:
        program, gpus = inputs.program, 0
    if output_kind(request.output, request.format) == "zarr":
        try:
            require_library("it has to write chunks of Zarr")
        except InputError as error:
            raise MachineError(str(error)) from None
    if request.device != "cpu" and program.open_solver(request.device, threads).device != "cpu":
        from lacli.backends.cuda_devices import gpu_count

        gpus = gpu_count()
    return Profile(threads, (socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")), gpus)


def compute(worker: Any, assignment: Assignment, gpus: Mapping[str, int]) -> Report:
    """Writes one shard, unless an earlier attempt has. `gpus` tells each worker its own."""
    request = replace(assignment.request, threads=assignment.request.threads or _threads(worker))
    if request.device == "cuda":
        request = replace(request, device=f"cuda:{gpus.get(worker.address, 0)}")
    with _task(worker) as check:
        if not os.access(folder := Path(request.output).parent, os.W_OK):
            raise MachineError(f"cannot write to {folder}; {_SHARED}")
        own = assignment._replace(request=request)
        return _patiently(lambda: _compute(worker, own, check), check)


def join(
    worker: Any,
    assignment: Assignment,
    paths: Sequence[Path],
    virtual: bool,
    protected: Sequence[Path],
) -> tuple[list[str], Outcome]:
    """Makes the result of the shards. Returns what ran on the host in the place of a GPU, and what
    came of the reductions of a formula."""
    request = assignment.request
    with _task(worker) as check, ExitStack() as resources:
        whole = Merge([str(path) for path in paths])
        if origins_of(whole.provenance) != assignment.inputs:
            raise InputError("the input changed during the run; run again once its writer is done")
        inputs = resources.enter_context(_inputs(assignment))
        output = partial(
            whole.open_output,
            request.output,
            owner=resources,
            virtual=virtual,
            info=request.info,
            format=request.format,
            labels=inputs.labels,
            compress=None if virtual else request.compress,
            force=request.force,
            threads=_threads(worker),
            durable=True,  # the shards are removed next
            protected=protected,
        )
        try:
            sink = _patiently(output, check)
        except InputError as error:
            # The client has tried the output. The shards are good, and stay for --resume.
            raise MachineError(str(error)) from None
        if not virtual or request.info is not None:
            whole.copy(sink, only_info=virtual, watch=check)
        whole.conclude(sink, outcome := Outcome())
        check()
        sink.commit()
    return list(whole.provenance.host_steps), outcome


def _compute(worker: Any, assignment: Assignment, check: Callable[[], None]) -> Report:
    request, _, store = assignment
    if os.path.exists(request.output):
        shard = Shard.at(request.output)
        return Report(stream(shard, ignore, check, only_info=True), shard.provenance.device)
    open_output = store.open_shard if store else sink_of
    with ExitStack() as resources:
        try:
            run = resources.enter_context(open_run(replace(request, resume=True), open_output))
        except InputError:
            with _inputs(assignment):
                pass  # If they are at fault, this says so.
            # What another worker began on another GPU cannot be continued.
            run = resources.enter_context(open_run(replace(request, resume=False), open_output))
        _check_same(run.inputs, assignment)
        done, reported = run.resumed_at, time.monotonic()

        def advance(matrices: int) -> None:
            nonlocal done, reported
            done += matrices
            if time.monotonic() - reported >= _REPORT_SECONDS:
                reported = time.monotonic()
                path = Path(request.output)
                worker.log_event(PROGRESS, [path.parent.name, int(path.stem), done])

        return Report(run.execute(advance, check), run.device, run.inputs.late_warnings())


@contextmanager
def _inputs(assignment: Assignment) -> Iterator[Inputs]:
    """Refuses to go on unless this worker sees the client's files."""
    with ExitStack() as resources:
        try:
            inputs = resources.enter_context(inputs_of(assignment.request))
        except InputError as error:
            raise MachineError(f"cannot read the input ({error}); {_SHARED}") from None
        _check_same(inputs, assignment)
        yield inputs


def _check_same(inputs: Inputs, assignment: Assignment) -> None:
    for stack, wanted in zip(inputs.with_mask, assignment.inputs, strict=True):
        if stack.origin() != wanted:
            raise MachineError(
                f"{wanted.path} is not the file that the run began with; it must not change, "
                f"and {_SHARED}"
            )


def _threads(worker: Any) -> int:
    return min(int(worker.identity()["nthreads"]), usable_cores())


@contextmanager
def _task(worker: Any) -> Iterator[Callable[[], None]]:
    """Waits for the worker's turn. Yields a function that raises once the task is cancelled."""
    from distributed import Reschedule

    key = worker.get_current_task()

    def check() -> None:
        if is_cancelled(worker, key):
            raise Reschedule  # if it is still wanted, it goes to another worker

    with _turn:
        check()
        yield check


def _patiently(attempt: Callable[[], T], check: Callable[[], None]) -> T:
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            return attempt()
        except OutputInUse as error:
            if time.monotonic() > deadline:
                raise MachineError(str(error)) from None
        check()
        time.sleep(0.2)
