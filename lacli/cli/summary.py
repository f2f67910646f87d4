"""The one line that ends a run."""

from collections.abc import Callable

from lacli.arrays import Shape
from lacli.operations.caveats import first_place
from lacli.pipeline import Inputs, Outcome
from lacli.wording import matrices

_CODES_EXPLAINED = 3


def summary(output: str, inputs: Inputs, outcome: Outcome, device: str, seconds: float) -> str:
    program = inputs.program
    shape = "×".join(map(str, program.operands[0].shape))
    return (
        f"{program.name}: {matrices(outcome.matrices)} ({shape} {program.dtype}) "
        f"in {seconds:.2f} s on {device} → {target(output)}"
        f"{failures(program.explain, outcome, inputs.batch)}"
    )


def target(output: str) -> str:
    return "standard output" if output == "-" else output


def failures(explain: Callable[[int], str], outcome: Outcome, batch: Shape) -> str:
    """The end of the line."""
    if not outcome.failed:
        return ""
    causes = []
    explained = sorted(outcome.codes.items(), key=lambda c: (-c[1], outcome.first[c[0]]))
    del explained[_CODES_EXPLAINED:]
    for code, count in explained:
        place = first_place(outcome.first[code], count, batch)
        cause = ", ".join(filter(None, (explain(code), place)))
        causes.append(f"{count:,} with info {code} ({cause})")
    if others := outcome.failed - sum(count for _, count in explained):
        causes.append(f"{others:,} with other codes, which `lacli check` explains")
    return f"; {outcome.failed:,} failed: {', '.join(causes)}"
