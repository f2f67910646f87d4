"""`-` on a terminal, and with --format."""

import io
import json
import os
from contextlib import redirect_stdout

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_array_equal

from lacli.arrays import Item
from lacli.cli.app import run
from lacli.formats.as_text import Shown
from lacli.formats.excerpt import Excerpt
from lacli.formats.labels import Labels
from lacli.formats.sinks import open_sink, printed

STACK = np.random.default_rng(0).standard_normal((300, 3, 3))


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def terminal(monkeypatch):
    """Runs a command with a terminal of 80 columns as its standard output."""
    monkeypatch.setenv("COLUMNS", "80")

    def command(*arguments):
        with redirect_stdout(Terminal()) as text:
            code = run([str(argument) for argument in arguments])
        return code, text.getvalue()

    return command


@pytest.fixture
def stack(tmp_path):
    np.save(path := tmp_path / "a.npy", STACK)
    return path


def test_a_first_command(terminal):
    code, text = terminal("eigh", "[[2,1],[1,2]]", "-")
    assert code == 0
    assert text.splitlines() == [
        "eigenvalues: shape (2,), float64",
        "[0]  1",
        "[1]  3",
        "",
        "eigenvectors: shape (2, 2), float64",
        "[0]   0.707107   0.707107",
        "[1]  -0.707107   0.707107",
    ]


def test_a_long_result_is_cut_short_unless_a_format_is_given(terminal, stack):
    _, short = terminal("svd", stack, "-", "--only", "s", "--memory", "16KiB")
    _, whole = terminal("svd", stack, "-", "--only", "s", "--format", "table")
    lines, all_lines = ([x.split() for x in text.splitlines()] for text in (short, whole))
    assert len(all_lines) == 301
    assert lines[:12] == [*all_lines[:6], ["..."], *all_lines[-5:]]
    assert "Cut short" in short and "--format table" in short and "Cut short" not in whole


@settings(max_examples=150, deadline=None, derandomize=True)
@given(array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=45), st.integers(1, 5000))
def test_an_excerpt_fits_and_shows_true_values_from_both_ends(shape, step):
    """Each value is its own flat position."""
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    excerpt = Excerpt(Shown("a", shape, values.dtype, Labels.unnamed(len(shape))), 60)
    for start in range(0, values.size, step):
        excerpt.add(values.ravel()[start : start + step])
    lines = excerpt.text().splitlines()[1:]
    shown = [int(word) for line in lines for word in line.split() if word.isdigit()]
    assert len(lines) <= 34 and all(len(line) <= 60 for line in lines)
    assert shown == sorted(set(shown))
    assert excerpt.is_cut == (len(shown) < values.size) == any("..." in line for line in lines)
    assert not values.size or (shown[0], shown[-1]) == (0, values.size - 1)


def test_codes_are_printed_for_people_only_if_a_matrix_fails(terminal, cli):
    matrices = "[[[1,0],[0,1]],[[1,2],[2,1]]]"
    code, text = terminal("cholesky", matrices, "-")
    assert code == 1 and text.endswith("info: shape (2,), int32\n[0]  0\n[1]  2\n")
    assert cli("cholesky", matrices, "-", "--format", "table").stdout == text
    assert "info" not in terminal("cholesky", matrices, "-", "--mask", "[1,0]")[1]
    assert "info" not in cli("cholesky", matrices, "-", "--format", "tsv").stdout
    assert cli("cholesky", matrices, "-", "--format", "tsv", "--only", "info").stdout == "0\n2\n"


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_each_format_prints_the_arrays_as_show_does(cli, stack, tmp_path, monkeypatch, dtype):
    monkeypatch.setattr(printed, "_WAITING_BYTES", 100)
    out, more = tmp_path / "out.npz", ("--dtype", dtype, "--memory", "32KiB")
    cli("qr", stack, out, *more)
    texts = {
        x: cli("qr", stack, "-", "--format", x, *more).stdout for x in ("table", "tsv", "json")
    }
    q, r = ({x: cli("show", f"{out}:{name}", "--format", x).stdout for x in texts} for name in "qr")
    assert texts["tsv"] == f"q\n{q['tsv']}\nr\n{r['tsv']}"
    assert texts["table"].split() == f"q: {q['table']} r: {r['table']}".split()
    report = json.loads(texts["json"])
    assert list(report) == ["q", "r", "info"]
    assert (report["q"], report["r"]) == (json.loads(q["json"]), json.loads(r["json"]))


