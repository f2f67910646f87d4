"""Results as inputs, and as the tools that judge them open them."""

import h5py
import numpy as np
import pytest
from stack_reading import assert_reads, contents, numbers, refusal, save_hdf5

from lacli.arrays import Item
from lacli.errors import InputError
from lacli.formats import Provenance, open_result
from lacli.formats.sinks import open_sink

ARRAYS = {"u": numbers((2, 5, 4, 3)), "s": numbers((2, 5, 3)), "info": numbers((2, 5), np.int32)}
PROVENANCE = Provenance("svd", {"full": False}, (), "cpu")


def write_result(output, names=ARRAYS, column_major=False):
    items = {name: Item(ARRAYS[name].shape[2:], ARRAYS[name].dtype) for name in names}
    with open_sink(str(output), (2, 5), items, PROVENANCE, column_major=column_major) as sink:
        sink.write(0, {name: ARRAYS[name].reshape(10, *items[name].shape) for name in names})
        sink.commit()
    return str(output)


def assert_holds(path, expected, **options):
    with open_result(str(path), **options) as result:
        assert result.arrays.keys() == expected.keys()
        for name, values in expected.items():
            np.testing.assert_array_equal(contents(result.arrays[name]), values, strict=True)
        return result.provenance


@pytest.mark.parametrize("output", ["out.h5", "out.npz", "out/"])
@pytest.mark.parametrize("written_by_columns", [False, True])
@pytest.mark.parametrize("column_major", [False, True])
def test_own_results_read_rightly_with_or_without_the_option(
    tmp_path, output, written_by_columns, column_major
):
    path = write_result(f"{tmp_path}/{output}", column_major=written_by_columns)
    assert assert_holds(path, ARRAYS, column_major=column_major) == PROVENANCE
    for name, values in ARRAYS.items():
        assert_reads(f"{path}:{name}", values, column_major=column_major)
        assert_reads(f"{path}:{name}", values, column_major=column_major, vector=True)


@pytest.mark.parametrize("output", ["out.h5", "out.npz", "out/"])
def test_info_is_no_candidate(tmp_path, output):
    assert_reads(write_result(f"{tmp_path}/{output}", ["u", "info"]), ARRAYS["u"])


@pytest.mark.parametrize(
    ("key", "word"), [("lacli_unfinished", "--resume"), ("lacli_format", "newer")]
)
def test_unfinished_or_newer_results(tmp_path, key, word):
    with h5py.File(path := write_result(tmp_path / "out.h5"), "a") as file:
        file.attrs[key] = 2
    assert word in refusal(f"{path}:u")
    with pytest.raises(InputError, match=word):
        open_result(path)


@pytest.mark.parametrize("key", ["doubts", "contradictions", "host_steps"])
@pytest.mark.parametrize("value", ["ask Ada", float("inf"), float("nan")])
def test_an_attribute_that_the_user_added_is_no_damage(tmp_path, key, value):
    with h5py.File(path := write_result(tmp_path / "out.h5"), "a") as file:
        file.attrs[key] = value
    assert assert_holds(path, ARRAYS) == PROVENANCE


def test_lone_info(tmp_path):
    np.save(tmp_path / "codes.npy", ARRAYS["info"])
    assert assert_holds(tmp_path / "codes.npy", {"info": ARRAYS["info"]}) is None


@pytest.mark.parametrize(("names", "batch_axes"), [(ARRAYS, None), ("us", None), ("s", 2)])
def test_column_major_result_of_another_program(tmp_path, names, batch_axes):
    path = save_hdf5(tmp_path / "other.h5", "a note", "note")
    for name in names:
        save_hdf5(path, ARRAYS[name].mT if name == "u" else ARRAYS[name], name)
    expected = {name: ARRAYS[name] for name in names}
    assert assert_holds(path, expected, column_major=True, batch_axes=batch_axes) is None
