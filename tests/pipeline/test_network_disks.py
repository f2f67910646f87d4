"""File systems that report a failed write late, or that lack a call. All are mocked."""

import builtins
import errno
import fcntl
import io
import os
import stat
from itertools import count
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import pytest

import lacli
from lacli.formats.sinks import checkpoints
from lacli.pipeline import run
from lacli.pipeline.plan import Plan

STACK = np.random.default_rng(0).standard_normal((40, 3, 3))
COMMANDS = [
    "qr in.npy out.h5",
    "qr in.npy out.h5 --compress gzip",
    "qr in.npy out.h5 --shard 0/2",
    "qr in.npy out.npz",
    "qr in.npy out.npy --only r",
    "qr in.npy out/",
    "qr in.npy out/ --shard 0/2",
    "qr in.npy - --only r --info out.npy",
    "merge p0.h5 p1.h5 out.h5",
    "merge p0.h5 p1.h5 out.h5 --virtual",
    "generate general out.npy --shape 5,3,3 --force",
    "check p0.h5 --junit out.xml",
    "plot p0.h5 out.svg",
]
each_command = pytest.mark.parametrize("command", [line.split() for line in COMMANDS], ids=COMMANDS)


@pytest.fixture(autouse=True)
def inputs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", STACK)
    for number in range(2):
        cli("svd", "in.npy", f"p{number}.h5", "--shard", f"{number}/2")


def failure(code):
    return OSError(code, os.strerror(code))


def outputs():
    """Every file of the outputs, finished or not, with its inode and its bytes."""
    paths = [*Path().glob("out*"), *Path().glob("out*/*")]
    return {path: (path.stat().st_ino, path.is_file() and path.read_bytes()) for path in paths}


class LateDisk:
    """Takes `room` of the writes that count. Later ones seem to work but are lost, and the next
    of the calls `reporting` on that file says so, once."""

    def __init__(self, patch, reporting, room=0, counts=lambda descriptor, data: True):
        self._room, self._counts, self._unreported = room, counts, set()
        self._pwrite = os.pwrite
        patch.setattr(os, "pwrite", self._write)
        for name in reporting:
            patch.setattr(os, name, self._reporting(getattr(os, name)))

    def _write(self, descriptor, data, offset):
        if self._counts(descriptor, data):
            self._room -= 1
            if self._room < 0:
                self._unreported.add(os.fstat(descriptor).st_ino)
                return len(data)
        return self._pwrite(descriptor, data, offset)

    def _reporting(self, function):
        def call(descriptor):
            inode = os.fstat(descriptor).st_ino
            function(descriptor)
            if inode in self._unreported:
                self._unreported.remove(inode)
                raise failure(errno.EDQUOT)

        return call


def assert_over_quota(done):
    assert done.code == 3, done.stderr
    assert done.stderr.startswith("lacli: error: cannot write out")
    assert os.strerror(errno.EDQUOT) in done.stderr
    assert done.stderr.count("\n") == 1


@each_command
def test_an_error_at_close_leaves_no_output(cli, monkeypatch, command):
    LateDisk(monkeypatch, ["close", "fsync"])
    assert_over_quota(cli(*command))
    assert outputs() == {}


def test_an_error_at_close_of_a_redirected_output(cli, monkeypatch):
    close, output = os.close, None

    def write(descriptor, data):
        nonlocal output
        output = os.fstat(descriptor)
        return len(data)

    def failing_close(descriptor):
        lost = output and os.path.samestat(output, os.fstat(descriptor))
        close(descriptor)
        if lost:
            raise failure(errno.EDQUOT)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", write)
        patch.setattr(os, "close", failing_close)
        done = cli("qr", "in.npy", "-", "--only", "r")
    assert done.code == 3
    assert f"cannot write standard output: {os.strerror(errno.EDQUOT)}" in done.stderr


@each_command
def test_an_error_at_fsync_leaves_the_earlier_output(cli, monkeypatch, command):
    assert cli(*command).code == 0
    earlier = outputs()
    LateDisk(monkeypatch, ["fsync"])
    assert_over_quota(cli(*command))
    assert outputs() == earlier


