"""Explanations of some series, in whichever form is asked for."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from itsframe.csv_text import to_csv
from itsframe.data.series import SeriesSet
from itsframe.errors import UsageError
from itsframe.explaining.evidence import Evidence, gather
from itsframe.files import write_new
from itsframe.reading.clock import Clock
from itsframe.training.classifier import Classifier

COLUMNS = "id", "label", "probability", "number", "moment", "start", "end", "importance"
PICTURES = ".png", ".pdf", ".svg"
MOST_IN_A_PICTURE = 12


@dataclass(frozen=True)
class Explanations:
    model: str
    evidence: list[Evidence]
    clock: Clock

    @classmethod
    def of(cls, classifier: Classifier, series: SeriesSet, clock: Clock) -> Self:
        return cls(classifier.config.choices["model"].name, list(gather(classifier, series)), clock)

    def rows(self, only: Evidence | None = None) -> list[dict[str, Any]]:
        """One for each glimpse or stretch. Times are written as the data's are."""
        rows = []
        for one in [only] if only else self.evidence:
            for number, (*times, importance, state) in enumerate(one.stretches, start=1):
                shown = [
                    "" if t is None else self.clock.show(t, one.end - one.start) for t in times
                ]
                cells = one.id, one.label, one.probability, number, *shown, importance
                row = dict(zip(COLUMNS, cells, strict=True))
                rows.append(row if state is None else row | {"state": state})
        return rows

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        file = Path(path).expanduser()
        write_new(file, self.render(file.suffix.lower()), None if overwrite else "overwrite=True")

    def render(self, suffix: str) -> bytes:
        if suffix == ".csv":
            rows = self.rows()
            columns = max([COLUMNS, *map(tuple, rows)], key=len)
            return to_csv(columns, ([row.get(name) for name in columns] for row in rows))
        # Slow to import, and a table needs neither.
        from itsframe.drawing import data_address, page, render
        from itsframe.explaining.figures import evidence_figure

        if suffix in PICTURES and len(self.evidence) <= MOST_IN_A_PICTURE:
            return render(evidence_figure(self.evidence, self.clock), suffix)
        if suffix != ".html":
            raise UsageError(
                f"Write .html or .csv; or, for {MOST_IN_A_PICTURE} series at most, "
                f"{', '.join(PICTURES)}."
            )
        figures = (evidence_figure([one], self.clock, titled=False) for one in self.evidence)
        pictures = (data_address(figure, ".png") for figure in figures)
        sections = zip(self.evidence, pictures, map(self.rows, self.evidence), strict=True)
        return page("explain", title=f"Where {self.model} looked", sections=sections).encode()

    def _repr_html_(self) -> str:
        return self.render(".html").decode()


def explain(model: Any, source: Any, *, ids: object = None, **options: Any) -> Explanations:
    """`model` is a loaded classifier or a fitted `ITSClassifier`; `source` is as for `predict`.

    `ids` is one series' id, or several.
    """
    classifier: Classifier = getattr(model, "classifier_", model)
    reading = classifier.reading(source, **options)
    return Explanations.of(classifier, choose(reading.series, ids), reading.clock)


def choose(series: SeriesSet, ids: object) -> SeriesSet:
    if ids is None:
        return series
    names = [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids
    if not (rows := {name: np.flatnonzero(series.ids == name) for name in map(str, names)}):
        raise UsageError("Give at least one id.")
    for name, found in rows.items():
        if not len(found):
            some = list(dict.fromkeys(series.ids.tolist()))[:10]
            raise UsageError(f"No series has the id '{name}'. The first are: {', '.join(some)}.")
    return series.take(np.concatenate(list(rows.values())))
