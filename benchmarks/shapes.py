"""Generated data of three shapes that nothing was tuned on, in every format that can be read."""

from typing import NamedTuple

import numpy as np
import openpyxl
import pandas as pd


class Shape(NamedTuple):
    series: int
    observations: int
    """In each series, over all its channels."""
    channels: int


# The usual size, and ten times as many observations.
SHAPES = {
    "short": (Shape(2000, 30, 3), Shape(20_000, 30, 3)),
    "long": (Shape(20, 4000, 2), Shape(20, 40_000, 2)),
    "sparse": (Shape(200, 200, 100), Shape(200, 2000, 1000)),
}


def table(shape):
    """A long table of slow waves in noise, which are faster in one class."""
    generator, size = np.random.default_rng(0), (shape.series, shape.observations)
    time = (generator.exponential(1, size) + 0.01).cumsum(axis=1)
    channel, series = generator.integers(shape.channels, size=size), np.indices(size)[0]
    wave = np.sin(time / shape.observations * (6 + 3 * (series % 2)) + channel)
    columns = {
        "id": series,
        "time": time.round(3),
        "channel": np.char.add("c", channel.astype(str)),
        "value": (wave + 2 * generator.normal(size=size)).round(3),
        "label": np.array(["well", "ill"])[series % 2],
    }
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def write_xlsx(frame, path):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (frame.columns, *frame.itertuples(index=False)):
        sheet.append(list(row))
    book.save(path)


def write_ts(frame, path):
    pairs = "(" + frame.time.astype(str) + "," + frame.value.astype(str) + ")"
    fields = pairs.groupby([frame.id, frame.channel]).agg(",".join).unstack(fill_value="")
    lines = fields.agg(":".join, axis=1) + ":" + frame.groupby("id").label.first()
    path.write_text("@timeStamps true\n@classLabel true well ill\n@data\n" + "\n".join(lines))


def write_ucr(frame, path):
    """The format has neither times nor channels."""
    labels = (frame.groupby("id").label.first() == "ill").astype(int)
    values = pd.DataFrame(frame.value.to_numpy().reshape(len(labels), -1), labels)
    values.to_csv(path, sep="\t", header=False)


FILES = {
    "delimited": ("data.csv", lambda frame, path: frame.to_csv(path, index=False)),
    "parquet": ("data.parquet", pd.DataFrame.to_parquet),
    "xlsx": ("data.xlsx", write_xlsx),
    "ts": ("data.ts", write_ts),
    "ucr_tsv": ("data_TRAIN.tsv", write_ucr),
}


def file_for(reader, shape, folder):
    """Written only once."""
    name, write = FILES[reader]
    if not (path := folder / "x".join(map(str, shape)) / name).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(table(shape), draft := path.with_name(f"draft-{name}"))
        draft.rename(path)
    return path
