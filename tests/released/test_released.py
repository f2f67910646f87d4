"""What earlier releases wrote still opens whole, and what they offered still exists.

Each folder here was made by record_release.py. Additions pass; a failure means that users break.
"""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from public_surface import surface

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/runs.json"))


def recorded(release, name):
    return json.loads((HERE / release / f"{name}.json").read_text())


def each(name, section=None):
    """Runs a test on every entry of NAME.json, or of a section of it, of every release."""
    return pytest.mark.parametrize(
        ("release", "name", "then"),
        [
            pytest.param(release, key, value, id=f"{release}-{key}")
            for release in RELEASES
            for whole in [recorded(release, name)]
            for key, value in (whole[section] if section else whole).items()
        ],
    )


@pytest.fixture(scope="module")
def today():
    return surface()


@pytest.fixture
def files(release, tmp_path, monkeypatch):
    """The release's files in another place and with other dates, as a user's would be."""
    shutil.copytree(HERE / release, tmp_path / "copy", copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path / "copy")


def arrays_of(result):
    """Read without lacli."""
    if result.endswith("/"):
        return {path.stem: np.load(path) for path in Path(result).glob("*.npy")}
    if result.endswith(".npz"):
        with np.load(result) as archive:
            return {name: archive[name] for name in archive if name != "lacli.json"}
    with h5py.File(result) as file:
        transposed = file.attrs["layout"] == "column-major"
        return {name: x[()].mT if transposed and x.ndim == 3 else x[()] for name, x in file.items()}


def report(cli, *words, code=0):
    done = cli(*words, "--json")
    assert done.code == code, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.usefixtures("files")
class TestResults:
    @each("runs")
    def test_check_and_verify_see_every_matrix(self, cli, name, then):
        count = len(arrays_of(name)["info"])
        assert report(cli, "check", name, code=then["exit_code"])["matrices"] == count
        words = f"{then['command']} {then['options']}".split()
        inputs = [word for word in words if word.endswith(".npy")]
        assert report(cli, "verify", *inputs, name)["matrices"] == count

    @each("runs")
    def test_the_same_command_gives_the_same_result(self, cli, name, then):
        done = cli(*then["command"].split(), f"new-{name}", *then["options"].split())
        assert done.code == then["exit_code"], done.stderr
        old, new = arrays_of(name), arrays_of(f"new-{name}")
        assert {key: (x.shape, x.dtype) for key, x in new.items()} == {
            key: (x.shape, x.dtype) for key, x in old.items()
        }
        np.testing.assert_array_equal(new["info"], old["info"])
        assert report(cli, "diff", name, f"new-{name}")["matrices"] == len(old["info"])

    @each("runs")
    def test_every_array_is_shown_and_is_an_input(self, cli, name, then):
        for key, array in arrays_of(name).items():
            shown = cli("show", f"{name}:{key}", "--format", "tsv")
            assert shown.code == 0, shown.stderr
            values = np.array([complex(word) for word in shown.stdout.split()])
            values = (values if array.dtype.kind == "c" else values.real).astype(array.dtype)
            np.testing.assert_array_equal(values, array.ravel())
            if array.ndim == 3 and np.isfinite(array).all():
                assert cli("svd", f"{name}:{key}", "out.npy", "--only", "s").code == 0
                expected = np.linalg.svdvals(array)
                tolerance = 50 * np.finfo(array.dtype).eps * expected.max()
                np.testing.assert_allclose(np.load("out.npy"), expected, rtol=0, atol=tolerance)

    @pytest.mark.parametrize("release", RELEASES)
    @pytest.mark.parametrize("options", [[], ["--virtual"]], ids=["copied", "virtual"])
    def test_shards_merge(self, cli, options):
        assert cli("merge", "shard-1.h5", "shard-0.h5", "out.h5", *options).code == 0
        np.testing.assert_equal(arrays_of("out.h5"), arrays_of("virtual.h5"))
        assert report(cli, "verify", "a.npy", "out.h5")["matrices"] == 4

    @pytest.mark.parametrize("release", RELEASES)
    @pytest.mark.parametrize("name", ["lu.h5", "eigh.npz", "cholesky/", "s.npy"])
    def test_a_result_is_replaced_without_force(self, cli, name):
        done = cli("inv", "a.npy", name)
        assert done.code == 0, done.stderr


def assert_accepts_as_much(now, then):
    assert not now["choices"] or {*then["choices"]} <= {*now["choices"]}
    assert then["choices"] or not now["choices"]
    assert now["required"] <= then["required"]
    assert now["repeats"] >= then["repeats"]


class TestSurface:
    @each("surface", "commands")
    def test_command(self, today, release, name, then):
        now = today["commands"][name]
        assert len(now["arguments"]) >= len(then["arguments"])
        for new, old in zip(now["arguments"], then["arguments"], strict=False):
            assert_accepts_as_much(new, old)
        for flag, old in then["flags"].items():
            new = now["flags"][flag]
            assert_accepts_as_much(new, old)
            assert new["takes_value"] == old["takes_value"], flag
            assert old["required"] or new["default"] == old["default"], flag
        added = [new for flag, new in now["flags"].items() if flag not in then["flags"]]
        assert not any(
            new["required"] for new in added + now["arguments"][len(then["arguments"]) :]
        )

    @each("surface", "functions")
    def test_function(self, today, release, name, then):
        now = today["functions"][name]
        assert now["positional"][: len(then["positional"])] == then["positional"]
        assert {*now["required"]} <= {*then["required"]}
        assert now["defaults"] | then["defaults"] == now["defaults"]

    @pytest.mark.parametrize("release", RELEASES)
    def test_names_and_codes(self, today, release):
        then = recorded(release, "surface")
        assert {*then["exports"]} <= {*today["exports"]}
        for command, arrays in then["arrays"].items():
            assert {*arrays} <= {*today["arrays"][command]}
        for codes in ("info_codes", "exit_codes"):
            assert then[codes].items() <= today[codes].items()
