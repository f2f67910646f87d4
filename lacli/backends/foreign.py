"""The arrays of other libraries, as ones that a solver takes. Imports none of those libraries."""

import sys
from contextlib import nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from _lacli import host

from lacli.arrays import Array
from lacli.errors import InputError

if TYPE_CHECKING:
    from lacli.backends.cuda_arrays import CudaArray

#: DLPack's numbers for a GPU's own memory, and for managed memory, which moves to where it is used.
_CUDA_MEMORY = (2, 13)


def adopt(array: Any) -> "Array | CudaArray":
    """A view of it on the NVIDIA GPU where it lies, or else a NumPy array of the same values."""
    if type(array) is np.ndarray and array.dtype.isbuiltin != 2:
        return array
    torch = sys.modules.get("torch")
    if torch and type(array) is torch.Tensor and (view := _plain_tensor(torch, array)):
        return view
    with host.DefaultFloatMode():
        if not isinstance(array, (np.ndarray, list, tuple)):
            array = _gathered(_resolved(array))
            if (gpu := _gpu_holding(array)) is not None:
                return _borrow(array, gpu)
        return _on_host(array)


def _plain_tensor(torch: Any, tensor: Any) -> "CudaArray | None":
    """A view of an ordinary tensor on a GPU, whose pending work is on our own stream. Finding that
    out the general way, and asking PyTorch to order the two streams, is slow beside a small call.
    """
    if not tensor.is_cuda or tensor.requires_grad or tensor.is_conj() or tensor.is_neg():
        return None
    gpu = tensor.get_device()
    ordinary = torch.float64, torch.float32, torch.complex128, torch.complex64
    if tensor.dtype not in ordinary or tensor.layout is not torch.strided:
        return None
    # The public way to the stream builds an object, slowly. PyTorch calls AMD's GPUs CUDA too.
    stream_on = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    if torch.version.hip or not stream_on or stream_on(gpu) != 0:
        return None
    try:
        capsule = torch.utils.dlpack.to_dlpack(tensor)
    except (BufferError, RuntimeError):
        return None  # The general way says why.
    return _cuda_array().of_capsule(capsule, gpu)


@cache
def _cuda_array() -> "type[CudaArray]":
    from lacli.backends.cuda_arrays import CudaArray

    return CudaArray


def _resolved(array: Any) -> Any:
    """A PyTorch tensor whose memory holds its values, in a dtype that NumPy has.

    A tensor may only note that it is negated or conjugated, and DLPack drops the note of the sign.
    """
    if not hasattr(array, "resolve_neg"):
        return array
    tensor = array.detach().resolve_conj().resolve_neg()
    name = str(tensor.dtype).removeprefix("torch.")
    if name.startswith(("bfloat", "float8")):
        return tensor.float()
    return tensor.cfloat() if name == "complex32" else tensor


def _gathered(array: Any) -> Any:
    """A JAX array that is spread over several devices, on the first of them."""
    devices = getattr(getattr(array, "sharding", None), "device_set", ())
    if len(devices) < 2:
        return array
    if not array.is_fully_addressable:
        raise InputError("parts of this array lie in other processes; give it one local shard")
    return array.to_device(min(devices, key=lambda device: device.id))


def _gpu_holding(array: Any) -> int | None:
    try:
        memory, index = array.__dlpack_device__()
    except (AttributeError, BufferError):
        # Whatever has no place that DLPack can name may still copy itself to the host.
        return None
    return int(index) if memory in _CUDA_MEMORY else None


def _borrow(array: Any, gpu: int) -> "CudaArray":
    torch = sys.modules.get("torch")
    # PyTorch exports only from its current device, which it keeps track of by itself.
    with torch.cuda.device(gpu) if torch and torch.is_tensor(array) else nullcontext():
        return _cuda_array().borrow(array, gpu)


def _on_host(array: Any) -> Array:
    try:
        values = np.asarray(array)
    except TypeError as error:
        raise InputError(f"cannot take this array: {error}") from None
    if values.dtype.isbuiltin == 2:
        # Another package has defined it, as ml_dtypes does JAX's bfloat16, float8 and int4.
        exact = (dtype for dtype in ("i1", "f4", "c8") if np.can_cast(values.dtype, dtype))
        values = values.astype(next(exact, values.dtype), copy=False)
    if hasattr(array, "mask") and isinstance(array, np.ma.MaskedArray):
        # Masked entries are missing data.
        return np.where(array.mask, np.nan, values)
    return values
