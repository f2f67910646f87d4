"""NetCDF and Zarr outputs under signals and on a full disk."""

import errno
import os
import re
import resource
import signal
from itertools import count

import numpy as np
import pytest
import xarray as xr
from test_resume import kill  # noqa: F401


@pytest.fixture(autouse=True)
def inputs(kill):  # noqa: F811
    values = np.random.default_rng(0).standard_normal((40, 3, 3))
    xr.Dataset({"A": (("t", "i", "j"), values)}, {"t": np.arange(40)}).to_netcdf("../in.nc")


def load(path):
    return xr.load_dataset(path, engine="zarr" if ".zarr" in path else "netcdf4")


@pytest.mark.parametrize(
    ("out", "number", "step"),
    [
        ("out.zarr", signal.SIGKILL, 5),
        ("out.zarr", signal.SIGTERM, 11),
        ("out.nc", signal.SIGINT, 17),
    ],
)
def test_killed_anywhere_it_leaves_one_result_or_the_other(cli, kill, out, number, step):  # noqa: F811
    command = ["logdet", "../in.nc", out]
    cli(*command)
    new = load(out)
    for n in count(0, step):
        assert cli("inv", "../in.nc", out).code == 0
        assert os.listdir() == [out]
        earlier = load(out)
        code = kill(command, n, number)
        assert load(out).identical(earlier) or load(out).identical(new)
        if code == 0:
            break
        assert code == (-number if number == signal.SIGKILL else 128 + number)
        partial = f"{out}.lacli-partial"
        if out == "out.zarr" and number != signal.SIGKILL:
            assert not os.path.exists(partial)
        if os.path.exists(partial) and cli("check", partial).code != 2:
            assert load(partial).identical(earlier) or load(partial).identical(new)
    assert n > 2 * step


@pytest.mark.parametrize("options", [[], ["--compress", "gzip"]])
def test_netcdf_is_resumed(cli, kill, options):  # noqa: F811
    formula = "w = svdvals(A); big = w > 1; top = batch_max(w)"
    command = ["eval", formula, "A=../in.nc", "out.nc", *options]
    cli(*command)
    expected, positions = load("out.nc"), set()
    for n in count(0, 19):
        os.remove("out.nc")
        if kill(command, n) == 0:
            break
        positions.update(re.findall(r"resumed at matrix (\d+)", cli(*command, "--resume").stderr))
        xr.testing.assert_identical(load("out.nc"), expected)
        assert os.listdir() == ["out.nc"]
    assert positions


@pytest.mark.parametrize("out", ["out.nc", "out.zarr"])
def test_a_disk_that_fills_at_any_write(cli, monkeypatch, out):
    cli("inv", "../in.nc", out)
    earlier, pwrite = load(out), os.pwrite

    def filling(*arguments):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return pwrite(*arguments)

    monkeypatch.setattr(os, "pwrite", filling)
    for room in count(0, 2):
        writes = iter(range(room))
        done = cli("logdet", "../in.nc", out)
        if done.code == 0:
            break
        assert (done.code, done.stderr.count("\n"), "No space left" in done.stderr) == (3, 1, True)
        assert load(out).identical(earlier)
        assert os.listdir() == [out] or "--resume" in done.stderr
    assert room > 5


@pytest.mark.parametrize("out", ["out.nc", "out.zarr"])
def test_a_file_size_limit(cli_process, out):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = cli_process("inv", "../in.nc", out, preexec_fn=limit)
    assert (done.code, done.stderr.count("\n"), os.listdir()) == (3, 1, [])
    assert f"cannot write {out}" in done.stderr
