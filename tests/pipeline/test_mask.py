"""--mask: what stays has the bits of a run without it, and what is left out is no failure."""

import json
import os
from textwrap import dedent
from unittest import mock

import h5py
import numpy as np
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lacli.backends.cpu import CpuSolver
from lacli.pipeline import readers, run

BATCH = (6, 7)
RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, *BATCH, 3, 3))
MASK = RANDOM.random(BATCH) < 0.6
FORMULA = "x = solve(B @ B.T + eye(3), A); p = lu(A).pivots; t = trace(A) > 0; c = inv(C)"
RUNS = [
    ["eig", "a.npy"],
    ["lu", "a.npy"],
    ["qr", "a.npy", "--pivoting"],
    ["eigh", "packed.npy", "--packed", "lower"],
    ["svd", "a.npy", "--dtype", "float32"],
    ["solve", "a.npy[:, :1]", "b.npy"],
    ["solve", "a.npy[0, 0]", "b.npy"],
    ["matmul", "a.npy", "b.npy[0]"],
    ["eval", FORMULA, "A=a.npy", "B=b.npy[0]", "C=b.npy[0,0]"],
    ["eval", FORMULA, "A=a.npy[0]", "B=b.npy[:,:1]", "C=b.npy"],
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, values in {
        "a": A,
        "b": B,
        "packed": A.reshape(*BATCH, 9)[..., :6],
        "m": MASK,
    }.items():
        np.save(f"{name}.npy", values)


def inputs_of(words):
    return [word for word in words[1:] if ".npy" in word]


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    words=st.sampled_from(RUNS),
    shape=st.sampled_from([BATCH, BATCH, (7,), (6, 1), ()]),
    share=st.sampled_from([0.5, 0.1, 0.9, 0, 1]),
    memory=st.sampled_from(["12KiB", "1MiB"]),
    resident=st.sampled_from([0, 1 << 20]),
    rows=st.sampled_from([slice(0, 6), slice(2, 5)]),
)
def test_what_stays_keeps_its_bits(cli, words, shape, share, memory, resident, rows):
    np.save("mask.npy", mask := np.random.default_rng(1).random(shape) < share)
    stays, select = np.broadcast_to(mask, BATCH)[rows], f"--select={rows.start}:{rows.stop}"
    cli(*words, "all.npz", select)
    with mock.patch.object(readers, "_RESIDENT_BYTES", resident):
        done = cli(*words, "some.npz", select, "--mask", "mask.npy", "--memory", memory)
    assert done.code == 0, done.stderr
    assert (f"{(~stays).sum()} left out by --mask" in done.stderr) == (not stays.all())
    whole, some = np.load("all.npz"), np.load("some.npz")
    for name in whole.keys() - {"lacli.json"}:
        expected = whole[name]
        if expected.shape[:2] == stays.shape:
            blank = {"i": -1, "b": False, "c": complex(np.nan, np.nan)}.get(expected.dtype.kind)
            codes = {"info": -200, "failed_statement": 0}
            expected[~stays] = codes.get(name, np.nan if blank is None else blank)
        assert some[name].tobytes() == expected.tobytes(), name
    assert cli("check", "some.npz").code == 0
    checked = cli("verify", *inputs_of(words), "some.npz", "--json", "--strict")
    assert checked.code == (not stays.any()), checked.stdout
    assert json.loads(checked.stdout)["masked"] == (~stays).sum()
    assert cli("diff", "some.npz", "some.npz", "--strict").code == (not stays.any())
    assert cli("diff", "some.npz", "all.npz").code == (not stays.all())


def test_what_is_left_out_never_reaches_the_solver(cli):
    np.save("a.npy", np.where(MASK[..., None, None], A, np.nan))
    with mock.patch.object(CpuSolver, "solve", autospec=True, side_effect=CpuSolver.solve) as solve:
        assert cli("inv", "a.npy", "out.npz", "--mask", "m.npy").code == 0
    assert sum(len(call.args[1][0].items) for call in solve.call_args_list) == MASK.sum()


