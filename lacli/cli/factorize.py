"""What every factorization command shares: the common options, the run and its exit code."""

import time
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lacli.cli import options, terminal
from lacli.cli.options import COMPUTING, SPREADING, WRITING
from lacli.cli.summary import summary
from lacli.errors import InputError
from lacli.formats import Layout, Reading
from lacli.pipeline import Request, Run, open_run
from lacli.sizes import parse_size

if TYPE_CHECKING:
    from lacli.cluster import ClusterRun


def factorize(
    request: Request,
    *,
    axes: options.Axes = None,
    column_major: options.ColumnMajor = False,
    packed: options.Packed = None,
    select: options.Select = None,
    device: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="cpu, cuda, cuda:N or auto. Default: LACLI_DEVICE, else cpu.",
            rich_help_panel=COMPUTING,
        ),
    ] = None,
    threads: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Default: the cores this process may use.", rich_help_panel=COMPUTING
        ),
    ] = None,
    dtype: Annotated[
        Literal["float32", "float64", "complex64", "complex128"] | None,
        typer.Option(
            metavar="NAME",
            help="Compute and write in float32, float64, complex64 or complex128.",
            rich_help_panel=COMPUTING,
        ),
    ] = None,
    memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="Budget for the blocks in flight, such as 2GiB.",
            rich_help_panel=COMPUTING,
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="The arrays to write; work for the others is skipped.",
            rich_help_panel=WRITING,
        ),
    ] = None,
    info: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.npy", help="Save the info codes there too.", rich_help_panel=WRITING
        ),
    ] = None,
    compress: options.Compress = None,
    force: options.Force = False,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="Continue an interrupted run to an HDF5 output.",
            rich_help_panel=WRITING,
        ),
    ] = False,
    shard: Annotated[
        str | None,
        typer.Option(
            metavar="I/N",
            help="Compute part I, from 0, of N of the first batch axis; `lacli merge` joins them.",
            rich_help_panel=SPREADING,
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Run on the Dask cluster there, such as tcp://node1:8786.",
            rich_help_panel=SPREADING,
        ),
    ] = None,
    virtual: Annotated[
        bool,
        typer.Option(
            "--virtual",
            help="Leave the cluster's parts in place, behind virtual HDF5 datasets.",
            rich_help_panel=SPREADING,
        ),
    ] = False,
    allow_failures: options.AllowFailures = False,
    quiet: options.Quiet = False,
) -> int:
    started = time.perf_counter()
    request = replace(
        request,
        only=tuple(",".join(only).replace(",", " ").split()) if only else None,
        reading=Reading(
            Layout(options.parse_axes(axes), column_major, packed),
            dtype,
            options.parse_select(select),
            options.parse_shard(shard),
        ),
        device=device,
        threads=threads,
        memory=None if memory is None else parse_size(memory, "--memory"),
        info=info,
        compress=compress,
        force=force,
        resume=resume,
    )
    with _open(request, scheduler, virtual) as run:
        program = run.inputs.program
        for text in run.inputs.warnings:
            terminal.warn(text)
        notices = run.notices()
        for text in notices:
            terminal.warn(text)
        if run.resumed_at:
            terminal.say(f"lacli: resumed at matrix {run.resumed_at}")
        with terminal.progress(
            run.inputs.count, program.name, quiet, done=run.resumed_at
        ) as advance:
            outcome = run.execute(advance)
    for text in (*run.notices()[len(notices) :], *run.inputs.late_warnings()):
        terminal.warn(text)
    for text in program.warnings(outcome.caveats, run.inputs.batch):
        terminal.warn(text)
    if not quiet:
        seconds = time.perf_counter() - started
        terminal.say(summary(request.output, run.inputs, outcome, run.device, seconds))
    return 1 if outcome.failed and not allow_failures else 0


def _open(
    request: Request, scheduler: str | None, virtual: bool
) -> AbstractContextManager["Run | ClusterRun"]:
    if scheduler is not None:
        from lacli.cluster import open_cluster_run

        return open_cluster_run(request, scheduler, virtual)
    if virtual:
        raise InputError("--virtual needs --scheduler; for shards, give it to `lacli merge`")
    return open_run(request)
