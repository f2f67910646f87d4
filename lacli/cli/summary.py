"""The one line that ends a run."""

import numpy as np

from lacli.pipeline import Inputs, Job, Outcome

_CODES_EXPLAINED = 3


def summary(job: Job, inputs: Inputs, outcome: Outcome, device: str, seconds: float) -> str:
    problem = inputs.problem
    shape = "×".join(map(str, problem.operands[0].shape))
    noun = "matrix" if outcome.matrices == 1 else "matrices"
    target = "standard output" if job.output == "-" else job.output
    line = (
        f"{job.operation.name}: {outcome.matrices:,} {noun} ({shape} {problem.dtype}) "
        f"in {seconds:.2f} s on {device} → {target}"
    )
    if not outcome.failed:
        return line
    causes = []
    explained = outcome.codes.most_common(_CODES_EXPLAINED)
    for code, count in explained:
        index = [int(i) for i in np.unravel_index(outcome.first[code], inputs.batch)]
        place = f", {'first ' if count > 1 else ''}at {index}" if index else ""
        causes.append(f"{count:,} with info {code} ({problem.operation.explain(code)}{place})")
    if others := outcome.failed - sum(count for _, count in explained):
        causes.append(f"{others:,} with other codes, which `lacli check` explains")
    return f"{line}; {outcome.failed:,} failed: {', '.join(causes)}"
