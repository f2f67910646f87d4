"""Signals and threads at the worst moment. Each test makes that moment, and waits for no luck."""

import os
import signal
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name
from threading import Event

import numpy as np
import pytest

from lacli import silence
from lacli.cli import signals
from lacli.formats.sinks import table_writers


@pytest.fixture
def interruptible(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", np.eye(2)[None])
    before = signal.signal(signal.SIGTERM, signals._interrupt)
    yield
    signal.signal(signal.SIGTERM, before)


@pytest.mark.parametrize("output", ["out.h5", "out.npz", "out.npy", "out.csv", "out/"])
@pytest.mark.parametrize(
    ("command", "owner", "name"),
    [
        ("inv in.npy {}", "formats.sinks.staging:StagedFile", "_claim"),
        ("inv in.npy {}", "pipeline.run", "open_sink"),
        ("merge shard.h5 {}", "pipeline.merge", "open_sink"),
        ("generate general {} --shape 1,2,2", "cli.generate", "open_sink"),
    ],
)
def test_a_signal_as_the_output_is_claimed(
    cli, interruptible, monkeypatch, output, command, owner, name
):
    assert cli("inv", "in.npy", "shard.h5", "--shard", "0/1").code == 0
    owner = resolve_name(f"lacli.{owner}")
    step = getattr(owner, name)

    def step_then_signal(*arguments, **options):
        result = step(*arguments, **options)
        signal.raise_signal(signal.SIGTERM)
        return result

    monkeypatch.setattr(owner, name, step_then_signal)
    assert cli(*command.format(output).split()).code == 128 + signal.SIGTERM
    assert sorted(os.listdir()) == ["in.npy", "shard.h5"]


def test_parquet_is_not_closed_inside_a_row_group(tmp_path, monkeypatch):
    parquet = pytest.importorskip("pyarrow.parquet")
    inside, may_leave, closed = Event(), Event(), []
    monkeypatch.setattr(table_writers, "_GROUP_BYTES", 0)
    monkeypatch.setattr(table_writers, "_COLUMN_BYTES", 0)
    monkeypatch.setattr(
        parquet.ParquetWriter, "write_table", lambda *_: (inside.set(), may_leave.wait())
    )
    monkeypatch.setattr(parquet.ParquetWriter, "close", lambda _: closed.append(may_leave.is_set()))
    writer = table_writers.ParquetWriter("out.parquet", ["a"])
    with (tmp_path / "out.parquet").open("wb") as file, ThreadPoolExecutor(1) as pool:
        writer.begin(file.fileno())
        writing = pool.submit(writer.write, None, [np.ones(3)])
        writing.add_done_callback(lambda _: inside.set())
        inside.wait()
        writer.close()
        may_leave.set()
        writing.result()
    writer.close()
    assert closed == [True]


def test_one_thread_at_a_time_ignores_warnings():
    before = list(warnings.filters)
    with silence.warnings_ignored(), ThreadPoolExecutor(1) as pool:
        warnings.warn("hidden", stacklevel=1)
        assert warnings.filters[0][0] == "ignore"
        assert not pool.submit(silence._FILTERS.acquire, blocking=False).result()
    assert warnings.filters == before


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_child_is_forked_with_the_filters_free():
    inside, forking = Event(), Event()

    def hold():
        with silence.warnings_ignored():
            inside.set()
            forking.wait()
            time.sleep(0.2)  # Only a fork that does not wait for the lock is over by then.

    with ThreadPoolExecutor(1) as pool:
        pool.submit(hold)
        inside.wait()
        forking.set()
        if not (child := os.fork()):
            os._exit(not silence._FILTERS.acquire(blocking=False))
    assert os.waitpid(child, 0)[1] == 0
