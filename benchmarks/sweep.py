"""Time every model, receptor, policy, imputer, reader and command, with its peak memory.

Each runs through the CLI and the Python API, on three shapes of data at two sizes. FOLDER keeps the
data and the timings, so the command goes on after an interruption. Run on an idle Linux machine.
"""

import argparse
import json
import multiprocessing
import re
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from shapes import SHAPES, file_for
from sweep_jobs import jobs, train

LOADED_FIRST = [
    "__main__", "itsframe.harness.runner", "sklearn.metrics", "sklearn.tree", "torch._dynamo"
]  # fmt: skip
# A child's peak memory starts from its parent's, so a small process must come between.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""
TOO_FAST = 13  # for ten times the data. Sorting it grows about twelvefold
NOISE_SECONDS, NOISE_MEGABYTES = 0.05, 20


def apart(function, *arguments):
    """In a fresh process, which has done its imports."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def through_api(call, *paths):
    """Seconds and megabytes, beyond those of the imports."""
    before, started = psutil.Process().memory_info().rss, time.perf_counter()
    call(*paths)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return time.perf_counter() - started, (peak - before) / 2**20


def through_cli(command, data, model):
    """Seconds and megabytes, of the whole process."""
    words = [word.format(data=data, model=model) for word in command.split()]
    with tempfile.TemporaryDirectory() as folder:
        launch = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "itsframe", *words]
        done = subprocess.run(launch, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.splitlines()[-1])
    return tuple(map(float, done.stdout.split()))


def measure(job, interface, shape, folder):
    """Seconds and megabytes, or else why the job failed."""
    data = model = None
    if shape:
        data = apart(file_for, job.reader, shape, folder)
        model = data.with_name("cat")
        if "{model}" in (job.command or "") and not model.exists():
            apart(train, data, None, None, model)
    try:
        if interface == "cli":
            return through_cli(job.command, data, model)
        return apart(through_api, job.call, data, model)
    except Exception as error:
        return str(error) or repr(error)


def sweep(chosen, arguments):
    """Each job's measurements at both sizes, by its name, its shape and the interface."""
    folder = arguments.folder.absolute()
    path = folder / "timings.json"
    kept, found = json.loads(path.read_text()) if path.exists() else {}, {}
    for job in chosen:
        shapes = {name: SHAPES[name] for name in arguments.shapes} if job.reader else {"": [None]}
        for name, sizes in shapes.items():
            for interface in arguments.interfaces:
                if not (job.command if interface == "cli" else job.call):
                    continue
                if (key := f"{job.name}/{name}/{interface}") not in kept or arguments.again:
                    kept[key] = [measure(job, interface, size, folder) for size in sizes]
                    path.write_text(json.dumps(kept, indent=1))
                    print(key, kept[key], file=sys.stderr)
                found[job.name, name, interface] = kept[key]
    return found


def cells(pair):
    if not pair or (failure := next((each for each in pair if isinstance(each, str)), None)):
        return [(pair and failure) or "", ""]
    seconds, megabytes = zip(*pair, strict=True)
    return [", ".join(f"{s:.2f}" for s in seconds), ", ".join(f"{m:.0f}" for m in megabytes)]


def outgrows(pair):
    if not pair or len(pair) < 2 or any(isinstance(each, str) for each in pair):
        return False
    floors = NOISE_SECONDS, NOISE_MEGABYTES
    return any(b > TOO_FAST * max(a, floor) for a, b, floor in zip(*pair, floors, strict=True))


def print_table(chosen, found):
    """The jobs that are furthest from their yardsticks come first."""
    rows, yardsticks = [], {job.name: job.yardstick for job in chosen}
    for name, shape in dict.fromkeys(key[:2] for key in found):
        api, cli = (found.get((name, shape, interface)) for interface in ("api", "cli"))
        yardstick, distance = found.get((yardsticks[name], shape, "api")), 0
        if yardstick and api and not isinstance(api[-1], str):
            distance = api[-1][0] / yardstick[-1][0]
        remark = "grows faster than its data" * (outgrows(api) or outgrows(cli))
        shown = f"{distance:.1f}" if distance else ""
        rows.append((-distance, name, shape, shown, *cells(api), *cells(cli), remark))
    print("| Job | Shape | Times its yardstick | API, s | API, MB | CLI, s | CLI, MB | |")
    print("|---" * 8 + "|")
    for row in sorted(rows):
        print(f"| {' | '.join(row[1:])} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--interfaces", nargs="+", default=["api", "cli"], choices=["api", "cli"])
    parser.add_argument("--again", action="store_true", help="time anew what FOLDER already has")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    multiprocessing.set_forkserver_preload(LOADED_FIRST)
    chosen = [job for job in jobs() if re.search(f"^yardstick|{arguments.only}", job.name)]
    print_table(chosen, sweep(chosen, arguments))


if __name__ == "__main__":
    main()
