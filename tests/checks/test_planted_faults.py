"""`verify` and `diff` on lacli's own results: right results pass, planted faults do not."""

from itertools import combinations

import numpy as np
import pytest
import scipy.linalg
from kernel_cases import (
    CASES,
    general,
    hermitian,
    inputs_for,
    operation_of,
    positive,
    run,
    singular_on_purpose,
    unitary,
)
from oracle import adjoint, ldexp

from lacli.checks.distances import measure_distances
from lacli.checks.ratios import THRESHOLD, measure_ratios

VICTIM, RTOL = 2, 1.5e-8
#: That an iteration did not converge is a claim that ordinary input cannot refute.
ITERATIONS = ("svd", "eigh", "eig", "schur", "lstsq", "polar", "pinv")
every_case = pytest.mark.parametrize("name", CASES)


def failing(name, inputs, outputs, conventions=False, **changes):
    operation = operation_of(name, **changes)
    findings = measure_ratios(operation, inputs, outputs, conventions=conventions)
    return np.flatnonzero(findings.worst >= THRESHOLD).tolist()


def compare(name, first, second, **changes):
    operation = operation_of(name, **changes)
    findings = measure_distances((operation,) * 2, (first, second), np.dtype(float), RTOL)
    return [np.flatnonzero(x).tolist() for x in (findings.worst > RTOL, findings.undecided)]


def planted(outputs, error):
    """Each fault in each array, in one matrix. rcond is an estimate, so its faults are gross."""
    for key, array in outputs.items():
        x = array[VICTIM]
        if key == "rcond":
            faults = [x * 1e3, x / 20, x * np.nan]
        elif array.dtype.kind == "i":
            faults = [x - 1] * (key != "info")
        else:
            one_entry = np.where(np.abs(x) == np.abs(x).max(), x * (1 + error), x)
            faults = [x * (1 + error), one_entry, x.conj(), x * np.nan, np.full_like(x, 1e308)]
        for number, fault in enumerate(faults):
            if not np.array_equal(fault, x):
                faulty = array.copy()
                faulty[VICTIM] = fault
                yield f"fault {number} in {key}", outputs | {key: faulty}


@every_case
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("exponent", [0, -900, 900])
def test_verify_finds_a_fault_in_one_matrix_at_any_scale(name, dtype, exponent):
    inputs = inputs_for(name, (4, 5, 5), dtype)
    if CASES[name].scalable:
        inputs = [ldexp(x, exponent) for x in inputs]
    outputs = vars(run(name, *inputs, only="all"))
    assert failing(name, inputs, outputs, conventions=True) == []
    for fault, faulty in planted(outputs, 1e-9):
        assert failing(name, inputs, faulty) == [VICTIM], fault


@every_case
def test_a_fault_in_part_of_a_result_is_found_or_declared(name):
    inputs = inputs_for(name, (4, 4, 4), "complex128")
    whole = vars(run(name, *inputs, only="all"))
    for keys in (c for size in (1, 2) for c in combinations(whole.keys() - {"info"}, size)):
        outputs = {key: whole[key] for key in (*keys, "info")}
        assert failing(name, inputs, outputs) == [], keys
        assert compare(name, outputs, outputs) == [[], []]
        for fault, faulty in planted(outputs, 1e-9):
            findings = measure_ratios(operation_of(name), inputs, faulty)
            assert findings.worst[VICTIM] >= THRESHOLD or findings.remarks, (fault, keys)


@every_case
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_diff_passes_rounding_and_finds_a_fault(name, dtype):
    inputs = inputs_for(name, (4, 5, 5), dtype)
    outputs = vars(run(name, *inputs, only="all"))
    nudged = vars(run(name, *(x * (1 + 1e-15) for x in inputs), only="all"))
    assert compare(name, outputs, nudged) == [[], []]
    for fault, faulty in planted(nudged, 1e-5):
        assert compare(name, outputs, faulty)[0] == [VICTIM], fault


@pytest.mark.parametrize("name", [name for name in CASES if name not in ITERATIONS])
def test_a_false_claim_of_failure_is_found(name):
    inputs = inputs_for(name, (4, 3, 3), "float64")
    outputs = vars(run(name, *inputs, only="all"))
    outputs["info"][VICTIM] = 5 if "metric" in name else 2
    assert failing(name, inputs, outputs) == [VICTIM]


