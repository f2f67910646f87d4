"""`lacli verify`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lacli.cli import terminal, tool_options, verdicts
from lacli.cli.verdicts import index_text, score_text
from lacli.errors import InputError
from lacli.wording import matrices

if TYPE_CHECKING:
    from lacli.checks.junit import Case
    from lacli.checks.verdict import Verdict


def verify(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT [INPUT2] RESULT", help="The inputs as they were given, then the result."
        ),
    ],
    threshold: Annotated[float, typer.Option(metavar="RATIO", help="Ratios below it pass.")] = 30,
    strict: tool_options.Strict = False,
    junit: tool_options.Junit = None,
    json: tool_options.Json = False,
    quiet: tool_options.NoProgress = False,
    command: tool_options.Command = None,
    options: tool_options.Options = None,
    names: tool_options.Map = None,
) -> int:
    """Test every matrix's factors against the input: LAPACK's test ratios, and structure.

    Matrices whose info is not 0 have no factors to test; --strict or `lacli check` fails those.

    Examples:
      lacli verify in.h5 out.h5
      lacli verify in.h5 theirs.npz --command eigh --map eigenvalues=w --strict
    """
    from lacli.backends import usable_cores
    from lacli.checks.names import parse_aliases
    from lacli.checks.verdict import Verdict
    from lacli.checks.verify import open_verification

    *specs, result = files
    if not specs:
        raise InputError("verify needs the input too: `lacli verify INPUT [INPUT2] RESULT`")
    given = tool_options.parse_options(options)
    with (
        open_verification(
            specs, result, command, given, parse_aliases(names or ())
        ) as verification,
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
        verdict = Verdict(tally, [claim], strict)
        cases.append(_case(claim.label, verdict, summary, notes))

    chosen = claim.operation.options()
    if json:
        terminal.print_json(
            {"command": claim.kind.name, "options": chosen, "dtype": verification.dtype.name}
            | {"threshold": threshold, "unchecked": tally.undecided}
            | verdicts.tally_report(verdict, "ratio", "failed")
        )
    else:
        usual = claim.kind().options()
        words = [f"{key}={value}" for key, value in chosen.items() if value != usual.get(key)]
        verdicts.print_line(
            ", ".join([f"{claim.label}: {claim.kind.name}", *words, verification.dtype.name])
        )
        verdicts.print_tally(tally, "ratio", "failed")
        for note in notes:
            verdicts.print_line(note, "yellow")
        verdicts.print_conclusion(verdict, summary)
    return int(not verdict.passed)


def _case(label: str, verdict: "Verdict", summary: str, notes: list[str]) -> "Case":
    from lacli.checks.junit import Case

    tally, conclusion = verdict.tally, verdicts.conclusion(verdict, summary)
    worst = [
        f"{index_text(tally.index(score))}: {score.test}: {score_text(score.value)}"
        for score in tally.worst[: tally.failed]
    ]
    details = [conclusion, *worst, *notes, *verdicts.strict_lines(verdict)]
    return Case(label, None if verdict.passed else conclusion, details)
