"""From files to a file: inputs → blocks → back end → sink, in bounded memory."""

from lacli.pipeline.inputs import Inputs, open_inputs
from lacli.pipeline.outcome import Outcome
from lacli.pipeline.request import Request
from lacli.pipeline.run import Run, open_run

__all__ = ["Inputs", "Outcome", "Request", "Run", "open_inputs", "open_run"]
