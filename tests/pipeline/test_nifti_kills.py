"""A run that is stopped at any write leaves the earlier NIfTI result or the new one."""

import os
import signal
from itertools import count

import pytest
from test_resume import contents, kill  # noqa: F401


@pytest.mark.parametrize(
    ("output", "number", "step"),
    [
        (["out.nii"], signal.SIGKILL, 1),
        (["out.nii.gz"], signal.SIGTERM, 2),
        (["out/", "--format", "nifti"], signal.SIGKILL, 2),
        (["out/", "--format", "nifti"], signal.SIGTERM, 5),
    ],
)
def test_a_kill_leaves_the_earlier_result_or_the_new_one(cli, kill, output, number, step):  # noqa: F811
    command = ["svd", "../in.npy", *output, "--only", "s", "--allow-failures"]
    name = output[0].rstrip("/")
    cli(*command)
    new = contents(name)
    for n in count(0, step):
        assert cli(*command, "--select", ":1").code == 0
        assert os.listdir() == [name]
        earlier = contents(name)
        code = kill(command, n, number)
        assert contents(name) in (earlier, new)
        if code == 0:
            break
    assert n > 3
