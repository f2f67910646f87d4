"""A formula means what NumPy would compute for one item."""

from contextlib import suppress

import formula_oracle
import numpy as np
import pytest
from formula_generator import RULES, Case, random_case
from formula_routes import ROUTES, along
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

import lacli

PRECISIONS = (np.float32, np.float64)


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def cases(rule=None):
    """Real, mixed or complex inputs, in either precision."""
    randoms = st.randoms(use_true_random=True)
    return randoms.map(
        lambda x: random_case(x, x.choice(PRECISIONS), x.choice([0, 0.4, 0.4, 1]), rule)
    )


def arrays_of(text, inputs, **options):
    return dict(vars(lacli.evaluate(text, inputs, **options)))


def check(case):
    found = arrays_of(case.text, case.inputs)
    info, _ = found.pop("info"), found.pop("failed_statement")
    assert info.shape == case.batch
    for x in found.values():
        assert x.dtype.kind in "bi" or np.finfo(x.dtype).dtype == case.precision
    shapes = None
    for index in np.ndindex(case.batch):
        with suppress(formula_oracle.OutOfRange):
            item = case.item(index)
            if shapes is None:
                names = formula_oracle.run(case.text, item)
                shapes = {name: np.shape(names[name]) for name in found}
            own = {n: x if x.shape == shapes[n] else x[(*index, ...)] for n, x in found.items()}
            formula_oracle.check_item(case.text, item, own, np.finfo(case.precision).eps)
            assert info[index] == 0


@pytest.mark.parametrize("route", ["default", "lapack", "cuda"])
@pytest.mark.parametrize("rule", RULES)
def test_each_part_of_the_language_has_numpys_meaning(rule, route):
    @seed(f"{rule} {route}")
    @examples(10)
    @given(cases(rule))
    def run(case):
        check(case)

    with along(route):
        run()


@pytest.mark.parametrize("route", [*ROUTES, "narrow", "wide", "threaded"])
def test_random_formulas_have_numpys_meaning(route):
    @seed(route)
    @examples(25)
    @given(cases())
    def run(case):
        check(case)

    with along(route):
        run()


def bits(x):
    return np.ascontiguousarray(x).tobytes()


@pytest.mark.parametrize("route", ROUTES)
def test_an_item_has_the_same_bits_in_any_company_and_for_any_threads(route):
    @seed(route)
    @examples(15)
    @given(cases())
    def run(case):
        count = np.prod(case.batch, dtype=int)
        flat = {
            name: x.reshape(count, *x.shape[len(case.batch) :]) if name in case.ranks else x
            for name, x in case.spread().items()
        }
        first = arrays_of(case.text, flat, threads=1)
        alone = arrays_of(case.text, case.item((0,) * len(case.batch)))
        for size, threads in (1, 1), (7, 2), (1001, 3):
            taken = np.random.default_rng(size).integers(count, size=size)
            inputs = {name: x[taken] if name in case.ranks else x for name, x in flat.items()}
            for name, x in arrays_of(case.text, inputs, threads=threads).items():
                is_batched = x.ndim > alone[name].ndim
                assert bits(x) == bits(first[name][taken] if is_batched else first[name]), name

    with along(route):
        run()


@pytest.mark.parametrize("route", ROUTES)
def test_a_broadcast_input_gives_the_bits_of_its_copies(route):
    text = "b: vector; _t = exp(A) / 9 + 2 * eye(3); x = solve(_t, B @ b) * norm(b); y = _t @ B.H"
    shapes = {"A": (3, 1, 1, 3, 3), "B": (5, 1, 3, 3), "b": (3, 1, 7, 3)}
    random = np.random.default_rng(0)
    inputs = {name: random.uniform(-1, 1, shape) for name, shape in shapes.items()}
    case = Case(text, inputs, {"A": 2, "B": 2, "b": 1}, np.dtype(float))
    with along(route):
        found, copied = arrays_of(text, inputs), arrays_of(text, case.spread())
    assert {name: bits(x) for name, x in found.items()} == {n: bits(x) for n, x in copied.items()}


