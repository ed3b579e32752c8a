"""Any model as a scikit-learn classifier."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from itsframe.config import PLUGIN, resolve, validate_data
from itsframe.data.columns import Floats, as_labels, is_text
from itsframe.data.series import SeriesSet
from itsframe.data.splits import stratified_split
from itsframe.errors import UsageError
from itsframe.files import MODEL, write_new
from itsframe.harness import user_data
from itsframe.harness.events import Listeners
from itsframe.harness.fitting import fit
from itsframe.harness.progress import Reporter
from itsframe.reading.read import Axes, read_any, warn
from itsframe.records import CHOSEN
from itsframe.training import model_file
from itsframe.training.runtime import choose_device, runtime
from itsframe.training.stopping import Stopping

Plugin = str | type | Mapping[str, Any] | None
OWN = "data", "axes", "progress"


class ITSClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`X` is anything that `itsframe.read` takes, and `data` holds that function's options.

    The other parameters are a config's keys. None leaves one to the model's recipe. A plugin's
    options can be searched over as in `receptor__width`.
    """

    def __init__(
        self,
        model: Plugin = "cat",
        *,
        receptor: Plugin = None,
        transition: Plugin = None,
        policy: Plugin = None,
        discriminator: Plugin = None,
        imputer: Plugin = None,
        logger: Plugin = None,
        seed: int | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        averaging: float | None = None,
        monitor: str | None = None,
        patience: int | None = None,
        tolerance: float | None = None,
        converge_within: int | None = None,
        truncation: int | str | None = None,
        truncation_bias: float | None = None,
        truncation_stride: int | None = None,
        positive: Any = None,
        threshold: float | str | None = None,
        max_channels: int | None = None,
        device: str | None = None,
        threads: int | None = None,
        table_megabytes: int | None = None,
        data: Mapping[str, Any] | None = None,
        axes: Axes = None,
        progress: bool = False,
    ) -> None:
        given = locals()
        for name in self._get_param_names():
            setattr(self, name, given[name])

    def set_params(self, **params: Any) -> Self:
        nested = {
            key: params.pop(key)
            for key in list(params)
            if key.partition("__")[0] in (*CHOSEN, "data") and "__" in key
        }
        super().set_params(**params)
        for key, value in nested.items():
            name, _, option = key.partition("__")
            table = getattr(self, name) or {}
            setattr(
                self,
                name,
                {**(table if isinstance(table, Mapping) else {PLUGIN: table}), option: value},
            )
        return self

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:  # noqa: N803
        """Without `y`, the labels are the data's own. A share of the series validates."""
        params = self.get_params(deep=False)
        settings = {
            name: value for name, value in params.items() if value is not None and name not in OWN
        }
        config = resolve(settings, with_data=False)
        given = dict(params["data"] or {})
        table, options = given.pop("labels", None), validate_data(given)
        positive = config.settings.positive
        reading = read_any(X, options, labels=table, axes=params["axes"], positive=positive)
        series, labels = reading.series, []
        if y is not None:
            y = _per_series(y, series, "y")
            series, labels = replace(series, labels=as_labels(y)), np.unique(y).tolist()
        if groups is not None:
            series = replace(series, groups=_per_series(groups, series, "groups").astype(str))
        reading = replace(reading, series=series)
        series = user_data.usable(reading, options)
        train, held_out, test = np.arange(len(series)), np.arange(0), np.arange(0)
        # A `SeriesSet` may be one fold of a cross-validation, for which the caller made the split.
        if "part" in series.notes and not isinstance(X, SeriesSet):
            train, held_out, test = user_data.marked_split(series)
        if len(test):
            reading.notes.append(f"Left out {len(test):,} series that are marked for testing.")
        if not len(held_out):
            seed, share = config.settings.seed, options.validation_share
            train, held_out, _ = stratified_split(series, seed, validation=share, test=test)
        warn(reading.notes)

        device = choose_device(config.settings.device)
        with Listeners(config, None) as listeners, runtime(config.settings, device):
            reporter = Reporter(listeners, params["progress"])
            stopping = Stopping.of(config.settings, len(train), validated=len(held_out) > 0)
            with reporter.training(stopping.epochs):
                self.classifier_, history, *_ = fit(
                    *(config, device, series.take(train), series.take(held_out)),
                    reading=reading,
                    labels=labels,
                    tell=reporter.note,
                    on_epoch=reporter.epoch,
                )
            listeners.tell("end")
        warn(reporter.notes)
        self.classes_, self.history_ = self.classifier_.classes_, history.epochs
        return self

    def predict_proba(self, X: Any, **options: Any) -> Floats:  # noqa: N803
        """`options` are for reading, such as `labels`: a table of the new series' covariates."""
        series = self._read(X, **options)
        return self.classifier_.predict_proba(series)

    def predict(self, X: Any, **options: Any) -> NDArray[Any]:  # noqa: N803
        series = self._read(X, **options)
        return self.classifier_.predict(series)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:  # noqa: N803
        series = self._read(X)
        labels = _per_series(y, series, "y")
        if is_text(self.classes_):  # as they are when they came from a table's own column
            labels = as_labels(labels)
        return float(super().score(series, labels, sample_weight))

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """To a folder, or to a file that ends in `.safetensors`. `itsframe.load` opens either."""
        check_is_fitted(self)
        file = Path(path).expanduser()
        file = file if file.suffix == ".safetensors" else file / MODEL
        write_new(
            file, model_file.encode(self.classifier_), None if overwrite else "overwrite=True"
        )

    def _read(self, X: Any, **options: Any) -> SeriesSet:  # noqa: N803
        check_is_fitted(self)
        params, layout = self.get_params(deep=False), self.classifier_.layout
        if isinstance(X, SeriesSet):
            return X
        # The table of labels is read again only if it may also give inputs.
        needed = layout.cut_columns or layout.options.get("static")
        table = (params["data"] or {}).get("labels") if needed else None
        return self.classifier_.read(X, **{"axes": params["axes"], "labels": table} | options)


def _per_series(given: Any, series: SeriesSet, name: str) -> NDArray[Any]:
    """In the order of the series. A dict, or a pandas Series indexed by the ids, is matched."""
    ids = series.ids.tolist()
    index: Any = getattr(given, "index", None)
    # An index of bare row numbers says nothing of ids, even if the ids are numbers too.
    is_keyed = getattr(index, "is_unique", False) and (index.name or index.dtype.kind == "O")
    if isinstance(given, Mapping) or (is_keyed and series.layout is not None):
        by_id = {str(key): value for key, value in given.items()}
        if not (missing := [one for one in ids if one not in by_id]):
            given = [by_id[one] for one in ids]
        elif isinstance(given, Mapping) or len(missing) < len(ids):
            raise UsageError(f"{name} has nothing for the id '{missing[0]}'.")
    if len(array := np.asarray(given)) != len(ids):
        raise UsageError(
            f"There are {len(ids)} series, but {name} has {len(array)} entries. Give one for each "
            "series. To cross-validate on a frame, first make series of it with itsframe.read."
        )
    return array
