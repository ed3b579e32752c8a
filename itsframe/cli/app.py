"""The `itsframe` command."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError

from itsframe.cli import (
    bench_command,
    check_command,
    explain_command,
    inspect_command,
    interactions_command,
    list_command,
    new_command,
    predict_command,
    report_command,
    run_command,
    tune_command,
)
from itsframe.cli.flags import attach_switch_values, command, load_plugin_files
from itsframe.config import DATA
from itsframe.errors import ItsframeError, UsageError, printable, suggestion
from itsframe.records import KINDS
from itsframe.registry import installed

INTERRUPTED = 130
COMMANDS = {
    "run": run_command,
    "predict": predict_command,
    "inspect": inspect_command,
    "explain": explain_command,
    "interactions": interactions_command,
    "bench": bench_command,
    "report": report_command,
    "tune": tune_command,
    "list": list_command,
    "check": check_command,
}


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # at exit, a last search of torch's objects for garbage takes 0.5 s
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not be in the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _terminating_as_interrupt():
            _dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except ItsframeError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        return error.exit_status
    except MemoryError:
        print("Error: The data does not fit in this machine's memory.", file=sys.stderr)
        return UsageError.exit_status
    except BrokenPipeError:  # as after `| head`. Python would complain again on flushing at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    return 0


@contextmanager
def _terminating_as_interrupt() -> Iterator[None]:
    """A job scheduler ends a command with SIGTERM, after which it must tidy up too."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _dispatch(tokens: list[str]) -> None:
    app = App(
        name="itsframe",
        help="Classify irregularly-sampled time series.",
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
        exit_on_error=False,
        print_error=False,
    )
    try:
        tokens = attach_switch_values(tokens)
        with redirect_stdout(sys.stderr):  # whatever a plugin prints must not spoil the output
            installed()
            load_plugin_files(tokens)
        for name, module in COMMANDS.items():
            # The others show only as a line of help, so their flags need not be worked out.
            typed = tokens[:1] == [name]
            app.command(
                module.build(tokens[1:]) if typed else command([], print, module.HELP), name
            )
        app.command(new_command.new)
        chosen, bound, _ = app.parse_args(tokens)
    except UnknownOptionError as error:
        flag = (error.token.keyword or error.token.value).partition("=")[0]
        known = [name for argument in error.argument_collection for name in argument.names]
        raise UsageError(_unknown_flag(flag, known)) from None
    except CycloptsError as error:
        error.verbose = False
        raise UsageError(str(error)) from None
    chosen(*bound.args, **bound.kwargs)


def _unknown_flag(flag: str, known: list[str]) -> str:
    kind, dot, option = flag.removeprefix("--").partition(".")
    if flag == "--data" and "FILES" in known:
        return "This command takes its files with no flag before them."
    if not dot or kind not in (*KINDS, DATA):
        return f"There is no option {flag}. {suggestion(flag, known)}"
    # Compared without their shared prefix, which would make every one of them look near.
    prefix = f"--{kind}."
    options = [name.removeprefix(prefix) for name in known if name.startswith(prefix)]
    owner = "data" if kind == DATA else f"chosen {kind}"
    return f"The {owner} has no option {flag}. {suggestion(option, options, prefix)}"
