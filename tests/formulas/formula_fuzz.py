# ruff: noqa: SIM905
"""Texts that are mostly no formulas, for the parser and the checker."""

import keyword
import re

import numpy as np
from formula_generator import random_case

from lacli.formulas.vocabulary import FUNCTIONS
from lacli.operations import OPERATIONS

_entries = np.random.default_rng(0).standard_normal
INPUTS = {
    "A": _entries((5, 3, 3)),
    "B": _entries((2, 1, 3, 2)),
    "C": _entries((3, 3)),
    "Z": _entries((5, 3, 3)) + 1j * _entries((5, 3, 3)),
    "P": _entries((5, 3, 3)) > 0,
    "h": 0.5,
    "n": 2,
}
NUMBERS = """0 1 2 3 -1 -2 5 0.5 -0.0 2.0 1j 0j 1e308 1e999 -inf (0/0) 1e-320 True False pi 40000
    2147483648 9007199254740991 -9007199254740991 9007199254740993 10**400 h n""".split()
OTHERS = """None ... [] () [[]] "" "lower" "upper" "fro" "nuc" "t" "s" "real" "hermitian" "positive"
    "left" "lhp" "u,s" ["s"] (0,1) (1,0) (2,-1) (3,3) [1,2,3] [None] A.shape""".split()
ARRAYS = """A A A B C Z P A[0] Z[0] P[0] A[0,0] A[None] A[:1] A[:,:1] A[:1,:1] B.T A[None,None]
    svd(A) inv(A) lu(A).pivots slogdet(Z) batch_sum(A) batch_max(B,axis=0) eye(3)""".split()
OPERATORS = "+ - * / ** @ // % & | < <= > >= == != ^ <<".split()
KEYWORDS = sorted(
    {name for kind in OPERATIONS.values() for name in kind.declared_options()}
    | {*"axis axis keepdims ord k m offset p min max shape only a b x graph name more".split()}
)
ATTRIBUTES = sorted(
    {name for kind in OPERATIONS.values() for name in kind.array_names}
    | {"T", "H", "real", "imag", "shape", "info", "__class__"}
)
SIGNS = [*"()[]{},,::;.='\"\\#~!$?`_\n\n\t ", "\n    ", "\r", "+=", "@=", ":=", "->", "\\\n", "'''"]
ODD = [*"\0\f\v\x1b\x85\xa0\u2028\ufeff\ud800é×²ａ𝑨中", "f'{A}'", "b''", "0x", "1_", "np."]
TOKENS = [
    *(*NUMBERS, *OTHERS, *ARRAYS, *OPERATORS, *SIGNS * 4, *ODD, *keyword.kwlist, *FUNCTIONS),
    *("x", "x = ", "for _ in range(2):", "vector", "scalar", "range", "info") * 4,
]


def inputs_of(text, inputs=INPUTS):
    names = set(re.findall(r"\w+", text))
    return {name: x for name, x in inputs.items() if name in names}


def soup(random):
    tokens = random.choices(TOKENS, k=random.randint(1, 8))
    text = random.choice(["", "x = ", "x = "]) + random.choice(["", " "]).join(tokens)
    return text, inputs_of(text)


def _expression(random, depth):
    def inner():
        return _expression(random, depth - 1 - random.randrange(2))

    def index():
        return ":".join(
            random.choice(["", inner(), *NUMBERS[:6]]) for _ in range(random.randint(1, 3))
        )

    if depth <= 0:
        return random.choice(random.choice([ARRAYS, ARRAYS, NUMBERS, OTHERS]))
    match random.randrange(9):
        case 0:
            return f"({inner()} {random.choice(OPERATORS)} {inner()})"
        case 1:
            return random.choice([f"({random.choice('+-~')}{inner()})", f"[{inner()}, {inner()}]"])
        case 2:
            return f"({inner()}).{random.choice(ATTRIBUTES)}"
        case 3:
            return f"({inner()})[{', '.join(index() or '0' for _ in range(random.randint(1, 2)))}]"
    name = random.choice(list(FUNCTIONS))
    kind = OPERATIONS.get(name.replace("_", "-"))
    count = len(kind.arguments) if kind else random.choice([1, 1, 2, 2, 3])
    keywords = [*kind.declared_options(), "only"] if kind else KEYWORDS + ["axis", "keepdims"] * 20
    named = random.choices(keywords, k=random.choice([0, 0, 1, 1, 2]))
    options = (f"{key}={random.choice([*NUMBERS, *OTHERS, inner()])}" for key in named)
    return f"{name}({', '.join([*(inner() for _ in range(count)), *options])})"


def ill_typed(random):
    """Python that parses, with anything as any argument."""
    value = _expression(random, random.choice([1, 1, 2, 3]))
    form = random.choice(["x = {}"] * 5 + ["x, y = {}", "x = A; x *= {}", "x = {}; y = x[0]"])
    text = random.choice([form] * 20 + ["for k in range({}): x = k"]).format(value)
    return text, inputs_of(text)


def mutated(random):
    case = random_case(random, np.float64, 0.3)
    tokens = re.findall(r"\w+|\s+|.", case.text)
    for _ in range(random.randint(1, 2)):
        at = random.randrange(len(tokens))
        new = random.choice([TOKENS, tokens, NUMBERS if tokens[at].isdigit() else tokens])
        tokens[at : at + random.randrange(2)] = random.choices(new, k=random.choice([0, 1, 1]))
    text = "".join(tokens)
    return text, inputs_of(text, case.inputs)
