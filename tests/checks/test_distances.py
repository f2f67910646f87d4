"""The comparisons of `diff`, on blocks in memory."""

import numpy as np
import pytest
from scipy_results import VARIANTS, adjoint, gaussian, problem, rescaled, solve, subsets, variant_id

from lacli.checks.distances import measure_distances
from lacli.errors import InputError
from lacli.operations import OPERATIONS

every_variant = pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
RTOL = np.sqrt(np.finfo(float).eps)
VICTIM = 3


def compare(operation, first, second, other_operation=None):
    operations = (operation, other_operation or operation)
    return measure_distances(operations, (first, second), np.dtype(float), RTOL)


def verdict(*arguments):
    """The matrices that differ, and those that are undetermined."""
    findings = compare(*arguments)
    different = findings.worst > RTOL
    return np.flatnonzero(different).tolist(), np.flatnonzero(
        findings.undecided & ~different
    ).tolist()


def nudged(inputs):
    """The same inputs, but for rounding."""
    random = np.random.default_rng(1)
    return [x * (1 + 2e-16 * random.integers(-2, 3, x.shape)) for x in inputs]


def with_spectrum(values, count=4):
    n = len(values)
    q = np.linalg.qr(gaussian(np.random.default_rng(2), (count, n, n), complex))[0]
    return q * values @ adjoint(q)


def rotated(outputs, name, i, j, angle=0.3):
    x = outputs[name].copy()
    c, s = np.cos(angle), np.sin(angle)
    x[VICTIM][:, [i, j]] = x[VICTIM][:, [i, j]] @ np.array([[c, -s], [s, c]])
    return outputs | {name: x}


@every_variant
def test_results_that_differ_by_rounding_are_the_same(variant):
    operation, inputs = problem(variant, "complex128")
    first, second = solve(operation, inputs), solve(operation, nudged(inputs))
    for part, other_part in zip(subsets(first), subsets(second), strict=True):
        assert verdict(operation, part, other_part) == ([], []), list(part)


@every_variant
@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
def test_a_fault_in_any_array_is_a_difference(variant, scale):
    operation, inputs = problem(variant)
    _, right = rescaled(operation, inputs, solve(operation, inputs), scale)
    for name, array in right.items():
        faulty = array.copy()
        if array.dtype.kind == "i":
            faulty[VICTIM] += 1
        else:
            faulty[VICTIM] *= 1 + 1e-5
        assert verdict(operation, right, right | {name: faulty}) == ([VICTIM], []), name
        assert verdict(operation, right | {name: faulty}, right) == ([VICTIM], []), name


@every_variant
def test_any_part_of_the_result_of_another_matrix_differs(variant):
    operation, inputs = problem(variant, "complex128")
    first, second = solve(operation, inputs), solve(*problem(variant, "complex128", seed=5))
    for part, other_part in zip(subsets(first), subsets(second), strict=True):
        if any(x.dtype.kind != "i" for x in part.values()):
            assert verdict(operation, part, other_part)[0] == list(range(7)), list(part)


@pytest.mark.parametrize("name", ["eigh", "eig"])
def test_phases_and_order_of_eigenvectors_are_free(name):
    operation, inputs = problem((name, {}, (5, 5)), "complex128")
    first = solve(operation, inputs)
    phases = np.exp(1j * np.arange(5))
    second = {
        key: x if key == "info" else x[..., [3, 0, 4, 1, 2]] * (phases if x.ndim == 3 else 1)
        for key, x in first.items()
    }
    assert verdict(operation, first, second) == ([], [])


@pytest.mark.parametrize("name", ["eigh", "eig"])
def test_only_a_degenerate_subspace_may_be_rotated(name):
    operation = OPERATIONS[name]()
    right = solve(OPERATIONS["eigh"](), [with_spectrum([0, 1, 1, 1 + 1e-5, 2])])
    assert verdict(operation, right, rotated(right, "eigenvectors", 1, 2)) == ([], [])
    assert verdict(operation, right, rotated(right, "eigenvectors", 2, 3)) == ([VICTIM], [])
    assert verdict(operation, right, rotated(right, "eigenvectors", 0, 4, 1e-6)) == ([VICTIM], [])


def test_a_subspace_has_to_be_spanned():
    operation = OPERATIONS["eigh"]()
    right = solve(operation, [with_spectrum([0, 0, 2])])
    twice = right["eigenvectors"].copy()
    twice[VICTIM, :, 1] = twice[VICTIM, :, 0]
    assert verdict(operation, right, right | {"eigenvectors": twice}) == ([VICTIM], [])


def test_singular_vectors_have_to_turn_together():
    operation = OPERATIONS["svd"]()
    right = solve(operation, [with_spectrum([3, 2, 2, 0])])
    one_side = rotated(right, "u", 1, 2)
    both = one_side | {"vh": rotated({"v": right["vh"].mT}, "v", 1, 2)["v"].mT}
    assert verdict(operation, right, both) == ([], [])
    assert verdict(operation, right, one_side) == ([VICTIM], [])
    assert verdict(operation, right, right | {"u": right["u"] * [1, 1, 1, -1]}) == ([], [])
    assert verdict(operation, right, right | {"u": right["u"] * [-1, 1, 1, 1]})[0] == [0, 1, 2, 3]


