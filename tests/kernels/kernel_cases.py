"""Ordinary inputs for each operation, and running one under the oracle's eye."""

import numpy as np
from oracle import adjoint, hermitian_from, layout, verify

import lacli

DTYPES = ("float32", "float64", "complex64", "complex128")
NAMES = ("lu", "qr", "cholesky", "svd", "eigh", "eig", "schur", "hessenberg", "trsm")
RECTANGULAR = ("lu", "qr", "svd")
ON_TRIANGLE = ("cholesky", "eigh", "trsm")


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


def inputs_for(name, shape, dtype, seed=0):
    """Inputs on which the operation succeeds. `shape` is that of A."""
    if name == "trsm":
        return [triangular(shape, dtype, seed), general((*shape[:-1], 3), dtype, seed + 1)]
    return [{"cholesky": positive, "eigh": hermitian}.get(name, general)(shape, dtype, seed)]


def all_arrays(name, **options):
    return tuple(layout(name, (1, 1), (1, 1), np.float64, options))


def run(name, *inputs, **options):
    return getattr(lacli, name)(*inputs, **options)


def checked(name, *inputs, info=0, threads=None, **options):
    """The result, once the oracle has passed it and the inputs are seen to be untouched."""
    before = [stack.tobytes() for stack in inputs]
    result = run(name, *inputs, threads=threads, **options)
    assert [stack.tobytes() for stack in inputs] == before, f"{name} changed its input"
    verify(name, inputs, result, info, **options)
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
