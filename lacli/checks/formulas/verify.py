"""`verify`: the stored result of a formula against NumPy's evaluation of the same inputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from math import inf, nextafter, prod
from typing import NamedTuple

import numpy as np

from lacli.arrays import Array
from lacli.backends import usable_cores
from lacli.blocks import map_blocks
from lacli.checks import left_out
from lacli.checks.arithmetic import Arrays, each
from lacli.checks.findings import Findings, selected
from lacli.checks.formulas.evaluation import Evaluation
from lacli.checks.formulas.judgement import Wholes, judge_items
from lacli.checks.formulas.named_inputs import ordered_specs
from lacli.checks.formulas.reductions import Accumulator
from lacli.checks.formulas.result import FormulaResult, refuse_hints, tolerance
from lacli.checks.formulas.steps import Steps
from lacli.checks.formulas.trial import NOISE, Trial
from lacli.checks.hints import Given, Hints
from lacli.checks.tally import Tally
from lacli.errors import InputError
from lacli.formats import StoredResult, open_result
from lacli.formulas import FAILED_STATEMENT
from lacli.formulas.graph import Node, Reduction, needed_by
from lacli.pipeline import Inputs, open_inputs
from lacli.pipeline.formula import FormulaProgram
from lacli.pipeline.recorded import with_recorded_indices

#: So many trials of every item show how far a reduction is determined. Mostly the few suffice.
_FEW_TRIALS, _MANY_TRIALS = 2, 16
Advance = Callable[[int], None]
#: Opens a progress bar with this label, for one pass over the items.
Progress = Callable[[str], AbstractContextManager[Advance]]
Reopen = Callable[[], AbstractContextManager["FormulaVerification"]]


class _Block(NamedTuple):
    findings: Findings
    included: Array
    #: The operand of each reduction, and bounds on their errors if those were asked for.
    terms: dict[Node, Array]
    errors: dict[Node, Array]


class _Pass(NamedTuple):
    tally: Tally
    any_sound: bool
    totals: dict[Node, Array]
    uncertainties: dict[Node, Array]


class FormulaVerification:
    """A result and inputs that fit together."""

    def __init__(self, result: FormulaResult, inputs: Inputs, rtol: float, reopen: Reopen) -> None:
        self.result, self.inputs, self.rtol, self._reopen = result, inputs, rtol, reopen
        self.paths = [*result.stored.paths, *inputs.paths]
        self._check_fit()
        bound, held = result.bound, result.stored.arrays
        values = {name: x for name, x in result.values.items() if name in held}
        self._per_item = {name: x for name, x in values.items() if x.node.level == "item"}
        self._wholes = {name: x for name, x in values.items() if x.node.level != "item"}
        self._whole_arrays = {
            name: held[name].items(x.node.batch, 0, prod(x.node.batch))
            for name, x in self._wholes.items()
        }
        roots = [x.value.node for x in bound.checked if x.value.node.level == "reduced"]
        roots = [] if result.reading.shard else roots
        nodes = needed_by([*roots, *(x.node for x in self._wholes.values())], _is_over_items)
        self._whole_steps = Steps(bound, nodes, self._wholes.values(), rtol)
        self._reductions = [x for x in nodes if isinstance(x, Reduction) and _is_over_items(x)]
        kept = [*self._per_item.values(), *(x.operands[0] for x in self._reductions)]
        self._steps = Steps(bound, [x for x in bound.nodes if x.level != "reduced"], kept, rtol)
        #: The inputs without batch axes.
        self._single: dict[Node, Array] = {}

    def run(self, progress: Progress) -> tuple[Tally, dict[str, Tally]]:
        """The tally of the items, and one for each array that has none or is lost."""
        # What can be read only once has its trials at once.
        eager = self.inputs.piped or any(path.is_fifo() for path in self.paths)
        with progress("verify") as advance:
            tally, any_sound, totals, uncertainties = self._pass(advance, _MANY_TRIALS * eager)
        given = self._single | totals
        reference = Evaluation(self._whole_steps, 1, given, self._whole_arrays).run()
        recorded = bool(self.result.provenance.reduced_failures)
        wholes = Wholes(reference, self._wholes, recorded if any_sound else None)
        if eager or not self._reductions:
            wholes.hear_trials(uncertainties)
        else:
            for trials in _FEW_TRIALS, _MANY_TRIALS:
                if wholes.is_disputed:
                    with self._reopen() as again, progress(f"{trials} trials") as advance:
                        wholes.hear_trials(again._pass(advance, trials).uncertainties)
        found = wholes.findings()
        for name in self.result.lost:
            found[name] = Findings(1)
            found[name].require(f"{name} is there", np.zeros(1, dtype=bool))
        tallies = {}
        for name, findings in found.items():
            places = self._wholes[name].node.batch if name in self._wholes else ()
            tallies[name] = Tally(places, tally.limit)
            if findings.count:
                tallies[name].add(0, findings)
        return tally, tallies

    def _pass(self, advance: Advance, trials: int) -> _Pass:
        result, inputs = self.result, self.inputs
        tally = Tally(inputs.batch, limit=nextafter(self.rtol, inf))
        totals: dict[Node, Accumulator] = {
            x: Accumulator(x, inputs.batch) for x in self._reductions
        }
        errors: dict[Node, Accumulator] = {
            x: Accumulator(x, inputs.batch, of_errors=True) for x in self._reductions if trials
        }
        stacks = {x: result.stored.arrays[x] for x in (*self._per_item, "info", FAILED_STATEMENT)}
        once = {k: x for k, x in self._whole_arrays.items() if self._wholes[k].node.level == "once"}

        def load(start: int, stop: int) -> Callable[[], _Block]:
            given: dict[Node, Array] = {}
            for node, (items, index) in zip(
                result.bound.inputs, inputs.read(start, stop), strict=True
            ):
                if node.level == "once":
                    given[node] = self._single[node] = items[:1]
                else:
                    given[node] = items if index is None else items[index]
            stored = {name: x.items(result.batch, start, stop) for name, x in stacks.items()}
            return partial(self._judge, given, stored, once, inputs.stays(start, stop), trials)

        size = self._steps.item_bytes + sum(8 * prod(x.shape) for x in self._per_item.values())
        any_sound = False
        for start, block in map_blocks(inputs.count, size, load, usable_cores()):
            tally.add(start, block.findings)
            any_sound |= bool(block.included.any())
            for node, accumulator in totals.items():
                accumulator.add(start, block.terms[node], block.included)
            for node, accumulator in errors.items():
                accumulator.add(start, block.errors[node], block.included)
            advance(block.findings.count)
        for single, stack in zip(result.bound.inputs, inputs.stacks, strict=True):
            if single.level == "once" and not inputs.count:
                self._single[single] = stack.items((), 0, 1)
        inputs.finish()
        for stack in result.stored.arrays.values():
            stack.finish()
        if result.provenance.mask:
            self._whole_steps.empty = {node: x.empty for node, x in totals.items()}
        reduced = ({node: x.total() for node, x in own.items()} for own in (totals, errors))
        return _Pass(tally, any_sound, *reduced)

    def _judge(
        self,
        given: dict[Node, Array],
        stored: Arrays,
        once: Arrays,
        stays: Array | None,
        trials: int,
    ) -> _Block:
        info, arrays = stored["info"], (stored[name] for name in self._per_item)
        findings = left_out.in_result(len(info), info, arrays, stays, self.result.provenance)
        kept = ~findings.masked
        if not kept.any():
            nothing: dict[Node, Array] = {
                x: np.zeros((1, *x.operands[0].shape)) for x in self._reductions
            }
            return _Block(findings, kept, nothing, nothing)
        given = {
            node: x if node.level == "once" else selected(x, kept) for node, x in given.items()
        }
        stored = {name: selected(x, kept) for name, x in stored.items()}
        block = self._judge_kept(given, {**once, **stored}, trials)
        findings.include(block.findings, kept)
        terms, errors = (
            {node: _spread(x, kept) for node, x in own.items()}
            for own in (block.terms, block.errors)
        )
        return _Block(findings, kept & (info == 0), terms, errors)

    def _judge_kept(self, given: dict[Node, Array], stored: Arrays, trials: int) -> _Block:
        reference = Evaluation(self._steps, len(stored["info"]), given, stored).run()
        terms: dict[Node, Array] = {x: reference[x.operands[0]] for x in self._reductions}
        errors = self._errors(reference, trials) if trials and terms else {}
        # The codes are judged apart, so a reduction is over the items that the result calls sound.
        return _Block(judge_items(reference, self._per_item), stored["info"] == 0, terms, errors)

    @np.errstate(all="ignore")
    def _errors(self, reference: Evaluation, trials: int) -> dict[Node, Array]:
        """What rounding can do to the operand of each reduction, and to adding it."""
        unit, errors = NOISE * np.finfo(reference.precision).eps, dict[Node, Array]()
        for node in self._reductions:
            x = np.abs(reference[node.operands[0]])
            own = unit * np.where(np.isfinite(x), x, 0) * (node.function in ("sum", "mean"))
            errors[node] = np.where(each(reference.info != 0, x), np.inf, own)
        count, given = len(reference.info), reference.given
        for seed in range(trials):
            trial = Trial(self._steps, count, given, reference.stored, seed).run()
            for node in self._reductions:
                errors[node] = np.maximum(errors[node], trial.change(node.operands[0]))
        return errors

    def _check_fit(self) -> None:
        result, inputs = self.result, self.inputs
        program = inputs.program
        assert isinstance(program, FormulaProgram)
        hint = "give the inputs that it was computed from"
        for name, stack, origin, given, recorded in zip(
            result.formula.names,
            inputs.stacks,
            result.provenance.inputs,
            program.bound.inputs,
            result.bound.inputs,
            strict=True,
        ):
            if stack.shape != origin.shape or given.kind != recorded.kind:
                raise InputError(
                    f"{result.label} does not fit {stack.label}: its {name} was {origin.shape} "
                    f"{origin.dtype}{origin.index and f', as {origin.index}'}, and this is "
                    f"{stack.shape} {stack.dtype}; {hint}"
                )
        if (precision := program.bound.graph.precision) != result.precision:
            raise InputError(
                f"{result.label} was computed in {result.precision}, and these inputs give "
                f"{precision}; {hint}"
            )
        wanted = {"info": (inputs.batch, "iu")} | {
            name: (result.places(x) + x.shape, "c" if x.kind == "complex" else "biuf")
            for name, x in result.values.items()
        }
        for name, (shape, kinds) in wanted.items():
            held = result.stored.arrays.get(name)
            if held is not None and (held.shape != shape or held.dtype.kind not in kinds):
                raise InputError(
                    f"{held.label} is {held.shape} {held.dtype}, where the formula gives {shape} "
                    f"{'complex' if kinds == 'c' else 'real'} numbers; compute it again"
                )


@contextmanager
def open_formula_verification(
    arguments: Sequence[str],
    path: str,
    stored: StoredResult | None,
    hints: Hints,
    rtol: float | None,
    given: Given,
) -> Iterator[FormulaVerification]:
    """`stored` is the result at `path`, if that is open already."""
    with ExitStack() as resources:
        result = FormulaResult(stored or resources.enter_context(open_result(path)))
        refuse_hints(hints, result.label)
        rtol, specs = tolerance(rtol, result.precision), ordered_specs(arguments, result)
        specs = with_recorded_indices(specs, result.provenance.inputs)
        mask, warnings = left_out.mask_to_open(given.mask, result.provenance)
        reading = result.reading.overlaid(given.reading_for(result.formula.inputs, True))
        opening = open_inputs(result.formula, specs, reading, only=result.only, mask=mask)
        (inputs := resources.enter_context(opening)).warnings.extend(warnings)
        reopen = partial(open_formula_verification, arguments, path, None, hints, rtol, given)
        yield FormulaVerification(result, inputs, rtol, reopen)


def _spread(x: Array, kept: Array) -> Array:
    if kept.all():
        return x
    whole = np.zeros((len(kept), *x.shape[1:]), x.dtype)
    whole[kept] = x
    return whole


def _is_over_items(node: Node) -> bool:
    return isinstance(node, Reduction) and node.operands[0].node.level != "reduced"
