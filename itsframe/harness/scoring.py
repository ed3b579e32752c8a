"""The part of a result that says how good a classifier is."""

from functools import partial
from typing import Any

import numpy as np

from itsframe.data.columns import Floats
from itsframe.data.counting import contents
from itsframe.data.series import SeriesSet
from itsframe.training import metrics
from itsframe.training.classifier import Classifier

MOST_LEAVES, FEWEST_IN_LEAF = 32, 5


def scores(
    classifier: Classifier,
    train: SeriesSet,
    validated: metrics.Outcome | None,
    test: SeriesSet,
    probabilities: Floats,
) -> dict[str, Any]:
    profile, decision = classifier.profile, classifier.decision

    outcome = partial(outcome_of, classifier)
    tested = outcome(test, probabilities)
    trivial = outcome(test, _by_length_and_span(classifier, train, test))
    names = profile.classes_with(test)
    confusion = np.zeros((len(names), len(names)), int)
    np.add.at(confusion, (tested.labels, tested.guesses), 1)
    totals, right = confusion.sum(axis=1).tolist(), confusion.diagonal().tolist()
    return {
        "metrics": {
            "validation": validated and metrics.report(validated),
            "test": metrics.report(tested),
        },
        "intervals": {"test": {"accuracy": metrics.accuracy_interval(tested, test.groups)}},
        "trivial": {"length_and_span": metrics.report(trivial)},
        "recall": {
            name: {"recall": found / count if count else None, "found": found, "count": count}
            for name, found, count in zip(names, right, totals, strict=True)
        },
        "confusion": {"classes": names, "true_by_predicted": confusion.tolist()},
        "decision": decision.model_dump()
        | {"positive": profile.classes[decision.positive] if len(profile.classes) == 2 else None},
    }


def outcome_of(classifier: Classifier, series: SeriesSet, probabilities: Floats) -> metrics.Outcome:
    labels, decision = classifier.profile.encode(series), classifier.decision
    return metrics.Outcome(labels, probabilities, decision.choose(probabilities), decision.positive)


def _by_length_and_span(classifier: Classifier, train: SeriesSet, test: SeriesSet) -> Floats:
    """A small tree that sees no value. If it does well, where the records end gives labels away."""
    from sklearn.tree import DecisionTreeClassifier  # slow to import, so not before training

    known, unseen = (
        np.c_[contents(s).length, s.end - s.start].clip(max=1e38) for s in (train, test)
    )
    labels, classes = classifier.profile.encode(train), len(classifier.profile.classes)
    leaf = max(len(train) // MOST_LEAVES, FEWEST_IN_LEAF)
    tree = DecisionTreeClassifier(min_samples_leaf=leaf, random_state=0).fit(known, labels)
    counts = np.zeros((tree.tree_.node_count, classes)) + np.bincount(labels) / len(labels)
    np.add.at(counts, (tree.apply(known), labels), 1)
    return (counts / counts.sum(axis=1, keepdims=True))[tree.apply(unseen)]
