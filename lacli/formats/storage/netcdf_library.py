"""The netCDF4 library, imported and called with the care that it needs."""

import os
from threading import RLock
from typing import Any

from lacli.errors import InputError

#: The C library is not thread-safe, even across files, and netCDF4 releases the GIL around it.
LOCK = RLock()


def import_library(need: str) -> Any:
    """`need` begins the message if it is missing."""
    plugins_chosen = "HDF5_PLUGIN_PATH" in os.environ
    try:
        import netCDF4
    except ImportError:
        raise InputError(f"{need}; install lacli's extra `formats`, which brings netCDF4") from None
    if not plugins_chosen:
        # The import sets it to filters made for netCDF4's copy of HDF5, which h5py's would load.
        os.environ.pop("HDF5_PLUGIN_PATH", None)
    return netCDF4
