"""The `itsframe` command."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError

from itsframe.cli import list_command, run_command
from itsframe.errors import ItsframeError, UsageError, suggestion
from itsframe.records import KINDS

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except ItsframeError as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    return 0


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
        tokens = run_command.attach_switch_values(tokens)
        app.command(run_command.build(tokens[1:] if tokens[:1] == ["run"] else []), name="run")
        app.command(list_command.list_components, name="list")
        command, bound, _ = app.parse_args(tokens)
    except UnknownOptionError as error:
        flag = (error.token.keyword or error.token.value).partition("=")[0]
        known = [name for argument in error.argument_collection for name in argument.names]
        raise UsageError(_unknown_flag(flag, known)) from None
    except CycloptsError as error:
        error.verbose = False
        raise UsageError(str(error)) from None
    command(*bound.args, **bound.kwargs)


def _unknown_flag(flag: str, known: list[str]) -> str:
    kind, dot, option = flag.removeprefix("--").partition(".")
    if not dot or kind not in KINDS:
        return f"There is no option {flag}. {suggestion(flag, known)}"
    # Compared without their shared prefix, which would make every one of them look near.
    prefix = f"--{kind}."
    options = [name.removeprefix(prefix) for name in known if name.startswith(prefix)]
    return f"The chosen {kind} has no option {flag}. {suggestion(option, options, prefix)}"
