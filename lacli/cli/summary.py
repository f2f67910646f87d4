"""The one line that ends a run."""

from collections.abc import Callable

from lacli.arrays import Shape
from lacli.operations.caveats import first_place
from lacli.pipeline import Outcome
from lacli.wording import reduced_values

_CODES_EXPLAINED = 3


def summary(
    done: str, output: str, outcome: Outcome, batch: Shape, explain: Callable[[int, int], str]
) -> str:
    """What was `done`, where it went, and what failed."""
    line = f"{done} → {'standard output' if output == '-' else output}"
    if outcome.masked:
        line += f"; {outcome.masked:,} left out by --mask"
    causes = []
    explained = sorted(outcome.causes.items(), key=lambda c: (-c[1], outcome.first[c[0]]))
    del explained[_CODES_EXPLAINED:]
    for cause, count in explained:
        place = first_place(outcome.first[cause], count, batch)
        words = ", ".join(filter(None, (explain(*cause), place)))
        causes.append(f"{count:,} with info {cause[0]} ({words})")
    if others := outcome.failed - sum(count for _, count in explained):
        causes.append(f"{others:,} with other codes, which `lacli check` explains")
    if causes:
        left_out = ", and stay out of the reductions" if outcome.reduces else ""
        line += f"; {outcome.failed:,} failed{left_out}: {', '.join(causes)}"
    for statement, info, count in outcome.reduced_failures:
        line += f"; {reduced_values(count)} failed with info {info} ({explain(info, statement)})"
    return line
