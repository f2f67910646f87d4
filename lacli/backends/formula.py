"""Computes the items of a formula, block by block."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from lacli.arrays import Array, Item
from lacli.backends.base import Block, BlockSolver
from lacli.backends.passes import PassSolver
from lacli.backends.processor import Processor
from lacli.backends.verdicts import NOWHERE, Verdicts, distinct, fill_failed, for_partners
from lacli.formulas import FAILED_STATEMENT, INFO_NOT_A_NUMBER, Bound
from lacli.formulas.graph import Input, Node, needed_by
from lacli.formulas.stages import Plan
from lacli.operations import Caveats
from lacli.operations.base import INFO_NOT_FINITE, INFO_OVERFLOW

#: For each item: 1 + the order of the first step that doubts it, and of the first that finds a
#: triangle contradicted; or zeros.
WARNED_AT = "warned.at"
_CODE = Item((), np.dtype(np.int32))
#: For each thread: what a block may take beside the inputs and the result.
_SCRATCH_BYTES = 2 << 20

plan_of = lru_cache(128)(Plan)


def item_outputs(plan: Plan) -> dict[str, Item]:
    """The arrays of the result that have the batch's axes."""
    bound = plan.bound
    names = (name for name in bound.written if name in plan.targets["item"])
    arrays = {name: bound.graph.item(bound.written[name].value) for name in names}
    return arrays | {"info": _CODE, FAILED_STATEMENT: _CODE}


def scratch_outputs(plan: Plan) -> dict[str, Item]:
    """What else a solver gives for each item: the terms of reductions, and warnings."""
    targets, graph = plan.targets["item"], plan.bound.graph
    arrays = {x: graph.item(targets[x].value) for x in targets if x not in plan.bound.written}
    return arrays | ({WARNED_AT: Item((2,), np.dtype(np.uint16))} if plan.calls else {})


