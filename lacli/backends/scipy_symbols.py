"""The addresses of SciPy's BLAS and LAPACK, from its public Cython modules."""

import ctypes
import sys
from contextlib import nullcontext
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

from _lacli import host

from lacli import headroom
from lacli.errors import MachineError


@cache
def lapack_pointers() -> dict[str, int]:
    """The address of every routine, by its name such as "dgesdd"."""
    pointers = {
        name: host.capsule_address(capsule)
        for module in cython_modules()
        for name, capsule in module.__pyx_capi__.items()
    }
    # ilaver writes three integers; 32-bit ones leave the upper halves alone.
    version = [ctypes.c_int64(-1) for _ in range(3)]
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(pointers["ilaver"])(*map(ctypes.byref, version))
    if version[0].value >= 0:
        raise MachineError(
            "this SciPy was built with 64-bit LAPACK integers; install SciPy's standard wheel"
        )
    return pointers


@cache
def cython_modules() -> list[Any]:
    names = ("scipy.linalg.cython_blas", "scipy.linalg.cython_lapack")
    loaded = names[0] in sys.modules
    if not loaded:
        headroom.require_room(headroom.LOADED_BYTES, "LAPACK")
    # The library's threads are also those of the caller's own SciPy, so it keeps them if it can.
    unchanged = loaded or headroom.openblas_threads_fit()
    with nullcontext() if unchanged else headroom.loading_with_one_thread():
        return [_extension(name) for name in names]


def _extension(name: str) -> Any:
    """Loads just this file: a plain import runs all of scipy.linalg, and takes ten times as long,
    more than the rest of a small run. It remains for a SciPy that is laid out otherwise."""
    if name in sys.modules:
        return sys.modules[name]
    scipy = find_spec("scipy")
    if scipy is None:
        raise MachineError("SciPy, which supplies LAPACK, is missing; pip install scipy")
    folders = [str(Path(folder, "linalg")) for folder in scipy.submodule_search_locations or ()]
    spec = PathFinder.find_spec(name, folders)
    if spec is None or spec.loader is None:
        return import_module(name)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    if "scipy.linalg" not in sys.modules:
        # Cython registers the module, and a later import would not bind it to its parent.
        sys.modules.pop(name, None)
    return module
