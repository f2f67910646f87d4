"""Help, completion, and what a terminal sees."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import lacli
from lacli.cli.app import command_names
from lacli.errors import InputError
from lacli.operations import OPERATIONS
from lacli.sizes import format_size, parse_size


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    np.save("in.npy", np.ones((1234, 1, 1)))


def on_terminal(command):
    screen, terminal = pty.openpty()
    with subprocess.Popen(command, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end is closed
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    return process.returncode, shown.decode()


def test_a_terminal_gets_a_progress_bar(lacli_command):
    code, shown = on_terminal([*lacli_command, "svd", "in.npy", "[red].h5"])
    assert code == 0
    assert all(part in shown for part in ("1,234/1,234", "matrices/s", "left", "→ [red].h5"))
    assert on_terminal([*lacli_command, "svd", "in.npy", "out.h5", "--quiet"]) == (0, "")


def test_a_terminal_gets_no_binary_data(lacli_command):
    code, shown = on_terminal([*lacli_command, "cholesky", "in.npy", "-"])
    assert code == 0
    assert "factor" in shown
    assert "NUMPY" not in shown
    assert "matrices/s" not in shown


def test_version(cli):
    done = cli("--version")
    assert (done.code, done.stdout) == (0, f"lacli {lacli.__version__}\n")


def test_help_lists_every_command(cli):
    done = cli("--help")
    assert done.code == 0
    assert all(name in done.stdout for name in command_names())
    assert cli().code == 2


@pytest.mark.parametrize("name", OPERATIONS)
def test_help_has_examples_and_names_the_arrays(cli, name):
    text = cli(name, "--help").stdout
    assert f"  lacli {name} " in text.partition("Examples:")[2]
    assert all(array in text for array in OPERATIONS[name].array_names)


@pytest.mark.parametrize("words", [[], *([name] for name in command_names())], ids=" ".join)
def test_help_shows_no_value_after_a_flag(cli, words):
    text = cli(*words, "--help").stdout
    assert re.search(r"--help +-h +Show", text)
    assert "bool" not in text


@pytest.mark.parametrize(
    ("shape", "hints"),
    [
        ((10, 6), ["--packed ORDER"]),
        ((4, 5, 21), ["--packed ORDER"]),
        ((6, 11), ["--axes 1,0 --packed ORDER"]),
        ((30, 30, 160), ["--axes 0,1"]),
        ((7, 4, 4, 7), ["--axes 1,2"]),
        ((4, 7, 4), ["--axes 0,2"]),
        ((4, 4, 6), ["--axes 0,1", "--packed ORDER"]),
        ((5, 4), []),
        ((1, 5, 1), []),
    ],
)
def test_the_refusal_of_oblong_matrices_names_the_layouts_that_fit(cli, shape, hints):
    np.save("in.npy", np.ones(shape))
    refused = cli("eigh", "in.npy", "out.h5")
    assert (refused.code, "needs square matrices" in refused.stderr) == (2, True)
    assert re.findall(r"give (--[^;\n]+)", refused.stderr) == hints
    for hint in hints:
        assert cli("eigh", "in.npy", "out.h5", *hint.replace("ORDER", "upper").split()).code == 0


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("lacli sv", "svd"), ("lacli svd --ke", "--keep"), ("lacli eigh --uplo u", "upper")],
)
def test_completion(cli_process, typed, offered):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    done = cli_process(env=os.environ | words | {"_LACLI_COMPLETE": "complete_bash"})
    assert (done.code, done.stdout.split()) == (0, [offered])


def test_a_plain_run_imports_nothing_heavy():
    script = "import sys, lacli.cli.app as app; app.run(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-P", "-c", script, "svd", "in.npy", "out.npy", "--only", "s"]
    command += ["--keep", "1", "--dtype", "float32"]
    modules = subprocess.run(command, capture_output=True, text=True).stdout.split()
    assert os.path.exists("out.npy")
    assert not {"rich", "pydantic", "h5py", "scipy.linalg", "lacli.checks"} & set(modules)


def test_sizes():
    spelled = {"2GiB": 2 << 30, "2g": 2 << 30, "1.5 MB": 1_500_000, "64kib": 65536, "100": 100}
    assert {text: parse_size(text, "--memory") for text in spelled} == spelled
    assert [format_size(size) for size in (0, 1023, 1536)] == ["0 bytes", "1023 bytes", "1.5 KiB"]
    for text in ("", "-1", "2 gigs", "1e400", "GiB"):
        with pytest.raises(InputError, match="--memory"):
            parse_size(text, "--memory")


def test_text_that_the_terminal_cannot_encode_is_escaped(cli_process, tmp_path):
    latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
    done = cli_process("cholesky", "--help", env=latin)
    assert done.code == 0 and rb"\u1d34" in done.data
    np.save(path := tmp_path / os.fsdecode(b"caf\xe9.npy"), np.eye(2))
    assert r"caf\udce9.npy" in cli_process("inspect", path).stdout
