"""A run's result, for a terminal."""

from itsframe.cli.applying import print_table
from itsframe.config import Layer
from itsframe.errors import printable

MOST_CONFUSED = 10  # classes for which the confusion matrix is printed


def print_summary(result: Layer) -> None:
    scores = {split: values for split, values in result["metrics"].items() if values}
    scores["test, by length and span alone"] = result["trivial"]["length_and_span"]
    print_table(
        ["", *scores], ([m, *(_score(s[m]) for s in scores.values())] for m in scores["test"])
    )

    names, confusion = result["confusion"]["classes"], result["confusion"]["true_by_predicted"]
    shown = len(names) if len(names) <= MOST_CONFUSED else 0
    rows = (
        [name, _score(found["recall"]), f"{found['found']} of {found['count']}", *row[:shown]]
        for (name, found), row in zip(result["recall"].items(), confusion, strict=True)
        if found["count"]
    )
    print_table(["class", "recall", "", *(f"as {name}" for name in names[:shown])], rows)

    if interval := result["intervals"]["test"]["accuracy"]:
        print(f"95% interval of test accuracy: {interval[0]:.3f} to {interval[1]:.3f}.")
    if (decision := result["decision"])["threshold"] is not None:
        name = printable(decision["positive"])
        print(f"The label is '{name}' from a probability of {decision['threshold']:.3f}.")
    if result["epochs"]:
        print(f"Kept epoch {result['best_epoch']} of {result['epochs']}.", end=" ")
    if result["capped"]:
        print("It was capped before it converged: raise --converge-within.", end=" ")
    print(f"Took {result['seconds']['total']:.1f} s.")


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"
