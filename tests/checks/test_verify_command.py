"""`lacli verify` and `lacli diff`, on results of lacli and of other programs."""

import json
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from scipy_results import VARIANTS, gaussian, problem, solve, variant_id

from lacli import blocks


@pytest.fixture(autouse=True)
def small_blocks_in_a_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4096)
    monkeypatch.chdir(tmp_path)


def random(*shape, dtype=float):
    return gaussian(np.random.default_rng(0), shape, dtype)


def saved(inputs):
    for position, stack in enumerate(inputs):
        np.save(f"in{position}.npy", stack)
    return [f"in{position}.npy" for position in range(len(inputs))]


def flags(options):
    for key, value in options.items():
        if value:
            yield "--" + key.replace("_", "-") + ("" if value is True else f"={value}")


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_lacli_and_scipy_both_verify_and_do_not_differ(cli, report, variant, dtype):
    name, options, _ = variant
    operation, inputs = problem(variant, dtype)
    theirs, files = solve(operation, inputs), saved(inputs)
    del theirs["info"]
    np.savez("theirs.npz", **theirs)
    cli(name, *files, "ours.h5", *flags(options), "--only", ",".join(theirs))
    ours = report("verify", *files, "ours.h5")
    assert (ours["code"], ours["matrices"], ours["failed"], ours["unchecked"]) == (0, 7, 0, 0)
    assert 0 < ours["worst_ratio"] < 30
    given = ("--command", name, "--options", json.dumps(options))
    assert report("verify", *files, "theirs.npz", *given)["code"] == 0
    assert report("diff", "theirs.npz", "ours.h5", "--command", name)["different"] == 0


@pytest.mark.parametrize("output", ["out.h5", "out.npz", "out/"])
@pytest.mark.parametrize(
    ("shape", "options", "count"),
    [
        ((9, 4, 3), "svd --column-major", 9),
        ((4, 3, 9), "qr --axes 0,1", 9),
        ((9, 6), "eigh --packed voigt", 9),
        ((9, 2, 4, 4), "eig --select -5:-1", 8),
        ((9, 4, 4), "qr --only info", 9),
        ((9, 4, 4), "lu --dtype float32", 9),
        ((9, 4, 4), "schur --dtype complex64", 9),
        ((4, 4), "hessenberg", 1),
        ((0, 4, 4), "svd", 0),
        ((2, 3, 0), "svd --full", 2),
        ((2, 0, 0), "eig", 2),
    ],
)
def test_options_come_from_the_result(cli, report, shape, options, count, output):
    with h5py.File("in.h5", "w") as file:
        file["a"] = random(*shape)
    command, *rest = options.split()
    assert cli(command, "in.h5", output, *rest).code == 0
    verified = report("verify", "in.h5", output)
    assert (verified["code"], verified["matrices"]) == (0, count)
    assert report("diff", output, output)["code"] == 0


def test_broadcast_inputs_and_a_pipe(cli, report, tmp_path):
    files = saved([np.tril(random(5, 1, 3, 3)) + 4 * np.eye(3), random(6, 3, 2)])
    cli("trsm", *files, "out.h5")
    with h5py.File("out.h5", "a") as file:
        file["x"][4, 2] *= 1 + 1e-9
    verified = report("verify", "-", files[1], "out.h5", stdin=(tmp_path / files[0]).read_bytes())
    assert (verified["matrices"], verified["failed"]) == (30, 1)
    assert verified["worst"][0]["index"] == [4, 2]


def test_a_right_hand_side_of_one_axis(cli, report):
    files = saved([np.tril(random(3, 3, 3)) + 4 * np.eye(3), random(3)])
    cli("trsm", *files, "out.h5")
    cli("trsm", *files, "x.npy")
    assert report("verify", *files, "out.h5")["code"] == 0
    assert report("verify", *files, "x.npy", "--command", "trsm")["code"] == 0
    assert report("diff", "out.h5", "x.npy", "--command", "trsm")["matrices"] == 3


def test_the_worst_matrices_are_named_everywhere(cli, report):
    files = saved([random(5, 20, 4, 4)])
    cli("svd", *files, "out.h5")
    with h5py.File("out.h5", "a") as file:
        file["s"][1, 7] *= 1 + 1e-9
        file["u"][4, 19, 0, 0] = np.nan
    verified = report("verify", *files, "out.h5", "--junit", "report.xml")
    assert (verified["code"], verified["failed"], verified["worst_ratio"] > 1e300) == (1, 2, True)
    named = [(worst["index"], worst["test"]) for worst in verified["worst"][:2]]
    assert named == [([4, 19], "finite"), ([1, 7], "residual")]
    assert "[1,7]: residual" in ElementTree.parse("report.xml").find(".//failure").text
    assert "[1,7]" in cli("verify", *files, "out.h5").stdout
    assert report("verify", *files, "out.h5", "--threshold", 1e12)["failed"] == 1


def test_what_was_not_checked_is_said(cli, report):
    a = random(6, 3, 3)
    a[2, 0, 0] = np.inf
    cli("svd", *saved([a]), "out.h5", "--only", "s")
    verified = report("verify", "in0.npy", "out.h5")
    assert (verified["code"], verified["unchecked"]) == (0, 1)
    assert sorted(note["matrices"] for note in verified["notes"]) == [1, 5]
    assert "not checked in 5 matrices: the residual" in cli("verify", "in0.npy", "out.h5").stdout


