"""What a formula means: Python runs its text on one item, with the functions of NumPy and SciPy.

Nothing here comes from lacli. The conditioning is measured, by running the text again with every
operand and every result disturbed as rounding would disturb it.
"""

import ast
from collections import namedtuple
from functools import lru_cache

import numpy as np
import scipy.linalg

#: The backward error that one step may have, in eps of the largest entry.
STEP_ERROR = 16
#: Beyond this, the square of a value may overflow in single precision.
LARGEST = 1e15


class OutOfRange(ArithmeticError):
    pass


def _named(fields, function):
    arrays = namedtuple("Arrays", fields)
    return lambda *operands, **options: arrays(*function(*operands, **options))


def _eigh(a, metric=None, descending=False):
    w, v = scipy.linalg.eigh(a, metric)
    return (w[::-1], v[:, ::-1]) if descending else (w, v)


def _expm(a, scale=1):
    """By its series, for a small norm. SciPy's is off by over 100 eps for some 2×2 matrices."""
    total = identity = np.eye(len(a))
    for k in range(40, 0, -1):
        total = identity + scale * a @ total / k
    return total


def _powm(a, power):
    result = scipy.linalg.fractional_matrix_power(a, power)
    return result if np.iscomplexobj(a) else result.real


_SAME = """abs sqrt exp log log2 log10 sin cos tan arccos arctan2 conj sign angle minimum maximum
    clip where sum prod mean min max trace diag tril triu outer cross kron reshape eye zeros ones
    block concatenate matmul pi inf"""
_SAME_IN_LINALG = "norm cond det slogdet eigvalsh svdvals inv cholesky qr"
NAMES = {
    **{name: getattr(np, name) for name in _SAME.split()},
    **{name: getattr(np.linalg, name) for name in _SAME_IN_LINALG.split()},
    "qr": _named("q r", np.linalg.qr),
    "svd": _named("u s vh", lambda a: np.linalg.svd(a, full_matrices=False)),
    "eigh": _named("eigenvalues eigenvectors", _eigh),
    "polar": _named("u p", scipy.linalg.polar),
    "lstsq": _named("x", lambda a, b: np.linalg.lstsq(a, b)[:1]),
    "pinv": _named("inverse", lambda a: [np.linalg.pinv(a)]),
    "logdet": np.linalg.slogdet,
    "eigvals": lambda a: np.linalg.eigvals(a).astype(complex),
    "solve": lambda a, b, assume=None: np.linalg.solve(a, b),
    "trsm": lambda a, b, uplo, alpha=1: np.linalg.solve(
        np.tril(a) if uplo == "lower" else np.triu(a), alpha * b
    ),
    "expm": _expm,
    "sqrtm": lambda a: _powm(a, 0.5),
    "powm": _powm,
    "sylvester": lambda a, b, c: np.linalg.solve(
        np.kron(a, np.eye(len(b))) + np.kron(np.eye(len(a)), b.T), c.ravel()
    ).reshape(c.shape),
    "range": range,
    "_array": np.array,
    "_adjoint": lambda x: x.T.conj(),
}


def _call(name, node):
    return ast.Call(ast.Name(name, ast.Load()), [node], [])


class _AsPython(ast.NodeTransformer):
    """Makes lists arrays, gives .H a meaning, and sends every value through `_rounded`."""

    def visit_AnnAssign(self, node):
        return None

    def visit_Call(self, node):
        joins = node.func.id in ("block", "concatenate")
        node.args = [self._parts(x) if joins else self.visit(x) for x in node.args]
        node.keywords = [self.visit(x) for x in node.keywords]
        return _call("_rounded", node)

    def _parts(self, node):
        if isinstance(node, ast.List):
            return ast.List([self._parts(x) for x in node.elts], ast.Load())
        return self.visit(node)

    def visit_List(self, node):
        return _call("_array", self.generic_visit(node))

    def visit_Attribute(self, node):
        self.generic_visit(node)
        return _call("_adjoint", node.value) if node.attr == "H" else node

    def visit_BinOp(self, node):
        return _call("_rounded", self.generic_visit(node))

    def visit_Name(self, node):
        return _call("_rounded", node) if isinstance(node.ctx, ast.Load) else node

    def visit_AugAssign(self, node):
        """Not in place, since a formula has no aliases."""
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return ast.Assign([node.target], self.visit(value))


@lru_cache(16)
def _code(text):
    return compile(ast.fix_missing_locations(_AsPython().visit(ast.parse(text))), "oracle", "exec")


def run(text, item, noise=0.0, seed=0):
    """The names after the text has run in double precision. `noise` is a relative error."""
    random = np.random.default_rng(seed) if noise else None

    def rounded(x):
        if not isinstance(x, np.ndarray | np.generic) or x.dtype == bool:
            return x
        x = np.asarray(x, complex if x.dtype.kind == "c" else float)
        if not (size := np.abs(x).max()) < LARGEST:
            raise OutOfRange
        if not noise:
            return x
        error = random.uniform(-1, 1, (2, *x.shape)) * noise * size
        return x + (error[0] + 1j * error[1] if x.dtype.kind == "c" else error[0])

    names = {"__builtins__": {}, **NAMES, "_rounded": rounded, **item}
    with np.errstate(all="ignore"):
        exec(_code(text), names)
    return names


def allowance(text, item, name, eps):
    """How far the errors of the steps spread a value. Each is also tried with the other sign,
    so a comparison or a branch cut that rounding decides is seen from both sides."""
    exact = run(text, item)[name] * 1.0
    moves = []
    for seed in range(8):
        up, down = (run(text, item, x * STEP_ERROR * eps, seed)[name] * 1.0 for x in (0.5, -0.5))
        moves += [up - down, up - exact, down - exact]
    return np.abs(moves).max()


def check_item(text, item, found, eps):
    """`found` holds lacli's arrays for this item. Raises OutOfRange if there is no verdict."""
    names = run(text, item)
    for name, value in found.items():
        expected = np.asarray(names[name])
        kinds = {"b": "b", "c": "c"}.get(expected.dtype.kind, "fi")
        assert value.shape == expected.shape, name
        assert value.dtype.kind in kinds, name
        error = np.abs(value * 1.0 - expected * 1.0).max()
        of_last_step = STEP_ERROR * eps * np.abs(expected).max()
        if not error <= of_last_step:
            assert error <= of_last_step + allowance(text, item, name, eps), (name, value, expected)
