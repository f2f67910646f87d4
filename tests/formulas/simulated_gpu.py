"""The formulas' part of the CUDA module in NumPy, so that their Python side runs without a GPU.

It follows native/cuda/formulas/: offsets wrap at 32 bits, and fresh memory holds NaN. It also
asserts what the kernels take for granted. The CPU computes the commands.
"""

import sys
from contextlib import contextmanager, nullcontext
from math import prod
from types import SimpleNamespace

import numpy as np
import pytest

from lacli.backends import cuda_devices, cuda_formula, cuda_stage
from lacli.backends.base import Block
from lacli.backends.cpu import CpuSolver, chosen_isa, host
from lacli.backends.cuda_arrays import DLPACK_TYPES, DTYPES
from lacli.backends.cuda_items import GpuItems
from lacli.backends.reuse import SavedFactors
from lacli.backends.routes import Machine, choose_route
from lacli.backends.stage import INCIDENT
from lacli.formulas import fusion, lowering
from lacli.operations.base import INFO_NOT_FINITE

#: Limits at which values of a few entries reach pieces, halved groups and partial folds.
TINY = {"_SMALL_BYTES": 64, "_TILE_BYTES": 256, "_PIECE": 4, "_TILES": 2, "_MOST_TERMS": 2}
_WRAP, _NEVER = 2**32, 2**31 - 1
_FOLDS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}
_MAPS = {
    "copy": lambda x: x,
    "complex": lambda x: x + 0j * np.zeros_like(x),
    "zero": np.zeros_like,
    "where": lambda holds, x, y: np.where(holds != 0, x, y),
}


def _poisoned(shape, dtype):
    """All bits are set, which is NaN."""
    return np.full(prod(shape) * dtype.itemsize, 255, np.uint8).view(dtype).reshape(shape)


class Array:
    device = 0

    def __init__(self, numbers):
        self.numbers, self.shape, self.dtype = numbers, numbers.shape, DLPACK_TYPES[numbers.dtype]

    @classmethod
    def empty(cls, gpu, shape, dtype):
        return cls(_poisoned(shape, DTYPES[dtype]))

    def converted(self, shape, dtype):
        return Array(self.numbers.astype(DTYPES[dtype], copy=False).reshape(shape))

    def rows(self, first, count):
        return Array(self.numbers[first : first + count])

    def capsule(self, lent):
        return self.numbers

    def clear(self):
        self.numbers.fill(0)

    def transfer(self, first, here, upload):
        start = first * prod(self.shape[1:])
        there = self.numbers.reshape(-1)[start : start + here.size].reshape(here.shape)
        np.copyto(*((there, here) if upload else (here, there)), "no")


def _places(array, index, first, count):
    if array.shape[0] == 1:
        return np.zeros(count, int)
    places = np.arange(first, first + count)
    return places if index is None else index.numbers[places]


def move_items(count, source, taken, target, places):
    items = source.numbers[_places(source, taken, 0, count)]
    target.numbers[np.arange(count) if places is None else places.numbers] = items


def fill_index(index, start, extents, strides):
    rest, index.numbers[:] = start + np.arange(index.shape[0]), 0
    for extent, stride in zip(extents, strides, strict=True):
        index.numbers += rest % extent * stride
        rest //= extent


def reduce(function, terms, single, places, codes, state, totals):
    count = terms.shape[0]
    x = terms.numbers.reshape(count, -1).view("f" if single else "d").astype(float)
    at = np.zeros(count, int) if places is None else places.numbers
    if codes is not None:
        x, at = x[codes.numbers == 0], at[codes.numbers == 0]
    np.add.at(state.numbers, at, 1)
    numbers = state.numbers[totals:].reshape(totals, x.shape[1], -1)
    if function != "sum":
        extremes = numbers.view(float)[..., 0]
        extremes.fill(np.nan)
        return getattr(np, f"f{function}").at(extremes, at, x)
    exponents = np.frexp(np.maximum(abs(x), np.finfo(float).tiny))[1] - 1
    np.maximum.at(numbers[..., 0], at, np.rint((exponents + 964) / 28 + 0.49).astype(int))
    rest = np.ldexp(x, 990 - 28 * numbers[at, :, 0])
    for k in range(1, 5):
        np.add.at(numbers[..., k], at, np.rint(rest).astype(int))
        rest = (rest - np.rint(rest)) * 2**28


def _signed(stride):
    return (stride + 2**31) % _WRAP - 2**31


