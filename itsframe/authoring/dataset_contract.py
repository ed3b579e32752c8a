"""What every data set must do. Each function's docstring says how to mend a failure."""

import numpy as np

from itsframe.authoring.contract import Breach
from itsframe.authoring.rig import CPU, Rig
from itsframe.data.dataset import Dataset
from itsframe.data.series import SeriesSet
from itsframe.data.splits import checked
from itsframe.harness.fitting import fit

FIT_SERIES = 200


def series(rig: Rig) -> None:
    """Return a SeriesSet with labels of two classes or more, and a different id for each series."""
    read = _dataset(rig).read()
    if not isinstance(read, SeriesSet):
        raise Breach(f"`read` gave a {type(read).__name__}")
    if read.labels is None or len(set(read.labels)) < 2:
        raise Breach("its series have fewer than two classes")
    if len(set(read.ids)) < len(read):
        raise Breach("two series have the same id")


def determinism(rig: Rig) -> None:
    """Seed `read` from an option, and `split` from its argument."""
    prints = set()
    for dataset in _dataset(rig), _dataset(rig):
        read = dataset.read()
        prints.add((read.fingerprint(), dataset.split(read, 0).fingerprint()))
    if len(prints) > 1:
        raise Breach("a second call gave other series, or another split")


def split(rig: Rig) -> None:
    """Give each row, and each group, to one part at most. `itsframe.stratified_split` does."""
    dataset = _dataset(rig)
    read = dataset.read()
    train, _, test = checked(dataset.split(read, 0), read)
    if (
        read.groups is not None
        and (both := np.intersect1d(read.groups[train], read.groups[test])).size
    ):
        raise Breach(f"the group '{both[0]}' is in both the training and the test split")


def short_fit(rig: Rig) -> None:
    """The training split needs observations, and two classes or more."""
    dataset = _dataset(rig)
    read = dataset.read()
    rows = np.random.default_rng(0).permutation(dataset.split(read, 0).train)[:FIT_SERIES]
    fit(rig.config(epochs=1), CPU, read.take(rows), None).classifier.predict(read.take(rows))


CHECKS = series, determinism, split, short_fit


def _dataset(rig: Rig) -> Dataset:
    return rig.config().choices["dataset"].build()
