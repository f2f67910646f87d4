"""Runs a function of a test module in a new process, where no thread or library exists yet."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
SKIPPED = 77


def in_fresh_process(function, *arguments, **environment):
    """Fails if the function fails or hangs. It may skip the test by `sys.exit(SKIPPED)`."""
    folders = {str(Path(file).parent) for file in (__file__, function.__code__.co_filename)}
    script = (
        f"import sys; sys.path += {list(folders)!r};"
        f"from {function.__module__} import {function.__name__} as f; f(*{arguments!r})"
    )
    done = subprocess.run(
        [sys.executable, "-P", "-c", script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    if done.returncode == SKIPPED:
        pytest.skip(done.stdout)
    assert done.returncode == 0, done.stderr


def skip_unless(condition, reason):
    if not condition:
        print(reason)
        sys.exit(SKIPPED)


def thread_count():
    return len(os.listdir("/proc/self/task"))


def mapped_bytes(field="VmSize"):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) << 10
