"""Any two built-ins either train together, or are refused before any data is read."""

from itertools import product

import numpy as np
import pytest
import torch

from helpers import quick, random_series, untrained
from itsframe import Batch, UsageError
from itsframe.config import resolve
from itsframe.registry import installed
from itsframe.training.loop import train

RECEPTORS, POLICIES, IMPUTERS, TRANSITIONS = (
    installed().names(kind) for kind in ("receptor", "policy", "imputer", "transition")
)
SERIES = random_series(8)
# These share the rest of their code with kalman, and are slow to fit.
PAIRED = [name for name in IMPUTERS if name not in ("clustered", "counts")]


def unchanged(**settings):
    """The weights that an epoch leaves as they were."""
    classifier, store = untrained(SERIES, epochs=1, weight_decay=0, **settings)
    weights = {k: v for k, v in classifier.model.named_parameters() if v.requires_grad}
    before = {name: weight.clone() for name, weight in weights.items()}
    train(classifier.model, store, None, classifier.config.settings, lambda record: None)
    assert np.isfinite(classifier.predict_proba(SERIES)).all()
    return {name for name, weight in weights.items() if torch.equal(weight, before[name])}


@pytest.mark.parametrize(("receptor", "policy"), list(product(RECEPTORS, POLICIES)))
def test_each_receptor_with_each_policy(receptor, policy):
    if receptor in ("pooled", "matched") and policy == "pathwise":
        with pytest.raises(UsageError, match=f"the receptor '{receptor}' lacks the trait 'smooth'"):
            resolve({"receptor": receptor, "policy": policy})
    else:
        # Noise has no motif to trust.
        assert unchanged(receptor=receptor, policy=policy) <= {"policy.trust"}


@pytest.mark.parametrize("model", ["gru_mean", "cat"])
@pytest.mark.parametrize(("imputer", "transition"), list(product(PAIRED, TRANSITIONS)))
def test_each_imputer_with_each_transition(model, imputer, transition):
    assert not unchanged(
        model=model, imputer={"plugin": imputer} | quick("imputer", imputer), transition=transition
    )


@pytest.mark.parametrize(("receptor", "imputer"), list(product(RECEPTORS, IMPUTERS)))
def test_pathwise_is_accepted_only_where_a_glimpse_has_a_gradient(receptor, imputer):
    settings = {"receptor": receptor, "policy": "pathwise"}
    settings["imputer"] = {"plugin": imputer} | quick("imputer", imputer)
    ignored = receptor in ("attention", "pooled", "matched") and imputer != "linear"
    stepwise = receptor in ("pooled", "matched") or (
        receptor in ("ode", "cde") and imputer in ("mean", "locf")
    )
    if ignored or stepwise:
        with pytest.raises(UsageError, match="no effect" if ignored else "'smooth'"):
            resolve(settings)
        return
    classifier, store = untrained(SERIES, **settings)
    moment = torch.full((8,), 0.503, requires_grad=True)
    classifier.model.receptor(next(Batch.split(store, 8)), moment).sum().backward()
    assert moment.grad.isfinite().all()
    assert moment.grad.abs().max() > 1e-3
