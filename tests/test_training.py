import csv
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import torch
from sklearn import metrics as reference

import itsframe
import toys
from helpers import TINY, labelled, random_channels, same_weights
from itsframe import SeriesSet, TrainingError
from itsframe.config import resolve
from itsframe.settings import Metric, Settings
from itsframe.training import metrics
from itsframe.training.decision import Decision
from itsframe.training.optimiser import Optimiser


def run(**settings):
    return itsframe.run(
        progress=False, **{"dataset": TINY, "epochs": 3, "device": "cpu"} | settings
    )


def outcome_of(labels, scores):
    return metrics.Outcome(labels, scores, scores.argmax(axis=1))


def test_the_same_seed_gives_the_same_result_and_another_does_not():
    first, again, other = run(seed=1), run(seed=1), run(seed=2)
    assert same_weights(first.classifier, again.classifier)
    assert first.history == again.history != other.history
    assert first.result["metrics"] == again.result["metrics"]
    prints = [each.result["fingerprints"] for each in (first, again, other)]
    assert prints[0] == prints[1]
    assert prints[0]["data"] == prints[2]["data"]
    assert prints[0]["split"] != prints[2]["split"]


def test_the_split_does_not_depend_on_the_model():
    assert run().result["fingerprints"] == run(model="cat_no_moment").result["fingerprints"]


def test_a_run_leaves_the_callers_torch_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    run(threads=threads + 1)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads
    assert torch.tensor(1e-40) * 1 != 0


def test_changing_test_data_changes_nothing_that_was_fitted(register, monkeypatch):
    register(toys.record("dataset", toys.Given))
    known, labels = random_channels(40), ["a", "b"] * 20
    wild = {"dense": ([0, 1e9], [1e6, -1e6]), "another": ([1], [1])}
    tests = [(random_channels(4, seed=1), "abab", 50), ([wild] * 7, "aabccc0", 1e6)]
    runs = []
    for channels, test_labels, age in tests:
        static = {"age": np.r_[np.arange(40), [age] * len(channels)]}
        series = SeriesSet.from_channels(
            known + channels, labels=[*labels, *test_labels], static=static
        )
        monkeypatch.setattr(toys.Given, "series", series)
        runs.append(run(dataset="toy"))
    first, second = runs
    assert first.classifier.profile == second.classifier.profile
    assert same_weights(first.classifier, second.classifier)
    assert first.history == second.history
    assert second.result["metrics"]["test"]["accuracy"] <= 3 / 7


@pytest.mark.parametrize(("monitor", "best"), [("brier", min), ("auroc", max)])
def test_training_stops_early_and_restores_the_best_epoch(register, monitor, best):
    register(toys.record("dataset", toys.Given))
    outcome = run(dataset="toy", epochs=200, patience=4, monitor=monitor, learning_rate=0.01)
    scores, result = [row[f"validation_{monitor}"] for row in outcome.history], outcome.result
    assert result["best_epoch"] == scores.index(best(scores)) + 1
    assert result["epochs"] == result["best_epoch"] + 4
    kept, last = outcome.history[result["best_epoch"] - 1], outcome.history[-1]
    validation, uncalibrated = (
        toys.Given.series[30:40],
        replace(outcome.classifier, decision=Decision()),
    )
    restored = reference.log_loss(validation.labels, uncalibrated.predict_proba(validation))
    assert restored == pytest.approx(kept["validation_log_loss"]) != last["validation_log_loss"]


def test_each_loss_term_is_logged():
    terms = {name for name in run().history[0] if name.startswith("loss_")}
    assert terms == {"loss_classification", "loss_policy", "loss_baseline"}


