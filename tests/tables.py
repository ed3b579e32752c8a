"""Small tables as users have them, and what they should read as."""

import csv
import warnings
from pathlib import Path

import numpy as np

import itsframe

LONG = """id,time,channel,value,label
007,0,hr,61.5,ill
007,1.5,hr,1200.25,ill
007,1,temp,36.6,ill
7,0,hr,70,well
7,2,temp,-0.5,well
"""
SERIES = {
    "007": {"hr": [(0, 61.5), (1.5, 1200.25)], "temp": [(1, 36.6)]},
    "7": {"hr": [(0, 70)], "temp": [(2, -0.5)]},
}


def write(text, name="data.csv"):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def read(source, **options):
    """The series, and what was reported. Text is first written to a file."""
    is_content = isinstance(source, bytes) or (isinstance(source, str) and "\n" in source)
    with warnings.catch_warnings(record=True, action="always") as told:
        series = itsframe.read(write(source) if is_content else source, **options)
    return series, "\n".join(str(warning.message) for warning in told)


def observations(series):
    """By id and channel, each series' (time, value) pairs."""
    flat, found = series.recordings, {}
    for name, recording, start, end in zip(
        series.ids, series.recording, series.start, series.end, strict=True
    ):
        channels = found.setdefault(name, {})
        for row in range(*flat.offsets[recording : recording + 2]):
            if start <= flat.time[row] <= end:
                pair = flat.time[row].item(), flat.value[row].item()
                channels.setdefault(flat.channels[flat.channel[row]], []).append(pair)
    return found


def found(source, **options):
    return observations(read(source, **options)[0])


def ward(count=40, seed=0):
    """Rows of a long table in which the ill have a faster pulse."""
    generator, rows = np.random.default_rng(seed), []
    for stay in range(count):
        ill, start = stay % 2, 100 * stay
        for channel, mean in ("hr", 70 + 30 * ill), ("temp", 37):
            for time in np.sort(generator.uniform(0, 48, generator.integers(6, 14))):
                value = round(generator.normal(mean, 12), 2)
                row = {"id": f"{stay:03}", "time": round(start + time, 3), "channel": channel}
                rows.append(row | {"value": value, "label": ("well", "ill")[ill]})
    return rows


def save(rows, name="ward.csv"):
    with Path(write("", name)).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return name


def parse(text):
    return list(csv.DictReader(text.splitlines()))


def train(rows=None, **settings):
    data = {"path": save(rows or ward()), **settings.pop("data", {})}
    return itsframe.run(data=data, progress=False, **{"epochs": 2, "device": "cpu"} | settings)
