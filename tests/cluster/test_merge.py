"""Shards, joined in any order, are the result of a single run; all else is refused."""

import json
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sharding import contents, names, save_inputs

from lacli.pipeline import merge

SVD = ["svd", "z.h5"]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(merge, "_BLOCK_BYTES", 600)
    save_inputs()


@pytest.fixture
def shards(cli):
    def make(command, count, pattern="p{}.h5", *options):
        made = [pattern.format(number) for number in range(count)]
        for number, name in enumerate(made):
            done = cli(*command, name, "--shard", f"{number}/{count}", *options)
            assert done.code in (0, 1), done.stderr
        return made

    return make


def refused(done, *words):
    assert done.code == 2, done.stderr
    assert all(word in done.stderr for word in words), done.stderr
    assert not any(name.startswith("out") for name in names())


@pytest.mark.parametrize("virtual", [[], ["--virtual"]], ids=["copied", "virtual"])
@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("lu a.npy", 1),
        ("eigh a.npy --keep 2", 4),
        ("eig a.npy --select 2:-1", 3),
        ("qr a.npy --select 3:5", 4),
        ("svd a.npy --select 4:4", 2),
        ("svd none.npy", 2),
        ("solve a.npy b.npy", 3),
        ("trsm one.npy a.npy --uplo upper", 3),
        ("svd z.h5 --column-major", 3),
        ("qr z.h5 --axes 0,1 --dtype complex128", 2),
        ("svd z.h5 --only info", 2),
        ("schur a.npy --compress gzip", 2),
    ],
)
def test_merged_shards_are_a_single_run(cli, shards, command, count, virtual):
    single = cli(*command.split(), "single.h5")
    merged = cli("merge", *reversed(shards(command.split(), count)), "out.h5", *virtual)
    assert merged.code == single.code, merged.stderr
    assert contents("out.h5") == contents("single.h5")
    assert merged.stderr.partition("out.h5")[2] == single.stderr.partition("single.h5")[2]
    assert ("not Hermitian" in merged.stderr) == ("not Hermitian" in single.stderr)
    assert cli("diff", "out.h5", "single.h5").code == 0


@pytest.mark.parametrize("output", ["{}.h5", "{}.npz", "{}/", "{}.npy"])
@pytest.mark.parametrize("kind", ["p{}.h5", "p{}.npz", "p{}/"])
def test_every_kind_of_shard_gives_every_kind_of_output(cli, shards, kind, output):
    command = [*SVD, "--column-major", "--only", "u"]
    cli(*command, output.format("single"))
    assert cli("merge", *shards(command, 3, kind), output.format("out")).code == 0
    assert contents(output.format("out")) == contents(output.format("single"))


@settings(derandomize=True, max_examples=12, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(-12, 12), st.integers(1, 6), st.randoms())
def test_any_selection_count_and_order(cli, shards, start, count, random):
    command = ["qr", "a.npy", f"--select={start}:", "--allow-failures"]
    cli(*command, "single.h5", "--compress", "gzip")
    paths = random.sample(shards(command, count), count)
    assert cli("merge", *paths, "out.h5", "--compress", "gzip", "--allow-failures").code == 0
    assert contents("out.h5") == contents("single.h5")


def test_a_shard_of_large_matrices_takes_the_route_of_the_whole(cli, shards):
    """Alone, one such matrix would go to threaded LAPACK."""
    np.save("large.npy", np.random.default_rng(1).standard_normal((2, 300, 300)))
    command = ["qr", "large.npy", "--threads", "2"]
    cli(*command, "single.h5")
    cli("merge", *shards(command, 2), "out.h5")
    assert contents("out.h5") == contents("single.h5")


def test_a_shard_can_be_split_again(cli, shards):
    cli(*SVD, "single.h5")
    halves, quarters = shards(SVD, 2, "half{}.h5"), shards(SVD, 4)
    assert cli("merge", halves[0], *quarters[2:], "out.h5").code == 0
    assert contents("out.h5") == contents("single.h5")
    os.remove("out.h5")
    refused(cli("merge", halves[0], *quarters[1:], "out.h5"), "overlap")
    refused(cli("merge", halves[0], quarters[3], "out.h5"), "gap", "1/2 to 3/4")


def test_gaps_and_duplicates(cli, shards):
    paths = shards(SVD, 9)
    refused(cli("merge", *paths[:3], *paths[4:], "out.h5"), "shard 3/9 is missing")
    refused(cli("merge", paths[1], "out.h5"), "0/9, 2/9", "3 more")
    refused(cli("merge", *paths, paths[4], "out.h5"), "overlap", "p4.h5")
    before = contents(paths[-1])
    refused(cli("merge", *paths), "8/9", "OUTPUT")
    refused(cli("merge", *paths, paths[-1], "--force"), "would replace")
    refused(cli("merge", *paths, "z.h5", "--force"), "would replace")
    assert contents(paths[-1]) == before


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("qr z.h5", "commands differ"),
        ("svd copy.h5", "inputs differ"),
        ("svd z.h5 --full", "--full"),
        ("svd z.h5 --only s", "--only"),
        ("svd z.h5 --select 1:", "--select"),
        ("svd z.h5 --column-major", "--column-major"),
    ],
)
def test_shards_of_another_run(cli, shards, other, cause):
    shutil.copy2("z.h5", "copy.h5")
    paths = shards(SVD, 2)
    cli(*other.split(), paths[1], "--shard", "1/2")
    refused(cli("merge", *paths, "out.h5"), cause)


