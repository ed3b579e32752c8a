"""From series to scored links between their channels, and the files that hold them."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from itsframe.config import Choice, Layer, choose, validate, validate_data
from itsframe.csv_text import to_csv
from itsframe.data.columns import Floats, Indices
from itsframe.data.counting import channel_totals
from itsframe.data.series import SeriesSet
from itsframe.errors import TrainingError, UsageError
from itsframe.files import check_new, write_new
from itsframe.interacting.options import DEFAULT_METHOD, InteractionOptions
from itsframe.interacting.panel import MOST_CHANNELS, Panel, usual_step
from itsframe.reading.read import Axes, read_any, warn
from itsframe.settings import Settings
from itsframe.training.runtime import choose_device, runtime

EDGES, LAGS, HEAT_MAP = FILES = "edges.csv", "lags.csv", "heat-map.png"
FEWEST_STEPS = 20
MOST_CLASSES = 36


@dataclass(frozen=True)
class Interactions:
    method: str
    channels: tuple[str, ...]
    classes: tuple[str, ...]
    """Empty unless each class was scored apart. Then the arrays have a first axis for them."""
    step: float
    scores: Floats
    """(sources, targets), with 0 on the diagonal."""
    lags: Indices | None

    def rows(self) -> list[dict[str, Any]]:
        """Every link between two channels, the surest first."""
        return self._rows("score", self.scores)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        from itsframe.drawing import render  # slow to import
        from itsframe.interacting.heat_map import heat_map

        path = Path(folder).expanduser()
        check_folder(path, None if overwrite else "overwrite=True")
        picture = heat_map(self.scores, self.channels, self.classes, self.method)
        write_new(path / HEAT_MAP, render(picture, ".png"), None)
        if self.lags is None:
            (path / LAGS).unlink(missing_ok=True)  # it would be an earlier method's
        else:
            write_new(path / LAGS, _table(self._rows("lag", self.lags)), None)
        write_new(path / EDGES, _table(self.rows()), None)

    def _rows(self, name: str, numbers: Floats | Indices) -> list[dict[str, Any]]:
        count, rows = len(self.channels), []
        stacks = self.scores.reshape(-1, count, count), numbers.reshape(-1, count, count)
        for n, (scores, shown) in enumerate(zip(*stacks, strict=True)):
            order = np.unravel_index((-scores).argsort(axis=None, kind="stable"), scores.shape)
            label = {"class": self.classes[n]} if self.classes else {}
            rows += [
                {"source": self.channels[s], "target": self.channels[t], name: shown[s, t].item()}
                | label
                for s, t in zip(*order, strict=True)
                if s != t
            ]
        return rows


def interactions(
    source: Any,
    method: str | type | Layer = DEFAULT_METHOD,
    *,
    labels: Any = None,
    axes: Axes = None,
    **options: Any,
) -> Interactions:
    """`source` is as for `itsframe.read`. `options` are the command's flags, `--data.*` too.

    `method` is a name, or a table such as `{"plugin": "var", "lags": 5}`.
    """
    own = {key: options.pop(key) for key in InteractionOptions.model_fields if key in options}
    settings, choice = validate_options(own), choose("method", method)
    data = validate_data(options)
    reading = read_any(source, data, labels=labels, axes=axes, labelled=settings.per_class)
    warn(reading.notes)
    return score(reading.series, choice, settings)


def validate_options(options: Layer) -> InteractionOptions:
    return validate(InteractionOptions, options, None, "Interactions")


def check_folder(folder: Path, overrule: str | None) -> None:
    for name in FILES:
        check_new(folder / name, overrule)


def score(series: SeriesSet, method: Choice, options: InteractionOptions) -> Interactions:
    names = series.recordings.channels
    channels = np.flatnonzero(channel_totals(series)).tolist()
    if not 2 <= len(channels) <= MOST_CHANNELS:
        raise UsageError(
            f"Interactions need from 2 to {MOST_CHANNELS} channels, but the data has "
            f"{len(channels):,}. `itsframe inspect` shows how its columns are read."
        )
    step, device = options.step or usual_step(series, channels), choose_device(options.device)
    classes = _classes(series) if options.per_class else ()
    parts = [series.take(np.flatnonzero(series.labels == name)) for name in classes] or [series]
    panels = [Panel.of(part, channels, step, device) for part in parts]
    for n, panel in enumerate(panels):
        if (steps := len(panel.usable_rows())) < FEWEST_STEPS:
            whose = f"The class '{classes[n]}'" if classes else "The data"
            raise UsageError(
                f"{whose} has {steps} steps that follow another, at a step of {step:g}. At least "
                f"{FEWEST_STEPS} are needed: give more data, or another --step."
            )
    found = []
    for panel in panels:
        with runtime(Settings(seed=options.seed, threads=options.threads), device):
            found.append(method.build().links(panel))

    def gather(parts: list[Any]) -> Any:
        stack = np.stack([part.detach().cpu().numpy() for part in parts])
        if stack.shape[1:] != (len(channels),) * 2 or not np.isfinite(stack).all():
            raise TrainingError(
                f"The method '{method.name}' must give finite numbers of shape "
                f"{(len(channels),) * 2}, but gave shape {stack.shape[1:]}, up to {stack.max()}."
            )
        stack = stack * ~np.eye(len(channels), dtype=bool)
        return stack if classes else stack[0]

    scores = gather([links.scores for links in found]).astype(np.float64).round(7)
    lags = None if found[0].lags is None else gather([links.lags for links in found])
    return Interactions(method.name, tuple(names[c] for c in channels), classes, step, scores, lags)


def _classes(series: SeriesSet) -> tuple[str, ...]:
    classes = () if series.labels is None else tuple(sorted(set(series.labels.tolist()) - {""}))
    if not 1 <= len(classes) <= MOST_CLASSES:
        raise UsageError(
            f"--per-class needs from 1 to {MOST_CLASSES} classes, but the data has "
            f"{len(classes):,}. Name them with --data.label or --labels."
        )
    return classes


def _table(rows: list[dict[str, Any]]) -> bytes:
    return to_csv(list(rows[0]), (list(row.values()) for row in rows))
