"""Files in and out. Knows nothing of linear algebra.

`sources/` has one module per format, `storage/` moves their numbers into memory, and `sinks/`
writes results.
"""

from lacli.formats.inputs import open_stack
from lacli.formats.provenance import Origin, Provenance
from lacli.formats.reading import Layout, Reading
from lacli.formats.result import StoredResult, open_result
from lacli.formats.stack import Stack

__all__ = [
    "Layout",
    "Origin",
    "Provenance",
    "Reading",
    "Stack",
    "StoredResult",
    "open_result",
    "open_stack",
]
