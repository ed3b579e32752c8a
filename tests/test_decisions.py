import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as reference

import itsframe
from itsframe.settings import Settings
from itsframe.training import metrics
from itsframe.training.decision import Decision
from tables import train, ward


def draw(count, classes, shift=0.0):
    """Logits, and labels that follow them exactly."""
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 1.5, (count, classes)) + shift * np.eye(classes)[0]
    return (softmax(logits, axis=1).cumsum(axis=1) < generator.random((count, 1))).sum(
        axis=1
    ), logits


@pytest.mark.parametrize("factor", [0.1, 1, 5])
def test_calibration_undoes_a_wrong_scale(factor):
    labels, logits = draw(5000, 3)
    decision = Decision().fitted(Settings(), labels, labels, factor * logits)
    assert decision.temperature == pytest.approx(factor, rel=0.06)
    assert decision.threshold is None


def test_a_few_right_answers_do_not_make_a_model_certain():
    labels, logits = np.array([0, 1] * 3), np.array([[1.0, 0], [0, 1]] * 3)
    assert Decision().fitted(Settings(), labels, labels, logits).probabilities(logits).max() < 0.9


@pytest.mark.parametrize("goal", ["auto", "accuracy", "f1"])
def test_the_fitted_threshold_is_the_one_that_theory_gives(goal):
    labels, logits = draw(40_000, 2, shift=2)
    decision = Decision().fitted(Settings(threshold=goal), labels, labels, logits)
    f1 = reference.f1_score(labels, decision.choose(decision.probabilities(logits)))
    best = {"auto": labels.mean(), "accuracy": 0.5, "f1": f1 / 2}
    assert decision.threshold == pytest.approx(best[goal], abs=0.03)


def test_balanced_classes_need_no_threshold():
    labels, logits = draw(200, 2)
    assert Decision().fitted(Settings(), labels, labels, logits).threshold is None


def test_the_calibration_error_of_a_known_case():
    probabilities = np.array([[0.95, 0.05]] * 4 + [[0.35, 0.65]] * 2)
    outcome = metrics.Outcome(np.array([0, 0, 0, 1, 1, 1]), probabilities, probabilities.argmax(1))
    assert metrics.score("calibration_error", outcome) == pytest.approx((4 * 0.2 + 2 * 0.35) / 6)


def test_the_decision_is_saved_and_reported():
    rows = [row for row in ward(200) if row["label"] == "well" or int(row["id"]) % 8 == 1]
    run = train(rows, positive="ill", out="run")
    loaded, result, truth = itsframe.load("run"), run.result, run.test.labels
    guesses, scores = loaded.predict(run.test), loaded.predict_proba(run.test)[:, 0]
    assert loaded.decision == run.classifier.decision
    assert result["decision"]["positive"] == "ill"
    assert ((guesses == "ill") == (scores >= result["decision"]["threshold"])).all()
    assert result["metrics"]["test"]["auprc"] == reference.average_precision_score(
        truth == "ill", scores
    )
    assert (
        result["confusion"]["true_by_predicted"]
        == reference.confusion_matrix(truth, guesses).tolist()
    )
    found = int(((truth == "ill") & (guesses == "ill")).sum())
    assert result["recall"]["ill"] == {"recall": found / 5, "found": found, "count": 5}
    assert train(rows, threshold=0.25).classifier.decision.threshold == 0.25
