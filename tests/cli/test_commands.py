"""The factorization commands, as a script sees them."""

import io
import json
import os
import re
from dataclasses import fields

import h5py
import numpy as np
import pytest

import lacli
from lacli.operations import OPERATIONS


@pytest.fixture(autouse=True)
def stack(tmp_path, monkeypatch):
    """in.npy: symmetric and positive definite, so that every command takes it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LACLI_DEVICE", raising=False)
    root = np.random.default_rng(0).standard_normal((2, 5, 4, 4))
    stack = root @ root.mT + np.eye(4)
    np.save("in.npy", stack)
    return stack


def as_flags(options):
    flags = {"--" + key.replace("_", "-"): value for key, value in options.items()}
    return [flag if value is True else f"{flag}={value}" for flag, value in flags.items()]


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("lu", {}),
        ("lu", {"only": "l,u"}),
        ("qr", {"full": True, "pivoting": True}),
        ("cholesky", {"uplo": "upper"}),
        ("svd", {"keep": 2}),
        ("svd", {"full": True}),
        ("eigh", {"uplo": "upper", "descending": True, "keep": 1}),
        ("eig", {"sort": "abs", "descending": True, "keep": 3}),
        ("schur", {"complex": True, "sort": "iuc"}),
        ("hessenberg", {"low": 0, "high": 4, "only": "h,tau"}),
        ("trsm", {"side": "right", "uplo": "upper", "trans": "t", "alpha": -2.5}),
        ("trsm", {"uplo": "lower", "unit_diagonal": True}),
    ],
)
def test_a_command_gives_what_its_function_gives(cli, stack, command, options):
    count = len(OPERATIONS[command]().inputs)
    done = cli(command, *["in.npy"] * count, "out.h5", *as_flags(options))
    assert (done.code, done.stdout) == (0, "")
    assert re.fullmatch(rf"{command}: 10 matrices \(4×4 \w+\) in .* cpu → out.h5\n", done.stderr)
    expected = vars(getattr(lacli, command)(*[stack] * count, **options))
    with h5py.File("out.h5") as file:
        assert file.keys() == expected.keys()
        for name, array in expected.items():
            np.testing.assert_array_equal(file[name][()], array, strict=True)
        recorded = json.loads(file.attrs["options"])
    assert recorded.keys() >= {field.name for field in fields(OPERATIONS[command])} - {"min_rcond"}
    asked = {key: value for key, value in options.items() if key != "only"}
    assert OPERATIONS[command].recorded(recorded) == OPERATIONS[command](**asked)


def test_attributes(cli, tmp_path):
    cli("svd", "in.npy", "out.h5", "--only", "vh,s", "--select", "-1:", "--dtype", "float32")
    with h5py.File("out.h5") as file:
        attributes = dict(file.attrs)
    (described,) = json.loads(attributes.pop("inputs"))
    assert described["path"] == str(tmp_path.resolve() / "in.npy")
    assert (described["shape"], described["dtype"]) == ([2, 5, 4, 4], "float64")
    assert json.loads(attributes.pop("options")) == {
        "full": False,
        "keep": None,
        "only": ["s", "vh"],
        "dtype": "float32",
        "axes": None,
        "column_major": False,
        "packed": None,
        "select": [1, 2],
        "shard": None,
    }
    assert attributes == {
        "lacli_format": 1,
        "lacli_version": lacli.__version__,
        "command": "svd",
        "device": "cpu",
        "layout": "row-major",
    }


def test_commands_join_through_a_pipe(cli_process, stack):
    np.save("b.npy", np.ones(4))
    factors = cli_process("cholesky", "in.npy", "-", "--quiet")
    solved = cli_process("trsm", "-", "b.npy", "-", "-q", stdin=factors.data)
    assert (factors.stderr, solved.stderr, solved.code) == ("", "", 0)
    x = np.load(io.BytesIO(solved.data))
    np.testing.assert_allclose(np.linalg.cholesky(stack) @ x[..., None], 1)


def test_failures_are_written_explained_and_exit_1(cli, stack):
    stack[0, 3, 1, 1] = stack[1, 0, 1, 1] = -1
    stack[1, 4, 2, 0] = stack[1, 4, 0, 2] = np.inf
    np.save("in.npy", stack)
    command = ["cholesky", "in.npy", "out.npy", "--info", "info.npy", "--memory", "1KiB"]
    done = cli(*command)
    assert done.code == 1
    assert done.stderr.endswith(
        "; 3 failed: 2 with info 2 (leading minor 2 is not positive definite, first at [0, 3]), "
        "1 with info -4 (the input holds NaN or infinity, at [1, 4])\n"
    )
    assert np.load("info.npy").tolist() == [[0, 0, 0, 2, 0], [2, 0, 0, 0, -4]]
    again = cli(*command, "--allow-failures", "--quiet")
    assert (again.code, again.stderr) == (0, "")


def test_narrowing_tells_an_overflow_from_an_infinity(cli):
    np.save("in.npy", np.array([1.0, 1e300, np.inf]).reshape(3, 1, 1))
    done = cli("svd", "in.npy", "-", "--dtype", "float32", "--only", "info")
    assert np.load(io.BytesIO(done.data)).tolist() == [0, -100, -4]


@pytest.mark.parametrize(
    ("scale", "warned"), [(1e-50, True), (1e-42, True), (1e-30, False), (0, False)]
)
def test_narrowing_warns_of_a_matrix_that_underflows(cli, scale, warned):
    a = np.multiply.outer([1, scale], [[0, 0], [1, 3]])
    a[:, 0, 1] = 1  # Not read.
    np.save("small.npy", a)
    done = cli("eigh", "small.npy", "out.h5", "--uplo", "lower", "--dtype", "float32")
    assert (done.code, "underflow in float32" in done.stderr) == (0, warned)


def test_one_warning_about_the_ignored_triangle(cli, stack):
    np.save("in.npy", np.triu(stack))
    done = cli("eigh", "in.npy", "out.h5", "--quiet", "--memory", "1KiB")
    assert done.code == 0
    assert re.fullmatch(r"lacli: warning: 10 matrices are not Hermitian.*--uplo.*\n", done.stderr)
    assert cli("eigh", "in.npy", "out.h5", "--quiet", "--uplo", "upper").stderr == ""


def test_packed(cli, stack):
    np.save("packed.npy", stack[..., *np.triu_indices(4)])
    assert cli("cholesky", "packed.npy", "out.npy", "--packed", "upper").code == 0
    np.testing.assert_array_equal(np.load("out.npy"), lacli.cholesky(stack).factor)


@pytest.mark.parametrize("output", ["out.h5", "out.h5 --compress gzip", "out.npz", "out/", "-"])
@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 3, 3), (4, 0, 0), (0, 0), (1, 1)])
def test_empty_stacks_and_single_matrices(cli, output, shape):
    np.save("in.npy", np.ones(shape))
    done = cli("cholesky", "in.npy", *output.split())
    assert done.code == 0, done.stderr
    name = output.split()[0]
    spec = name if name == "-" else "out/factor.npy" if name == "out/" else f"{name}:factor"
    assert cli("qr", spec, "r.npy", "--only", "r", stdin=done.data).code == 0
    assert np.load("r.npy").shape == shape


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("svd missing.h5 out.h5", "missing.h5"),
        ("svd two.npz out.h5", "first"),
        ("eigh wide.npy out.h5", "square"),
        ("trsm in.npy three.npy out.h5", "broadcast"),
        ("trsm - - out.h5", "only one input"),
        ("trsm in.npy in.npy out.h5 --alpha two", "--alpha"),
        ("trsm in.npy in.npy out.h5 --alpha 1j", "complex"),
        ("svd in.npy", "OUTPUT"),
        ("svdd in.npy out.h5", "'svd'"),
        ("svd in.npy out.txt", ".h5"),
        ("svd in.npy out.npy", "--only (one of u, s, vh)"),
        ("svd in.npy -", "--only"),
        ("svd in.npy out.h5 --only w", "u, s, vh"),
        ("svd in.npy out.h5 --only ,", "u, s, vh"),
        ("svd in.npy out.h5 --keep 5", "--keep"),
        ("svd in.npy out.h5 --keep x", "--keep"),
        ("svd in.npy out.h5 --uplo lower", "--uplo"),
        ("eig in.npy out.h5 --keep 1", "--sort"),
        ("svd in.npy out.h5 --threads 0", "--threads"),
        ("svd in.npy out.h5 --device gpu", "--device"),
        ("svd in.npy out.h5 --dtype int8", "float32"),
        ("svd in.npy out.h5 --memory lots", "--memory"),
        ("svd in.npy out.h5 --memory 100", "420 bytes"),
        ("svd in.npy out.h5 --axes 0", "--axes"),
        ("svd in.npy out.h5 --axes 1,1", "--axes"),
        ("svd in.npy out.h5 --select 3", "START:STOP"),
        ("svd wide.npy out.h5 --select 0:1", "batch axis"),
        ("svd in.npy out.npz --compress gzip", "HDF5"),
        ("svd in.npy out/ --resume", "HDF5"),
        ("svd in.npy out.h5 --info info.txt", ".npy"),
        ("svd in.npy out.h5 --info wide.npy", "--force"),
        ("svd in.npy out.h5 --info in.npy --force", "input"),
        ("cholesky in.npy out.npy --info out.npy", "--info"),
        ("cholesky in.npy out/ --info out/codes.npy", "--info"),
        ("cholesky in.npy wide.npy --info info.npy", "--force"),
        ("cholesky in.npy in.npy --force", "input"),
        ("cholesky in.npy link.npy --force", "input"),
        ("cholesky in.npy ./ --force", "input"),
    ],
)
def test_bad_usage_is_one_message_and_exit_2(cli, tmp_path, line, words):
    np.save("wide.npy", np.ones((2, 3)))
    np.save("three.npy", np.ones((3, 4, 4)))
    np.savez("two.npz", first=np.eye(2), second=np.eye(3))
    os.link("in.npy", "link.npy")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = cli(*line.split())
    assert (done.code, done.stdout) == (2, "")
    assert re.fullmatch(r"lacli: error: .*\n(  .*\n)*", done.stderr)
    assert words in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_pipe_cannot_be_resumed(cli, tmp_path):
    done = cli("svd", "-", "out.h5", "--resume", stdin=(tmp_path / "in.npy").read_bytes())
    assert done.code == 2
    assert "pipe" in done.stderr


def test_the_device_comes_from_the_environment(cli, monkeypatch):
    monkeypatch.setenv("LACLI_DEVICE", "cuda:99")
    assert cli("svd", "in.npy", "out.h5").code == 3
    assert os.listdir() == ["in.npy"]
    assert cli("svd", "in.npy", "out.h5", "--device", "cpu").code == 0


def test_a_bug_does_not_exit_like_a_written_result(cli, monkeypatch):
    monkeypatch.setattr("lacli.pipeline.outcome.Outcome.add", None)
    assert cli("svd", "in.npy", "out.h5").code == 3
    assert os.listdir() == ["in.npy"]
