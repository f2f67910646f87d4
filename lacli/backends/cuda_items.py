"""The arrays of a formula on a GPU, with as much of NumPy's indexing as its solvers use."""

from itertools import accumulate
from math import prod
from operator import mul
from typing import Any, Self

import numpy as np

from lacli.arrays import Array, Shape
from lacli.backends.cuda_arrays import CudaArray
from lacli.backends.cuda_devices import cuda_errors, native

_INDEX = np.dtype(np.int64)


class GpuItems(CudaArray):
    """C-contiguous, and indexed along its first axis: by a slice, or by an array of places."""

    @classmethod
    def of(cls, gpu: int, items: Any, dtype: np.dtype[Any]) -> Self:
        """A copy only if it has to be."""
        if isinstance(items, cls) and items.dtype == dtype:
            return items
        if isinstance(items, CudaArray):
            return cls(items.native).reshape(items.shape, dtype)
        array = cls.empty(gpu, items.shape, dtype)
        array.write(0, items)
        return array

    @classmethod
    def zeros(cls, gpu: int, shape: Shape, dtype: np.dtype[Any]) -> Self:
        array = cls.empty(gpu, shape, dtype)
        with cuda_errors():
            array.native.clear()
        return array

    @classmethod
    def broadcast_index(cls, gpu: int, own: Shape, batch: Shape, start: int, stop: int) -> Self:
        """Which item of an array with the batch axes `own` each of these places uses."""
        inner_first = (own[::-1] + (1,) * len(batch))[: len(batch)]
        steps = zip(inner_first, accumulate(inner_first, mul, initial=1), strict=False)
        strides = [step * (extent > 1) for extent, step in steps]
        index = cls.empty(gpu, (stop - start,), _INDEX)
        with cuda_errors():
            native().fill_index(index.native, start, batch[::-1], strides)
        return index

    def reshape(self, shape: Shape, dtype: np.dtype[Any] | None = None) -> Self:
        return self if dtype is None and shape == self.shape else super().reshape(shape, dtype)

    def for_users(self) -> CudaArray:
        return CudaArray(self.native)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, places: "slice | Array | GpuItems") -> Self:
        if isinstance(places, slice):
            start, stop, _ = places.indices(len(self))
            whole = stop - start == len(self)
            return self if whole else type(self)(self.native.rows(start, stop - start))
        taken = self.empty(self.gpu, (len(places), *self.shape[1:]), self.dtype)
        with cuda_errors():
            index = self.of(self.gpu, places, _INDEX)
            native().move_items(len(places), self.native, index.native, taken.native, None)
        return taken

    def __setitem__(self, places: Array, items: Any) -> None:
        """`items` may be one number."""
        if not getattr(items, "shape", ()):
            items = np.full((1, *self.shape[1:]), items, self.dtype)
        given, index = self.of(self.gpu, items, self.dtype), self.of(self.gpu, places, _INDEX)
        with cuda_errors():
            native().move_items(len(places), given.native, None, self.native, index.native)
        # A read waits for the kernel. The borrower of a result may use it on any stream.
        index.read(0, np.empty(min(1, len(places)), _INDEX))

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    def tobytes(self) -> bytes:
        return np.asarray(self).tobytes()
