"""A formula on a GPU: its values stay there from the inputs to the arrays of the result."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.backends import cuda
from lacli.backends.base import Block, cast
from lacli.backends.cuda import RETRY_STEP, pinned
from lacli.backends.cuda_devices import check_inputs_lie_on, start_gpu, started_gpus, usable_gpu
from lacli.backends.cuda_items import GpuItems
from lacli.backends.cuda_stage import CudaStageSolver
from lacli.backends.formula import FormulaSolver, plan_of
from lacli.backends.processor import Processor
from lacli.backends.routes import Machine, choose_route
from lacli.backends.stage import StageSolver, problems_of
from lacli.formulas import Bound
from lacli.formulas.graph import Node
from lacli.formulas.stages import Plan, Stage
from lacli.operations import Problem

#: Constant values stay on a GPU up to so many real numbers.
_MOST_KEPT = 4096


def open_on_gpu(
    bound: Bound, machine: Machine, device: str, inputs_on: Collection[int]
) -> FormulaSolver:
    """`device` is auto, cuda or cuda:N."""
    problems, gap = _problems_and_gap(bound)
    on_host = Processor(machine)
    if device == "auto":
        hopeful = machine._replace(gpu="if faster", gpu_started=bool(started_gpus))
        gains = not gap and any(choose_route(x, hopeful).on_gpu for x in problems)
        if not gains or (index := usable_gpu()) is None:
            return FormulaSolver(bound, on_host)
    else:
        index = int(device.partition(":")[2] or 0)
    check_inputs_lie_on(index, inputs_on)
    gpu = Gpu(machine, index)
    home = gpu if inputs_on else on_host
    return FormulaSolver(bound, on_host, home, gap) if gap else CudaFormulaSolver(bound, gpu, home)


@lru_cache(128)
def _problems_and_gap(bound: Bound) -> tuple[list[Problem], str]:
    """Its commands and products, and the first thing among them that a GPU cannot do."""
    plan, precision = plan_of(bound), bound.graph.precision
    stages = (*plan.once.stages, *plan.items.stages)
    problems = [x for stage in stages for x in problems_of(stage, precision).values()]
    gaps = (x.operation.gpu_gap(x.shape, x.count, x.arrays) for x in problems)
    return problems, next((f"a formula that calls {gap}" for gap in gaps if gap), "")


class Gpu(Processor):
    def __init__(self, machine: Machine, index: int) -> None:
        super().__init__(machine)
        self.index, self.name, self.memory = index, f"cuda:{index}", start_gpu(index)

    def open_stage(self, stage: Stage, precision: np.dtype[Any]) -> StageSolver:
        return CudaStageSolver(stage, precision, self.machine, self.index)

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> GpuItems:
        return GpuItems.empty(self.index, shape, dtype)

    def zeros(self, shape: Shape, dtype: np.dtype[Any]) -> GpuItems:
        return GpuItems.zeros(self.index, shape, dtype)

    def constant(self, number: complex, dtype: np.dtype[Any]) -> GpuItems:
        return _constant(self.index, super().constant(number, dtype).tobytes(), dtype)

    def place(self, items: Any, dtype: np.dtype[Any]) -> GpuItems:
        given = cast(items, dtype) if isinstance(items, np.ndarray) else items
        return GpuItems.of(self.index, given, dtype)

    def broadcast_index(self, own: Shape, batch: Shape, start: int, stop: int) -> GpuItems:
        return GpuItems.broadcast_index(self.index, own, batch, start, stop)

    def result(self, array: Any) -> Any:
        return GpuItems.of(self.index, array, array.dtype).for_users()


@lru_cache(1024)
def _constant(gpu: int, number: bytes, dtype: np.dtype[Any]) -> GpuItems:
    return GpuItems.of(gpu, np.frombuffer(number, dtype), dtype)


@lru_cache(128)
def _constant_values(plan: Plan, device: str) -> dict[Node, Block]:
    return {}


class CudaFormulaSolver(FormulaSolver):
    processor: Gpu

    @property
    def _retried(self) -> int:
        return sum(stage.retried for stage in (*self.once.stages, *self.items.stages))

    def host_steps(self) -> list[str]:
        return [RETRY_STEP] * (self._retried > 0)

    def notices(self) -> list[str]:
        items = f"{self._retried:,} item{'s' * (self._retried != 1)}"
        return [f"{items} needed a second attempt, which ran on the host"] * (self._retried > 0)

    def run_once(self, inputs: Sequence[Array | None]) -> None:
        """Small values that depend on no input, as `0.1 * eye(4)`, are kept for later solvers."""
        if self._once_incidents is not None:
            return
        plan, known = self.plan, _constant_values(self.plan, self.device)
        if known:
            self.once_values, self._once_incidents = dict(known), []
            return
        super().run_once(inputs)
        has_inputs = any(node.level == "once" for node in plan.bound.inputs)
        is_small = sum(node.reals for node in plan.shared) <= _MOST_KEPT
        if is_small and not (
            has_inputs or self.once_arrays or self._once_incidents or self._retried
        ):
            known.update(self.once_values)

    def allocate(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        return pinned(self.processor.index, shape, dtype)

    def block_size(self, scratch_bytes: int) -> int:
        if self.home is not self.processor:
            targets = (target.value.node for target in self.plan.targets["item"].values())
            reals = sum(node.reals for node in (*self.plan.items.sources, *targets))
            scratch_bytes += reals * self.plan.bound.graph.precision.itemsize
        return max(1, min(self.processor.memory // 16 // max(scratch_bytes, 1), cuda.MOST_AT_ONCE))

    def _run_items(
        self,
        start: int,
        count: int,
        blocks: Mapping[Node, Block],
        targets: Sequence[Array],
        places: Array | None,
    ) -> list[Array]:
        if self.home is self.processor:
            return super()._run_items(start, count, blocks, targets, places)
        on_gpu: list[Any] = [self.processor.empty(x.shape, x.dtype) for x in targets]
        incidents = super()._run_items(start, count, blocks, on_gpu, places)
        for target, array in zip(targets, on_gpu, strict=True):
            array.read(0, target)
        return incidents
