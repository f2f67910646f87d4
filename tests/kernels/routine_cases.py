"""Ordinary inputs for the solvers and their kin, and running one under the eye of `verify`."""

import numpy as np
import pytest
from kernel_cases import general, hermitian, positive

import lacli
from lacli.checks.ratios import THRESHOLD, measure_ratios
from lacli.operations import OPERATIONS, bind

#: A title for each routine or variant, with its command and options.
ROUTINES = {
    "tridiagonal": ("tridiagonal", {"uplo": "lower"}),
    "tridiagonal-upper": ("tridiagonal", {"uplo": "upper"}),
    "householder-product": ("householder-product", {}),
    "update": ("cholesky-update", {"uplo": "lower"}),
    "downdate-upper": ("cholesky-update", {"uplo": "upper", "downdate": True}),
    "logdet": ("logdet", {}),
    "solve": ("solve", {}),
    "solve-positive": ("solve", {"assume": "positive"}),
    "tridiagonal-solve": ("tridiagonal-solve", {}),
    "inv": ("inv", {}),
    "lstsq": ("lstsq", {}),
    "metric": ("eigh", {"uplo": "lower", "metric": True}),
    "metric-upper": ("eigh", {"uplo": "upper", "metric": True, "descending": True}),
    "lu": ("lu", {}),
    "cholesky-upper": ("cholesky", {"uplo": "upper"}),
}
every_routine = pytest.mark.parametrize("routine", ROUTINES)


def inputs_for(routine, batch, n, dtype, seed=0):
    """Inputs on which the routine succeeds."""
    name, options = ROUTINES[routine]
    shape = (*batch, n, n)
    b = general((*batch, n, 3), dtype, seed + 1)
    if name == "tridiagonal":
        return [hermitian(shape, dtype, seed)]
    if name == "householder-product":
        reflectors, tau = np.linalg.qr(general(shape, dtype, seed), mode="raw")
        return [reflectors.mT.copy(), tau]
    if name == "cholesky-update":
        factor = np.linalg.cholesky(positive(shape, dtype, seed), upper=options["uplo"] == "upper")
        return [factor, b[..., 0] / (6 * max(n, 1) ** 0.5)]
    if name == "tridiagonal-solve":
        return [general((*batch, 3, n), dtype, seed), b]
    if name == "eigh":
        return [hermitian(shape, dtype, seed), positive(shape, dtype, seed + 1)]
    make = positive if name == "cholesky" or "assume" in options else general
    return [make(shape, dtype, seed), *([b] if name in ("solve", "lstsq") else [])]


def operation_of(routine, **changes):
    name, options = ROUTINES[routine]
    return OPERATIONS[name](**options | changes)


def call(routine, *inputs, only="all", threads=None, **changes):
    """The routine's Python function; by default with every array that it offers."""
    name, options = ROUTINES[routine]
    options = options | changes
    if only == "all":
        operation = operation_of(routine, **changes)
        operands = bind(operation, inputs).operands
        only = tuple(
            operation.resolved([x.shape for x in inputs]).outputs(*(o.shape for o in operands))
        )
    if options.get("metric"):
        *inputs, options["metric"] = inputs
    return getattr(lacli, name.replace("-", "_"))(*inputs, only=only, threads=threads, **options)


def flattened(routine, inputs, result, **changes):
    """The operation, its inputs and its outputs, with one batch axis."""
    problem = bind(operation_of(routine, **changes), inputs)
    count, axes = problem.count, len(problem.batch)
    inputs = [
        np.broadcast_to(x, problem.batch + operand.shape).reshape(count, *operand.shape)
        for x, operand in zip(inputs, problem.operands, strict=True)
    ]
    outputs = {key: x.reshape(count, *x.shape[axes:]) for key, x in vars(result).items()}
    return problem.operation, inputs, outputs


def judged(routine, *inputs, info=0, only="all", threads=None, **changes):
    """The result, once its test ratios have passed and the inputs are seen to be untouched.
    With `info=None` any code is accepted that `verify` accepts."""
    before = [x.tobytes() for x in inputs]
    result = call(routine, *inputs, only=only, threads=threads, **changes)
    assert [x.tobytes() for x in inputs] == before
    if info is not None:
        np.testing.assert_array_equal(result.info, np.broadcast_to(info, result.info.shape))
    findings = measure_ratios(*flattened(routine, inputs, result, **changes))
    failed = {test: x for test, x in findings.scores.items() if (x >= THRESHOLD).any()}
    assert not failed, f"{routine} {inputs[0].dtype} {inputs[0].shape}: {failed}"
    return result
