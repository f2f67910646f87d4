"""The table of commands, and the one place where a failure becomes a message and an exit code."""

import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from lacli.cli import terminal
from lacli.cli.options import option
from lacli.cli.plain_values import accept_plain_values
from lacli.cli.signals import interruption_behind
from lacli.errors import InputError, LacliError, MachineError
from lacli.last_words import write_last_words
from lacli.version import __version__

#: Each has a module of its name in this package, with a function of that name that returns the
#: exit code, or None for 0. A run imports only its own module.
TOOLS = ("check", "verify", "diff", "plot", "generate", "inspect", "show", "merge", "devices")
FORMULA = "eval"
_HELP = ["-h", "--help"]


class _BareFlags:
    """Typer's help would show `--force <bool>`, as if a flag took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_BareFlags, TyperCommand): ...


class _Group(_BareFlags, TyperGroup): ...


def run(arguments: Sequence[str] | None = None) -> int:
    """Runs one command line, and returns its exit code."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        code = _commands(arguments).main(arguments or ["--help"], "lacli", standalone_mode=False)
        sys.stdout.flush()
    except BaseException as error:
        code, message = _explain(error)
        interrupted = interruption_behind(error) is not None
        if not interrupted:  # A stalled reader would hold up the flush for ever.
            with suppress(OSError):
                sys.stdout.flush()
        if message:
            write_last_words(lambda: terminal.say(f"lacli: {message}"), interrupted=interrupted)
        return code
    return int(code or 0) if arguments else InputError.exit_code


def command_names() -> list[str]:
    from lacli.operations import OPERATIONS

    return [*OPERATIONS, FORMULA, *TOOLS]


def function_of(command: str) -> Any:
    if command in (*TOOLS, FORMULA):
        return getattr(import_module(f"lacli.cli.{command}"), command)
    from lacli.cli.factorizations import command_for

    return command_for(command)


def _commands(arguments: Sequence[str]) -> Any:
    """The group of commands. To start quickly, it has only what these arguments need."""
    first = arguments[0] if arguments else ""
    named = first if first in TOOLS or first in command_names() else None
    # Even an unused help option makes Typer import Pydantic.
    help_names = [] if named and set(_HELP).isdisjoint(arguments) else _HELP
    functions = {name: function_of(name) for name in ([named] if named else command_names())}
    app = typer.Typer(
        cls=_Group, add_completion=not named, context_settings={"help_option_names": help_names}
    )
    app.callback()(_root)
    for name, function in functions.items():
        panel = "Tools" if name in TOOLS else "Formulas" if name == FORMULA else "Factorizations"
        app.command(name, cls=_Command, rich_help_panel=panel)(function)
    group: Any = typer.main.get_command(app)
    if named:
        accept_plain_values(group.commands[named], functions[named])
    return group


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lacli {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, option("--version", "Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Factor stacks of dense matrices, from file to file, with one info code per matrix.

    Examples:
      lacli svd in.h5 out.h5
      lacli eigh bands.h5:/path/Hk out.h5 --keep 4
      lacli eval 'x = solve(A.T @ A, A.T @ B)' A=a.npy B=b.npy x.npy
      lacli cholesky cov.npy - | lacli trsm - rhs.npy x.npy

    Exit codes: 0 done; 1 done, but some matrix failed; 2 bad usage or input; 3 the machine failed.
    """


def _explain(error: BaseException) -> tuple[int, str]:
    """The exit code for an exception, and what to say."""
    if interrupt := interruption_behind(error):
        notes = getattr(interrupt, "__notes__", [])
        return 128 + interrupt.signal, "; ".join([f"stopped by {interrupt.signal.name}", *notes])
    if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
        return 128 + signal.SIGPIPE, ""  # Typer and Rich turn it into SystemExit(1)
    if isinstance(error, SystemExit):
        return int(error.code or 0), ""
    if isinstance(error, typer.TyperException):
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "lacli"
        text = error.format_message()
        if "extra argument" in text:
            text = f"{text[:300]}{'...' * bool(text[300:])}; put a pattern or an index in quotes"
        elif text.startswith("No such option: -["):
            text = "-[INDEX] looks like an option; give the options first, then --, then the inputs"
        return InputError.exit_code, f"error: {text} (see `{command} --help`)"
    if isinstance(error, LacliError):
        code, cause = error.exit_code, str(error)
    elif isinstance(error, MemoryError):
        code, cause = MachineError.exit_code, "out of memory; lower --memory or --threads"
    elif isinstance(error, ImportError) and "failed to map segment" in str(error):
        code = MachineError.exit_code
        cause = f"cannot load a library ({error}); raise the limit on memory (see `ulimit -v`)"
    elif isinstance(error, OSError):
        code, cause = MachineError.exit_code, str(error)
    else:
        # Python's own code for this, 1, would claim that a whole result was written.
        details = "".join(traceback.format_exception(error)).rstrip()
        return MachineError.exit_code, f"internal error; please report it\n{details}"
    return code, "; ".join([f"error: {cause}", *getattr(error, "__notes__", [])])
