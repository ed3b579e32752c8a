"""All that training needs to go on from the end of an epoch, exactly as it would have."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from itsframe.errors import UsageError
from itsframe.files import write_atomically
from itsframe.nn.component import load_state
from itsframe.nn.model import Model
from itsframe.training.optimiser import Optimiser
from itsframe.training.sealed import seal, unseal

FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 3.0

EpochRecord = dict[str, float]


@dataclass
class History:
    epochs: list[EpochRecord] = field(default_factory=list)
    steps: int = 0
    best_epoch: int = 0
    best_error: float = math.inf
    best_state: dict[str, Tensor] = field(default_factory=dict)


class Checkpoint:
    def __init__(self, path: Path, fingerprints: Mapping[str, str], device: torch.device) -> None:
        self._path, self._fingerprints, self._device, self._due = path, fingerprints, device, 0.0

    def save(self, model: Model, optimiser: Optimiser, history: History) -> None:
        if time.monotonic() < self._due:
            return
        randomness = {"cpu": torch.get_rng_state()}
        if self._device.type != "cpu":
            randomness[self._device.type] = torch.get_device_module(self._device).get_rng_state(
                self._device
            )
        parts = {
            "model": model.state_dict(),
            "best": history.best_state,
            "optimiser": optimiser.tensors(),
            "random": randomness,
        }
        tensors = {
            f"{part}/{k}": tensor for part, named in parts.items() for k, tensor in named.items()
        }
        record = {name: value for name, value in vars(history).items() if name != "best_state"}
        contents = {"history": record, "fingerprints": dict(self._fingerprints)}
        write_atomically(self._path, seal(contents, tensors, FORMAT_VERSION))
        self._due = time.monotonic() + SECONDS_BETWEEN_SAVES

    def restore(self, model: Model, optimiser: Optimiser) -> History:
        if not self._path.exists():
            return History()
        try:
            contents, tensors = unseal(self._path, "checkpoint", FORMAT_VERSION)
        except UsageError as error:
            raise UsageError(f"{error}\nDelete it to train from the start.") from error
        stored, now = contents["fingerprints"], self._fingerprints
        if changed := [name for name in {**stored, **now} if stored.get(name) != now.get(name)]:
            raise UsageError(
                f"The {changed[0] if changed[0] in ('data', 'split') else f'plugin {changed[0]}'} "
                f"has changed since {self._path} was written, so training cannot go on from there. "
                "Restore it, or start again with another --out."
            )

        def part(name: str) -> dict[str, Tensor]:
            own = (key.partition("/") for key in tensors)
            return {key: tensors[f"{name}/{key}"] for owner, _, key in own if owner == name}

        try:
            load_state(model, part("model"))
        except RuntimeError as error:
            raise UsageError(f"{self._path} does not fit a plugin as it is now: {error}") from error
        for name, tensor in optimiser.tensors().items():
            tensor.copy_(tensors[f"optimiser/{name}"])
        torch.set_rng_state(tensors["random/cpu"])
        if (
            self._device.type != "cpu"
            and (state := part("random").get(self._device.type)) is not None
        ):
            torch.get_device_module(self._device).set_rng_state(state, self._device)
        history = History(**contents["history"], best_state=part("best"))
        optimiser.steps = history.steps
        return history
