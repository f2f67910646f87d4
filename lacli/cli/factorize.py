"""What every factorization command shares: the common options, the run and its exit code."""

import time
from contextlib import AbstractContextManager
from dataclasses import replace
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated, Any, Literal

from lacli.cli import options, terminal
from lacli.cli.layouts import parse_layouts, with_layout_options
from lacli.cli.options import computing, reading, spreading, tables, writing
from lacli.cli.summary import summary
from lacli.errors import InputError
from lacli.operations import Operation
from lacli.pipeline import Request, Run, open_run
from lacli.sizes import parse_size
from lacli.wording import matrices

if TYPE_CHECKING:
    from lacli.cluster.run import ClusterRun


@with_layout_options
def factorize(
    request: Request,
    /,
    explain: bool = False,
    *,
    carry: Annotated[
        list[str] | None,
        tables("--carry A,B", "Columns of the first input to copy, unchanged, to a table output."),
    ] = None,
    select: Annotated[
        str | None, reading("--select START:STOP", "A slice of the first batch axis.")
    ] = None,
    mask: options.Mask = None,
    device: Annotated[
        str | None,
        computing("--device NAME", "cpu, cuda, cuda:N or auto. Default: LACLI_DEVICE, else cpu."),
    ] = None,
    threads: Annotated[
        int | None, computing("--threads N", "Default: the cores this process may use.")
    ] = None,
    dtype: Annotated[
        Literal["float32", "float64", "complex64", "complex128"] | None,
        computing(
            "--dtype NAME", "Compute and write in float32, float64, complex64 or complex128."
        ),
    ] = None,
    memory: Annotated[
        str | None,
        computing("--memory SIZE", "Budget for the blocks in flight, such as 2GiB."),
    ] = None,
    only: Annotated[
        list[str] | None,
        writing("--only A,B", "The arrays to write; work for the others is skipped."),
    ] = None,
    info: Annotated[
        str | None, writing("--info FILE.npy", "Save the info codes there too.")
    ] = None,
    format: options.Format = None,
    compress: options.Compress = None,
    force: options.Force = False,
    resume: Annotated[
        bool, writing("--resume", "Continue an interrupted run to an HDF5 or NetCDF output.")
    ] = False,
    shard: Annotated[
        str | None,
        spreading(
            "--shard I/N",
            "Compute part I, from 0, of N of the first batch axis; `lacli merge` joins them.",
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        spreading(
            "--scheduler ADDRESS", "Run on the Dask cluster there, such as tcp://node1:8786."
        ),
    ] = None,
    virtual: Annotated[
        bool,
        spreading("--virtual", "Leave the cluster's parts in place, behind virtual HDF5 datasets."),
    ] = False,
    allow_failures: options.AllowFailures = False,
    quiet: options.Quiet = False,
    **layouts: Any,
) -> int:
    started = time.perf_counter()
    is_formula = not isinstance(request.operation, Operation)
    if mask and mask[1:]:
        raise InputError(
            "--mask is given once; to combine two masks, run "
            "lacli eval 'a: scalar; b: scalar; both = a * b' a=FIRST b=SECOND both.npy"
        )
    given = parse_layouts(
        layouts, request.operation.inputs, is_formula=is_formula, masked=bool(mask)
    )
    carried = tuple(name.strip() for text in carry or () for name in text.split(","))
    request = replace(
        request,
        only=tuple(",".join(only).replace(",", " ").split()) if only else None,
        reading=replace(
            given,
            layout=replace(given.layout, carry=carried),
            dtype=dtype,
            select=options.parse_select(select, "START:STOP, such as 0:1000, 500: or -10:"),
            shard=options.parse_shard(shard),
        ),
        mask=mask[0] if mask else None,
        device=device,
        threads=threads,
        memory=None if memory is None else parse_size(memory, "--memory"),
        info=info,
        format=format,
        compress=compress,
        force=force,
        resume=resume,
    )
    if explain:
        from lacli.cli.explanation import print_steps

        return print_steps(request)
    with _open(request, scheduler, virtual) as run:
        inputs, program = run.inputs, run.inputs.program
        notices = run.notices()
        terminal.warn(*inputs.warnings, *notices)
        if run.resumed_at:
            terminal.say(f"lacli: resumed at matrix {run.resumed_at}")
        no_bar = quiet or terminal.prints_to_screen(request.output)
        with terminal.progress(inputs.count, program.name, no_bar, done=run.resumed_at) as advance:
            outcome = run.execute(advance)
    terminal.warn(*run.notices()[len(notices) :], *inputs.late_warnings())
    terminal.warn(*program.warnings(outcome.caveats, inputs.batch), *outcome.warnings)
    if outcome.all_masked and not request.is_shard:
        terminal.warn(f"the mask {request.mask} leaves out every matrix")
    if not quiet:
        if is_formula:
            what = f"{outcome.matrices:,} item{'s' * (outcome.matrices != 1)} ({program.dtype})"
        else:
            shape = "×".join(map(str, program.operands[0].shape))
            what = f"{matrices(outcome.matrices)} ({shape} {program.dtype})"
        done = f"{program.name}: {what} in {time.perf_counter() - started:.2f} s on {run.device}"
        terminal.say(summary(done, request.output, outcome, inputs.batch, program.explain))
    return 0 if outcome.passed or allow_failures else 1


def common_options() -> list[Parameter]:
    """Those of `factorize`, to be added to a command's signature."""
    return [x for x in signature(factorize).parameters.values() if x.kind == x.KEYWORD_ONLY]


def _open(
    request: Request, scheduler: str | None, virtual: bool
) -> AbstractContextManager["Run | ClusterRun"]:
    if scheduler is not None:
        from lacli.cluster.run import open_cluster_run

        return open_cluster_run(request, scheduler, virtual)
    if virtual:
        raise InputError("--virtual needs --scheduler; for shards, give it to `lacli merge`")
    return open_run(request)
