"""What is fitted on the training split before any model is."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from itsframe.data.columns import Floats, Indices
from itsframe.data.series import SeriesSet
from itsframe.errors import UsageError

TRIMMED_SHARE = 0.01
LINEAR_RANGE = 3.0  # in spreads from the centre


class Scaling(BaseModel):
    """Standardises variables in a way that a wild value can neither skew nor blow up."""

    model_config = ConfigDict(frozen=True)

    centre: tuple[float, ...]
    spread: tuple[float, ...]

    @classmethod
    def fit(cls, variables: Sequence[Floats]) -> Self:
        moments = [_winsorised_moments(values) for values in variables]
        return cls(centre=tuple(m[0] for m in moments), spread=tuple(m[1] for m in moments))

    def apply(self, values: Floats, variable: Indices) -> Floats:
        """Linear near the centre and logarithmic beyond, so order is kept and nothing is cut."""
        scaled = (values - np.take(self.centre, variable)) / np.take(self.spread, variable)
        far = np.abs(scaled) > LINEAR_RANGE
        excess = np.abs(scaled[far]) - LINEAR_RANGE
        scaled[far] = np.copysign(LINEAR_RANGE + np.log1p(excess), scaled[far])
        return scaled


class Profile(BaseModel):
    """The training data as components know it. It is saved with the model."""

    model_config = ConfigDict(frozen=True)

    classes: tuple[str, ...]
    channels: tuple[str, ...]
    static: tuple[str, ...]
    channel_scaling: Scaling
    static_scaling: Scaling
    time_unit: float
    """The median span of a series, in the data's own units."""
    mean_counts: tuple[float, ...]
    """Observations of each channel in an average series."""

    @property
    def covariates(self) -> int:
        """The width of `Batch.covariates`."""
        return len(self.static) + 1

    def resolution(self, share: float, fewest: int, most: int) -> int:
        """Query times for a share of the span: one for each observation of the busiest channel."""
        return min(max(round(max(self.mean_counts) * share), fewest), most)

    @classmethod
    def fit(cls, train: SeriesSet) -> Self:
        classes = () if train.labels is None else tuple(np.unique(train.labels).tolist())
        if len(classes) < 2:
            raise UsageError(f"Training needs two classes or more, but its series have {classes}.")
        train = train.compact()
        flat, coverage = train.recordings, train.coverage()
        totals = np.bincount(flat.channel, coverage, len(flat.channels))
        seen = sorted(np.flatnonzero(totals), key=lambda channel: flat.channels[channel])
        if not seen:
            raise UsageError("The training series hold no observations.")
        channel, value = flat.channel[coverage > 0], flat.value[coverage > 0]
        ends = np.bincount(channel, minlength=len(flat.channels)).cumsum()
        by_channel = np.split(value[channel.argsort(kind="stable")], ends)
        known = {name: column[~np.isnan(column)] for name, column in sorted(train.static.items())}
        static = {name: values for name, values in known.items() if len(values)}
        spans = (train.end - train.start)[train.end > train.start]
        return cls(
            classes=classes,
            channels=tuple(flat.channels[channel] for channel in seen),
            static=tuple(static),
            channel_scaling=Scaling.fit([by_channel[channel] for channel in seen]),
            static_scaling=Scaling.fit(list(static.values())),
            time_unit=float(np.median(spans)) if len(spans) else 1.0,
            mean_counts=tuple(totals[seen] / len(train)),
        )

    def encode(self, series: SeriesSet) -> Indices:
        """Each label's place in `classes`. Classes unseen in training are numbered after them."""
        if series.labels is None:
            raise UsageError("These series have no labels.")
        names, inverse = np.unique(series.labels, return_inverse=True)
        place = {name: i for i, name in enumerate(dict.fromkeys([*self.classes, *names]))}
        return np.array([place[name] for name in names], np.int64)[inverse]


def _winsorised_moments(values: Floats) -> tuple[float, float]:
    # Sorting makes the sums independent of the order of the series.
    ordered = np.sort(values)
    trim = min(int(np.ceil(TRIMMED_SHARE * len(ordered))), (len(ordered) - 1) // 4)
    low, high = ordered[trim], ordered[-1 - trim]
    if low < high:
        ordered = ordered.clip(low, high)
    constant = ordered[0] == ordered[-1]
    return (float(low), 1.0) if constant else (float(ordered.mean()), float(ordered.std()))
