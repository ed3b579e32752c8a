from functools import cached_property
from typing import final

import lightgbm
import numpy as np
import torch
from torch import Tensor

from itsframe import Batch, Model, Parts, Profile, Store
from itsframe_plugins.models import BoostedOptions
from itsframe_plugins.models.arrays import can_validate, collect, draw_seed
from itsframe_plugins.pools import Pools

PATIENCE = 100
ROUNDS_WITHOUT_VALIDATION = 300
STRETCHES = (0.0, 1.0), (0.0, 0.5), (0.5, 1.0), (0.0, 0.25), (0.75, 1.0)
STATISTICS = "count", "mean", "spread", "least", "greatest", "first", "last", "slope"


@final
class Boosted(Model):
    options: BoostedOptions
    trees: Tensor

    def __init__(self, options: BoostedOptions, profile: Profile, parts: Parts) -> None:
        super().__init__(options, profile, parts)
        self.register_buffer("trees", torch.empty(0, dtype=torch.uint8))  # LightGBM's own text

    def fit(self, train: Store, validation: Store | None) -> None:
        classes = len(self.profile.classes)
        settings = {
            "objective": "binary" if classes == 2 else "multiclass",
            "num_class": 1 if classes == 2 else classes,
            "learning_rate": self.options.rate,
            "num_leaves": self.options.leaves,
            "min_data_in_leaf": min(max(len(train) // (10 * classes), 1), 20),
            "feature_fraction": 0.2,
            "extra_trees": True,
            "lambda_l2": 5.0,
            "max_bin": 63,
            "seed": draw_seed(),
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": torch.get_num_threads(),
            "verbosity": -1,
        }
        rounds, held_out = min(self.options.rounds, ROUNDS_WITHOUT_VALIDATION), []
        if can_validate(validation):
            settings["early_stopping_round"] = PATIENCE
            rounds = self.options.rounds
            held_out = [lightgbm.Dataset(*collect(validation, summarise))]
        booster = lightgbm.train(
            settings, lightgbm.Dataset(*collect(train, summarise)), rounds, held_out
        )
        text = bytearray(booster.model_to_string().encode())
        self.trees = torch.frombuffer(text, dtype=torch.uint8).to(train.device)

    @cached_property
    def booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.trees.cpu().numpy().tobytes().decode())

    def forward(self, batch: Batch) -> Tensor:
        features, threads = summarise(batch).cpu().numpy(), torch.get_num_threads()
        scores = np.asarray(self.booster.predict(features, raw_score=True, num_threads=threads))
        if scores.ndim == 1:
            scores = np.c_[np.zeros_like(scores), scores]
        return torch.tensor(scores, dtype=torch.float32, device=batch.device)


def summarise(batch: Batch) -> Tensor:
    pooled = [Pools(batch, *stretch).stack(*STATISTICS).flatten(1) for stretch in STRETCHES]
    return torch.cat([*pooled, batch.covariates], dim=1)
