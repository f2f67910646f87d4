"""`--strict` and `--map` of `verify` and `diff`."""

from xml.etree import ElementTree

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.linalg

A = np.random.default_rng(0).standard_normal((5, 4, 4))
U, S, VH = np.linalg.svd(A)
VERIFY = ("verify", "a.npy", "theirs.npz", "--command", "svd")
DIFF = ("diff", "ours.h5", "theirs.npz", "--command", "svd")
both_tools = pytest.mark.parametrize("line", [VERIFY, DIFF], ids=["verify", "diff"])


@pytest.fixture(autouse=True)
def our_svd(cli, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", A)
    cli("svd", "a.npy", "ours.h5")


def codes(cli, *line):
    """Without --strict, and with it."""
    return cli(*line).code, cli(*line, "--strict").code


@both_tools
def test_a_whole_result_passes_without_info(cli, line):
    np.savez("theirs.npz", u=U, s=S, vh=VH)
    assert codes(cli, *line) == (0, 0)
    assert "verify --strict" in cli("check", "theirs.npz").stderr


@both_tools
def test_a_misspelt_array_is_named_and_fails_until_it_is_mapped(cli, report, line):
    np.savez("theirs.npz", u=U, s=S, vt=VH)
    assert codes(cli, *line) == (0, 1)
    assert cli(*line).stdout.endswith("not looked at: vt\n")
    assert report(*line, "--strict")["unrecognised"] == ["vt"]
    assert codes(cli, *line, "--map", "vh=vt") == (0, 0)
    np.savez("theirs.npz", u=U, s=S, vt=-VH)
    assert codes(cli, *line, "--map", "vh=vt") == (1, 1)


@both_tools
def test_names_may_be_swapped_and_info_has_one_too(cli, line):
    names = ("--map", "u=vh", "--map", "vh=u", "--map", "info=status")
    np.savez("theirs.npz", u=VH, s=S, vh=U, status=np.zeros(5, np.uint8))
    assert codes(cli, *line, *names) == (0, 0)
    np.savez("theirs.npz", u=VH, s=S, vh=U, status=[0, 0, -4, 0, 0])
    assert codes(cli, *line, *names) == (1, 1)


def test_groups_column_major_and_the_input_in_the_same_file(cli):
    with h5py.File("run.h5", "w") as file:
        file.update({"a": A.mT, "out/left": U.mT, "out/sigma": S, "out/right": VH.mT})
        file.update({"out/code": np.zeros(5, int), "note": "no array"})
    names = ("u=/out/left", "s=out/sigma", "vh=out/right", "info=out/code")
    given = ("--command", "svd", "--options", '{"column_major": true}')
    done = cli("verify", "run.h5:a", "run.h5", *given, *(f"--map={n}" for n in names), "--strict")
    assert (done.code, done.stderr) == (0, "")


def test_each_of_two_programs_has_its_own_names(cli):
    np.savez("one.npz", sigma=S)
    np.savez("other.npz", values=S)
    names = ("--map", "s=sigma", "--map", "s=values")
    assert codes(cli, "diff", "one.npz", "other.npz", "--command", "svd", *names) == (0, 0)


@both_tools
@pytest.mark.parametrize(
    ("names", "words"),
    [("vh", "NAME=THEIRS"), ("vh=", "NAME=THEIRS"), ("vt=vh", "name comes first"),
     ("vh=[b]v", "holds s, vt, w"), ("vh=vt vh=w", "vh twice"), ("vh=vt u=vt", "vt twice"),
     ("vh=text", "not numeric")],
)  # fmt: skip
def test_slips_in_map_are_refused(cli, line, names, words):
    np.savez("theirs.npz", s=S, vt=VH, w=VH, text=["a"])
    done = cli(*line, *(f"--map={name}" for name in names.split()))
    assert (done.code, done.stdout) == (2, "")
    assert words in done.stderr


@pytest.mark.parametrize(
    ("stack", "command"),
    [(A * np.nan, "svd"), (A[:0], "svd"), (A, "svd --only info")],
    ids=["all failed", "no matrices", "only info"],
)
@pytest.mark.parametrize("line", ["verify a.npy out.h5", "diff out.h5 out.h5"])
def test_a_run_that_checked_nothing_says_so(cli, report, stack, command, line):
    np.save("a.npy", stack)
    cli(*command.split(), "a.npy", "out.h5")
    assert codes(cli, *line.split()) == (0, 1)
    text = cli(*line.split()).stdout
    assert "nothing was checked" in text and "passed" not in text
    strict = report(*line.split(), "--strict")
    assert (strict["passed"], strict["checked"]) == (False, 0) and strict["objections"]


@pytest.mark.parametrize(
    ("command", "strict"),
    [("svd --only s", 0), ("eig --only eigenvalues", 0), ("qr --only r", 0), ("lu --only rcond", 0),
     ("lu --only l", 1), ("lu --only pivots", 1), ("qr --only tau", 1), ("qr --only q,r,tau", 1),
     ("tridiagonal --only d", 1), ("schur --sort lhp --only z,sdim", 1)],
)  # fmt: skip
def test_part_of_a_result_passes_if_its_numbers_are_tested(cli, command, strict):
    cli(*command.split(), "a.npy", "out.h5")
    assert codes(cli, "verify", "a.npy", "out.h5") == (0, strict)


@pytest.mark.parametrize("command", ["inv", "lu", "logdet"])
def test_a_true_failure_fails_the_gate_and_is_located(cli, command):
    np.save("a.npy", A * (np.arange(5) != 3)[:, None, None])
    cli(command, "a.npy", "out.h5")
    assert (
        codes(cli, "verify", "a.npy", "out.h5") == codes(cli, "diff", "out.h5", "out.h5") == (0, 1)
    )
    cli("verify", "a.npy", "out.h5", "--strict", "--junit", "report.xml")
    assert "at [3]: info is not 0" in ElementTree.parse("report.xml").findtext(".//failure")


def test_an_array_that_is_lost_or_holds_no_numbers(cli):
    np.savez("theirs.npz", s=S, u=["a"])
    assert codes(cli, *VERIFY) == (0, 1)
    with h5py.File("ours.h5", "a") as file:
        del file["u"]
    assert codes(cli, "verify", "a.npy", "ours.h5") == (0, 1)


def test_diff_wants_each_array_compared_in_some_form(cli):
    np.savez("theirs.npz", s=S)
    assert codes(cli, *DIFF) == (0, 1)
    cli("schur", "a.npy", "schur.h5")
    t, z = zip(*map(scipy.linalg.schur, A), strict=True)
    np.savez("theirs.npz", t=t, z=z)
    assert codes(cli, "diff", "schur.h5", "theirs.npz", "--command", "schur") == (0, 0)


def test_a_length_at_which_any_ratio_passes_is_not_a_check(cli, report):
    np.save("a.npy", np.ones((300_000, 1), np.float32))
    np.savez("theirs.npz", s=np.float32([1]))
    assert report(*VERIFY)["unchecked"] == 1
    assert codes(cli, *VERIFY) == (0, 1)


@both_tools
@pytest.mark.parametrize("slip", ["s=sgima", "s=sigma,u=left"])
def test_a_slip_in_the_only_map_is_named(cli, line, slip):
    np.savez("theirs.npz", sigma=S, left=U)
    done = cli(*line, "--map", slip)
    assert done.code == 2
    assert f"--map {slip} names no array" in done.stderr and "holds sigma, left" in done.stderr


@pytest.mark.parametrize("version", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_the_integers_of_a_netcdf_result_stay_integers(cli, version):
    lu, pivots = zip(*map(scipy.linalg.lu_factor, A), strict=True)
    with netCDF4.Dataset("theirs.nc", "w", format=version) as file:
        file.createDimension("k", 5)
        file.createDimension("n", 4)
        file.createVariable("lu", "f8", tuple("knn"))[...] = lu
        file.createVariable("piv", "i4", tuple("kn"))[...] = pivots
        file.createVariable("info", "i2", ("k",))[...] = 0
    cli("lu", "a.npy", "lu.h5")
    given = ("theirs.nc", "--command", "lu", "--map", "pivots=piv")
    assert codes(cli, "verify", "a.npy", *given) == codes(cli, "diff", "lu.h5", *given) == (0, 0)
    assert cli("check", "theirs.nc").code == 0
    with netCDF4.Dataset("theirs.nc", "a") as file:
        file["info"][2] = np.ma.masked
    assert codes(cli, "verify", "a.npy", *given) == (1, 1)
    assert cli("check", "theirs.nc").code == 1
