"""gzip and bzip2 around text, Matrix Market and NPY."""

import bz2
import gzip
import io

import numpy as np
import pytest
from stack_reading import assert_reads, numbers, refusal

from lacli.formats.sources import streams

A = np.array([[1.5, 2], [3, 4]])
MATRIX_MARKET = b"%%MatrixMarket matrix array real general\n2 2\n1.5\n3\n2\n4\n"


def npy(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


CONTENTS = {
    "text": b"\xef\xbb\xbfx;y\r\n1,5;2\r\n3;4\r\n",
    "mtx": MATRIX_MARKET,
    "npy": npy(A),
    "fortran": npy(np.asfortranarray(A)),
}
packers = pytest.mark.parametrize("pack", [gzip.compress, bz2.compress], ids=["gzip", "bzip2"])


@packers
@pytest.mark.parametrize("kind", CONTENTS)
def test_from_a_file_and_a_pipe(cli, tmp_path, pack, kind):
    data = CONTENTS[kind]
    (path := tmp_path / "a").write_bytes(pack(data[:9]) + pack(data[9:]))  # As bgzip writes.
    assert_reads(path, A)
    for piped in (data, pack(data)):
        assert cli("show", "-", "--format", "tsv", stdin=piped).stdout == "1.5\t2.0\n3.0\t4.0\n"


@packers
@pytest.mark.parametrize("kind", CONTENTS)
def test_cut_short(tmp_path, pack, kind):
    data = pack(CONTENTS[kind])
    for length in range(10, len(data), 7):
        (path := tmp_path / "a").write_bytes(data[:length])
        assert "truncated" in refusal(path)


def test_damage_in_a_later_stream(tmp_path):
    for pack in (gzip.compress, bz2.compress):
        sound = pack(b"1.5,2\n" * 1000)
        for place in (0, len(sound) // 2):
            (damaged := bytearray(sound))[place] ^= 255
            (path := tmp_path / "a").write_bytes(sound + damaged + sound)
            assert "damaged" in refusal(path)


def test_a_wrong_checksum(tmp_path):
    for data in (b"1.5,2\n" * 1000, npy(numbers((1000, 2, 2)))):
        packed = bytearray(gzip.compress(data))
        packed[-6] ^= 1
        (path := tmp_path / "a").write_bytes(packed)
        assert "damaged" in refusal(path)


@packers
def test_npy_is_streamed_whatever_it_unpacks_to(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(streams, "ALWAYS_UNPACKED", 1000)
    (path := tmp_path / "a").write_bytes(pack(npy(zeros := np.zeros((100_000, 2, 2)))))
    assert_reads(path, zeros)
    path.write_bytes(pack(npy(A) + bytes(100_000)))
    assert "trailing" in refusal(path)


@packers
def test_an_index_may_go_backwards(tmp_path, pack):
    (path := tmp_path / "a").write_bytes(pack(npy(values := numbers((5, 2, 2)))))
    assert_reads(f"{path}[::-1]", values[::-1])


@packers
@pytest.mark.parametrize("start", [b"1,2\n", MATRIX_MARKET])
def test_text_that_unpacks_to_an_absurd_size(tmp_path, monkeypatch, pack, start):
    monkeypatch.setattr(streams, "ALWAYS_UNPACKED", 10_000)
    (path := tmp_path / "a").write_bytes(pack(start + b"\n" * 500_000))
    assert "200 times its size" in refusal(path)


def test_a_fault_in_matrix_market_has_its_line(tmp_path):
    (path := tmp_path / "a").write_bytes(gzip.compress(MATRIX_MARKET.replace(b"\n3\n", b"\nx\n")))
    assert "line 4" in refusal(path)
