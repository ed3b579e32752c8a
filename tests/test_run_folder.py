import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import itsframe
import toys
from helpers import TINY
from itsframe import UsageError
from itsframe.registry import installed
from itsframe.training import model_file

FIXTURE = Path(__file__).parent / "fixtures" / "format_1"


def run(out="here", **settings):
    return itsframe.run(out=out, **{"dataset": TINY, "epochs": 1, "device": "cpu"} | settings)


def predictions(folder):
    with Path(folder, "predictions.csv").open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines))


def test_predictions_are_the_saved_models():
    outcome = run()
    rows, loaded = predictions("here"), itsframe.load("here", "cpu")
    assert [row["id"] for row in rows] == outcome.test.ids.tolist()
    assert [row["label"] for row in rows] == loaded.predict(outcome.test).tolist()
    assert [float(row["p_Pi"]) for row in rows] == loaded.predict_proba(outcome.test)[:, 1].tolist()
    accuracy = np.mean([row["label"] == row["true_label"] for row in rows])
    assert accuracy == outcome.result["metrics"]["test"]["accuracy"]


def test_a_folder_of_format_1_opens_and_predicts_as_it_did():
    test = itsframe.run(FIXTURE / "config.toml", epochs=1).test
    stored = [[float(row["p_M"]), float(row["p_Pi"])] for row in predictions(FIXTURE)]
    np.testing.assert_allclose(itsframe.load(FIXTURE, "cpu").predict_proba(test), stored, atol=1e-5)


def test_results_are_never_overwritten():
    run()
    before = {path: path.read_bytes() for path in Path("here").iterdir()}
    with pytest.raises(UsageError, match=r"already holds result\.json"):
        run(seed=1)
    assert {path: path.read_bytes() for path in Path("here").iterdir()} == before


def test_ids_and_labels_stay_text_in_a_spreadsheet(register, monkeypatch):
    register(toys.record("dataset", toys.Given))
    ids, labels = np.array(["=1+1", "é,\n007"] * 25), np.array(["-1", "@sum"] * 25)
    monkeypatch.setattr(toys.Given, "series", replace(toys.Given.series, ids=ids, labels=labels))
    run(dataset="toy")
    found = [(row["id"], row["true_label"]) for row in predictions("here")[:2]]
    assert found == [("'=1+1", "-1"), ("é,\n007", "'@sum")]


def test_a_model_opens_without_its_data_sets_plugin(register):
    register(toys.record("dataset", toys.Given))
    run(dataset="toy")
    installed.cache_clear()
    assert itsframe.load("here").classes_.tolist() == ["0", "1"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-100], "not a readable itsframe model"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content.replace(b"0.05", b"0.15"), "checksum"),
    ],
)
def test_a_damaged_model_is_refused(damage, message):
    Path("model.safetensors").write_bytes(damage((FIXTURE / "model.safetensors").read_bytes()))
    with pytest.raises(UsageError, match=message):
        itsframe.load(".")


def test_a_newer_model_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", 2)
        run()
    assert json.loads(Path("here/result.json").read_text())["format_version"] == 1
    with pytest.raises(UsageError, match=r"format version 2.*Upgrade"):
        itsframe.load("here")