def test_one_array_as_tsv_is_only_its_exact_numbers(cli, stack, tmp_path):
    cli("inv", stack, tmp_path / "x.npy")
    text = cli("inv", stack, "-", "--format", "tsv").stdout
    assert_array_equal(np.loadtxt(io.StringIO(text)), np.load(tmp_path / "x.npy").reshape(-1, 3))


def test_a_formula_prints_its_reduced_arrays_and_an_empty_batch_is_valid(cli, stack):
    formula = ("eval", "m = batch_max(A[0, 0]); big = A[0, 0] > 0", f"A={stack}", "-")
    report = json.loads(cli(*formula, "--format", "json").stdout)
    assert report["m"]["values"] == STACK[:, 0, 0].max()
    assert_array_equal(report["big"]["values"], STACK[:, 0, 0] > 0)
    assert float(cli(*formula, "--format", "tsv", "--only", "m").stdout) == STACK[:, 0, 0].max()
    report = json.loads(cli("qr", stack, "-", "--format", "json", "--select", "0:0").stdout)
    assert (report["r"]["shape"], report["r"]["values"]) == ([0, 3, 3], [])


@pytest.mark.parametrize("style", ["table", "tsv", "json"])
def test_a_run_that_stops_leaves_nothing_that_looks_whole(cli_process, stack, style):
    arguments = ("inv", "-", "-", "--format", style, "--memory", "8KiB", "--threads", 1)
    done = cli_process(*arguments, stdin=stack.read_bytes()[:-100])
    assert done.code == 2
    assert len(done.stdout) > 1000 and done.stdout.splitlines()[-1].startswith("INCOMPLETE")
    with pytest.raises(ValueError):
        json.loads(done.stdout) if style == "json" else np.loadtxt(io.StringIO(done.stdout))


def test_arrays_that_wait_their_turn_do_not_fill_the_memory(monkeypatch, traced):
    monkeypatch.setattr(printed, "_WAITING_BYTES", 1 << 12)
    block, items = np.ones((100, 4), int), dict.fromkeys("ab", Item((4,), np.dtype(int)))
    with (
        open(os.devnull, "w") as nowhere,
        redirect_stdout(nowhere),
        open_sink("-", (20_000,), items, None, format="tsv") as sink,
        traced(peaks := []),
    ):
        for start in range(0, 20_000, 100):
            sink.write(start, {"a": block, "b": block})
        sink.commit()
    assert peaks[0] < 20_000 * block[0].nbytes / 2


def test_labels_are_shown_and_stay_text(cli, terminal, tmp_path):
    xarray = pytest.importorskip("xarray")
    coords = {"site": ["a\x1b[31m", "b"], "depth": ("depth", [0.5, 2.0], {"units": "m"})}
    data = (("site", "depth", "i", "j"), np.arange(1.0, 5).reshape(2, 2, 1, 1))
    xarray.Dataset({"A": data}, coords).to_netcdf(path := tmp_path / "a.nc")
    assert terminal("eval", "d = A[0, 0]", f"A={path}", "-")[1].splitlines() == [
        "d: shape (2, 2), float64, axes (site, depth), depth in m",
        "                     depth=0.5    depth=2",
        "[0]  site=a\\x1b[31m          1          2",
        "[1]  site=b                  3          4",
    ]
    assert "[1, 0]  site=b  depth=0.5\n  3\n" in cli("show", path, "--select", 1).stdout
    report = json.loads(cli("show", f"{path}[:,1]", "--json").stdout)
    assert (report["dimensions"], report["values"]) == (["site", "i", "j"], [[[2]], [[4]]])
