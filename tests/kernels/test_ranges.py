"""Inputs near the ends of the range, and stacks of wild scales, zeros and structure."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from kernel_cases import (
    CASES,
    DTYPES,
    RECTANGULAR,
    checked,
    general,
    inputs_for,
    singular_on_purpose,
    verified,
)
from oracle import adjoint, hermitian_from, ldexp

STRUCTURES = {
    "dense": lambda a: a,
    "upper": np.triu,
    "lower": np.tril,
    "hessenberg": lambda a: np.triu(a, -1),
    "tridiagonal": lambda a: np.triu(np.tril(a, 1), -1),
    "bidiagonal": lambda a: np.triu(np.tril(a, 1)),
    "zero diagonal": lambda a: np.triu(a, 1) + np.tril(a, -1),
    "small integers": np.round,
    "signs": lambda a: np.sign(a.real).astype(a.dtype),
    "rank one": lambda a: a[:, :, :1] * a[:, :1] / 4,
}
COUNT = 24
#: These succeed on any matrix, or on one that `wild_stacks` has made fit for them.
WILD = ("lu", "qr", "cholesky", "svd", "eigh", "eig", "schur", "hessenberg", "trsm")


@singular_on_purpose
@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].scalable])
def test_inputs_near_the_ends_of_the_range(route, name, dtype):
    limits = np.finfo(dtype)
    exponents = np.array([limits.maxexp - 4, limits.maxexp - 28, limits.minexp + 26, limits.minexp])
    exponents = np.append(exponents, limits.minexp - 8)
    inputs = [ldexp(x, exponents) for x in inputs_for(name, (5, 4, 4), dtype)]
    # The inverse of a tiny matrix overflows.
    verified(name, *inputs, info=None if name in ("inv", "pinv") else 0)


@st.composite
def wild_stacks(draw, name):
    dtype = draw(st.sampled_from(DTYPES))
    limits = np.finfo(dtype)
    m = draw(st.integers(1, 9))
    n = draw(st.integers(1, 9)) if name in RECTANGULAR else m
    seed = draw(st.integers(0, 2**16))
    rng = np.random.default_rng(seed)
    a = STRUCTURES[draw(st.sampled_from(list(STRUCTURES)))](general((COUNT, m, n), dtype, seed))
    a = a * (rng.random(a.shape) >= draw(st.sampled_from([0, 0.3, 0.7])))
    # Entries, rows or columns spread over a few binades, the precision, or half of the range.
    spread = draw(st.sampled_from([0, 8, limits.nmant, limits.maxexp]))
    graded = draw(st.sampled_from([(m, n), (m, 1), (1, n)]))
    a = ldexp(a, -rng.integers(0, spread + 1, (COUNT, *graded)))
    if name == "cholesky":
        a = a @ adjoint(a)
        a += np.eye(n, dtype=dtype) * (np.abs(a).max(axis=(1, 2), keepdims=True) / 64 + 2.0**-20)
    if name == "trsm":
        a = np.tril(a, -1) / 8 + np.eye(n, dtype=dtype)
    if name in ("cholesky", "eigh"):
        a = hermitian_from(a, "lower")
    # The margins leave room for every result, so that each info has to be 0.
    low, high = limits.minexp + (24 if name == "cholesky" else 0), limits.maxexp - 16
    scales = rng.integers(low, high, COUNT) * draw(st.integers(0, 1))
    b = [ldexp(general((COUNT, n, 2), dtype, seed), rng.integers(scales // 2 - 8, scales // 2 + 8))]
    return [ldexp(a, scales), *b[: name == "trsm"]]


@pytest.mark.parametrize("name", WILD)
@settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    # The route holds for every example alike.
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_wild_stacks(route, name, data):
    inputs = data.draw(wild_stacks(name))
    only = data.draw(st.sampled_from([None, "all"]))
    result = checked(name, *inputs, only=only, info=None if name == "lu" else 0)
    assert (result.info >= 0).all()