def test_scipys_results_pass():
    q = unitary((6, 6, 6), "float64")
    a, b = q * np.geomspace(1, 1e-9, 6) @ adjoint(q), general((6, 6, 2), "float64")
    h = hermitian((6, 6, 6), "float64")
    assert failing("solve", [a, b], {"x": scipy.linalg.solve(a, b)}) == []
    assert failing("inv", [a], {"inverse": scipy.linalg.inv(a, assume_a="general")}) == []
    w, v = scipy.linalg.eigh(h, a)
    assert failing("metric", [h, a], {"eigenvalues": w, "eigenvectors": v}) == []
    a[0] = 0
    sign, size = np.linalg.slogdet(a)
    assert failing("logdet", [a], {"sign": sign, "logabsdet": size}) == []
    x, _, rank, _ = scipy.linalg.lstsq(a, b, cond=1e-5)
    assert failing("lstsq", [a, b], {"x": x, "rank": rank}, rtol=1e-5) == []


def test_a_least_squares_solution_has_to_be_the_shortest():
    a, b = np.array([[[1.0, 1], [2, 2], [0, 0]]] * 2), np.array([[[1.0], [2], [3]]] * 2)
    x = np.array([[[0.5], [0.5]], [[1], [0]]])
    assert failing("lstsq", [a, b], {"x": x, "rank": np.array([1, 1])}) == [1]
    assert failing("lstsq", [a, b], {"x": x}, rtol=1e-8) == [1]


def test_a_long_tridiagonal_system_hides_no_error():
    bands = np.tile(np.float32([[1], [4], [1]]), (1, 1, 20_000))
    b = general((1, 20_000, 1), "float32")
    x = run("tridiagonal-solve", bands, b, only="all").x
    assert failing("tridiagonal-solve", [bands, b], {"x": x * np.float32(1.0001)}) == [0]


@pytest.mark.parametrize(
    ("name", "only"), [("inv", "all"), ("solve", "all"), ("lstsq", "all"), ("solve", ("x",))]
)
@singular_on_purpose
def test_ill_conditioned_solutions_are_undetermined_if_the_result_shows_it(name, only):
    q = unitary((2, 5, 5), "float64")
    a, b = q * np.geomspace(1, 1e-12, 5) @ adjoint(q), [np.ones((2, 5, 1))] * (name != "inv")
    first, second = (vars(run(name, x, *b, only=only)) for x in (a, a + 1e-16 * np.eye(5)))
    assert compare(name, first, second) == ([[], [0, 1]] if only == "all" else [[0, 1], []])


@singular_on_purpose
def test_any_basis_that_is_orthonormal_in_the_metric_is_the_same():
    b = positive((3, 4, 4), "float64") * np.outer(*[np.geomspace(1, 1e12, 4)] * 2)
    first = vars(run("metric", 2 * b, b, only="all"))
    v = first["eigenvectors"]
    turned = first | {"eigenvectors": v @ unitary((3, 4, 4), "float64")}
    assert compare("metric", first, turned) == [[], []]
    sheared = first | {"eigenvectors": v @ (np.eye(4) + 1e-3 * np.eye(4, k=1))}
    assert compare("metric", first, sheared) == [[0, 1, 2], []]


def test_keep_may_cut_through_a_degenerate_subspace_of_a_metric():
    b = positive((1, 4, 4), "float64")
    whole = vars(run("metric", b, b, only="all"))
    first, second = (
        whole | {"eigenvalues": np.ones((1, 2)), "eigenvectors": whole["eigenvectors"] @ basis}
        for basis in unitary((2, 4, 2), "float64")
    )
    assert compare("metric", first, second, keep=2) == [[], [0]]
    apart = {"eigenvalues": np.array([[1.0, 2]])}
    assert compare("metric", first | apart, second | apart, keep=2)[0] == [0]


def test_singular_determinants_are_equal():
    first = vars(run("logdet", np.array([np.eye(2), np.ones((2, 2))])))
    assert compare("logdet", first, first) == [[], []]
    assert compare("logdet", first, first | {"logabsdet": np.array([0, -700.0])})[0] == [1]
