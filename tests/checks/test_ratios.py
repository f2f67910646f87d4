"""The tests of `verify`, on blocks in memory: right results pass, and planted faults do not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy_results import VARIANTS, gaussian, problem, rescaled, solve, subsets, variant_id

from lacli.checks.ratios import THRESHOLD, measure_ratios
from lacli.operations import DTYPES, OPERATIONS

every_variant = pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
VICTIM = 3


def measure(operation, inputs, outputs, conventions=False, **keywords):
    return measure_ratios(operation, inputs, outputs, conventions=conventions, **keywords)


def failing(*arguments, **keywords):
    return np.flatnonzero(measure(*arguments, **keywords).worst >= THRESHOLD).tolist()


def small_error(x):
    x *= 1 + 1e-9


def one_entry_off(x):
    x[np.unravel_index(np.abs(x).argmax(), x.shape)] *= 1 + 1e-9


def swapped_columns(x):
    x[..., [1, 0]] = x[..., [0, 1]]


def missing_conjugate(x):
    x[...] = x.conj()


def not_a_number(x):
    x.flat[-1] = np.nan


def huge(x):
    x.flat[0] = 1e308


def planted(outputs):
    """Each fault in each array, in one matrix."""
    for name, array in outputs.items():
        faults = [
            small_error,
            one_entry_off,
            swapped_columns,
            missing_conjugate,
            not_a_number,
            huge,
        ]
        if array.dtype.kind == "i":
            faults = [swapped_columns] if array.ndim > 1 else []
        for fault in faults:
            faulty = array.copy()
            fault(faulty[VICTIM])
            if not np.array_equal(faulty, array):
                yield f"{fault.__name__} in {name}", outputs | {name: faulty}


@every_variant
@pytest.mark.parametrize("dtype", DTYPES)
def test_right_results_pass_with_any_choice_of_arrays(variant, dtype):
    operation, inputs = problem(variant, dtype)
    for outputs in subsets(solve(operation, inputs)):
        assert failing(operation, inputs, outputs) == [], list(outputs)


@every_variant
@pytest.mark.parametrize("scale", [1, 1e-200, 1e-300, 1e300])
def test_a_fault_in_one_matrix_is_found_at_any_scale(variant, scale):
    if variant[1].get("unit_diagonal") or variant[1].get("sort") in ("iuc", "ouc"):
        scale = 1  # these problems change with the scale
    for dtype in ("float64", "complex128"):
        operation, inputs = problem(variant, dtype)
        inputs, outputs = rescaled(operation, inputs, solve(operation, inputs), scale)
        assert failing(operation, inputs, outputs) == []
        for fault, faulty in planted(outputs):
            assert failing(operation, inputs, faulty) == [VICTIM], fault


@every_variant
def test_a_fault_in_part_of_a_result_is_found_or_declared(variant):
    operation, inputs = problem(variant, "complex128")
    for outputs in subsets(solve(operation, inputs)):
        for fault, faulty in planted(outputs):
            findings = measure(operation, inputs, faulty)
            found = findings.worst[VICTIM] >= THRESHOLD
            unordered = operation == OPERATIONS["eig"]() and fault.startswith("swapped")
            assert found or findings.remarks or unordered, (fault, list(outputs))


@pytest.mark.parametrize(
    ("name", "array"),
    [("svd", "s"), ("eigh", "eigenvalues"), ("eig", "eigenvalues"), ("schur", "eigenvalues"),
     ("qr", "r"), ("schur", "t"), ("hessenberg", "h")],
)  # fmt: skip
def test_values_alone_are_still_tested(name, array):
    operation, inputs = problem((name, {}, (5, 5)))
    outputs = {array: solve(operation, inputs)[array]}
    assert "the residual, which needs" in "".join(measure(operation, inputs, outputs).remarks)
    one_entry_off(outputs[array][VICTIM])
    assert failing(operation, inputs, outputs) == [VICTIM]


@pytest.mark.parametrize(
    "name", ["lu", "qr", "cholesky", "svd", "eigh", "eig", "schur", "hessenberg"]
)
def test_subnormal_data_passes_and_is_still_tested(name):
    operation, inputs = problem((name, {}, (4, 4)))
    inputs, outputs = rescaled(operation, inputs, solve(operation, inputs), 1e-311)
    assert failing(operation, inputs, outputs) == []
    inputs[0][VICTIM] *= 1.001
    assert failing(operation, inputs, outputs) == [VICTIM]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.sampled_from(["lu", "qr", "svd", "eigh", "eig", "schur", "hessenberg"]),
    st.integers(2, 9), st.integers(2, 9), st.sampled_from(DTYPES), st.integers(0, 999),
)  # fmt: skip
def test_factors_pass_for_their_own_matrix_only(name, m, n, dtype, seed):
    shape = (m, n) if name in ("lu", "qr", "svd") else (n, n)
    operation, inputs = problem((name, {}, shape), dtype, count=3, seed=seed)
    outputs = solve(operation, inputs)
    assert failing(operation, inputs, outputs) == []
    assert failing(operation, [inputs[0][::-1]], outputs) == [0, 2]


@pytest.mark.parametrize(("name", "options"), [("svd", {}), ("eigh", {}), ("eig", {"sort": "abs"})])
def test_keep_has_to_keep_the_first(name, options):
    whole, inputs = problem((name, options, (5, 5)), "complex128")
    outputs = solve(whole, inputs)
    del outputs["info"]
    for chosen, expected in [([0, 1], []), ([0, 2], list(range(7))), ([0, 0], list(range(7)))]:
        kept = {key: x.take(chosen, 1 if key == "vh" else -1) for key, x in outputs.items()}
        assert failing(OPERATIONS[name](keep=2, **options), inputs, kept) == expected


@pytest.mark.parametrize(
    ("name", "options", "test"),
    [("svd", {}, "s ordered"), ("eigh", {}, "eigenvalues ordered"),
     ("eig", {"sort": "real"}, "eigenvalues ordered")],
)  # fmt: skip
def test_right_pairs_in_the_wrong_order_fail(name, options, test):
    operation, inputs = problem((name, options, (4, 4)), "complex128")
    outputs = solve(operation, inputs)
    del outputs["info"]
    backwards = {key: np.flip(x, 1 if key == "vh" else -1) for key, x in outputs.items()}
    scores = measure(operation, inputs, backwards).scores
    assert [name for name, score in scores.items() if score.max() >= THRESHOLD] == [test]


def test_equal_eigenvalues_are_in_order_even_at_zero():
    a, w = np.diag([0.0, 0, 100])[None], np.array([[0j, 0, 100]])
    assert failing(OPERATIONS["eig"](sort="abs"), [a], {"eigenvalues": w}) == []


def test_lacli_sorts_a_conjugate_pair_by_its_imaginary_part():
    a, w = np.array([[[0.0, 1], [-1, 0]]] * 2), np.array([[-1j, 1j], [1j, -1j]])
    assert failing(OPERATIONS["eig"](sort="real"), [a], {"eigenvalues": w}, True) == [1]


@pytest.mark.parametrize(
    ("variant", "arrays"),
    [(("qr", {}, (2, 200_000)), ["r"]), (("lu", {}, (2, 200_000)), ["lu"]),
     (("qr", {"pivoting": True}, (200_000, 2)), ["q", "r"])],
)  # fmt: skip
def test_a_long_matrix_never_needs_its_long_side_squared(variant, arrays):
    operation, inputs = problem(variant, count=2)
    outputs = {name: x for name, x in solve(operation, inputs).items() if name in arrays}
    inputs[0][1] *= 1.001
    assert failing(operation, inputs, outputs) == [1]


def test_an_eigenpair_written_twice_fails():
    operation, inputs = problem(("eig", {}, (4, 4)))
    outputs = solve(operation, inputs)
    del outputs["info"]
    for array in outputs.values():
        array[VICTIM, ..., 1] = array[VICTIM, ..., 0]
    assert failing(operation, inputs, outputs) == [VICTIM]


def test_ill_conditioned_eigenvalues_pass_without_vectors():
    q = np.linalg.qr(gaussian(np.random.default_rng(0), (1, 8, 8), float))[0]
    a = q @ np.eye(8, k=1) @ q.mT
    assert np.abs(np.linalg.eigvals(a)).max() > 1e-3
    assert failing(OPERATIONS["eig"](), [a], {"eigenvalues": np.zeros((1, 8), complex)}) == []
    findings = measure(
        OPERATIONS["eig"](sort="abs", keep=2), [a], {"eigenvalues": np.zeros((1, 2))}
    )
    assert findings.worst[0] < THRESHOLD
    assert "too ill-conditioned to rank" in "".join(findings.remarks)


def test_structure_is_exact_even_where_the_residual_is_blind():
    for name, array in [("qr", "r"), ("schur", "t"), ("hessenberg", "h"), ("lu", "u")]:
        operation, inputs = problem((name, {}, (5, 5)))
        outputs = solve(operation, inputs)
        outputs[array][VICTIM, 4, 0] = 1e-300
        assert failing(operation, inputs, outputs) == [VICTIM], name


def test_schur_sorting_and_sdim():
    operation, inputs = problem(("schur", {"sort": "lhp"}, (5, 5)))
    outputs = solve(operation, inputs)
    assert failing(OPERATIONS["schur"](sort="rhp"), inputs, outputs) == list(range(7))
    outputs["sdim"][VICTIM] += 1
    assert failing(operation, inputs, outputs) == [VICTIM]


def test_signs_are_demanded_of_lacli_alone():
    a, w = np.diag([1.0, 2])[None], np.array([[1.0, 2]])
    flipped = {"eigenvalues": w, "eigenvectors": np.diag([1.0, -1])[None]}
    operation = OPERATIONS["eigh"]()
    assert failing(operation, [a], flipped) == []
    assert failing(operation, [a], flipped, conventions=True) == [0]
    assert (
        failing(operation, [a], flipped | {"eigenvectors": np.eye(2)[None]}, conventions=True) == []
    )


def test_info_codes_have_to_be_true():
    good, indefinite, poisoned = np.eye(2), np.diag([1.0, -1]), np.diag([1.0, np.nan])
    nothing = np.full((2, 2), np.nan)
    cases = [
        (good, good, 0, False), (indefinite, nothing, 2, False), (poisoned, nothing, -4, False),
        (good, nothing, 2, True), (good, nothing, -4, True), (indefinite, nothing, 1, True),
        (poisoned, good, 0, True), (good, nothing, 0, True), (indefinite, good, 2, True),
    ]  # fmt: skip
    a, factor, info, wrong = map(np.array, zip(*cases, strict=True))
    findings = measure(OPERATIONS["cholesky"](), [a], {"factor": factor, "info": info}, True)
    assert (findings.worst >= THRESHOLD).tolist() == wrong.tolist()
    assert findings.undecided.tolist() == (info != 0).tolist()


def test_a_singular_lu_is_tested_and_its_info_too():
    operation, a = OPERATIONS["lu"](), np.ones((3, 3, 3))
    outputs = solve(operation, [a]) | {"info": np.array([2, 0, 2])}
    outputs["lu"][2, 0, 1] = outputs["u"][2, 0, 1] = 2
    assert failing(operation, [a], outputs) == [1, 2]


@pytest.mark.parametrize("index", [-1, 99])
@pytest.mark.parametrize("name", ["pivots", "permutation"])
def test_indices_out_of_range_fail(name, index):
    operation, inputs = problem(("lu", {}, (4, 4)))
    outputs = {key: x for key, x in solve(operation, inputs).items() if key in ("lu", name)}
    outputs[name][VICTIM, -1] = index
    assert failing(operation, inputs, outputs) == [VICTIM]


@pytest.mark.parametrize(
    ("a", "b", "alpha", "x"),
    [(1e300, 1e300, 1e300, 1e300), (1e-200, 1e-200, 1e-200, 1e-200), (1e300, 1e-300, 1, 0),
     (2, 3, 0, 0), (2, 0, 1, 0), (5e-324, 1e-323, 1, 2)],
)  # fmt: skip
def test_solutions_whose_products_are_out_of_range(a, b, alpha, x):
    def fails(x):
        a_, b_, x_ = (np.full((1, 1, 1), float(value)) for value in (a, b, x))
        return bool(failing(OPERATIONS["trsm"](alpha=alpha), [a_, b_], {"x": x_}))

    assert not fails(x)
    assert fails(x * 1e3 + 1e-300) or a < 1e-320


def test_the_precision_is_that_of_the_computation():
    operation, inputs = problem(("svd", {}, (4, 4)))
    outputs = solve(operation, [inputs[0].astype(np.float32)])
    assert failing(operation, inputs, outputs, dtype="float32") == []
    assert failing(operation, inputs, outputs) == list(range(7))
