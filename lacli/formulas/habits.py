"""What users of NumPy and MATLAB write from habit, and what a formula has in its place."""

import ast
import re

ASSIGNING_A_PART = (
    "only a whole name can be assigned to; build the new array with where, block or concatenate"
)
_CHOOSING = "a formula does the same for every item; choose with where(condition, a, b)"
_LOGIC = "write &, | and ~, with each comparison in parentheses, as in (a > 0) & (b > 0)"
_POWER = "write A ** 2 for the powers of the entries, or powm(A, power=2) for that of the matrix"

#: For a line that Python cannot parse. The first pattern that it has decides.
_PATTERNS = {
    r"^\s*%": "a comment begins with #",
    r"\\(?=\s*\S)": "there is no \\; write solve(A, B), or lstsq(A, B).x for a fit",
    r"(?<=[\w)\]])\.?'": "there is no '; write A.T for the transpose, or A.H for its conjugate",
    r"(?<![\d.])\.[*/]": "* and / work entry by entry already, and @ is the matrix product",
    r"\.\^": _POWER,
    r"~=": "write != for `not equal`",
    r"&&|\|\||!(?!=)": _LOGIC,
    r"(?<=\[)[^\[\]]*;": "write a matrix row by row, with commas, as in [[1, 2], [3, 4]]",
    r"(?<=[(,])\s*:\s*(?=[,)])": "an index stands in square brackets and counts from 0: A[:, 0]",
    r"\bfor\s+\w+\s*=|^\s*end\s*$": "a loop is written `for _ in range(10):`, its body indented",
    r";\s*for\b": "a loop begins on a line of its own",
    r"\b[\d.]+i\b": "the imaginary unit is j, as in 2j",
    r"\w+\s*,\s*\w+\s*:\s*(vector|scalar|matrix)": "declare each input alone: a: vector; b: vector",
    r"\b\d[\d.]*\s*(?![eEjJ]\b|[eE][-+]?\d)[A-Za-z(]": "a product needs its sign, as in 2 * A",
}

_FUNCTIONS = {
    "dot": "a @ b",
    "inner": "a @ b",
    "vdot": "sum(conj(a) * b)",
    "mtimes": "A @ B",
    "einsum": "it with @, * and sum",
    "transpose": "A.T",
    "ctranspose": "A.H",
    "adjoint": "A.H",
    "real": "A.real",
    "imag": "A.imag",
    "conjugate": "conj(A)",
    "size": "A.shape",
    "shape": "A.shape",
    "len": "A.shape[0]",
    "length": "A.shape[0]",
    "array": "the list alone, as in [[1, 2], [3, 4]]",
    "identity": "eye(n)",
    "zeros_like": "zeros(A.shape)",
    "ones_like": "ones(A.shape)",
    "diagonal": "diag(A)",
    "ravel": "reshape(A, -1)",
    "flatten": "reshape(A, -1)",
    "stack": "a list, as in [u, v]",
    "hstack": "concatenate([A, B], axis=-1)",
    "vstack": "block([[A], [B]])",
    "chol": 'cholesky(A), or cholesky(A, uplo="upper") for MATLAB\'s factor',
    "mldivide": "solve(A, B)",
    "linsolve": "solve(A, B)",
    "solve_triangular": "trsm(A, B)",
    "solve_sylvester": "sylvester(A, B, C)",
    "solve_continuous_lyapunov": "lyapunov(A, Q)",
    "solve_discrete_lyapunov": "lyapunov(A, Q, discrete=True)",
    "matrix_power": "powm(A, power=2)",
    "mpower": "powm(A, power=2)",
    "fractional_matrix_power": "powm(A, power=0.5)",
    "matrix_rank": "pinv(A).rank",
    "rank": "pinv(A).rank",
    "rcond": "inv(A).rcond",
    "pow": "x ** p",
    "power": "x ** p",
    "square": "x ** 2",
    "ln": "log(x)",
    "acos": "arccos(x)",
    "atan2": "arctan2(y, x)",
    "atan": "arctan2(x, 1)",
    "arctan": "arctan2(x, 1)",
    "asin": "arctan2(x, sqrt(1 - x ** 2))",
    "arcsin": "arctan2(x, sqrt(1 - x ** 2))",
    "any": "max(condition)",
    "all": "min(condition)",
    "isnan": "x != x",
    "var": "mean(abs(x - mean(x)) ** 2)",
    "std": "sqrt(mean(abs(x - mean(x)) ** 2))",
}
_NAMES = {
    "I": "eye(A.shape[0]) for the identity",
    "i": "1j for the imaginary unit",
    "j": "1j for the imaginary unit",
    "end": "-1 for the last index",
    "true": "True",
    "false": "False",
    "Inf": "inf",
    "newaxis": "None",
}
_MODULES = {"np", "numpy", "scipy", "sp", "linalg", "la", "LA", "torch", "jnp", "math", "lacli"}


def in_unreadable_line(line: str) -> tuple[str, tuple[int, int]] | None:
    """The way out, and the characters that it is about."""
    code = re.sub(r"(?<![\w)\].])(\"[^\"]*\"|'\w*')|#.*", lambda text: " " * len(text[0]), line)
    for pattern, advice in _PATTERNS.items():
        if found := re.search(pattern, code[:1000]):
            return advice, found.span()
    return None


def in_node(node: ast.expr | ast.stmt) -> str | None:
    """The way out, if this is Python that the language does not have."""
    match node:
        case ast.BinOp(op=ast.BitXor()) | ast.AugAssign(op=ast.BitXor()):
            return f"^ is not a power; {_POWER}"
        case ast.BinOp(op=op) | ast.AugAssign(op=op) if isinstance(op, ast.LShift | ast.RShift):
            return "there is no << or >>; compare with < and >"
        case ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return f"there is no `and`, `or` or `not`; {_LOGIC}"
        case ast.Compare(ops=[_, _, *_]):
            return f"comparisons do not chain; {_LOGIC}"
        case ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()]):
            return "there is no `is` or `in`; compare with =="
        case ast.If() | ast.IfExp():
            return _CHOOSING
        case ast.While():
            return "a loop has a fixed number of turns; write `for _ in range(10):`"
        case ast.Import() | ast.ImportFrom():
            return "a formula imports nothing; its functions are there already, as in inv(A)"
        case ast.Expr(value=ast.Name("end")):
            return "a loop ends where its indentation does; leave out `end`"
        case ast.Expr(value=value):
            return in_node(value) or "this value needs a name to be written under, as in x = ..."
    return None


def for_function(name: str) -> str | None:
    return f"there is no function {name}; write {_FUNCTIONS[name]}" if name in _FUNCTIONS else None


def for_name(name: str) -> str:
    return f"; write {_NAMES[name]}" if name in _NAMES else ""


def module_of(node: ast.Attribute) -> str | None:
    """The first name of `np.linalg.inv` and the like."""
    inner = node.value
    if isinstance(inner, ast.Attribute):
        return module_of(inner)
    return inner.id if isinstance(inner, ast.Name) and inner.id in _MODULES else None
