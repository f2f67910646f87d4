"""`verify` and `diff` on the results of `lacli eval`."""

import json
import subprocess
import sys
from itertools import product
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

from lacli.checks.formulas.references import REFERENCES
from lacli.operations import OPERATIONS

COUNT = 6
SQUARE, TALL, WIDE = (4, 4), (5, 3), (3, 5)
#: An argument is a general matrix or vector of that shape, or one of these 4×4 kinds.
POSITIVE, SHIFTED, BALANCED = "positive", "shifted", "balanced"
UPLO = [{}, {"uplo": "upper"}]
HERMITIAN = [{"assume": "hermitian"} | uplo for uplo in UPLO]
FLOORED = [*HERMITIAN, {"assume": "hermitian", "floor": 1.5}]
#: For each command, lists of options with the arguments that suit them.
CALLS = {
    "lu": [([{}], [shape]) for shape in (SQUARE, TALL, WIDE, (1, 1))],
    "qr": [([{}, {"full": True}, {"pivoting": True}], [shape]) for shape in (TALL, WIDE)],
    "cholesky": [(UPLO, [POSITIVE])],
    "svd": [([{}, {"full": True}, {"keep": 2}], [shape]) for shape in (TALL, WIDE)],
    "eigh": [
        ([*UPLO, {"descending": True, "keep": 2}], [SQUARE]),
        ([{"metric": True, "min_rcond": 1e-9} | uplo for uplo in UPLO], [SQUARE, POSITIVE]),
    ],
    "eig": [
        ([{"sort": sort} for sort in (None, "real", "imag", "abs")], [SQUARE]),
        ([{"sort": "abs", "descending": True, "keep": 2}], [SQUARE]),
    ],
    "schur": [
        ([{}, {"complex": True}, *({"sort": x} for x in ("lhp", "rhp", "iuc", "ouc"))], [SQUARE])
    ],
    "hessenberg": [([{}], [SQUARE]), ([{"low": 1, "high": 4}], [BALANCED])],
    "trsm": [
        (
            [
                {"side": side, "trans": trans} | uplo
                for side, trans, uplo in product(("left", "right"), "ntc", UPLO)
            ],
            [SHIFTED, SQUARE],
        ),
        ([{"unit_diagonal": True, "alpha": -2}, {"side": "right", "trans": "c"}], [SHIFTED, (4,)]),
    ],
    "tridiagonal": [(UPLO, [SQUARE])],
    "householder-product": [([{}, {"full": True}], [TALL, (k,)]) for k in (2, 3)],
    "cholesky-update": [([*UPLO, {"downdate": True}], [SHIFTED, (4,)])],
    "logdet": [([{}], [SQUARE])],
    "solve": [
        ([{"min_rcond": 1e-9}, {"assume": "positive"}], [POSITIVE, b]) for b in ((4,), (4, 2))
    ],
    "tridiagonal-solve": [([{}], [WIDE, b]) for b in ((5,), TALL)],
    "inv": [([{}], [SHIFTED])],
    "lstsq": [([{}, {"rtol": 0.5}], [TALL, (5,)]), ([{}], [WIDE, WIDE])],
    "pinv": [([{}, {"rtol": 0.5}], [shape]) for shape in (TALL, WIDE)],
    "polar": [([{}, {"side": "left"}], [TALL]), ([{}], [WIDE]), ([{"rotation": True}], [SQUARE])],
    "matmul": [
        ([{"trans_a": a, "trans_b": b} for a, b in ("nc", "tn", "ct")], [SQUARE, SQUARE]),
        ([{}], [TALL, (3,)]),
    ],
    "expm": [([{}, {"scale": -0.5j}, *HERMITIAN], [SQUARE])],
    "logm": [([{}], [SHIFTED]), (FLOORED, [POSITIVE])],
    "sqrtm": [([{}], [SHIFTED]), (FLOORED, [POSITIVE])],
    "powm": [
        ([{"power": p} for p in (0, 3, -2, 0.3, -1.5)], [SHIFTED]),
        ([{"power": p} | options for p in (2, -0.5) for options in FLOORED], [POSITIVE]),
    ],
    "sylvester": [([{}], [SHIFTED, (2, 2), (4, 2)])],
    "lyapunov": [([{}, {"discrete": True}], [SHIFTED, SQUARE])],
}


