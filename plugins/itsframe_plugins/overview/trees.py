from typing import final

import torch
from jaxtyping import Float, Int64
from torch import Tensor, nn

from itsframe_plugins.overview.stacking import Folds

DEPTH = 5
TRIED = 96  # random cuts for each tree
RATE = 0.08
PENALTY = 40.0
MOST_ROUNDS, PATIENCE = 600, 50
MOST_LEAF_NUMBERS = 2**22
SKETCH = 4  # random mixtures of the classes, on which the cuts are chosen


@final
class Trees(nn.Module):
    """Boosted trees that cut every node of a level alike. One member for each fold trains on the
    other folds, all as one batch."""

    feature: Tensor
    cut: Tensor
    leaves: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("feature", torch.empty(0, DEPTH, dtype=torch.int64))
        self.register_buffer("cut", torch.empty(0, DEPTH))
        self.register_buffer("leaves", torch.empty(0, 2**DEPTH, classes))

    def fit(
        self,
        features: Float[Tensor, "series features"],
        labels: Int64[Tensor, " series"],
        folds: Folds,
        odds: Float[Tensor, " features"],
    ) -> Float[Tensor, "series classes"]:
        """Return each series' scores from the member that never saw it. Features are tried in
        proportion to their `odds`."""
        device, classes, members = features.device, self.leaves.shape[2], folds.left_out.shape[1]
        columns, rows = features.T.contiguous(), torch.arange(len(labels), device=device)
        trains = ~folds.left_out.T[:, None]
        targets = nn.functional.one_hot(labels, classes).T.float()
        prior = targets.mean(1, keepdim=True).clamp(min=1e-6).log()
        scores = prior.expand(members, classes, len(labels)).clone()
        best, best_round, grown = torch.inf, 0, []
        for done in range(
            min(MOST_ROUNDS, max((MOST_LEAF_NUMBERS >> DEPTH) // (members * classes), 1))
        ):
            feature = torch.multinomial(odds.cpu(), TRIED, replacement=True).to(device)
            cut = columns[feature, torch.randint(len(labels), (TRIED,)).to(device)] + 1e-3
            chance = scores.softmax(1)
            slope, curve = (targets - chance) * trains, chance * (1 - chance) * trains
            chosen, leaf = _grow((columns[feature] > cut[:, None]).float(), slope, curve)
            leaf = leaf[:, None].expand_as(slope)
            rise, stiffness = (
                slope.new_zeros(members, classes, 2**DEPTH).scatter_add_(2, leaf, part)
                for part in (slope, curve)
            )
            step = (
                rise / (stiffness + max(PENALTY * 4 / classes**2, 0.1)) * RATE * (1 - 1 / classes)
            )
            scores += step.gather(2, leaf)
            grown.append((feature[chosen], cut[chosen], step.mT / members))
            held_out = scores[folds.fold, :, rows]
            if (loss := float(nn.functional.cross_entropy(held_out, labels))) < best:
                best, best_round, best_scores = loss, done, held_out
            elif done > best_round + PATIENCE:
                break
        parts = zip(*grown[: best_round + 1], strict=True)
        self.feature, self.cut, self.leaves = map(torch.cat, parts)
        return best_scores - prior.T

    def forward(self, features: Float[Tensor, "batch features"]) -> Float[Tensor, "batch classes"]:
        bits = 2 ** torch.arange(DEPTH - 1, -1, -1, device=features.device)
        leaf = ((features[:, self.feature] > self.cut) * bits).sum(2)
        leaf += torch.arange(len(self.leaves), device=features.device) << DEPTH
        return nn.functional.embedding_bag(leaf, self.leaves.flatten(0, 1), mode="sum")


def _grow(above: Tensor, slope: Tensor, curve: Tensor) -> tuple[Tensor, Tensor]:
    """Which of the cuts each member takes at each level, and the leaf of each series."""
    members, classes, series = slope.shape
    if classes > SKETCH:
        slope = torch.randn(SKETCH, classes).to(slope.device) @ slope
    elif classes == 2:
        slope, curve = slope[:, :1], curve[:, :1]
    sums = torch.cat([slope, curve.sum(1, keepdim=True)], dim=1)[:, None]
    above = nn.functional.pad(above, (0, 0, 0, 1), value=1)  # a last cut that everything is above
    leaf, chosen = torch.zeros(members, series, dtype=torch.int64, device=slope.device), []
    totals = sums @ above.T
    for level in range(DEPTH):
        gain = _gain(totals) + _gain(totals[..., -1:] - totals)
        chosen.append(gain[:, :-1].argmax(1))
        side = above[chosen[-1]]
        if level < DEPTH - 1:  # one child's totals are summed, and the other's are what is left
            node = leaf[:, None, None].expand_as(sums)
            spread = sums.new_zeros(members, 2**level, *sums.shape[2:])
            upper = spread.scatter_(1, node, sums * side[:, None, None]) @ above.T
            totals = torch.stack([totals - upper, upper], dim=2).flatten(1, 2)
        leaf = 2 * leaf + side.long()
    return torch.stack(chosen, dim=1), leaf


def _gain(totals: Tensor) -> Tensor:
    return (totals[:, :, :-1].square().sum(2) / (totals[:, :, -1] + PENALTY)).sum(1)
