"""`diff` with the result of a formula: the arrays of the same name, as they are."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import inf, nextafter, prod
from typing import Any

import numpy as np

from lacli.arrays import Array, Shape
from lacli.backends import usable_cores
from lacli.blocks import map_blocks
from lacli.checks import left_out
from lacli.checks.arithmetic import everywhere
from lacli.checks.findings import Findings, selected
from lacli.checks.formulas.distance import Distance
from lacli.checks.formulas.result import FormulaResult, gaps_in, refuse_hints, tolerance
from lacli.checks.hints import Hints, stored_names
from lacli.checks.results import is_of_formula
from lacli.checks.tally import Tally
from lacli.errors import InputError
from lacli.formats import Stack, StoredResult
from lacli.formats.provenance import INTERNAL
from lacli.formulas import FAILED_STATEMENT

_CODES = ("info", FAILED_STATEMENT)


class FormulaComparison:
    """Two results that fit together, of which at least one is that of a formula."""

    def __init__(
        self, first: StoredResult, second: StoredResult, hints: Hints, rtol: float | None
    ) -> None:
        own, other = (first, second) if is_of_formula(first) else (second, first)
        self._model = model = FormulaResult(own)
        twin = FormulaResult(other) if is_of_formula(other) else None
        self._results, self._formulas = (own, other), [model, *filter(None, [twin])]
        self._check_hints(hints, twin is not None)
        mine, theirs = _arrays_of(own), self._named_arrays(other, hints)
        self.notes: list[str] = []
        same_text = twin is not None and twin.formula.text == model.formula.text
        if twin and not same_text:
            self.notes.append("the texts of the formulas differ")
        elif twin and dict(twin.formula.numbers) != dict(model.formula.numbers):
            self.notes.append("the formulas were given different numbers")
        names = [name for name in model.values if name in mine and name in theirs]
        #: What was not compared, since only one holds it.
        self.unrecognised: list[str] = []
        self._lone: list[str] = []
        for result, arrays in ((own, mine), (other, theirs)):
            if lone := [name for name in arrays if name not in (*names, *_CODES)]:
                self.unrecognised += lone
                self._lone.append(f"only {result.label} holds {', '.join(lone)}")
        self._lone += [text for result in self._formulas for text in result.left_out()]
        self.notes += self._lone
        if not names and (model.values or "info" not in theirs):
            held = (f"{x.label} holds {', '.join(x.arrays) or 'none'}" for x in (first, second))
            way_out = "" if twin else "; pair them with --map NAME=THEIRS"
            raise InputError(f"no array has the same name in both: {'; '.join(held)}{way_out}")
        # Statements have the same numbers only in the same text.
        names += [name for name in _CODES[: 1 + same_text] if name in theirs]
        self._pairs = {name: (mine[name], theirs[name]) for name in names}
        self._info = mine["info"]
        self._check_shapes()
        self.count = prod(model.batch)
        floats = (x.dtype for pair in self._pairs.values() for x in pair if x.dtype.kind in "fc")
        precisions = [*(x.precision for x in self._formulas), *floats]
        single = any(np.finfo(dtype).bits <= 32 for dtype in precisions)
        self._precision: np.dtype[Any] = np.dtype(np.float32 if single else np.float64)
        self.rtol = tolerance(rtol, self._precision)

    def objections(self) -> Iterator[str]:
        yield from self._lone
        for result in self._formulas:
            if result.lost:
                yield f"{result.label} has lost {', '.join(result.lost)}"
            if result.provenance.reduced_failures:
                yield f"a step on reduced values failed in {result.label}"
        for stored in self._results:
            yield from gaps_in(stored)

    def run(self, advance: Callable[[int], None]) -> tuple[Tally, dict[str, Tally]]:
        """The tally of the items, and one for each array that has none."""
        values = self._model.values
        wholes = [x for x in self._pairs if x in values and values[x].node.level != "item"]
        per_item = {name: x for name, x in self._pairs.items() if name not in wholes}
        tally = self._tally(self._model.batch, {"info": (self._info,)} | per_item, advance)
        tallies = {
            name: self._tally(values[name].node.batch, {name: self._pairs[name]}, lambda _: None)
            for name in wholes
        }
        for stacks in self._pairs.values():
            for stack in stacks:
                stack.finish()
        return tally, tallies

    def _tally(
        self, batch: Shape, pairs: Mapping[str, tuple[Stack, ...]], advance: Callable[[int], None]
    ) -> Tally:
        def load(start: int, stop: int) -> Callable[[], Findings]:
            blocks = {k: [x.items(batch, start, stop) for x in pair] for k, pair in pairs.items()}
            return partial(self._measure, stop - start, blocks)

        tally = Tally(batch, limit=nextafter(self.rtol, inf))
        size = sum(16 * prod(x.shape[len(batch) :]) for pair in pairs.values() for x in pair)
        for start, findings in map_blocks(prod(batch), size, load, usable_cores()):
            tally.add(start, findings)
            advance(findings.count)
        return tally

    def _measure(self, count: int, blocks: dict[str, list[Array]]) -> Findings:
        findings = left_out.in_both(count, *[*blocks.get("info", ()), None, None][:2])
        if (kept := ~findings.masked).any():
            blocks = {name: [selected(x, kept) for x in pair] for name, pair in blocks.items()}
            findings.include(self._measure_kept(int(kept.sum()), blocks), kept)
        return findings

    @np.errstate(all="ignore")
    def _measure_kept(self, count: int, blocks: dict[str, list[Array]]) -> Findings:
        findings, failed = Findings(count), np.zeros(count, dtype=bool)
        if codes := blocks.pop("info", None):
            mine, theirs = (*codes, np.zeros(count))[:2]  # A missing info means 0.
            failed = (mine != 0) | (theirs != 0)
            findings.require("info", mine == theirs)
            findings.blank = failed
            findings.remark(
                "both failed, so there are no arrays to compare", failed & (mine == theirs)
            )
            findings.object_to("info is not 0", failed)
        if statements := blocks.pop(FAILED_STATEMENT, None):
            findings.require(FAILED_STATEMENT, statements[0] == statements[1])
        for name, (x, y) in blocks.items():
            score = Distance(x, y, self._model.values[name].kind, self._precision).score
            # A reduced array is NaN where a step on it has failed.
            both_blank = codes is None and everywhere(np.isnan(x) & np.isnan(y))
            findings.score(name, np.where(failed | both_blank, 0, score))
        return findings

    def _check_hints(self, hints: Hints, both_formulas: bool) -> None:
        own, other = self._results
        if both_formulas:
            refuse_hints(hints, other.label)
        if hints.command:
            raise InputError(
                f"{own.label} is the result of a formula, so arrays are compared by name and "
                "--command has no use; leave it out, and pair other names with --map NAME=THEIRS"
            )
        known = () if other.provenance else ("column_major", "only")
        if unknown := [key for key in hints.options if key not in known]:
            raise InputError(
                f"{own.label} is the result of a formula, so arrays are compared by name and "
                f"the option {unknown[0]!r} has no use; leave it out of --options"
            )

    def _named_arrays(self, other: StoredResult, hints: Hints) -> dict[str, Stack]:
        """Those of the other file, under the formula's names where --map gives them."""
        arrays, values = _arrays_of(other), list(self._model.values)
        if "" in arrays:
            lone = hints.options.get("only") or values
            lone = [lone] if isinstance(lone, str) else lone
            if not isinstance(lone, list) or len(lone) != 1 or lone[0] not in values:
                raise InputError(
                    f"{other.label} holds one array without a name; say which of the formula's it "
                    f"""is, as in --options '{{"only": ["{[*values, "x"][0]}"]}}'"""
                )
            arrays = {lone[0]: arrays[""]}
        found = stored_names(other, [*values, "info"], hints.aliases, own=False)
        for alias in hints.aliases:
            if found.get(alias.name) != alias.theirs:
                held = ", ".join(filter(None, other.arrays)) or "no names"
                raise InputError(f"{alias} names no array of {other.label}, which holds {held}")
        if other.info(found.get("info", "info")) is None and other.provenance:
            raise InputError(f"{other.label} has lost its info codes; compute it again")
        rest = {name: x for name, x in arrays.items() if name not in found.values()}
        return rest | {name: other.arrays[theirs] for name, theirs in found.items()}

    def _check_shapes(self) -> None:
        own, other = self._results
        for name, (mine, theirs) in self._pairs.items():
            if mine.shape != theirs.shape:
                raise InputError(
                    f"{name} has the shape {mine.shape} in {own.label} and {theirs.shape} in "
                    f"{other.label}; compare results of the same input and the same --select"
                )
            value = self._model.values.get(name)
            if value and mine.shape != (shape := self._model.places(value) + value.shape):
                raise InputError(
                    f"{mine.label} has the shape {mine.shape}, where the formula gives {shape}; "
                    "compute it again"
                )


def _arrays_of(stored: StoredResult) -> dict[str, Stack]:
    names = stored.arrays.keys() - (
        stored.auxiliary - {*_CODES} if stored.provenance else stored.auxiliary
    )
    return {k: x for k, x in stored.arrays.items() if k in names and not k.startswith(INTERNAL)}