def stack(kind, dtype="float64", count=COUNT, seed=0):
    random = np.random.default_rng(seed)
    shape = {BALANCED: (5, 5), POSITIVE: SQUARE, SHIFTED: SQUARE}.get(kind, kind)
    a = random.standard_normal((count, *shape))
    if np.dtype(dtype).kind == "c":
        a = a + 1j * random.standard_normal(a.shape)
    if kind == POSITIVE:
        # The triangles differ, so it shows which was read.
        a = a @ a.conj().mT + np.eye(4) + np.triu(np.full(SQUARE, 0.1), 1)
    elif kind == SHIFTED:
        a = a + 8 * np.eye(4)
    elif kind == BALANCED:
        a[:, 1:, 0] = a[:, -1, :-1] = 0
    return a.astype(dtype)


def all_calls(name, dtype):
    """A formula that writes every array of each call, its inputs, and the names of those arrays."""
    lines, inputs, arrays = [], {}, set()
    for all_options, kinds in CALLS[name]:
        if dtype == "complex128" and "rotation" in all_options[0]:
            continue
        names = [f"a{len(inputs) + i}" for i in range(len(kinds))]
        given = [stack(kind, dtype, seed=len(inputs) + i) for i, kind in enumerate(kinds)]
        inputs |= dict(zip(names, given, strict=True))
        lines = [f"{x}: vector" for x in names if inputs[x].ndim == 2] + lines
        shapes = [x.shape[1:] for x in given]
        for options in all_options:
            words = [*names, *(f"{key}={x!r}" for key, x in options.items())]
            call = f"{name.replace('-', '_')}({', '.join(words)})"
            call = call.replace(f"{names[-1]}, metric=True", f"metric={names[-1]}")
            offered = OPERATIONS[name](**options).resolved(shapes).outputs(*shapes)
            lines += [f"{array}_{len(lines)} = {call}.{array}" for array in offered]
            arrays |= offered.keys()
    return "\n".join(lines), inputs, arrays


class Job:
    """A formula's result in a folder of its own."""

    def __init__(self, folder, cli, text, inputs, options, name):
        self.cli, self.path, self.inputs = cli, folder / name, []
        for key, x in inputs.items():
            if isinstance(x, np.ndarray):
                np.save(folder / f"{key}.npy", x)
                self.inputs.append(f"{key}={folder / key}.npy")
        numbers = [f"{key}={x}" for key, x in inputs.items() if not isinstance(x, np.ndarray)]
        done = cli("eval", text, *self.inputs, *numbers, self.path, "--allow-failures", *options)
        assert done.code == 0, done.stderr

    def __getitem__(self, name):
        with h5py.File(self.path) as file:
            return file[name][()]

    def plant(self, name, index, change):
        with h5py.File(self.path, "r+") as file:
            file[name][index] = change(file[name][index]) if callable(change) else change

    def verify(self, *options):
        done = self.cli("verify", *self.inputs[::-1], self.path, "--json", *options)
        assert done.code in (0, 1), done.stderr
        report = json.loads(done.stdout)
        assert report["passed"] == (done.code == 0)
        return report


@pytest.fixture
def job(tmp_path, cli):
    def run(text, *options, name="out.h5", **inputs):
        return Job(tmp_path, cli, text, inputs, options, name)

    return run


def failing(report):
    return {
        test
        for test, found in report["tests"].items()
        if found.get("failed") or found.get("different")
    }


