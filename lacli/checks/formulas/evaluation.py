"""A formula computed for a block, by NumPy in double precision, with lacli's rules of failure."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from math import prod
from typing import Any, Self, TypeVar

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import Arrays, each
from lacli.checks.formulas.arrays import computed, held, is_finite, rounded, view
from lacli.checks.formulas.reductions import Accumulator
from lacli.checks.formulas.references import REFERENCES, Setting
from lacli.checks.formulas.references.table import Answer, alike
from lacli.checks.formulas.steps import Steps
from lacli.formulas import INFO_NOT_A_NUMBER
from lacli.formulas.graph import Call, Input, Node, Outcome, Reduction, Value, needed_by
from lacli.operations.base import INFO_NOT_FINITE, INFO_OVERFLOW

#: The place among the steps of what never happens.
NEVER = np.iinfo(np.int32).max
T = TypeVar("T")


class Evaluation:
    """The steps on reduced values fail together, as if they were those of one item."""

    def __init__(
        self, steps: Steps, count: int, given: Mapping[Node, Array], stored: Arrays
    ) -> None:
        """The inputs are `given`, and so are reductions over the items. The `stored` arrays of the
        result serve only to take free choices as lacli did."""
        self.steps, self.given, self.stored = steps, given, stored
        self.precision = steps.precision
        self.arrays: dict[Node, Array] = {}
        #: For each item, the code and the place of its first failure.
        self.info, self.failed_at = np.zeros(count, int), np.full(count, NEVER)
        self._failed_places: dict[Node, Array] = {}

    def __getitem__(self, value: Value) -> Array:
        return view(self.arrays[value.node], value)

    @property
    def statement(self) -> Array:
        numbers = np.array([*self.steps.statements, 0])
        return np.asarray(numbers[np.minimum(self.failed_at, len(numbers) - 1)])

    @np.errstate(all="ignore")
    def run(self) -> Self:
        for node in self.steps.nodes:
            self.take(node)
            self.release(node)
        return self

    def take(self, node: Node) -> None:
        if isinstance(node, Call):
            self.arrays |= self.call(node)
        elif node in self.given:
            self.arrays[node] = self.start_from(node)
        elif not isinstance(node, Outcome):
            self.arrays[node] = self.compute(node)
        for value, order in self.steps.checks.get(node, ()):
            self._fail(node, order, self._code(node, is_finite(self[value], self.precision)))

    def release(self, node: Node) -> None:
        for spent in self.steps.spent[node]:
            self.arrays.pop(spent, None)

    def operands(self, node: Node) -> list[Array]:
        if node.level != "reduced" or isinstance(node, Reduction):
            return [self[x] for x in node.operands]
        spread = (
            np.broadcast_to(self[x].reshape(x.node.batch + x.shape), node.batch + x.shape)
            for x in node.operands
        )
        return [x.reshape(prod(node.batch), *x.shape[len(node.batch) :]) for x in spread]

    def start_from(self, node: Node) -> Array:
        x = self.given[node]
        return rounded(x, node.kind, self.precision) if isinstance(node, Input) else x

    def compute(self, node: Node) -> Array:
        if isinstance(node, Reduction):
            return self.reduced_again(node, *self.operands(node))
        return self._once(node, lambda: computed(node, self.operands(node), self.precision))

    def reduced_again(self, node: Reduction, x: Array) -> Array:
        """Of a value that is reduced already, without the places at which a step for it failed."""
        source = node.operands[0].node
        included = is_finite(x, self.precision).reshape(source.batch)
        for step in needed_by([source], lambda step: isinstance(step, Reduction)):
            included = included & ~self._failed_places.get(step, np.False_)
        accumulator = Accumulator(node, source.batch)
        accumulator.add(0, x, included.ravel())
        if self.steps.empty:
            self.steps.empty.setdefault(node, accumulator.empty)
        return accumulator.total()

    def left_out(self, node: Node) -> Array:
        """The places of a reduced value for which the mask has left a reduction without terms."""
        found = np.zeros(node.batch, dtype=bool)
        if self.steps.empty and node.level == "reduced":
            for step in needed_by([node], lambda step: isinstance(step, Reduction)):
                found = found | self.steps.empty.get(step, False)
        return found.ravel()

    def call(self, node: Call) -> dict[Node, Array]:
        arrays, info = self._once(node, lambda: self.answer(node, self.arguments(node)))
        self._fail(node, node.order, info)
        return arrays

    def arguments(self, node: Call) -> list[Array]:
        """With zeros where they are not read."""
        read = (node.operation.entries_read(i, x.shape) for i, x in enumerate(node.operands))
        pairs = zip(read, self.operands(node), strict=True)
        return [x if mask.all() else np.where(mask, x, 0) for mask, x in pairs]

    def setting(self, node: Call) -> Setting:
        outcomes, names = self.steps.outcomes[node], self.steps.names
        stored = {
            x.name: held(self.stored[names[x]], x.kind)
            for x in outcomes
            if names.get(x, "") in self.stored
        }
        return Setting([x.name for x in outcomes], self.precision, self.steps.rtol, stored)

    def answer(
        self, node: Call, arguments: Sequence[Array], setting: Setting | None = None
    ) -> tuple[dict[Node, Array], Array]:
        """The arrays of a command, which are NaN where it fails, and its codes."""
        finite = reduce(np.logical_and, (is_finite(x, self.precision) for x in arguments))
        compute = partial(REFERENCES[node.operation.name].compute, node.operation)
        found = _persevering(compute, setting or self.setting(node), harmless(arguments))
        unknown = found.get("unknown", False)
        info = np.where(node.takes_singular, 0, found.get("info", 0))
        arrays: dict[Node, Array] = {}
        for outcome in self.steps.outcomes[node]:
            missing = np.full((1, *outcome.shape), np.nan)
            x = arrays[outcome] = held(found.get(outcome.name, missing), outcome.kind)
            if not node.takes_singular:
                overflows = (info == 0) & ~is_finite(x, self.precision) & ~np.asarray(unknown)
                info = np.where(overflows, INFO_OVERFLOW, info)
        info = np.where(finite, info, self._code(node, finite))
        if (blank := (info != 0) | unknown).any():
            arrays = {key: np.where(each(blank, x), np.nan, x) for key, x in arrays.items()}
        return arrays, info

    def _once(self, node: Node, work: Callable[[], T]) -> T:
        if node.level != "once":
            return work()
        if node not in self.steps.shared:
            self.steps.shared[node] = work()
        result: T = self.steps.shared[node]
        return result

    def _code(self, node: Node, finite: Array) -> Array:
        """The info of a step that meets NaN or infinity, except where it is `finite`."""
        sound: Any = True
        if not finite.all() and node.level != "reduced":
            for source in self.steps.sources[node]:
                sound = sound & is_finite(self.given[source], np.dtype(np.longdouble))
        return np.where(finite, 0, np.where(sound, INFO_NOT_A_NUMBER, INFO_NOT_FINITE))

    def _fail(self, node: Node, order: int, info: Array) -> None:
        if info.any():
            if node.level == "reduced":
                if isinstance(node, Call):
                    places = np.broadcast_to(info != 0, prod(node.batch))
                    self._failed_places[node] = places.reshape(node.batch)
                info = np.where(self.left_out(node), 0, info)
                if not (info := info[info != 0][:1]).size:
                    return
            first = (info != 0) & (order < self.failed_at)
            self.info = np.where(first, info, self.info)
            self.failed_at = np.where(first, order, self.failed_at)


def harmless(arguments: Sequence[Array]) -> list[Array]:
    """With zeros for NaN and infinity, on which LAPACK can hang."""
    return [x if (good := np.isfinite(x)).all() else np.where(good, x, 0) for x in arguments]


def _persevering(
    compute: Callable[..., Answer], setting: Setting, arguments: Sequence[Array]
) -> Answer:
    """NumPy gives up a whole block for one item. Such items are found by halving, and `unknown`."""
    try:
        return compute(setting, *arguments)
    except np.linalg.LinAlgError:
        arguments = alike(*arguments)
    if (count := len(arguments[0])) == 1:
        return {"unknown": np.ones(1, dtype=bool)}
    found: Answer = {}
    for half in slice(count // 2), slice(count // 2, count):
        stored = {name: x[half] for name, x in setting.stored.items()}
        part = Setting(setting.wanted, setting.precision, setting.rtol, stored, setting.random)
        for name, x in _persevering(compute, part, [x[half] for x in arguments]).items():
            whole = found.get(name, np.zeros((count, *x.shape[1:]), x.dtype))
            found[name] = whole.astype(np.promote_types(whole.dtype, x.dtype))
            found[name][half] = x
    return found
