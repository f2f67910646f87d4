"""`lacli verify`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lacli.cli import terminal, verdicts
from lacli.cli.verdicts import index_text, score_text
from lacli.errors import InputError
from lacli.operations.base import matrices

if TYPE_CHECKING:
    from lacli.checks.junit import Case
    from lacli.checks.tally import Tally


def verify(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT [INPUT2] RESULT", help="The inputs as they were given, then the result."
        ),
    ],
    threshold: Annotated[float, typer.Option(metavar="RATIO", help="Ratios below it pass.")] = 30,
    junit: verdicts.Junit = None,
    json: verdicts.Json = False,
    quiet: verdicts.NoProgress = False,
    command: verdicts.Command = None,
    options: verdicts.Options = None,
) -> int:
    """Test every matrix's factors against the input: LAPACK's test ratios, and structure.

    Matrices whose info is not 0 have no factors to test; `lacli check` is the gate for those.

    Examples:
      lacli verify in.h5 out.h5
      lacli verify in.h5 theirs.npz --command svd
    """
    from lacli.backends import usable_cores
    from lacli.checks.verify import open_verification

    *specs, result = files
    if not specs:
        raise InputError("verify needs the input too: `lacli verify INPUT [INPUT2] RESULT`")
    given = verdicts.parse_options(options)
    with (
        open_verification(specs, result, command, given) as verification,
        verdicts.junit_cases(junit, "lacli verify", verification.paths) as cases,
    ):
        claim = verification.claim
        for warning in verification.inputs.warnings:
            terminal.warn(warning)
        verdicts.warn_about([claim], given)
        with terminal.progress(verification.inputs.count, "verify", quiet) as advance:
            tally = verification.run(threshold, usable_cores(), advance)
        notes = [f"not checked in {matrices(n)}: {text}" for text, n in tally.remarks.items()]
        summary = f"{tally.failed:,} of {matrices(tally.matrices)} failed"
        summary += f", {tally.undecided:,} not checked" if tally.undecided else ""
        summary += f"; worst ratio {score_text(tally.worst_score)}, threshold {threshold:g}"
        cases += _cases(claim.label, tally, summary, notes)

    chosen = claim.operation.options()
    if json:
        terminal.print_json(
            {"command": claim.kind.name, "options": chosen, "dtype": verification.dtype.name}
            | {"threshold": threshold, "unchecked": tally.undecided}
            | verdicts.tally_report(tally, "ratio", "failed")
        )
    else:
        usual = claim.kind().options()
        words = [f"{key}={value}" for key, value in chosen.items() if value != usual[key]]
        verdicts.print_line(
            ", ".join([f"{claim.label}: {claim.kind.name}", *words, verification.dtype.name])
        )
        verdicts.print_tally(tally, "ratio", "failed")
        for note in notes:
            verdicts.print_line(note, "yellow")
        verdicts.print_verdict(not tally.failed, summary)
    return int(tally.failed > 0)


def _cases(label: str, tally: "Tally", summary: str, notes: list[str]) -> list["Case"]:
    from lacli.checks.junit import Case

    worst = [
        f"{index_text(tally.index(score))}: {score.test}: {score_text(score.value)}"
        for score in tally.worst[: tally.failed]
    ]
    return [Case(label, summary if tally.failed else None, [summary, *worst, *notes])]
