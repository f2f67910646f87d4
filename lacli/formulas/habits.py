"""What users of NumPy and MATLAB write from habit, and what a formula has in its place."""

import ast
import re
from collections.abc import Collection

ASSIGNING_A_PART = (
    "only a whole name can be assigned to; build the new array with where, block or concatenate"
)
COMMENT = "a comment begins with #"
_INDEX = "an index stands in square brackets and counts from 0"
_CHOOSING = "a formula does the same for every item; choose with where(condition, a, b)"
_LOGIC = "write &, | and ~, with each comparison in parentheses, as in (a > 0) & (b > 0)"
_DECLARING = "a declaration has a colon, as in `b: vector`"
_POWER = "write A ** 2 for the powers of the entries, or powm(A, power=2) for that of the matrix"

#: For a line that Python cannot parse. The first pattern that it has decides.
_PATTERNS = {
    r"(^|(?<=;))\s*%": COMMENT,
    r"[−×÷·‘’“”]": 'a word processor has changed this character; type -, *, / or " again',
    r"\\(?=\s*\S)": "there is no \\; write solve(A, B), or lstsq(A, B).x for a fit",
    r"(?<=[\w)\]])\.?'": "there is no '; write A.T for the transpose, or A.H for its conjugate",
    r"\.[*/]": "* and / work entry by entry already, and @ is the matrix product",
    r"\.\^": _POWER,
    r"~=": "write != for `not equal`",
    r"&&|\|\||!(?!=)": _LOGIC,
    r"(?<=\[)[^\[\]]*;": "write a matrix row by row, with commas, as in [[1, 2], [3, 4]]",
    r"(?<=[\[,])\s*~\s*(?=[,\]])": "write _ for an array that is not wanted",
    r"\bfor\s+\w+\s*=|^\s*end\s*$": "a loop is written `for _ in range(10):`, its body indented",
    r";\s*for\b": "a loop begins on a line of its own",
    r"\b(?!range\b)\w+\([^()\[\]]*:[^()]*\)": f"{_INDEX}, so A(:, 1:2) is A[:, 0:2]",
    r"^\s*\w+\([^()]*\)(?=\s*=[^=])": ASSIGNING_A_PART,
    r"(?<==)\s*\d+:[\w:.]+": "there are no ranges of numbers; write a list, as in [1, 2, 3]",
    r"\b[\d.]+([eE][-+]?\d+)?i\b": "the imaginary unit is j, as in 2j",
    r"\w+\s*,\s*\w+\s*:\s*(vector|scalar|matrix)": "declare each input alone: a: vector; b: vector",
    r"\b(vector|scalar|matrix) +\w+": _DECLARING,
    r"\blambda\b": "lambda is a keyword of Python; choose another name, such as lam",
    r"(?<=\w)\s*\.\.\.\s*$": "an expression goes on in the next line if it stands in parentheses",
    r"\b\d[\d.]*\s*(?![eEjJ]\b|[eE][-+]?\d)[A-Za-z(]": "a product needs its sign, as in 2 * A",
    r"\[[\w.]+( +-?[\w.]+)+\]": "the entries of a list have commas between them: [1, 2, 3]",
    r"(?<=[\w)\]]) +(?!(in|for|if|else|and|or|not|is)\b)(?=\w+\s*($|[-+*/@;)]))": (
        "an operator is missing here; * multiplies entries, and @ matrices"
    ),
}

