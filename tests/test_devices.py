import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import itsframe
import toys
from helpers import MODELS, NEURAL, TINY, random_series
from itsframe import Batch, Classifier, Profile, UsageError
from itsframe.config import resolve
from itsframe.harness.fitting import fit_components
from itsframe.training.loop import Stepper
from itsframe.training.runtime import choose_device
from itsframe_plugins.transitions.gru import Gru

ACCELERATORS = [
    pytest.param(name, marks=pytest.mark.skipif(not present, reason=f"no {name} device"))
    for name, present in {
        "cuda": torch.cuda.is_available(),
        "mps": torch.mps.is_available(),
    }.items()
]


def train_on_a_fake_device(**settings):
    """Fake tensors refuse to mix devices, where plain meta tensors often let it pass.

    They stand on `meta` because a CPU build of torch cannot run a fake GPU.
    """
    series = random_series(8)
    classifier = Classifier.untrained(resolve(settings), Profile.fit(series), torch.device("meta"))
    with FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True):
        store = classifier.store(series)
        fit_components(classifier, store, None)
        stepper = Stepper(classifier.model.train(), classifier.config.settings, len(store))
        batch = next(Batch.split(store, 4, shuffle=True))
        terms = [term for terms in stepper(batch) for term in terms.values()]
        return [*terms, classifier.model.eval()(batch)]


# The solver libraries read their clock, and the scan its sizes, which a fake tensor cannot give.
SOLVED = {"cde", "ode", "ode_gru", "scan"}
UNSOLVED = [
    s
    for s in NEURAL
    if "truncation" not in s and SOLVED.isdisjoint(c.name for c in resolve(s).choices.values())
]


@pytest.mark.parametrize(
    "settings", [*UNSOLVED, {"receptor": "toy", "transition": "gru_decay"}], ids=str
)
def test_every_tensor_is_made_on_the_models_device(settings, register):
    register(toys.record("receptor", toys.WindowMean))
    assert {tensor.device.type for tensor in train_on_a_fake_device(**settings)} == {"meta"}


def test_the_fake_device_catches_a_stray_tensor(monkeypatch):
    monkeypatch.setattr(Gru, "initial", lambda self, batch: torch.zeros(len(batch), self.size))
    with pytest.raises(RuntimeError, match="device"):
        train_on_a_fake_device()


@pytest.mark.parametrize("settings", MODELS, ids=str)
@pytest.mark.parametrize("device", ACCELERATORS)
def test_an_accelerator_repeats_itself_and_agrees_with_the_cpu(device, settings):
    first, again = (
        itsframe.run(dataset=TINY, epochs=2, device=device, out=out, **settings) for out in "ab"
    )
    assert first.result["hardware"]["device"] == device
    assert first.history == [pytest.approx(row, abs=1e-5) for row in again.history]
    on_cpu = itsframe.load("a", "cpu").predict_proba(first.test)
    np.testing.assert_allclose(first.classifier.predict_proba(first.test), on_cpu, atol=1e-4)


@pytest.mark.parametrize(
    ("gpus", "mps", "chosen"), [(1, True, "cuda"), (0, True, "mps"), (0, False, "cpu")]
)
def test_auto_prefers_an_accelerator(monkeypatch, gpus, mps, chosen):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.mps, "is_available", lambda: mps)
    assert choose_device("auto").type == chosen


@pytest.mark.parametrize(
    ("name", "message"), [("gpu", "Choose from"), ("cuda:63", "not available")]
)
def test_a_device_that_cannot_be_used_is_refused(name, message):
    with pytest.raises(UsageError, match=message):
        choose_device(name)
