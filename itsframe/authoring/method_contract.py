"""What every method of `interactions` must do. Each docstring says how to mend a failure."""

import numpy as np

from itsframe.authoring.contract import Breach
from itsframe.authoring.rig import Channels, Rig
from itsframe.config import choose
from itsframe.data.columns import Floats
from itsframe.data.series import SeriesSet
from itsframe.interacting.interactions import score
from itsframe.interacting.options import InteractionOptions

STEPS = 150


def determinism(rig: Rig) -> None:
    """Draw random numbers from torch, which is seeded, and keep no state between calls."""
    if not np.array_equal(_scores(rig, _linked()), _scores(rig, _linked())):
        raise Breach("a second call gave other scores")


def awkward_channels(rig: Rig) -> None:
    """A channel may be constant, or observed once. Clamp counts and spreads before dividing."""
    first, second = _linked()
    extra = {"constant": (np.arange(9.0), np.ones(9)), "once": (np.zeros(1), np.ones(1))}
    if _scores(rig, [first | extra, second]).min() < 0:
        raise Breach("a score is negative")


def planted_link(rig: Rig) -> None:
    """Here b follows a, and c and d are noise. Give scores as (sources, targets)."""
    scores = _scores(rig, _linked())
    if scores[0, 1] < scores[1, 0] or scores[0, 1] <= max(scores[2:].max(), scores[:, 2:].max()):
        raise Breach(
            f"the link from a to b scored {scores[0, 1]:.2g}, and the best {scores.max():.2g}"
        )


CHECKS = determinism, awkward_channels, planted_link


def _linked() -> list[Channels]:
    """Two series, with a tenth of their values missing."""
    generator, time = np.random.default_rng(0), np.arange(float(STEPS))
    values = generator.normal(size=(2, 4, STEPS))
    for step in range(1, STEPS):
        values[:, 0, step] = 0.8 * values[:, 0, step - 1] + 0.6 * values[:, 0, step]
        values[:, 1, step] = values[:, 0, step - 1] + 0.3 * values[:, 1, step]
    values[generator.random(values.shape) < 0.1] = np.nan
    return [{name: (time, row) for name, row in zip("abcd", one, strict=True)} for one in values]


def _scores(rig: Rig, series: list[Channels]) -> Floats:
    method, options = choose("method", rig.layer["method"]), InteractionOptions(device="cpu")
    return score(SeriesSet.from_channels(series), method, options).scores
