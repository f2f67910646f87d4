"""Only one thread at a time may be inside HDF5. Old h5py leaves that to lacli for raw chunks."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
from h5py._objects import phil
from stack_reading import assert_reads, numbers, save_hdf5

import lacli
from lacli.arrays import Item
from lacli.formats.sinks.chunks import ChunkWriter
from lacli.formats.storage import hdf5_chunks
from lacli.formats.storage.hdf5_raw_chunks import read_chunk, write_chunk


def test_raw_chunks_move_inside_the_lock():
    held = []

    def call(*arguments, **options):
        held.append(phil._is_owned())
        return 0, b""

    dataset = SimpleNamespace(id=SimpleNamespace(read_direct_chunk=call, write_direct_chunk=call))
    read_chunk(dataset, (0,))
    write_chunk(dataset, (0,), b"")
    assert held == [True, True]
    assert not phil._is_owned()


def test_one_module_moves_raw_chunks():
    modules = Path(lacli.__file__).parent.rglob("*.py")
    movers = [path.name for path in modules if "_direct_chunk" in path.read_text()]
    assert movers == ["hdf5_raw_chunks.py"]


def test_compressed_files_are_read_and_written_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(hdf5_chunks, "SMALLEST_CHUNK_BYTES", 0)
    monkeypatch.setattr("lacli.formats.sinks.chunks._CHUNK_BYTES", 32)
    values = numbers((2000, 2, 2))
    source = save_hdf5(tmp_path / "in.h5", values, chunks=(1, 2, 2), compression="gzip")

    def write(path):
        item = Item(values.shape[1:], values.dtype)
        writer = ChunkWriter("gzip", values.shape[:1], {"A": item}, threads=1)
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("A", values.shape, values.dtype, **writer.keywords(item))
            writer.write(dataset, 0, values)
        writer.close()

    outputs = [tmp_path / f"out{index}.h5" for index in range(3)]
    with ThreadPoolExecutor(6) as pool:
        reads = [pool.submit(assert_reads, source, values) for _ in outputs]
        for task in reads + [pool.submit(write, path) for path in outputs]:
            task.result()
    for path in outputs:
        with h5py.File(path) as file:
            np.testing.assert_array_equal(file["A"], values)
