"""Examines trials, and adds up what they show."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from .accuracy import Score, needless_failures, score_accuracy
from .judges import wrong_results
from .references import scipy_values
from .trial import LANES

#: Of each finding, so many matrices are kept: the smallest.
EXAMPLES = 3


@dataclass
class Finding:
    count: int = 0
    routes: frozenset = frozenset()
    examples: tuple = ()

    def __add__(self, other):
        examples = sorted(self.examples + other.examples, key=lambda trial: trial.order)
        return Finding(
            self.count + other.count, self.routes | other.routes, (*examples[:EXAMPLES],)
        )


@dataclass
class Tally:
    #: Matrices by route.
    matrices: Counter = field(default_factory=Counter)
    #: By operation and fault.
    faults: defaultdict = field(default_factory=lambda: defaultdict(Finding))
    #: By operation, family and kind of route. A family is a pattern, a grading, both, or "(all)".
    scores: defaultdict = field(default_factory=lambda: defaultdict(Score))

    @np.errstate(all="ignore")
    def examine(self, trial, accuracy=True):
        self.matrices[trial.label] += len(trial)
        before = [x.tobytes() for x in trial.inputs]
        arrays, theirs = trial.run(), scipy_values(trial)
        if [x.tobytes() for x in trial.inputs] != before:
            self.note(trial, "the input was changed", range(len(trial)))
        faults = wrong_results(trial, arrays) | needless_failures(trial, arrays["info"], theirs)
        for fault, places in faults.items():
            self.note(trial, fault, places)
        if accuracy:
            kind = "lanes" if trial.route in LANES else trial.route
            score = score_accuracy(trial, arrays, theirs)
            for family in {trial.family, *trial.family.split(), "(all)"}:
                self.scores[trial.name, family, kind] += score

    def note(self, trial, fault, places):
        if len(places):
            examples = tuple(trial.part([place]) for place in places[:EXAMPLES])
            self.faults[trial.name, fault] += Finding(len(places), {trial.route}, examples)

    def absorb(self, other):
        self.matrices += other.matrices
        for ours, theirs in (self.faults, other.faults), (self.scores, other.scores):
            for key, value in theirs.items():
                ours[key] += value

    def findings(self):
        """The faults and the systematic deficits of accuracy, by operation and description."""
        findings = dict(self.faults)
        for (name, family, kind), score in self.scores.items():
            if score.is_deficit:
                what = f"less accurate than LAPACK: {family}, {kind}"
                found = Finding(len(score.worse), {x.route for x in score.worse}, (*score.worse,))
                findings[name, what] = Finding() + found
        return dict(sorted(findings.items()))
