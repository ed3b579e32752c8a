"""What is fitted on the training split before any model is."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from itsframe.data.columns import Floats, Indices, is_text
from itsframe.data.counting import channel_totals, channel_values, contents
from itsframe.data.series import SeriesSet
from itsframe.errors import UsageError

TRIMMED_SHARE = 0.01
LINEAR_RANGE = 3.0  # in spreads from the centre
MOST_CATEGORIES = 64  # of one covariate; rarer ones count as unknown
MOST_CLASSES = 1000
OUTSIZE = 50  # times the median length


class Scaling(BaseModel):
    """Standardises variables in a way that a wild value can neither skew nor blow up."""

    model_config = ConfigDict(frozen=True)

    centre: tuple[float, ...]
    spread: tuple[float, ...]

    @classmethod
    def fit(cls, variables: Iterable[Floats]) -> Self:
        moments = [_winsorised_moments(values) for values in variables]
        return cls(centre=tuple(m[0] for m in moments), spread=tuple(m[1] for m in moments))

    def apply(self, values: Floats, variable: Indices) -> Floats:
        """Linear near the centre and logarithmic beyond, so order is kept and nothing is cut."""
        scaled = (values - np.take(self.centre, variable)) / np.take(self.spread, variable)
        far = np.nonzero(np.abs(scaled) > LINEAR_RANGE)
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
    categories: dict[str, tuple[str, ...]] = {}
    """The covariates that are text, and their values. `static` names those that are numbers."""
    unit_seconds: float | None = None

    @property
    def covariates(self) -> int:
        """The width of `Batch.covariates`."""
        return len(self.static) + sum(map(len, self.categories.values())) + 1

    def busiest(self, most: int, least_count: float) -> list[int]:
        """The places of the channels with the most observations, from the busiest down."""
        counts = self.mean_counts
        ranked = sorted(range(len(counts)), key=lambda channel: -counts[channel])
        return [channel for channel in ranked[:most] if counts[channel] >= least_count]

    def resolution(self, share: float, fewest: int, most: int) -> int:
        """Query times for a share of the span: one for each observation of the busiest channel."""
        return min(max(round(max(self.mean_counts) * share), fewest), most)

    @classmethod
    def fit(cls, train: SeriesSet, most_channels: int | None = None) -> Self:
        """Past `most_channels`, those with the most observations are kept."""
        classes = () if train.labels is None else tuple(sorted(set(train.labels.tolist())))
        if len(classes) < 2:
            raise UsageError(f"Training needs two classes or more, but its series have {classes}.")
        check_class_count(len(classes))
        names, totals = train.recordings.channels, channel_totals(train)
        commonest = sorted(np.flatnonzero(totals).tolist(), key=lambda c: (-totals[c], names[c]))
        seen = sorted(commonest[:most_channels], key=names.__getitem__)
        if not seen:
            raise UsageError("The training series hold no observations.")
        columns = dict(sorted(train.static.items()))
        known = {name: c[~np.isnan(c)] for name, c in columns.items() if not is_text(c)}
        static = {name: values for name, values in known.items() if len(values)}
        spans = (train.end - train.start)[train.end > train.start]
        return cls(
            classes=classes,
            channels=tuple(names[channel] for channel in seen),
            static=tuple(static),
            channel_scaling=Scaling.fit(channel_values(train, seen)),
            static_scaling=Scaling.fit(static.values()),
            time_unit=float(np.median(spans)) if len(spans) else 1.0,
            mean_counts=tuple(_usual_counts(train, totals)[seen]),
            categories={name: _commonest(c) for name, c in columns.items() if is_text(c)},
            unit_seconds=train.unit_seconds,
        )

    def encode_static(self, static: Mapping[str, NDArray[Any]], count: int) -> Floats:
        """Scaled numbers, then each category as 0 or 1. Whatever is unknown is 0."""
        for name in static.keys() & {*self.static, *self.categories}:
            if is_text(static[name]) != (name in self.categories):
                kind = "text" if name in self.categories else "numbers"
                raise UsageError(f"The covariate '{name}' must be {kind}, as it was in training.")
        values = np.empty((count, len(self.static)))
        for index, name in enumerate(self.static):
            values[:, index] = static.get(name, np.nan)
        parts = [self.static_scaling.apply(values, np.arange(len(self.static)))]
        for name, categories in self.categories.items():
            parts.append(static.get(name, np.full(count, ""))[:, None] == np.array(categories, str))
        return np.nan_to_num(np.hstack(parts))

    def encode(self, series: SeriesSet) -> Indices:
        """Each label's place in `classes`. Classes unseen in training are numbered after them."""
        if series.labels is None:
            raise UsageError("These series have no labels.")
        place = {name: index for index, name in enumerate(self.classes_with(series))}
        return np.fromiter(map(place.__getitem__, series.labels.tolist()), np.int64, len(series))

    def classes_with(self, series: SeriesSet) -> list[str]:
        """`classes`, and then any others that these series have."""
        labels = () if series.labels is None else series.labels.tolist()
        return [*self.classes, *sorted(set(labels).difference(self.classes))]


def check_class_count(count: int) -> None:
    if count > MOST_CLASSES:
        raise UsageError(
            f"There are {count:,} different labels, and the limit is {MOST_CLASSES:,} classes. Is "
            "--data.label the right column?"
        )


def _usual_counts(train: SeriesSet, totals: Floats) -> Floats:
    """Without outsize series, as one of them would set the size of every other's grid."""
    lengths = contents(train).length
    usual = np.flatnonzero(lengths <= OUTSIZE * max(float(np.median(lengths)), 1))
    if len(usual) < len(train):
        totals = channel_totals(train.take(usual)).clip(min=1)
    return totals / len(usual)


def _commonest(column: NDArray[Any]) -> tuple[str, ...]:
    names, counts = np.unique(column[column != ""], return_counts=True)
    return tuple(sorted(names[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]].tolist()))


def _winsorised_moments(values: Floats) -> tuple[float, float]:
    # Sorting makes the sums independent of the order of the series.
    ordered = np.sort(values)
    trim = min(int(np.ceil(TRIMMED_SHARE * len(ordered))), (len(ordered) - 1) // 4)
    low, high = ordered[trim], ordered[-1 - trim]
    if low < high:
        ordered = ordered.clip(low, high, out=ordered)
    constant = ordered[0] == ordered[-1]
    # A constant scales to 1, so that an event stands out from the 0 of an empty channel.
    return (float(low) - 1, 1.0) if constant else (float(ordered.mean()), float(ordered.std()))
