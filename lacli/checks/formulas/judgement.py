"""Stored arrays against NumPy's. What differs is wrong, unless trials differ as much."""

from collections.abc import Mapping
from math import prod

import numpy as np

from lacli.arrays import Array
from lacli.checks.arithmetic import everywhere
from lacli.checks.findings import Findings
from lacli.checks.formulas.arrays import is_finite
from lacli.checks.formulas.distance import Distance
from lacli.checks.formulas.evaluation import NEVER, Evaluation
from lacli.checks.formulas.result import is_blank
from lacli.checks.formulas.steps import Steps
from lacli.checks.formulas.trial import Trial
from lacli.formulas import FAILED_STATEMENT
from lacli.formulas.graph import Node, Value

#: A trial that can fall either way misses one of them about every other time.
TRIALS = 32
#: A difference of up to so many times that of a trial may be rounding.
MARGIN = 8
NO_VALUES = "the arrays of failed matrices, which have none"


class Dispute:
    """The items, or the places, at which one stored array differs from the reference."""

    def __init__(
        self, name: str, value: Value, stored: Array, reference: Evaluation, compared: Array
    ) -> None:
        self._name, self._value, self._compared = name, value, compared
        self._distance = Distance(stored, reference[value], value.kind, reference.precision)
        self._rtol = 0 if self._distance.is_exact else reference.steps.rtol
        self._is_finite = np.broadcast_to(is_finite(stored, np.dtype(float)), compared.shape)
        self._differs = compared & (self._distance.value > self._rtol)
        #: Those that no trial has explained yet. Nothing explains a NaN.
        self.open = self._differs & self._is_finite
        self._is_free = False

    def hear(self, trial: Trial, rows: Array) -> None:
        """Of a trial on these rows."""
        change = trial.change(self._value)
        spread = self._distance.of(np.broadcast_to(change, (len(rows), *change.shape[1:])), rows)
        self._is_free |= self._value.node in trial.free
        explained = self._distance.value[rows] <= self._rtol + MARGIN * spread
        # A few trials cannot show every order, and a truth value may change with only one.
        self.open[rows] &= ~(explained | (self._is_free and self._distance.is_exact))

    def report(self, findings: Findings) -> None:
        excused = self._differs & self._is_finite & ~self.open
        findings.score(self._name, np.where(self._compared & ~excused, self._distance.score, 0))
        cause = "rounding can change by more than --rtol"
        if self._is_free:
            cause = "depends on an order or a basis that a command is free to choose"
        elif self._distance.is_exact:
            cause = "rounding can change"
        findings.leave_undecided(f"{self._name}, which {cause}", excused)


@np.errstate(all="ignore")
def judge_items(reference: Evaluation, values: Mapping[str, Value]) -> Findings:
    """The `values` name the per-item arrays among those that the reference has as `stored`."""
    steps, stored = reference.steps, reference.stored
    info, statement = stored["info"], stored[FAILED_STATEMENT]
    findings, failed = Findings(len(info)), info != 0
    compared = ~failed & (reference.info == 0)
    disputes = [Dispute(name, x, stored[name], reference, compared) for name, x in values.items()]
    other_code = (info != reference.info) | (statement != reference.statement)
    # Codes may differ only from a step on whose outcome rounding has a say.
    latest = np.minimum(_last_place(steps, statement), reference.failed_at)
    unexplained = other_code.copy()
    plausible = (failed == (statement != 0)) & (latest >= 0)
    for seed in range(TRIALS):
        suspect = np.any([unexplained & plausible, *(x.open for x in disputes)], axis=0)
        if not (rows := np.flatnonzero(suspect)).size:
            break
        given = {node: x if len(x) == 1 else x[rows] for node, x in reference.given.items()}
        chosen = {name: x if len(x) == 1 else x[rows] for name, x in stored.items()}
        trial = Trial(steps, len(rows), given, chosen, seed).run()
        unexplained[rows] &= ~(plausible[rows] & (trial.doubted_at <= latest[rows]))
        for dispute in disputes:
            dispute.hear(trial, rows)

    findings.require("info", ~unexplained)
    for dispute in disputes:
        dispute.report(findings)
    for name, value in values.items():
        if failed.any():
            findings.require("failures filled", ~failed | is_blank(stored[name], value.kind))
        findings.score(name, np.where(failed | everywhere(np.isfinite(stored[name])), 0, np.inf))
    edge = "info and the arrays, since rounding decides whether a step fails"
    findings.leave_undecided(edge, other_code & ~unexplained)
    findings.objections = {f"not checked: {key}": x for key, x in findings.objections.items()}
    findings.remark(NO_VALUES, failed)
    findings.undecided |= failed
    findings.object_to("info is not 0", failed)
    return findings


def _last_place(steps: Steps, statement: Array) -> Array:
    """That of the last step of each statement: beyond all for 0, and −1 if there is none."""
    last = np.full(max(steps.statements, default=0) + 2, -1)
    np.maximum.at(last, steps.statements, np.arange(len(steps.statements)))
    last[0] = NEVER - 1
    return np.asarray(last[np.clip(statement, -1, len(last) - 1)])


class Wholes:
    """The arrays that belong to no item: those computed once, and reduced ones."""

    @np.errstate(all="ignore")
    def __init__(
        self, reference: Evaluation, values: Mapping[str, Value], has_failed: bool | None
    ) -> None:
        """The result `has_failed` if it says that a step on reduced values has. That is None if all
        items failed, as they do with a step that is taken once: any array may then be blank."""
        self._reference, self._values = reference, values
        #: Whether the result and the reference disagree on that.
        self._contested = has_failed not in (None, bool(reference.info.any()))
        self._blank, self._masked, self._disputes = {}, {}, {}
        for name, value in values.items():
            stored = reference.stored[name]
            blank = is_blank(stored, value.kind)
            masked = self._masked[name] = blank & reference.left_out(value.node)
            blank = self._blank[name] = blank & ~masked & (has_failed is not False)
            self._disputes[name] = Dispute(name, value, stored, reference, ~(blank | masked))

    @property
    def is_disputed(self) -> bool:
        return self._contested or any(x.open.any() for x in self._disputes.values())

    @np.errstate(all="ignore")
    def hear_trials(self, uncertainties: Mapping[Node, Array]) -> None:
        plain = self._reference
        for seed in range(TRIALS):
            if not self.is_disputed:
                break
            trial = Trial(plain.steps, 1, plain.given, plain.stored, seed, uncertainties).run()
            in_doubt = bool(trial.doubted_at[0] < NEVER)
            self._contested &= not in_doubt
            for name, dispute in self._disputes.items():
                value = self._values[name]
                sound = is_finite(plain[value], plain.precision)
                before = dispute.open.copy()
                dispute.hear(trial, np.arange(prod(value.node.batch)))
                dispute.open = np.where(sound, dispute.open, before & (not in_doubt))

    def findings(self) -> dict[str, Findings]:
        found = {}
        for name, dispute in self._disputes.items():
            findings = found[name] = Findings(len(blank := self._blank[name]))
            findings.masked = self._masked[name]
            dispute.report(findings)
            if self._contested:
                findings.require(name, ~blank)
            else:
                findings.leave_undecided(f"{name}, since a step failed", blank)
            findings.objections = {f"not checked: {k}": x for k, x in findings.objections.items()}
        if self._contested:
            found["reduced_failures"] = Findings(1)
            found["reduced_failures"].require("reduced_failures", np.zeros(1, dtype=bool))
        return found
