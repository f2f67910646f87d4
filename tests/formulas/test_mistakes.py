"""Any text gives a result or one InputError, which shows the place and says the way out."""

import builtins
import random
import re
import sys
import warnings

import formula_fuzz
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import lacli
from lacli.errors import InputError
from lacli.formulas import Formula
from lacli.formulas.formula import MOST_INPUTS
from lacli.formulas.graph import MOST_STEPS
from lacli.formulas.syntax import MOST_CHARACTERS, MOST_NESTING

INPUTS = {
    "A": np.ones((7, 3, 3)),
    "B": np.ones((7, 3, 2)),
    "Z": np.ones((7, 3, 3), complex),
    "b": np.ones((7, 3)),
    "c": np.ones(3),
    "h": 0.5,
}


def refusal(text, inputs=None, **options):
    with pytest.raises(InputError) as caught:
        lacli.evaluate(text, inputs or formula_fuzz.inputs_of(text, INPUTS), **options)
    return str(caught.value)


def checked(text, inputs):
    """Does all but the work."""
    arrays = {name: x for name, x in inputs.items() if isinstance(x, np.ndarray)}
    numbers = {name: x for name, x in inputs.items() if name not in arrays}
    return Formula.of(text, arrays, numbers).bind([*arrays.values()])


def gives_a_result_or_an_input_error(text, inputs):
    try:
        # A text may well ask for gigabytes.
        if all(node.reals < 10_000 for node in checked(text, inputs).nodes):
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                lacli.evaluate(text, inputs, threads=1)
    except InputError as error:
        assert all(line.isprintable() for line in str(error).split("\n")), ascii(text)
        assert len(str(error)) < 2000, ascii(text)
    except Exception as error:
        error.add_note(ascii(text))
        raise


@settings(
    max_examples=300,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.sampled_from(["", "x = ", "x = A", "x = é + (A\n"]), st.text(st.characters()))
def test_arbitrary_text(start, text):
    gives_a_result_or_an_input_error(start + text, formula_fuzz.inputs_of(start + text))


@pytest.mark.parametrize(("kind", "count"), [("soup", 3000), ("ill_typed", 3000), ("mutated", 200)])
def test_text_that_is_nearly_a_formula(kind, count):
    for seed in range(count):
        gives_a_result_or_an_input_error(*getattr(formula_fuzz, kind)(random.Random(seed)))


def test_the_limit_on_length():
    text = "x = A #".ljust(MOST_CHARACTERS, "#")
    checked(text, {"A": np.eye(2)})
    assert f"{MOST_CHARACTERS:,} characters" in refusal(text + "#")


NESTS = {
    "calls": lambda n: "x = " + "abs(" * n + "A" + ")" * n,
    "signs": lambda n: "x = " + "-" * n + "A",
    "sums": lambda n: "x = A" + "+A" * n,
    "powers": lambda n: "x = A" + "**A" * n,
    "attributes": lambda n: "x = A" + ".T" * n,
    "slices": lambda n: "x = A" + "[:]" * n,
}


@pytest.mark.parametrize("nest", NESTS)
def test_the_limit_on_nesting(nest):
    assert lacli.evaluate(NESTS[nest](MOST_NESTING - 1), {"A": np.ones((1, 1))}).info == 0
    for depth in MOST_NESTING, 250, 9000:
        assert f"nests more than {MOST_NESTING} deep" in refusal(NESTS[nest](depth))


def test_the_limit_on_unrolled_steps():
    # A turn takes a sum and an assignment.
    text = "x = A\nfor _ in range({}): x = x + 1"
    turns = MOST_STEPS // 2 - 2
    assert lacli.evaluate(text.format(turns), {"A": np.zeros((1, 1))}).x == turns
    assert f"more than {MOST_STEPS:,} steps" in refusal(text.format(turns + 2))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("for _ in range(10**15): x = A", f"at most {MOST_STEPS:,} turns"),
        (
            "x = A\nfor i in range(9999):\n for j in range(9999):\n  for k in range(0): x = A",
            "turns",
        ),
        (
            "".join(f"{' ' * k}for _ in range(1):\n" for k in range(150)) + " " * 150 + "x = A",
            "nests",
        ),
        ("x = A\nfor _ in range(99): x = [x, x]", "lists nest at most 4 deep"),
        (f"_a = [{'A,' * 999}]; _b = [{'_a,' * 999}]; x = [{'_b,' * 999}]", "too long"),
        ("x = A\nfor _ in range(99): x = kron(x, x)", "2,147,483,647 entries"),
        ("x = A\nfor _ in range(99): x = concatenate([x, x])", "2,147,483,647 entries"),
        ("x = A + eye(10**6)", "2,147,483,647 entries"),
        ("x = A[None, None, None]", "the limit is 4"),
        ("x = A[9**9**9**9]", "whole number"),
        ("x = A + " + "q" * 40_000, "is not assigned"),
    ],
    ids=range(11),
)
def test_a_short_text_cannot_ask_for_endless_checking(text, words):
    message = refusal(text)
    assert words in message and len(message) < 1000


