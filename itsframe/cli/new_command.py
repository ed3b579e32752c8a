"""`itsframe new`."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from itsframe.authoring.scaffold import KINDS, write_package


def new(
    kind: Annotated[str, Parameter(help=f"One of: {', '.join(KINDS)}.")],
    name: Annotated[str, Parameter(help="What users will type to choose it.")],
    /,
    *,
    out: Annotated[Path | None, Parameter(help="The package's folder. Default: ./NAME.")] = None,
) -> None:
    """Write a package that holds a working plugin, with a test."""
    folder = write_package(kind, name, out)
    print(f"Wrote {folder}. Next:\n")
    print(f"    pip install -e {shlex.quote(str(folder.absolute()))}")
    print(f"    itsframe check {name}\n    itsframe run --{kind} {name}")
