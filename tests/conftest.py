"""Two ways to run the command. Both take arguments of any type, and `stdin` as bytes."""

import io
import signal
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from unittest import mock

import h5py  # noqa: F401
import pytest

from lacli.cli.app import run

# This and h5py come before any test imports netCDF4, which points HDF5_PLUGIN_PATH at filters for
# its own copy of HDF5. The tests of the kernels run without it.
with suppress(ImportError):
    import hdf5plugin  # noqa: F401

# -P keeps the source folder, which has no native modules, from shadowing the installed package.
LACLI = [sys.executable, "-P", "-m", "lacli"]


@dataclass
class Finished:
    code: int
    #: Standard output as bytes; `stdout` is the same as text.
    data: bytes
    stderr: str

    @property
    def stdout(self):
        return self.data.decode()


def _in_process(*arguments, stdin=None):
    with (
        tempfile.TemporaryFile("w+") as source,
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace") as target,
        mock.patch("sys.stdin", source),
        redirect_stdout(target),
        redirect_stderr(io.StringIO()) as messages,
    ):
        source.buffer.write(stdin or b"")
        source.seek(0)
        code = run([str(argument) for argument in arguments])
        target.seek(0)
        return Finished(code, target.buffer.read(), messages.getvalue())


def _as_process(*arguments, stdin=None, **options):
    done = subprocess.run(
        [*LACLI, *map(str, arguments)],
        input=stdin or b"",
        capture_output=True,
        timeout=120,
        **options,
    )
    return Finished(done.returncode, done.stdout, done.stderr.decode())


@pytest.fixture(scope="session")
def cli():
    """Runs the command in this process, which is quick."""
    return _in_process


@pytest.fixture(scope="session")
def cli_process():
    """Runs the command as a process of its own. Further keywords go to `subprocess.run`."""
    return _as_process


@pytest.fixture(scope="session")
def lacli_command():
    """The start of a command line, for tests that manage the process themselves."""
    return LACLI


@pytest.fixture(scope="session", autouse=True)
def signals_reach_children():
    """A background job ignores SIGINT, nohup ignores SIGHUP, and lacli would inherit that."""
    for number in signal.SIGINT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def traced():
    """`with traced(peaks):` adds the most memory that Python held in there to that list."""

    @contextmanager
    def trace(peaks):
        tracemalloc.start()
        try:
            yield
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()

    return trace
