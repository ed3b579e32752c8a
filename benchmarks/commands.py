"""Time whole commands, from the start of the process to its end. Run on an idle machine."""

import statistics
import subprocess
import sys
import tempfile
import time

REPEATS = {"--help": 9, "run --help": 9, "list": 9, "run": 1}


def seconds(command):
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        words = [sys.executable, "-m", "itsframe", *command.split()]
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - started


if __name__ == "__main__":
    for command, repeats in REPEATS.items():
        median = statistics.median(seconds(command) for _ in range(repeats))
        print(f"| `itsframe {command}` | {median:.2f} |", flush=True)
