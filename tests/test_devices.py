from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.autograd.graph import _engine_run_backward
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import itsframe
import toys
from helpers import MODELS, NEURAL, TINY, random_series, untrained
from itsframe import Batch, Classifier, Profile, UsageError
from itsframe.config import resolve
from itsframe.harness.fitting import fit_components
from itsframe.training.loop import Stepper
from itsframe.training.runtime import choose_device
from itsframe_plugins.transitions.drift import Fade
from itsframe_plugins.transitions.gru import Gru

pytestmark = pytest.mark.usefixtures("unchecked_shapes")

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


def takes(settings, kind, name):
    choice = resolve(settings).choices.get(kind)
    return choice is not None and choice.name == name


# torchcde reads its clock on the host.
UNWAITING = [s for s in NEURAL if not takes(s, "receptor", "cde")]
# The scan reads its sizes too, which a fake tensor cannot give.
FAKED = [s for s in UNWAITING if "truncation" not in s and not takes(s, "policy", "scan")]


@pytest.mark.parametrize(
    "settings", [*FAKED, {"receptor": "toy", "transition": "gru_decay"}], ids=str
)
def test_every_tensor_is_made_on_the_models_device(settings, register, monkeypatch):
    monkeypatch.setattr(Batch, "sizes", lambda batch, compute: np.full(len(batch), 5))
    register(toys.record("receptor", toys.WindowMean))
    assert {tensor.device.type for tensor in train_on_a_fake_device(**settings)} == {"meta"}


def test_the_fake_device_catches_a_stray_tensor(monkeypatch):
    monkeypatch.setattr(Gru, "initial", lambda self, batch: torch.zeros(len(batch), self.size))
    with pytest.raises(RuntimeError, match="device"):
        train_on_a_fake_device()


class Waits(TorchFunctionMode):
    """Lists the calls that would make the host wait for a GPU, or copy to one."""

    READS = frozenset(
        "item tolist numpy cpu nonzero unique unique_consecutive masked_select bincount tensor "
        "as_tensor new_tensor __int__ __float__ __bool__ __index__".split()
    )

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        given = tree_leaves((args, kwargs))
        indices = tree_leaves(args[1]) if name in ("__getitem__", "__setitem__") else []
        result = function(*args, **kwargs)
        if any(getattr(each, "on_host", False) for each in given):
            if isinstance(result, torch.Tensor):
                result.on_host = True
        elif (
            name in self.READS
            or (name == "repeat_interleave" and kwargs.get("output_size") is None)
            or any(getattr(index, "dtype", None) == torch.bool for index in indices)
        ):
            self.found.append(name)
        return result


def as_if_remote(**settings):
    """A training step, and a store that takes a GPU's paths though it is on the CPU."""
    classifier, store = untrained(random_series(12), **settings)
    store.is_remote = True
    stepper = Stepper(classifier.model.train(), classifier.config.settings, len(store))
    return lambda batch: [term for terms in stepper(batch) for term in terms.values()], store


def waits_in_a_step(**settings):
    step, store = as_if_remote(**settings)
    first, second = Batch.split(store, 6, shuffle=True)
    step(first)
    for table in store.sizes.values():
        table.on_host = True
    waits = Waits()

    def run_backward(*args, **kwargs):
        with waits:  # again, as torch sets a mode aside for the whole of a call that it sees
            return _engine_run_backward(*args, **kwargs)

    with waits, patch("torch.autograd._engine_run_backward", run_backward):
        step(second)
    return waits.found


@pytest.mark.parametrize("settings", [*UNWAITING, {"imputer": "decay"}], ids=str)
def test_a_training_step_never_waits_for_the_device(settings, without_numpy):
    assert waits_in_a_step(**settings) == []


def test_a_wait_is_noticed():
    assert "__int__" in waits_in_a_step(receptor="cde")


def test_a_wait_in_a_backward_pass_is_noticed(monkeypatch, without_numpy):
    monkeypatch.setattr(Fade, "gradients", lambda _, moved: (moved * moved.max().item(),))
    assert waits_in_a_step(model="gru_d") == ["item"]


@pytest.mark.parametrize(
    "settings", [{"receptor": "pooled", "policy": "rloo"}, {"model": "ipn"}, {"model": "ode_rnn"}]
)
def test_the_paths_that_spare_a_wait_give_the_same_losses(settings):
    losses = []
    for is_remote in True, False:
        step, store = as_if_remote(**settings)
        store.is_remote = is_remote
        losses.append([step(batch) for batch in Batch.split(store, 4, shuffle=True)])
    torch.testing.assert_close(*losses)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda device")
@pytest.mark.parametrize("settings", UNWAITING, ids=str)
def test_cuda_itself_reports_no_wait(settings):
    classifier, store = untrained(random_series(12), torch.device("cuda"), **settings)
    classifier.model.replayable = False  # a step that is recorded cannot wait
    stepper = Stepper(classifier.model.train(), classifier.config.settings, len(store))
    first, second = Batch.split(store, 6, shuffle=True)
    list(stepper(first))
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = list(stepper(second))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(term.is_cuda for terms in losses for term in terms.values())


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