def test_a_strangers_components_need_no_branch_in_the_trainer(register):
    register(
        toys.record("policy", toys.TwoUpdates),
        toys.record("imputer", toys.LearnedImputer),
        toys.record("receptor", toys.WindowMean),
    )
    for receptor in "sqexp_interp", "toy":
        outcome = run(receptor=receptor, policy="toy", imputer="toy", out=receptor)
        imputer = outcome.classifier.model.receptor.imputer
        assert (imputer.steps, imputer.epochs) == (outcome.result["steps"], 3) == (3 * 2 * 2, 3)
        assert {"loss_first", "loss_replay", "loss_size"} < set(outcome.history[0])
        loaded = itsframe.load(receptor, "cpu")
        assert loaded.model.receptor.imputer.trained_on == 42
        assert same_weights(loaded, outcome.classifier)


def test_a_model_without_parameters_is_only_fitted(register):
    register(toys.record("model", toys.Prior))
    outcome = run(model="toy", out="prior")
    assert outcome.result["steps"] == 0
    np.testing.assert_allclose(itsframe.load("prior").predict_proba(outcome.test), 0.5)
    with Path("prior/history.csv").open() as lines:
        assert list(csv.reader(lines)) == [["epoch"]]


def test_a_non_finite_loss_stops_the_run_and_names_its_term(register):
    register(toys.record("imputer", toys.Poisoned))
    with pytest.raises(TrainingError, match="step 3 of epoch 1, the loss term 'poison' is nan"):
        run(imputer="toy", batch_size=4, out="poisoned")
    assert not Path("poisoned").exists()


def test_divergence_points_at_the_learning_rate():
    with pytest.raises(TrainingError, match="--learning-rate"):
        run(learning_rate=1e30)


def test_the_optimiser_equals_torchs_adam_and_averages_its_weights():
    ours, theirs, idle = (torch.linspace(-1, 1, 5).requires_grad_() for _ in range(3))
    optimiser = Optimiser([ours, idle], Settings(learning_rate=0.1, weight_decay=0.01), 1)
    adam, average = torch.optim.Adam([theirs], 0.1, weight_decay=0.01), theirs.detach().clone()
    for step in range(1, 30):
        optimiser.descend((ours - 0.3).pow(4).sum())
        optimiser.end_step()
        adam.zero_grad()
        (theirs - 0.3).pow(4).sum().backward()
        adam.step()
        average += (theirs.detach() - average) / min(1 + step / 4, 4)
    with optimiser.averaged():
        torch.testing.assert_close(ours, average)
    torch.testing.assert_close(ours, theirs)
    assert torch.equal(idle, torch.linspace(-1, 1, 5))


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_equal_scikit_learns(classes):
    generator = np.random.default_rng(0)
    labels, scores = generator.integers(classes, size=90), generator.dirichlet([1] * classes, 90)
    guesses, one_hot = scores.argmax(axis=1), np.eye(classes)[labels]
    ranked = (labels, scores[:, 1]) if classes == 2 else (one_hot, scores)
    assert {
        name: metrics.score(name, outcome_of(labels, scores)) for name in get_args(Metric)
    } == pytest.approx(
        {
            "accuracy": reference.accuracy_score(labels, guesses),
            "balanced_accuracy": reference.balanced_accuracy_score(labels, guesses),
            "f1_macro": reference.f1_score(labels, guesses, average="macro"),
            "auroc": reference.roc_auc_score(*ranked),
            "auprc": reference.average_precision_score(*ranked),
            "log_loss": reference.log_loss(labels, scores),
            "brier": np.square(scores - one_hot).sum(axis=1).mean(),
        }
    )


def test_ranking_metrics_are_absent_for_one_class():
    report = metrics.report(outcome_of(np.zeros(3, int), np.array([[0.9, 0.1]] * 3)))
    assert (report["accuracy"], report["auroc"], report["auprc"]) == (1, None, None)


def test_dependent_series_widen_the_interval():
    labels, scores = np.repeat([0, 0, 0, 1] * 2, 100), np.tile([0.9, 0.1], (800, 1))
    half = 1.96 * np.sqrt(0.75 * 0.25 / 800)
    alone = metrics.accuracy_interval(outcome_of(labels, scores), None)
    assert alone == pytest.approx([0.75 - half, 0.75 + half], abs=0.004)
    low, high = metrics.accuracy_interval(
        outcome_of(labels, scores), np.arange(8).repeat(100).astype(str)
    )
    assert low <= 0.5 < high == 1
    assert metrics.accuracy_interval(outcome_of(labels[:4], scores[:4]), None)[0] == pytest.approx(
        0.51, abs=0.01
    )


