"""Time and peak memory on large generated files, and prediction from raw series.

Run on an idle machine with about 12 GB of memory. The files are kept in FOLDER, and reused.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from pyarrow import csv, parquet

import itsframe

CHUNK = 10**6


def long_rows(rows, length, channels):
    """Chunks of a long table: series in turn, their channels interleaved in order of time."""
    generator = np.random.default_rng(0)
    names = pa.array([f"code_{n}" for n in range(channels)])
    weights = 1 / np.arange(1, channels + 1)
    for first in range(0, rows, CHUNK):
        series = np.arange(first, first + CHUNK) // length
        channel = generator.choice(channels, CHUNK, p=weights / weights.sum())
        gaps = generator.exponential(1, (CHUNK // length, length)) + 0.01
        yield pa.table(
            {
                "id": pa.array(series).cast(pa.string()),
                "time": gaps.cumsum(axis=1).ravel().round(3),
                "channel": names.take(channel),
                "value": (generator.normal(size=CHUNK) + 0.1 * (series % 2)).round(3),
                "label": pa.array(["well", "ill"]).take(series % 2),
            }
        )


def generate(path, *shape):
    if not path.exists():
        chunks, draft = long_rows(*shape), path.with_suffix(".draft")
        first = next(chunks)
        kind = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
        with kind(str(draft), first.schema) as writer:
            writer.write_table(first)
            for chunk in chunks:
                writer.write_table(chunk)
        draft.rename(path)
    return path


def run(path):
    """Seconds until training starts and until the end of one epoch's run, and the peak GB."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "itsframe", "run", "--data", path, "--epochs", "1"]
        started = time.time()
        process = subprocess.Popen([*command, "--out", folder], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        whole = time.time() - started
        assert status == 0
        seconds = json.loads(Path(folder, "result.json").read_text())["seconds"]
        # A run's own clock starts once it has written its config.
        start_up = Path(folder, "config.toml").stat().st_mtime - started
    return start_up + seconds["prepare"], whole, usage.ru_maxrss / 2**20


def predictions():
    """With CAT's default sizes. Its weights do not affect its speed."""
    with tempfile.TemporaryDirectory() as folder:
        itsframe.run(epochs=1, out=folder, progress=False)
        model = itsframe.load(folder, "cpu")
    generator = np.random.default_rng(1)
    raw = [(np.sort(generator.random(500)), generator.normal(size=500)) for _ in range(10_000)]

    def seconds(series, repeats):
        return statistics.median(
            timeit.repeat(lambda: model.predict_proba(series), number=1, repeat=repeats)
        )

    for threads in sorted({1, os.cpu_count()}):
        torch.set_num_threads(threads)
        bulk, one = len(raw) / seconds(raw, 7), 1000 * seconds(raw[:1], 200)
        print(f"| {threads} | {bulk:,.0f} | {one:.1f} |", flush=True)


FILES = {
    "1M.csv": (10**6, 500, 4),
    "10M.csv": (10**7, 500, 4),
    "100M.parquet": (10**8, 1000, 4),
    "7000-codes.parquet": (10**6, 200, 7000),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", nargs="*", default=list(FILES), choices=FILES)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    print("| File | Ready to train, s | With one epoch, s | Peak GB |")
    for name in arguments.files:
        ready, whole, peak = run(generate(arguments.folder / name, *FILES[name]))
        print(f"| {name} | {ready:.1f} | {whole:.1f} | {peak:.2f} |", flush=True)
    print("| Threads | Series a second | One series, ms |")
    predictions()


if __name__ == "__main__":
    main()