def assert_refused(done, words):
    assert done.code == 2, done.stdout + done.stderr
    assert words in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_every_array_of_every_command_has_a_reference(job, name, dtype):
    assert name in REFERENCES
    text, inputs, arrays = all_calls(name, dtype)
    assert arrays == set(OPERATIONS[name].array_names)
    result = job(text, **inputs)
    report = result.verify("--strict")
    assert report["passed"], (failing(report), report["objections"])
    assert report["checked"] == COUNT
    if dtype != "float32":
        return

    with h5py.File(result.path) as file:
        written = file.keys() - {"info", "failed_statement"}
    for array in written:
        result.plant(array, 2, lambda x: x + 1 if x.dtype.kind == "i" else -2 * x - 1)
    report = result.verify()
    assert (failing(report), report["failed"]) == (written, 1)


WHOLE_LANGUAGE = """
b: vector; e: scalar
x = solve(eye(4) * e**2 + A @ A.H + eye(4), b)
y = block([[A[::-1, 1:3].T, ones((2, 1))], [tril(A), b[:, None]]]) * h
z = [sin(e), cos(e), tan(e / 9), exp(e), log2(abs(e)), arctan2(e, 2), arccos(e / 9), sign(e)]
p = kron(A[:2, :2], diag(b[:2])).imag + prod(A, axis=0).real - max(abs(A), axis=1)
q = norm(A) + norm(b, 3) + norm(A, "nuc") + trace(A) + det(A) + cond(A) + abs(b[0]) ** e
t = (A.real > 0) & ~(A.real > 1) | (e < 0)
u = where(t, conj(A), clip(A.real, -0.5, 0.5)) + cross(b[:3], A[0, 1:])[0] + angle(b)
n = A.shape[0]
"""


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_the_whole_language_passes(job, dtype):
    inputs = {"A": stack(SQUARE, dtype), "b": stack((4,), dtype, seed=1)}
    result = job(WHOLE_LANGUAGE, **inputs, e=stack((), "float32", seed=2), h=1e-3)
    assert result.verify("--strict")["passed"]


MIXED = """
_w = eigvalsh(A + M)
x = inv(A + 9 * eye(4)) @ M
big = _w > 0
rank = pinv(A).rank
once = expm(M / 9)
mean_ = batch_mean(x)
rows = batch_max(_w, axis=1)
nested = sqrt(batch_sum(batch_mean(_w, axis=0) ** 2))
"""


@pytest.fixture
def mixed(job):
    def run(*options, **more):
        a = stack(SQUARE).reshape(3, 2, 4, 4)
        return job(MIXED, *options, A=a, M=stack(SQUARE, seed=1)[0], **more)

    return run


@pytest.mark.parametrize(
    ("name", "index", "change"),
    [
        ("x", (1, 1, 2, 3), lambda x: x + 1e-6),
        ("x", (1, 1, 2, 3), np.nan),
        ("big", (2, 0, 1), np.logical_not),
        ("rank", (0, 1), 3),
        ("once", (0, 1), lambda x: x + 1e-6),
        ("once", ..., np.nan),
        ("mean_", (3, 3), lambda x: x + 1e-6),
        ("mean_", ..., np.nan),
        ("rows", (2, 0), lambda x: x + 1e-5),
        ("nested", 1, lambda x: x + 1e-5),
    ],
)
def test_a_planted_fault_is_found(mixed, name, index, change):
    result = mixed()
    assert result.verify("--strict")["passed"]
    result.plant(name, index, change)
    report = result.verify()
    assert not report["passed"]
    assert failing(report) == {name}
    assert report["failed_arrays"] == ([] if name in ("x", "big", "rank") else [name])


def test_rtol_sets_the_limit(mixed):
    result = mixed()
    result.plant("x", (0, 0), lambda x: x * (1 + 1e-10))
    assert result.verify()["passed"]
    assert result.verify("--rtol", "1e-11")["worst"][0]["index"] == [0, 0]
    assert not result.verify("--rtol", "1e-11")["passed"]


@pytest.mark.parametrize("name", ["x", "once", "nested"])
def test_a_lost_array_fails(mixed, name):
    result = mixed()
    with h5py.File(result.path, "r+") as file:
        file.move(name, "other")
    report = result.verify()
    assert (report["passed"], report["failed_arrays"]) == (False, [name])
    assert report["unrecognised"] == ["other"]