def test_the_limit_on_inputs():
    inputs = {f"a{k}": np.ones((1, 1)) for k in range(MOST_INPUTS)}
    assert lacli.evaluate(f"x = {' + '.join(inputs)}", inputs).x == MOST_INPUTS
    inputs["more"] = np.ones((1, 1))
    assert f"at most {MOST_INPUTS} inputs" in refusal(f"x = {' + '.join(inputs)}", inputs)


#: The carets stand under what is between « and ».
FROM_MATLAB = {
    "x = «A^2»": "powm(A, power=2)",
    "x = A«.^»2": "A ** 2",
    "x = A«'»": "A.T for the transpose",
    "x = A«'» * B'": "A.T for the transpose",
    "x = A«.'»": "A.T for the transpose",
    "x = A«\\»B": "solve(A, B)",
    "x = A «.*» A": "entry by entry already",
    "A2 = A; x = A2«./»A": "entry by entry already",
    "x = «A(1,2)»": "A(1, 2) is A[0, 1]",
    "x = «A(:,1)»": "square brackets and counts from 0",
    "x = «A(1:2, 1)»": "square brackets and counts from 0",
    "«A(1,1)» = 1": "where, block or concatenate",
    "x = A[«end», 0]": "-1 for the last",
    "x = «A[3, 3]»": "count from 0, so the last is 2",
    "x = «A[1:1]»": "stops before STOP",
    "x = «A.shape[2]»": "count from 0",
    "x = «sum(A, 2)»": "the axes 0 to 1",
    "x = «max(A, 0)»": "maximum(a, b)",
    "x = «max(A, [], 2)»": "max(a, axis=0)",
    "x = [«1 2;» 3 4]": "[[1, 2], [3, 4]]",
    "x = «[1 2 3]»": "[1, 2, 3]",
    "«x» = [A, B]": "block([[A, B], [C, D]])",
    "x = «1:3»": "[1, 2, 3]",
    "[«~», w] = eig(A)": "write _",
    "«%» note\nx = A": "begins with #",
    "x = A; «%» the same": "begins with #",
    "x = «A % note»": "begins with #",
    "x = A «...»\n + A": "parentheses",
    "x = «2A»": "2 * A",
    "x = «3i» * A": "2j",
    "x = «1e-3i» * A": "2j",
    "x = «i» * A": "1j",
    "x = A - «I»": "eye(A.shape[0])",
    "x = A «~=» 0": "!=",
    "x = A > 0 «&&» A < 1": "(a > 0) & (b > 0)",
    "x = «zeros(3, 3)»": "zeros((2, 3))",
    "x = eye(«size(A)»)": "A.shape",
    "x = «chol(A)»": "cholesky(A)",
    "x = svd(A, full=«true»)": "write True",
    "«for k =» 1:3\n x = A\nend": "for _ in range(10):",
    "for k in range(3):\n x = A\n«end»": "leave out `end`",
    "«lambda» = eigvalsh(A)": "another name",
    "«x» = eig(A)": "`eigenvalues, eigenvectors = ...`",
}
FROM_NUMPY = {
    "«P, L, U» = lu(A)": "L = _f.l",
    "x = A @ («[1] * 3»)": "ones(3) to repeat",
    "x = A @ («[1, 2] + [3]»)": "concatenate([u, v]) to join",
    "x = «np.linalg.inv(A)»": "write inv alone",
    "x = «np.dot(A, B)»": "a @ b",
    "x = «np.pi» * A": "write pi alone",
    "x = A[:, «np.newaxis»]": "write None",
    "«import numpy as np»\nx = A": "imports nothing",
    "x = «A.sum(axis=0)»": "sum(A, ...)",
    "x = «A.max»": "max(A)",
    "x = «A.conj()».T": "conj(A, ...)",
    "x = «A.transpose()»": "A.T",
    "x = «A.T()»": "no parentheses",
    "x = «A.mT»": "write A.T",
    "x = «A.I»": "inv(A)",
    "x = «A.astype(float)»": "one precision",
    "x = «ones(3, dtype=float)»": "one precision",
    "x = «sum(A, dim=0)»": "write axis",
    "x = «svd(A, full_matrices=False)»": "full=True",
    "x = «svd(A, compute_uv=False)»": "svdvals(A)",
    "x = «cholesky(A, lower=True)»": 'uplo="lower"',
    'x = «cholesky(A, uplo="L")»': "lower, upper",
    "x = «lstsq(A, B, rcond=None)»": "write rtol",
    "x = «powm(A, 2)»": "powm(A, power=...)",
    "x = «tanh(A)»": "exp(2 * x)",
    "x = «arange(3)»": "a list",
    "x = «eye(A.shape)»": "one whole number, such as 2 or A.shape[0]",
    "x = «reshape(A, 1, 9)»": "reshape(x, (2, 3))",
    "x = «concatenate(A, A)»": "concatenate([a, b])",
    "x = «where(A > 0)»": "where(condition, x, y)",
    "x = «A[:, :, 0]»": "the batch axes need none",
    "x = A[«A > 0»]": "where(mask, x, 0)",
    "x = A[«[0, 2]»]": "[A[0], A[2]]",
    "x = A[«3 / 2»]": "// divides",
    "x = A[«lu(A).pivots[0]»]": "does not depend on the data",
    "«A[0, 0] = 1»": "where, block or concatenate",
    "x = «A > 0 & A < 1»": "(a > 0) & (b > 0)",
    "x = «(A > 0) and (A < 1)»": "(a > 0) & (b > 0)",
    "x = «A if h > 0 else B»": "where(condition, a, b)",
    "x = «[A[k] for k in range(3)]»": "whole arrays",
    "«for a in A: x = a»": "the batch needs none",
    "x = A«; for» k in range(3): x = x @ A": "a line of its own",
    "«while h > 0: x = A»": "for _ in range(10):",
    "«def f(a): return a»": "assign the value to a name",
    "«print(A)»": "each assigned name is written",
    "«inv(A)»": "x = ...",
}
OF_ANYONE = {
    "x = «A @ b»": "`b: vector`",
    "x = «solve(A, b)»": "`b: vector`",
    "x = «A + b»": "`b: vector`",
    "«b: vec»\nx = b": "did you mean vector?",
    "«b, c: vector»\nx = b + c": "a: vector; b: vector",
    "«vector b»\nx = b": "`b: vector`",
    "b = «vector»": "`b: vector`",
    "«v: vector»\nx = A": "v=FILE",
    "«h: vector»\nx = h": "given as a number",
    "x = «B @ A»": "a 3×2 matrix @ a 3×3 matrix does not fit: the inner lengths are 2 and 3",
    "x = «B @ B»": "is a .T missing?",
    "x = «A * B»": "@ is the matrix product",
    "x = «h @ A»": "* multiplies by a scalar",
    "x = «inv(B)»": "square matrices, and these are 3×2",
    "x = «reshape(A, (2, 4))»": "9 entries",
    "x = «diag(A, 3)»": "-2 to 2",
    "x = «Z > 0»": ".real, .imag or abs(...)",
    "«u, v» = svd(A)": "3 arrays, u, s, vh",
    "«x, y» = A": "a 3×3 matrix does not unpack into 2",
    "x = «svd(A) * 2»": "unpack them",
    "x = «svd(A).Vh»": "did you mean vh?",
    "x = «invv(A)»": "did you mean inv?",
    "x = «inverse(A)»": "inv(A)",
    "x = «inv»": "inv(A)",
    "x = «a» + A": "did you mean A?",
    "x = «y» + A": "y=FILE",
    "x = «e» * A": "exp(1) for Euler's number, or give it as an input",
    "x = «svd(A, kep=2)»": "did you mean keep?",
    "x = «sum(A, keepdim=True)»": "did you mean keepdims?",
    "x = cholesky(A, uplo=«upper»)": 'write "upper"',
    "x = norm(A, «fro»)": '"fro", in quotes',
    "x = «norm(A, 3)»": '"fro" or "nuc" for a matrix',
    "x = «expm(A, scale=A[0, 0])»": "expm(t * A)",
    "x = «A - batch_mean(A)»": "use two commands",
    "m = batch_max(A)\nx = 1 + «A / m»": "use two commands",
    "x = «batch_sum(A, axis=1)»": "the batch (7,), which has only axis 0",
    "«info» = A": "another name",
    "x = inv«(»A": "never closed",
    "x = A« »B": "operator is missing",
    "x = A «−» A": "type -",
    "for k in range(2):\n«x» = A": "the body of a loop is indented",
    "é = A; x = é + «ü»": "ü=FILE",
    f"x = {'A + ' * 60}«q»{' + A' * 40}": "q=FILE",
}
MISTAKES = FROM_MATLAB | FROM_NUMPY | OF_ANYONE


