"""Records what a release writes and offers, for test_released.py. Run it once for each release,
with the Python that has that release installed:

    python tests/released/record_release.py NAME

The files go to tests/released/NAME/, and are never made again: they stand for those of users.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from public_surface import surface

#: Results record where their inputs lay, so they are made where that tells nothing of anyone.
NEUTRAL = Path("/tmp/lacli-results")

#: A result, the command with its inputs, and the options.
RUNS = [
    ("lu.h5", "lu a.npy", ""),
    ("qr.h5", "qr tall.npy", "--pivoting --compress gzip"),
    ("svd.h5", "svd tall.npy", "--column-major"),
    ("eig.h5", "eig a.npy", ""),
    ("schur.h5", "schur a.npy", "--sort lhp"),
    ("eigh-metric.h5", "eigh hermitian.npy", "--metric positive.npy"),
    ("inv.h5", "inv a.npy", ""),
    ("solve.h5", "solve a.npy b.npy", "--only x,rcond"),
    ("lstsq.h5", "lstsq tall.npy signal.npy", "--vector"),
    ("failures.h5", "cholesky faulty.npy", ""),
    ("eigh.npz", "eigh hermitian.npy", "--keep 2 --descending"),
    ("logdet.npz", "logdet a.npy", "--select 1:"),
    ("cholesky/", "cholesky positive.npy", ""),
    ("shard-0.h5", "svd a.npy", "--shard 0/2"),
    ("shard-1.h5", "svd a.npy", "--shard 1/2"),
]


def inputs():
    random = np.random.default_rng(0)
    a = random.standard_normal((4, 3, 3))
    z = random.standard_normal((4, 3, 3, 2)) @ [1, 1j]
    tall = random.standard_normal((4, 5, 3)).astype(np.float32)
    tall[3, :, 2] = 0
    faulty = np.array([np.eye(2), np.diag([1, -1]), np.full((2, 2), np.nan)])
    return {
        "a": a,
        "b": random.standard_normal((3, 2)),
        "hermitian": z + z.conj().mT,
        "positive": a @ a.mT + np.eye(3),
        "tall": tall,
        "signal": random.standard_normal((4, 5)).astype(np.float32),
        "faulty": faulty,
    }


def lacli(line):
    """Returns the exit code."""
    done = subprocess.run([sys.executable, "-P", "-m", "lacli", *line.split()], cwd=NEUTRAL)
    assert done.returncode in (0, 1), line
    return done.returncode


def compact_json(value):
    """Indented, but with each innermost list or object on one line."""
    text = json.dumps(value, indent=1)
    innermost = r"\{[^{}]*\}|\[[^][{}]*\]"
    return re.sub(innermost, lambda found: json.dumps(json.loads(found[0])), text) + "\n"


def record(folder):
    NEUTRAL.mkdir()
    try:
        for name, array in inputs().items():
            np.save(NEUTRAL / name, array)
        runs = {}
        for result, command, options in RUNS:
            code = lacli(f"{command} {result} {options}")
            runs[result] = {"command": command, "options": options, "exit_code": code}
        lacli("merge shard-0.h5 shard-1.h5 virtual.h5 --virtual")
        runs["virtual.h5"] = {"command": "svd a.npy", "options": "", "exit_code": 0}
        lacli("svd a.npy s.npy --only s")
        (NEUTRAL / "runs.json").write_text(compact_json(runs))
        (NEUTRAL / "surface.json").write_text(compact_json(surface()))
        shutil.copytree(NEUTRAL, folder)
    finally:
        shutil.rmtree(NEUTRAL)


if __name__ == "__main__":
    record(Path(__file__).parent / sys.argv[1])
