"""`lacli verify`."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from lacli.cli import options, terminal
from lacli.cli.layouts import parse_layouts, with_layout_options
from lacli.cli.options import argument, option, reading
from lacli.errors import InputError
from lacli.wording import matrices

if TYPE_CHECKING:
    from lacli.checks.formulas.verify import FormulaVerification
    from lacli.checks.junit import Case
    from lacli.checks.verify import Verification
    from lacli.cli.verdicts import Verdict


class _Reporting(NamedTuple):
    strict: bool
    junit: str | None
    json: bool
    quiet: bool


@with_layout_options
def verify(
    context: typer.Context,
    files: Annotated[
        list[str],
        argument(
            "INPUT [INPUT2] RESULT",
            "The inputs as they were given, NAME=INPUT for a formula, then the result.",
        ),
    ],
    threshold: Annotated[float, option("--threshold RATIO", "Ratios below it pass.")] = 30,
    rtol: Annotated[
        float | None,
        option(
            "--rtol DISTANCE",
            "For a formula: the largest distance from NumPy that passes, relative to each "
            "item's norm.",
            show_default="√eps",
        ),
    ] = None,
    strict: options.Strict = False,
    junit: options.Junit = None,
    json: options.Json = False,
    quiet: options.NoProgress = False,
    command: options.TheirCommand = None,
    given: options.TheirOptions = None,
    names: options.TheirNames = None,
    mask: Annotated[
        str | None,
        reading("--mask INPUT", "Where it is 0, nothing is tested. Default: the result's own."),
    ] = None,
    **layouts: Any,
) -> int:
    """Test every matrix's factors against the input: LAPACK's test ratios, and structure.

    Matrices whose info is not 0 have no factors to test; --strict or `lacli check` fails those.
    A result of `lacli eval` is computed again by NumPy, in double precision.
    The inputs are read as the result records, unless layout options say otherwise.

    Examples:
      lacli verify in.h5 out.h5
      lacli verify in.h5 theirs.npz --command eigh --map eigenvalues=w --strict
      lacli verify A=a.h5 b=b.npy out.h5 --rtol 1e-10
    """
    from lacli.checks.hints import Given, parse_hints
    from lacli.checks.results import is_of_formula, open_stored
    from lacli.checks.verify import open_verification
    from lacli.cli.verdicts import warn_about

    *specs, result = files
    if not specs and not _holds_formula(result):
        raise InputError("verify needs the input too: `lacli verify INPUT [INPUT2] RESULT`")
    hints, how = parse_hints(command, given, names), _Reporting(strict, junit, json, quiet)
    if layouts["column_major"] and command:  # It describes the other program's arrays too.
        hints = hints._replace(options={**hints.options, "column_major": True})
    told = Given(
        mask,
        lambda inputs, formula: parse_layouts(layouts, inputs, is_formula=formula, masked=True),
    )
    if result == "-" and "-" in (*specs, mask):
        raise InputError("only one file can come from standard input")
    with open_stored(result, hints) as stored:
        if is_of_formula(stored):
            from lacli.checks.formulas.verify import open_formula_verification

            source = context.get_parameter_source("threshold")
            if source and source.name != "DEFAULT":
                raise InputError(
                    f"{stored.label} is the result of a formula, which has no test ratios; "
                    "give --rtol in place of --threshold"
                )
            with open_formula_verification(specs, result, stored, hints, rtol, told) as opened:
                return _verify_formula(opened, how)
        if rtol is not None:
            raise InputError(
                f"--rtol is for the result of a formula, and {stored.label} records none; "
                "a command's result is judged by test ratios, with --threshold"
            )
        with open_verification(specs, result, stored, hints, told) as verification:
            terminal.warn(*verification.inputs.warnings)
            warn_about([verification.claim], hints)
            return _verify_command(verification, threshold, how)


def _holds_formula(path: str) -> bool:
    """Then the formula says which inputs it needs, if any."""
    from lacli.checks.results import is_of_formula
    from lacli.formats import open_result

    if os.path.isfile(path) or os.path.isdir(path):
        with suppress(InputError), open_result(path) as stored:
            return is_of_formula(stored)
    return False


def _verify_command(verification: "Verification", threshold: float, how: _Reporting) -> int:
    from lacli.checks.junit import junit_cases
    from lacli.cli.verdicts import Verdict

    claim = verification.claim
    with junit_cases(how.junit, "lacli verify", verification.paths) as cases:
        with terminal.progress(verification.inputs.count, "verify", how.quiet) as advance:
            tally = verification.run(threshold, advance)
        verdict = Verdict(tally, [claim], how.strict, "ratio", "failed")
        notes, conclusion = _conclude(verdict, f"threshold {threshold:g}", claim.label, cases)

    chosen = claim.operation.options()
    if how.json:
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


def _verify_formula(verification: "FormulaVerification", how: _Reporting) -> int:
    from lacli.checks.junit import junit_cases
    from lacli.cli.verdicts import Verdict

    result, rtol = verification.result, verification.rtol
    terminal.warn(*verification.inputs.warnings, *result.warnings())
    with junit_cases(how.junit, "lacli verify", verification.paths) as cases:
        count = verification.inputs.count
        tally, wholes = verification.run(lambda label: terminal.progress(count, label, how.quiet))
        verdict = Verdict(tally, [result], how.strict, "distance", "failed", wholes)
        notes, conclusion = _conclude(verdict, f"rtol {rtol:.3g}", result.label, cases)

    name, dtype = result.formula.name, result.precision.name
    if how.json:
        terminal.print_json(
            {"command": name, "options": result.formula.options(), "dtype": dtype}
            | {"rtol": rtol, "unchecked": tally.undecided}
            | verdict.report()
            | {"failed_arrays": verdict.failed_wholes()}
            | {"unchecked_arrays": verdict.undecided_wholes()}
        )
    else:
        verdict.print(f"{result.label}: {name}, {dtype}", notes, conclusion)
    return int(not verdict.passed)


def _conclude(
    verdict: "Verdict", limit: str, label: str, cases: list["Case"]
) -> tuple[list[str], str]:
    """The notes and the last line of the report, which also make the JUnit case."""
    from lacli.checks.junit import Case
    from lacli.cli.verdicts import score_text

    tally = verdict.tally
    notes = [f"not checked in {matrices(n)}: {text}" for text, n in tally.remarks.items()]
    notes += [f"not checked: {text}" for text in verdict.whole_notes()]
    summary = f"{tally.failed:,} of {matrices(tally.matrices)} failed"
    summary += f", {tally.undecided:,} not checked" if tally.undecided else ""
    summary += f"; worst {verdict.score} {score_text(verdict.worst_score)}, {limit}"
    conclusion = verdict.conclusion(summary)
    worst = map(": ".join, verdict.worst_failures())
    details = [conclusion, *worst, *notes, *verdict.strict_lines()]
    cases.append(Case(label, None if verdict.passed else conclusion, details))
    return notes, conclusion
