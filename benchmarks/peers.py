"""Time the baselines beside their usual implementations. Run on an idle machine.

Needs the test extra and `pip install pypots==1.5`. A peer gets its input as ready-made arrays,
while ours fetches each batch from the ragged store.
"""

import argparse
import contextlib
import itertools
import logging
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from itsframe import Batch, Schedule, SeriesSet
from itsframe.config import resolve
from itsframe.training.runtime import runtime
from timing import BATCH, CPU, endless_batches, prepared, side_by_side, training_step
from torchcde_readme import ReadmeCde, with_gaps

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import literal

SERIES = 640


def clinical(generator):
    """As in PhysioNet: about 75 times and 435 observations, over 37 unequally busy channels."""
    times = np.sort(generator.uniform(0, 48, int(generator.gamma(11, 6.8)) + 2))
    seen = generator.random((37, len(times))) < np.geomspace(0.75, 0.007, 37)[:, None]
    return {f"{n:02}": (times[m], generator.normal(size=m.sum())) for n, m in enumerate(seen)}


def narrow(generator):
    return {"value": (generator.random(500), generator.normal(size=500))}


SHAPES = {"PhysioNet": (clinical, 48), "long, narrow": (narrow, 200)}


def jobs(loss, predict, weights, inputs):
    """A peer's training step and prediction, each on the next of `inputs`."""
    adam, turns = torch.optim.Adam(weights), itertools.cycle(inputs)

    def step():
        adam.zero_grad()
        loss(*next(turns)).backward()
        adam.step()

    return step, torch.no_grad()(lambda: predict(*next(turns)[:-1]))


def our_jobs(classifier, store):
    batches = endless_batches(store)
    return training_step(classifier, store), torch.no_grad()(
        lambda: classifier.model(next(batches))
    )


def gru_d(series, grid):
    from pypots.classification import GRUD
    from pypots.classification.grud.data import DatasetForGRUD

    logging.disable(logging.WARNING)
    classifier, store = prepared(series, model={"plugin": "gru_d", "grid": grid})
    data = {
        "X": with_gaps(next(Batch.split(store, SERIES)), grid).numpy(),
        "y": store.labels.numpy(),
    }
    peer = GRUD(grid, data["X"].shape[2], 2, 64, BATCH, device="cpu", verbose=False)
    loader = torch.utils.data.DataLoader(DatasetForGRUD(data), BATCH)
    inputs = [(peer._assemble_input_for_training(batch), None) for batch in loader]
    theirs = jobs(
        lambda x, _: peer.model(x, True)["loss"], peer.model, peer.model.parameters(), inputs
    )
    yield from zip(
        ["training step", "prediction"], our_jobs(classifier, store), theirs, strict=True
    )
    yield (
        "prediction from raw input",
        lambda: classifier.predict_proba(series),
        lambda: peer.predict(data),
    )


def ncde(series, grid):
    settings = {"model": {"plugin": "ncde", "grid": grid}}
    classifier, store = prepared(series, **settings)
    ours, few = classifier.model.transition, np.arange(BATCH * 4)
    gaps = with_gaps(next(Batch.split(store, SERIES)), grid)[few]
    coefficients = ReadmeCde.prepare(gaps, ours.usual_counts)
    peer = ReadmeCde(ours.start.in_features, ours.options, 2)
    inputs = list(zip(coefficients.split(BATCH), store.labels[few].split(BATCH), strict=True))
    theirs = jobs(lambda x, y: cross_entropy(peer(x), y), peer, peer.parameters(), inputs)
    yield from zip(
        ["training step", "prediction"], our_jobs(classifier, store), theirs, strict=True
    )

    def our_preparation():
        timeline = classifier.model.schedule(
            next(Batch.split(classifier.store(series.take(few)), 1))
        )
        return timeline.sampling, timeline.table(classifier.model.imputer.along)

    yield "preparation", our_preparation, lambda: ReadmeCde.prepare(gaps, ours.usual_counts)


def transcribed(name, series, grid):
    """The same weights, in `literal`'s dense arrays and torch's own GRU."""
    classifier, store = prepared(series, model={"plugin": name, "grid": grid})
    model, inputs = classifier.model, []
    gru = nn.GRU(model.imputer.size, model.transition.size, batch_first=True)
    for batch in Batch.split(store, BATCH):
        seen = Schedule(1000, True)(batch)
        inputs.append(
            (seen.time, seen.sampling.mean, seen.sampling.mask, batch.covariates, batch.labels)
        )

    def predict(t, x, m, covariates):
        references = torch.linspace(0, 1, grid).expand(len(t), -1)
        features = getattr(literal, name)(model.imputer, references, t, x, m)
        return model.discriminator(torch.cat([gru(features)[1][0], covariates], dim=1))

    def loss(t, x, m, covariates, labels):
        total = cross_entropy(predict(t, x, m, covariates), labels)
        if name == "ipn":  # reconstructed at as many times as ours is, and no more
            held_out, scored = m * (torch.rand_like(m) < 0.2), torch.randperm(t.shape[1])[:32]
            guess = literal.ipn(model.imputer, t[:, scored], t, x, m - held_out, transients=False)
            total += ((guess - x[:, scored]).square() * held_out[:, scored]).mean()
        return total

    weights = [*model.imputer.parameters(), *gru.parameters(), *model.discriminator.parameters()]
    theirs = jobs(loss, predict, weights, inputs)
    yield from zip(
        ["training step", "prediction"], our_jobs(classifier, store), theirs, strict=True
    )


def peak_megabytes(job):
    """The most that torch's allocator holds during the job, beyond what it held before."""
    with torch.profiler.profile(profile_memory=True) as profiler:
        job()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return np.cumsum(changes).max() / 2**20


CONTESTS = {
    "gru_d": gru_d,
    "ncde": ncde,
    "mtan": lambda *data: transcribed("mtan", *data),
    "ipn": lambda *data: transcribed("ipn", *data),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(CONTESTS), choices=CONTESTS)
    models, generator = parser.parse_args().models, np.random.default_rng(0)
    print("| Model | Input | Job | Ours, ms | Peer, ms | Times faster | Peak MB, ours / peer |")
    for shape, (draw, grid) in SHAPES.items():
        channels = [draw(generator) for _ in range(SERIES)]
        series = SeriesSet.from_channels(channels, labels=np.arange(SERIES) % 2)
        for model in models:
            with runtime(resolve().settings, CPU), contextlib.redirect_stdout(sys.stderr):
                rows = [measure(*job) for job in CONTESTS[model](series, grid)]
            print(*(f"| `{model}` | {shape} | {row} |" for row in rows), sep="\n", flush=True)


def measure(job, *sides):
    ours, theirs = side_by_side(sides, rounds=5)
    weighed = job in ("training step", "prediction")
    memory = " / ".join(f"{peak_megabytes(side):.0f}" for side in sides if weighed)
    return f"{job} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} | {memory}"


if __name__ == "__main__":
    main()
