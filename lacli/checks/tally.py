"""The findings of all blocks, summed up in a fixed amount of memory."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lacli.arrays import Shape, coordinates
from lacli.checks.findings import Findings
from lacli.wording import NAMED


class Score(NamedTuple):
    value: float
    test: str
    position: int


@dataclass
class Tally:
    batch: Shape
    #: A score of at least this fails.
    limit: float
    matrices: int = 0
    failed: int = 0
    #: Matrices that did not fail, but on which the tests could not decide.
    undecided: int = 0
    #: Matrices whose factors passed or failed.
    decided: int = 0
    #: Matrices that --mask has left out.
    masked: int = 0
    #: The worst score of each test, and how many matrices failed it.
    tests: dict[str, Score] = field(default_factory=dict)
    failures: Counter[str] = field(default_factory=Counter)
    #: The worst matrices, each with its worst test.
    worst: list[Score] = field(default_factory=list)
    remarks: Counter[str] = field(default_factory=Counter)
    #: How many matrices --strict fails besides for each reason, and the position of the first.
    objections: Counter[str] = field(default_factory=Counter)
    first_objected: dict[str, int] = field(default_factory=dict)

    @property
    def worst_score(self) -> float:
        return self.worst[0].value if self.worst else 0.0

    def index(self, score: Score) -> list[int]:
        return coordinates(score.position, self.batch)

    def add(self, start: int, findings: Findings) -> None:
        worst = findings.worst
        failed = worst >= self.limit
        self.matrices += findings.count
        self.failed += int(failed.sum())
        self.undecided += int((findings.undecided & ~failed).sum())
        untested = findings.undecided | findings.blank | findings.masked
        self.decided += int((failed | ~untested).sum())
        self.masked += int((findings.masked & ~failed).sum())
        for text, where in findings.remarks.items():
            if where.any():
                self.remarks[text] += int(where.sum())
        for text, where in findings.objections.items():
            if (where := where & ~failed).any():
                self.objections[text] += int(where.sum())
                self.first_objected.setdefault(text, start + int(where.argmax()))
        for test, scores in findings.scores.items():
            i = int(scores.argmax())
            if test not in self.tests or scores[i] > self.tests[test].value:
                self.tests[test] = Score(float(scores[i]), test, start + i)
            self.failures[test] += int((scores >= self.limit).sum())

        to_beat = self.worst[-1].value if len(self.worst) == NAMED else 0
        candidates = np.flatnonzero(worst > to_beat)
        for i in candidates[np.argsort(-worst[candidates], kind="stable")[:NAMED]].tolist():
            test = next(test for test, scores in findings.scores.items() if scores[i] == worst[i])
            self.worst.append(Score(float(worst[i]), test, start + i))
        self.worst = sorted(self.worst, key=lambda score: -score.value)[:NAMED]
