"""A classifier as one safetensors file. Nothing is pickled, and plugins go by registered name."""

from dataclasses import replace
from pathlib import Path

import torch

from itsframe.config import PLUGIN, Config, resolve
from itsframe.data.profile import Profile
from itsframe.errors import UsageError
from itsframe.nn.component import load_state
from itsframe.reading.layout import Layout
from itsframe.records import SLOTS, Kind
from itsframe.registry import BUILT_IN, installed
from itsframe.training.classifier import Classifier
from itsframe.training.decision import Decision
from itsframe.training.sealed import seal, unseal

FORMAT_VERSION = 1
PARTS: tuple[Kind, ...] = ("model", *SLOTS)


def encode(classifier: Classifier) -> bytes:
    # A model must open where its data, its data set's plugin and its logger are not.
    parts = {kind: c for kind, c in classifier.config.choices.items() if kind in PARTS}
    contents = {
        "config": Config(classifier.config.settings, parts).to_dict(),
        "packages": {kind: choice.package for kind, choice in parts.items()},
        "profile": classifier.profile.model_dump(mode="json"),
        "decision": classifier.decision.model_dump(mode="json"),
        "layout": classifier.layout.model_dump(mode="json"),
        "labels": list(classifier.labels),
    }
    return seal(contents, classifier.model.state_dict(), FORMAT_VERSION)


def read(path: Path, device: torch.device) -> Classifier:
    contents, weights = unseal(path, "model", FORMAT_VERSION)
    # A file of this format need hold no more than the config and the profile.
    for kind in PARTS:
        if table := contents["config"].get(kind):
            package = contents.get("packages", {}).get(kind, BUILT_IN)
            table[PLUGIN] = installed().require(kind, table[PLUGIN], package, str(path))
    config = resolve(contents["config"], with_data=False)
    with torch.random.fork_rng([]):
        classifier = Classifier.untrained(config, Profile(**contents["profile"]), device)
    try:
        load_state(classifier.model, weights)
    except RuntimeError as error:
        raise UsageError(
            f"{path} does not fit the installed version of a plugin: {error}"
        ) from error
    return replace(
        classifier,
        decision=Decision(**contents.get("decision", {})),
        layout=Layout(**contents["layout"]) if "layout" in contents else classifier.layout,
        labels=tuple(contents.get("labels", classifier.labels)),
    )
