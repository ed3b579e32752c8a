"""Truncated backpropagation: its bias, its memory, and adaptive against fixed reaches."""

import numpy as np
import torch

import systems
from itsframe import Batch
from itsframe.config import resolve
from itsframe.harness.fitting import fit
from itsframe.training.runtime import runtime
from timing import CPU, prepared

MODEL = {"model": "gru_interp", "transition": {"plugin": "gru", "size": 32}}


def gradient(model, batch, reach):
    """Of the sum of the losses at all the points, in the weights that every step uses."""
    model.truncation.epoch_reach = reach
    weights, stride = model.recurrence(batch).weights, model.truncation.stride
    points, total = -(-model.schedule.length // stride), 0
    for terms in model.losses(batch):
        count = min(-(-reach // stride), points)
        slopes = torch.autograd.grad(count * terms["classification"], weights)
        total, points = total + torch.cat([part.flatten() for part in slopes]), points - count
    return total


def relative_bias(model, batch):
    """At the reach that the model would choose now, against backpropagation through everything."""
    model.truncation.epoch_reach = None
    next(model.losses(batch))
    reach = int(model.truncation.reach)
    full = gradient(model, batch, model.schedule.length)
    return reach, float((gradient(model, batch, reach) - full).norm() / full.norm())


def kept_megabytes(steps, truncation):
    """The most that one loss keeps for its backward pass, for 8 series."""
    series, most = systems.pulses(0, 8, steps), 0
    model = {"model": {"plugin": "gru_interp", "grid": steps}}
    classifier, store = prepared(series, **MODEL | model, truncation=truncation, table_megabytes=0)
    kept = {}

    def note(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        for _ in classifier.model.train().losses(next(Batch.split(store, 8))):
            most = max(most, sum(kept.values()))
            kept.clear()
    return most / 1e6


def trained(truncation, seed, epochs):
    settings = {"epochs": epochs, "batch_size": 64, "learning_rate": 0.01, "truncation_stride": 16}
    config = resolve(MODEL, settings, {"truncation": truncation, "seed": seed, "averaging": 1})
    with runtime(config.settings, CPU):
        return fit(
            config, CPU, systems.pulses(seed, 256, 256), systems.pulses(98, 128, 256)
        ).classifier


def main():
    torch.set_num_threads(1)
    for steps in 10_000, 100_000:
        sizes = [kept_megabytes(steps, truncation) for truncation in (None, 128)]
        print(f"{steps} steps keep {sizes[0]:.1f} MB in full, and {sizes[1]:.1f} MB truncated")
    test = systems.pulses(99, 1000, 256)
    print("| Truncation | Test log loss | Each seed |")
    for truncation in 2, 8, 32, 256, "adaptive":
        classifiers = [trained(truncation, seed, epochs=25) for seed in range(3)]
        chances = [
            one.predict_proba(test)[range(1000), test.labels.astype(int)] for one in classifiers
        ]
        losses = -np.log(chances).mean(1)
        print(f"| {truncation} | {losses.mean():.3f} | {losses.round(3)} |", flush=True)
    for one in [*(trained("adaptive", seed, epochs=1) for seed in range(3)), *classifiers]:
        batch = next(Batch.split(one.store(test), 32))
        print("Reach {}: relative bias {:.3f}".format(*relative_bias(one.model.train(), batch)))


if __name__ == "__main__":
    main()
