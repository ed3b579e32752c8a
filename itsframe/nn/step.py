"""What a transition is given at each step."""

from functools import cached_property

from jaxtyping import Bool, Float, Int64
from torch import Tensor

from itsframe.nn.batch import Batch


class Step:
    """Features of the stretch of `width` around `time`, and how each channel was sampled there.

    The sampling is worked out only for transitions that ask for it.
    """

    def __init__(
        self,
        batch: Batch,
        features: Float[Tensor, "batch features"],
        time: Float[Tensor, " batch"],
        width: float,
    ) -> None:
        self.batch, self.features, self.time, self.width = batch, features, time, width

    @cached_property
    def count(self) -> Int64[Tensor, "batch channels"]:
        return self.batch.count(self.time - self.width / 2, self.time + self.width / 2)

    @cached_property
    def mask(self) -> Bool[Tensor, "batch channels"]:
        return self.count > 0

    @cached_property
    def since(self) -> Float[Tensor, "batch channels"]:
        """Time since each channel was last seen, or since the start, in the fitted unit."""
        before, _ = self.batch.neighbours(self.time[:, None])
        return before.distance[..., 0] * self.batch.span[:, None]
