"""`lacli diff`."""

from typing import Annotated

import typer

from lacli.cli import terminal, tool_options, verdicts
from lacli.errors import InputError
from lacli.wording import matrices


def diff(
    first: Annotated[str, typer.Argument(metavar="RESULT", help="A result: .h5, .npz or DIR/.")],
    second: Annotated[str, typer.Argument(metavar="OTHER", help="The result to compare it with.")],
    rtol: Annotated[
        float | None,
        typer.Option(
            metavar="DISTANCE",
            help="The largest distance that passes, relative to each matrix's norm.",
            show_default="√eps",
        ),
    ] = None,
    strict: tool_options.Strict = False,
    json: tool_options.Json = False,
    quiet: tool_options.NoProgress = False,
    command: tool_options.Command = None,
    options: tool_options.Options = None,
    names: tool_options.Map = None,
) -> int:
    """Tell whether two results are the same decomposition, with the same info codes.

    Signs, phases, the order of eigenvalues and the bases of degenerate subspaces may differ.

    Examples:
      lacli diff before.h5 after.h5
      lacli diff out.h5 numpy.npz --command eigh --map eigenvalues=w --strict
    """
    from lacli.backends import usable_cores
    from lacli.checks.diff import open_comparison
    from lacli.checks.names import parse_aliases
    from lacli.checks.verdict import Verdict

    if first == second == "-":
        raise InputError("only one result can come from standard input")
    given = tool_options.parse_options(options)
    aliases = parse_aliases(names or ())
    with open_comparison(first, second, command, given, rtol, aliases) as comparison:
        verdicts.warn_about(comparison.claims, given)
        with terminal.progress(comparison.count, "diff", quiet) as advance:
            tally = comparison.run(usable_cores(), advance)

    verdict = Verdict(tally, comparison.claims, strict)
    name = comparison.claims[0].kind.name
    if json:
        terminal.print_json(
            {"command": name, "rtol": comparison.rtol, "undetermined": tally.undecided}
            | verdicts.tally_report(verdict, "distance", "different")
        )
    else:
        verdicts.print_line(f"{first} against {second}: {name}")
        verdicts.print_tally(tally, "distance", "different")
        for text, count in tally.remarks.items():
            verdicts.print_line(f"in {matrices(count)}: {text}", "yellow")
        verdicts.print_conclusion(
            verdict,
            f"{tally.failed:,} of {matrices(tally.matrices)} different, "
            f"{tally.undecided:,} undetermined; rtol {comparison.rtol:.3g}",
            "nothing could be decided" if tally.undecided else verdicts.NOTHING_CHECKED,
        )
    return int(not verdict.passed)
