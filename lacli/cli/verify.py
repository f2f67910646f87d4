"""`lacli verify`."""

from typing import Annotated

from lacli.cli import options, terminal
from lacli.cli.options import argument, option
from lacli.errors import InputError
from lacli.wording import matrices


def verify(
    files: Annotated[
        list[str],
        argument("INPUT [INPUT2] RESULT", "The inputs as they were given, then the result."),
    ],
    threshold: Annotated[float, option("--threshold RATIO", "Ratios below it pass.")] = 30,
    strict: options.Strict = False,
    junit: options.Junit = None,
    json: options.Json = False,
    quiet: options.NoProgress = False,
    command: options.TheirCommand = None,
    given: options.TheirOptions = None,
    names: options.TheirNames = None,
) -> int:
    """Test every matrix's factors against the input: LAPACK's test ratios, and structure.

    Matrices whose info is not 0 have no factors to test; --strict or `lacli check` fails those.

    Examples:
      lacli verify in.h5 out.h5
      lacli verify in.h5 theirs.npz --command eigh --map eigenvalues=w --strict
    """
    from lacli.checks.hints import parse_hints
    from lacli.checks.junit import Case, junit_cases
    from lacli.checks.verify import open_verification
    from lacli.cli.verdicts import Verdict, score_text, warn_about

    *specs, result = files
    if not specs:
        raise InputError("verify needs the input too: `lacli verify INPUT [INPUT2] RESULT`")
    hints = parse_hints(command, given, names)
    with (
        open_verification(specs, result, hints) as verification,
        junit_cases(junit, "lacli verify", verification.paths) as cases,
    ):
        claim = verification.claim
        terminal.warn(*verification.inputs.warnings)
        warn_about([claim], hints)
        with terminal.progress(verification.inputs.count, "verify", quiet) as advance:
            tally = verification.run(threshold, advance)
        notes = [f"not checked in {matrices(n)}: {text}" for text, n in tally.remarks.items()]
        summary = f"{tally.failed:,} of {matrices(tally.matrices)} failed"
        summary += f", {tally.undecided:,} not checked" if tally.undecided else ""
        summary += f"; worst ratio {score_text(tally.worst_score)}, threshold {threshold:g}"
        verdict = Verdict(tally, [claim], strict, "ratio", "failed")
        conclusion = verdict.conclusion(summary)
        worst = map(": ".join, verdict.worst_failures())
        details = [conclusion, *worst, *notes, *verdict.strict_lines()]
        cases.append(Case(claim.label, None if verdict.passed else conclusion, details))

    chosen = claim.operation.options()
    if json:
        terminal.print_json(
            {"command": claim.kind.name, "options": chosen, "dtype": verification.dtype.name}
            | {"threshold": threshold, "unchecked": tally.undecided}
            | verdict.report()
        )
    else:
        usual = {key: own.default for key, own in claim.kind.declared_options().items()}
        words = [f"{key}={value}" for key, value in chosen.items() if value != usual.get(key)]
        title = ", ".join([f"{claim.label}: {claim.kind.name}", *words, verification.dtype.name])
        verdict.print(title, notes, conclusion)
    return int(not verdict.passed)
