"""`lacli diff`."""

from typing import Annotated

from lacli.cli import options, terminal
from lacli.cli.options import argument, option
from lacli.errors import InputError
from lacli.wording import matrices


def diff(
    first: Annotated[str, argument("RESULT", "A result, in any format that lacli writes.")],
    second: Annotated[str, argument("OTHER", "The result to compare it with.")],
    rtol: Annotated[
        float | None,
        option(
            "--rtol DISTANCE",
            "The largest distance that passes, relative to each matrix's norm.",
            show_default="√eps",
        ),
    ] = None,
    strict: options.Strict = False,
    json: options.Json = False,
    quiet: options.NoProgress = False,
    command: options.TheirCommand = None,
    given: options.TheirOptions = None,
    names: options.TheirNames = None,
) -> int:
    """Tell whether two results are the same decomposition, with the same info codes.

    Signs, phases, the order of eigenvalues and the bases of degenerate subspaces may differ.
    If one is a result of `lacli eval`, the arrays of the same name are compared as they are.

    Examples:
      lacli diff before.h5 after.h5
      lacli diff out.h5 numpy.npz --command eigh --map eigenvalues=w --strict
    """
    from lacli.checks.diff import Comparison
    from lacli.checks.hints import parse_hints
    from lacli.checks.results import FORMULA_COMMAND, claims_of, is_of_formula, open_stored
    from lacli.cli.verdicts import Verdict, warn_about

    if first == second == "-":
        raise InputError("only one result can come from standard input")
    hints = parse_hints(command, given, names)
    with open_stored(first, hints) as one, open_stored(second, hints) as other:
        if is_of_formula(one) or is_of_formula(other):
            from lacli.checks.formulas.diff import FormulaComparison

            formulas = FormulaComparison(one, other, hints, rtol)
            terminal.warn(*one.warnings, *other.warnings)
            with terminal.progress(formulas.count, "diff", quiet) as advance:
                tally, wholes = formulas.run(advance)
            verdict = Verdict(tally, [formulas], strict, "distance", "different", wholes)
            name, rtol, general = FORMULA_COMMAND, formulas.rtol, formulas.notes
        else:
            claims = claims_of([one, other], hints)
            comparison = Comparison(claims[0], claims[1], rtol)
            warn_about(claims, hints)
            with terminal.progress(comparison.count, "diff", quiet) as advance:
                tally = comparison.run(advance)
            verdict = Verdict(tally, claims, strict, "distance", "different")
            name, rtol, general = claims[0].kind.name, comparison.rtol, []

    if json:
        own = {"command": name, "rtol": rtol, "undetermined": tally.undecided}
        report = verdict.report()
        if name == FORMULA_COMMAND:
            report["notes"] += [{"note": text, "matrices": 0} for text in general]
            report["different_arrays"] = verdict.failed_wholes()
        terminal.print_json(own | report)
    else:
        notes = [f"in {matrices(count)}: {text}" for text, count in tally.remarks.items()]
        conclusion = verdict.conclusion(
            f"{tally.failed:,} of {matrices(tally.matrices)} different, "
            f"{tally.undecided:,} undetermined; rtol {rtol:.3g}",
            "nothing could be decided" if tally.undecided else None,
        )
        verdict.print(f"{first} against {second}: {name}", [*general, *notes], conclusion)
    return int(not verdict.passed)
