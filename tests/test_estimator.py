import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import itsframe
from itsframe import ITSClassifier, UsageError
from itsframe.settings import Settings
from tables import ward

pytestmark = pytest.mark.filterwarnings("ignore::itsframe.DataWarning")
FRAME = pd.DataFrame(ward())
Y = np.array([10, 2] * 20)
ARRAY = np.random.default_rng(0).normal(Y[:, None, None], 3, (40, 2, 12))
PAIRS = [(np.arange(12), one.T) for one in ARRAY]


def quick(**params):
    return ITSClassifier(**{"epochs": 8, "learning_rate": 0.01, "device": "cpu"} | params)


def test_every_setting_is_a_parameter_that_clones():
    model = quick(receptor={"width": 0.3})
    assert set(Settings.model_fields) < set(model.get_params())
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        model.predict(PAIRS)


@pytest.mark.parametrize(
    ("series", "params"),
    [
        (PAIRS, {}),
        (ARRAY, {"axes": "series,channel,time"}),
        (ARRAY[:, 0], {}),
        (itsframe.read(FRAME), {}),
    ],
    ids=["list", "array", "matrix", "frame"],
)
def test_cross_validation_in_a_pipeline(series, params):
    pipeline = make_pipeline(FunctionTransformer(), quick(**params))
    assert (
        cross_val_score(pipeline, series, Y, cv=2, scoring="roc_auc", error_score="raise").min()
        > 0.9
    )


def test_a_grid_search_reaches_a_plugins_options():
    search = GridSearchCV(
        quick(receptor="pooled", epochs=1), {"receptor__width": [0.1, 0.3]}, cv=GroupKFold(2)
    )
    best = search.fit(PAIRS, Y, groups=np.arange(40) // 4).best_estimator_.classifier_
    assert best.config.choices["receptor"].name == "pooled"
    assert best.model.receptor.width == search.best_params_["receptor__width"]


@pytest.mark.parametrize("y", [Y, Y == 2, Y / 2, Y.astype(str)], ids=lambda y: y.dtype.kind)
@pytest.mark.parametrize("path", ["folder", "file.safetensors"])
def test_labels_keep_their_type_through_save_and_load(y, path):
    model = quick().fit(PAIRS, y)
    model.save(path)
    assert model.classes_.tolist() == np.unique(y).tolist()
    assert model.score(PAIRS, y) > 0.9
    for other in itsframe.load(path, "cpu"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(other.predict_proba(PAIRS), model.predict_proba(PAIRS))
        assert other.predict(PAIRS).dtype.kind == y.dtype.kind
    with pytest.raises(UsageError, match="overwrite=True"):
        model.save(path)


def test_a_frames_labels_come_from_a_column_or_are_matched_by_id():
    shuffled = FRAME.sample(frac=1, random_state=0)
    by_id, bare = FRAME.groupby("id").label.first(), shuffled.drop(columns="label")
    in_order = by_id[shuffled.id.unique()].to_numpy()
    models = [
        quick().fit(*given)
        for given in ([shuffled], [bare, by_id], [pl.from_pandas(bare), in_order])
    ]
    assert len({model.predict_proba(bare).tobytes() for model in models}) == 1
    assert models[0].score(bare, by_id) == (models[0].predict(bare) == in_order).mean() > 0.9
    with pytest.raises(UsageError, match=r"40 series, but y has .* itsframe\.read"):
        quick().fit(bare, shuffled.label)


def test_row_numbers_are_not_taken_for_ids():
    frame = FRAME.assign(id=39 - FRAME.id.astype(int), label=(FRAME.label == "ill") * 1)
    with pytest.raises(UsageError, match="40 series, but y has"):
        quick().fit(frame, frame.label)
    in_order = pd.Series(np.arange(40) % 2)
    assert quick().fit(frame).score(frame, in_order) > 0.9


def test_series_marked_for_testing_are_not_trained_on():
    frame = FRAME.assign(split=np.where(FRAME.id < "020", "train", "test"))
    spoiled = frame.assign(value=frame.value.where(frame.split == "train", 1e6))
    with pytest.warns(itsframe.DataWarning, match="20 series that are marked for testing"):
        first, second = (
            quick(epochs=1).fit(each).predict_proba(FRAME) for each in (frame, spoiled)
        )
    assert np.array_equal(first, second)


def test_a_marked_split_that_shares_a_group_is_refused():
    frame = pd.DataFrame(ward())
    frame["home"], frame["part"] = "same", np.where(frame.id < "030", "train", "validation")
    with pytest.raises(UsageError, match="on both sides"):
        ITSClassifier(data={"group": "home", "split": "part"}).fit(frame)


def test_new_series_need_the_table_of_labels_only_for_covariates():
    bare, table = FRAME.drop(columns="label"), FRAME.groupby("id", as_index=False).label.first()
    new, table = bare.assign(id="new" + bare.id), table.assign(age=np.arange(40) // 2)
    assert len(quick(epochs=1, data={"labels": table}).fit(bare).predict(new)) == 40
    model = quick(epochs=1, data={"labels": table, "static": "age"}).fit(bare)
    theirs = model.predict_proba(new, labels=table.assign(id="new" + table.id))
    assert np.array_equal(theirs, model.predict_proba(bare))


def test_a_lists_channels_are_matched_as_a_tables_are():
    model, one = quick(epochs=1).fit(FRAME), {"hr": ([0, 9], [70, 80]), "temp": ([3], [37])}
    with pytest.warns(itsframe.DataWarning, match="does not know: other"):
        odd = model.predict_proba([{"HR": one["hr"], "temp": one["temp"], "other": ([99], [1])}])
    assert np.array_equal(odd, model.predict_proba([one]))
