"""`diff` tells the differences that rounding causes from those that it cannot.

The second result is written by hand, as another machine might have rounded it.
"""

import os

import h5py
import numpy as np
import pytest

from lacli import blocks

SAME, UNDETERMINED, DIFFERENT = (0, 0), (0, 1), (1, 0)
SINGULAR = np.array([[1.0, 2], [2, 4]])
NEARLY_SINGULAR = np.array([[1.0, 1], [1, 1 + 2**-52]])
NILPOTENT = np.array([[0.0, 1], [0, 0]])


@pytest.fixture
def against(cli, report, monkeypatch, tmp_path):
    """The verdict on lacli's result for these inputs against some other arrays."""
    monkeypatch.chdir(tmp_path)

    def compare(line, *inputs, input_changed=False, **theirs):
        files = [f"in{position}.npy" for position in range(len(inputs))]
        for file, stack in zip(files, inputs, strict=True):
            np.save(file, stack)
        command, *options = line.split()
        cli(command, *files, "ours.h5", *options)
        if input_changed:
            os.utime(files[0], (0, 0))
        np.savez("theirs.npz", **theirs)
        arguments = ("ours.h5", "theirs.npz", "--command", command)
        found, strict = report("diff", *arguments), report("diff", *arguments, "--strict")
        assert found["code"] == bool(found["different"])
        assert strict["code"] == 1 or not (found["different"] or found["undetermined"])
        return found["different"], found["undetermined"]

    return compare


def test_determinants_of_a_singular_matrix(against):
    noise = {"sign": -1.0, "logabsdet": np.log(7e-16)}
    assert against("logdet", SINGULAR, **noise) == UNDETERMINED
    assert against("logdet", SINGULAR, **noise, input_changed=True) == UNDETERMINED
    assert against("logdet", NEARLY_SINGULAR, **noise) == UNDETERMINED
    assert against("logdet", NEARLY_SINGULAR, **noise, input_changed=True) == DIFFERENT
    assert against("logdet", NEARLY_SINGULAR, sign=1.0, logabsdet=0.0) == DIFFERENT
    zero = {"sign": 0.0, "logabsdet": -np.inf}
    assert against("logdet", SINGULAR, **zero) == SAME
    assert against("logdet", NEARLY_SINGULAR, **zero, info=2) == UNDETERMINED
    assert against("logdet", np.eye(2), **zero, info=2) == DIFFERENT


def test_a_small_determinant_is_no_sign_of_a_singular_matrix(against):
    assert against("logdet", np.eye(2) * 1e-8, sign=1.0, logabsdet=np.log(2e-16)) == DIFFERENT


def test_each_matrix_is_held_against_its_own_input(against, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    a = np.array([NEARLY_SINGULAR if k % 3 == 0 else np.eye(2) for k in range(20)])
    noise = {"sign": np.ones(18), "logabsdet": np.full(18, -35.0)}
    assert against("logdet --select 2:20", a, **noise) == (12, 6)


def test_an_lu_with_and_without_an_exact_zero(against):
    def factors(pivot):
        return {"lu": [[2, 4], [0.5, pivot]], "pivots": [1, 1]}

    assert against("lu", SINGULAR, **factors(0.0)) == SAME
    assert against("lu", SINGULAR, **factors(4e-16), info=0) == UNDETERMINED
    assert against("lu", SINGULAR, **factors(0.0), info=0) == DIFFERENT
    assert against("lu", SINGULAR, **factors(0.1), info=0) == DIFFERENT


def test_a_matrix_on_the_edge_of_failing(against):
    factor = [[1, 0], [2, 2e-8]]
    assert against("cholesky", SINGULAR, factor=factor) == UNDETERMINED
    assert against("cholesky", SINGULAR - np.diag([0, 1]), factor=factor) == DIFFERENT
    nothing = np.full((2, 2), np.nan)
    assert against("inv", NEARLY_SINGULAR, inverse=nothing, info=2) == UNDETERMINED
    assert against("inv", NEARLY_SINGULAR, inverse=nothing, info=-100) == DIFFERENT
    assert against("inv", np.eye(2), inverse=nothing, info=2) == DIFFERENT


@pytest.mark.parametrize(
    ("command", "a", "sound"),
    [
        ("solve", NEARLY_SINGULAR, np.eye(2)),
        ("tridiagonal-solve", [[0, 1], [1, 1 + 2**-52], [1, 0]], [[0, 0], [1, 1], [0, 0]]),
        ("trsm", [[1, 0], [1, 2**-52]], np.eye(2)),
    ],
)
def test_two_solutions_of_a_nearly_singular_system(against, command, a, sound):
    b, other = np.ones(2), [1.0, 0.5] if command == "trsm" else [0.5, 0.5]
    assert against(command, a, b, x=other) == UNDETERMINED
    assert against(command, a, b, x=other, input_changed=True) == DIFFERENT
    assert against(command, a, b, x=[0.5, 0.6]) == DIFFERENT
    assert against(command, sound, b, x=b + 1e-7) == DIFFERENT


@pytest.mark.parametrize("input_changed", [False, True])
def test_the_vectors_of_a_nilpotent_matrix_show_its_norm(against, input_changed):
    def verdict(w):
        v = np.array([[1, 1], w - w.mean()])
        return against("eig", NILPOTENT, input_changed=input_changed, eigenvalues=w, eigenvectors=v)

    scattered = np.array([1e-12 + 2e-16, -1e-12])
    assert verdict(scattered) == UNDETERMINED
    assert verdict(scattered + 1e-3) == DIFFERENT


@pytest.mark.parametrize("command", ["eig", "schur"])
def test_values_alone_need_the_input_for_that(against, command):
    line, noise = f"{command} --only eigenvalues", [1e-8j, -1e-8j]
    assert against(line, NILPOTENT, eigenvalues=noise) == UNDETERMINED
    assert against(line, NILPOTENT * 1e-8, eigenvalues=noise) == DIFFERENT


@pytest.mark.parametrize("input_changed", [False, True])
@pytest.mark.parametrize("only", ["x,rank", "x,rank,s"])
def test_the_rank_that_the_default_tolerance_of_numpy_gives(against, input_changed, only):
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((20_000, 2)))[0]
    a, b = np.float32(basis * [1, 1e-3]), np.float32(basis.sum(axis=1))
    truncated = {"x": np.float32([1, 0]), "rank": 1, "input_changed": input_changed}
    assert against(f"lstsq --only {only}", a, b, **truncated) == UNDETERMINED
    assert against(f"lstsq --only {only}", np.eye(2, dtype="f4"), b[:2], **truncated) == DIFFERENT


def test_an_input_that_is_gone_is_no_error(against, report):
    against("logdet", NEARLY_SINGULAR, sign=1.0, logabsdet=-35.0)
    os.remove("in0.npy")
    found = report("diff", "ours.h5", "theirs.npz", "--command", "logdet")
    assert found["different"] == 1 and "only with the input" in found["notes"][0]["note"]
    with h5py.File("ours.h5", "a") as file:
        file.attrs["inputs"] = "[7]"
    assert report("diff", "ours.h5", "theirs.npz", "--command", "logdet")["different"] == 1
