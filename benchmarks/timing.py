"""What the speed benchmarks share."""

import itertools
import statistics
import time

import torch

from itsframe.config import resolve
from itsframe.data.profile import Profile
from itsframe.harness.fitting import prepare
from itsframe.nn.batch import Batch
from itsframe.training.classifier import Classifier
from itsframe.training.loop import LossLog, Stepper

BATCH = 32
CPU = torch.device("cpu")


def prepared(series, device=CPU, **settings):
    """An untrained classifier, and its store of the series with the tables built."""
    classifier = Classifier.untrained(resolve(settings), Profile.fit(series), device)
    store = classifier.store(series)
    prepare(classifier, store, None)
    return classifier, store


def endless_batches(store, size=BATCH):
    return (batch for _ in itertools.count() for batch in Batch.split(store, size, shuffle=True))


def training_step(classifier, store):
    """The trainer's own step, batch fetch included."""
    settings = classifier.config.settings
    stepper = Stepper(classifier.model, settings, len(store))
    batches, log = endless_batches(store, settings.batch_size), LossLog(1)
    classifier.model.train()

    def step():
        for terms in stepper(next(batches)):
            log.add(terms)

    return step


def side_by_side(jobs, device=CPU, rounds=9, seconds=0.4):
    """Each job's median milliseconds. The jobs take turns, so a busy spell slows them all alike."""

    def milliseconds(job):
        started, count = time.perf_counter(), 0
        while time.perf_counter() - started < seconds:
            job()
            count += 1
        torch.zeros(1, device=device).item()  # waits for a GPU to finish
        return (time.perf_counter() - started) / count * 1000

    times = [[milliseconds(job) for job in jobs] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]
