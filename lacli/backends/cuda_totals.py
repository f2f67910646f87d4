"""Adds terms that lie on a GPU to a reduction, with the bits that the CPU would give."""

from math import prod
from typing import Any

import numpy as np

from lacli.backends.cuda_devices import cuda_errors, native
from lacli.backends.cuda_items import GpuItems
from lacli.backends.routes import Machine
from lacli.backends.totals import Total, state_size

#: Totals of up to so many bytes are quick to fetch, however few their terms.
_SMALL_BYTES = 64 << 10


def add_on_gpu(total: Total, start: int, terms: GpuItems, info: Any, machine: Machine) -> None:
    """`info` is on the GPU too, or None if no item has failed."""
    node, batch = total.node, total.batch
    size = state_size(node, batch)
    if 8 * size > max(terms.nbytes, _SMALL_BYTES):
        # Each total has so few terms that they are the smaller thing to fetch.
        failed = None if info is None else np.asarray(info) != 0
        return total.add(start, np.asarray(terms), failed, machine)
    kept = tuple(1 if axis in node.axes else extent for axis, extent in enumerate(batch))
    places = None
    if prod(kept) > 1:
        places = GpuItems.broadcast_index(terms.gpu, kept, batch, start, start + len(terms))
    state = GpuItems.zeros(terms.gpu, (size,), np.dtype(np.int64))
    with cuda_errors():
        native().reduce(
            "sum" if node.function == "mean" else node.function,
            terms.native,
            np.finfo(terms.dtype).bits == 32,
            *(None if x is None else x.native for x in (places, info)),
            state.native,
            prod(kept),
        )
    total.absorb(Total(node, batch, np.asarray(state)), 0)
