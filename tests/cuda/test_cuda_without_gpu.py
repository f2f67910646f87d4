"""What holds on any machine: refusals, `lacli devices`, and the choice of route and device."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from lacli.backends import cuda_devices
from lacli.backends.routes import Machine, choose_route
from lacli.errors import MachineError
from lacli.operations import OPERATIONS, bind


def problem(name, shape, only=None, **options):
    stack = SimpleNamespace(shape=shape, dtype=np.dtype(np.float64))
    return bind(OPERATIONS[name](**options), [stack], only)


@pytest.fixture
def stack(tmp_path):
    np.save(tmp_path / "in.npy", np.eye(3)[None])
    return tmp_path / "in.npy"


def test_cuda_without_a_gpu_is_exit_3_with_the_reason_that_devices_gives(cli_process, stack):
    hidden = {"env": os.environ | {"CUDA_VISIBLE_DEVICES": ""}}
    report = json.loads(cli_process("devices", "--json", **hidden).stdout)
    assert not report["cuda"]["available"]
    done = cli_process("svd", stack, stack.with_name("out.h5"), "--device", "cuda", **hidden)
    assert done.code == 3
    assert done.stderr == f"lacli: error: {report['cuda']['reason']}\n"
    assert os.listdir(stack.parent) == ["in.npy"]


def test_devices_describes_the_processor(cli, monkeypatch):
    monkeypatch.setenv("LACLI_ISA", "baseline")
    cpu = json.loads(cli("devices", "--json").stdout)["cpu"]
    assert cpu["instruction_set"] == "baseline"
    assert cpu["threads"] >= 1
    done = cli("devices")
    assert done.code == 0
    assert all(word in done.stdout for word in ("baseline", "LAPACK", "cuda"))


@pytest.mark.parametrize("device", ["cpu", "auto"])
def test_a_small_job_loads_no_cuda(stack, device):
    script = (
        "import sys, lacli, numpy;"
        f"lacli.svd(numpy.ones((100, 8, 8)), device={device!r});"
        "sys.exit('_lacli.cuda' in sys.modules)"
    )
    subprocess.run([sys.executable, "-P", "-c", script], check=True)


@pytest.mark.parametrize(
    ("driver", "capability", "index", "words"),
    [
        (0, (9, 0), 0, "no NVIDIA driver"),
        (12040, (9, 0), 0, "supports CUDA 12.4"),
        (13000, (7, 5), 0, "capability 7.5"),
        (13000, (9, 0), 2, "has cuda:0, cuda:1"),
    ],
)
def test_each_obstacle_is_named(monkeypatch, driver, capability, index, words):
    module = SimpleNamespace(
        Failure=LookupError,
        OutOfMemory=KeyError,
        runtime_version=13000,
        driver_version=lambda: driver,
        device_count=lambda: 2,
        capability=lambda _: capability,
    )
    monkeypatch.setattr(cuda_devices, "native", lambda: module)
    with pytest.raises(MachineError, match=words):
        cuda_devices.check_gpu(index)


@pytest.mark.parametrize(
    ("case", "route"),
    [
        (problem("svd", (9, 3, 3)), "threads"),
        (problem("svd", (9, 32, 20)), "squads"),
        (problem("svd", (9, 33, 33)), "batch"),
        (problem("lu", (9, 64, 64)), "squads"),
        (problem("lu", (9, 200, 12)), "batch"),
        (problem("lu", (9, 128, 128)), "batch"),
        (problem("eig", (9, 16, 16)), "batch"),
        (problem("svd", (900, 400, 400)), "batch"),
        (problem("svd", (400, 400)), "libraries"),
        (problem("qr", (900, 5000, 3)), "libraries"),
        (problem("eig", (600, 600)), "libraries"),
        (problem("eig", (600, 600), ["left_eigenvectors"]), "host"),
        (problem("schur", (400, 400)), "batch"),
        (problem("schur", (600, 600)), "host"),
        (problem("schur", (9, 3, 3), sort="lhp"), "host"),
    ],
)
def test_routes(case, route):
    chosen = choose_route(case, Machine("avx2", 2, gpu="yes"))
    assert (chosen.name if chosen.on_gpu else "host") == route
    assert bool(chosen.host_step) == (route == "host")


@pytest.mark.parametrize(
    ("case", "threads", "gpu"),
    [
        (problem("svd", (10, 8, 8)), 1, None),
        (problem("lu", (10**7, 3, 3)), 16, None),
        (problem("eig", (10**5, 64, 64)), 16, None),
        (problem("eig", (10**5, 64, 64)), 2, 0),
        (problem("eig", (1908, 256, 256)), 16, 0),
        (problem("svd", (30518, 64, 64)), 16, None),
        (problem("svd", (8000, 8000)), 16, 0),
        (problem("schur", (8000, 8000)), 1, None),
    ],
)
def test_auto_counts_the_start_and_the_copies(case, threads, gpu):
    chosen = choose_route(case, Machine("avx2", threads, gpu="if faster"))
    assert (chosen.on_gpu, chosen.host_step) == (gpu is not None, "")
