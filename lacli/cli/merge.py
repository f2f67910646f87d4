"""`lacli merge`."""

import time
from contextlib import ExitStack
from typing import Annotated

from lacli.backends import usable_cores
from lacli.cli import options, terminal
from lacli.cli.options import argument, writing
from lacli.cli.summary import summary
from lacli.formats.specs import expanded
from lacli.operations import OPERATIONS
from lacli.pipeline.merge import Merge
from lacli.wording import matrices


def merge(
    shards: Annotated[list[str], argument("SHARD...", "Results of --shard I/N, in any order.")],
    output: options.Output,
    virtual: Annotated[
        bool,
        writing("--virtual", "Copy nothing: write HDF5 datasets that point at the shards."),
    ] = False,
    format: options.Format = None,
    compress: options.Compress = None,
    force: options.Force = False,
    allow_failures: options.AllowFailures = False,
    quiet: options.Quiet = False,
) -> int:
    """Join shards into the result of a single run.

    Refuses gaps, overlaps, and shards of other inputs, options or versions of lacli.

    Examples:
      lacli merge part-*.h5 out.h5
      lacli merge parts/*.h5 out.h5 --virtual
    """
    started = time.perf_counter()
    whole = Merge(shards := expanded(shards))
    with ExitStack() as resources:
        sink = whole.open_output(
            output,
            owner=resources,
            virtual=virtual,
            format=format,
            compress=compress,
            force=force,
            threads=usable_cores(),
        )
        terminal.warn(*whole.warnings, *sink.warnings)
        no_bar = quiet or terminal.prints_to_screen(output)
        with terminal.progress(whole.count, "merge", no_bar) as advance:
            outcome = whole.copy(sink, only_info=virtual, advance=advance)
        whole.conclude(sink, outcome)
        sink.commit()
    terminal.warn(*outcome.warnings)
    if whole.formula:
        explain = whole.formula.explain
    else:
        operation = OPERATIONS[whole.provenance.command].recorded(whole.provenance.options)
        terminal.warn(*outcome.caveats.warnings(operation, whole.batch))

        def explain(info: int, statement: int = 0) -> str:
            return operation.explain(info)

    if not quiet:
        done = (
            f"merge: {matrices(outcome.matrices)} of {whole.provenance.command} "
            f"from {len(shards):,} shard{'s' * (len(shards) > 1)} "
            f"in {time.perf_counter() - started:.2f} s"
        )
        terminal.say(summary(done, output, outcome, whole.batch, explain))
    return 0 if outcome.passed or allow_failures else 1
