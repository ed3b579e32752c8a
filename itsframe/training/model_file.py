"""A classifier as one safetensors file. Nothing is pickled, and plugins go by registered name."""

import json
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from itsframe.config import PLUGIN, Config, resolve
from itsframe.data.profile import Profile
from itsframe.errors import UsageError, check_format_version
from itsframe.records import SLOTS, Kind
from itsframe.registry import BUILT_IN, installed
from itsframe.training.classifier import Classifier

FORMAT_VERSION = 1
METADATA_KEY = "itsframe"
PARTS: tuple[Kind, ...] = ("model", *SLOTS)


def encode(classifier: Classifier) -> bytes:
    weights = {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in classifier.model.state_dict().items()
    }
    # A model must open where its data set's plugin, or its logger, is not installed.
    parts = {kind: c for kind, c in classifier.config.choices.items() if kind in PARTS}
    contents = {
        "config": Config(classifier.config.settings, parts).to_dict(),
        "packages": {kind: choice.package for kind, choice in parts.items()},
        "profile": classifier.profile.model_dump(mode="json"),
    }
    header = {"format_version": FORMAT_VERSION, "sha256": _checksum(contents, weights)}
    return safetensors.torch.save(weights, {METADATA_KEY: json.dumps(header | contents)})


def read(path: Path, device: torch.device) -> Classifier:
    try:
        with safe_open(path, "pt") as file:
            contents = json.loads((file.metadata() or {})[METADATA_KEY])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise UsageError(f"{path} is not a readable itsframe model: {error}") from error
    check_format_version(contents.pop("format_version", None), FORMAT_VERSION, str(path))
    if contents.pop("sha256", None) != _checksum(contents, weights):
        raise UsageError(f"{path} does not match its checksum: it was damaged or altered.")
    for kind in PARTS:
        if table := contents["config"].get(kind):
            package = contents.get("packages", {}).get(kind, BUILT_IN)
            table[PLUGIN] = installed().require(kind, table[PLUGIN], package, str(path))
    config = resolve(contents["config"], with_dataset=False)
    with torch.random.fork_rng([]):
        classifier = Classifier.untrained(config, Profile(**contents["profile"]), device)
    for name, buffer in classifier.model.named_buffers():
        if name in weights:
            buffer.resize_(weights[name].shape)  # `fit` may have set its size
    try:
        classifier.model.load_state_dict(weights)
    except RuntimeError as error:
        raise UsageError(
            f"{path} does not fit the installed version of a plugin: {error}"
        ) from error
    return classifier


def _checksum(contents: object, weights: Mapping[str, torch.Tensor]) -> str:
    state = sha256(json.dumps(contents, sort_keys=True).encode())
    for name, tensor in sorted(weights.items()):
        state.update(name.encode())
        state.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return state.hexdigest()
