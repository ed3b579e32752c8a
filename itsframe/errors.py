"""Errors whose message alone tells a user what happened and what to do."""

import os
import re
import sysconfig
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class ItsframeError(Exception):
    """The command line prints these without a traceback."""

    exit_status = 1


class UsageError(ItsframeError):
    """A mistake in a command, a config or the data."""

    exit_status = 2


class TrainingError(ItsframeError):
    """Training cannot go on."""


class DataWarning(UserWarning):
    """Something that was skipped or changed while reading data in Python."""


def suggestion(typed: str, choices: Iterable[str], prefix: str = "") -> str:
    """A sentence that offers the nearest choice, or lists them all when none is near."""
    known, typed = sorted(choices), typed.lower()
    folded = {name.lower(): name for name in known}
    containing = [name for name in folded if typed and typed in name]
    if nearest := get_close_matches(typed, folded, n=1) or containing:
        return f"Did you mean '{prefix}{folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(prefix + k for k in known)}." if known else "There are none."


def printable(text: str) -> str:
    """A name from a user's file must not reach the terminal as a control sequence."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def check_format_version(found: object, supported: int, what: str) -> None:
    if found != supported:
        raise UsageError(
            f"{what} has format version {found!r}, but this itsframe reads version {supported}. "
            "Upgrade itsframe to open it."
        )


def describe(error: BaseException) -> str:
    """Another package's error in one line, with the last place that it passed in a user's code."""
    libraries = [sysconfig.get_path(name) for name in ("stdlib", "purelib")]
    not_theirs = "<", *libraries, f"{Path(__file__).parent}{os.sep}"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(not_theirs)]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
