"""A formula on whole arrays in memory."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from lacli.backends.base import Block
from lacli.backends.formula import (
    WARNED_AT,
    FormulaSolver,
    item_outputs,
    scratch_outputs,
)
from lacli.backends.ledger import FormulaLedger
from lacli.backends.processor import Processor


def evaluate_whole(
    solver: FormulaSolver, stacks: Sequence[Any]
) -> tuple[dict[str, Any], FormulaLedger]:
    """Returns the arrays of the result, and the closed ledger."""
    plan, bound, home = solver.plan, solver.plan.bound, solver.home
    # Unless it computes where the results belong, arrays wait on the host between blocks.
    room = home if solver.device == home.name else Processor(solver.machine)
    batch, count = bound.batch, prod(bound.batch)
    ledger = FormulaLedger(bound, batch, solver.machine, shard=False)
    ledger.solver = solver
    items = [
        room.place(stack, bound.graph.dtype(node.kind)).reshape((prod(node.batch), *node.shape))
        for stack, node in zip(stacks, bound.inputs, strict=True)
    ]
    # The system gives zeros for nothing, and most codes are never touched.
    outputs = {
        name: (room.empty if name in bound.written else room.zeros)((count, *x.shape), x.dtype)
        for name, x in item_outputs(plan).items()
    }
    scratch = scratch_outputs(plan)
    each = sum(x.nbytes for x in scratch.values()) + solver.items.bytes_per_item
    each += 16 * sum(1 < len(x) < count for x in items)
    size = solver.block_size(each)
    buffers = {
        name: (np.empty if name == WARNED_AT else room.empty)((min(size, count), *x.shape), x.dtype)
        for name, x in scratch.items()
    }

    solver.run_once(items)
    for start in range(0, count, size):
        stop = min(start + size, count)
        blocks = [
            Block(x[start:stop] if len(x) == count else x)
            if len(x) in (1, count)
            else Block(x, room.broadcast_index(node.batch, batch, start, stop))
            for x, node in zip(items, bound.inputs, strict=True)
        ]
        arrays = {name: x[start:stop] for name, x in outputs.items()}
        arrays |= {name: x[: stop - start] for name, x in buffers.items()}
        touched = solver.solve_into_zeros(blocks, arrays, start)
        if not touched:
            # There are no codes and no warnings to look at.
            arrays = {name: arrays[name] for name in scratch if name != WARNED_AT}
        ledger.add(start, arrays)
    found = ledger.close() | {name: x.reshape(batch + x.shape[1:]) for name, x in outputs.items()}
    return {name: home.result(found[name]) for name in (*bound.written, *outputs)}, ledger