@pytest.mark.parametrize("words", [["inv", "a.npy"], ["eval", "x = inv(A)", "A=a.npy"]])
def test_failures_and_warnings_name_the_right_matrix(cli, words):
    a, (*_, doubtful, failing) = A.copy(), np.argwhere(MASK).tolist()
    a[*failing] = np.nan
    a[*doubtful] = [[1, 2, 3], [4, 5, 6], [7, 8, 9 + 2e-15]]
    np.save("a.npy", a)
    done = cli(*words, "out.h5", "--mask", "m.npy", "--memory", "8KiB")
    assert done.code == 1
    assert f"singular to working precision (at {doubtful})" in done.stderr
    assert "; 1 failed: 1 with info -4" in done.stderr
    assert f"at {failing})" in done.stderr
    report = json.loads(cli("check", "out.h5", "--json").stdout)
    assert (report["failed"], report["masked"]) == (1, (~MASK).sum())
    assert [x["first"] for x in report["results"][0]["failures"]] == [[failing]]


def test_reductions_shards_and_merge_leave_the_same_items_out(cli):
    words = ["eval", "m = batch_mean(A); n = batch_max(A, axis=0)", "A=a.npy", "--mask", "m.npy"]
    assert cli(*words, "out.npz").code == 0
    np.testing.assert_allclose(np.load("out.npz")["m"], A[MASK].mean(axis=0), rtol=1e-13)
    largest = np.where(MASK[..., None, None], A, -np.inf).max(axis=0)
    np.testing.assert_array_equal(np.load("out.npz")["n"], largest)
    assert cli("verify", "A=a.npy", "out.npz", "--strict").code == 0
    for k in range(3):
        cli(*words, f"{k}.h5", "--shard", f"{k}/3")
    merged = cli("merge", "?.h5", "merged.npz")
    assert merged.code == 0
    assert f"{(~MASK).sum()} left out" in merged.stderr
    assert cli("diff", "out.npz", "merged.npz", "--rtol", "0", "--strict").code == 0
    np.save("m.npy", ~MASK)
    cli(*words, "0.h5", "--shard", "0/3")
    assert "m.npy was changed" in cli("merge", "?.h5", "merged.npz").stderr


def test_a_reduced_place_that_is_wholly_left_out_is_no_failure(cli):
    np.save("m.npy", mask := (np.arange(6) > 0)[:, None] & (np.arange(6) != 3))
    text = """
        rows = inv(batch_mean(A, axis=1)); columns = batch_max(A, axis=0); n = batch_sum(1, axis=0)
        ratio = batch_sum(A, axis=1) / batch_sum(1, axis=1); again = batch_mean(rows)
    """
    words = ["eval", dedent(text), "A=a.npy[:,:6]", "--mask", "m.npy"]
    assert cli(*words, "out.npz").code == 0
    out = np.load("out.npz")
    inside = np.ma.masked_invalid(np.where(mask[..., None, None], A[:, :6], np.nan))
    means = inside.mean(axis=1).filled(np.nan)
    np.testing.assert_allclose(out["ratio"], means)
    np.testing.assert_allclose(out["rows"], np.linalg.inv(means))
    np.testing.assert_allclose(out["again"], np.linalg.inv(means[1:]).mean(axis=0))
    np.testing.assert_array_equal(out["columns"], inside.max(axis=0).filled(np.nan))
    np.testing.assert_array_equal(out["n"], mask.sum(axis=0))
    for k in range(2):
        cli(*words, f"{k}.h5", "--shard", f"{k}/2")
    assert cli("merge", "0.h5", "1.h5", "merged.h5").code == 0
    assert cli("diff", "out.npz", "merged.h5", "--strict", "--rtol", "0").code == 0
    assert cli("check", "merged.h5").code == 0
    assert cli("verify", "A=a.npy", "merged.h5", "--strict").code == 0
    with h5py.File("merged.h5", "a") as file:
        file["columns"][0] = np.nan
    assert cli("verify", "A=a.npy", "merged.h5").code == 1
    words[1] = "x = inv(0 * batch_mean(A, axis=1))"
    assert "5 reduced values failed" in cli(*words, "out.npz").stderr
    assert cli("verify", "A=a.npy", "out.npz").code == 0


def test_a_step_that_fails_once_is_reported_although_no_item_stays(cli):
    words = ["x = A + 1; c = inv(C)", "A=a.npy", "C=zero.npy", "out.npz", "--mask", "zero.npy[0,0]"]
    np.save("zero.npy", np.zeros((3, 3)))
    assert cli("eval", *words).code == 1


