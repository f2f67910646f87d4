"""Singular matrices are counted over blocks, selections, interruptions and shards."""

import numpy as np
import pytest
from sharding import contents

from lacli.pipeline import run

WARNING = "3 matrices are singular to working precision (first at [4, 1])"


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    a = np.tile(np.eye(3), (10, 30, 1, 1))
    a[4, 1] = a[4, 29] = a[9, 0] = np.diag([1, 1, 1e-20])
    np.save("a.npy", a)


def test_the_warning_leaves_info_and_exit_code_alone(cli):
    done = cli("inv", "a.npy", "out.npz", "--memory", "8KiB", "--quiet")
    assert done.code == 0 and WARNING in done.stderr
    assert not np.load("out.npz")["info"].any()
    assert contents("out.npz")[0].keys().isdisjoint({"doubts", "first_doubt"})
    selected = cli("inv", "a.npy", "out.npz", "--select", "5:").stderr
    assert "1 matrix is singular to working precision (at [4, 0])" in selected


def test_min_rcond_makes_them_failures(cli):
    done = cli("inv", "a.npy", "out.h5", "--min-rcond", "1e-12")
    assert done.code == 1 and "singular" not in done.stderr
    assert "3 with info -102 (the reciprocal condition number is below" in done.stderr
    assert cli("check", "out.h5").code == 1
    assert cli("verify", "a.npy", "out.h5").code == 0


def test_merge_repeats_the_warning_for_the_whole(cli):
    shards = [f"{number}.h5" for number in range(3)]
    for number, shard in enumerate(shards):
        assert cli("inv", "a.npy", shard, "--shard", f"{number}/3").code == 0
    done = cli("merge", *shards, "out.h5")
    assert done.code == 0 and WARNING in done.stderr


def test_a_resumed_run_remembers_them(cli, monkeypatch):
    command = ["inv", "a.npy", "out.h5", "--memory", "8KiB"]
    write = run.Run._write

    def interrupted(self, start, *block):
        if start > 200:
            raise KeyboardInterrupt
        write(self, start, *block)

    with monkeypatch.context() as patches:
        patches.setattr(run, "CHECKPOINT_SECONDS", 0)
        patches.setattr(run.Run, "_write", interrupted)
        assert cli(*command).code == 130
    done = cli(*command, "--resume")
    assert "resumed at matrix" in done.stderr and WARNING in done.stderr
