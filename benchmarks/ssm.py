"""Buffered subsequences against the whole sequence: the gradient's error, and the time to a fit."""

import time

import torch

import systems
from itsframe import Batch, SeriesSet
from itsframe_plugins.statespace.events import Events
from itsframe_plugins.statespace.families import Markov
from itsframe_plugins.statespace.langevin import buffered, sample
from timing import prepared

FAMILY, OBSERVATIONS = Markov(3, 1, memory=False), 10**6
WHOLE_STEPS = 40


def streams():
    """A million observations to fit, and a tenth as many to score."""
    both = [{"x": systems.regimes(seed, OBSERVATIONS // 10**seed)[:2]} for seed in range(2)]
    _, store = prepared(
        SeriesSet.from_channels(both, labels=[0, 1]), model={"plugin": "ssm", "steps": 1}
    )
    return [Events.of(Batch(store, torch.tensor([row]))) for row in range(2)]


def score(weights, events):
    one = events.at(torch.arange(len(events.time))[:, None, None])
    return float(FAMILY.log_likelihoods(FAMILY.factors(weights, one)).mean())


def progress(train, test, every, **shape):
    """The seconds spent, and the held-out log likelihood for each observation, as steps go by."""
    spent, started = 0, time.perf_counter()
    for step, weights in enumerate(sample(FAMILY, train, torch.tensor([len(train.time)]), **shape)):
        spent += time.perf_counter() - started
        if step % every == every - 1:
            yield spent, score(weights, test), weights
        started = time.perf_counter()


def gradient_errors(weights, events):
    def gradient(buffer):
        live = {name: weight.double().requires_grad_() for name, weight in weights.items()}
        rows = torch.arange(-buffer, 32 + buffer)[:, None, None] + 1000 * torch.arange(1, 65)
        exact = Events(*(p.double() if p.is_floating_point() else p for p in events.at(rows)))
        slopes = torch.autograd.grad(buffered(FAMILY, live, exact, buffer), list(live.values()))
        return torch.cat([part.flatten() for part in slopes])

    full = gradient(500)
    return {n: f"{(gradient(n) - full).norm() / full.norm():.1e}" for n in (0, 4, 8, 16, 32, 64)}


def main():
    torch.set_num_threads(1)
    train, test = streams()
    for seed in range(2):
        torch.manual_seed(seed)
        length = len(train.time)
        whole = list(
            progress(train, test, 1, steps=WHOLE_STEPS, subsequences=1, length=length, buffer=0)
        )
        torch.manual_seed(seed)
        ours = list(progress(train, test, 10, steps=300, subsequences=16, length=32, buffer=8))
        goal = whole[-1][1] - 0.002
        times = [
            next((s for s, found, _ in run if found >= goal), float("nan")) for run in (whole, ours)
        ]
        print(f"Log likelihood {whole[-1][1]:.4f} whole, {ours[-1][1]:.4f} buffered.", end=" ")
        print("Within 0.002 of the first after {:.1f} s and {:.1f} s".format(*times), flush=True)
    print("The gradient's relative error, by buffer:", gradient_errors(ours[-1][2], train))


if __name__ == "__main__":
    main()
