"""The matrices that --mask has left out. They are no failures, and have nothing to test."""

from collections.abc import Iterable

import numpy as np

from lacli.arrays import MASKED, Array
from lacli.checks.arithmetic import everywhere
from lacli.checks.findings import Findings
from lacli.formats import Provenance
from lacli.pipeline.recorded import unchanged_mask


def mask_to_open(given: str | None, provenance: Provenance | None) -> tuple[str | None, list[str]]:
    """The mask to hold a result against, and a warning if it records one that is not at hand."""
    if given is not None or not (provenance and provenance.mask):
        return given, []
    if found := unchanged_mask(provenance):
        return found, []
    return None, [
        f"the mask {provenance.mask.spec} is gone or has changed, so info alone says which "
        "matrices it left out; give it with --mask to have that checked too"
    ]


def in_result(
    count: int,
    info: Array | None,
    arrays: Iterable[Array],
    stays: Array | None,
    provenance: Provenance | None,
) -> Findings:
    """Marks those of a block as `masked`. `stays` is what the mask says, if it is at hand."""
    findings = Findings(count)
    # In a result of lacli that records no mask, the code is as wrong as any other.
    if info is not None and (provenance is None or provenance.mask):
        findings.masked = info == MASKED
    if stays is not None and provenance and provenance.mask:
        findings.require("mask", findings.masked != stays)
    elif stays is not None:
        findings.require("mask", ~(findings.masked & stays))
        findings.masked |= ~stays
    if provenance and provenance.mask and findings.masked.any():
        for x in arrays:
            # An image holds 0 there.
            blank = everywhere(x == -1 if x.dtype.kind == "i" else np.isnan(x)) | everywhere(x == 0)
            findings.require("masked filled", blank | ~findings.masked)
    return findings


def in_both(count: int, first: Array | None, second: Array | None) -> Findings:
    """For `diff`, from the info of each result. One without codes has no say in it."""
    findings = Findings(count)
    each = [info == MASKED for info in (first, second) if info is not None]
    if each and (either := each[0] | each[-1]).any():
        findings.masked = either
        findings.require("info", each[0] == each[-1])
        findings.remark("only one result has left it out by --mask", each[0] != each[-1])
    return findings