@pytest.mark.parametrize("words", [["inv", "a.npy[0,0]"], ["eval", "x = inv(A)", "A=a.npy[0,0]"]])
def test_a_single_matrix(cli, words):
    for value in 0, 1:
        np.save("m.npy", value)
        assert cli(*words, "out.npz", "--mask", "m.npy").code == 0
        assert np.load("out.npz")["info"] == (0 if value else -200)
        assert np.isnan(np.load("out.npz")["x" if words[2:] else "inverse"]).all() != value
        assert cli("verify", words[-1], "out.npz").code == 0


def test_a_run_resumes_only_with_the_same_mask(cli, monkeypatch):
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    words, write = ["inv", "a.npy", "out.h5", "--memory", "4KiB", "--resume"], run.Run._write

    def failing(self, start, *more):
        if start > 20:
            raise OSError("the disk is full")
        write(self, start, *more)

    with mock.patch.object(run.Run, "_write", failing):
        assert cli(*words, "--mask", "m.npy").code == 3
    assert "the mask differs" in cli(*words).stderr
    assert "the mask differs" in cli(*words, "--mask", "m.npy[::-1]").stderr
    done = cli(*words, "--mask", "m.npy")
    assert "resumed at" in done.stderr
    assert f"{(~MASK).sum()} left out" in done.stderr
    assert cli("verify", "a.npy", "out.h5", "--strict").code == 0


@pytest.mark.parametrize("words", [["inv", "a.npy"], ["eval", "inverse = inv(A)", "A=a.npy"]])
def test_verify_holds_the_codes_against_the_mask(cli, words):
    place = tuple(np.argwhere(MASK)[0])
    for mask in [], ["--mask", "m.npy"]:
        cli(*words, "out.h5", *mask)
        with h5py.File("out.h5", "a") as file:
            file["info"][place], file["inverse"][place] = -200, np.nan
        assert cli("verify", words[-1], "out.h5").code == 1
    os.rename("m.npy", "moved.npy")
    assert "is gone or has changed" in cli("verify", words[-1], "out.h5").stderr
    assert cli("verify", words[-1], "out.h5", "--mask", "moved.npy").code == 1


def test_another_program_is_judged_inside_the_mask(cli):
    np.savez("theirs.npz", inverse=np.where(MASK[..., None, None], np.linalg.inv(A), 0))
    gate = ["--command", "inv", "--strict"]
    assert cli("verify", "a.npy", "theirs.npz", *gate).code == 1
    assert cli("verify", "a.npy", "theirs.npz", *gate, "--mask", "m.npy").code == 0
    cli("inv", "a.npy", "out.h5", "--mask", "m.npy")
    assert cli("diff", "out.h5", "theirs.npz", *gate).code == 0


def left_out(cli, *words, **options):
    done = cli("inv", *words, "out.npz", **options)
    assert done.code == 0, done.stderr
    return np.load("out.npz")["info"] == -200


def test_masks_as_people_save_them(cli):
    scipy.io.savemat("in.mat", {"A": A.mT.T, "inside": MASK.T, "row": MASK[0] * 1.0})
    np.testing.assert_array_equal(left_out(cli, "in.mat:A", "--mask", "in.mat:inside"), ~MASK)
    np.testing.assert_array_equal(left_out(cli, "a.npy[0]", "--mask", "in.mat:row"), ~MASK[0])
    with open("m.npy", "rb") as file:
        piped = left_out(cli, "a.npy", "--mask", "-", stdin=file.read())
    np.testing.assert_array_equal(piped, ~MASK)
    np.save("sea.npy", np.where(MASK, 0.5, np.nan))
    np.testing.assert_array_equal(left_out(cli, "a.npy", "--mask", "sea.npy"), ~MASK)
    assert "holds NaN" in cli("inv", "a.npy", "out.npz", "--mask", "sea.npy").stderr


@pytest.mark.parametrize(
    ("mask", "output", "words"),
    [
        ("m.npy[:,0]", "out.h5", "add [...,None]"),
        ("m.npy[:3]", "out.h5", "does not broadcast to the batch axes (6, 7)"),
        ("a.npy", "out.h5", "does not broadcast"),
        ("", "out.h5", "is empty"),
        ("m.npy", "m.npy", "input"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(cli, mask, output, words):
    done = cli("inv", "a.npy", output, "--mask", mask, "--force")
    assert done.code == 2
    assert words in done.stderr
