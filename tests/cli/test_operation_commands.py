"""The solvers and their kin from file to file, and through `check`, `verify` and `diff`."""

import json

import h5py
import numpy as np
import pytest

import lacli


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LACLI_DEVICE", raising=False)
    draw = np.random.default_rng(0).standard_normal
    a = draw((40, 4, 4))
    reflectors, tau = np.linalg.qr(a[:, :, :3], mode="raw")
    spd = a @ a.mT + np.eye(4)
    arrays = {"a": a, "spd": spd, "one": spd[0], "tall": draw((4, 2)), "b": draw((40, 4, 2))}
    arrays |= {"v": draw((40, 4)) / 9, "bands": draw((40, 3, 4)), "u": np.linalg.cholesky(spd).mT}
    arrays |= {"reflectors": reflectors.mT, "tau": tau}
    with h5py.File("in.h5", "w") as file:
        file.update(arrays)
    return arrays


@pytest.mark.parametrize(
    ("command", "names", "options"),
    [
        ("tridiagonal", "spd", {"uplo": "upper", "only": "d,e,q,reflectors,tau"}),
        ("householder-product", "reflectors tau", {"full": True}),
        ("cholesky-update", "u v", {"uplo": "upper", "downdate": True}),
        ("logdet", "a", {}),
        ("solve", "a b", {"only": "x,rcond"}),
        ("solve", "one v", {"assume": "positive", "vector": True}),
        ("tridiagonal-solve", "bands v", {"vector": True}),
        ("inv", "a", {"only": "inverse,rcond"}),
        ("lstsq", "tall b", {"rtol": 1e-3, "only": "x,rank,s"}),
        ("lstsq", "tall v", {"vector": True}),
        ("eigh", "spd", {"metric": "one", "keep": 2, "descending": True}),
        ("lu", "a", {"only": "rcond"}),
        ("cholesky", "spd", {"only": "rcond"}),
    ],
)
def test_a_command_gives_what_its_function_gives_and_passes_the_checks(
    cli, data, command, names, options
):
    specs = [f"in.h5:{name}" for name in names.split()]
    metric = [f"in.h5:{options['metric']}"] if "metric" in options else []
    texts = options | ({"metric": metric[0]} if metric else {})
    flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in texts.items()]
    assert cli(command, *specs, "out.h5", *flags, "--memory", "4KiB").code == 0
    keywords = options | ({"metric": data[options["metric"]]} if metric else {})
    function = getattr(lacli, command.replace("-", "_"))
    expected = vars(function(*map(data.get, names.split()), **keywords))
    with h5py.File("out.h5") as file:
        assert file.keys() == expected.keys()
        for name, array in expected.items():
            np.testing.assert_array_equal(file[name][()], array, strict=True)

    verified = cli("verify", *specs, *metric, "out.h5", "--json")
    assert (verified.code, json.loads(verified.stdout)["matrices"]) == (0, 40)
    assert cli(command, *specs, "out.npz", *flags, "--dtype", "float32").code == 0
    assert cli("diff", "out.h5", "out.npz").code == 0


def test_the_metric_follows_axes_and_its_code_is_explained(cli, data):
    metric = data["spd"].copy()
    metric[7, 1, 1] = -1
    np.save("a.npy", data["spd"].T)
    np.save("b.npy", metric.T)
    done = cli("eigh", "a.npy", "out.h5", "--metric", "b.npy", "--axes", "0,1")
    assert done.code == 1
    assert "leading minor 6 − n of the n×n metric" in done.stderr
    assert "metric" in cli("check", "out.h5", "--json").stdout
    assert cli("verify", "a.npy", "b.npy", "out.h5").code == 0
    assert "lacli verify A METRIC RESULT" in cli("verify", "a.npy", "out.h5").stderr


def test_two_inputs_imply_a_metric_in_the_result_of_another_program(cli, data):
    np.savez("theirs.npz", **vars(lacli.eigh(data["spd"], metric=data["one"])))
    assert cli("verify", "in.h5:spd", "in.h5:one", "theirs.npz", "--command", "eigh").code == 0
    assert cli("verify", "in.h5:spd", "theirs.npz", "--command", "eigh").code == 1


def test_check_explains_a_code_by_the_options(cli):
    np.save("a.npy", -np.eye(4))
    assert cli("solve", "a.npy", "in.h5:b", "out.h5", "--assume", "positive").code == 1
    assert "not positive definite" in cli("check", "out.h5", "--json").stdout
