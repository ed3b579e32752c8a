"""What every component must do. Each function's docstring says how to mend a failure."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from itsframe.architectures.sweep import Sweep
from itsframe.authoring.rig import (
    CLASSES,
    CPU,
    MOMENTS,
    TRAINING_SERIES,
    Channels,
    Rig,
    batch_of,
    generate,
    labelled,
    moments_of,
)
from itsframe.authoring.strays import Strays
from itsframe.harness.fitting import fit
from itsframe.nn.batch import Batch
from itsframe.nn.component import components
from itsframe.nn.interfaces import Transition
from itsframe.training import model_file
from itsframe.training.classifier import Classifier
from itsframe.training.runtime import choose_device

TOLERANCE = 1e-4
SHORT_FIT = {
    "epochs": 20,
    "batch_size": 12,
    "learning_rate": 0.01,
    "averaging": 0,
    "tolerance": 0.1,
}
LEAST_ACCURACY = 0.6  # chance is a third


class Breach(Exception):  # noqa: N818
    """What a check saw."""


def shapes(rig: Rig) -> None:
    """Set `size` in __init__, and return float32 of the shape in the interface's signature.
    Give `squeeze` a dimension, or it also drops a batch of one."""
    classifier = rig.build()
    component = rig.component(classifier)

    def inspect(module: object, inputs: tuple[Any, ...], output: Tensor) -> None:
        given = inputs[0]
        if rig.kind == "transition":
            given, output = inputs[1].features, component.read(output)
        wanted = {"policy": (), "discriminator": (CLASSES,), "model": (CLASSES,)}.get(rig.kind)
        _expect(output, (len(given), *((component.size,) if wanted is None else wanted)))

    if rig.kind != "imputer":
        component.register_forward_hook(inspect)
    for count in 5, 1:
        batch = batch_of(classifier, generate(count))
        if rig.kind == "imputer":
            _expect(component(batch, moments_of(batch)), (count, len(MOMENTS), component.size))
        classifier.model.eval()(batch)
        _total_loss(classifier, batch)


def gradients(rig: Rig) -> None:
    """Let every parameter reach the loss, with no `detach` or NumPy on the way. Keep `sqrt`, `log`
    and division away from 0 with `clamp`: `where` does not stop a NaN gradient."""
    classifier = rig.build()
    _backward(classifier, generate(12))
    for name, weight in rig.component(classifier).named_parameters():
        # A receptor need not ask the imputer that it holds.
        if weight.requires_grad and weight.grad is None and not name.startswith("imputer."):
            raise Breach(f"the parameter '{name}' got no gradient")


def determinism(rig: Rig) -> None:
    """Draw random numbers, and change any state, only while `self.training`."""
    classifier, series = rig.build(), generate(4)
    _compare(rig.outputs(classifier, series), rig.outputs(classifier, series), "on a second call")


def batch_mates(rig: Rig) -> None:
    """Never reduce over the batch's dimension. Take statistics in `fit`, into buffers."""
    classifier, series = rig.build(), generate(3, length=12)
    alone = torch.cat([rig.outputs(classifier, [one]) for one in series])
    _compare(alone, rig.outputs(classifier, series), "beside other series of its length")


def padding(rig: Rig) -> None:
    """Leave out padding by the observations' `mask`, or the timeline's `active`. Divide by their
    sum, and not by the length of a padded array."""
    classifier, series = rig.build(), generate(2, length=6)
    padded = rig.outputs(classifier, [*series, *generate(1, length=60)])[:-1]
    _compare(rig.outputs(classifier, series), padded, "beside a longer series")


def scan(rig: Rig) -> None:
    """An overridden `scan` must give what `forward` gives, a step at a time."""
    classifier = rig.build()
    model, batch = classifier.model.eval(), batch_of(classifier, generate(3))
    assert isinstance(model, Sweep)
    transition, timeline = model.transition, model.schedule(batch)
    inputs = transition.initial(batch), model.imputer.along(timeline), timeline
    stepped, scanned = Transition.scan(transition, *inputs), transition.scan(*inputs)
    _compare(transition.read(stepped), transition.read(scanned), "between `forward` and `scan`")


def time_shift(rig: Rig) -> None:
    """Use the batch's own times, which are fractions of each span, and never raw timestamps."""
    classifier, series = rig.build(), generate(3)
    later = [{name: (t + 1.7e9, v) for name, (t, v) in one.items()} for one in series]
    _compare(rig.outputs(classifier, series), rig.outputs(classifier, later), "with later times")