#: Ties, zeros and whole numbers, of which rounding decides nothing.
EXACT = [
    *(f"A {operator} B" for operator in ("<", "<=", ">", ">=", "==", "!=")),
    *("Z == A", "Z != Z.T", "sign(A)", "abs(A)", "norm(A, 0, axis=1)", "norm(Z, 0, axis=0)"),
    *("where(A, B, 7)", "where(Z, A, 1j)", "where(True, A, B)", "where(A > 0, B > 0, False)"),
    *("clip(A, 1, -1)", "clip(A, B, 1)", "minimum(A > 0, B > 0)", "maximum(A > 0, B)"),
    *("(A > 0) @ (B > 0)", "(A > 0) @ B", "abs(A > 0)", "tril(A > 0)", "diag(A[0] > 0)"),
    *("kron(A > 0, B > 0)", "outer(A > 0, Z)", "trace(A > 0)", "(A > 0) == (B > 0)", "A * True"),
    *("concatenate([A > 0, B > 0])", "concatenate([A > 0, Z])", "[A[0, 0] > 0, 2]", "[A, Z]"),
    *("A ** 0", "Z ** 2", "Z ** 7", "(-2) ** abs(A)", "A.imag", "Z.imag.T", "conj(A)", "Z.H.H"),
    *("sum([A, B], axis=0)", "sum(A, 0)", "sum(A, ())", "prod(Z[:2])", "max(A, axis=(1, 0))"),
    *("A[7 // 2 - 1, 7 % 3]", "A[-(2**1)]", "A[: A.shape[1] - 1]", "A[...]", "A[::-1, ::-2]"),
    *("A[None, ..., None]", "A[-9:9]", "triu(A, 9)", "tril(A, 9)", "A * eye(3, k=5)", "tril(A[0])"),
    *(
        "block([A, B])",
        "block([A[0], 1, 2])",
        "block(A)",
        "concatenate((A, B), 1)",
        "A @ [1, 2, 3]",
    ),
    *("cross(A, [0, 0, 1])", "reshape(A.T, (9, 1))", "reshape(Z.imag, -1)", "A * (2 > 1)"),
]


@pytest.mark.parametrize("route", ["default", "lapack", "cuda"])
@pytest.mark.parametrize("expression", EXACT)
def test_small_whole_numbers_give_numpys_values_exactly(expression, route):
    a, b, c = np.random.default_rng(1).integers(-2, 3, (3, 11, 3, 3)).astype(np.float32)
    inputs = {
        name: x for name, x in {"A": a, "B": b, "Z": a + 1j * c}.items() if name in expression
    }
    with along(route):
        found = lacli.evaluate(f"x = {expression}", inputs).x
    for k, value in enumerate(found):
        expected = formula_oracle.run(f"x = {expression}", {n: x[k] for n, x in inputs.items()})[
            "x"
        ]
        assert np.array_equal(value, expected)
        assert (value.dtype == bool) == (expected.dtype == bool)
        assert np.iscomplexobj(value) == np.iscomplexobj(expected)


@pytest.mark.parametrize("route", ["default", "lapack", "cuda"])
@pytest.mark.parametrize("shape", [(1, 300), (33, 33), (70, 3), (210, 205)])
def test_large_items_have_the_same_meaning(shape, route):
    text = """
v: vector
x = sum(A * v, axis=0) / norm(A); y = (A.H @ A)[::-2] @ v; z = max(A.real.T, axis=0)
w = concatenate([exp(A[:, ::3]), A.imag], axis=1) - mean(A)"""
    random = np.random.default_rng(2)
    a, b = random.uniform(0, 1, (2, 3, *shape))
    inputs = {"A": a + 1j * b, "v": random.uniform(0, 1, shape[1])}
    with along(route):
        check(Case(text, inputs, {"A": 2, "v": 1}, np.dtype(float)))