@pytest.mark.parametrize("marked", MISTAKES, ids=lambda text: ascii(text[:40]))
def test_a_message_gives_the_fix_and_shows_the_place(marked):
    before, place, after = re.split("[«»]", marked)
    cause, shown, carets, *hints = refusal(before + place + after).split("\n")
    assert MISTAKES[marked] in "\n".join([cause, *hints])
    start, stop = carets.index("^"), len(carets)
    assert shown[start:stop] == place
    assert shown[:start].endswith(before.rpartition("\n")[2][-20:])
    if "\n" in marked:
        line = before.count("\n") + 1
        assert shown.startswith(f"  line {line}: ")


@pytest.mark.parametrize(
    ("text", "inputs", "words"),
    [
        ("x = A @ c", None, "begin the formula with `c: vector`"),
        ("x = A", {"A": np.eye(2), "B": np.eye(2)}, "does not use the input B; leave it out"),
        ("x = A + C", {"A": np.ones((2, 3, 3)), "C": np.ones((4, 3, 3))}, "C is (4, 3, 3)"),
        ("x = A", {"A": np.ones((2, 0))}, "from 1 to"),
        ("x = A", {"A": np.eye(2), "my-input": 1}, "letters, digits and _"),
        ("_x = A", None, "does not begin with _"),
        ("# A", None, "x = inv(A)"),
    ],
)
def test_a_mistake_that_has_no_place_in_the_text(text, inputs, words):
    assert words in refusal(text, inputs)


