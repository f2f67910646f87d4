"""`lacli check`."""

import json
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest


@pytest.fixture
def stack(tmp_path):
    """A batch of 3×4, with three failures for cholesky."""
    a = np.tile(np.eye(3), (3, 4, 1, 1))
    a[0, 1, 2, 2] = a[2, 3, 2, 2] = -1
    a[1, 0, 0, 0] = np.nan
    np.save(tmp_path / "a.npy", a)
    return tmp_path / "a.npy"


@pytest.fixture
def result(cli, stack):
    assert cli("cholesky", stack, stack.with_name("out.h5")).code == 1
    return stack.with_name("out.h5")


@pytest.mark.parametrize("name", ["out.h5", "out.npz", "out/"])
def test_codes_are_counted_explained_and_located(cli, stack, name):
    path = f"{stack.parent}/{name}"
    cli("cholesky", stack, path)
    done = cli("check", path, "--json")
    report = json.loads(done.stdout)
    assert (done.code, report["matrices"], report["failed"]) == (1, 12, 3)
    assert report["codes"] == {"0": 9, "-4": 1, "3": 2}
    assert report["results"][0]["failures"][1] == {
        "info": 3,
        "count": 2,
        "meaning": "leading minor 3 is not positive definite",
        "first": [[0, 1], [2, 3]],
    }


def test_the_table(cli, result):
    text = cli("check", result).stdout
    assert "leading minor 3 is not positive definite" in text
    assert "[0,1] [2,3]" in text
    assert "FAILED: 3 of 12 matrices failed" in text


def test_a_single_matrix_that_failed(cli, tmp_path):
    np.save(tmp_path / "a.npy", -np.eye(3))
    cli("cholesky", tmp_path / "a.npy", tmp_path / "out.h5")
    done = cli("check", tmp_path / "out.h5", "--json")
    assert (done.code, json.loads(done.stdout)["codes"]) == (1, {"1": 1})


def test_max_failures_counts_over_all_results(cli, stack, result):
    codes = stack.with_name("info.npy")
    cli("cholesky", stack, stack.with_name("l.npy"), "--info", codes)
    assert cli("check", result, "--max-failures", 3).code == 0
    assert cli("check", result, codes, "--max-failures", 5).code == 1
    done = cli("check", result, codes, "--max-failures", 6, "--json")
    assert (done.code, json.loads(done.stdout)["codes"]["3"]) == (0, 4)


def test_indices_are_those_of_the_whole_batch_across_blocks(cli, tmp_path):
    info = np.zeros((1000, 1000), np.int32)
    info[999, 998] = info[2, 5] = 7
    np.save(tmp_path / "info.npy", info)
    report = json.loads(cli("check", tmp_path / "info.npy", "--json").stdout)
    assert report["results"][0]["failures"][0]["first"] == [[2, 5], [999, 998]]


def test_no_info_or_an_unfinished_result_never_passes(cli, stack, result):
    done = cli("check", stack)
    assert (done.code, "no info" in done.stderr) == (2, True)
    with h5py.File(result, "a") as file:
        file.attrs["lacli_unfinished"] = 1
    done = cli("check", result, "--max-failures", 99)
    assert (done.code, "unfinished" in done.stderr) == (2, True)


def test_junit_and_table_keep_odd_names_as_text(cli, result):
    odd = result.rename(result.with_name('[bold]<a & "b">\x01.h5'))
    report = result.with_name("report.xml")
    for allowed, failures in [(0, "1"), (3, "0")]:
        done = cli("check", odd, "--junit", report, "--max-failures", allowed)
        suite = ElementTree.parse(report).find("testsuite")
        assert suite.get("failures") == failures
        assert suite.find("testcase").get("name").endswith('[bold]<a & "b">\\x01.h5')
        assert "leading minor 3" in "".join(suite.itertext())
        assert '[bold]<a & "b">' in done.stdout


def test_junit_replaces_no_other_file(cli, stack, result):
    for victim in (stack, result):
        before = victim.read_bytes()
        assert cli("check", result, "--junit", victim).code == 2
        assert victim.read_bytes() == before


@pytest.mark.parametrize("layout", ["contiguous", "chunked", "virtual", "virtual of chunked"])
def test_codes_that_were_never_written_do_not_pass_for_zeros(cli, tmp_path, layout):
    with h5py.File(tmp_path / "theirs.h5", "w") as file:
        if layout == "contiguous":
            file.create_dataset("info", (4,), "i4")
        else:
            file.create_dataset("part", (4,), "i4", chunks=(2,))[:2] = 0
            file["whole"] = np.zeros(2, "i4")
        if layout == "chunked":
            file.move("part", "info")
        elif layout != "contiguous":
            source = h5py.VirtualSource(file["whole" if layout == "virtual" else "part"])
            mapping = h5py.VirtualLayout((4,), "i4")
            mapping[: source.shape[0]] = source
            file.create_virtual_dataset("info", mapping)
    done = cli("check", tmp_path / "theirs.h5")
    assert done.code == 2 and "not written for every matrix" in done.stderr


def test_slips_are_named(cli, result):
    for arguments, words in [
        ([f"{result}:info"], "without :info"),
        ([""], "shell variable"),
        ([result, "--junit", "-"], "name of a file"),
    ]:
        done = cli("check", *arguments)
        assert done.code == 2 and words in done.stderr
    with h5py.File(result, "r+") as file:
        file.attrs["options"] = 3
    done = cli("check", result)
    assert done.code == 2 and "`options` is not a JSON object" in done.stderr


def test_a_folder_that_has_lost_an_array_gets_a_warning(cli, stack):
    folder = f"{stack.parent}/out/"
    cli("svd", stack, folder)
    assert cli("check", folder).stderr == ""
    (stack.parent / "out/u.npy").unlink()
    assert "has lost u.npy" in cli("check", folder).stderr
    assert "has lost u.npy" in cli("verify", stack, folder).stderr
