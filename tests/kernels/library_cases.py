"""A call of each function of lacli.linalg, for arrays of any library."""

import numpy as np

from lacli import linalg

_UNARY = """cholesky qr svd svdvals eig eigvals eigh eigvalsh inv pinv det slogdet cond matrix_rank
    norm matrix_norm expm logm sqrtm polar"""
_BINARY = "solve lstsq solve_continuous_lyapunov solve_discrete_lyapunov"
#: Each takes the function and a matrix.
CALLS = {
    **dict.fromkeys(_UNARY.split(), lambda function, a: function(a)),
    **dict.fromkeys(_BINARY.split(), lambda function, a: function(a, a)),
    "matrix_power": lambda function, a: function(a, -2),
    "tensorinv": lambda function, a: function(a, 1),
    "tensorsolve": lambda function, a: function(a, a[0]),
    "fractional_matrix_power": lambda function, a: function(a, 0.3),
    "solve_sylvester": lambda function, a: function(a, a, a),
}
_NO_STACKS = ("lstsq", "tensorinv", "tensorsolve")


def assert_same_results(name, convert, is_like_input, to_numpy):
    """The function gives arrays of the kind that `convert` makes, with the values of NumPy's."""
    one = np.float32([[4, 1], [1, 3]])
    for a in [one] if name in _NO_STACKS else [one, np.stack([one, 2 * one, 3 * one])]:
        found, expected = (CALLS[name](getattr(linalg, name), x) for x in (convert(a), a))
        if isinstance(expected, tuple):
            assert type(found) is type(expected)
        else:
            found, expected = [found], [expected]
        for ours, theirs in zip(found, expected, strict=True):
            assert is_like_input(ours)
            ours = to_numpy(ours)
            assert ours.shape == theirs.shape
            # JAX has no 64-bit integers unless it is told to.
            assert ours.dtype == theirs.dtype or ours.dtype.kind == theirs.dtype.kind == "i"
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)
