"""The jobs of docs/recipes.md, run as they are written, give the numbers of NumPy and SciPy."""

import csv
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

ROOT = Path(__file__).parents[2]


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Runs the commands under a heading, or those of a whole page."""
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)

    def run(heading, page="recipes.md"):
        text = (ROOT / "docs" / page).read_text(encoding="utf-8")
        section = text.split(f"# {heading}\n")[1].split("\n## ")[0]
        script = "".join(re.findall(r"^```sh\n(.*?)^```$", section, re.DOTALL | re.MULTILINE))
        for command in re.findall(r"(?:'[^']*'|[^'\n])+", script):
            program, *words = shlex.split(command)
            if program != "lacli":
                subprocess.run(command, shell=True, check=True)
                continue
            done = cli(*words)
            assert (done.code, "warning" in done.stderr) == (0, False), f"{command}\n{done.stderr}"
        for picture in re.findall(r"\S+\.png", script):
            assert Path(picture).read_bytes().startswith(b"\x89PNG")

    return run


def image(name):
    return nibabel.load(name).get_fdata()


def dataset(file, name):
    with h5py.File(file) as opened:
        return opened[name][()]


def rows_of(file, **dialect):
    with open(file, encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened, **dialect))


def columns(file, prefix):
    rows = rows_of(file)
    return np.array([[float(row[x]) for x in row if x.startswith(prefix)] for row in rows])


def sample_tensors():
    tensors = image("sample_data/tensors.nii.gz")[..., [[0, 1, 2], [1, 3, 4], [2, 4, 5]]]
    return *np.linalg.eigh(tensors), image("sample_data/mask.nii.gz") > 0


def test_anisotropy(follow):
    follow("An anisotropy map in a mask")
    w, v, mask = sample_tensors()
    raised = w.clip(1e-9)
    fa = np.sqrt(1.5 * raised.var(-1) / (raised**2).mean(-1)) * mask
    assert_allclose(image("fa.nii.gz"), fa, atol=1e-6)
    assert_allclose(image("maps/md.nii.gz"), w.mean(-1) * mask, rtol=1e-6)
    assert_allclose(abs(np.vecdot(image("maps/v1.nii.gz"), v[..., -1])), mask, atol=1e-5)
    assert_allclose(np.load("md.npy"), w[fa > 0.5].mean(), rtol=1e-6)


def test_the_page_on_nifti(follow):
    follow("NIfTI images", "nifti.md")
    w, _, mask = sample_tensors()
    assert_allclose(image("maps/eigenvalues.nii.gz"), w * mask[..., None], atol=1e-8)
    assert_allclose(image("md.nii.gz"), w.mean(-1), atol=1e-9)


def logarithms(matrices):
    w, v = np.linalg.eigh(matrices)
    return v * np.log(w)[:, None] @ v.mT


def test_tangent_features(follow):
    follow("EEG epochs to tangent features")
    shrunk = []
    for epoch in np.load("sample_data/epochs.npy"):
        (n, samples), plain = epoch.shape, np.cov(epoch, bias=True)
        square, trace = np.trace(plain @ plain), np.trace(plain)
        weight = min((square + trace**2) / (samples + 1) / (square - trace**2 / n), 1)
        shrunk.append((1 - weight) * plain + weight * trace / n * np.eye(n))
    assert_allclose(dataset("covariances.h5", "C"), shrunk, rtol=1e-11)
    reference = linalg.expm(logarithms(shrunk).mean(0))
    whitener, (row, column) = linalg.inv(linalg.sqrtm(reference)), np.triu_indices(n)
    tangents = logarithms(whitener @ shrunk @ whitener)
    expected = tangents[:, row, column] * np.where(row == column, 1, np.sqrt(2))
    assert_allclose(columns("features.csv", "feature"), expected, atol=1e-11)


def test_capacity(follow):
    follow("Channel capacity")
    channels = dataset("sample_data/channels.h5", "channel").astype(complex)
    gains = np.linalg.svdvals(channels) ** 2 / np.mean(abs(channels) ** 2)
    ratios = 10 ** (np.arange(0, 31, 5) / 10)
    expected = [np.log2(1 + ratio / 2 * gains).sum(-1).mean() for ratio in ratios]
    assert_allclose(dataset("capacity.h5", "capacity"), expected, rtol=1e-6)


def test_density_of_states(follow):
    follow("A density of states")
    levels = np.linalg.eigvalsh(dataset("sample_data/graphene.h5", "hamiltonian").astype(complex))
    energies, density = np.linspace(-10, 10, 401), dataset("density.h5", "density")
    expected = 2 * stats.norm.pdf(energies[:, None], levels.ravel(), 0.15).mean(-1)
    assert_allclose(density, expected, atol=1e-12)
    assert abs(energies[density.argmax()]) == pytest.approx(2.7, abs=0.06)


def test_a_stiff_step(follow):
    follow("A stiff step with `expm`")
    rates = np.loadtxt("sample_data/decay.csv", delimiter=",", skiprows=1, usecols=range(1, 7))
    hours = np.linspace(0, 24, 97)[:, None, None]
    assert_allclose(columns("nuclides.csv", "x"), linalg.expm(rates * hours)[..., 0], rtol=1e-9)
    assert_allclose(dataset("day.h5", "exponential"), linalg.expm(24 * rates), rtol=1e-9)


def test_riccati(follow):
    follow("A Riccati equation")
    with np.load("sample_data/pendulums.npz") as file:
        a, b = file["A"], file["B"]
    x = np.array([linalg.solve_discrete_are(*ab, np.eye(4), 0.1) for ab in zip(a, b, strict=True)])
    gain = np.linalg.solve(0.1 + b.mT @ x @ b, b.mT @ x @ a)
    assert_allclose(dataset("control.h5", "X"), x, rtol=1e-9)
    assert_allclose(dataset("control.h5", "K"), gain, rtol=1e-9)
    residual, radius = np.load("worst.npy")
    assert residual < 1e-12
    assert radius == pytest.approx(abs(np.linalg.eigvals(a - b @ gain)).max())


def test_principal_stresses(follow):
    follow("Principal stresses from a spreadsheet")
    sheet = rows_of("sample_data/stresses.csv", delimiter=";")
    names = [["Sxx", "Sxy", "Sxz"], ["Sxy", "Syy", "Syz"], ["Sxz", "Syz", "Szz"]]
    stress = [[[float(row[x].replace(",", ".")) for x in line] for line in names] for row in sheet]
    w = np.linalg.eigvalsh(stress)[:, ::-1]
    mises = np.sqrt(((w - np.roll(w, 1, axis=1)) ** 2).sum(1) / 2)
    assert_allclose(columns("principal.csv", "s"), w, atol=1e-12)
    assert_allclose(columns("principal.csv", "mises")[:, 0], mises, rtol=1e-13)
    assert [row["Element"] for row in rows_of("principal.csv")] == [row["Element"] for row in sheet]


def test_the_samples_are_those_that_their_script_writes(tmp_path):
    shutil.copy(ROOT / "sample_data/make.py", tmp_path)
    runpy.run_path(tmp_path / "make.py", run_name="__main__")
    kept = {path.name for path in (ROOT / "sample_data").glob("*.*")} - {"README.md"}
    assert {path.name for path in tmp_path.iterdir()} == kept
    assert rows_of(tmp_path / "decay.csv") == rows_of(ROOT / "sample_data/decay.csv")
    assert_allclose(image(tmp_path / "tensors.nii.gz"), image(ROOT / "sample_data/tensors.nii.gz"))
