"""Results as CSV, TSV and Parquet, and reading them back."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from stack_reading import assert_reads, load

from lacli.arrays import Item
from lacli.formats.sinks import open_sink, table_writers
from lacli.formats.table_columns import attached_record

kinds = pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.parquet"])
SEEDED = settings(
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture(autouse=True)
def stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(table_writers, "_PIECE_CELLS", 1)
    monkeypatch.setattr(table_writers, "_PIECE_ROWS", 4)
    np.save("in.npy", stack := np.random.default_rng(0).standard_normal((3, 5, 2, 2)))
    return stack


def frame(output):
    if output.endswith("parquet"):
        return pd.read_parquet(output)
    return pd.read_csv(output, sep="," if "csv" in output else "\t", engine="pyarrow")


def cells(output):
    with open(output, newline="") as file:
        return list(csv.reader(file))


def succeeds(done):
    assert done.code == 0, done.stderr
    return done


def needs_record(output):
    if not output.endswith("parquet") and attached_record(Path(output)) is None:
        pytest.skip("this file system has no extended attributes")


@kinds
def test_a_row_for_each_matrix(cli, output):
    succeeds(cli("svd", "in.npy", output, "--only", "u,s"))
    succeeds(cli("svd", "in.npy", "out.npz"))
    table, expected = frame(output), np.load("out.npz")
    assert " ".join(table) == "index_0 index_1 u_0_0 u_0_1 u_1_0 u_1_1 s_0 s_1 info"
    assert table.iloc[:, :2].to_numpy().tolist() == list(map(list, np.ndindex(3, 5)))
    np.testing.assert_array_equal(table.loc[:, "u_0_0":"u_1_1"], expected["u"].reshape(15, 4))
    assert_reads(f"{output}:s", expected["s"])


@kinds
@pytest.mark.parametrize("has_arrow", [True, False])
@SEEDED
@given(
    values=arrays.arrays(
        st.sampled_from(["f4", "f8", "c8", "c16", "i4"]), arrays.array_shapes(max_side=3)
    )
)
def test_numbers_read_back_exactly(monkeypatch, output, has_arrow, values):
    monkeypatch.setattr(table_writers, "has_arrow", lambda: has_arrow)
    given = {"x": values, "info": np.zeros(len(values), np.int32)}
    items = {name: Item(array.shape[1:], array.dtype) for name, array in given.items()}
    with open_sink(output, values.shape[:1], items, None, force=True) as sink:
        sink.write(0, given)
        sink.commit()
    np.testing.assert_array_equal(load(f"{output}:x"), values)
    flat = values.reshape(len(values), -1).view(values.real.dtype)
    np.testing.assert_array_equal(frame(output).iloc[:, 1:-1].astype(float), flat)


@kinds
@pytest.mark.parametrize(
    ("command", "dtype"), [("eig", "c8"), ("lu", "f8"), ("logdet", "f4"), ("cholesky", "f8")]
)
def test_the_tools_read_it(cli, stack, output, command, dtype):
    np.save("in.npy", stack.astype(dtype))
    code = cli(command, "in.npy", output).code
    assert cli(command, "in.npy", "out.h5").code == code
    needs_record(output)
    assert cli("check", output).code == (command == "cholesky")
    for tool in (["verify", "in.npy", output], ["diff", output, "out.h5"]):
        succeeds(cli(*tool))
    own, other = (json.loads(cli("inspect", x, "--json").stdout) for x in (output, "out.h5"))
    assert own["result"] == other["result"]
    for array in other["arrays"]:
        assert_reads(f"{output}:{array['name']}", load(f"out.h5:{array['name']}"))


def test_a_copy_without_its_record_is_read_from_its_header(cli):
    succeeds(cli("lu", "in.npy", "out.csv"))
    shutil.copyfile("out.csv", "copy.csv")
    succeeds(cli("check", "copy.csv"))
    succeeds(cli("verify", "in.npy", "copy.csv", "--command", "lu"))
    succeeds(cli("lu", "in.npy", "copy.csv"))
    frame("out.csv").to_csv("saved.csv", sep=";", decimal=",", index=False)
    succeeds(cli("verify", "in.npy", "saved.csv", "--command", "lu"))
    frame("out.csv")[::-1].to_csv("sorted.csv", index=False)
    assert load("sorted.csv:info").shape == (15,)


def test_a_result_that_was_changed(cli):
    succeeds(cli("inv", "in.npy", "out.csv"))
    needs_record("out.csv")
    table = frame("out.csv")
    table.iloc[3, 2] += 1
    table.to_csv("out.csv", index=False)
    assert cli("verify", "in.npy", "out.csv").code == 1
    table[:-1].to_csv("out.csv", index=False)
    assert "was written with 15 rows" in cli("check", "out.csv").stderr
    Path("out.csv").write_text("a,b\n1,2\n")
    assert_reads("out.csv", np.array([[1.0, 2]]))
    assert "--force" in cli("inv", "in.npy", "out.csv").stderr


@kinds
def test_it_is_the_input_of_the_next_command(cli, stack, output):
    succeeds(cli("inv", "in.npy", output))
    succeeds(cli("inv", output, "again.npy"))
    np.testing.assert_allclose(np.load("again.npy"), stack, rtol=1e-11)


@kinds
def test_only_a_result_is_replaced(cli, output):
    Path(output).write_text("name,info\na,1\n")
    assert "--force" in cli("inv", "in.npy", output).stderr
    succeeds(cli("inv", "in.npy", output, "--force"))
    succeeds(cli("inv", "in.npy", output))
    needs_record(output)
    succeeds(cli("qr", "in.npy", output))


@kinds
@pytest.mark.parametrize("shape", [(2, 2), (0, 2, 2), (1, 1, 1)])
def test_one_matrix_or_none(cli, output, shape):
    np.save("in.npy", np.ones(shape) + np.eye(shape[-1]))
    succeeds(cli("inv", "in.npy", output))
    assert len(frame(output)) == np.prod(shape[:-2])
    needs_record(output)
    succeeds(cli("verify", "in.npy", output))


LABELS = ["007", " a, b ", 'say "x"', "two\nlines", "", "NA", "-1.5", "+49", "1e5", "é"]
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(1)", " =1", "\t=1", '=HYPERLINK("a")']


@pytest.mark.parametrize("copies", [1, 100])
def test_carried_columns_are_unchanged_and_never_formulas(cli, monkeypatch, copies):
    monkeypatch.setattr(table_writers, "_PIECE_ROWS", 50)
    monkeypatch.setattr("lacli.formats.sources.text.rows.BLOCK_CHARACTERS", 1000)
    labels = (LABELS + FORMULAS) * copies
    with open("in.csv", "w", newline="") as file:
        rows = ([f"{k:06}", label, k + 1] for k, label in enumerate(labels))
        csv.writer(file).writerows([["No", "=Name", "x"], *rows])
    options = ["--reshape", "1,1", "--carry", "=name,no", "--memory", "64KiB"]
    for output in ("out.csv", "out.parquet"):
        succeeds(cli("inv", "in.csv", output, *options))
    header, *rows = cells("out.csv")
    assert header[:3] == ["'=Name", "No", "index"]
    assert [row[0] for row in rows] == (LABELS + [f"'{text}" for text in FORMULAS]) * copies
    assert [row[1] for row in rows] == [f"{k:06}" for k in range(len(labels))]
    assert pq.read_table("out.parquet")["=Name"].to_pylist() == labels
    for output in ("out.csv", "out.parquet"):
        succeeds(cli("verify", "in.csv", output, "--command", "inv"))


def test_carried_columns_follow_a_selection_and_matrices_of_several_rows(cli):
    Path("in.csv").write_text("name,x,y\na,1,0\na,0,1\nb,2,0\n,0,2\nc,4,0\nc,0,4\n")
    succeeds(
        cli("inv", "in.csv", "out.csv", "--reshape", "2,2", "--carry", "name", "--select", "1:")
    )
    assert [row[:3] for row in cells("out.csv")[1:]] == [["b", "0", "0.5"], ["c", "1", "0.25"]]
    Path("in.csv").write_text("name,x,y\na,1,0\nb,0,1\n")
    done = cli("inv", "in.csv", "next.csv", "--reshape", "2,2", "--carry", "name")
    assert "both 'a' and 'b'" in done.stderr
    assert not list(Path().glob("next*"))


def test_carried_columns_do_not_confuse_the_reader(cli):
    Path("in.tsv").write_text('"#"\t2019\tnote\tx\n"# a"\t5\tb;1;2\t2\n"# c"\t6\td;3;4\t4\n')
    options = ["--columns", "x", "--reshape", "1,1", "--carry", "#,2019,note", "--delimiter", "tab"]
    succeeds(cli("inv", "in.tsv", "out.csv", *options))
    needs_record("out.csv")
    assert_reads("out.csv", np.array([[[0.5]], [[0.25]]]))


def test_generated_matrices_keep_their_shape_in_a_copy(cli):
    for output in ("g.csv", "g.npy"):
        succeeds(cli("generate", "general", output, "--shape", "2,3,2,2"))
    shutil.copyfile("g.csv", "copy.csv")
    for name in ("g.csv", "copy.csv"):
        assert_reads(name, np.load("g.npy"))


def test_carried_columns_of_parquet_keep_their_types(cli):
    carried = {
        "day": pa.array([1, None], pa.date32()),
        "kind": pa.array(["=a", "b"]).dictionary_encode(),
        "index": [2**60 + 1, 5],
        "tags": [["x"], []],
    }
    pq.write_table(pa.table(carried | {"K": [[[2.0]], [[4.0]]]}), "in.parquet")
    succeeds(cli("inv", "in.parquet", "out.parquet", "--carry", ",".join(carried)))
    assert pq.read_table("out.parquet").select(list(carried)).equals(pa.table(carried))
    succeeds(cli("inv", "in.parquet", "out.csv", "--carry", "day:index"))
    assert cells("out.csv")[0][2:4] == ["index", "batch_index"]
    assert cells("out.csv")[1] == ["1970-01-02", "'=a", str(2**60 + 1), "0", "0.5", "0"]
    assert "write to .parquet" in cli("inv", "in.parquet", "x.csv", "--carry", "tags").stderr


@kinds
def test_labels_take_the_place_of_indices(cli, stack, output):
    days = pd.date_range("2024-02-28", periods=3)
    coordinates = {"time": days, "site": ("k", ["=a", "b", "c", "d", "e"])}
    xarray.DataArray(stack, coordinates, ["time", "k", "i", "j"], "A").to_netcdf("in.nc")
    succeeds(cli("inv", "in.nc", output))
    row = frame(output).iloc[5]
    site = "=a" if "parquet" in output else "'=a"
    assert row[:3].map(str).to_dict() == {"time": "2024-02-29", "k": "0", "site": site}
    needs_record(output)
    succeeds(cli("verify", "in.nc", output))


@kinds
def test_formulas(cli, stack, output):
    succeeds(cli("eval", "t = trace(A); d = diag(A)", "A=in.npy", output))
    assert list(frame(output))[2:] == ["t", "d_0", "d_1", "info", "failed_statement"]
    needs_record(output)
    succeeds(cli("verify", "A=in.npy", output))
    succeeds(cli("eval", "m = batch_mean(diag(A), axis=0)", "A=in.npy", output))
    assert list(frame(output)) == ["index", "m_0", "m_1"]
    np.testing.assert_allclose(load(f"{output}:m"), stack.diagonal(0, 2, 3).mean(0))
    for formula, words in [
        ("t = trace(A); m = batch_mean(t)", "different batch axes"),
        ("d = diag(A); d_0 = trace(A)", "two columns named d_0"),
    ]:
        assert words in cli("eval", formula, "A=in.npy", output).stderr


@kinds
def test_too_many_columns(cli, output):
    np.save("in.npy", np.eye(128))
    done = cli("inv", "in.npy", output)
    assert (done.code, "16,385 columns" in done.stderr) == (2, True)
    assert os.listdir() == ["in.npy"]


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_killed_at_any_write(cli, output):
    succeeds(cli("inv", "in.npy", output))
    earlier = Path(output).read_bytes()
    np.save("in.npy", np.random.default_rng(1).standard_normal((2, 20, 2, 2)))
    succeeds(cli("inv", "in.npy", f"whole-{output}"))
    script = [sys.executable, Path(__file__).parent.parent / "pipeline" / "killer.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(script, **pipes) as killer:
        for n in count(0, 1 if "csv" in output else 5):
            number = (signal.SIGKILL, signal.SIGTERM)[n % 2]
            print(json.dumps([["inv", "in.npy", output], n, number]), file=killer.stdin, flush=True)
            if not (code := int(killer.stdout.readline())):
                break
            assert code in (-number, 128 + number)
            assert Path(output).read_bytes() == earlier or len(frame(output)) == 40
            if number == signal.SIGTERM:
                assert not os.path.exists(f"{output}.lacli-partial")
            elif n < 3:
                assert cli("check", f"{output}.lacli-partial").code == 2
    assert n > 2
    assert frame(output).equals(frame(f"whole-{output}"))
    assert not os.path.exists(f"{output}.lacli-partial")


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_disk_that_fills(cli, monkeypatch, output):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "pwrite", full)
    done = cli("inv", "in.npy", output)
    assert (done.code, "No space left" in done.stderr) == (3, True)
    assert os.listdir() == ["in.npy"]
