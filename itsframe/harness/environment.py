"""The software and hardware that a result came from."""

import os
import platform
from importlib.metadata import version
from typing import Any

import torch

from itsframe.config import Config
from itsframe.files import LIBRARIES


def versions(config: Config) -> dict[str, str]:
    found = {name: version(name) for name in LIBRARIES}
    found |= config.versions
    return {"python": platform.python_version()} | dict(sorted(found.items()))


def hardware(device: torch.device) -> dict[str, Any]:
    return {
        "device": str(device),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "system": platform.system(),
        "cpu": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
    }
