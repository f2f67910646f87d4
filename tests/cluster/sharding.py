"""What the tests of shards and of clusters share: inputs, and results as plain values."""

import json
from pathlib import Path

import h5py
import numpy as np


def save_inputs():
    """a.npy has three matrices that fail, and none is Hermitian; b.npy broadcasts against it."""
    random = np.random.default_rng(0)
    a = random.standard_normal((11, 3, 4, 4))
    a[2, 1] = a[9, 0] = a[9, 2] = np.nan
    np.save("a.npy", a)
    np.save("b.npy", random.standard_normal((3, 4, 2)))
    np.save("one.npy", a[0, 0])
    np.save("none.npy", a[:0])
    with h5py.File("z.h5", "w") as file:
        file["z"] = (random.standard_normal((7, 3, 5, 2)) @ [1, 1j]).astype(np.complex64)


def contents(output):
    """The attributes and the bits of a result, read without lacli."""
    path = Path(output)
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            attributes, arrays = dict(file.attrs), {name: file[name][()] for name in file}
    elif path.suffix in (".nc", ".zarr"):
        import xarray as xr

        options = {"auto_complex": True} if path.suffix == ".nc" else {"engine": "zarr"}
        data = xr.load_dataset(path, **options)
        attributes = data.attrs | {name: (x.dims, x.attrs) for name, x in data.variables.items()}
        arrays = {name: x.values for name, x in data.variables.items()}
        arrays |= {name: np.array(x.tolist()) for name, x in arrays.items() if x.dtype.kind in "OT"}
    elif path.suffix in (".csv", ".nii", ".parquet"):
        attributes, arrays = {}, {"": np.fromfile(path, np.uint8)}
    elif path.suffix == ".npz":
        with np.load(path) as file:
            arrays = dict(file)
        attributes = json.loads(arrays.pop("lacli.json"))
    elif path.suffix == ".npy":
        attributes, arrays = {}, {"": np.load(path)}
    else:
        attributes = json.loads((path / "lacli.json").read_text())
        arrays = {file.stem: np.load(file) for file in path.glob("*.npy")}
    return attributes, {name: (x.shape, x.dtype, x.tobytes()) for name, x in arrays.items()}


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())
