"""Whole runs on a system that has none of Linux's own calls and files, such as macOS."""

import errno
import fcntl
import os
import subprocess
import sys

import numpy as np
import pytest

from lacli.formats.sinks import disk
from lacli.formats.storage import raw

WITHOUT_LINUX = """
import ctypes, fcntl, os, sys
import h5py, numpy, scipy.linalg, threadpoolctl

# It has ways of its own for each system, which do not work on another.
found = vars(threadpoolctl.ThreadpoolController())
threadpoolctl.ThreadpoolController.__init__ = lambda self: vars(self).update(found)

def hide_linux_files(event, arguments):
    if event == "open" and str(arguments[0]).startswith(("/proc/", "/sys/")):
        raise FileNotFoundError(2, "No such file or directory")
    if event == "ctypes.dlsym" and arguments[1] in ("fallocate", "renameat2"):
        raise AttributeError(arguments[1])

sys.addaudithook(hide_linux_files)
for name in ("sched_getaffinity", "posix_fadvise", "getxattr", "setxattr"):
    vars(os).pop(name, None)
vars(fcntl).pop("F_SETPIPE_SZ", None)
sys.platform = "darwin"

from lacli.cli import main
main()
"""


def without_linux(*arguments, stdin=b""):
    words = [sys.executable, "-P", "-c", WITHOUT_LINUX, *map(str, arguments)]
    done = subprocess.run(words, input=stdin, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.fixture
def stack(tmp_path):
    np.save(path := tmp_path / "a.npy", np.random.default_rng(0).standard_normal((50, 4, 4)))
    return path


@pytest.mark.parametrize("name", ["out.h5", "out.npz", "out/"])
def test_an_output_is_written_and_replaced(cli, stack, tmp_path, name):
    output = f"{tmp_path}/{name}"
    without_linux("lu", stack, output)
    without_linux("qr", stack, output, "--force", "--pivoting", "--threads", 3)
    assert cli("qr", stack, tmp_path / "usual.h5", "--pivoting").code == 0
    assert cli("diff", output, tmp_path / "usual.h5").code == 0


def test_a_table_is_the_same_without_its_extended_attribute(cli, stack, tmp_path):
    without_linux("lu", stack, tmp_path / "out.csv")
    assert cli("lu", stack, tmp_path / "usual.csv").code == 0
    assert (tmp_path / "out.csv").read_text() == (tmp_path / "usual.csv").read_text()


def test_a_run_that_can_be_resumed(cli, stack, tmp_path):
    without_linux("svd", stack, tmp_path / "out.h5", "--resume")
    assert cli("verify", stack, tmp_path / "out.h5").code == 0


def test_a_pipe(cli, stack):
    given = stack.read_bytes()
    assert without_linux("inv", "-", "-", stdin=given) == cli("inv", "-", "-", stdin=given).data


def test_devices_are_described():
    assert b"baseline" in without_linux("devices", "--json")


def test_a_long_read_is_made_in_pieces(tmp_path, monkeypatch):
    def at_most_seven(descriptor, buffers, offset, read=os.preadv):
        assert len(buffers[0]) <= 7
        return read(descriptor, buffers, offset)

    (path := tmp_path / "bytes").write_bytes(bytes(range(40)))
    monkeypatch.setattr(raw, "_MOST_AT_ONCE", 7)
    monkeypatch.setattr(os, "preadv", at_most_seven)
    with path.open("rb") as file:
        raw.FileBytes("bytes", file.fileno(), 2, 38).fill(3, found := memoryview(bytearray(30)))
    assert found == bytes(range(5, 35))


@pytest.mark.parametrize("refused", [False, True])
def test_a_barrier_goes_past_the_cache_of_the_disk_where_it_can(monkeypatch, refused):
    calls = []

    def control(descriptor, command):
        calls.append(command)
        if refused:
            raise OSError(errno.ENOTSUP, "not supported")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    disk.barrier(0)
    assert calls == ["full", *["fsync"] * refused]
