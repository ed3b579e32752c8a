import pytest
import torch

import toys
from helpers import CPU, NEURAL, random_series, untrained
from itsframe import Batch, Schedule
from itsframe.nn.stand_in import StandIn
from itsframe.training.loop import Stepper
from itsframe_plugins.policies.reinforce import Reinforce

CUDA = torch.device("cuda")
on_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda device")
PADDED = [
    {"model": "mtan"},
    {"model": {"plugin": "gru_d", "times": "observations"}},
    {"model": {"plugin": "ncde", "times": "observations"}},
    {"model": "ipn", "imputer": {"weight": 0}},  # with a weight, padding takes random numbers
    {"receptor": "pooled", "policy": "rloo"},
]
# torchcde reads its clock on the host, and a table is built from the exact sizes.
WAITING = [s for s in NEURAL if s.get("receptor") == "cde" or s.get("table_megabytes") == 0]


def trained(device, settings, epochs=1, given=lambda batch: batch, replay=True):
    """Each step's losses, the averaged weights, and what took the steps."""
    classifier, store = untrained(random_series(22), device, **settings)
    store.is_remote = True
    classifier.model.replayable &= replay
    stepper = Stepper(classifier.model.train(), classifier.config.settings, len(store))
    batches = [batch for _ in range(epochs) for batch in Batch.split(store, 5, shuffle=True)]
    losses = [terms for batch in batches for terms in stepper(given(batch))]
    return losses, stepper.optimiser.tensors(), stepper


@pytest.mark.parametrize("settings", PADDED, ids=str)
def test_a_stand_in_gives_its_batchs_losses(settings):
    padded, plain = trained(CPU, settings, given=StandIn.of), trained(CPU, settings)
    torch.testing.assert_close(padded[0], plain[0], atol=1e-4, rtol=1e-4)


def test_a_shape_holds_only_the_bounds_that_were_asked_for():
    _, store = untrained(random_series(12))
    store.is_remote = True
    stand_in = StandIn.of(next(Batch.split(store, 6, shuffle=True)))
    assert stand_in.shape == (6,)
    room = len(stand_in.flat(spare=True)[0])
    assert stand_in.shape == (6, room // 6)


def test_a_shape_settles_every_size_and_is_shared():
    _, store = untrained(random_series(60))
    store.is_remote, schedule, sizes = True, Schedule(100, at_observations=True), {}
    batches = [batch for _ in range(20) for batch in Batch.split(store, 6, shuffle=True)]
    for batch in batches:
        stand_in = StandIn.of(batch)
        found = [schedule(stand_in).time.shape[1], len(stand_in.repeat(3).flat(spare=True)[0])]
        assert sizes.setdefault(stand_in.shape, found) == found
        least = schedule(batch).time.shape[1], 3 * len(batch.flat()[0])
        assert all(need <= size <= 1.3 * need for need, size in zip(least, found, strict=True))
    assert len(sizes) < len(batches) / 10


def test_only_a_model_whose_every_part_says_so_is_replayed(register):
    def replayable(**settings):
        return untrained(random_series(8), **settings)[0].model.replayable

    register(toys.record("receptor", toys.WindowMean))
    assert replayable(model="cat")
    assert not replayable(receptor="toy")
    assert not replayable(model="gru_d", truncation=4)


@on_cuda
@pytest.mark.parametrize(
    "settings", [s for s in NEURAL + PADDED if s not in WAITING and "truncation" not in s], ids=str
)
def test_a_replayed_step_is_the_step_itself(settings):
    *replayed, stepper = trained(CUDA, settings, epochs=5)
    *launched, _ = trained(CUDA, settings, epochs=5, given=StandIn.of, replay=False)
    assert len(stepper.updates.recordings) >= 2
    torch.testing.assert_close(replayed, launched, atol=1e-4, rtol=1e-3)


@on_cuda
@pytest.mark.parametrize("settings", WAITING, ids=str)
def test_a_step_that_waits_is_not_recorded(settings):
    *found, stepper = trained(CUDA, settings, epochs=2)
    assert not stepper.updates.recordings
    torch.testing.assert_close(found, trained(CUDA, settings, epochs=2, replay=False)[:2])


@on_cuda
def test_what_follows_a_batchs_last_step_is_replayed(monkeypatch):
    batches, losses = torch.zeros((), device=CUDA), Reinforce.losses

    def counting(*arguments):
        yield from losses(*arguments)
        batches.add_(1)

    monkeypatch.setattr(Reinforce, "losses", counting)
    steps, _, stepper = trained(CUDA, {}, epochs=3)
    assert stepper.updates.recordings
    assert batches.item() == len(steps)


@on_cuda
def test_nothing_is_recorded_on_a_gpu_that_is_nearly_full(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2**10, 2**30))
    assert not trained(CUDA, {}, epochs=2)[2].updates.recordings
