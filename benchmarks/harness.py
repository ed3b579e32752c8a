"""What `bench` and `report` cost beyond the runs themselves. Run on an idle machine."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from itsframe.bench.ledger import Entry, Ledger
from itsframe.registry import installed

TINY = """
models = ["cat"]
settings = { epochs = 1 }
datasets.mpi = { series = 60, length = 20 }
"""


def seconds(*words):
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "itsframe", *map(str, words)], check=True, capture_output=True
    )
    return time.perf_counter() - started


def results(folder):
    return {
        path.parent.name: json.loads(path.read_text()) for path in folder.glob("runs/*/result.json")
    }


def speed_up(scratch):
    one, two = (
        seconds("bench", "quick", "--workers", n, "--out", scratch / str(n)) for n in (1, 2)
    )
    first, second = ({key: r["metrics"] for key, r in results(scratch / n).items()} for n in "12")
    print(f"| `quick`, one worker / two | {one:.0f} s / {two:.0f} s: {one / two:.2f} times |")
    print(f"| The same scores | {first == second} |")


def overhead(scratch):
    """From two sizes of suite, so that start-up cancels out."""
    (suite := scratch / "tiny.toml").write_text(TINY)
    spare = []
    for count in 5, 105:
        out, seeds = scratch / f"tiny-{count}", ",".join(map(str, range(count)))
        whole = seconds("bench", suite, "--seeds", seeds, "--workers", 1, "--out", out)
        spare.append(whole - sum(r["seconds"]["total"] for r in results(out).values()))
    print(f"| Added to each run | {(spare[1] - spare[0]) / 100:.3f} s |")


def report(scratch):
    """Copies of one real result, with random scores: 100 tasks, 10 models and 10 seeds."""
    result, ledger, entries = (
        next(iter(results(scratch / "tiny-5").values())),
        Ledger(scratch / "many"),
        [],
    )
    models, generator = installed().names("model")[:10], np.random.default_rng(0)
    for number, (task, model, seed) in enumerate(np.ndindex(100, 10, 10)):
        key = f"{number:x}"
        cell = {"dataset": f"task{task}", "model": models[model], "sweep": {}, "seed": seed}
        entries.append(Entry(**cell, key=key, reference="cat"))
        result["metrics"]["test"]["accuracy"] = generator.uniform(0.5, 0.9) + model / 100
        ledger.place(key).mkdir(parents=True)
        (ledger.place(key) / "result.json").write_text(json.dumps(result, indent=2))
    ledger.enter(entries)
    for form in "table", "html":
        print(
            f"| A report of 10,000 results, {form} | "
            f"{seconds('report', ledger.folder, '--format', form):.1f} s |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for measure in overhead, report, speed_up:
            measure(Path(folder))
