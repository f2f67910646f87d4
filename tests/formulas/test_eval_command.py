"""`lacli eval` from file to file: outputs, layouts, shards, and what it says."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from formula_routes import along
from kernel_cases import general, positive
from simulated_gpu import simulated_gpu

import lacli
from lacli.backends import passes
from lacli.formats import open_result
from lacli.pipeline import readers, run
from lacli.pipeline.plan import Plan

#: It has arrays of every level and dtype, a failure, and a warning.
MIXED = """
e: scalar
v = inv(W)[:, :2]
L = cholesky(A + e * eye(3))[:2]
p = lu(A).permutation; small = norm(L) < 3
rows = batch_sum(L @ v, axis=0); columns = batch_max(L, axis=1)
z = sum(eigvals(batch_mean(L.T @ L) + W)) * h
"""
INPUTS = ["A=a.npy", "e=e.npy", "W=w.npy", "h=2j"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    a = positive((23, 1, 3, 3), "float64")
    a[4], a[20, 0, 0, 2] = -a[4], 7
    arrays = {"a": a, "e": np.linspace(0, 0.1, 5), "w": positive((3, 3), "float64", 1)}
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    Path("mixed.txt").write_text(MIXED)


@pytest.fixture(params=["default", "cuda"])
def device(request):
    with along(request.param):
        yield


def expected(rows=slice(None)):
    inputs = {"A": np.load("a.npy")[rows], "e": np.load("e.npy"), "W": np.load("w.npy"), "h": 2j}
    with pytest.warns(UserWarning, match="not Hermitian|reduced value"):
        return vars(lacli.evaluate(MIXED, inputs))


def assert_holds(output, arrays):
    with open_result(output) as result:
        found = {name: x.items((), 0, 1)[0, ...] for name, x in result.arrays.items()}
    assert found.keys() == arrays.keys()
    for name, array in arrays.items():
        assert (found[name].shape, found[name].dtype) == (array.shape, array.dtype), name
        np.testing.assert_array_equal(found[name], array, err_msg=name)


@pytest.mark.parametrize(
    "words",
    [
        "out.h5",
        "out.npz --memory 3KiB --threads 3",
        "out/ --memory 20KiB --threads 1",
        "out.h5 --compress gzip --column-major --memory 5KiB",
    ],
)
@pytest.mark.parametrize("resident", [0, 1 << 20])
def test_every_output_holds_the_bits_of_the_function(cli, device, monkeypatch, words, resident):
    monkeypatch.setattr(readers, "_RESIDENT_BYTES", resident)
    done = cli("eval", "@mixed.txt", *INPUTS, *words.split())
    assert done.code == 1, done.stderr
    assert (
        "5 failed, and stay out of the reductions: 5 with info 1 (statement 2, `L =" in done.stderr
    )
    assert "statement 2, `L = cholesky(A + e * eye(3))[:2]`: 5 matrices are not Herm" in done.stderr
    assert_holds(words.split()[0], expected())


def test_a_selection_is_the_batch_of_the_reductions(cli, device):
    assert cli("eval", "@mixed.txt", *INPUTS, "out.h5", "--select", "10:").code == 0
    assert_holds("out.h5", expected(slice(10, None)))


@pytest.mark.parametrize(
    ("count", "suffix", "options"), [(3, ".h5", ["--virtual"]), (4, ".npz", []), (25, "/", [])]
)
def test_shards_merge_to_the_bits_and_the_warnings_of_one_run(cli, device, count, suffix, options):
    single = cli("eval", "@mixed.txt", *INPUTS, "single.h5")
    shards = [f"part-{k}{suffix}" for k in range(count)]
    for k, shard in enumerate(shards):
        assert cli("eval", "@mixed.txt", *INPUTS, shard, "--shard", f"{k}/{count}").code < 2
    for name in "a.npy", "e.npy", "w.npy":
        Path(name).rename(f"{name}.away")
    done = cli("merge", *shards[::-1], "out.h5", *options)
    for name in "a.npy", "e.npy", "w.npy":
        Path(f"{name}.away").rename(name)
    assert done.code == 1
    assert done.stderr.splitlines()[0] == single.stderr.splitlines()[0]
    assert done.stderr.partition("out.h5")[2] == single.stderr.partition("single.h5")[2]
    assert_holds("out.h5", expected())


def test_shards_of_another_formula_or_number_are_refused(cli):
    for k, h in enumerate(["h=1", "h=2"]):
        cli("eval", "x = h * A", "A=a.npy", h, f"{k}.h5", "--shard", f"{k}/2")
    done = cli("merge", "0.h5", "1.h5", "out.h5")
    assert done.code == 2 and "not parts of one run" in done.stderr


def test_check_quotes_the_statement(cli):
    cli("eval", "t = trace(A)\nL = cholesky(A); x = inv(batch_sum(0 * L))", "A=a.npy", "out.h5")
    [report] = json.loads(cli("check", "out.h5", "--json").stdout)["results"]
    meaning = "statement 2, `L = cholesky(A)`: cholesky: leading minor 1 is not positive definite"
    assert report["failures"] == [
        {"info": 1, "count": 1, "meaning": meaning, "first": [[4, 0]], "statement": 2}
    ]
    assert [(x["statement"], x["info"]) for x in report["reduced_failures"]] == [(3, 1)]
    done = cli("check", "out.h5", "--max-failures", "9")
    assert done.code == 1 and "1 reduced value: statement 3" in done.stdout


def test_a_failure_among_reduced_values_alone_is_exit_code_1(cli):
    done = cli("eval", "x = log(-batch_max(A[0, 0]))", "A=a.npy", "x.npy")
    assert done.code == 1 and "1 reduced value failed with info -101" in done.stderr
    assert np.isnan(np.load("x.npy"))


def test_a_pipe_and_a_result_as_the_next_input(cli):
    first = cli("eval", "m = batch_mean(A)", "A=-", "-", stdin=Path("a.npy").read_bytes())
    assert cli("eval", "d = A - m", "A=a.npy", "m=-", "d.h5", stdin=first.data).code == 0
    assert cli("eval", "s = batch_sum(d)", "d=d.h5", "s.npy").code == 0
    np.testing.assert_allclose(np.load("s.npy"), 0, atol=1e-12)


def test_the_result_records_the_formula(cli):
    cli("eval", "x = h * W", "W=w.npy", "h=1e-6", "out.h5", "--dtype", "float32")
    with h5py.File("out.h5") as file:
        options = json.loads(file.attrs["options"])
        assert (file.attrs["command"], file["x"].dtype) == ("eval", np.float32)
    assert (options["formula"], options["numbers"]) == ("x = h * W", {"h": "1e-06"})


def test_a_formula_without_arrays(cli, device):
    assert cli("eval", "x = inv([[2, 0], [0, h]])", "h=4", "x.npy").code == 0
    assert np.load("x.npy").tolist() == [[0.5, 0], [0, 0.25]]


def test_narrowing_and_a_complex_dtype(cli, device):
    np.save("far.npy", np.array([1.0, 1e300, np.inf, -4]))
    words = ["e: scalar; r = sqrt(e)", "e=far.npy", "r.npy", "--info", "info.npy", "--dtype"]
    cli("eval", *words, "float32")
    assert np.load("info.npy").tolist() == [0, -101, -4, -101]
    cli("eval", *words, "complex128")
    assert np.load("r.npy")[3] == 2j


def test_each_input_has_its_own_layout(cli):
    k, d, b = (
        general((6, 3, 3), "float64"),
        positive((6, 3, 3), "float64"),
        general((6, 3), "float64"),
    )
    np.savez("in.npz", K=np.moveaxis(k, 0, -1), D=d[:, *np.triu_indices(3)], b=b.T)
    layouts = ["--packed", "D=upper", "--axes", "K=0,1", "--axes", "b=0"]
    inputs = ["b=in.npz:b", "D=in.npz:D", "K=in.npz:K"]
    assert cli("eval", "b: vector; x = K @ D @ b", *inputs, "x.npy", *layouts).code == 0
    np.testing.assert_allclose(np.load("x.npy"), (k @ d @ b[..., None])[..., 0])
    layouts = ["--packed", "upper", "--axes", "B=0,1"]
    assert cli("solve", "in.npz:D", "in.npz:K", "x.h5", *layouts).code == 0
    assert cli("verify", "in.npz:D", "in.npz:K", "x.h5", "--strict").code == 0
    layouts = ["--packed", "metric=upper", "--packed", "INPUT=upper"]
    assert cli("eigh", "in.npz:D", "w.h5", "--metric", "in.npz:D", *layouts).code == 0
    with h5py.File("w.h5") as file:
        np.testing.assert_allclose(file["eigenvalues"], 1)


def test_explain_shows_the_stages_and_writes_nothing(cli):
    done = cli("eval", "@mixed.txt", *INPUTS, "out.h5", "--explain")
    assert done.code == 0 and not Path("out.h5").exists()
    assert done.stdout == cli("eval", "@mixed.txt", *INPUTS, "--explain").stdout
    sections = {text.split(",  on")[0].split(", on")[0]: text for text in done.stdout.split("\n\n")}
    assert "inv(W)" in sections["once"] and "lu(A)" in sections["for each of (23, 1)"]
    assert "cholesky(" in sections["for each of (23, 5)"]
    assert "writes rows: (5, 2, 2) float64" in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["x = A", "A=a.npy"], "OUTPUT is missing"),
        (["x = A", "A=typo.npy"], "OUTPUT is missing"),
        (["x = h * A", "A=a.npy", "h=1/3", "out.h5"], "arithmetic belongs in the formula"),
        (["x = A"], "OUTPUT is missing"),
        (["x = A", "a.npy", "out.h5"], "a.npy is not NAME=INPUT"),
        (["x = A", "A=a.npy", "A=w.npy", "out.h5"], "given twice"),
        (["x = A", "A=a.npy", "B=w.npy", "out.h5"], "does not use the input B"),
        (["x = A", "A=missing.npy", "out.h5"], "no such file"),
        (["x = A; y = A", "A=a.npy", "out.npy"], "--only (one of x, y)"),
        (["x = A", "A=a.npy", "out.h5", "--only", "y"], "--only takes x"),
        (["x = A", "A=a.npy", "out.h5", "--axes", "B=0,1"], "the names are A"),
        (["x = A", "A=a.npy", "out.h5", "--packed", "A=up"], "--packed is one of"),
        (["x = A", "A=a.npy", "out.npy", "--shard", "0/2", "--only", "z"], "assigns no z"),
        (["x = batch_sum(A)", "A=a.npy", "out.npy", "--shard", "0/2"], "cannot hold a shard"),
        (["@missing.txt", "A=a.npy", "out.h5"], "cannot read the formula"),
        (["@a.npy", "A=a.npy", "out.h5"], "not text in UTF-8"),
        (["mixed.txt", "A=a.npy", "out.h5"], "give @mixed.txt"),
        (["x = A + ones((40000, 40000, 1))[0] @ ones((1, 3))", "A=a.npy", "out.h5"], "do not fit"),
    ],
)
def test_bad_usage(cli, words, message):
    done = cli("eval", *words)
    assert (done.code, "Traceback" in done.stderr) == (2, False), done.stderr
    assert message in done.stderr
    assert not [*Path().glob("out*")]


def test_a_broadcast_step_after_a_block_that_had_all_of_its_items(cli, device, monkeypatch):
    monkeypatch.setattr(readers, "_RESIDENT_BYTES", 0)
    monkeypatch.setattr(run, "plan_blocks", lambda *_: Plan(size=16, slots=2, alignment=1))
    assert cli("eval", "e: scalar; x = exp(e) * A", "A=a.npy", "e=e.npy", "x.npy").code == 0
    np.testing.assert_allclose(
        np.load("x.npy"), np.exp(np.load("e.npy"))[:, None, None] * np.load("a.npy")
    )


@pytest.mark.parametrize("held", [0, 1 << 20])
@pytest.mark.parametrize("resident", [0, 1 << 20])
def test_broadcast_steps_in_small_blocks(cli, device, monkeypatch, held, resident):
    """Held or not, they give the same bits; held, each of their items is computed once."""
    monkeypatch.setattr(readers, "_RESIDENT_BYTES", resident)
    monkeypatch.setattr(passes, "_SMALL_BYTES", held)
    monkeypatch.setattr(passes, "_MOST_BYTES", held)
    monkeypatch.setattr(run, "plan_blocks", lambda *_: Plan(size=16, slots=2, alignment=1))
    np.save("t.npy", np.arange(1.0, 5).reshape(4, 1, 1))
    text = "e: scalar; t: scalar; x = t * trace(cholesky(A + exp(e)))"
    counts, compute = [], passes.EarlierStage._compute

    def counted(stage, sources, places):
        counts.append(len(places))
        return compute(stage, sources, places)

    monkeypatch.setattr(passes.EarlierStage, "_compute", counted)
    assert cli("eval", text, "A=a.npy", "e=e.npy", "t=t.npy", "x.h5", "--select", "1:").code == 1
    assert (sum(counts) == 5 + 23 * 5) == bool(held)
    with pytest.warns(UserWarning, match="not Hermitian"):
        whole = lacli.evaluate(text, {x: np.load(f"{x.lower()}.npy") for x in "Aet"})
    assert_holds("x.h5", {name: array[1:] for name, array in vars(whole).items()})


@pytest.mark.parametrize("order", [3, 20])
@pytest.mark.parametrize("text", ["solve(W + W.T, C)", "lstsq(W + W.T, C).x"])
def test_the_factors_of_a_broadcast_step_that_is_filled_block_by_block(
    cli, device, monkeypatch, text, order
):
    monkeypatch.setattr(run, "plan_blocks", lambda *_: Plan(size=16, slots=2, alignment=1))
    w, c = positive((5, 1, order, order), "float64"), general((20, order, 2), "float64")
    np.save("w.npy", w), np.save("c.npy", c)
    assert cli("eval", f"x = {text}", "W=w.npy", "C=c.npy", "x.npy").code == 0
    np.testing.assert_allclose((w + w.mT) @ np.load("x.npy") - c, 0, atol=1e-11)


def test_column_major_shards_keep_what_is_used_on_reduced_values(cli):
    np.save("w.npy", w := general((2, 3), "float64"))
    for k in range(2):
        words = ["t = W @ batch_mean(A)", "A=a.npy", "W=w.npy", f"{k}.h5", "--shard", f"{k}/2"]
        cli("eval", *words, "--column-major")
    assert cli("merge", "0.h5", "1.h5", "t.npy").code == 0
    np.testing.assert_allclose(np.load("t.npy"), w @ np.load("a.npy").mean((0, 1)))
    for done in (
        cli("verify", "A=a.npy", "W=w.npy", "0.h5", "--strict"),
        cli("diff", "0.h5", "0.h5", "--strict"),
    ):
        assert done.code == 1 and "only after `lacli merge`" in done.stdout


def test_a_name_beyond_ascii_in_an_archive(cli):
    assert cli("eval", "λ = eigvalsh(Σ)", "Σ=w.npy", "out.npz").code == 0
    with np.load("out.npz") as archive:
        assert archive["λ"].shape == (3,)


def test_only_the_failed_statements(cli):
    cli("eval", "y = A; x = cholesky(A)", "A=a.npy", "s.npy", "--only", "failed_statement")
    assert np.load("s.npy")[4, 0] == 2


def test_a_step_that_fails_once_although_there_are_no_items(cli, device):
    done = cli("eval", "x = inv(0 * W); y = A", "A=a.npy", "W=w.npy", "o.h5", "--select", "0:0")
    assert done.code == 1 and "statement 1" in done.stderr
    assert cli("check", "o.h5").code == 1


def test_a_reduction_of_no_items_is_reported_once(cli):
    text = (
        'm = batch_mean(cholesky(A, uplo="lower"), axis=1); a = batch_max(m); b = batch_min(m + 1)'
    )
    done = cli("eval", text, "A=a.npy", "o.h5")
    assert done.stderr.count("reduced value") == 1 and "no item is left" in done.stderr


@pytest.mark.parametrize("options", ["--packed upper --axes D=0", "--packed D=upper --axes 0"])
def test_one_axis_for_a_packed_input(cli, options):
    np.save("d.npy", np.load("a.npy")[:4, 0][:, *np.triu_indices(3)].T)
    assert cli("eval", "x = D", "D=d.npy", "x.npy", *options.split()).code == 0
    np.testing.assert_allclose(np.load("x.npy"), np.load("a.npy")[:4, 0])


def test_vectors_of_a_result_that_are_read_as_matrices_are_warned_of(cli):
    cli("eval", "w = svdvals(A)", "A=a.npy", "w.h5")
    assert "`w: vector`" in cli("eval", "m = max(w)", "w=w.h5", "m.h5").stderr
    assert "warning" not in cli("eval", "w: vector; m = max(w)", "w=w.h5", "m.h5").stderr


@pytest.mark.parametrize("resident", [0, 1 << 20])
def test_blocks_and_a_mask_on_a_simulated_gpu(cli, monkeypatch, resident):
    monkeypatch.setattr(readers, "_RESIDENT_BYTES", resident)
    monkeypatch.setattr(run, "plan_blocks", lambda *_: Plan(size=16, slots=2, alignment=1))
    w, c = positive((5, 1, 3, 3), "float64"), general((20, 3, 2), "float64")
    mask = general((5, 20), "float64") > 0
    np.save("w.npy", w), np.save("c.npy", c), np.save("mask.npy", mask)
    with simulated_gpu(stepwise=True):
        words = "x = solve(W + W.T, W @ C)", "W=w.npy", "C=c.npy", "x.npy", "--mask", "mask.npy"
        assert cli("eval", *words).code == 0
    x = np.where(mask[..., None, None], np.linalg.solve(w + w.mT, w @ c), np.nan)
    np.testing.assert_allclose(np.load("x.npy"), x)
