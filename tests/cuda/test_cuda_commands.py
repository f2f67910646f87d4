"""From file to file on a GPU."""

import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
from kernel_cases import general
from kernel_routes import take_route

import lacli


@pytest.fixture(autouse=True)
def gpu(monkeypatch, tmp_path):
    take_route("cuda", monkeypatch)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("n", [4, 24])
def test_a_stack_larger_than_the_memory_budget(cli, n):
    a = general((600_000 // n**2, n, n), "float64")
    np.save("in.npy", a)
    done = cli("svd", "in.npy", "out.h5", "--device", "cuda:0", "--memory", "1MiB", "--quiet")
    assert (done.code, done.stderr) == (0, "")
    with h5py.File("out.h5") as file:
        assert file.attrs["device"] == "cuda:0"
        assert "host_steps" not in file.attrs
        np.testing.assert_array_equal(file["u"], lacli.svd(a).u)
    assert cli("verify", "in.npy", "out.h5").code == 0


def test_both_devices_give_the_same_decomposition(cli):
    np.save("in.npy", general((50, 20, 20), "complex128"))
    for device in ("cpu", "cuda"):
        assert cli("eig", "in.npy", f"{device}.h5", "--device", device).code == 0
    assert cli("diff", "cpu.h5", "cuda.h5").code == 0


@pytest.mark.parametrize("output", ["out.h5", "out.npz", "out/"])
def test_host_steps_are_announced_and_recorded(cli, output):
    def host_steps():
        return json.loads(cli("inspect", output, "--json").stdout)["result"]["host_steps"]

    a = general((3, 4, 4), "float64")
    np.save("in.npy", a)
    done = cli("schur", "in.npy", output, "--sort", "lhp")
    assert done.code == 0
    assert done.stderr.count("runs on the host") == 1
    assert "schur with --sort" in host_steps()

    a[1] = 0.9 * np.finfo(float).max
    np.save("in.npy", a)
    done = cli("svd", "in.npy", output)
    assert done.code == 1
    assert done.stderr.count("ran on the host") == 1
    assert "second attempts" in str(host_steps())


def test_a_gpu_that_is_not_there(cli):
    np.save("in.npy", np.eye(2))
    done = cli("lu", "in.npy", "out.h5", "--device", "cuda:99")
    assert done.code == 3
    assert "no cuda:99" in done.stderr


def test_devices_lists_the_gpu(cli):
    report = json.loads(cli("devices", "--json").stdout)["cuda"]
    assert report["available"]
    assert report["gpus"][0]["name"] in cli("devices").stdout


def test_libraries_load_only_for_large_matrices():
    script = """
import lacli, numpy
def loaded():
    return "libcusolver" in open("/proc/self/maps").read()
lacli.svd(numpy.ones((2, 64, 64)))
assert not loaded()
lacli.lu(numpy.eye(600))
assert loaded()
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
