"""The receptors that read a window afresh at each glimpse, against plain transcriptions."""

import numpy as np
import pytest
import torch

from helpers import observed, random_series, untrained
from itsframe import Batch
from itsframe_plugins.receptors.cde import INTEGRAL_GAIN

MOMENTS = torch.tensor([0.0, 0.13, 0.5, 0.61, 0.94, 1.0])


def receptor_and_batch(name, **options):
    classifier, store = untrained(random_series(6), receptor={"plugin": name, **options})
    return classifier.model.receptor, next(Batch.split(store, 6))


def channels(batch, row):
    return [observed(batch, row, name) for name in batch.store.profile.channels]


def tensor(values):
    return torch.tensor(np.array(values), dtype=torch.float32)


def test_pooled():
    receptor, batch = receptor_and_batch("pooled", width=0.2, scales=2)
    found = receptor.look(batch, MOMENTS)
    for row, moment in enumerate(MOMENTS.tolist()):
        for half, (start, end) in enumerate([(-0.1, 0), (-0.3, 0), (0, 0.1), (0, 0.3)]):
            for channel, (t, x) in enumerate(channels(batch, row)):
                x = x[(t >= moment + start) & (t <= moment + end)]
                usual = max((end - start) * batch.store.profile.mean_counts[channel], 1)
                values = [x.mean(), x.min(), x.max(), x[0], x[-1]] if len(x) else [0] * 5
                wanted = tensor([np.log1p(len(x) / usual), *values])
                torch.testing.assert_close(found[row, half, channel], wanted)


def test_attention():
    receptor, batch = receptor_and_batch("attention", width=0.4, observations=40)
    found = receptor.look(batch, MOMENTS)
    for row, moment in enumerate(MOMENTS.tolist()):
        for channel, (t, x) in enumerate(channels(batch, row)):
            inside = abs(t - moment) <= 0.2
            places = tensor((t[inside] - moment) / 0.2)
            keys = torch.sin(places[:, None] * receptor.frequency + receptor.phase)
            wanted = tensor(x[inside]) @ (keys @ receptor.queries).softmax(dim=0)
            torch.testing.assert_close(found[row, channel, :-1], wanted, atol=1e-4, rtol=0)
            assert found[row, channel, -1].item() == pytest.approx(inside.sum() / 40)


def steps(batch, row, moment):
    """Five steps over a window of 0.5: each one's length, end values, counts and means."""
    ends = np.clip(moment + np.linspace(-0.25, 0.25, 6), 0, 1)
    for number, end in enumerate(ends):
        start = ends[number - 1] if number else end - 1e-9
        series = channels(batch, row)
        seen = [x[(t > start) & (t <= end)] for t, x in series]
        yield (
            (end - start) * batch.span[row].item(),
            tensor([np.interp(end, t, x) if len(t) else 0 for t, x in series]),
            tensor([len(x) for x in seen]),
            tensor([x.mean() if len(x) else 0 for x in seen]),
        )


def test_ode():
    receptor, batch = receptor_and_batch("ode", width=0.5, steps=5, solver="euler")
    found = receptor(batch, MOMENTS)
    for row, moment in enumerate(MOMENTS.tolist()):
        state = torch.zeros(1, receptor.size)
        for length, values, counts, means in steps(batch, row, moment):
            state = state + length / 0.5 * receptor.field(state).tanh()
            if counts.any():
                state = receptor.gru(torch.cat([values, means, counts.sign()])[None], state)
        torch.testing.assert_close(found[row], state[0], atol=1e-4, rtol=0)


def test_cde():
    receptor, batch = receptor_and_batch("cde", width=0.5, steps=5, solver="euler")
    found, cde = receptor(batch, MOMENTS), receptor.cde
    for row, moment in enumerate(MOMENTS.tolist()):
        state, previous, span = None, 0, batch.span[row].item()
        for length, values, counts, _ in steps(batch, row, moment):
            changes = values - previous, INTEGRAL_GAIN * values * length / span / 0.5
            move = torch.cat([tensor([length]), counts / cde.usual_counts, *changes])
            if state is None:
                state = cde.start(move)
            else:
                state = state + move @ cde.field(state[None]).tanh().view(len(move), -1)
            previous = values
        torch.testing.assert_close(found[row], state, atol=1e-4, rtol=0)
