"""NetCDF 4: the netCDF4 library lays the file out, and the arrays are written as in any HDF5.

That library can write only to a path that it opens itself, and on one core. So it makes just the
frame, which holds the dimensions, the coordinates and the descriptions of the arrays.
"""

import json
import os
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.errors import InputError, LacliError, MachineError
from lacli.formats.sinks import disk
from lacli.formats.sinks.base import Compression, Contents
from lacli.formats.sinks.hdf5 import Hdf5Sink, root_attributes
from lacli.formats.sinks.staging import Destination
from lacli.formats.sinks.variables import Variable, Variables
from lacli.formats.storage.netcdf_library import LOCK, import_library

_COPY_BYTES = 1 << 20
#: How the attributes begin that the library keeps for itself.
_OF_THE_LIBRARY = ("_NC", "_nc", "_Netcdf", "_IsNetcdf", "_Superblock", "_Format", "_Codecs")


class NetcdfSink(Hdf5Sink):
    def __init__(
        self,
        destination: Destination,
        contents: Contents,
        compress: Compression | None,
        resume: bool = False,
        threads: int = 1,
    ) -> None:
        self._library = import_library(f"{destination.label} is written as NetCDF")
        self._variables, self._compress = Variables(contents), compress
        super().__init__(destination, contents, compress, resume, threads)
        self.warnings = self._variables.warnings

    def _lay_out(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self._write_frame(path := os.path.join(folder, "frame.nc"))
            with open(path, "rb") as frame:
                while data := frame.read(_COPY_BYTES):
                    disk.write_at(self._staged.descriptor, data, frame.tell() - len(data))
        self._open("r+")
        self._file.attrs.update(root_attributes(self.contents))
        for name in self._items:
            dataset = self._file[name]
            if dataset.size and not dataset.chunks:
                # HDF5 gives a variable its place in the file at the first write.
                dataset[(0,) * dataset.ndim] = np.zeros((), dataset.dtype)

    def _write_frame(self, path: str) -> None:
        try:
            with LOCK, self._library.Dataset(path, "w", auto_complex=True) as file:
                if self._compress == "zstd" and not file.has_zstd_filter():
                    raise InputError("netCDF4 finds no zstd filter here; give --compress gzip")
                for name, extent in self._variables.dimensions.items():
                    file.createDimension(name, extent)
                for name, variable in self._variables.coordinates.items():
                    values = self._variables.values(name)
                    created = _create(file, name, variable, values.dtype)
                    if values.size:
                        created[...] = values.astype(np.int8) if values.dtype == bool else values
                for name, variable in self._variables.arrays.items():
                    _create(file, name, variable, self._items[name].dtype, **self._storage(name))
        except LacliError:
            raise  # Of a coordinate that cannot be read.
        except (RuntimeError, OSError) as error:
            raise MachineError(
                f"cannot write {self.label}: netCDF4 failed on a temporary file ({error}); point "
                "TMPDIR at a folder with room for the coordinates"
            ) from None

    def _storage(self, name: str) -> dict[str, Any]:
        if not (chunks := self._keywords(name).get("chunks")):
            return {}
        if self._compress == "gzip":
            return {"chunksizes": chunks, "compression": "zlib", "complevel": 1, "shuffle": True}
        return {"chunksizes": chunks, "compression": "zstd", "complevel": 3}

    def _keywords(self, name: str) -> dict[str, Any]:
        return super()._keywords(name) if self.contents.nbytes(name) else {}

    def _difference(self) -> str | None:
        # A dimension of length 0 is an unlimited one, so its arrays have chunks in any case.
        every = self._items
        self._items = {name: item for name, item in every.items() if self.contents.nbytes(name)}
        try:
            return super()._difference()
        finally:
            self._items = every

    def _writer(self, name: str) -> Callable[[int, Array], None]:
        return super()._writer(name) if self.contents.nbytes(name) else lambda start, items: None


def _create(file: Any, name: str, variable: Variable, dtype: np.dtype[Any], **storage: Any) -> Any:
    attributes = {
        key: _attribute(value)
        for key, value in variable.attributes.items()
        if value is not None and not key.startswith(_OF_THE_LIBRARY)
    }
    # False keeps the library from writing the whole variable once before lacli does.
    fill: Any = None if dtype.kind == "O" else False
    mark = attributes.pop("_FillValue", "")
    if dtype.kind in "iu" and np.shape(mark) == (1,) and mark.astype(dtype) == mark:
        fill = mark[0]
    if dtype.kind == "b":
        attributes["dtype"] = "bool"  # By this xarray knows them.
    created = file.createVariable(
        name, _storable(dtype), variable.dimensions, fill_value=fill, **storage
    )
    created.set_auto_maskandscale(False)
    created.setncatts(attributes)
    return created


def _attribute(value: Any) -> Any:
    """NetCDF holds text and lists of numbers or of texts. Zarr's other values become JSON."""
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, str) for item in items):
        return value if items else ""
    if not any(isinstance(item, str | list | dict) for item in items):
        numbers = np.ravel(value)
        if numbers.dtype.kind in "biuf":
            return numbers.astype(_storable(numbers.dtype))
    return json.dumps(value, default=str)


def _storable(dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "f":
        return np.float32 if dtype.itemsize <= 4 else np.float64
    return {"b": np.int8, "O": str}.get(dtype.kind, dtype)
