"""The tables that a hunt prints, and the files that it leaves."""

import re


def describe(tally):
    routes = ", ".join(f"{route} {count:,}" for route, count in sorted(tally.matrices.items()))
    parts = [f"{tally.matrices.total():,} matrices: {routes}", _accuracy(tally)]
    rows = [
        (name, fault, found.count, ",".join(sorted(found.routes)), found.examples[0])
        for (name, fault), found in tally.findings().items()
    ]
    heads = ("operation", "finding", "matrices", "routes", "smallest example")
    return "\n\n".join([*parts, _table(heads, rows) if rows else "No findings."])


def save_examples(tally, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for (name, fault), found in tally.findings().items():
        stem = re.sub(r"[^a-z0-9]+", "-", f"{name} {fault}".lower()).strip("-")
        for number, example in enumerate(found.examples):
            example.save(folder / f"{stem}-{number}.npz")


def _accuracy(tally):
    """A row for each operation and kind of route, and one for each family with a deficit."""
    scores = {
        (name, kind, family): score
        for (name, family, kind), score in tally.scores.items()
        if family == "(all)" or score.is_deficit
    }
    rows = [
        (*key, score.compared, score.differing, score.arbitrated, len(score.worse), score.better)
        for key, score in sorted(scores.items())
        if score.compared
    ]
    counts = ("compared", "differ", "arbitrated", "lacli worse", "LAPACK worse")
    return _table(("operation", "route", "family", *counts), rows)


def _table(heads, rows):
    lines = [heads, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