@pytest.fixture
def with_failures(job):
    a = stack(POSITIVE)
    a[1], a[2, 1, 0], a[3] = -a[1], np.nan, a[3] / 1e3
    return job("L = cholesky(A)\ny = sqrt(L[0, 0] - 0.5)\nok = y > 0\ns = batch_sum(y)", A=a)


def test_true_failures_pass_but_for_strict(with_failures):
    assert with_failures["info"].tolist() == [0, 1, -4, -101, 0, 0]
    report = with_failures.verify()
    assert (report["passed"], report["checked"], report["unchecked"]) == (True, 3, 3)
    assert not with_failures.verify("--strict")["passed"]


@pytest.mark.parametrize(
    ("item", "planted", "test"),
    [
        (0, {"info": 2, "failed_statement": 1, "L": np.nan, "y": np.nan, "ok": False}, "info"),
        (1, {"info": 0, "failed_statement": 0, "L": 1, "y": 1, "ok": True}, "info"),
        (2, {"info": 0, "failed_statement": 0, "L": 1, "y": 1, "ok": True}, "info"),
        (1, {"info": 2}, "info"),
        (2, {"info": -101}, "info"),
        (3, {"failed_statement": 1}, "info"),
        (3, {"failed_statement": 99}, "info"),
        (0, {"failed_statement": 1}, "info"),
        (3, {"L": 1}, "failures filled"),
    ],
)
def test_a_false_code_is_found(with_failures, item, planted, test):
    for name, value in planted.items():
        with_failures.plant(name, item, value)
    report = with_failures.verify()
    assert test in failing(report)
    assert (report["failed"], report["worst"][0]["index"]) == (1, [item])


def test_a_failure_on_reduced_values(job):
    result = job("L = cholesky(-batch_mean(A))", A=stack(POSITIVE))
    report = result.verify()
    assert (report["passed"], report["unchecked_arrays"]) == (True, ["L"])
    assert not result.verify("--strict")["passed"]
    result.plant("L", ..., 1)
    assert result.verify()["failed_arrays"] == ["L"]


def test_failed_places_stay_out_of_a_nested_reduction(job):
    a = stack(POSITIVE).reshape(3, 2, 4, 4) * np.array([1, -1, 1])[:, None, None, None]
    text = "_L = cholesky(batch_mean(A, axis=1)); m = batch_mean(_L); t = batch_mean(_L > 0)"
    result = job(text, A=a)
    report = result.verify()
    assert (report["passed"], report["unchecked_arrays"]) == (True, [])
    result.plant("m", ..., lambda x: x * 2 / 3)
    assert result.verify()["failed_arrays"] == ["m"]


def test_an_item_fails_with_its_term_of_a_reduction(job):
    result = job("s = batch_sum(log(A[0, 0]))", A=stack(SQUARE, count=20))
    report = result.verify()
    assert report["passed"]
    assert 0 < report["unchecked"] == np.count_nonzero(result["info"]) < 20


def test_a_failure_of_a_step_that_is_taken_once(job):
    result = job("L = cholesky(M); y = L @ A; m = batch_mean(y)", A=stack(SQUARE), M=-np.eye(4))
    report = result.verify()
    assert (report["passed"], report["checked"]) == (True, 0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "text",
    [
        "r = A @ solve(A, A.T) - A.T",
        "x = inv(A[:, :3] @ A[:3])",
        "L = cholesky(A[:, :2] @ A[:, :2].T)",
        "y = log(eigvalsh(A[:, :2] @ A[:, :2].T))",
        "y = 1 / (sum(A / sum(A)) - 1)",
        "t = sum(A / sum(A)) == 1",
        "y = where(det(A[:, :3] @ A[:3]) > 0, 1, 2)",
        "v = eigh(qr(A).q @ diag([1, 1, 2, 3]) @ qr(A).q.T).eigenvectors",
        "y = eigvals(A)[0] + schur(A).t[0, 1]",
        "y = 1 / (1 + exp(100 * A)) * norm(1e-25 * A) + exp(30 * A[0, 0])",
        "m = batch_sum(A @ inv(A) - eye(4)); s = batch_sum(A / 3) * 3 - batch_sum(A)",
        "n = batch_sum(eigvalsh(A[:, :2] @ A[:, :2].T) > 0)",
    ],
)
def test_what_rounding_decides_is_not_called_wrong(job, text, dtype):
    report = job(text, A=stack(SQUARE, dtype, 200)).verify()
    assert report["passed"], failing(report)


