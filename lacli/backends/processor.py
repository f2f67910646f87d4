"""Where the stages of a formula run and keep their arrays: the CPU, or a GPU derived from it."""

from typing import Any

import numpy as np

from lacli.arrays import Shape
from lacli.backends.base import cast
from lacli.backends.routes import Machine
from lacli.backends.stage import CpuStageSolver, StageSolver
from lacli.formulas.stages import Stage
from lacli.operations.problem import broadcast_index


class Processor:
    name = "cpu"

    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def open_stage(self, stage: Stage, precision: np.dtype[Any]) -> StageSolver:
        return CpuStageSolver(stage, precision, self.machine)

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        return np.empty(shape, dtype)

    def zeros(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        return np.zeros(shape, dtype)

    def constant(self, number: complex, dtype: np.dtype[Any]) -> Any:
        """An array of one item."""
        with np.errstate(over="ignore"):
            return np.array([number], dtype)

    def place(self, items: Any, dtype: np.dtype[Any]) -> Any:
        """In its memory and C-contiguous; a copy only if it has to be."""
        return cast(np.asarray(items), dtype)

    def broadcast_index(self, own: Shape, batch: Shape, start: int, stop: int) -> Any:
        return broadcast_index(own, batch, start, stop)

    def result(self, array: Any) -> Any:
        """As a caller of `lacli.evaluate` gets it."""
        return np.asarray(array)
