"""Takes any kind of array, and gives the results that kind again.

The functions behind `any_arrays` see plain NumPy arrays, or a `CudaArray` where the data lie on a
GPU, and may return either.
"""

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np

from lacli.backends import adopt
from lacli.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
#: Given the inputs and the outputs, the input whose subclass of ndarray each output takes, if any.
Heirs = Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]]

_LIBRARIES = {"torch": "Tensor", "jax": "Array", "cupy": "ndarray"}


def all_like_a(inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
    return [inputs[0]] * len(outputs)


def matrices_like_a(inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
    return [inputs[0] if x.ndim == np.ndim(inputs[0]) else None for x in outputs]


def solution_like_b(inputs: Sequence[Any], outputs: Sequence[Any]) -> list[Any]:
    return [inputs[1] if position < 2 else None for position in range(len(outputs))]


def any_arrays(count: int = 1, heirs: Heirs | None = None) -> Callable[[Function], Function]:
    """For a function whose first `count` parameters are arrays."""

    def decorate(function: Function) -> Function:
        general = _Adapter(function, count, heirs).call
        plain, last = np.ndarray, count - 1

        @wraps(function)
        def with_any_arrays(*given: Any, **named: Any) -> Any:
            if count < 3 and len(given) > last and type(given[0]) is plain is type(given[last]):
                return function(*given, **named)
            if len(given) == 1 == count and type(given[0]) is list:
                return function(np.asarray(given[0]), **named)
            return general(given, named)

        with_any_arrays.__module__ = __package__
        return cast(Function, with_any_arrays)

    return decorate


class _Adapter:
    def __init__(self, function: Callable[..., Any], count: int, heirs: Heirs | None) -> None:
        self._function, self._count, self._heirs = function, count, heirs
        self._signature = inspect.signature(function)

    def call(self, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        if len(given) < self._count:
            bound = self._signature.bind(*given, **named)
            given, named = bound.args, bound.kwargs
        inputs, others = given[: self._count], given[self._count :]
        if {np.ndarray, list, tuple}.issuperset(map(type, inputs)):
            return self._function(*map(np.asarray, inputs), *others, **named)

        libraries = [_library_of(x) for x in inputs]
        if len(known := {*filter(None, libraries)}) > 1:
            raise TypeError(f"these arrays come from {' and '.join(sorted(known))}; give one kind")
        # Arrays with units, and lazy ones, have versions of NumPy's functions of their own.
        if not known and (special := [*filter(_overrides_numpy, inputs)]):
            return self._by_numpy(type(special[0]))(*given, **named)
        for array, library in zip(inputs, libraries, strict=True):
            _refuse_tracked(array, library)

        arrays = [adopt(x) for x in inputs]
        result = self._function(*arrays, *others, **named)
        outputs = [*result] if isinstance(result, tuple) else [result]
        if known:
            # With an input on a GPU, the results lie there.
            foreign = [k for k, library in enumerate(libraries) if library]
            model = min(foreign, key=lambda k: isinstance(arrays[k], np.ndarray))
            outputs = [*map(partial(_EXPORTS[known.pop()], inputs[model]), outputs)]
        elif self._heirs:
            outputs = [*map(_as_subclass, self._heirs(inputs, outputs), outputs)]
        if not isinstance(result, tuple):
            return outputs[0]
        return getattr(result, "_make", tuple)(outputs)

    def _by_numpy(self, kind: type) -> Any:
        name = self._function.__name__
        if not hasattr(np.linalg, name):
            raise TypeError(
                f"{name} would lose what this {kind.__name__} holds beside its numbers, such as "
                "units; give it numpy.asarray of that"
            )
        return getattr(np.linalg, name)


def _library_of(array: Any) -> str | None:
    for name, kind in _LIBRARIES.items():
        if isinstance(array, getattr(sys.modules.get(name), kind, ())):
            return name
    return None


def _overrides_numpy(array: Any) -> bool:
    usual = np.ndarray.__array_function__
    return getattr(type(array), "__array_function__", usual) is not usual


def _refuse_tracked(array: Any, library: str | None) -> None:
    """A result without its derivatives would silently cut a model's gradient."""
    if library == "torch":
        tangent = sys.modules["torch"].autograd.forward_ad.unpack_dual(array).tangent
        if array.requires_grad or tangent is not None:
            raise InputError(
                "this tensor requires gradients, and lacli computes no derivatives; "
                "give it tensor.detach(), or use torch.linalg"
            )
    elif library == "jax" and isinstance(array, sys.modules["jax"].core.Tracer):
        raise InputError(
            "JAX is tracing this array, for jit, grad or vmap, and lacli needs its values and "
            "computes no derivatives; call it outside of those, or use jax.numpy.linalg"
        )


def _as_subclass(model: Any, array: Any) -> Any:
    wrap = getattr(model, "__array_wrap__", None)
    return wrap(array) if wrap and isinstance(array, np.ndarray) else array


def _is_on_gpu(array: Any) -> bool:
    return not isinstance(array, np.ndarray | np.generic | int)


def _to_torch(model: Any, array: Any) -> Any:
    torch = sys.modules["torch"]
    if _is_on_gpu(array):
        return torch.from_dlpack(array)
    return torch.from_numpy(np.asarray(array, order="C")).to(model.device)


def _to_jax(model: Any, array: Any) -> Any:
    jax = sys.modules["jax"]
    if _is_on_gpu(array):
        return jax.dlpack.from_dlpack(array)
    return jax.device_put(array, min(model.devices(), key=lambda device: device.id))


def _to_cupy(model: Any, array: Any) -> Any:
    cupy = sys.modules["cupy"]
    with model.device:
        return cupy.from_dlpack(array) if _is_on_gpu(array) else cupy.asarray(array)


_EXPORTS = {"torch": _to_torch, "jax": _to_jax, "cupy": _to_cupy}