def test_shards_of_a_changed_input_or_another_version_or_edited(cli, shards):
    paths = shards(SVD, 2)
    os.utime("z.h5", (1, 1))
    cli(*SVD, paths[1], "--shard", "1/2")
    refused(cli("merge", *paths, "out.h5"), "changed")
    with h5py.File(shards(SVD, 2)[1], "r+") as file:
        del file["s"]
    refused(cli("merge", *paths, "out.h5"), "do not fit")
    with h5py.File(paths[1], "r+") as file:
        file.attrs["lacli_version"] = "0.0.1"
    refused(cli("merge", *paths, "out.h5"), "0.0.1")


def test_bad_usage(cli, shards):
    for shard in ("2/2", "-1/2", "0/0", "1", "a/b"):
        refused(cli(*SVD, "out.h5", f"--shard={shard}"), "I/N")
    refused(cli("svd", "one.npy", "out.h5", "--shard", "0/2"), "batch axis")
    refused(cli(*SVD, "out.h5", "--virtual"), "--scheduler")
    refused(cli("merge", "a.npy", "out.h5"), "not a shard")
    refused(cli("merge", *shards(SVD, 2, "p{}.npz"), "out.h5", "--virtual"), "HDF5")
    paths = shards(SVD, 2)
    refused(cli("merge", *paths, "out.npz", "--virtual"), "HDF5")
    refused(cli("merge", *paths, "out.h5", "--virtual", "--compress", "gzip"), "--compress")


def test_shards_of_a_pipe_are_joined_with_a_warning(cli):
    for number in range(2):
        cli("lu", "-", f"p{number}.h5", "--shard", f"{number}/2", stdin=Path("b.npy").read_bytes())
    cli("lu", "b.npy", "single.h5")
    assert "pipes" in cli("merge", "p0.h5", "p1.h5", "out.h5").stderr
    assert contents("out.h5")[1] == contents("single.h5")[1]


def test_shards_of_several_devices(cli, shards):
    paths = shards(SVD, 3)
    for devices, joined in ((["cuda:0", "cuda:1", "cuda:1"], "cuda"), (["cpu"], "cpu, cuda")):
        for path, device in zip(paths, devices, strict=False):
            with h5py.File(path, "r+") as file:
                file.attrs.update(device=device, host_steps='["retries"]')
        done = cli("merge", *paths, "out.h5")
        attributes, _ = contents("out.h5")
        assert (attributes["device"], attributes["host_steps"]) == (joined, '["retries"]')
        assert ("warning" in done.stderr) == ("cpu" in joined)


def test_the_tools_take_a_single_shard(cli, shards):
    path = shards(SVD, 3)[1]
    cli(*SVD, "rows.h5", "--select", "2:4")
    for words in (["check", path], ["verify", "z.h5", path], ["diff", path, "rows.h5"]):
        done = cli(*words, "--json")
        assert (done.code, json.loads(done.stdout)["matrices"]) == (0, 2)


def test_a_virtual_result_moves_with_its_folder_and_needs_every_shard(cli, shards, monkeypatch):
    cli(*SVD, "single.h5")
    os.makedirs("run/100% é")
    cli("merge", *shards(SVD, 3, "run/100% é/%b{}.h5"), "run/out.h5", "--virtual")
    os.rename("run", "moved")
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    out = "../moved/out.h5"
    assert contents(out) == contents("../single.h5")
    with h5py.File(out) as file:
        assert all(file[name].is_virtual for name in file)
    tools = (["check", out], ["verify", "../z.h5", out], ["diff", out, "../single.h5"])
    assert [cli(*words).code for words in tools] == [0, 0, 0]

    os.remove("../moved/100% é/%b1.h5")
    for words in tools:
        refused(cli(*words), "%b1.h5", "missing")
    with h5py.File(out) as file:
        assert (file["info"][2:4] == -1).all()
        assert np.isnan(file["u"][2:4]).all()
        assert np.isnan(file["s"][2:4]).all()


def test_a_virtual_result_notices_a_replaced_shard(cli, shards):
    paths = shards(SVD, 2)
    cli("merge", *paths, "virtual.h5", "--virtual")
    shards(SVD, 2)
    assert cli("check", "virtual.h5").code == 0
    shutil.copy("z.h5", "other.h5")
    cli("svd", "other.h5", paths[0], "--shard", "0/2")
    refused(cli("check", "virtual.h5"), "p0.h5", "replaced")