@pytest.mark.parametrize("full", ["out.h5", "out.npy"])
def test_the_output_and_its_info_file_appear_together(cli, monkeypatch, full):
    def to_the_full_disk(descriptor, data):
        return os.path.samestat(os.fstat(descriptor), os.stat(f"{full}.lacli-partial"))

    LateDisk(monkeypatch, ["close", "fsync"], counts=to_the_full_disk)
    assert_over_quota(cli("qr", "in.npy", "out.h5", "--info", "out.npy"))
    assert outputs() == {}


@pytest.mark.parametrize("options", [[], ["--compress", "gzip"]], ids=["plain", "gzip"])
@pytest.mark.parametrize("reporting", [["close", "fsync"], ["fsync"]], ids=["close", "fsync"])
def test_no_checkpoint_covers_a_lost_write(cli, monkeypatch, reporting, options):
    def at_risk(descriptor, data):
        """In a plain file, the worst case: the matrices are lost, and the checkpoints are not."""
        return options or len(data) % STACK[0].nbytes == 0

    command = ["qr", "in.npy", "out.h5", "--resume", *options]
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(run, "plan_blocks", lambda *_: Plan(size=16, slots=1, alignment=1))
    monkeypatch.setattr(checkpoints, "_SYNC_SECONDS", np.inf)
    monkeypatch.setattr("lacli.formats.sinks.chunks._CHUNK_BYTES", 16 * STACK[0].nbytes)
    cli(*command)
    expected, resumed = lacli.qr(STACK), 0
    for room in count():
        with monkeypatch.context() as patch:
            LateDisk(patch, reporting, room, at_risk)
            done = cli(*command)
        if done.code == 0:
            break
        assert_over_quota(done)
        again = cli(*command)
        assert again.code == 0, again.stderr
        resumed += "resumed" in again.stderr
        with h5py.File("out.h5") as file:
            np.testing.assert_array_equal(file["q"], expected.q)
            np.testing.assert_array_equal(file["r"], expected.r)
    assert room > 5
    assert resumed or (reporting == ["fsync"] and not options)


def test_a_new_output_does_not_wait_for_the_disk(cli, monkeypatch):
    monkeypatch.setattr(os, "fsync", fsync := mock.Mock())
    for output in ("out.h5", "out.npz", "out/"):
        assert cli("qr", "in.npy", output).code == 0
    fsync.assert_not_called()


def without_modes(monkeypatch):
    monkeypatch.setattr(os, "chmod", mock.Mock(side_effect=failure(errno.ENOTSUP)))


def without_syncing_folders(monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise failure(errno.EINVAL)

    monkeypatch.setattr(os, "fsync", fsync)


def without_syncing(monkeypatch):
    monkeypatch.setattr(os, "fsync", mock.Mock(side_effect=failure(errno.ENOTSUP)))


def with_mandatory_locks(monkeypatch):
    """As on SMB, a locked file cannot be used through a second opening."""

    def guarded(path, *arguments, **keywords):
        if isinstance(path, str | Path) and os.path.isfile(path):
            with real_open(path, "rb") as probe:
                fcntl.flock(probe, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return real_open(path, *arguments, **keywords)

    real_open = io.open
    monkeypatch.setattr(io, "open", guarded)
    monkeypatch.setattr(builtins, "open", guarded)


@each_command
@pytest.mark.parametrize(
    "limit", [without_modes, without_syncing_folders, without_syncing, with_mandatory_locks]
)
def test_a_limited_file_system_takes_every_output(cli, monkeypatch, command, limit):
    cli(*command)
    earlier = outputs()
    limit(monkeypatch)
    done = cli(*command)
    assert done.code == 0, done.stderr
    assert outputs().keys() == earlier.keys()
    for path, (inode, data) in outputs().items():
        assert inode != earlier[path][0]
        # An archive records when it was written.
        assert data == earlier[path][1] or path.suffix == ".npz"
