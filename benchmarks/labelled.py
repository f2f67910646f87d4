"""Zarr to Zarr and NetCDF to NetCDF, beside HDF5 and beside a script with xarray.

Each run is a whole process that takes the SVD of 8×8 matrices along a time coordinate. The inputs
are as xarray saves them. Every figure is the best of several runs, and every output is checked.
"""

import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import dask.array
import h5py
import numpy as np
import xarray as xr

from benchmarks.common import add_names, describe_machine, section_parser
from benchmarks.files import LACLI, ORDER, PYTHON

#: A child's peak memory counts that of the process that started it, so a small one does.
STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, usage.ru_utime, usage.ru_stime, peak)
sys.exit(os.waitstatus_to_exitcode(status))
"""
SCRIPT = """
import sys, warnings, numpy, xarray
warnings.simplefilter("ignore")
a = xarray.open_dataset(sys.argv[1]).a.load()
cores = [["i", "k"], ["k"], ["k", "j"]]
u, s, vh = xarray.apply_ufunc(
    numpy.linalg.svd, a, input_core_dims=[["i", "j"]], output_core_dims=cores
)
result = xarray.Dataset({"u": u, "s": s, "vh": vh})
(result.to_zarr if sys.argv[2].endswith(".zarr") else result.to_netcdf)(sys.argv[2])
"""
#: The input, the output and the options of each case.
CASES = {
    "hdf5": ("in.h5", "out.h5", ()),
    "netcdf": ("in.nc", "out.nc", ()),
    "zarr": ("in.zarr", "out.zarr", ()),
    "zarr-raw": ("raw.zarr", "out.zarr", ()),
    "zarr-split": ("split.zarr", "out.zarr", ()),
    "zarr-zstd": ("in.zarr", "out.zarr", ("--compress", "zstd")),
    "xarray-netcdf": ("in.nc", "out.nc", None),
    "xarray-zarr": ("in.zarr", "out.zarr", None),
}
_CHUNK = 8192


class Cost(NamedTuple):
    seconds: float
    user: float
    system: float
    mebibytes: float


def save(stack: dask.array.Array, path: Path) -> None:
    """in.zarr is compressed; split.zarr also has the chunks that zarr-python picks by itself."""
    times = np.datetime64("2020-01-01", "s") + np.arange(len(stack))
    data = xr.Dataset({"a": (("time", "i", "j"), stack)}, {"time": times})
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            stack.store(file.create_dataset("a", stack.shape, stack.dtype))
    elif path.suffix == ".nc":
        data.to_netcdf(path)
    elif path.stem == "split":
        data.load().to_zarr(path)
    else:
        data.to_zarr(path, encoding={"a": {"compressors": None}} if path.stem == "raw" else {})


def measure(words: list[object], output: Path, last: np.ndarray) -> Cost:
    command = [*PYTHON, "-S", "-c", STOPWATCH, *map(str, words)]
    cost = Cost(*map(float, subprocess.check_output(command).split()))
    with h5py.File(output) if output.suffix == ".h5" else xr.open_dataset(output) as result:
        u, s, vh = (np.asarray(result[name][-1]) for name in ("u", "s", "vh"))
    np.testing.assert_allclose(u * s @ vh, last, atol=1e-13, rtol=0)
    shutil.rmtree(output) if output.is_dir() else output.unlink()
    return cost


def main(argv: list[str]) -> int:
    parser = section_parser(__name__, __doc__)
    add_names(parser, "--cases", CASES, CASES)
    parser.add_argument("--count", type=int, default=1_000_000, help="the number of matrices")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each case")
    options = parser.parse_args(argv)
    warnings.filterwarnings("ignore", "Consolidated metadata")
    print(describe_machine(["xarray", "zarr", "netCDF4"]))
    print(f"{options.count:,} matrices{'wall s':>14}{'user s':>9}{'system s':>9}{'MiB':>7}")
    shape = (options.count, ORDER, ORDER)
    stack = dask.array.random.default_rng(0).standard_normal(shape, chunks=(_CHUNK, -1, -1))
    last = stack[-1].compute()
    with tempfile.TemporaryDirectory() as name:
        for case in options.cases:
            *files, more = CASES[case]
            source, output = (Path(name, file) for file in files)
            if not source.exists():
                save(stack, source)
            words = [*LACLI, "svd", source, output, "--quiet", *(more or ())]
            if more is None:
                words = [*PYTHON, "-c", SCRIPT, source, output]
            runs = [measure(words, output, last) for _ in range(options.repeat)]
            wall, user, system, _ = map(min, zip(*runs, strict=True))
            peak = max(run.mebibytes for run in runs)
            print(f"  {case:22}{wall:8.2f}{user:9.2f}{system:9.2f}{peak:7,.0f}", flush=True)
    return 0