def test_only_names_what_there_is():
    assert "did you mean gain?" in refusal("gain = A", only="gian")


PYTHON = [
    "x = witness()",
    "x = A + [witness()][0]",
    "x = A[witness()]",
    "x = inv(A, min_rcond=witness())",
    "x = eval('witness()')",
    "x = __import__('builtins').witness()",
    "x = (lambda: witness())()",
    "x = f'{witness()}'",
    "x = [witness() for _ in range(1)]",
    "x = (y := witness())",
    "x = A.__class__",
    "x = A.node",
    "x = svd(A).call",
    "x = 'text'.upper()",
    "x = sum(*witness())",
    "x = sum(A, graph=A)",
    "x = sum(A, name='prod')",
    "x = sqrt(A, name='exp')",
    "A: witness()\nx = A",
    "for _ in witness(): x = A",
    "for _ in range(witness()): x = A",
    "@witness\ndef f(): pass",
    "class C: witness()",
    "import builtins; x = builtins.witness()",
]


@pytest.mark.parametrize("text", PYTHON)
def test_python_beyond_the_language_is_refused_and_not_run(text, monkeypatch):
    calls = []
    monkeypatch.setattr(builtins, "witness", lambda *_: calls.append(1), raising=False)
    refusal(text)
    assert not calls


def test_python_runs_no_code_for_a_formula_that_is_right():
    """Whatever is executed, by exec, eval or otherwise, has the formula's names or its numbers."""
    ran = set()
    previous = sys.getprofile()
    sys.setprofile(lambda frame, *_: ran.add(frame.f_code))
    try:
        found = lacli.evaluate("telltale = A * (1234.5 + 2)\nx = abs(telltale)", {"A": np.eye(1)})
    finally:
        sys.setprofile(previous)
    assert found.x == 1236.5
    ran.discard(sys._getframe().f_code)
    assert not [x for x in ran if {"telltale", 1234.5, 1236.5} & {*x.co_names, *x.co_consts}]
