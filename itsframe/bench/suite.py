"""A TOML file of data sets, models, seeds and sweeps, and the runs that it stands for."""

import itertools
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, ValidationError

from itsframe.config import DATA, NOT_THE_RUN, Config, Layer, nested, resolve
from itsframe.config_file import beside, load_toml
from itsframe.errors import UsageError, suggestion
from itsframe.records import Options
from itsframe.settings import Metric

SHIPPED = files(__package__) / "suites"
MOST_RUNS = 100_000


def _by_name(entries: Any) -> Any:
    return (
        {name: {} for name in entries}
        if isinstance(entries, list) and all(isinstance(n, str) for n in entries)
        else entries
    )


def _dotted(table: Any, prefix: str = "") -> Any:
    """TOML nests `receptor.width` unless it is quoted."""
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= (
            _dotted(value, f"{prefix}{key}.")
            if isinstance(value, Mapping)
            else {prefix + key: value}
        )
    return flat


Named = Annotated[dict[str, dict[str, Any]], BeforeValidator(_by_name)]
Sweep = Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], BeforeValidator(_dotted)]


class Experiment(Options):
    datasets: list[str] = Field(default_factory=list)
    models: list[str] = Field(default_factory=list)
    """Either, if empty, is all that the suite defines."""
    sweep: Sweep = Field(default_factory=dict)
    seeds: list[int] = Field(default_factory=list)
    """If empty, the suite's."""


class Cell(NamedTuple):
    """A run, and where it stands in a report."""

    dataset: str
    model: str
    sweep: dict[str, Any]
    config: Config


class Suite(Options):
    name: str
    version: int = 1
    summary: str = ""
    seeds: list[int] = Field(default=[0, 1, 2], min_length=1)
    reference: str | None = None
    metrics: dict[str, Metric] = Field(default_factory=dict)
    """For each data set that is not ranked by accuracy."""
    settings: dict[str, Any] = Field(default_factory=dict)
    datasets: Named = Field(default_factory=dict)
    models: Named = Field(default_factory=dict)
    sweep: Sweep = Field(default_factory=dict)
    experiments: list[Experiment] = Field(default_factory=list)

    @classmethod
    def read(cls, name: str) -> Self:
        """A file, or one of those that are shipped."""
        path = Path(name).expanduser()
        if name in shipped() and not path.is_file():
            path = Path(str(SHIPPED / f"{name}.toml"))
        elif not path.suffix and not path.is_file():
            raise UsageError(f"There is no suite named '{name}'. {suggestion(name, shipped())}")
        try:
            suite = cls.model_validate({"name": path.stem, **load_toml(path, "suite")})
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            unknown = f"There is no such key. {suggestion(where, cls.model_fields)}"
            reason = unknown if problem["type"] == "extra_forbidden" else f"{problem['msg']}."
            raise UsageError(f"The suite {path}, at '{where}': {reason}") from None
        datasets = {
            label: _data_layer(label, table, path) for label, table in suite.datasets.items()
        }
        suite._check_names()
        return suite.model_copy(update={"datasets": datasets})

    def cells(self, settings: Layer) -> list[Cell]:
        """`settings` override the suite's own."""
        cells = list(itertools.islice(self._cells(settings), MOST_RUNS + 1))
        if not 0 < len(cells) <= MOST_RUNS:
            raise UsageError(f"A suite needs data sets and models, for 1 to {MOST_RUNS:,} runs.")
        return list({repr((*cell[:3], cell.config.settings.seed)): cell for cell in cells}.values())

    def narrowed(self, datasets: list[str], models: list[str]) -> Self:
        """With only these data sets and models. A new model joins the first experiment left."""
        experiments = self._experiments()
        known = {name for experiment in experiments for name in experiment.datasets}
        if unknown := [name for name in datasets if name not in known]:
            raise UsageError(
                f"The suite has no data set '{unknown[0]}'. {suggestion(unknown[0], known)}"
            )
        new = [name for name in models if not any(name in each.models for each in experiments)]
        kept: list[Experiment] = []
        for each in experiments:
            own_data = [name for name in each.datasets if not datasets or name in datasets]
            own_models = [name for name in each.models if not models or name in models]
            if own_data and (own_models := own_models + ([] if kept else new)):
                kept.append(each.model_copy(update={"datasets": own_data, "models": own_models}))
        return self.model_copy(
            update={"experiments": kept, "sweep": {}} if kept else {"experiments": [], "models": {}}
        )

    def on(self, label: str, data: dict[str, Any]) -> Self:
        """Its models, on this data in place of its own."""
        models = dict.fromkeys(name for each in self._experiments() for name in each.models)
        experiments = [Experiment(datasets=[label], models=list(models))]
        return self.model_copy(
            update={"datasets": {label: data}, "experiments": experiments, "sweep": {}}
        )

    def with_seeds(self, seeds: list[int]) -> Self:
        experiments = [each.model_copy(update={"seeds": []}) for each in self.experiments]
        return self.model_copy(update={"seeds": seeds, "experiments": experiments})

    def _check_names(self) -> None:
        experiments = self._experiments()
        datasets = {name for each in experiments for name in each.datasets}
        models = {name for each in experiments for name in each.models}
        if unknown := sorted(self.metrics.keys() - datasets):
            raise UsageError(
                f"The suite has a metric for '{unknown[0]}', which is none of its data sets. "
                f"{suggestion(unknown[0], datasets)}"
            )
        if self.reference is not None and self.reference not in models:
            raise UsageError(
                f"The suite's reference '{self.reference}' is none of its models. "
                f"{suggestion(self.reference, models)}"
            )
        if any("seed" in each.sweep for each in experiments):
            raise UsageError("A suite's seeds go in `seeds`, and not in a sweep.")

    def _experiments(self) -> list[Experiment]:
        return [
            Experiment(
                datasets=each.datasets or list(self.datasets),
                models=each.models or list(self.models),
                sweep=self.sweep | each.sweep,
                seeds=each.seeds or self.seeds,
            )
            for each in self.experiments or [Experiment()]
        ]

    def _cells(self, settings: Layer) -> Iterator[Cell]:
        for each in self._experiments():
            grid = itertools.product(
                each.datasets, each.models, itertools.product(*each.sweep.values())
            )
            for dataset, model, values in grid:
                # An override is part of the label, so a quick trial never stands for the real run.
                overrides = {k: v for k, v in settings.items() if k not in NOT_THE_RUN}
                sweep = dict(zip(each.sweep, values, strict=True)) | overrides
                own = self.models.get(model, {})
                chosen = own.get("model", {})
                named = {"plugin": model, **chosen} if isinstance(chosen, Mapping) else chosen
                data = self.datasets.get(dataset) or {"dataset": dataset}
                layers = (
                    {"model": named},
                    self.settings,
                    own,
                    data,
                    {key: value for key, value in sweep.items() if "." not in key},
                    *(nested(option) for option in sweep.items() if "." in option[0]),
                    settings,
                )
                try:
                    for seed in each.seeds:
                        yield Cell(dataset, model, sweep, resolve(*layers, {"seed": seed}))
                except UsageError as error:
                    raise UsageError(f"For '{model}' on '{dataset}': {error}") from None


def shipped() -> list[str]:
    return sorted(path.name.removesuffix(".toml") for path in SHIPPED.iterdir())


def _data_layer(label: str, table: Layer, suite: Path) -> dict[str, Any]:
    """A data set's options, or the keys of a config that give a user's own files."""
    return beside(suite, table) if DATA in table else {"dataset": {"plugin": label, **table}}
