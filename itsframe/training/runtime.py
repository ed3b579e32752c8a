"""The device, threads and random state that a run uses."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from itsframe.errors import UsageError
from itsframe.settings import Settings

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_IN_TRAINING, KEPT_AFTER, LARGEST_ON_HEAP = 2**28, 2**26, 2**25  # the last two are glibc's own


def choose_device(name: str) -> torch.device:
    # A GPU is counted even if its driver is too old for this torch.
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = {"cuda": gpus, "mps": torch.mps.is_available(), "cpu": 1}
    if name == "auto":
        return torch.device(next(kind for kind, count in present.items() if count))
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise UsageError(f"--device cannot be '{name}'. Choose from: auto, cpu, cuda, cuda:N, mps.")
    device = torch.device(name)
    if (device.index or 0) >= present[device.type]:
        raise UsageError(
            f"The device '{name}' is not available: torch {torch.__version__} finds "
            f"{present[device.type]:d} of that kind. Use --device auto, or cpu."
        )
    return device


def share_out(name: str, worker: int) -> torch.device:
    """Unless one GPU is named, workers take them in turn."""
    device = choose_device(name)
    if device.type != "cuda" or device.index is not None:
        return device
    return torch.device("cuda", worker % torch.cuda.device_count())


@contextmanager
def runtime(settings: Settings, device: torch.device) -> Iterator[None]:
    """Seed and tune torch for a run, then give the caller back its own threads and random state."""
    threads = torch.get_num_threads()
    gpus = range(torch.cuda.device_count()) if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"), torch.enable_grad():
        torch.manual_seed(settings.seed)
        torch.set_num_threads(settings.threads)
        # Weight decay drives unused weights towards denormals, on which a CPU crawls.
        torch.set_flush_denormal(True)
        _keep_freed_memory(KEPT_IN_TRAINING)
        try:
            yield
        finally:
            _keep_freed_memory(KEPT_AFTER)
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


def _keep_freed_memory(most_bytes: int) -> None:
    """glibc would hand a step's arrays back to the system, and fault them in again at the next."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, LARGEST_ON_HEAP)
        mallopt(M_TRIM_THRESHOLD, most_bytes)
