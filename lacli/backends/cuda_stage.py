"""Runs one stage of a formula on a GPU."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from lacli.arrays import Array
from lacli.backends import cuda
from lacli.backends.base import Block
from lacli.backends.cuda import CudaSolver, gpu_frame, granule_of, open_runner
from lacli.backends.cuda_devices import cuda_errors, native, start_gpu
from lacli.backends.cuda_items import GpuItems
from lacli.backends.routes import Machine, choose_route
from lacli.backends.stage import (
    INCIDENT,
    StageSolver,
    factored_by,
    kind_of,
    problems_of,
    reuses_factors,
)
from lacli.formulas.fusion import Command, FusedRun, Fusion
from lacli.formulas.graph import Call, Product
from lacli.formulas.stages import Stage

#: The scratch arrays take this much, which makes a launch cheap beside its work; or room for so
#: many items, which fills the GPU with a block of threads for each.
_SCRATCH_BYTES, _FEWEST_ITEMS = 512 << 20, 1024
#: For each item: its verdict, its code and its incident.
_VERDICT_BYTES = 48


class CompiledForGpu:
    """All of a stage that depends only on the GPU. Solvers share it."""

    def __init__(self, stage: Stage, precision: np.dtype[Any], machine: Machine, gpu: int) -> None:
        self.problems = problems = problems_of(stage, precision)
        self.routes = {x: choose_route(problems[x], machine._replace(gpu="yes")) for x in problems}
        # A product is fused where `matmul` would give it to one thread, and so has its bits.
        stepwise = [x for x in problems if self.routes[x].name != "threads"]
        factored = [
            x
            for x in stepwise
            if isinstance(x, Call) and reuses_factors(x, stage, problems[x], gpu_frame(x.operation))
        ]
        self.factored_by = factored_by(factored, problems)
        large_products = {x for x in stepwise if isinstance(x, Product)}
        self.fusion = fusion = Fusion(
            stage, precision.itemsize, large_products=large_products, factored=factored
        )
        self._runners: dict[Any, Any] = {}
        with cuda_errors():
            builder = native().StageBuilder()
            for step in fusion.steps:
                if isinstance(step, FusedRun):
                    builder.add_fused(step)
                elif isinstance(step, Command):
                    builder.add_command(step, self._runner(step.node, gpu))
                else:
                    builder.add_product(step)
            self.native = builder.finish(gpu, precision.itemsize == 4, fusion.scratch_bytes)
        each = sum(fusion.scratch_bytes) + _VERDICT_BYTES
        wanted = max(_SCRATCH_BYTES // each, _FEWEST_ITEMS)
        #: The most items at a time.
        self.chunk = max(1, min(wanted, start_gpu(gpu) // 5 // each))

    def _runner(self, node: Call, gpu: int) -> Any:
        """The turns of a loop share one, which learns how much shared memory they need."""
        problem = self.problems[node]
        if (key := kind_of(problem)) not in self._runners:
            self._runners[key] = open_runner(problem, self.routes[node], gpu)
        return self._runners[key]


compiled_for_gpu = lru_cache(256)(CompiledForGpu)


class CudaStageSolver(StageSolver):
    workspace_bytes = 0

    def __init__(self, stage: Stage, precision: np.dtype[Any], machine: Machine, gpu: int) -> None:
        super().__init__(stage, precision, machine)
        self._gpu, self._compiled = gpu, compiled_for_gpu(stage, precision, machine, gpu)
        own = self._compiled
        self._factorizers = {
            x: CudaSolver(own.problems[x], own.routes[x], machine.threads, gpu)
            for x in dict.fromkeys(own.factored_by.values())
        }
        self._workers = [*self._factorizers.values()]
        largest = max((x.reals for x in stage.sources), default=1) * precision.itemsize
        self.granule = granule_of(largest)
        parts = len(own.fusion.steps)
        self.description = f"on cuda:{gpu}, in {parts} part{'s' * (parts != 1)}"

    def _launch(self, count: int, sources: Sequence[Block], targets: Sequence[Any]) -> Array:
        own, blocks = self._compiled, [(items, self._placed(index)) for items, index in sources]
        factors = {}
        for node, factorizer in self._factorizers.items():
            a = node.operands[0]
            items, index = blocks[self.stage.sources.index(a.node)]
            factors[node] = factorizer.factors_of(items.reshape((len(items), *a.shape))), index
        blocks += (factors[x] for x in own.factored_by.values())
        arrays = [(items.native, index) for items, index in blocks]
        arrays += [(target.native, None) for target in targets]
        found, first, chunk = [], 0, min(own.chunk, cuda.MOST_AT_ONCE)
        while first < count and not self._cancelled:
            size = min(chunk, count - first)
            with cuda_errors():
                try:
                    reported = own.native.run(first, size, arrays)
                except native().OutOfMemory:
                    if size == 1:
                        raise
                    chunk = size // 2
                    continue
            if reported:
                found.append(np.frombuffer(bytearray(reported), INCIDENT))
                found[-1]["item"] += first
            first += size
        return np.concatenate(found) if found else np.empty(0, INCIDENT)

    def _placed(self, index: Any) -> Any:
        if index is None:
            return None
        return GpuItems.of(self._gpu, index, np.dtype(np.int64)).native

    def _take(self, items: Any, places: Array) -> Block:
        return Block(np.asarray(items if len(items) == 1 else items[places]))
