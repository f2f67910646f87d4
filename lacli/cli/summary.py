"""The one line that ends a run."""

from collections.abc import Callable

from lacli.arrays import Shape
from lacli.operations.caveats import first_place
from lacli.pipeline import Outcome

_CODES_EXPLAINED = 3


def summary(
    done: str, output: str, outcome: Outcome, batch: Shape, explain: Callable[[int], str]
) -> str:
    """What was `done`, where it went, and what failed."""
    line = f"{done} → {'standard output' if output == '-' else output}"
    causes = []
    explained = sorted(outcome.codes.items(), key=lambda c: (-c[1], outcome.first[c[0]]))
    del explained[_CODES_EXPLAINED:]
    for code, count in explained:
        place = first_place(outcome.first[code], count, batch)
        cause = ", ".join(filter(None, (explain(code), place)))
        causes.append(f"{count:,} with info {code} ({cause})")
    if others := outcome.failed - sum(count for _, count in explained):
        causes.append(f"{others:,} with other codes, which `lacli check` explains")
    return f"{line}; {outcome.failed:,} failed: {', '.join(causes)}" if causes else line
