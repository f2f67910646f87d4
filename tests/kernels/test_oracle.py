"""The oracle sees a small error in any array, at any scale."""

import numpy as np
import pytest
from kernel_cases import (
    CASES,
    all_arrays,
    checked,
    inputs_for,
)
from oracle import ldexp, verify


@pytest.mark.parametrize("reach", [-0.9, 0, 0.9])
def test_a_spoilt_entry_is_caught(name, dtype, reach):
    limits = np.finfo(dtype)
    case, only = CASES[name], all_arrays(name)
    exponent = int(reach * limits.maxexp) * case.scalable
    a, *b = inputs_for(name, (2, 4, 4), dtype)
    # A vector that is to be added has to keep its proportion.
    inputs = [ldexp(a, exponent), *(ldexp(x, exponent * (x.ndim == 2)) for x in b)]
    result = checked(name, *inputs, only=only)
    for key, array in vars(result).items():
        entries, right = array.reshape(-1), array.flat[0]
        entries[0] += 1 if array.dtype.kind == "i" else 1e4 * limits.eps * np.abs(array).max()
        if key == "rcond":
            entries[0] = right / 20  # It is an estimate, so only a gross error counts.
        with pytest.raises(AssertionError):
            verify(case.operation, inputs, result, only=only, **case.options)
        entries[0] = right


@pytest.mark.parametrize("name", ["eigh", "eig"])
def test_a_flipped_sign_is_caught(name):
    inputs = inputs_for(name, (4, 4), "float64")
    result = checked(name, *inputs)
    result.eigenvectors[:, 2] *= -1
    with pytest.raises(AssertionError, match="sign rule"):
        verify(name, inputs, result)