@pytest.mark.parametrize(
    ("first", "second", "expression", "dtype"),
    [
        ("f", "f", "A * 0.1 + B * pi", "f"),
        ("f", "f", "A * 1j + B", "F"),
        ("f", "d", "A[0] + 0 * B.shape[0]", "d"),
        ("F", "d", "A.real + B", "d"),
        ("F", "f", "abs(A) + B", "f"),
        ("f", "D", "sqrt(abs(A)) + B.imag", "d"),
        ("?", "f", "A * B", "f"),
        ("?", "?", "A & B", "?"),
        ("f", "f", "A > B", "?"),
        ("f", "f", "lu(A + B).pivots", "i"),
        ("f", "f", "lu(A + B).pivots + 1", "f"),
        ("f", "f", "eigvals(A + B)", "F"),
        ("F", "F", "svdvals(A + B)", "f"),
    ],
)
def test_the_precision_is_that_of_the_inputs_and_the_kind_that_of_the_operands(
    first, second, expression, dtype
):
    inputs = {"A": np.eye(2, dtype=first), "B": np.eye(2, dtype=second)}
    assert lacli.evaluate(f"x = {expression}", inputs).x.dtype == np.dtype(dtype)


def test_only_what_depends_on_a_batched_input_has_batch_axes():
    text = "x = A + 1; y = C @ C; z = A.shape[0] * eye(2); w = B.imag; _unwritten = A"
    found = arrays_of(text, {"A": np.ones((4, 1, 2, 2)), "B": np.ones((3, 2, 2)), "C": np.eye(2)})
    batched, codes = (4, 3, 2, 2), {"info": (4, 3), "failed_statement": (4, 3)}
    shapes = {"x": batched, "y": (2, 2), "z": (2, 2), "w": batched, **codes}
    assert {name: x.shape for name, x in found.items()} == shapes


def test_a_name_is_written_with_its_last_value_and_others_keep_theirs():
    found = lacli.evaluate("x = y = A; x += 1; A = x * x; x, z = A, x", {"A": np.ones((1, 1))})
    assert [found.x, found.y, found.z, found.A] == [4, 1, 2, 4]


def test_an_empty_batch_gives_empty_arrays():
    found = lacli.evaluate("x = inv(A) @ C; y = 2 * C", {"A": np.ones((0, 2, 2)), "C": np.eye(2)})
    assert (found.x.shape, found.y.tolist()) == ((0, 2, 2), [[2, 0], [0, 2]])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffx = 2 * A\r\n",
        "\n    _é = A  # ×\n    x = (_é\n      + A)\n",
        "x = A + \\\n A;",
        "ｘ = A + A",
    ],
)
def test_a_text_may_come_from_any_editor(text):
    assert lacli.evaluate(text, {"A": np.ones((1, 1))}).x == 2


@pytest.mark.parametrize("number", [2**53 + 1, -(10**30), 10**5000], ids=["odd", "large", "huge"])
def test_a_whole_number_beyond_double_precision_is_rounded(number):
    found = lacli.evaluate("x = clip(n, -1e40, 1e40)", {"n": number})
    assert found.x == float(min(number, 1e40))


@pytest.mark.parametrize("route", ROUTES)
def test_a_value_keeps_its_place_beside_a_broadcast_step_that_has_read_it_too(route):
    a, b = np.random.default_rng(3).uniform(1, 2, (2, 6, 2, 2))
    inputs = {"A": a[:, None], "B": b}
    text = "x = (B + A) * exp(A); y = sqrt(x) + sqrt(x + 1) + A"
    with along(route):
        check(Case(text, inputs, {"A": 2, "B": 2}, np.dtype(float)))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("text", ["x = matmul(2 * A, B)", "x = 2 * matmul(A, B)"])
def test_the_command_for_products_takes_and_gives_values_of_other_steps(text, route):
    a, b = np.random.default_rng(4).integers(-9, 9, (2, 19, 2, 2)).astype(float)
    with along(route):
        assert np.array_equal(lacli.evaluate(text, {"A": a, "B": b}).x, 2 * a @ b)