def test_a_fault_beyond_rounding_is_found_where_terms_cancel(job):
    result = job("r = A @ inv(A) - eye(4); s = batch_sum(r)", A=stack(SHIFTED))
    report = result.verify()
    assert report["passed"]
    assert "r, which rounding can change" in report["notes"][0]["note"]
    assert not result.verify("--strict")["passed"]
    result.plant("r", (4, 0, 0), 1e-11)
    result.plant("s", (0, 0), 1e-10)
    assert failing(result.verify()) == {"r", "s"}


def test_select_shards_and_layouts(mixed, job, cli):
    assert mixed("--select", "1:").verify("--strict")["matrices"] == 4
    assert mixed("--select", "1:").verify("--strict")["passed"]
    assert mixed("--select", "3:").verify()["matrices"] == 0
    assert mixed("--dtype", "float32", "--only", "nested").verify("--strict")["passed"]
    assert mixed("--column-major").verify("--strict")["passed"]
    shard = mixed("--shard", "1/2")
    assert shard.verify()["passed"] and not shard.verify("--strict")["passed"]
    assert "only after `lacli merge`" in cli("verify", *shard.inputs, shard.path).stderr
    options = ("--packed", "D=upper", "--axes", "B=0,1")
    result = job("y = D @ B", *options, name="y.npz", B=stack((2, COUNT), count=3), D=stack((6,)))
    assert result.verify("--strict")["passed"]


def test_many_blocks_and_a_pipe(job, cli, monkeypatch):
    monkeypatch.setattr("lacli.blocks.BLOCK_BYTES", 2000)
    a = stack(SHIFTED, count=60).reshape(4, 5, 3, 4, 4)
    result = job("m = batch_mean(A, axis=(0, 2)); r = batch_sum(A @ inv(A) - eye(4))", A=a)
    assert result.verify()["unchecked_arrays"] == ["r"]
    piped = (result.path.parent / "A.npy").read_bytes()
    assert cli("verify", "A=-", result.path, stdin=piped).code == 0


def test_the_report_and_junit(mixed, cli, tmp_path):
    result = mixed()
    result.plant("rows", (2, 0), 7)
    done = cli("verify", *result.inputs, result.path, "--junit", tmp_path / "report.xml")
    assert done.code == 1
    assert "[2]" in done.stdout
    failure = ElementTree.parse(tmp_path / "report.xml").find(".//failure")
    assert "failed: rows" in failure.get("message")


def test_calls_that_make_no_sense(job, cli, tmp_path):
    result = job("x = h * A + Bee", A=stack(SQUARE), Bee=stack(SQUARE, seed=1), h=1e-6)
    a, b = result.inputs
    np.save(tmp_path / "short.npy", stack(SQUARE, count=1))
    for arguments, words in [
        ([], "needs A and Bee too"),
        ([a], "needs Bee too"),
        ([a[2:], b], "is not NAME=INPUT"),
        ([a, a, b], "given twice"),
        ([a, b.replace("Bee=", "Be=")], "there is no input Be"),
        ([a, b, "h=2"], "computed with h=1e-06"),
        ([a, "Bee=2"], "was an array"),
        ([a, f"Bee={tmp_path / 'short.npy'}"], "does not fit"),
        ([a, b, "--threshold", "30"], "give --rtol"),
        ([a, b, "--rtol", "-1"], "at least 0"),
        ([a, b, "--command", "svd"], "leave --command out"),
        ([a, b, "--options", '{"keep": 1}'], "leave --options out"),
        ([a, b, "--map", "x=y"], "leave --map out"),
    ]:
        assert_refused(cli("verify", *arguments, result.path), words)
    assert cli("verify", "h=0.000001", b, a, result.path).code == 0
    assert cli("inv", a[2:], tmp_path / "inv.h5").code == 0
    assert_refused(cli("verify", a[2:], tmp_path / "inv.h5", "--rtol", "1"), "--threshold")
    assert_refused(cli("verify", a, a[2:], "--command", "eval"), "records no formula")