class FormulaSolver(BlockSolver):
    def __init__(
        self, bound: Bound, processor: Processor, home: Processor | None = None, host_step: str = ""
    ) -> None:
        """`home` holds the results of `lacli.evaluate`. `host_step` is what a GPU could not do."""
        self.plan, self.processor, self._host_step = plan_of(bound), processor, host_step
        self.home = home or processor
        self.device, self.machine = processor.name, processor.machine
        self.threads = self.machine.threads
        self.once = PassSolver(self.plan.once, bound.graph, processor)
        self.items = PassSolver(self.plan.items, bound.graph, processor)
        #: What depends on no batched input, from the first block on: the arrays of the result,
        #: and the values that later steps take.
        self.once_arrays: dict[str, Array] = {}
        self.once_values: dict[Node, Block] = {}
        #: The statement and the code, if those steps fail.
        self.once_failure: tuple[int, int] | None = None
        self._once_incidents: list[Array] | None = None
        self._statements = np.array([*bound.graph.statements, 0], np.int32)

        self.granule = self.items.stages[-1].granule
        stages = (*self.once.stages, *self.items.stages)
        self.workspace_bytes = max(stage.workspace_bytes for stage in stages)
        self.workspace_bytes += self.items.held_bytes
        for target in self.plan.once.stages[-1].targets:
            self.workspace_bytes += bound.graph.item(target.value).nbytes

    def host_steps(self) -> list[str]:
        return [self._host_step] * bool(self._host_step)

    def notices(self) -> list[str]:
        return [f"{step} has no GPU route, and runs on the host" for step in self.host_steps()]

    def block_size(self, scratch_bytes: int) -> int:
        """For `lacli.evaluate`, where an item takes so much beside the inputs and the result."""
        granules = _SCRATCH_BYTES * self.threads // max(scratch_bytes, 1) // self.granule
        return max(1, granules) * self.granule

    def cancel(self) -> None:
        self.once.cancel()
        self.items.cancel()

    def solve(
        self, inputs: Sequence[Block], outputs: Mapping[str, Array], start: int = 0
    ) -> Caveats:
        return self.solve_at(inputs, outputs, start, None)

    def solve_at(
        self,
        inputs: Sequence[Block],
        outputs: Mapping[str, Array],
        start: int,
        places: Array | None,
    ) -> Caveats:
        for name in outputs.keys() & ("info", FAILED_STATEMENT, WARNED_AT):
            outputs[name].fill(0)
        self.solve_into_zeros(inputs, outputs, start, places)
        return Caveats()

    def solve_into_zeros(
        self,
        inputs: Sequence[Block],
        outputs: Mapping[str, Array],
        start: int,
        places: Array | None = None,
    ) -> bool:
        """`solve`, where the codes are zeros already. If it has nothing to report, it returns False
        and leaves the warnings unwritten."""
        plan, count = self.plan, len(outputs["info"])
        self.run_once([block.items for block in inputs])
        blocks = dict(self.once_values)
        for node in plan.items.sources:
            if isinstance(node, Input) and node.level == "item":
                items, index = inputs[node.position]
                blocks[node] = Block(
                    self.processor.place(items, plan.bound.graph.dtype(node.kind)), index
                )
        targets = [outputs[name] for name in plan.targets["item"]]
        incidents = self._run_items(start, count, blocks, targets, places)
        incidents += [for_partners(x, np.zeros(count, int)) for x in self._once_incidents or ()]
        if not (incidents and count):
            return False
        touched, verdicts = Verdicts.of_some(incidents)
        if WARNED_AT in outputs:
            steps = np.stack([verdicts.doubted_at, verdicts.contradicted_at], axis=1)
            outputs[WARNED_AT].fill(0)
            outputs[WARNED_AT][touched] = np.where(steps == NOWHERE, -1, steps) + 1
        if (failed := np.flatnonzero(verdicts.code)).size:
            self._blame_inputs(verdicts, touched, inputs)
            outputs["info"][touched] = verdicts.code
            statements = self._statements[verdicts.failed_at[failed]]
            outputs[FAILED_STATEMENT][touched[failed]] = statements
            fill_failed(targets, touched[failed])
        return True

    def _run_items(
        self,
        start: int,
        count: int,
        blocks: Mapping[Node, Block],
        targets: Sequence[Array],
        places: Array | None,
    ) -> list[Array]:
        return self.items.run(start, start + count, blocks, targets, places)

    def run_once(self, inputs: Sequence[Array | None]) -> None:
        """Only the inputs without batch axes are looked at, and only the first time."""
        if self._once_incidents is not None:
            return
        plan, graph, processor = self.plan, self.plan.bound.graph, self.processor
        for node, items in zip(plan.bound.inputs, inputs, strict=True):
            if node.level == "once" and items is not None:
                placed = processor.place(items, graph.dtype(node.kind))
                # The pipeline reuses its buffers.
                is_buffer = placed is items and isinstance(items, np.ndarray)
                self.once_values[node] = Block(placed.copy() if is_buffer else placed)
        written = {name: graph.item(x.value) for name, x in plan.targets["once"].items()}
        arrays = [processor.zeros((1, *item.shape), item.dtype) for item in written.values()]
        shared = [processor.zeros((1, *node.shape), graph.dtype(node.kind)) for node in plan.shared]
        incidents = self.once.run(0, 1, self.once_values, arrays + shared)
        self.once_values |= dict(zip(plan.shared, map(Block, shared), strict=True))
        if any(rows["code"].any() for rows in incidents):
            verdicts = Verdicts.of(incidents, 1)
            self._blame_inputs(verdicts, first := np.zeros(1, int), list(map(Block, inputs)))
            self.once_failure = graph.statements[verdicts.failed_at[0]], int(verdicts.code[0])
            fill_failed(arrays, first)
        self.once_arrays = {
            name: self.home.result(x.reshape(x.shape[1:]))
            for name, x in zip(written, arrays, strict=True)
        }
        self._once_incidents = incidents

    def _blame_inputs(self, verdicts: Verdicts, places: Array, inputs: Sequence[Block]) -> None:
        """A number that is not finite keeps the code of a bad input only if it came from one."""
        plan, codes = self.plan, verdicts.code
        targets = (*plan.targets["once"].values(), *plan.targets["item"].values())
        steps: dict[int, Node] = {x.order: x.value.node for x in targets} | dict(plan.calls)
        # A product that stands alone is done by matmul, and is no command all the same.
        codes[(codes == INFO_OVERFLOW) & ~np.isin(verdicts.failed_at, [*plan.calls])] = (
            INFO_NOT_A_NUMBER
        )
        suspects = np.flatnonzero(codes == INFO_NOT_FINITE)
        for order in np.unique(verdicts.failed_at[suspects]).tolist():
            innocent = suspects[verdicts.failed_at[suspects] == order]
            for node in needed_by([steps[order]]):
                if isinstance(node, Input) and innocent.size:
                    (items, index), at = inputs[node.position], places[innocent]
                    at = at % len(items) if index is None else np.asarray(index[at])
                    used, _, among_used = distinct(at)
                    numbers = np.asarray(items[used]).reshape(len(used), -1)
                    innocent = innocent[np.isfinite(numbers).all(axis=1)[among_used]]
            codes[innocent] = INFO_NOT_A_NUMBER
