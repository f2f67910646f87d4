"""Arrays in a GPU's memory, which come and go by DLPack."""

from typing import Any, Self

import numpy as np

from lacli.arrays import Array, Shape
from lacli.backends.cuda_devices import cuda_errors, native, start_gpu
from lacli.errors import InputError

#: DLPack's number for CUDA memory, and its name for the legacy default stream.
CUDA, LEGACY_STREAM = 2, 1
#: DLPack's code and bits for each dtype.
DLPACK_TYPES = {
    dtype: ({"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}[dtype.kind], 8 * dtype.itemsize)
    for dtype in map(np.dtype, "?bhilBHILefdFD")
}
#: NumPy has no bfloat16, so that goes by the dtype that it widens to.
DTYPES = {code: dtype for dtype, code in DLPACK_TYPES.items()} | {(4, 16): np.dtype(np.float32)}

#: The shape and dtype of an array, and the number of its GPU.
Layout = tuple[Shape, np.dtype[Any], int]


def _layout_of(held: Any) -> Layout:
    if (dtype := DTYPES.get(held.dtype)) is None:
        raise InputError("this CUDA array has a dtype that NumPy lacks; convert it to float32")
    return tuple(held.shape), dtype, held.device


class CudaArray:
    """An array on a GPU. `torch.from_dlpack`, `cupy.from_dlpack` and `jax.dlpack.from_dlpack` take
    it without a copy, and `numpy.asarray` copies it to the host."""

    def __init__(self, held: Any, layout: Layout | None = None) -> None:
        """Giving the layout saves the time to ask `held` for it."""
        #: The same array as the CUDA module takes it.
        self.native = held
        self.shape, self.dtype, self.gpu = layout or _layout_of(held)

    @classmethod
    def borrow(cls, array: Any, gpu: int) -> Self:
        """Another library's array, whose pending work comes before ours."""
        start_gpu(gpu)
        # Each GPU has streams of its own, and a library orders those of the current one.
        with cuda_errors(), native().CurrentDevice(gpu):
            try:
                capsule = array.__dlpack__(stream=LEGACY_STREAM)
            except (BufferError, RuntimeError) as error:
                raise InputError(f"cannot take this CUDA array: {error}") from None
        return cls.of_capsule(capsule, gpu)

    @classmethod
    def of_capsule(cls, capsule: Any, gpu: int) -> Self:
        start_gpu(gpu)
        return cls(native().Array(capsule))

    @classmethod
    def empty(cls, gpu: int, shape: Shape, dtype: np.dtype[Any]) -> Self:
        with cuda_errors():
            return cls(native().Array.empty(gpu, shape, DLPACK_TYPES[dtype]))

    def reshape(self, shape: Shape, dtype: np.dtype[Any] | None = None) -> Self:
        """C-contiguous, and a copy only if it has to be."""
        wanted = self.native.dtype if dtype is None else DLPACK_TYPES[dtype]
        with cuda_errors():
            return type(self)(self.native.converted(shape, wanted))

    def read(self, first: int, out: Array) -> None:
        """Fills `out` with the items from `first` on."""
        with cuda_errors():
            self.native.transfer(first, out, False)

    def write(self, first: int, items: Array) -> None:
        with cuda_errors():
            self.native.transfer(first, np.asarray(items, self.dtype, order="C"), True)

    def for_kernels(self) -> Any:
        return self.native.capsule(False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self.gpu

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        # A result is complete when it is returned, so no stream has to wait for it.
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("lacli's results are not copied on export; use numpy.asarray")
        return self.native.capsule(True)

    def __array__(self, dtype: np.dtype[Any] | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("an array on a GPU has to be copied to reach the host")
        dense = self.reshape(self.shape, self.dtype)
        out = np.empty(self.shape, self.dtype)
        dense.read(0, out)
        return out if dtype is None else out.astype(dtype, copy=False)

    def __repr__(self) -> str:
        return f"CudaArray(shape={self.shape}, dtype={self.dtype}, device='cuda:{self.gpu}')"
