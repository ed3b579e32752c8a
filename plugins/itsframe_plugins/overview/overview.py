from typing import NamedTuple, cast, final

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itsframe import Batch, Profile, Store
from itsframe_plugins.models import CatScanOptions
from itsframe_plugins.overview.ranks import Ranks
from itsframe_plugins.overview.rhythm import Rhythm
from itsframe_plugins.overview.ridge import Ridge
from itsframe_plugins.overview.shapes import Shapes, grid
from itsframe_plugins.overview.stacking import Folds, best_gains
from itsframe_plugins.overview.statistics import statistics
from itsframe_plugins.overview.trees import Trees

SAMPLE = 64
MOST_RIDGE_SERIES = 5000
MOST_TREE_CELLS, CELLS_OF_A_CLASS = 2**27, 48  # the second, in boosting, for each series
PERIODOGRAM_BINS = 2**29  # for all the series that a ridge takes
MOST_OUTLINE_POINTS, MOST_OUTLINE_FEATURES = 96, 4096
SHAPES_STRIDE = 3  # the trees see one shape in so many
COVARIATE_ODDS = 12.0  # a channel has dozens of features, and a covariate only one


class Views(NamedTuple):
    """What each learner reads, as (batch, features)."""

    trees: Tensor
    shapes: Tensor
    outline: Tensor


@final
class Overview(nn.Module):
    """Three learners, weighed by how they fare on series that they were not fitted to."""

    gains: Tensor
    prior: Tensor

    def __init__(self, options: CatScanOptions, profile: Profile) -> None:
        super().__init__()
        classes, self.options = len(profile.classes), options
        most = min(MOST_OUTLINE_FEATURES // len(profile.channels), MOST_OUTLINE_POINTS)
        self.outline_points = profile.resolution(1, 2, max(most, 2))
        self.rhythm, self.shapes = Rhythm(profile), Shapes(profile)
        self.summary_ranks, self.shape_ranks = Ranks(), Ranks()
        learners = {
            "trees": Trees(classes),
            "shapes": Ridge(classes, bend=1.0),
            "outline": Ridge(classes, bend=3.0),
        }
        self.learners = nn.ModuleDict({k: v for k, v in learners.items() if getattr(options, k)})
        self.register_buffer("gains", torch.empty(0))
        self.register_buffer("prior", torch.zeros(classes))

    @property
    def is_fitted(self) -> bool:
        return len(self.gains) > 0

    def fit(self, train: Store) -> None:
        """The ridges take the first of these batches, and the trees all that memory allows."""
        first, *others = Batch.split(train, MOST_RIDGE_SERIES, shuffle=True)
        sample = Batch(train, first.rows[:SAMPLE])
        if self.options.trees and self.options.rhythm:
            self.rhythm.fit(sample, PERIODOGRAM_BINS // len(first))
        if self.options.shapes:
            self.shapes.fit(sample)
        summary, shapes = self._summary(first), self._shapes(first)
        self.summary_ranks.fit(summary)
        self.shape_ranks.fit(shapes)
        views, folds = self._views(first, summary, shapes), Folds.of(train)
        ridges = {name: each for name, each in self.learners.items() if isinstance(each, Ridge)}
        scores = [self._fit_trees(views, [first, *others], folds)] if self.options.trees else []
        for name, ridge in ridges.items():
            scores.append(ridge.fit(getattr(views, name), first.labels, folds.take(first.rows)))
        self.prior = (torch.bincount(train.labels, minlength=len(self.prior)) / len(train)).log()
        self.gains = best_gains(torch.stack(scores, dim=2), self.prior, first.labels)

    def forward(self, batch: Batch) -> Float[Tensor, "batch classes"]:
        views = self._look(batch)
        scores = [learner(getattr(views, name)) for name, learner in self.learners.items()]
        return torch.stack(scores, dim=2) @ self.gains + self.prior

    def _fit_trees(self, views: Views, batches: list[Batch], folds: Folds) -> Tensor:
        """`views`, and the scores that it returns, are of the first batch."""
        store, (series, count) = batches[0].store, views.trees.shape
        cells = series * (count + CELLS_OF_A_CLASS * len(self.prior))
        batches = batches[: max(MOST_TREE_CELLS // cells, 1)]
        features = torch.cat([views.trees, *(self._look(batch).trees for batch in batches[1:])])
        rows = torch.cat([batch.rows for batch in batches])
        summaries = count - views.shapes[:, ::SHAPES_STRIDE].shape[1]
        odds = _odds(summaries, count, store.profile.covariates)
        trees = cast("Trees", self.learners["trees"])
        return trees.fit(features, store.labels[rows], folds.take(rows), odds)[:series]

    def _look(self, batch: Batch) -> Views:
        return self._views(batch, self._summary(batch), self._shapes(batch))

    def _shapes(self, batch: Batch) -> Tensor:
        return self.shapes(batch) if self.options.shapes else batch.span.new_empty(len(batch), 0)

    def _views(self, batch: Batch, summary: Tensor, shapes: Tensor) -> Views:
        shapes = self.shape_ranks(shapes) if self.options.shapes else shapes
        summary = self.summary_ranks(summary) if self.options.trees else summary
        trees = torch.cat([summary, shapes[:, ::SHAPES_STRIDE]], dim=1)
        outline = torch.cat([grid(batch, self.outline_points).flatten(1), batch.covariates], dim=1)
        return Views(trees, shapes, outline)

    def _summary(self, batch: Batch) -> Tensor:
        if not self.options.trees:  # only they read it
            return batch.span.new_empty(len(batch), 0)
        rhythm = [self.rhythm(batch)] if self.options.rhythm else []
        return torch.cat([batch.covariates, statistics(batch), *rhythm], dim=1)


def _odds(summaries: int, features: int, covariates: int) -> Float[Tensor, " features"]:
    """That the trees try each feature. The shapes together count half as much as the summary."""
    odds = torch.ones(features)
    odds[: covariates - 1] = COVARIATE_ODDS
    odds[summaries:] = odds[:summaries].sum() / 2 / max(features - summaries, 1)
    return odds
