"""`lacli.verify`: the command's check, on the result of a Python function."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import inf, prod
from typing import Any, Literal

import numpy as np

from lacli.arrays import Array, Item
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
from lacli.result import Evaluated, Result
from lacli.wording import index_text, matrices, with_keywords


def verify(
    result: Result,
    *inputs: Any,
    threshold: float = THRESHOLD,
    rtol: float | None = None,
    strict: bool = False,
) -> Literal[True]:
    """Tests every matrix's arrays against the inputs, by LAPACK's test ratios and their structure.
    The result of `evaluate` takes its dictionary, and has to be within `rtol` of NumPy's.

    Raises AssertionError if one is wrong. What could not be checked, such as a matrix whose info is
    not 0, gives a warning or, if `strict`, an AssertionError too.
    """
    __tracebackhide__ = True
    record = getattr(result, "_problem", None) if isinstance(result, Result) else None
    if isinstance(record, Problem):
        if rtol is not None:
            raise InputError("`rtol` is for a formula; this result is judged with `threshold`")
        name, score = record.operation.name, "ratio"
        tally, wholes, gaps = _of_operation(record, result, inputs, threshold)
    elif isinstance(record, Evaluated):
        if threshold != THRESHOLD:
            raise InputError("a formula has no test ratios; give `rtol` in place of `threshold`")
        name, score = "evaluate", "distance"
        tally, wholes, gaps = _of_formula(record, result, inputs, rtol)
    else:
        raise InputError(
            "verify takes a lacli.Result and then its inputs, as in lacli.verify(lacli.svd(a), a); "
            "for other arrays, use the command `lacli verify`"
        )

    if failed := [each for each in (tally, *wholes.values()) if each.failed]:
        lines = [f"{name}: {tally.failed:,} of {matrices(tally.matrices)} failed"]
        for each in failed:
            for worst in each.worst[: each.failed]:
                place = f"{index_text(each.index(worst))}: " if each.batch else ""
                how = "is violated" if worst.value == inf else f"has the {score} {worst.value:.3g}"
                lines.append(f"{place}the test '{worst.test}' {how}")
        raise AssertionError("\n".join([*lines, f"A {score} below {tally.limit:.3g} passes."]))
    gaps += _gaps_in(tally) + [text for each in wholes.values() for text in each.objections]
    if gaps and strict:
        raise AssertionError(f"{name}: {'; '.join(gaps)}")
    if gaps:
        warnings.warn(f"{name}: {'; '.join(gaps)}; with strict=True that fails", stacklevel=2)
    return True


def _of_operation(
    problem: Problem, result: Result, inputs: Sequence[Any], threshold: float
) -> tuple[Tally, dict[str, Tally], list[str]]:
    if isinstance(threshold, bool) or not 0 < threshold < inf:
        raise InputError(f"`threshold` is a finite number above 0, not {threshold!r}")
    stacks = [*map(_on_host, inputs)]
    _check_fit(problem, stacks)
    others = [name for name in vars(result) if name not in problem.outputs]
    gaps = [f"the result holds {name}, which was not looked at" for name in others]
    return _measure(problem, stacks, _arrays_of(result, problem), threshold), {}, gaps


def _of_formula(
    record: Evaluated, result: Result, inputs: Sequence[Any], rtol: float | None
) -> tuple[Tally, dict[str, Tally], list[str]]:
    from lacli.checks.formulas.staging import verify_in_folder

    formula, given = record.formula, inputs[0] if len(inputs) == 1 else None
    if not isinstance(given, Mapping) or given.keys() != {*formula.names, *dict(formula.numbers)}:
        raise InputError(
            "this is the result of a formula, so the call is lacli.verify(result, inputs), with "
            "the dictionary that evaluate was given"
        )
    stacks = {name: _on_host(given[name]) for name in formula.names}
    unfit = [x for x, item in zip(stacks, record.inputs, strict=True) if _item(stacks[x]) != item]
    unfit += [x for x, text in formula.numbers if np.any(given[x] != complex(text))]
    if unfit:
        raise InputError(f"the result was computed from another {unfit[0]}; give that input")
    arrays = {name: _on_host(array) for name, array in vars(result).items()}
    try:
        return verify_in_folder(record, stacks, arrays, rtol)
    except InputError as error:
        raise InputError(with_keywords(str(error))) from None


def _on_host(array: Any) -> Array:
    return np.asarray(adopt(array))


def _item(array: Array) -> Item:
    return Item(array.shape, array.dtype)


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
        array, shape = _on_host(vars(result)[name]), problem.batch + item.shape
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


def _gaps_in(tally: Tally) -> list[str]:
    """What the command's --strict fails."""
    gaps = [] if tally.matrices else ["there are no matrices"]
    for reason, count in tally.objections.items():
        place = first_place(tally.first_objected[reason], count, tally.batch)
        gaps.append(f"{matrices(count)}{place and ', '}{place}: {reason}")
    return gaps
