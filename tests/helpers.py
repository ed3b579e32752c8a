"""Small series, and models fitted to them."""

import numpy as np
import torch

from itsframe import Batch, Classifier, Profile, SeriesSet, Store
from itsframe.config import resolve
from itsframe.harness.fitting import prepare
from itsframe.registry import installed
from itsframe.training.loop import train
from itsframe.training.runtime import runtime

CPU = torch.device("cpu")
QUICK = "run --dataset.series 60 --dataset.length 40 --epochs 2 --device cpu"
TINY = {"series": 60, "length": 40}
ALL = installed().names("model")
SWEEPS = [n for n in ALL if installed().find("model", n).record.target == "itsframe:Sweep"]
UNTRAINED = {"boosted": {}, "minirocket": {}, "ssm": {"steps": 3, "draws": 2}}
CLASSICAL = [{"model": {"plugin": name} | options} for name, options in UNTRAINED.items()]
NEURAL = [
    *({"model": name} for name in ALL if name not in UNTRAINED),
    *({"model": {"plugin": name, "times": "observations"}} for name in ("gru_d", "ipn", "ncde")),
    {"model": "ode_rnn", "imputer": "spline", "transition": "lstm", "table_megabytes": 0},
    {"receptor": {"learn_alpha": True, "points": 9, "width": 0.33}, "discriminator": "mlp"},
    {"receptor": {"density": False, "scales": 1}, "policy": {"baseline": False}},
    {"model": "cat", "table_megabytes": 0},
    {"model": "gru_d", "truncation": 4, "truncation_stride": 6},
    {"receptor": "ode", "policy": "actor_critic"},
    {"receptor": "cde", "policy": "rloo"},
    {"receptor": "attention", "policy": "pathwise"},
    {"receptor": "pooled", "policy": "ppo"},
]
MODELS = NEURAL + CLASSICAL


def quick(kind, name):
    """Options under which a plugin that fits itself by many steps takes only a few."""
    if kind == "method":
        return {"steps": 12, "penalties": 2}
    steps = {"kalman": 1, "clustered": 1, "counts": 1, "ssm": 8}
    return {"steps": steps[name]} if name in steps else {}


def random_channels(count, seed=0, most=30):
    """Series of unequal spans, whose three channels are dense, sparse and often empty."""
    generator = np.random.default_rng(seed)

    def channel(fewest, most, start, span):
        length = generator.integers(fewest, most + 1)
        return start + span * generator.random(length), generator.normal(size=length)

    sizes = {"dense": (most // 2, most), "sparse": (1, 5), "rare": (0, 1)}
    frames = generator.uniform(50, 100, (count, 2))
    return [{name: channel(*size, *frame) for name, size in sizes.items()} for frame in frames]


def labelled(channels, **columns):
    return SeriesSet.from_channels(channels, labels=np.arange(len(channels)) % 2, **columns)


def random_series(count, seed=0):
    age = np.random.default_rng(seed).uniform(20, 90, count)
    return labelled(random_channels(count, seed), static={"age": age})


def whole_batch(series, profile=None, table_bytes=2**30):
    store = Store(series, profile or Profile.fit(series), CPU, table_bytes)
    return Batch(store, torch.arange(len(series)))


def observed(batch, row, name):
    """One channel's times as fractions of the span, and its scaled values, by plain means."""
    series, profile = batch.store.series, batch.store.profile
    flat, start, end = series.recordings, series.start[row], series.end[row]
    mine = (flat.owners() == series.recording[row]) & (flat.channel == flat.channels.index(name))
    mine &= (flat.time >= start) & (flat.time <= end)
    times = (flat.time[mine] - start) / (end - start) if end > start else flat.time[mine] * 0 + 0.5
    return times, profile.channel_scaling.apply(flat.value[mine], profile.channels.index(name))


def untrained(series, device=CPU, **settings):
    """A classifier that is ready for gradient descent, and its training store."""
    config = resolve(settings)
    torch.manual_seed(config.settings.seed)
    classifier = Classifier.untrained(config, Profile.fit(series), device)
    store = classifier.store(series)
    prepare(classifier, store, None)
    return classifier, store


def fitted(series, **settings):
    classifier, store = untrained(series, **{"epochs": 2, "batch_size": 8} | settings)
    with runtime(classifier.config.settings, CPU):
        train(classifier.model, store, None, classifier.config.settings, lambda record: None)
    return classifier


def same_weights(first, second):
    ours, theirs = first.model.state_dict(), second.model.state_dict()
    return ours.keys() == theirs.keys() and all(torch.equal(ours[k], theirs[k]) for k in ours)


def assert_same_with_gradients(ours, theirs, weights):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)
    probe = torch.randn_like(ours)
    gradients = (torch.autograd.grad(y, weights, probe) for y in (ours, theirs))
    for found, expected in zip(*gradients, strict=True):
        assert (found - expected).norm() <= 2e-3 * expected.norm() + 1e-6
