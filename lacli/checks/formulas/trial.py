"""A formula computed as another sound program might: with other rounding, and other free choices.

What changes from one trial to the next is not determined by the input.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import Arrays, anywhere, each, flat
from lacli.checks.formulas.arrays import (
    computed,
    folded_axes_as_one,
    held,
    is_finite,
    length,
    narrowed,
    rounded,
)
from lacli.checks.formulas.evaluation import NEVER, Evaluation, harmless
from lacli.checks.formulas.references import REFERENCES
from lacli.checks.formulas.references.table import gaussian
from lacli.checks.formulas.steps import Steps
from lacli.formulas.graph import Call, Fold, Input, Map, Node, Product, Reduction, Value

#: The standard deviation of the error of a step, in units of eps.
NOISE = 4
_EXACT = {"copy", "where", "negative", "positive", "conjugate", "minimum", "maximum", "min", "max"}
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
#: Functions that are not finite at zero or below it, and the operand that is meant.
_ENDING_AT_ZERO = {"divide": 1, "sqrt": 0, "log": 0, "log2": 0, "log10": 0, "power": 0}


class Trial(Evaluation):
    """It runs in step with an evaluation that is not disturbed."""

    def __init__(
        self,
        steps: Steps,
        count: int,
        given: Mapping[Node, Array],
        stored: Arrays,
        seed: int,
        uncertainties: Mapping[Node, Array] | None = None,
    ) -> None:
        super().__init__(steps, count, given, stored)
        self.plain = Evaluation(steps, count, given, stored)
        self._random, self._uncertainties = np.random.default_rng(seed), uncertainties or {}
        self._unit = NOISE * float(np.finfo(self.precision).eps)
        self._doubted_at, self._astray = np.full(count, NEVER), np.zeros(count, dtype=bool)
        #: The steps that depend on an order or a basis which a command was free to choose.
        self.free: set[Node] = set()

    @property
    def doubted_at(self) -> Array:
        """For each item, the first place at which rounding decides whether or how it fails."""
        agree = (self.info == self.plain.info) & (self.failed_at == self.plain.failed_at)
        parting = np.where(agree, NEVER, np.minimum(self.failed_at, self.plain.failed_at))
        return np.asarray(np.minimum(self._doubted_at, parting))

    def change(self, value: Value) -> Array:
        """How far each entry is from the undisturbed one: infinite unless both are numbers."""
        change = np.abs(self[value] - self.plain[value])
        return np.where(each(self._astray, change) | np.isnan(change), np.inf, change)

    def take(self, node: Node) -> None:
        self.plain.take(node)
        if any(x.node in self.free for x in node.operands):
            self.free.add(node)
        super().take(node)

    def release(self, node: Node) -> None:
        self.plain.release(node)
        super().release(node)

    def start_from(self, node: Node) -> Array:
        x = super().start_from(node)
        if isinstance(node, Input):
            wide = np.dtype(np.longdouble)
            self._doubt(node, is_finite(self.given[node], wide) & ~is_finite(x, wide))
            return x
        uncertainty = self._uncertainties[node]
        self._doubt(node, ~np.isfinite(uncertainty).ravel())
        return rounded(x + uncertainty * self._noise(x), node.kind, self.precision)

    def compute(self, node: Node) -> Array:
        operands = self.operands(node)
        if isinstance(node, Reduction):
            size = np.abs(self.reduced_again(node, np.abs(operands[0])))
            x = self._disturbed(self.reduced_again(node, *operands), size, node)
            # After a doubt, it is not known which places stay out.
            return x * np.nan if self._doubted_at[0] < node.order else x
        if isinstance(node, Map):
            return self._map(node, operands)
        x = self._in_precision(node, operands)
        if isinstance(node, Product):
            a, b = map(np.abs, operands)
            return self._disturbed(x, a @ b * a.shape[2] ** 0.25, node)
        if not isinstance(node, Fold) or node.function in _EXACT:
            return x
        terms = narrowed(np.abs(folded_axes_as_one(node, operands[0])), self.precision)
        if node.function == "norm":  # NumPy's own norm does not scale.
            x = held(np.sqrt((terms * terms).sum(axis=-1)), node.kind)
        size = terms.sum(axis=-1, dtype=float) if node.function == "sum" else np.abs(x)
        return self._disturbed(x, size * np.sqrt(terms.shape[-1]), node)

    def call(self, node: Call) -> dict[Node, Array]:
        """A stable method solves a problem that is near the given one, and rounds the answer."""
        setting, given = self.setting(node), self.arguments(node)
        setting.random = self._random
        own = REFERENCES[node.operation.name]
        if own.has_bases:
            a, tiny = given[0], np.finfo(self.precision).tiny
            given[0] = np.where(each(anywhere(a != 0), a), a, 16 * tiny * self._noise(a))
        arguments = [
            np.where(own.rounded(node.operation, i, x.shape[1:]), self._blurred(x), x)
            for i, x in enumerate(given)
        ]
        arrays, info = self.answer(node, arguments, setting)
        if setting.has_chosen:
            self.free.add(node)
        self._fail(node, node.order, info)

        singular = self._is_on_the_brink(node, arguments)
        extreme = self._is_extreme([*given, *(self.plain.arrays[x] for x in arrays)])
        self._doubt(node, singular | extreme)
        unbounded = extreme | (singular & (not node.operation.valid_when_singular))
        for outcome, x in arrays.items():
            x = x if outcome.kind == "index" else self._blurred(x)
            arrays[outcome] = np.where(each(unbounded, x), np.nan, x)
        return arrays

    def _map(self, node: Map, operands: list[Array]) -> Array:
        name, plain = node.function, self.plain.operands(node)
        if name in _COMPARISONS:
            change = sum(_change(x, y) for x, y in zip(operands, plain, strict=True))
            on_edge = (change > 0) & ~(np.abs(plain[0] - plain[1]) > 2 * change)
            own = self._in_precision(node, operands)
            # Few in one trial and most in another, since one flip may undo the next.
            flips = on_edge & (self._random.random(on_edge.shape) < self._random.random())
            return held(np.where(flips, 1 - self.plain.arrays[node], own), node.kind)
        is_exact = name in ("absolute", "sign") and not np.iscomplexobj(operands[0])
        if is_exact or name in _EXACT or node.kind == "truth":
            return self._in_precision(node, operands)
        if name in _ENDING_AT_ZERO:
            i = _ENDING_AT_ZERO[name]
            near = self._is_near_zero(node, operands[i], plain[i])
            is_pole = name == "divide" or (name == "power" and operands[1].real < 0)
            inside = np.where(is_pole, np.nan, np.fmax(np.abs(operands[i]), np.abs(plain[i])))
            operands[i] = np.where(near, inside, operands[i])
            if name == "power" and node.kind == "real":  # A negative base needs a whole power.
                whole = np.where(plain[0] < 0, np.round(plain[1]), np.inf)
                self._is_near_zero(node, operands[1] - whole, plain[1] - whole)
        elif name == "arccos" and node.kind == "real":
            near = self._is_near_zero(node, 1 - np.abs(operands[0]), 1 - np.abs(plain[0]))
            inside = np.sign(plain[0]) * (1 - np.abs(operands[0] - plain[0]))
            operands[0] = np.where(near, inside, operands[0])
        x = self._in_precision(node, [self._with_any_zeros(x) for x in operands])
        size = np.abs(x)
        if name == "power":  # It may go by way of the logarithm.
            size = size * (1 + np.abs(np.log(np.where(size > 0, size, 1))))
        elif node.kind == "complex" and name.startswith(("log", "arccos")):
            size = size + 1
        return self._disturbed(x, size, node)

    def _in_precision(self, node: Node, operands: Sequence[Array]) -> Array:
        """So it overflows and underflows where lacli may."""
        x = computed(node, [narrowed(x, self.precision) for x in operands], self.precision)
        if node.kind == "complex" or isinstance(node, Product | Fold):
            # Programs differ in what they make of an infinity here: NaN, or either sign.
            finite = [is_finite(y, self.precision) for y in operands]
            infinite = [anywhere(np.isinf(y)) for y in operands if np.iscomplexobj(y)]
            arises = reduce(np.logical_and, finite, ~is_finite(x, self.precision))
            astray = reduce(np.logical_or, infinite, arises)
            self._doubt(node, astray)
            self._astray = self._astray | (astray.any() if node.level == "reduced" else astray)
        return x

    def _is_near_zero(self, node: Node, x: Array, plain: Array) -> Array:
        change = np.abs(x - plain)
        near = (change > 0) & (np.abs(plain) <= 2 * change) & np.isfinite(plain)
        self._doubt(node, anywhere(near))
        return np.asarray(near)

    def _is_on_the_brink(self, node: Call, arguments: Sequence[Array]) -> Array:
        if probe := REFERENCES[node.operation.name].probe:
            own, plain = harmless(arguments), harmless(self.plain.arguments(node))
            with suppress(np.linalg.LinAlgError):
                if (before := probe(node.operation, *plain)) is None:
                    return np.zeros(1, dtype=bool)
                change = probe(node.operation, *own) - before
                return np.asarray(~(length(flat(change)) <= length(flat(before)) / 4))
        return np.full(1, probe is not None)

    def _is_extreme(self, arrays: Sequence[Array]) -> Array:
        """Whether a number on the way may have left the range, in lacli or in the reference."""
        limits, extreme = np.finfo(self.precision), np.zeros(1, dtype=bool)
        for x in arrays:
            size = flat(np.where(np.isfinite(x), np.abs(x), 0)).max(axis=1)
            extreme = (
                extreme
                | (size > limits.max / 1024)
                | ((size > 0) & (size < limits.tiny / limits.eps))
            )
        return extreme

    def _doubt(self, node: Node, where: Array) -> None:
        where = np.full(1, where.any()) if node.level == "reduced" else where
        self._doubted_at = np.minimum(self._doubted_at, np.where(where, node.order, NEVER))

    def _noise(self, like: Array) -> Array:
        return gaussian(self._random, like)

    def _disturbed(self, x: Array, size: Array, node: Node) -> Array:
        error = self._unit * np.where(np.isfinite(size), size, 0) * self._noise(x)
        return rounded(x + error, node.kind, self.precision)

    def _blurred(self, x: Array) -> Array:
        """With an error in each entry that is relative to the norm of the item."""
        size = length(flat(self._unit * np.where(np.isfinite(x), x, 0))) / x[0].size ** 0.25
        return np.asarray(x + each(size, x) * self._noise(x))

    def _with_any_zeros(self, x: Array) -> Array:
        """The sign of a zero is not kept, and decides the side of a branch cut."""
        parts = np.array(x, order="C")[..., None].view(float)
        zeros = parts == 0
        parts[zeros] = 0 * self._random.standard_normal(np.count_nonzero(zeros))
        return parts.view(x.dtype)[..., 0]


def _change(x: Array, plain: Array) -> Array:
    """Infinite where only one of them is a number."""
    same = (x == plain) | (np.isnan(x) & np.isnan(plain))
    return np.where(same, 0, np.nan_to_num(np.abs(x - plain), nan=np.inf, posinf=np.inf))
