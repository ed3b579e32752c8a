"""Puts the output of each `itsframe report --summary` command in leaderboard.md below it."""

import re
import shlex
import tempfile
from contextlib import chdir
from pathlib import Path

from itsframe.cli.app import main

PAGE = Path(__file__).with_name("leaderboard.md")
TABLE = re.compile(
    r"(```sh\nitsframe (report .*--summary)\n```\n\n)(?:\| mean rank .*\n(?:\|.*\n)*\n)?"
)


def table(command):
    with tempfile.TemporaryDirectory() as folder, chdir(PAGE.parent.parent):
        out = Path(folder, "table.md")
        if main([*shlex.split(command), "--out", str(out)]):
            raise SystemExit(f"Failed: itsframe {command}")
        return "".join(re.findall(r"(?m)^\|.*\n", out.read_text("utf-8")))


def page():
    return TABLE.sub(lambda found: f"{found[1]}{table(found[2])}\n", PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