@pytest.mark.parametrize(("full", "keep"), [(True, None), (False, None), (False, 2)])
def test_sizes_and_precision_of_foreign_factors_show_in_their_arrays(report, full, keep):
    a = random(6, 5, 3)
    u, s, vh = np.linalg.svd(a.astype(np.float32), full_matrices=full)
    np.savez("theirs.npz", u=u[..., :keep], s=s[:, :keep], vh=vh[:, :keep])
    verified = report("verify", *saved([a]), "theirs.npz", "--command", "svd")
    assert (verified["code"], verified["dtype"]) == (0, "float32")
    assert verified["options"] == {"full": full, "keep": keep}


def test_a_fortran_program_and_a_lone_array(report):
    a = random(6, 5, 3)
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    files = {"in.h5": {"a": a.mT}, "all.h5": {"u": u.mT, "s": s, "vh": vh.mT}, "s.h5": {"s": s}}
    for path, arrays in files.items():
        with h5py.File(path, "w") as file:
            file.update(arrays)
    np.save("s.npy", s)
    given = ("--command", "svd", "--options", '{"column_major": true, "only": ["s"]}')
    for result in ("all.h5", "s.h5", "s.npy"):
        assert report("verify", "in.h5", result, *given)["code"] == 0


def test_diff_names_differences_and_takes_rtol(cli, report):
    a = random(30, 4, 4) * 1e-200
    cli("svd", *saved([a]), "first.h5")
    a[17] *= 1 + 1e-6
    cli("svd", *saved([a]), "second/")
    compared = report("diff", "first.h5", "second/")
    assert (compared["code"], compared["different"], compared["undetermined"]) == (1, 1, 0)
    assert compared["worst"][0]["index"] == [17]
    assert "[17]" in cli("diff", "first.h5", "second/").stdout
    assert report("diff", "first.h5", "second/", "--rtol", 1e-5)["code"] == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("verify svd.h5", "needs the input"),
        ("verify in0.npy in0.npy svd.h5", "lacli verify A RESULT"),
        ("verify in1.npy svd.h5", "does not fit"),
        ("verify in0.npy theirs.npz", "--command"),
        ("verify in0.npy theirs.npz --command lsd", "one of"),
        ("verify in0.npy theirs.npz --command qr", "none of the arrays"),
        ("verify in0.npy theirs.npz --command svd --options [1]", "JSON object"),
        ('verify in0.npy theirs.npz --command svd --options {"uplo":1}', "no option 'uplo'"),
        ('verify in0.npy theirs.npz --command svd --options {"axes":1}', "two whole numbers"),
        ("verify in0.npy in1.npy --command svd", "without a name"),
        ("verify in0.npy svd.h5 --command qr", "not of qr"),
        ("verify in0.npy svd.h5 --threshold nan", "--threshold"),
        ("diff svd.h5 qr.h5", "one command"),
        ("diff svd.h5 other.h5", "batch shape"),
        ("diff svd.h5 svd.h5 --rtol nan", "--rtol"),
        ("diff svd.h5 broken.npz --command svd", "do not make a result"),
        ("diff svd.h5 theirs.npz --command svd", "same --keep"),
    ],
)
def test_misuse_is_refused_in_words(cli, line, words):
    saved([random(3, 4, 4), random(2, 4, 4)])
    for call in ("svd in0.npy svd.h5", "qr in0.npy qr.h5", "svd in1.npy other.h5"):
        cli(*call.split())
    np.savez("theirs.npz", s=np.ones((3, 2)))
    np.savez("broken.npz", s=np.ones((3, 4)), u=np.ones((3, 4, 2)))
    done = cli(*line.split())
    assert (done.code, done.stdout) == (2, "")
    assert words in done.stderr


def test_a_flag_in_options_is_not_guessed_from_text(cli):
    np.save("a.npy", np.eye(2))
    np.savez("theirs.npz", eigenvalues=np.ones(2))
    for flag in ("descending", "column_major"):
        options = json.dumps({flag: "false"})
        done = cli("verify", "a.npy", "theirs.npz", "--command", "eigh", "--options", options)
        assert done.code == 2 and f"{flag} is true or false" in done.stderr


def test_factors_that_were_never_written_get_a_warning(cli):
    with h5py.File("theirs.h5", "w") as file:
        file.create_dataset("s", (4, 2), "f8")
    done = cli("diff", "theirs.h5", "theirs.h5", "--command", "svd")
    assert "theirs.h5:/s was never written" in done.stderr


def test_a_matrix_that_underflows_under_dtype_does_not_count_as_checked(cli):
    np.save("a.npy", np.multiply.outer([1, 1e-50, 0], [[2, 1], [1, 3]]))
    cli("eigh", "a.npy", "out.h5", "--dtype", "float32")
    assert json.loads(cli("verify", "a.npy", "out.h5", "--json").stdout)["unchecked"] == 1


def test_min_rcond_comes_from_the_result(cli):
    files = saved([np.array([np.eye(2), np.diag([1, 1e-9])])])
    assert cli("inv", *files, "out.h5", "--min-rcond", 1e-6).code == 1
    assert "below --min-rcond" in " ".join(cli("check", "out.h5").stdout.split())
    done = cli("verify", *files, "out.h5")
    assert done.code == 0 and "min_rcond=1e-06" in done.stdout
    with h5py.File("out.h5", "a") as file:
        file.attrs["options"] = "{}"
    assert cli("verify", *files, "out.h5").code == 1
