"""Signals, full disks and closed pipes, on real processes."""

import errno
import io
import os
import resource
import select
import signal
import subprocess
import time
from itertools import count

import h5py
import numpy as np
import pytest

from lacli.pipeline import run
from lacli.pipeline.plan import Plan

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(autouse=True)
def stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stack = np.random.default_rng(0).standard_normal((20_000, 4, 4))
    np.save("in.npy", stack)
    return stack


def header(shape):
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), fields)
    return stream.getvalue()


def waiting_for_its_input(lacli_command, stack):
    """A run that has claimed out.h5 and has got all but the last matrix."""
    process = subprocess.Popen([*lacli_command, "svd", "-", "out.h5"], **PIPES)
    process.stdin.write(header(stack.shape) + stack[:-1].tobytes())
    process.stdin.flush()
    while not os.path.exists("out.h5.lacli-partial"):
        assert process.poll() is None
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_earlier_result(cli, lacli_command, stack, tmp_path, number):
    cli("qr", "in.npy", "out.h5")
    earlier = (tmp_path / "out.h5").read_bytes()
    with waiting_for_its_input(lacli_command, stack) as process:
        process.send_signal(number)
        process.send_signal(number)
        assert process.wait(20) == 128 + number
        assert process.stderr.read().decode() == f"lacli: stopped by {number.name}\n"
    assert sorted(os.listdir()) == ["in.npy", "out.h5"]
    assert (tmp_path / "out.h5").read_bytes() == earlier


def test_two_runs_at_one_output(cli, lacli_command, stack):
    with waiting_for_its_input(lacli_command, stack) as first:
        second = cli("qr", "in.npy", "out.h5")
        first.communicate(stack[-1].tobytes(), 20)
    assert (first.returncode, second.code) == (0, 2)
    assert "another lacli run" in second.stderr
    with h5py.File("out.h5") as file:
        assert file.attrs["command"] == "svd"


@pytest.mark.parametrize(("close", "code"), [(True, 141), (False, 143)])
@pytest.mark.parametrize("form", [[], ["--format", "table"]], ids=["binary", "text"])
def test_a_reader_that_goes_away_or_stalls(lacli_command, close, code, form):
    command = [*lacli_command, "qr", "in.npy", "-", "--only", "q", "--info", "info.npy", *form]
    with subprocess.Popen(command, **PIPES) as process:
        process.stdout.read(10)
        if close:
            process.stdout.close()
        else:
            process.terminate()
        assert process.wait(20) == code
        assert process.stderr.read() == (b"" if close else b"lacli: stopped by SIGTERM\n")
    assert os.listdir() == ["in.npy"]


@pytest.mark.parametrize("form", [[], ["--format", "table"]], ids=["binary", "text"])
def test_a_stalled_reader_of_both_streams(lacli_command, form):
    command = [*lacli_command, "qr", "in.npy", "-", "--only", "q", *form]
    reader, writer = os.pipe()
    with subprocess.Popen(command, stdout=writer, stderr=writer) as process:
        try:
            while process.poll() is None and select.select([], [writer], [], 0)[1]:
                time.sleep(0.01)
            process.terminate()
            assert process.wait(20) == 143
        finally:
            os.close(reader)
            os.close(writer)


def test_closed_standard_streams(cli_process):
    command = ["svd", "in.npy", "-", "--only", "s"]
    assert cli_process(*command, preexec_fn=lambda: os.close(2)).data == cli_process(*command).data
    closed = cli_process(*command, preexec_fn=lambda: os.close(1))
    assert closed.code == 3
    assert "cannot write standard output" in closed.stderr


def test_help_into_a_closed_pipe(lacli_command):
    with subprocess.Popen([*lacli_command, "svd", "--help"], **PIPES) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(20)) == (b"", 141)


@pytest.mark.parametrize("output", ["out.h5", "out.npz", "out/", "out.h5 --compress gzip"])
def test_a_file_size_limit(cli_process, output):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = cli_process("qr", "in.npy", *output.split(), preexec_fn=limit)
    assert done.code == 3
    assert done.stderr == f"lacli: error: cannot write {output.split()[0]}: File too large\n"
    assert os.listdir() == ["in.npy"]


@pytest.mark.parametrize("output", ["out.h5", "out.npz", "out.h5 --compress gzip"])
def test_a_disk_that_fills_at_any_write(cli, monkeypatch, tmp_path, output):
    command = ["qr", "in.npy", *output.split(), "--select", ":60"]
    name, pwrite = command[2], os.pwrite
    cli("lu", "in.npy", name, "--select", ":1")
    earlier = (tmp_path / name).read_bytes()
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(run, "plan_blocks", lambda *_: Plan(size=16, slots=3, alignment=1))

    def filling(*arguments):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return pwrite(*arguments)

    monkeypatch.setattr(os, "pwrite", filling)
    for room in count():
        writes = iter(range(room))
        done = cli(*command)
        if done.code == 0:
            break
        assert done.code == 3
        assert done.stderr.count("\n") == 1
        assert "No space left" in done.stderr
        assert (tmp_path / name).read_bytes() == earlier
        assert os.path.exists(f"{name}.lacli-partial") == ("--resume" in done.stderr)
    assert room > 5


@pytest.mark.parametrize("output", ["out.h5", "-"])
@pytest.mark.parametrize(("cut", "word"), [(-8, "truncated"), (None, "trailing")])
def test_a_bad_stream_gives_no_whole_output(cli, stack, output, cut, word):
    stream = header(stack.shape) + (stack.tobytes()[:cut] if cut else stack.tobytes() + b"more")
    done = cli("qr", "-", output, "--only", "r", "--memory", "1MiB", stdin=stream)
    assert done.code == 2
    assert word in done.stderr
    assert len(done.data) < stack.nbytes
    assert os.listdir() == ["in.npy"]


@pytest.mark.parametrize(
    ("shape", "size"), [((10**6, 10**6), "21.8 TiB"), ((10**14, 8, 8), "97.0 PiB")]
)
def test_a_header_that_cannot_fit(cli_process, shape, size):
    done = cli_process("svd", "-", "out.h5", stdin=header(shape))
    assert done.code == 2
    assert size in done.stderr
    assert os.listdir() == ["in.npy"]
