"""Builds and runs the C++ programs in this folder: the timers of MKL and Eigen, and a counter."""

import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lacli.arrays import Array

SOURCES = Path(__file__).parent
ARCHITECTURES = {"avx512": "skylake-avx512", "avx2": "haswell"}
#: The functions by which MKL asks for the processor's vendor; see mkl.cpp.
VENDOR_CHECKS = ("intel_cpu_true", "intel_cpu", "get_cpu_true", "get_cpu", "cpuiszen")


class Unavailable(Exception):
    """A program cannot be built. The message says what to install."""


def cache_folder() -> Path:
    """A changed source gets a new folder."""
    digest = sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*.?pp"))))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "lacli-benchmarks" / digest.hexdigest()[:12]


def _mkl_arguments(root: Path | None) -> list[str]:
    root = root or Path(os.environ.get("MKLROOT", sys.prefix))
    parts = [root / f"lib/libmkl_{part}.a" for part in ("intel_lp64", "sequential", "core")]
    if not all(path.exists() for path in [root / "include/mkl.h", *parts]):
        raise Unavailable(f"No MKL in {root}: pip install mkl-include mkl-static, or give --mkl.")
    return [
        *("-isystem", str(root / "include"), str(SOURCES / "mkl.cpp")),
        *(f"-Wl,--wrap=mkl_serv_{name}" for name in VENDOR_CHECKS),
        *("-Wl,--gc-sections", "-Wl,--start-group", *map(str, parts), "-Wl,--end-group"),
        *("-lpthread", "-lm", "-ldl"),
    ]


def _eigen_arguments(root: Path | None, dtype: str) -> list[str]:
    root = root or Path("/usr/include/eigen3")
    if not (root / "Eigen/Dense").exists():
        raise Unavailable(f"No Eigen in {root}: apt install libeigen3-dev, or give --eigen.")
    real = "float" if dtype == "float32" else "double"
    return ["-fno-math-errno", f"-DREAL={real}", "-isystem", str(root), str(SOURCES / "eigen.cpp")]


def program(folder: Path, suite: str, dtype: str, isa: str, root: Path | None) -> Path:
    """The program in `folder`. If it is not there yet, it is built with the library at `root`."""
    if isa not in ARCHITECTURES:
        raise Unavailable("The specialists need an x86 processor with AVX2 or AVX-512.")
    path = folder.resolve() / isa / ("mkl" if suite == "mkl" else f"eigen-{_code(dtype)}")
    if not path.exists():
        arguments = _mkl_arguments(root) if suite == "mkl" else _eigen_arguments(root, dtype)
        print(f"Building {path}, which can take minutes.", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        compiler = [os.environ.get("CXX", "g++"), "-std=c++17", "-O3", "-DNDEBUG", "-s"]
        target = [f"-march={ARCHITECTURES[isa]}", "-static-libstdc++", "-static-libgcc"]
        subprocess.run([*compiler, *target, *arguments, "-o", path], check=True)
    return path


def _code(dtype: str | np.dtype) -> str:
    return np.dtype(dtype).str[1:]


def _output_of(*command: object) -> str:
    words = list(map(str, command))
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def describe_mkl(path: Path) -> str:
    """Its version, and the processors whose kernels it has chosen."""
    return _output_of(path).strip()


class Trial:
    """One program on one pair of stacks. They and its outputs pass through files in `folder`."""

    def __init__(self, path: Path, operation: str, a: Array, b: Array, folder: Path) -> None:
        self._command = [path, operation, _code(a.dtype), a.shape[1], len(a)]
        self._a, self._folder = a, folder
        np.stack([a, b]).tofile(folder / "input")

    def times(self, calls: int) -> dict[str, float]:
        """Microseconds per matrix in the fastest call of each variant."""
        text = _output_of(*self._command, calls, self._folder / "input", f"{self._folder}/")
        return {name: float(time) for name, time in map(str.split, text.splitlines())}

    def outputs(self, variant: str) -> dict[str, Array]:
        """Matrices x and y, vectors v and indices p."""
        a = self._a
        with (self._folder / variant).open("rb") as file:
            x, y = np.fromfile(file, a.dtype, 2 * a.size).reshape(2, *a.shape)
            v, p = (
                np.fromfile(file, dtype, a[..., 0].size).reshape(a.shape[:2])
                for dtype in (a.dtype, np.int32)
            )
        return {"x": x, "y": y, "v": v, "p": p}


def count_operations(isa: str, orders: list[int]) -> list[str]:
    """The lines of operation_counts.cpp. It includes the kernels, so it is built each time."""
    if isa not in ARCHITECTURES:
        raise Unavailable("Counting needs an x86 processor with AVX2 or AVX-512.")
    flags = ["-std=c++20", "-O2", "-ffp-contract=off", f"-march={ARCHITECTURES[isa]}"]
    flags += ["-Wno-psabi", f"-DLACLI_ISA_{isa}", f"-I{SOURCES.parents[1] / 'native'}"]
    with TemporaryDirectory() as folder:
        path = Path(folder, "operation_counts")
        source = SOURCES / "operation_counts.cpp"
        subprocess.run([os.environ.get("CXX", "g++"), *flags, source, "-o", path], check=True)
        return _output_of(path, *orders).splitlines()