def empty_channel(rig: Rig) -> None:
    """A channel, or a whole series, may have no observations. Clamp counts to 1 before dividing,
    and mask with a finite number and not with infinity."""
    first, second = generate(2)
    _survives(rig, [{"a": first["a"]}, {"b": second["b"]}, {}])


def single_observation(rig: Rig) -> None:
    """A series may be one observation, with a span of 0. Clamp gaps, spans and spreads before
    dividing by them."""
    one = np.array([7.0]), np.array([1.0])
    _survives(rig, [{"a": one, "b": one}])


def device(rig: Rig) -> None:
    """Make each tensor with `device=batch.device`, and keep constants with `register_buffer`."""
    classifier, series = rig.build(table_megabytes=0), generate(3)
    batch = batch_of(classifier, series)
    _total_loss(classifier, Batch(batch.store, batch.rows))  # sizing up the tables uses the CPU
    with Strays(classifier.model):
        classifier.model.eval()(batch)
        _total_loss(classifier, batch)
    if (accelerator := choose_device("auto")) != CPU:
        moved = rig.build(accelerator)
        _backward(moved, series)
        on_cpu = _reloaded(moved)
        _compare(rig.outputs(moved, series), rig.outputs(on_cpu, series), f"on {accelerator}", 1e-2)


def save_and_load(rig: Rig) -> None:
    """Whatever is learned, fitted or drawn at random must be a parameter or a registered buffer."""
    classifier, series = _trained(rig, epochs=1), generate(3, seed=1)
    loaded = _reloaded(classifier)
    _compare(rig.outputs(classifier, series), rig.outputs(loaded, series), "once saved and loaded")


def short_fit(rig: Rig) -> None:
    """The classes here differ plainly in level and in density. See that the output depends on the
    series, that it is of the order of 1, and that each loss has the right sign."""
    unseen = labelled(generate(30, seed=1))
    accuracy = (_trained(rig).predict(unseen) == unseen.labels).mean()
    if accuracy < LEAST_ACCURACY:
        raise Breach(f"the accuracy on an easy task is {accuracy:.2f}, under {LEAST_ACCURACY}")


def applicable(rig: Rig) -> list[Callable[[Rig], None]]:
    model = rig.config().choices["model"].record
    scans = [scan] if rig.kind == "transition" and model.load() is Sweep else []
    invariances = determinism, batch_mates, padding, *scans, time_shift
    edges = empty_channel, single_observation
    return [shapes, gradients, *invariances, *edges, device, save_and_load, short_fit]


def _expect(output: object, shape: tuple[int, ...]) -> None:
    if not isinstance(output, Tensor):
        raise Breach(f"it gave a {type(output).__name__}, not a tensor")
    if (output.shape, output.dtype) != (shape, torch.float32):
        raise Breach(
            f"it gave {output.dtype} of shape {tuple(output.shape)}, not float32 of {shape}"
        )


def _compare(first: Tensor, second: Tensor, when: str, tolerance: float = TOLERANCE) -> None:
    if not torch.allclose(first, second, tolerance, tolerance):
        raise Breach(f"a series' output changed by {(first - second).abs().max():.2g} {when}")


def _total_loss(classifier: Classifier, batch: Batch) -> Tensor:
    model = classifier.model.train()
    terms = [next(iter(model.losses(batch))), *(c.extra_losses(batch) for c in components(model))]
    return torch.stack([term for named in terms for term in named.values()]).sum()


def _backward(classifier: Classifier, series: list[Channels]) -> None:
    if not (loss := _total_loss(classifier, batch_of(classifier, series))).isfinite():
        raise Breach(f"the loss is {loss}")
    if loss.requires_grad:
        loss.backward()
    # A fault spreads to all that comes before it, so the last to be reached is nearest its cause.
    for name, weight in reversed(list(classifier.model.named_parameters())):
        if weight.grad is not None and not weight.grad.isfinite().all():
            raise Breach(f"the gradient of '{name}' is not finite")


def _survives(rig: Rig, series: list[Channels]) -> None:
    classifier = rig.build()
    for some in series, series[-1:]:
        if not rig.outputs(classifier, some).isfinite().all():
            raise Breach("its output is not finite")
        _backward(classifier, some)


def _trained(rig: Rig, **settings: object) -> Classifier:
    config = rig.config(**SHORT_FIT | settings)
    # The best epoch is kept, as at this learning rate a sound component may later diverge.
    train, validation = labelled(generate(TRAINING_SERIES)), labelled(generate(12, seed=2))
    return fit(config, CPU, train, validation).classifier


def _reloaded(classifier: Classifier) -> Classifier:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(model_file.encode(classifier))
        return model_file.read(path, CPU)
