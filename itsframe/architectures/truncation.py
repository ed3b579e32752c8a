"""Backpropagation through a limited number of steps (Aicher, Foti and Fox 2019)."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, final

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from itsframe.nn.component import Losses
from itsframe.nn.timeline import Timeline
from itsframe.settings import Settings

FIRST_REACH, LEAST_REACH, MOST_REACH = 32, 2, 2048
PROBES, PIECES, MOST_TRIES = 4, 24, 3


class Recurrence(NamedTuple):
    """A sweep over one batch, as truncation drives it."""

    timeline: Timeline
    initial: Callable[[], Any]
    advance: Callable[[Any, int, int], Any]
    """From the state before one step to the state before a later one."""
    classify: Callable[[Any], Tensor]
    weights: list[nn.Parameter]
    """Those that each step uses."""


@final
class Truncation(nn.Module):
    """It classifies every `stride` steps. Each loss reaches at least `reach` steps back."""

    reach: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.stride, self.bias = settings.truncation_stride, settings.truncation_bias
        self.adaptive = settings.truncation == "adaptive"
        self.epoch_reach: int | None = None  # read once an epoch, as a GPU must wait for that
        fixed = settings.truncation if isinstance(settings.truncation, int) else FIRST_REACH
        self.register_buffer("reach", torch.tensor(fixed))

    @torch.no_grad()
    def forward(self, sweep: Recurrence) -> Float[Tensor, "batch classes"]:
        """The mean of the logits at all the points, as a short memory cannot hold a long series."""
        state, total, count = sweep.initial(), torch.zeros(()), torch.zeros(())
        for start, stop in self._stretches(sweep):
            state, live = sweep.advance(state, start, stop), sweep.timeline.active[:, start, None]
            total, count = total + sweep.classify(state) * live, count + live
        return total / count

    def losses(self, sweep: Recurrence) -> Iterator[Losses]:
        """One for each group of points, of which there are enough to span the reach."""
        if self.epoch_reach is None:
            # A reach that outgrows the probes was only extrapolated.
            for _ in range(MOST_TRIES * self.adaptive):
                before = int(self.reach)
                if self.reach.fill_(self._least_reach(sweep)) <= 1.5 * before:
                    break
            self.epoch_reach = int(self.reach)
        reach, stretches = self.epoch_reach, self._stretches(sweep)
        size, state, at = math.ceil(reach / self.stride), sweep.initial(), 0
        for first in range(0, len(stretches), size):
            group = stretches[first : first + size]
            begin = max(group[0][1] - reach, 0)
            state, at = self._skip(sweep, state, at, begin), begin
            live, place, terms = state, begin, []
            for start, stop in group:
                live, place = sweep.advance(live, place, stop), stop
                terms.append(_loss(sweep, live, start))
            yield {"classification": torch.stack(terms).mean()}

    def longest_pass(self, sweep: Recurrence) -> Any:
        """Through as many steps as one gradient spans at this reach, to measure what is kept."""
        reach = int(self.reach)
        steps = reach + (math.ceil(reach / self.stride) - 1) * self.stride
        return sweep.advance(sweep.initial(), 0, min(steps, sweep.timeline.time.shape[1]))

    def _stretches(self, sweep: Recurrence) -> list[tuple[int, int]]:
        steps = sweep.timeline.time.shape[1]
        return list(pairwise([*range(0, steps, self.stride), steps]))

    @torch.no_grad()
    def _skip(self, sweep: Recurrence, state: Any, start: int, stop: int) -> Any:
        for first, last in pairwise([*range(start, stop, MOST_REACH // 8), stop]):
            state = sweep.advance(state, first, last)
        return state

    def _least_reach(self, sweep: Recurrence) -> int:
        """The least that leaves out no more than `bias` of the gradient's norm.

        What each piece of the past adds is measured over three times the present reach. Beyond
        that, it is taken to go on falling geometrically.
        """
        if not sweep.weights:
            return LEAST_REACH
        piece = math.ceil(min(3 * int(self.reach), MOST_REACH) / PIECES)
        stretches = self._stretches(sweep)
        usual = math.ceil(int(sweep.timeline.active.sum(1).median()) / self.stride)
        picks = torch.randint(usual // 2, usual, (PROBES,)).tolist()
        added = torch.stack([self._probe(sweep, stretches[n], piece) for n in picks]).sum(0)
        norms = added.norm(dim=1)
        earlier, later = norms[PIECES // 2 :].view(2, -1).sum(1).tolist()
        decay = min((later / max(earlier, 1e-30)) ** (4 / PIECES), 0.999)
        beyond = float(norms[-3:].mean()) * decay / (1 - decay)
        allowed = self.bias * float(added.sum(0).norm())
        if beyond > allowed:
            more = math.log(max(allowed / beyond, 1e-30)) / math.log(decay)
            return min(math.ceil((PIECES + more) * piece), MOST_REACH)
        left_out = norms.flip(0).cumsum(0) + beyond
        return max(int((left_out > allowed).sum()) * piece, LEAST_REACH)

    def _probe(
        self, sweep: Recurrence, stretch: tuple[int, int], piece: int
    ) -> Float[Tensor, "pieces weights"]:
        """What each piece of the past adds to the gradient of a stretch's loss, latest first."""
        start, stop = stretch
        edges = sorted({max(stop - n * piece, 0) for n in range(PIECES + 1)})
        warm_up = max(edges[0] - PIECES * piece, 0)
        state, pieces = self._skip(sweep, sweep.initial(), warm_up, edges[0]), []
        for first, last in pairwise(edges):
            given = tree_map_only(Tensor, lambda part: part.detach().requires_grad_(), state)
            pieces.append((_tensors(given), _tensors(state := sweep.advance(given, first, last))))
        slopes, added = _slopes([_loss(sweep, state, start)], None, pieces[-1][1]), []
        for inputs, outputs in reversed(pieces):
            found = _slopes(outputs, slopes, [*inputs, *sweep.weights])
            slopes = found[: len(inputs)]
            added.append(torch.cat([part.flatten() for part in found[len(inputs) :]]))
        return nn.functional.pad(torch.stack(added), (0, 0, 0, PIECES - len(added)))


def _loss(sweep: Recurrence, state: Any, start: int) -> Tensor:
    """A series that ended before the stretch from `start` is not asked again."""
    timeline = sweep.timeline
    each = nn.functional.cross_entropy(
        sweep.classify(state), timeline.batch.labels, reduction="none"
    )
    return (each * timeline.active[:, start].float()).mean()


def _tensors(state: Any) -> list[Tensor]:
    return [part for part in tree_leaves(state) if isinstance(part, Tensor)]


def _slopes(outputs: list[Tensor], weights: list[Tensor] | None, inputs: list[Any]) -> list[Tensor]:
    live = [n for n, output in enumerate(outputs) if output.requires_grad]
    return list(
        torch.autograd.grad(
            [outputs[n] for n in live],
            [part if part.requires_grad else part.detach().requires_grad_() for part in inputs],
            weights and [weights[n] for n in live],
            retain_graph=True,
            materialize_grads=True,
        )
    )
