"""Verifies the result of `lacli.evaluate`, by way of the files that the command would read."""

import json
import zipfile
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lacli.arrays import Array
from lacli.checks.formulas.verify import open_formula_verification
from lacli.checks.hints import Given, parse_hints
from lacli.checks.tally import Tally
from lacli.formats import Provenance, Reading
from lacli.formats.provenance import ATTRIBUTES_FILE, Origin, ReducedFailure
from lacli.result import Evaluated


def verify_in_folder(
    record: Evaluated, inputs: Mapping[str, Array], arrays: Mapping[str, Array], rtol: float | None
) -> tuple[Tally, dict[str, Tally], list[str]]:
    """The tally of the items, one for each array that has none, and what --strict has against the
    result as a whole."""
    formula, origins, arguments = record.formula, [], []
    with TemporaryDirectory(prefix="lacli-") as folder:
        for position, name in enumerate(formula.names):
            path, array = Path(folder, f"{position}.npy"), inputs[name]
            np.save(path, array)
            origins.append(Origin(str(path), "", array.shape, array.dtype.name, None, None))
            arguments.append(f"{name}={path}")
        written = formula.bind([inputs[name] for name in formula.names], record.only).written
        provenance = Provenance(
            formula.name,
            {**formula.options(), "only": record.only, **Reading().options()},
            tuple(origins),
            "cpu",
            item_axes={name: len(each.value.shape) for name, each in written.items()},
            reduced_failures=tuple(ReducedFailure(*each) for each in record.failures),
        )
        with zipfile.ZipFile(result := Path(folder, "result.npz"), "w") as archive:
            archive.writestr(ATTRIBUTES_FILE, json.dumps(provenance.attributes()))
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
        hints, given = parse_hints(None, None, None), Given(None, lambda *_: Reading())
        with open_formula_verification(arguments, str(result), None, hints, rtol, given) as opened:
            tally, wholes = opened.run(lambda label: nullcontext(lambda count: None))
            objections = opened.result.objections()
            return tally, wholes, [text.replace(str(result), "the result") for text in objections]