class Run:
    """Each array is a row of numbers for each of its items, and the row that each place uses."""

    def __init__(self, stage, first, count, blocks):
        self.real, self.count = stage.real, count
        self.arrays = []
        for array, index in blocks:
            rows = array.numbers.reshape(array.shape[0], -1)
            rows = rows.view(self.real) if rows.dtype.kind == "c" else rows
            self.arrays.append((rows, _places(array, index, first, count)))
        self.indexed = {k for k, (x, at) in enumerate(blocks) if at is not None and x.shape[0] > 1}
        for size in stage.scratch_bytes:
            rows = _poisoned((count, size // self.real.itemsize), self.real)
            self.arrays.append((rows, np.arange(count)))
        self.verdicts = np.zeros(count, INCIDENT)
        self.verdicts["item"] = np.arange(count)
        for name in INCIDENT.names[2:]:
            self.verdicts[name] = _NEVER

    def note(self, name, items, order, codes=0):
        first = items & (order < self.verdicts[name])
        self.verdicts[name][first] = order
        if name == "failed_at":
            self.verdicts["code"] = np.where(first, codes, self.verdicts["code"])

    def incidents(self):
        orders = [self.verdicts[name] for name in INCIDENT.names[2:]]
        for places in orders:
            places[places == _NEVER] = -1
        return self.verdicts[np.max(orders, axis=0) >= 0][::-1].tobytes()

    def memory(self, array, at, piece=0):
        """The rows, and an index into them that has an axis for the items in front."""
        rows, places = self.arrays[array] if array >= 0 else (self.tiles, np.arange(self.count))
        assert at.min() >= 0 and at.max() < (rows.shape[1] if array >= 0 else self.pitch)
        at = at if array >= 0 else at + piece * self.pitch
        return rows, (places.reshape(-1, *[1] * at.ndim), at)

    def read(self, array, at, kind="r", piece=0):
        rows, index = self.memory(array, at, piece)
        assert rows.dtype == self.real
        if kind == "r":
            return rows[index]
        parts = np.stack([rows[index], self.read(array, at + 1, "r", piece)], axis=-1)
        return np.ascontiguousarray(parts).view(self.real.char.upper())[..., 0]

    def write(self, array, at, x, piece=0):
        for k, part in enumerate([x.real, x.imag] if x.dtype.kind == "c" else [x]):
            rows, index = self.memory(array, at + k, piece)
            rows[index] = part

    def fused(self, run):
        assert self.real.itemsize * run.pitch << run.shift <= fusion._TILE_BYTES + 8
        assert run.shift <= 8 and (run.pieces == 1 or run.shift == 0)
        self.pitch = run.pitch
        self.tiles = _poisoned((self.count, run.pieces * run.pitch), self.real)
        for step in run.instructions:
            assert len(step.views) <= 4 and len(step.extents) <= 4
            assert step.entries <= min(run.pieces * run.piece, _NEVER)
            if step.function == "load":
                at = np.arange(step.extents[0])
                self.write(-1, step.views[0].offset + at, self.read(step.views[1].array, at))
            else:
                (self.store if step.function == "store" else self.compute)(step, run.piece)

    def store(self, step, piece):
        target, held = step.views
        at = np.arange(step.entries * held.skipped)
        number, within = np.divmod(at, piece * held.skipped)
        assert within.max() < step.extents[0] and (number.any() or len(at) == step.extents[0])
        x = self.read(-1, held.offset + within, "r", number)
        if step.order >= 0:
            self.note("failed_at", ~np.isfinite(x).all(axis=1), step.order, INFO_NOT_FINITE)
            x = x + 0
        if target.array >= 0:
            rows, _ = self.arrays[target.array]
            dtype = {"real": self.real, "index": np.int32, "truth": bool}[step.kind]
            assert (rows.dtype, rows.shape[1]) == (dtype, len(at))
            self.write(target.array, at, x)

    def compute(self, step, piece):
        name, kinds = step.function.split()
        entries = np.arange(step.entries)
        number = entries // piece
        places = np.unravel_index(entries, step.extents or 1, order="F")
        at = [
            (x.offset - number * piece * x.skipped + sum(map(np.multiply, places, x.strides)))
            % _WRAP
            for x in step.views
        ]
        result, *operands = step.views
        if step.terms:
            counts = step.terms if step.spread == 1 else (step.terms - at[2] - 1) // step.spread + 1
            terms = np.arange(np.max(counts))[:, None]
            used = terms < np.broadcast_to(counts, entries.shape)
            for k in range(1, 1 + len(kinds)):
                at[k] = at[k] + terms * used * _signed(step.views[k].term_stride)
        for view, read in zip(operands[: len(kinds)], at[1:], strict=False):
            # One thread would write what another still has to read.
            if view.array == result.array and name != "zero":
                assert view.array < 0 and not np.isin(read, at[0]).any()
        given = [
            self.read(view.array, read, kind, number)
            for view, read, kind in zip(operands, at[1:], kinds, strict=False)
        ]
        if name == "product":
            assert kinds != "cr"
            found = (given[0] * given[1]).sum(axis=1)
        elif name == "norm":
            found = np.hypot.reduce(abs(given[0]), axis=1, where=used, initial=0)
        elif step.terms:
            found = given[0][:, 0]
            for k in range(1, len(terms)):
                found = np.where(used[k], _FOLDS[name](found, given[0][:, k]), found)
        else:
            found = (_MAPS.get(name) or getattr(np, name))(*given)
        self.write(result.array, at[0], found, number)

    def product(self, step):
        def places(view, rows, cols):
            right, down = map(_signed, view.strides)
            return view.offset + np.arange(rows)[:, None] * down + np.arange(cols) * right

        (c, a, b), kind = step.views, "rc"[step.is_complex]
        assert c.array not in (a.array, b.array)
        # The copy that would be made of it stays until the end of the stage.
        assert not self.indexed & {a.array, b.array}
        left = self.read(a.array, places(a, step.rows, step.depth), kind)
        right = self.read(b.array, places(b, step.depth, step.cols), kind)
        self.write(c.array, places(c, step.rows, step.cols), left @ right)

    def command(self, step, solver):
        problem, written = solver.problem, [x for x in step.outputs if x >= 0]
        assert len(set(written)) == len(written) and not set(written) & set(step.inputs)
        blocks = []
        inputs = step.inputs if step.factors < 0 else [step.factors, *step.inputs[1:]]
        for array, shape, operand in zip(inputs, step.shapes, problem.operands, strict=True):
            rows, places = self.arrays[array]
            assert prod(shape) == prod(operand.shape)
            blocks.append(Block(rows[places].view(problem.dtype).reshape(-1, *operand.shape)))
        outputs = problem.empty_outputs(self.count)
        if solver._launch(blocks, outputs, None, None).contradictions:
            alone = ([Block(x.items[k : k + 1]) for x in blocks] for k in range(self.count))
            tallies = (solver._launch(x, problem.empty_outputs(1), None, None) for x in alone)
            self.note("contradicted_at", np.array([x[0] > 0 for x in tallies]), step.order)
        for name, array in zip(problem.operation.array_names, step.outputs, strict=True):
            if array >= 0:
                (rows, places), x = self.arrays[array], outputs[name].reshape(self.count, -1)
                assert rows.dtype == self.real
                rows[places] = x.view(self.real) if x.dtype.kind == "c" else x
        codes = outputs["info"]
        self.note("doubted_at", doubted := codes == host.INFO_DOUBTFUL, step.order)
        failed = codes < 0 if step.takes_singular else codes != 0
        self.note("failed_at", failed & ~doubted, step.order, codes)


class Stage:
    """Also its own builder."""

    def __init__(self):
        self.steps = []

    def add_fused(self, step):
        self.steps.append((Run.fused, step))

    def add_product(self, step):
        self.steps.append((Run.product, step))

    def add_command(self, step, runner):
        self.steps.append((Run.command, step, runner))

    def finish(self, gpu, single, scratch_bytes):
        self.real, self.scratch_bytes = np.dtype("f" if single else "d"), scratch_bytes
        return self

    def run(self, first, count, blocks):
        run = Run(self, first, count, blocks)
        with np.errstate(all="ignore"):
            for method, *arguments in self.steps:
                method(run, *arguments)
        return run.incidents()


def _runner(problem, route, gpu):
    return CpuSolver(problem, choose_route(problem, Machine(chosen_isa(), 1)), 1)


def _frame(operation):
    saves = operation.name in ("solve", "lstsq")
    return SimpleNamespace(record_bytes=lambda *shape: int(saves))


class Factorizer:
    """Its records are copies of the matrices, so stale ones give wrong results."""

    def __init__(self, problem, route, threads, gpu):
        self._saved = SavedFactors(problem, _frame(problem.operation))

    def factors_of(self, a):
        return self._saved.of(a, lambda: GpuItems.of(0, np.array(a), a.dtype))


def _forget():
    cuda_devices.native.cache_clear()
    cuda_stage.compiled_for_gpu.cache_clear()
    cuda_formula._constant.cache_clear()
    cuda_formula._constant_values.cache_clear()


@contextmanager
def simulated_gpu(limits=None, stepwise=False):
    """Within it, formulas run on cuda:0. With `stepwise`, products have kernels of their own and
    factors are saved, however small they are."""
    module = SimpleNamespace(
        Array=Array,
        CurrentDevice=nullcontext,
        StageBuilder=Stage,
        move_items=move_items,
        fill_index=fill_index,
        reduce=reduce,
        pinned=lambda gpu, size: np.full(size, 255, np.uint8),
        set_library_folder=lambda folder: None,
        OutOfMemory=type("OutOfMemory", (Exception,), {}),
        Failure=type("Failure", (Exception,), {}),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "_lacli.cuda", module)
        patch.setitem(cuda_devices.started_gpus, 0, 1 << 32)
        patch.setenv("LACLI_DEVICE", "cuda")
        patch.setattr(cuda_stage, "open_runner", _runner)
        patch.setattr(cuda_stage, "gpu_frame", _frame)
        patch.setattr(cuda_stage, "CudaSolver", Factorizer)
        if stepwise:
            patch.setattr(cuda_stage, "choose_route", lambda *_: SimpleNamespace(name="batch"))
        for name, limit in (limits or {}).items():
            patch.setattr(lowering if name == "_MOST_TERMS" else fusion, name, limit)
        _forget()
        try:
            yield
        finally:
            _forget()
