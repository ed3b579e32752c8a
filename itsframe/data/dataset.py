"""The interface of a named data set."""

from abc import ABC, abstractmethod
from typing import Any

from itsframe.data.series import SeriesSet
from itsframe.data.splits import Split, stratified_split


class Dataset(ABC):
    plugin_kind = "dataset"

    def __init__(self, options: Any) -> None:
        self.options = options

    @abstractmethod
    def read(self) -> SeriesSet:
        """All the labelled series. They never depend on the run's seed."""

    def split(self, series: SeriesSet, seed: int) -> Split:
        return stratified_split(series, seed, validation=0.1, test=0.1)