def test_keep_through_a_degenerate_subspace_is_undetermined():
    whole = solve(OPERATIONS["eigh"](), [with_spectrum([1, 2, 2, 3])])

    def kept(outputs):
        return {key: x if key == "info" else x[..., :2] for key, x in outputs.items()}

    operation = OPERATIONS["eigh"](keep=2)
    assert verdict(operation, kept(whole), kept(rotated(whole, "eigenvectors", 1, 2))) == ([], [3])
    assert verdict(operation, kept(whole), kept(rotated(whole, "eigenvectors", 0, 3))) == ([3], [])
    with pytest.raises(InputError, match="--keep"):
        compare(operation, kept(whole), whole)


@pytest.mark.parametrize("arrays", [("eigenvalues",), ("eigenvalues", "eigenvectors")])
def test_a_defective_matrix_is_undetermined(arrays):
    q = np.linalg.qr(gaussian(np.random.default_rng(0), (2, 6, 6), complex))[0]
    inputs, operation = [q @ (np.eye(6) + np.eye(6, k=1)) @ adjoint(q)], OPERATIONS["eig"]()
    first, second = (
        {key: solve(operation, x)[key] for key in (*arrays, "info")}
        for x in (inputs, nudged(inputs))
    )
    assert verdict(operation, first, second) == ([], [0, 1])
    assert verdict(operation, first, first) == ([], [])
    assert verdict(operation, first, second | {"eigenvalues": second["eigenvalues"] + 1e-4})[0] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("name", "options", "remark"),
    [("schur", {"sort": "lhp"}, "another order"), ("schur", {"complex": True}, "real against"),
     ("qr", {"pivoting": True}, "other pivots"), ("qr", {"full": True}, ""),
     ("svd", {"full": True}, ""), ("eigh", {"descending": True}, "")],
)  # fmt: skip
def test_options_that_leave_the_decomposition_the_same(name, options, remark):
    operation, inputs = problem((name, {}, (6, 4) if name in ("qr", "svd") else (5, 5)))
    other = OPERATIONS[name](**options)
    arguments = operation, solve(operation, inputs), solve(other, inputs), other
    assert verdict(*arguments) == ([], [])
    assert remark in "".join(compare(*arguments).remarks)


def test_an_eigenvalue_on_the_edge_leaves_sdim_undetermined():
    operation = OPERATIONS["schur"](sort="lhp")
    first, second = (solve(operation, [np.diag([-1, w, 1])[None]]) for w in (-1e-17, 1e-17))
    assert verdict(operation, first, second) == ([], [0])


def test_keep_through_a_tie_in_the_order_is_undetermined():
    operation = OPERATIONS["eig"](sort="abs", keep=2)
    first, tie, wrong = (
        {"eigenvalues": np.array([w], complex), "info": np.array([0])}
        for w in ([1, 2], [1, -2], [-1, 2])
    )
    assert verdict(operation, first, tie) == ([], [0])
    assert verdict(operation, first, wrong) == ([0], [])


def test_a_nilpotent_matrix_is_undetermined_although_its_eigenvalues_hide_its_norm():
    q = np.linalg.qr(gaussian(np.random.default_rng(0), (200, 8, 8), float))[0]
    inputs, operation = [q @ np.eye(8, k=1) @ q.mT], OPERATIONS["eig"]()
    first, second = solve(operation, inputs), solve(operation, nudged(inputs))
    assert verdict(operation, first, second) == ([], list(range(200)))


def test_lu_with_other_pivots_and_in_other_arrays():
    operation = OPERATIONS["lu"]()
    packed = solve(operation, [np.array([[[1.0, 2], [3, 4]]])])
    packed = {key: packed[key] for key in ("lu", "pivots", "info")}
    unpivoted = {
        "l": np.array([[[1.0, 0], [3, 1]]]),
        "u": np.array([[[1.0, 2], [0, -2]]]),
        "permutation": np.array([[0, 1]]),
        "info": np.array([0]),
    }
    assert verdict(operation, packed, unpivoted) == ([], [])
    assert "other pivots" in "".join(compare(operation, packed, unpivoted).remarks)
    assert verdict(operation, packed, unpivoted | {"permutation": np.array([[1, 0]])}) == ([0], [])


def test_failures_are_the_same_only_with_the_same_code():
    operation, factor = OPERATIONS["cholesky"](), np.full((3, 2, 2), np.nan)
    first = {"factor": factor, "info": np.array([2, 2, 0])}
    second = {"factor": factor, "info": np.array([2, 1, 0])}
    assert verdict(operation, first, second) == ([1, 2], [])
