"""Intervals and ranks."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import special

from itsframe.data.columns import Floats

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    mean: float
    margin: float | None
    """Half of Student's interval. One value has none."""

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        mean, count = fmean(values), len(values)
        if count < 2:
            return cls(mean, None)
        variance = sum((value - mean) ** 2 for value in values) / (count - 1)
        return cls(mean, _student(count - 1) * math.sqrt(variance / count))


class Ranks(NamedTuple):
    means: dict[str, float]
    """Best first."""
    tasks: int
    critical_difference: float
    """Nemenyi's."""
    p_value: float
    """Of Friedman's test that the models do not differ."""

    @classmethod
    def of(cls, names: Sequence[str], errors: Floats) -> "Ranks":
        """`errors` has a row for each task and a column for each model."""
        from scipy import stats  # slow to import

        ranks = stats.rankdata(errors.round(12), axis=1)
        (tasks, models), means = ranks.shape, ranks.mean(axis=0)
        middle = (models + 1) / 2
        spread = np.square(ranks - middle).sum()  # smaller where there are ties
        statistic = (
            (models - 1) * tasks**2 * np.square(means - middle).sum() / spread if spread else 0
        )
        quantile = stats.studentized_range.ppf(CONFIDENCE, models, np.inf) / math.sqrt(2)
        difference = quantile * math.sqrt(models * (models + 1) / (6 * tasks))
        ordered = {names[n]: float(means[n]) for n in means.argsort(kind="stable")}
        return cls(ordered, tasks, float(difference), float(special.chdtrc(models - 1, statistic)))

    def cliques(self) -> list[tuple[float, float]]:
        """The longest stretches of mean rank within which no two models differ."""
        means = list(self.means.values())
        reach = math.inf if self.p_value > 1 - CONFIDENCE else self.critical_difference
        ends = {max(m for m in means if m - start <= reach): start for start in reversed(means)}
        return sorted((start, end) for end, start in ends.items() if end > start)


@cache
def _student(freedom: int) -> float:
    return float(special.stdtrit(freedom, (1 + CONFIDENCE) / 2))
