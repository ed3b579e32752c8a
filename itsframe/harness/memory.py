"""Estimates what training will take, so that a run that cannot fit is refused and not killed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from itsframe.architectures.sweep import Sweep
from itsframe.config import Config
from itsframe.data.profile import Profile
from itsframe.errors import UsageError
from itsframe.nn.batch import Batch
from itsframe.nn.model import build_model
from itsframe.nn.store import Store
from itsframe.training.classifier import Classifier

COPIES = 7  # of a weight: itself, its gradient, Adam's two, the average, the best, and one to swap
LARGE = 2**22
CONTROL_GROUP = Path("/sys/fs/cgroup/memory.max")


def available(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    process = psutil.Process()
    used, limits = process.memory_info(), [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):  # no such file, or no limit in it
        limits.append(int(CONTROL_GROUP.read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap - used.vms)
    return int(min(limits))


def check_weights(config: Config, profile: Profile, device: torch.device) -> None:
    """Before any is allocated."""
    size = 0
    # Not every plugin can be built without storage. `check_training` still counts its weights.
    with suppress(Exception), torch.random.fork_rng([]), _LargeWithoutStorage():
        size = sum(weight.nbytes for weight in build_model(config, profile).parameters())
    _check({"the weights": COPIES * size}, config, device)


def check_training(classifier: Classifier, training: Store, validation: Store | None) -> None:
    """From a pass over one series: what its tables take, and what its gradient needs kept."""
    model, kept = classifier.model.eval(), dict[int, int]()
    weights = {weight.untyped_storage().data_ptr(): weight.nbytes for weight in model.parameters()}

    def note(tensor: Tensor) -> Tensor:
        if (address := tensor.untyped_storage().data_ptr()) not in weights:
            kept[address] = tensor.nbytes
        return tensor.detach()  # an output that held its own graph would never be freed

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model(one := next(Batch.split(training.part(slice(1)), 1)))
        if isinstance(model, Sweep) and model.truncation:  # whose predictions keep nothing
            model.truncation.longest_pass(model.recurrence(one))
    tables = 0
    for store in filter(None, [training, validation]):
        room = store.free_table_bytes
        for size in training.row_bytes.values():
            room -= size * len(store) * (size * len(store) <= room)
        tables += store.free_table_bytes - room
    batch = min(classifier.config.settings.batch_size, len(training))
    needs = {
        "the weights": (COPIES - 1) * sum(weights.values()),
        "a batch": 2 * batch * sum(kept.values()),
        "tables": tables,
    }
    _check(needs, classifier.config, classifier.device)


@contextmanager
def explaining(config: Config) -> Iterator[None]:
    """For what the estimate missed."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        is_memory = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not is_memory and "allocate" not in str(error):
            raise
        raise UsageError(f"Training ran out of memory. {_advice(config)}") from error


class _LargeWithoutStorage(TorchFunctionMode):
    """Small tensors stay real, as some of torch's kernels for the meta device are slow to load."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        keywords = kwargs or {}
        if (
            func is torch.empty
            and (shape := func(*args, **keywords | {"device": "meta"})).numel() > LARGE
        ):
            return shape
        return func(*args, **keywords)


def _check(needs: dict[str, int], config: Config, device: torch.device) -> None:
    if (total := sum(needs.values())) > (free := available(device)):
        parts = ", ".join(f"{size / 1e9:.1f} for {what}" for what, size in needs.items())
        raise UsageError(
            f"Training would need about {total / 1e9:.1f} GB more ({parts}), but {free / 1e9:.1f} "
            f"GB is free. {_advice(config)}"
        )


def _advice(config: Config) -> str:
    settings = config.settings
    return (
        f"Lower --max-channels ({settings.max_channels}), --batch-size ({settings.batch_size}) or "
        f"--table-megabytes ({settings.table_megabytes}), or the sizes in the model's own options."
    )
