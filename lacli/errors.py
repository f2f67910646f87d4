"""The failures that end a run. Each message names the cause and the way out."""


class LacliError(Exception):
    """An expected failure: the command line prints it and exits with `exit_code`."""

    exit_code: int


class InputError(LacliError, ValueError):
    """Bad usage or bad input; nothing was written."""

    exit_code = 2


class NotSquareError(InputError):
    """The first input's matrices are not square. The command line adds the layouts that fit."""


class MachineError(LacliError, RuntimeError):
    """The device, the disk, an allocation or the cluster failed; nothing was replaced."""

    exit_code = 3


class HostStepWarning(RuntimeWarning):
    """A GPU was asked for, and a part of the work ran on the host."""
