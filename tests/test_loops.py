"""The sweeps that are differentiated by hand, against single steps under autograd."""

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

from helpers import assert_same_with_gradients, labelled, random_channels, untrained
from itsframe import Batch, Schedule, Transition
from itsframe_plugins.numpy_ops import NumpyOps, _blas, operations
from itsframe_plugins.transitions.solver import advance, pull_back

SOLVED = [
    {"plugin": plugin, "solver": solver, "substeps": substeps}
    for plugin in ("ode_gru", "cde")
    for solver, substeps in (("euler", 3), ("midpoint", 1), ("rk4", 2))
]
TRANSITIONS = ["gru", "gru_decay", *SOLVED]


def swept(transition):
    """The transition, and a function that reads what one of its scans makes of padded series."""
    classifier, store = untrained(
        labelled(random_channels(5, most=12)), model="gru_mean", transition=transition
    )
    part, batch = classifier.model.transition, Batch(store, torch.arange(5))
    timeline = Schedule(99, at_observations=True)(batch)
    assert not timeline.active.all()
    assert timeline.time.shape[1] % 5
    features = torch.randn(*timeline.time.shape, 3, requires_grad=True)

    def read(stepping=False):
        scan = Transition.scan if stepping else type(part).scan
        return part.read(scan(part, part.initial(batch), features, timeline))

    return read, [features, *part.parameters()]


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("transition", TRANSITIONS, ids=str)
def test_a_scan_equals_stepping(transition, library, request, monkeypatch):
    # Five steps a stretch, so that there are several, and the last is short.
    monkeypatch.setattr("itsframe_plugins.transitions.gru_sweep.STRETCH_CELLS", 5 * 5 * 64)
    if library == "torch":
        request.getfixturevalue("without_numpy")
    read, inputs = swept(transition)
    assert_same_with_gradients(read(), read(stepping=True), inputs)


@pytest.mark.parametrize("transition", TRANSITIONS, ids=str)
def test_a_scan_that_keeps_no_history_gives_the_same(transition, monkeypatch):
    monkeypatch.setattr("itsframe_plugins.transitions.gru_layer.ROWS_AT_ONCE", 1)
    read, _ = swept(transition)
    with torch.no_grad():
        found = read()
    torch.testing.assert_close(found, read())


@pytest.mark.parametrize("transition", ["gru_decay", "ode_gru", "cde"])
def test_a_kept_graph_gives_its_gradients_again(transition):
    read, inputs = swept(transition)
    total = read().sum()
    first = torch.autograd.grad(total, inputs, retain_graph=True)
    doubled = torch.autograd.grad(2 * total, inputs)
    torch.testing.assert_close([2 * each for each in first], list(doubled))


@pytest.mark.parametrize(("solver", "order"), [("euler", 1), ("midpoint", 2), ("rk4", 4)])
def test_on_a_linear_field_a_solver_and_its_gradient_are_the_exponentials_series(solver, order):
    rate, one = 0.7, np.ones(1)
    expected = sum([1, rate, rate**2 / 2, rate**3 / 6, rate**4 / 24][: order + 1]) ** 3
    assert advance(lambda point: rate * point, one, solver, 3) == pytest.approx(expected)
    assert pull_back(lambda slope: rate * slope, one, solver, 3) == pytest.approx(expected)


def test_a_gate_that_keeps_everything_leaves_the_state_exactly():
    start, end = torch.randn(2, 1000).numpy()
    keep = NumpyOps.sigmoid_(np.full(1000, np.inf, np.float32))
    assert np.array_equal(NumpyOps.lerp(start, end, keep, out=np.empty_like(end)), end)


@pytest.mark.filterwarnings("error")
def test_numpy_keeps_to_torchs_threads_and_overflows_in_silence():
    def threads():
        return {library["num_threads"] for library in _blas().info()}

    with _blas().limit(limits=2):
        before = threads()
        with operations(torch.ones(1)) as ops:
            assert np.isinf(ops.detach(torch.ones(1)) * 1e30 * 1e30)
            assert threads() <= {torch.get_num_threads()}
        assert threads() == before


@pytest.mark.parametrize("transition", ["gru_decay", "ode_gru", "cde"])
def test_autograd_sees_all_that_a_scan_keeps(transition):
    """The estimate of a batch's memory counts what it sees."""
    (read, _), seen = swept(transition), set()
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: seen.add(t.data_ptr()) or t, lambda t: t
    ):
        drift = read().grad_fn.drift
    kept = {part.data_ptr() for part in tree_leaves(vars(drift)) if torch.is_tensor(part)}
    assert len(kept) > 1
    assert kept <= seen


@pytest.mark.parametrize("transition", ["ode_gru", "cde"])
def test_a_field_that_changes_before_its_backward_pass_is_refused(transition):
    state = swept(transition)[0]()
    with torch.no_grad():
        state.grad_fn.drift.weights[0].mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        state.sum().backward()
