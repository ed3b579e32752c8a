"""Tensors and JSON in one safetensors file, with a format version and a checksum."""

import json
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from itsframe.errors import UsageError, check_format_version

METADATA_KEY = "itsframe"


def seal(contents: Mapping[str, Any], tensors: Mapping[str, Tensor], version: int) -> bytes:
    copies = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    header = {"format_version": version, "sha256": _checksum(contents, copies)}
    return safetensors.torch.save(copies, {METADATA_KEY: json.dumps({**header, **contents})})


def unseal(path: Path, what: str, version: int) -> tuple[dict[str, Any], dict[str, Tensor]]:
    try:
        with safe_open(path, "pt") as file:
            contents = dict(json.loads((file.metadata() or {})[METADATA_KEY]))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{path} is not a readable itsframe {what}: {error}") from error
    check_format_version(contents.pop("format_version", None), version, str(path))
    if contents.pop("sha256", None) != _checksum(contents, tensors):
        raise UsageError(f"{path} does not match its checksum: it was damaged or altered.")
    return contents, tensors


def _checksum(contents: object, tensors: Mapping[str, Tensor]) -> str:
    state = sha256(json.dumps(contents, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        state.update(name.encode())
        state.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return state.hexdigest()
