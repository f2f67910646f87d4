"""The table of cases, and running one under the oracle's eye.

A test that takes `name` runs for every line of `CASES`. So a line gives its operation the tests of
shapes, dtypes, routes, batch independence, failures, ranges and `only`, and planted faults.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
import pytest
from oracle import adjoint, flatten, hermitian_from, layout, verify

import lacli
from lacli.checks.ratios import THRESHOLD, measure_ratios
from lacli.operations import OPERATIONS

DTYPES = ("float32", "float64", "complex64", "complex128")

#: For tests whose matrices are meant to be singular, or to contradict the triangle that is read.
singular_on_purpose = pytest.mark.filterwarnings(
    "ignore:.*(singular to working precision|less than full rank|may be meaningless)"
)
lopsided_on_purpose = pytest.mark.filterwarnings("ignore:.*(not Hermitian|not zero above)")


def general(shape, dtype, seed=0):
    rng = np.random.default_rng([seed, *shape])
    real, imaginary = rng.standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def unitary(shape, dtype, seed=0):
    """In double precision, so that products with it are rounded once."""
    return np.linalg.qr(general(shape, np.result_type(dtype, np.float64), seed))[0]


def hermitian(shape, dtype, seed=0):
    return hermitian_from(general(shape, dtype, seed), "lower")


def positive(shape, dtype, seed=0):
    a = general(shape, dtype, seed)
    n = max(shape[-1], 1)
    return hermitian_from(a @ adjoint(a) / n + np.eye(shape[-1], dtype=dtype), "lower")


def triangular(shape, dtype, seed=0):
    """Lower triangular and well conditioned, with a diagonal of any sign or phase."""
    a = general(shape, dtype, seed)
    n = shape[-1]
    return np.tril(a, -1) / max(n, 1) + (a + np.sign(a)) * np.eye(n, dtype=dtype)


def columns(shape, dtype, seed=0):
    """A right-hand side for an A of this shape."""
    return general((*shape[:-1], 3), dtype, seed)


def right_half(shape, dtype, seed=0):
    """Not normal, with eigenvalues about 1 and well inside the right half-plane."""
    n = max(shape[-1], 1)
    return general(shape, dtype, seed) / (2 * n**0.5 + 4) + np.eye(shape[-1], dtype=dtype)


def damped(shape, dtype, seed=0):
    """With eigenvalues well inside the unit circle."""
    return right_half(shape, dtype, seed) - np.eye(shape[-1], dtype=dtype)


def moderate(shape, dtype, seed=0):
    """With an exponential that takes a few squarings, and stays in range."""
    return general(shape, dtype, seed) * 2 / max(shape[-1], 1) ** 0.5


def right_factor(shape, dtype, seed=0):
    return general((*shape[:-2], shape[-1], 3), dtype, seed)


def third_order(shape, dtype, seed=0):
    """The B of a Sylvester equation whose C is `columns`."""
    return right_half((*shape[:-2], 3, 3), dtype, seed)


def bands(shape, dtype, seed=0):
    return general((*shape[:-2], 3, shape[-1]), dtype, seed)


def lower_factor(shape, dtype, seed=0):
    return np.linalg.cholesky(positive(shape, dtype, seed))


def upper_factor(shape, dtype, seed=0):
    return np.linalg.cholesky(positive(shape, dtype, seed), upper=True)


def short_vector(shape, dtype, seed=0):
    """So short that a `positive` matrix stays so without v vᴴ."""
    return columns(shape, dtype, seed)[..., 0] / (6 * max(shape[-1], 1) ** 0.5)


def reflectors(shape, dtype, seed=0):
    return np.linalg.qr(general(shape, dtype, seed), mode="raw")[0].mT.copy()


def tau(shape, dtype, seed=1):
    """That of the `reflectors` in the input before it."""
    return np.linalg.qr(general(shape, dtype, seed - 1), mode="raw")[1]


class Case(NamedTuple):
    operation: str
    #: For each input, a function of the shape of A, the dtype and a seed. The operation succeeds.
    inputs: list
    options: dict = {}  # noqa: RUF012 (never changed)
    #: Whether A may be tall or wide.
    rectangular: bool = False
    #: Whether it still succeeds if all inputs are multiplied by one number.
    scalable: bool = True


UPPER, HERMITIAN = {"uplo": "upper"}, {"assume": "hermitian"}
#: Each operation under its own name, and the options that make it run other code.
CASES = {
    "lu": Case("lu", [general], rectangular=True),
    "qr": Case("qr", [general], rectangular=True),
    "cholesky": Case("cholesky", [positive]),
    "cholesky-upper": Case("cholesky", [positive], UPPER),
    "svd": Case("svd", [general], rectangular=True),
    "eigh": Case("eigh", [hermitian]),
    "metric": Case("eigh", [hermitian, positive], {"metric": True}),
    "metric-upper": Case(
        "eigh", [hermitian, positive], UPPER | {"metric": True, "descending": True}
    ),
    "eig": Case("eig", [general]),
    "schur": Case("schur", [general]),
    "hessenberg": Case("hessenberg", [general]),
    "trsm": Case("trsm", [triangular, columns]),
    "tridiagonal": Case("tridiagonal", [hermitian]),
    "tridiagonal-upper": Case("tridiagonal", [hermitian], UPPER),
    "householder-product": Case(
        "householder-product", [reflectors, tau], rectangular=True, scalable=False
    ),
    "cholesky-update": Case("cholesky-update", [lower_factor, short_vector]),
    "downdate-upper": Case(
        "cholesky-update", [upper_factor, short_vector], UPPER | {"downdate": True}
    ),
    "logdet": Case("logdet", [general]),
    "solve": Case("solve", [general, columns]),
    "solve-positive": Case("solve", [positive, columns], {"assume": "positive"}),
    "tridiagonal-solve": Case("tridiagonal-solve", [bands, columns]),
    "inv": Case("inv", [general]),
    "lstsq": Case("lstsq", [general, columns], rectangular=True),
    "pinv": Case("pinv", [general], rectangular=True),
    "polar": Case("polar", [general], rectangular=True),
    "matmul": Case("matmul", [general, right_factor], rectangular=True, scalable=False),
    "expm": Case("expm", [moderate], scalable=False),
    "logm": Case("logm", [right_half]),
    "sqrtm": Case("sqrtm", [right_half]),
    "sqrtm-hermitian": Case("sqrtm", [positive], HERMITIAN),
    "powm": Case("powm", [right_half], {"power": 4 / 3}, scalable=False),
    "powm-whole": Case("powm", [right_half], {"power": -2}, scalable=False),
    "sylvester": Case("sylvester", [right_half, third_order, columns]),
    "lyapunov": Case("lyapunov", [right_half, general]),
    "lyapunov-discrete": Case("lyapunov", [damped, general], {"discrete": True}, scalable=False),
}


def operation_of(name, **options):
    case = CASES[name]
    return OPERATIONS[case.operation](**case.options | options)


def takes(name, option):
    """Whether the operation has this option, and the case leaves it open."""
    return hasattr(operation_of(name), option) and option not in CASES[name].options


#: For what happens around a kernel, whatever its options.
each_operation_once = pytest.mark.parametrize("name", OPERATIONS)
RECTANGULAR = [name for name in CASES if CASES[name].rectangular]
ON_TRIANGLE = [
    name for name in CASES if takes(name, "uplo") and getattr(operation_of(name), "hermitian", True)
]


def _make_inputs(name, shape, dtype, seed):
    return [make(shape, dtype, seed + place) for place, make in enumerate(CASES[name].inputs)]


_remembered_inputs = lru_cache(4096)(_make_inputs)


def inputs_for(name, shape, dtype, seed=0):
    """`shape` is that of the stack of A. Small inputs are made once for all routes."""
    make = _remembered_inputs if prod(shape) < 10_000 else _make_inputs
    return [x.copy() for x in make(name, shape, dtype, seed)]


def all_arrays(name, shape=(1, 1), **options):
    """What the oracle expects to be on offer for an A of this shape."""
    case = CASES[name]
    return tuple(layout(case.operation, [shape[-2:]], np.float64, case.options | options))


def run(name, *inputs, only=None, **options):
    """The Python function. `only="all"` asks for every array."""
    if only == "all":
        only = all_arrays(name, np.shape(inputs[0]), **options)
    options = CASES[name].options | options
    if options.get("metric") is True:
        *inputs, options["metric"] = inputs
    return getattr(lacli, CASES[name].operation.replace("-", "_"))(*inputs, only=only, **options)


#: Most routes give the same bits, and the oracle need not judge those twice.
_PASSED = set()


def _fingerprint(x):
    x = np.asarray(x)
    return x.shape, x.dtype.str, x.tobytes()


def checked(name, *inputs, info=0, only=None, threads=None, **options):
    """The result, once the oracle has passed it and the inputs are seen to be untouched.
    With `info=None` any code is accepted."""
    if only == "all":
        only = all_arrays(name, inputs[0].shape, **options)
    before = [stack.tobytes() for stack in inputs]
    result = run(name, *inputs, only=only, threads=threads, **options)
    assert [stack.tobytes() for stack in inputs] == before, f"{name} changed its input"
    arrays = map(_fingerprint, (*inputs, info, *vars(result).values()))
    claim = hash((name, repr((only, options)), *vars(result), *arrays))
    if claim not in _PASSED:
        verify(CASES[name].operation, inputs, result, info, only, **CASES[name].options | options)
        _PASSED.add(claim)
    return result


def verified(name, *inputs, info=0, only="all", threads=None, **options):
    """`checked`, and also passed by the rules of `lacli verify`. These have to accept right results
    on hard input too, and with `info=None` they tell whether a code is true."""
    result = checked(name, *inputs, info=info, only=only, threads=threads, **options)
    batch, stacks = flatten(CASES[name].operation, inputs, options)
    count, axes = len(stacks[0]), len(batch)
    outputs = {key: x.reshape(count, *x.shape[axes:]) for key, x in vars(result).items()}
    operation = operation_of(name, **options).resolved([x.shape for x in inputs])
    scores = measure_ratios(operation, stacks, outputs).scores
    failed = {test: x for test, x in scores.items() if (x >= THRESHOLD).any()}
    assert not failed, f"{name} {inputs[0].dtype} {inputs[0].shape}: {failed}"
    return result


def assert_same_bits(result, other, part=...):
    """`result` is, byte for byte, that part of `other`."""
    assert vars(result).keys() == vars(other).keys()
    for key, array in vars(result).items():
        expected = getattr(other, key)[part]
        assert (array.shape, array.dtype) == (expected.shape, expected.dtype), key
        assert array.tobytes() == expected.tobytes(), f"the bits of {key} differ"


def assert_close(actual, expected, what=""):
    """Equal to two thirds of the digits, as well-conditioned answers by two methods are."""
    if actual.dtype.kind == "i":
        np.testing.assert_array_equal(actual, expected, err_msg=what)
    else:
        tolerance = np.finfo(actual.dtype).eps ** (2 / 3) * 10 * np.abs(expected).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=what)
