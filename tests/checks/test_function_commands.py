"""`lacli verify` and `lacli diff` on functions, products and equations, from lacli and SciPy."""

import json

import numpy as np
import pytest
import scipy.linalg
from function_results import (
    HARD,
    by_scipy,
    decay_chain,
    jordan,
    normal,
    rotation,
    spoilt,
    turned,
    with_eigenvalues,
)

A, B, C = normal((3, 3)) + 3 * np.eye(3), jordan(2, 1), normal((3, 2), seed=1)
#: The command line, its inputs, and SciPy's arrays.
COMMANDS = [
    ("matmul --trans-a t", [C, A], {"product": C.T @ A}),
    ("matmul --vector", [C, B[0]], {"product": C @ B[0]}),
    ("expm --scale 0.5", [A], {"exponential": by_scipy("expm", A / 2)}),
    ("logm", [A], {"logarithm": by_scipy("logm", A)}),
    ("sqrtm --assume hermitian", [A @ A.T], {"root": by_scipy("sqrtm", A @ A.T)}),
    ("powm --power 0.3", [A], {"power": by_scipy("powm", A, 0.3)}),
    ("polar --side left", [C], dict(zip("up", scipy.linalg.polar(C, "left"), strict=True))),
    ("pinv", [C], {"inverse": scipy.linalg.pinv(C)}),
    ("sylvester", [A, B, C], {"x": scipy.linalg.solve_sylvester(A, B, C)}),
    ("lyapunov --discrete", [A, A], {"x": scipy.linalg.solve_discrete_lyapunov(A, A)}),
]


def plane_rotation(angle):
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


@pytest.fixture
def compute(cli, monkeypatch, tmp_path):
    """Writes ours.h5 for stacks of inputs, and gives the names of their files."""
    monkeypatch.chdir(tmp_path)

    def run(line, *inputs):
        files = [f"in{position}.npy" for position in range(len(inputs))]
        for file, stack in zip(files, inputs, strict=True):
            np.save(file, stack)
        command, *options = line.split()
        done = cli(command, *files, "ours.h5", *options, "--force", "--allow-failures")
        assert done.code == 0, done.stderr
        return files

    return run


@pytest.mark.parametrize(("line", "inputs", "arrays"), COMMANDS, ids=[c[0] for c in COMMANDS])
def test_lacli_and_scipy_agree_and_a_fault_is_found(compute, report, line, inputs, arrays):
    files = compute(line, *(np.stack([x] * 4) for x in inputs))
    ours = report("verify", *files, "ours.h5", "--strict")
    assert ours["code"] == 0
    named = ("--command", line.split()[0])
    options = ("--options", json.dumps(ours["options"]))
    for faults in (0, 1):
        theirs = {
            k: np.stack([x, x, x, spoilt(x, 1e-5) if faults else x]) for k, x in arrays.items()
        }
        np.savez("theirs.npz", **theirs)
        assert report("verify", *files, "theirs.npz", *named, *options)["failed"] == faults
        found = report("diff", "ours.h5", "theirs.npz", *named)
        assert (found["different"], found["undetermined"]) == (faults, 0)
        assert report("diff", "theirs.npz", "theirs.npz", *named, *options)["code"] == 0


def test_another_programs_power_has_to_be_named(cli, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", A)
    np.save("x.npy", A @ A)
    done = cli("verify", "a.npy", "x.npy", "--command", "powm")
    assert done.code == 2
    assert "--options" in done.stderr
    for power, code in ((2, 0), (3, 1)):
        options = json.dumps({"power": power})
        assert (
            cli("verify", "a.npy", "x.npy", "--command", "powm", "--options", options).code == code
        )


@pytest.mark.parametrize(
    "line", ["expm", "logm", "sqrtm", *(f"powm --power={p}" for p in (0.3, -1.5, -3, 20)), "polar"]
)
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_laclis_results_on_hard_matrices_pass(compute, report, line, dtype):
    hard = [
        jordan(3, 0),
        turned(jordan(3, 1)),
        turned(jordan(3, -1)),
        decay_chain(1e9, 1e-3, 0.0),
        rotation(np.pi - 1e-9),
        rotation(np.pi),
        with_eigenvalues([0, 0, 1]),
        with_eigenvalues([-1, 1, 2]),
        HARD["not normal"],
        *(A * size for size in (0, np.finfo(dtype).tiny, np.finfo(dtype).max / 8)),
    ]
    for stack in (np.array(hard, dtype), np.array(hard, dtype).real):
        found = report("verify", *compute(line, stack), "ours.h5")
        assert found["failed"] == 0, found["worst"]


@pytest.mark.parametrize(
    ("line", "inputs", "rounded", "wrong"),
    [
        ("matmul", [[[1e17, 1, -1e17]], np.ones((3, 1))], {"product": [[2.0]]}, 1e9),
        ("expm", [[[0, 1e10], [-1e10, 0]]], {"exponential": plane_rotation(1e10 + 1e-5)}, 1.1),
        ("sqrtm", [np.diag([1, 0.0])], {"root": np.diag([1, 3e-8])}, 1.1),
        ("logm", [np.diag([1, 0.0]) + 1e-17], {"logarithm": np.diag([0, -38.0]) + 4e-16}, 2j),
        ("polar --only u", [np.diag([1, 0.0])], {"u": np.diag([1, -1.0])}, -1),
        ("pinv --rtol 0.5", [np.diag([1, 0.5])], {"inverse": np.diag([1, 2.0])}, 1.1),
    ],
)
def test_diff_excuses_rounding_and_nothing_else(compute, report, line, inputs, rounded, wrong):
    compute(line, *(np.array(x) for x in inputs))
    ((name, x),) = rounded.items()
    for factor, expected in ((1, (0, 1)), (wrong, (1, 0))):
        np.savez("theirs.npz", **{name: np.array(x) * factor})
        found = report("diff", "ours.h5", "theirs.npz", "--command", line.split()[0])
        assert (found["different"], found["undetermined"]) == expected


def test_polar_factors_of_a_singular_matrix_need_no_input(report, tmp_path):
    p, files = np.diag([2.0, 0]), [tmp_path / "first.npz", tmp_path / "second.npz"]
    np.savez(files[0], u=np.eye(2), p=p)
    for u, expected in (([1.0, -1], (0, 1)), ([-1.0, 1], (1, 0)), ([1.0, 0], (1, 0))):
        np.savez(files[1], u=np.diag(u), p=p)
        found = report("diff", *files, "--command", "polar")
        assert (found["different"], found["undetermined"]) == expected