def test_a_formula_of_numbers_needs_no_input(job):
    assert job("x = expm(h * eye(2))", h=2).verify("--strict")["passed"]


def test_commands_are_checked_without_the_formula_code(cli, tmp_path):
    a, out = tmp_path / "a.npy", tmp_path / "out.h5"
    np.save(a, stack(SHIFTED))
    assert cli("inv", a, out).code == 0
    script = (
        "import sys; from lacli.cli.app import run; a, out = sys.argv[1:]\n"
        "assert run(['verify', a, out]) == run(['diff', out, out]) == 0\n"
        "assert not [name for name in sys.modules if '.formulas' in name]"
    )
    subprocess.run([sys.executable, "-P", "-c", script, a, out], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("name", "index", "change"),
    [
        ("x", (1, 1, 2, 3), lambda x: x + 1e-2),
        ("x", (1, 1), np.nan),
        ("big", (2, 0, 1), np.logical_not),
        ("rank", (0, 1), 3),
        ("once", (0, 1), 9),
        ("rows", (2, 0), np.nan),
        ("info", (0, 0), -4),
    ],
)
def test_diff_finds_a_difference(mixed, report, name, index, change):
    first, second = mixed(), mixed("--dtype", "float32", name="second.h5")
    assert report("diff", first.path, second.path, "--strict")["passed"]
    second.plant(name, index, change)
    found = report("diff", first.path, second.path)
    assert (found["code"], failing(found)) == (1, {name})


def test_diff_notes_other_texts_and_lone_arrays(job, report):
    first = job("x = A + A; y = A.T", A=stack(SQUARE))
    second = job("x = 2 * A", name="second.npz", A=stack(SQUARE))
    found = report("diff", first.path, second.path)
    assert found["passed"]
    notes = [note["note"] for note in found["notes"]]
    assert notes == ["the texts of the formulas differ", f"only {first.path} holds y"]
    assert not report("diff", second.path, first.path, "--strict")["passed"]


def test_diff_of_equal_failures(with_failures, report):
    found = report("diff", with_failures.path, with_failures.path)
    assert (found["passed"], found["checked"]) == (True, 3)
    assert not report("diff", with_failures.path, with_failures.path, "--strict")["passed"]


def test_diff_with_another_program_or_a_command(job, cli, report, tmp_path):
    a = stack(SHIFTED)
    own, theirs = job("inverse = inv(A)", A=a).path, tmp_path / "theirs.npz"
    np.savez(theirs, w=np.linalg.inv(a))
    np.save(tmp_path / "lone.npy", np.linalg.inv(a))
    assert cli("inv", tmp_path / "A.npy", tmp_path / "inv.h5").code == 0
    assert report("diff", theirs, own, "--map", "inverse=w", "--strict")["passed"]
    for other in ("lone.npy", "inv.h5"):
        assert report("diff", own, tmp_path / other, "--strict")["passed"]
    assert_refused(cli("diff", own, theirs), "no array has the same name")
    assert_refused(cli("diff", own, theirs, "--map", "inverse=v"), "names no array")
    assert_refused(cli("diff", own, theirs, "--command", "inv"), "--command has no use")
    assert_refused(cli("diff", own, own, "--map", "inverse=w"), "leave --map out")
    np.savez(theirs, inverse=a[1:])
    assert_refused(cli("diff", own, theirs), "has the shape")
