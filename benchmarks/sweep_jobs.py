"""What the sweep times. A job has a command line, a call of the Python API, or both."""

import tempfile
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from pyarrow import csv, parquet

import itsframe
from itsframe.registry import installed

SETTINGS = {"epochs": 1, "max_channels": 1000}
FLAGS = "--epochs 1 --max-channels 1000"
SLOTS = {"model": None, "receptor": "cat", "policy": "cat", "imputer": "gru_interp"}


class Job(NamedTuple):
    name: str
    command: str | None
    """`{data}` is the file, and `{model}` a CAT trained on it."""
    call: Callable | None = None
    """It is given those two."""
    yardstick: str | None = None
    reader: str | None = "parquet"
    """None if it takes no data."""


def train(data, model, chosen=None, out=None):
    itsframe.run(data=str(data), out=out, progress=False, **SETTINGS, **chosen or {})


def read(data, model):
    itsframe.read(data)


def predict(data, model):
    itsframe.load(model).predict_proba(data)


def explain(data, model):
    with tempfile.TemporaryDirectory() as folder:
        itsframe.explain(itsframe.load(model), data).save(f"{folder}/why.csv")


def interactions(data, model):
    itsframe.interactions(data)


def read_and_sort(data, model):
    """The least that reading needs: to parse the rows, and to bring each channel's together."""
    csv.read_csv(data).sort_by([(name, "ascending") for name in ("id", "channel", "time")])


def plain_gru(data, model):
    """What one would write by hand: interpolate, train `nn.GRU` for an epoch, and predict."""
    import torch

    frame = parquet.read_table(data).to_pandas()
    frame["channel"] = frame.channel.factorize()[0]
    labels = torch.tensor((frame.groupby("id").label.first() == "ill").to_numpy()).long()
    steps = int(np.clip(len(frame) // len(labels), 8, 200))
    grid = np.zeros((len(labels), steps, frame.channel.max() + 1), np.float32)
    time, value, ends = frame.time.values, frame.value.values, frame.groupby("id").time.max().values
    for (row, channel), rows in frame.groupby(["id", "channel"]).indices.items():
        queries = np.linspace(0, ends[row], steps)
        grid[row, :, channel] = np.interp(queries, time[rows], value[rows])
    torch.set_num_threads(1)
    gru, head = torch.nn.GRU(grid.shape[2], 64, batch_first=True), torch.nn.Linear(64, 2)
    adam, inputs = torch.optim.Adam([*gru.parameters(), *head.parameters()]), torch.tensor(grid)
    training, others = torch.randperm(len(labels)).tensor_split([len(labels) * 7 // 10])
    for rows in training.split(32):
        adam.zero_grad()
        torch.nn.functional.cross_entropy(head(gru(inputs[rows])[1][0]), labels[rows]).backward()
        adam.step()
    with torch.no_grad():
        for rows in others.split(256):
            head(gru(inputs[rows])[1][0])


def jobs():
    reading, training = "yardstick: read and sort", "yardstick: plain GRU"
    yield Job(reading, None, read_and_sort, reader="delimited")
    yield Job(training, None, plain_gru)
    for name in installed().names("reader"):
        yield Job(f"reader {name}", "inspect {data}", read, reading, name)
    for kind, model in SLOTS.items():
        for name in installed().names(kind):
            chosen = {"model": model, kind: name}
            flags = " ".join(f"--{slot} {plugin}" for slot, plugin in chosen.items())
            command = f"run --data {{data}} {FLAGS} {flags}"
            yield Job(f"{kind} {name}", command, partial(train, chosen=chosen), training)
    yield Job("predict", "predict {model} {data}", predict, training)
    yield Job("explain", "explain {model} {data} --out why.csv", explain, training)
    yield Job("interactions", "interactions --data {data} --out links", interactions, training)
    yield Job("bench", f"bench --data {{data}} {FLAGS} --models cat --seeds 0 --out results")
    yield Job("tune", f"tune --data {{data}} {FLAGS} --trials 1 --out tuned")
    yield Job("report", "report {model} --out report.html")
    for command in "--help", "run --help", "list", "new receptor mine", "check sqexp_interp", "run":
        yield Job(f"itsframe {command}", command, reader=None)
