"""`lacli.verify`: the command's check, on the result of a Python function."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from math import inf, prod
from typing import Any, Literal

import numpy as np

from lacli.api import Result
from lacli.arrays import Array
from lacli.backends import adopt, usable_cores
from lacli.blocks import map_blocks
from lacli.checks.evidence import THRESHOLD
from lacli.checks.findings import Findings
from lacli.checks.ratios import measure_ratios
from lacli.checks.tally import Tally
from lacli.errors import InputError
from lacli.operations import Problem
from lacli.operations.caveats import first_place
from lacli.operations.problem import common_dtype
from lacli.wording import index_text, matrices


def verify(
    result: Result, *inputs: Any, threshold: float = THRESHOLD, strict: bool = False
) -> Literal[True]:
    """Tests every matrix's arrays against the inputs, by LAPACK's test ratios and their structure.

    Raises AssertionError if one is wrong. What could not be checked, such as a matrix whose info is
    not 0, gives a warning or, if `strict`, an AssertionError too.
    """
    __tracebackhide__ = True
    problem = getattr(result, "_problem", None) if isinstance(result, Result) else None
    if problem is None:
        raise InputError(
            "verify takes the result of one of lacli's operations and then its inputs, as in "
            "lacli.verify(lacli.svd(a), a); for a formula or another program's arrays, use the "
            "command `lacli verify`"
        )
    if isinstance(threshold, bool) or not 0 < threshold < inf:
        raise InputError(f"`threshold` is a finite number above 0, not {threshold!r}")
    stacks = [np.asarray(adopt(x)) for x in inputs]
    _check_fit(problem, stacks)
    tally = _measure(problem, stacks, _arrays_of(result, problem), threshold)

    name = problem.operation.name
    if tally.failed:
        lines = [f"{name}: {tally.failed:,} of {matrices(tally.matrices)} failed"]
        for worst in tally.worst[: tally.failed]:
            how = "is violated" if worst.value == inf else f"has the ratio {worst.value:.3g}"
            lines.append(f"{index_text(tally.index(worst))}: the test '{worst.test}' {how}")
        raise AssertionError("\n".join([*lines, f"Ratios below {threshold:g} pass."]))
    if gaps := _gaps(tally, result, problem):
        if strict:
            raise AssertionError(f"{name}: {gaps}")
        warnings.warn(f"{name}: {gaps}; with strict=True that fails", stacklevel=2)
    return True


def _check_fit(problem: Problem, stacks: Sequence[Array]) -> None:
    names, shapes = problem.operation.inputs, [x.batch + x.shape for x in problem.operands]
    if len(stacks) != len(names):
        arguments = ", ".join(name.lstrip("-").lower() for name in names)
        raise InputError(
            f"this is a result of {problem.operation.name}, so the call is "
            f"lacli.verify(result, {arguments})"
        )
    dtype = problem.operation.compute_dtype(common_dtype([x.dtype for x in stacks], None))
    if [x.shape for x in stacks] != shapes or dtype != problem.dtype:
        given = " and ".join(f"{x.shape} {x.dtype}" for x in stacks)
        raise InputError(
            f"the result was computed from {' and '.join(map(str, shapes))} in {problem.dtype}, "
            f"and does not fit {given}; give the input that it was computed from"
        )


def _arrays_of(result: Result, problem: Problem) -> dict[str, Array]:
    """With one batch axis."""
    arrays = {}
    for name, item in problem.outputs.items():
        if name not in vars(result):
            raise AssertionError(f"{problem.operation.name}: the result has lost {name}")
        array, shape = np.asarray(adopt(vars(result)[name])), problem.batch + item.shape
        if array.shape != shape or array.dtype.kind != item.dtype.kind:
            raise AssertionError(
                f"{problem.operation.name}: {name} is {array.shape} {array.dtype}, "
                f"and has to be {shape} {item.dtype}"
            )
        arrays[name] = array.reshape(problem.count, *item.shape)
    return arrays


def _measure(
    problem: Problem, stacks: Sequence[Array], arrays: dict[str, Array], threshold: float
) -> Tally:
    flat = [
        stack.reshape(prod(operand.batch), *operand.shape)
        for stack, operand in zip(stacks, problem.operands, strict=True)
    ]

    def load(start: int, stop: int) -> Callable[[], Findings]:
        indices = (problem.broadcast_index(k, start, stop) for k in range(len(flat)))
        given = [
            x[start:stop] if at is None else x[at] for x, at in zip(flat, indices, strict=True)
        ]
        block = {name: array[start:stop] for name, array in arrays.items()}
        return partial(measure_ratios, problem.operation, given, block, dtype=problem.dtype)

    tally, size = Tally(problem.batch, threshold), 16 * problem.entries * len(arrays)
    for start, findings in map_blocks(problem.count, size, load, usable_cores()):
        tally.add(start, findings)
    return tally


def _gaps(tally: Tally, result: Result, problem: Problem) -> str:
    """What the command's --strict fails."""
    gaps = [] if tally.matrices else ["there are no matrices"]
    if others := [name for name in vars(result) if name not in problem.outputs]:
        gaps.append(f"the result also holds {', '.join(others)}, which was not looked at")
    for reason, count in tally.objections.items():
        place = first_place(tally.first_objected[reason], count, tally.batch)
        gaps.append(f"{matrices(count)}{place and ', '}{place}: {reason}")
    return "; ".join(gaps)