_FUNCTIONS = {
    "dot": "a @ b",
    "inner": "a @ b",
    "vdot": "sum(conj(a) * b)",
    "mtimes": "A @ B",
    "einsum": "it with @, * and sum",
    "transpose": "A.T",
    "t": "A.T",
    "swapaxes": "A.T",
    "ctranspose": "A.H",
    "adjoint": "A.H",
    "real": "A.real",
    "imag": "A.imag",
    "conjugate": "conj(A)",
    "size": "A.shape",
    "shape": "A.shape",
    "numel": "A.shape[0] * A.shape[1]",
    "len": "A.shape[0]",
    "length": "A.shape[0]",
    "array": "the list alone, as in [[1, 2], [3, 4]]",
    "asarray": "the list alone, as in [[1, 2], [3, 4]]",
    "arange": "a list, as in [0, 1, 2], or give the numbers as an input",
    "linspace": "a list, as in [0, 0.5, 1], or give the numbers as an input",
    "range": "a list, as in [0, 1, 2], unless it counts the turns of a loop",
    "copy": "the array alone, since no step changes its operands",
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
    "inverse": "inv(A)",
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
    "sinh": "(exp(x) - exp(-x)) / 2",
    "cosh": "(exp(x) + exp(-x)) / 2",
    "tanh": "1 - 2 / (exp(2 * x) + 1)",
    "log1p": "log(1 + x)",
    "expm1": "exp(x) - 1",
    "hypot": "norm([x, y], axis=0)",
    "argmax": "x == max(x) for a mask of the largest entries",
    "argmin": "x == min(x) for a mask of the smallest entries",
    "sort": 'eig(A, sort="real") for ordered eigenvalues; those of eigh and svd are ordered',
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
    "e": "exp(1) for Euler's number",
    "eps": "the number itself, such as 1e-15",
    "nan": "x != x to find NaN, or 0 / 0 to make it",
    "NaN": "x != x to find NaN, or 0 / 0 to make it",
    "fro": '"fro", in quotes',
    "nuc": '"nuc", in quotes',
    "vector": "a declaration with a colon, as in `b: vector`",
    "scalar": "a declaration with a colon, as in `e: scalar`",
}
_ATTRIBUTES = {
    "I": "inv(A)",
    "mT": "A.T",
    "mH": "A.H",
    "size": "A.shape[0] * A.shape[1]",
}
_PRECISION = "all steps have one precision, that of the inputs or of --dtype"
_THIN = "write full=True, or leave it out for the thin factors"
_TRIANGLE = 'write uplo="lower" or uplo="upper"'
#: Keywords of other libraries. The advice is for the functions that have the option beside it.
_OPTIONS = {
    "dim": ("axis", "write axis"),
    "full_matrices": ("full", _THIN),
    "mode": ("full", _THIN),
    "compute_uv": ("full", "write svdvals(A) for the values alone"),
    "eigvals_only": ("metric", "write eigvalsh(A) for the values alone"),
    "lower": ("uplo", _TRIANGLE),
    "upper": ("uplo", _TRIANGLE),
    "rcond": ("rtol", "write rtol"),
    "assume_a": ("assume", 'write assume="positive"'),
    "dtype": (None, _PRECISION),
    "out": (None, "assign the value to a name"),
    "threads": (None, "threads is an option of the whole formula"),
    "device": (None, "device is an option of the whole formula"),
}
_CASTS = {"astype", "float", "float32", "float64", "complex64", "complex128", "single", "double"}
_MODULES = {"np", "numpy", "scipy", "sp", "linalg", "la", "LA", "torch", "jnp", "math", "lacli"}


def in_unreadable_line(line: str) -> tuple[str, tuple[int, int]] | None:
    """The way out, and the characters that it is about."""
    code = re.sub(r"(?<![\w)\].])(\"[^\"]*\"|'\w*')|#.*", lambda text: " " * len(text[0]), line)
    for pattern, advice in _PATTERNS.items():
        if found := re.search(pattern, code[:1000]):
            blank = len(found[0]) - len(found[0].lstrip()) if found[0].strip() else 0
            return advice, (found.start() + blank, found.end())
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
        case ast.Lambda() | ast.FunctionDef():
            return "a formula defines no functions; assign the value to a name, as in _t = A @ B"
        case ast.ListComp() | ast.GeneratorExp():
            return "there are no comprehensions; work on whole arrays, or write the list out"
        case ast.Return() | ast.Expr(value=ast.Call(func=ast.Name("print" | "disp"))):
            return "each assigned name is written, so assign the value, as in x = ..."
        case ast.Expr(value=ast.Name("end")):
            return "a loop ends where its indentation does; leave out `end`"
        case ast.Expr(value=value):
            return in_node(value) or "this value needs a name to be written under, as in x = ..."
    return None


def for_function(name: str) -> str | None:
    if name in _CASTS:
        return f"there is no function {name}; {_PRECISION}"
    return f"there is no function {name}; write {_FUNCTIONS[name]}" if name in _FUNCTIONS else None


def for_name(name: str) -> str:
    return f"; write {_NAMES[name]}" if name in _NAMES else ""


def for_attribute(name: str) -> str:
    return f"; write {_ATTRIBUTES[name]}" if name in _ATTRIBUTES else ""


def for_option(name: str, options: Collection[str]) -> str:
    own, advice = _OPTIONS.get(name, (name, ""))
    return f"; {advice}" if own is None or own in options else ""


def module_of(node: ast.Attribute) -> str | None:
    """The first name of `np.linalg.inv` and the like."""
    inner = node.value
    if isinstance(inner, ast.Attribute):
        return module_of(inner)
    return inner.id if isinstance(inner, ast.Name) and inner.id in _MODULES else None
