"""Predictions as a table."""

from typing import Any

from numpy.typing import NDArray

from itsframe.csv_text import to_csv
from itsframe.data.columns import Floats
from itsframe.data.counting import contents
from itsframe.data.series import SeriesSet
from itsframe.reading.clock import Clock
from itsframe.reading.layout import Layout
from itsframe.training.classifier import Classifier

FEW = 0.1  # of the training series' mean count


def predictions(
    classifier: Classifier,
    series: SeriesSet,
    probabilities: Floats,
    clock: Clock,
    few: NDArray[Any],
) -> bytes:
    """Series that end at a set time, such as windows, also get that time and a flag."""
    classes, timed = classifier.classes_, "time" in series.notes
    columns: dict[str, Any] = {"id": series.ids.tolist()}
    if timed:
        columns["time"] = map(clock.show, series.notes["time"].tolist())
    columns["label"] = classes[classifier.decision.choose(probabilities)].tolist()
    columns |= {f"p_{name}": p for name, p in zip(classes, probabilities.T.tolist(), strict=True)}
    if timed:
        columns["few_observations"] = few.tolist()
    if series.labels is not None:
        columns["true_label"] = series.labels.tolist()
    return to_csv(list(columns), zip(*columns.values(), strict=True))


def has_few_observations(classifier: Classifier, series: SeriesSet, layout: Layout) -> NDArray[Any]:
    usual = max(FEW * sum(classifier.profile.mean_counts), 1)
    return contents(series).length < layout.options.get("min_observations", usual)
