"""Real runs are killed at many points. Nothing is lost, and resuming gives the same bits."""

import json
import os
import re
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401  (reads zstd)
import numpy as np
import pytest

from lacli.errors import InputError
from lacli.formats import open_result
from lacli.formats.sinks import checkpoints, chunks

PARTIAL = "out.h5.lacli-partial"
COMMAND = ["eigh", "../in.npy", "out.h5", "--memory", "6KiB", "--allow-failures"]


@pytest.fixture
def kill(tmp_path, monkeypatch):
    """`kill(arguments, n)` gives the exit code of a run that is signalled in its n-th write."""
    stack = np.random.default_rng(0).standard_normal((3, 25, 3, 3))
    stack[0, 2] = stack[2, 20] = np.nan
    np.save(tmp_path / "in.npy", stack)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(chunks, "_CHUNK_BYTES", 256)
    script = [sys.executable, Path(__file__).with_name("killer.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        open(tmp_path / "messages", "w") as messages,
        subprocess.Popen(script, stderr=messages, **pipes) as killer,
    ):

        def run(arguments, n, number=signal.SIGKILL):
            print(json.dumps([arguments, n, number]), file=killer.stdin, flush=True)
            return int(killer.stdout.readline())

        yield run
    assert "Traceback" not in (tmp_path / "messages").read_text()


def contents(output):
    with open_result(output) as result:
        arrays = {name: np.empty((1, *x.shape), x.dtype) for name, x in result.arrays.items()}
        for name, array in arrays.items():
            result.arrays[name].read(0, array.reshape(-1))
        return result.provenance, {name: array.tobytes() for name, array in arrays.items()}


def interrupted(kill):
    assert kill(COMMAND, 45) == -signal.SIGKILL


@pytest.mark.parametrize(
    ("options", "number", "step"),
    [
        ([], signal.SIGKILL, 3),
        ([], signal.SIGTERM, 7),
        (["--compress", "gzip"], signal.SIGKILL, 7),
        (["--compress", "zstd", "--column-major"], signal.SIGKILL, 23),
    ],
)
def test_killed_anywhere_and_resumed(cli, kill, options, number, step):
    command = COMMAND + options
    whole = cli(*command)
    expected = contents("out.h5")
    positions = set()
    for n in count(0, step):
        os.remove("out.h5")
        code = kill(command, n, number)
        if code == 0:
            break
        assert code == (-number if number == signal.SIGKILL else 128 + number)
        assert os.listdir() in ([PARTIAL], [], ["out.h5"])
        done = cli(*command, "--resume")
        assert done.code == 0, done.stderr
        assert contents("out.h5") == expected
        assert os.listdir() == ["out.h5"]
        positions.update(re.findall(r"resumed at matrix (\d+)", done.stderr))
        # The counts in the warning and in the summary cover the whole run.
        untimed = [re.sub(r".*resumed.*\n| in \S+ s", "", run.stderr) for run in (done, whole)]
        assert untimed[0] == untimed[1]
    assert len(positions) >= 3


def test_a_formula_resumes_its_reductions_and_its_counts(cli, kill):
    text = "w = eigvalsh(A); rows = batch_mean(w, axis=1); top = batch_max(w); n = batch_sum(1)"
    command = ["eval", text, "A=../in.npy", "out.h5", "--allow-failures"]
    whole = cli(*command)
    expected, positions = contents("out.h5"), set()
    for n in count(0, 5):
        os.remove("out.h5")
        if kill(command, n) == 0:
            break
        done = cli(*command, "--resume")
        assert contents("out.h5") == expected
        positions.update(re.findall(r"resumed at matrix (\d+)", done.stderr))
        untimed = [re.sub(r".*resumed.*\n| in \S+ s", "", run.stderr) for run in (done, whole)]
        assert untimed[0] == untimed[1]
    assert len(positions) >= 3


def test_killed_again_and_again_while_resuming(cli, kill):
    command = [*COMMAND, "--compress", "gzip", "--resume", "--info", "../info.npy"]
    cli(*command)
    expected, info = contents("out.h5"), np.load("../info.npy")
    os.remove("out.h5")
    os.remove("../info.npy")
    kills = next(n for n in range(60) if kill(command, 60 + n) == 0)
    assert kills >= 3
    assert contents("out.h5") == expected
    np.testing.assert_array_equal(np.load("../info.npy"), info)


@pytest.mark.parametrize("output", ["out.h5", "out.npz", "out.npy", "out/"])
def test_a_kill_leaves_the_earlier_result_or_the_new_one(cli, kill, output):
    command = ["svd", "../in.npy", output, "--only", "s", "--allow-failures"]
    cli(*command)
    new = contents(output)
    for n in count():
        assert cli(*command, "--select", ":1").code == 0
        assert os.listdir() == [output.rstrip("/")]
        earlier = contents(output)
        code = kill(command, n)
        assert contents(output) in (earlier, new)
        if code == 0:
            break
    assert n > 3


def test_a_partial_file_is_not_a_result(cli, kill):
    interrupted(kill)
    with pytest.raises(InputError, match="unfinished"):
        open_result(PARTIAL)
    assert "resumed" not in cli(*COMMAND).stderr
    assert os.listdir() == ["out.h5"]


@pytest.mark.parametrize(
    ("more", "word"),
    [
        (["--descending"], "options"),
        (["--select", "1:"], "options"),
        (["--compress", "gzip"], "--compress"),
    ],
)
def test_other_options_are_refused_and_the_work_is_kept(cli, kill, more, word):
    interrupted(kill)
    refused = cli(*COMMAND, *more, "--resume")
    assert refused.code == 2
    assert word in refused.stderr
    assert "resumed at" in cli(*COMMAND, "--resume", "--threads", 1, "--memory", "1MiB").stderr


def test_a_changed_input_is_refused(cli, kill):
    interrupted(kill)
    np.save("../in.npy", np.load("../in.npy") + 1)
    refused = cli(*COMMAND, "--resume")
    assert refused.code == 2
    assert "input differs" in refused.stderr


@pytest.mark.parametrize("length", [0, 100, 3000, -100])
def test_a_truncated_partial_file_starts_afresh(cli, kill, length):
    interrupted(kill)
    with h5py.File(PARTIAL) as file:
        end = file["info"].id.get_offset()
    os.truncate(PARTIAL, length % end)
    done = cli(*COMMAND, "--resume")
    assert done.code == 0
    assert "resumed" not in done.stderr


def test_after_a_restart_only_what_was_synced_counts(cli, kill, monkeypatch):
    interrupted(kill)
    monkeypatch.setattr(checkpoints, "_boot", lambda: 1)
    assert "resumed" not in cli(*COMMAND, "--resume").stderr
