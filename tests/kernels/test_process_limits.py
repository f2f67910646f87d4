"""Under limits on memory and processes, a job takes fewer threads or is refused. It never hangs."""

import os
import resource
import subprocess
import sys

import numpy as np
import numpy.testing  # Another user may not be allowed to read it.
import pytest
from fresh_process import in_fresh_process, linux_only, mapped_bytes, skip_unless, thread_count
from kernel_cases import assert_close, assert_same_bits, general

import lacli
from lacli.backends import cpu, lapack
from lacli.errors import MachineError

pytestmark = [
    linux_only,
    pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan maps terabytes"),
]
SHAPES = {"lanes": (50_000, 4, 4), "per-matrix": (64, 210, 210), "threaded": (300, 300)}
#: As on a machine with one core, so that any further thread is lacli's doing.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "LACLI_DEVICE": "cpu"}


def leave_room(limit, megabytes):
    used = mapped_bytes("VmSize" if limit == "RLIMIT_AS" else "VmData")
    resource.setrlimit(getattr(resource, limit), (used + (megabytes << 20), resource.RLIM_INFINITY))


def compare_with_one_thread(route, impose_limit):
    cpu.usable_cores = lambda: 16
    a = general(SHAPES[route], "float64")
    expected = lacli.lu(a, threads=1)
    impose_limit()
    for _ in range(3):
        result = lacli.lu(a, threads=16)
        if route == "threaded":
            assert_close(result.lu, expected.lu)
        else:
            assert_same_bits(result, expected)


def factor_with_little_memory(route, limit, megabytes):
    compare_with_one_thread(route, lambda: leave_room(limit, megabytes))
    assert thread_count() < 16


@pytest.mark.parametrize(
    ("route", "limit", "megabytes"),
    [
        ("lanes", "RLIMIT_AS", 250),
        ("per-matrix", "RLIMIT_AS", 120),
        ("per-matrix", "RLIMIT_AS", 1200),
        ("per-matrix", "RLIMIT_DATA", 250),
        ("threaded", "RLIMIT_AS", 120),
        ("threaded", "RLIMIT_DATA", 400),
    ],
)
def test_little_memory_means_fewer_threads(route, limit, megabytes):
    in_fresh_process(factor_with_little_memory, route, limit, megabytes, **ONE_THREAD)


def factor_without_further_threads(route):
    def forbid_threads():
        if os.getuid() == 0:
            # The limit does not bind root.
            try:
                os.setuid(65534)
            except OSError:
                skip_unless(False, "root cannot become another user here")
        resource.setrlimit(resource.RLIMIT_NPROC, (1, 1))

    compare_with_one_thread(route, forbid_threads)
    skip_unless(thread_count() == 1, "this system does not enforce the limit on processes")


@pytest.mark.parametrize("route", SHAPES)
def test_threads_that_cannot_be_started_are_done_without(route):
    in_fresh_process(factor_without_further_threads, route, **ONE_THREAD)


def refuse_then_factor(loaded):
    a = general((210, 210), "float64")
    lacli.lu(a[:3, :3])
    if loaded:
        skip_unless(lapack._openblas(), "SciPy does not use OpenBLAS")
    leave_room("RLIMIT_AS", 10)
    with pytest.raises(MachineError, match=r"no room for LAPACK.*ulimit"):
        lacli.lu(a)
    leave_room("RLIMIT_AS", 2000)
    assert lacli.lu(a).info == 0


@pytest.mark.parametrize("loaded", [False, True])
def test_no_room_for_lapack_is_a_refusal(loaded):
    in_fresh_process(refuse_then_factor, loaded, **ONE_THREAD)


def under_ulimit(settings, *arguments):
    command = ["sh", "-c", f'{settings} && exec "$@"', "sh", sys.executable, "-P", "-m", "lacli"]
    return subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, timeout=120
    )


@pytest.mark.parametrize(
    "settings", ["ulimit -v 1500000", "ulimit -d 700000", "ulimit -v 1500000 && ulimit -s 300000"]
)
def test_the_command_fits_into_its_limits(tmp_path, settings):
    a = general((64, 210, 210), "float64")
    np.save(tmp_path / "a.npy", a)
    files = tmp_path / "a.npy", tmp_path / "out.npz"
    done = under_ulimit(settings, "lu", *files, "--threads", 16, "--device", "cpu")
    assert done.returncode == 0, done.stderr
    with np.load(tmp_path / "out.npz") as result:
        np.testing.assert_array_equal(result["lu"], lacli.lu(a, device="cpu").lu)


def test_the_command_refuses_to_start_without_room(tmp_path):
    done = under_ulimit("ulimit -d 50000", "lu", tmp_path / "a.npy", tmp_path / "out.npz")
    assert done.returncode == 3
    assert done.stderr.startswith("lacli: error: the limit on memory")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("threads", [True, False, 0, 2.0, 2**31, 2**40, np.True_])
def test_what_is_no_count_of_threads(threads):
    with pytest.raises(ValueError, match="`threads` is"):
        lacli.lu(np.eye(2), threads=threads)


def test_more_threads_than_there_is_work_for():
    a = general((5, 3, 3), "float64")
    assert_same_bits(lacli.lu(a, threads=2**31 - 1), lacli.lu(a, threads=1))