def test_cat_learns_to_find_a_short_signal(unchecked_shapes):
    data = {"signal_width": 0.06}
    cat = run(dataset=data, epochs=45, batch_size=96, learning_rate=3e-3)
    assert cat.result["metrics"]["test"]["accuracy"] > 0.9

    batch = itsframe.Batch(cat.classifier.store(cat.test), torch.arange(len(cat.test)))
    moments = cat.classifier.model.roll(batch).moments[1:].detach().numpy()
    centre = (cat.test.notes["signal_start"] + cat.test.notes["signal_end"]) / 2

    def nearest_miss(moments):
        return np.abs(moments - centre).min(axis=0).mean()

    assert nearest_miss(moments) < 0.8 * nearest_miss(np.roll(moments, 1, axis=1))


def test_a_split_without_validation_trains_every_epoch(register, monkeypatch):
    register(toys.record("dataset", toys.Given))
    rows = np.arange(20)
    monkeypatch.setattr(toys.Given, "series", labelled(random_channels(20)))
    monkeypatch.setattr(
        toys.Given, "split", lambda *_: itsframe.Split(rows[:16], rows[:0], rows[16:])
    )
    result = run(dataset="toy", epochs=5, patience=1).result
    assert (result["epochs"], result["best_epoch"], result["metrics"]["validation"]) == (5, 5, None)
    assert run(dataset="toy", epochs=2, converge_within=99).result["epochs"] == 2


def test_loss_terms_of_one_name_add_up(register, monkeypatch):
    register(toys.record("imputer", toys.LearnedImputer))
    monkeypatch.setattr(
        toys.LearnedImputer, "extra_losses", lambda *_: {"classification": torch.tensor(100.0)}
    )
    assert 100.3 < run(imputer="toy").history[0]["loss_classification"] < 102


def test_converging_counts_steps_and_marks_a_run_that_is_cut_short(register, monkeypatch):
    register(toys.record("dataset", toys.Given))
    monkeypatch.setattr("itsframe.training.stopping.CONVERGED_STEPS", 12)
    settings = {"dataset": "toy", "epochs": 1, "patience": 1, "batch_size": 10, "averaging": 0}
    whole = run(converge_within=3000, learning_rate=0.01, **settings).result
    assert (whole["epochs"] - whole["best_epoch"], whole["capped"]) == (12 // 3, False)
    short = run(converge_within=7, **settings).result
    assert (short["steps"], short["capped"]) == (9, True)
    assert not run(**settings).result["capped"]


def test_a_later_number_of_epochs_ends_converging():
    assert resolve({"converge_within": 99}, {"epochs": 2}).settings.converge_within is None
    assert resolve({"converge_within": 99, "epochs": 2}).settings.converge_within == 99


def test_a_weight_that_joins_late_takes_adams_first_step():
    early, late = torch.zeros(1, requires_grad=True), torch.zeros(1, requires_grad=True)
    optimiser = Optimiser([early, late], Settings(learning_rate=0.1), 1)
    for weight in [early] * 50 + [late]:
        optimiser.descend(weight.sum())
    assert late.item() == pytest.approx(-0.1)


@pytest.mark.parametrize(
    "parts", [(range(30), range(30, 40), range(29, 50)), ([True] * 50, [False] * 50, [False] * 50)]
)
def test_a_split_that_leaks_is_refused(register, monkeypatch, parts):
    register(toys.record("dataset", toys.Given))
    monkeypatch.setattr(toys.Given, "split", lambda *_: itsframe.Split(*map(np.array, parts)))
    with pytest.raises(itsframe.UsageError, match="no row in it twice"):
        run(dataset="toy")
