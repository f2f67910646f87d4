"""The program of `lacli eval`."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from lacli.arrays import Array, Item, Shape
from lacli.backends import BlockSolver, machine_for, open_formula_solver
from lacli.backends.formula import (
    FormulaSolver,
    item_outputs,
    plan_of,
    scratch_outputs,
)
from lacli.backends.ledger import FormulaLedger, kept_axes, whole_outputs
from lacli.backends.passes import bytes_per_item
from lacli.backends.routes import THREADED_FROM
from lacli.formats import Provenance, Stack
from lacli.formulas import Bound, Formula
from lacli.formulas.graph import Call, Product
from lacli.operations import Caveats
from lacli.pipeline.program import Ledger, Program


class FormulaProgram(Program):
    name = Formula.name

    def __init__(self, bound: Bound) -> None:
        self.bound, plan = bound, plan_of(bound)
        self.options = bound.formula.options()
        is_complex = any(node.kind == "complex" for node in bound.inputs)
        self.dtype = bound.graph.dtype("complex" if is_complex else "real")
        self.batch, self.operands = bound.batch, bound.operands
        self.outputs, self.scratch = item_outputs(plan), scratch_outputs(plan)
        self.extra_bytes = bytes_per_item(plan.items, bound.graph)
        self.item_axes = {name: len(x.value.shape) for name, x in bound.written.items()}
        heavy = (node for node in bound.nodes if isinstance(node, Call | Product))
        largest = [max(node.operands[0].shape) for node in heavy]
        self.work = sum(node.reals for node in bound.nodes) + sum(n * n * (n + 16) for n in largest)
        self.depends_on_threads = any(node.reals > (THREADED_FROM - 1) ** 2 for node in bound.nodes)

    @classmethod
    def of(
        cls,
        formula: Formula,
        stacks: Sequence[Stack],
        only: Iterable[str] | None,
        dtype: str | None,
    ) -> Self:
        for name, stack in zip(formula.names, stacks, strict=True):
            if stack.item_axes in (0, 1) and name not in formula.script.declarations:
                kind = "vector" if stack.item_axes else "scalar"
                stack.warnings.append(
                    f"{stack.label} was written as {kind}s, and is read as matrices; begin the "
                    f"formula with `{name}: {kind}`, or with `{name}: matrix` if that is meant"
                )
        return cls(formula.bind(stacks, only, dtype))

    @classmethod
    def recorded(cls, provenance: Provenance) -> Self:
        return cls(Bound.recorded(provenance.options, provenance.inputs))

    def dtype_of(self, position: int) -> np.dtype[Any]:
        return self.bound.graph.dtype(self.bound.inputs[position].kind)

    def entries_read(self, position: int) -> Array:
        return np.ones(self.operands[position].shape, bool)

    def open_solver(self, device: str | None, threads: int | None) -> BlockSolver:
        return open_formula_solver(self.bound, device, threads)

    def whole_outputs(self, batch: Shape, *, shard: bool) -> dict[str, Item]:
        return whole_outputs(self.bound, batch, shard=shard)

    def kept_axes(self, batch: Shape) -> dict[str, tuple[int | None, ...]]:
        return kept_axes(self.bound, batch)

    def open_ledger(self, batch: Shape, solver: BlockSolver | None, *, shard: bool) -> Ledger:
        assert solver is None or isinstance(solver, FormulaSolver)
        machine = solver.machine if solver else machine_for(None)
        ledger = FormulaLedger(self.bound, batch, machine, shard=shard)
        ledger.solver = solver
        return ledger

    def explain(self, info: int, statement: int = 0) -> str:
        return self.bound.explain(info, statement)

    def warnings(self, caveats: Caveats, batch: Shape) -> list[str]:
        return []  # They are the ledger's.
