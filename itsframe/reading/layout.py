"""What was learned about the files in training, so that new ones are read in the same way."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from itsframe.config import validate_data
from itsframe.data.series import SeriesSet
from itsframe.data.windows import Track
from itsframe.data_options import DataOptions
from itsframe.errors import UsageError
from itsframe.reading.clock import Clock
from itsframe.reading.names import folded

# These describe one set of files or one split, and so do not carry over to prediction.
NOT_KEPT = {"path", "labels", "test", "split", "test_from", "gigabytes", "reader", "sheet", "ids"}


class Layout(BaseModel, frozen=True):
    """It is saved with the model."""

    options: dict[str, Any] = {}
    """The `DataOptions` that were given, and the columns that were taken."""
    clock: Clock | None = None
    channels: tuple[str, ...] = ()
    """All that were read, whether or not the model came to use them."""
    static: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    """The channels and covariates whose values were categories."""
    events: tuple[str, ...] = ()
    cut_columns: tuple[str, ...] = ()
    """The columns of the labels that gave --data.since and --data.until."""
    columns: tuple[str, ...] = ()
    """The names that were given to an array's channels."""

    @property
    def unnamed(self) -> tuple[str, ...]:
        """What to call channels that come with no names, where that needs no guess."""
        numbered = tuple(f"dim_{n}" for n in range(len(self.channels)))
        if len(self.channels) == 1:
            return self.channels
        return self.columns or (numbered if set(numbered) == set(self.channels) else ())

    def channel(self, name: str) -> str | None:
        """The training data's name for this channel, or for these categories of one."""
        return self._channels.get(name) or self._channels.get(folded(name))

    def covariate(self, name: str) -> str | None:
        return self._static.get(name) or self._static.get(folded(name))

    @cached_property
    def event_set(self) -> frozenset[str]:
        return frozenset(self.events)

    @cached_property
    def _channels(self) -> dict[str, str]:
        return _spellings([*self.channels, *self.categorical])

    @cached_property
    def _static(self) -> dict[str, str]:
        return _spellings(list(self.static))


def _spellings(names: list[str]) -> dict[str, str]:
    return {folded(name): name for name in names} | {name: name for name in names}


@dataclass(frozen=True)
class Reading:
    series: SeriesSet
    """Its labels are "" where unknown. Its notes may hold `part`, `time` and `reach`."""
    layout: Layout
    notes: list[str]
    clock: Clock
    track: Track | None = None
    test_from: float | None = None


@dataclass
class Context:
    """One reading's options, and what it has to tell the user."""

    options: DataOptions
    """The user's, over those of the training files."""
    typed: frozenset[str]
    """The options that the user gave now. The others are preferences, which a file may not suit."""
    trained: Layout | None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, options: DataOptions, trained: Layout | None) -> "Context":
        typed = options.model_dump(exclude_defaults=True)
        merged = validate_data(trained.options | typed) if trained and trained.options else options
        if merged.window is None and (merged.stride or merged.horizon):
            raise UsageError("--data.stride and --data.horizon need --data.window.")
        return cls(merged, frozenset(typed), trained)

    def firm(self, option: str) -> Any:
        return getattr(self.options, option) if option in self.typed else None
