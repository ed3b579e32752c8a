"""Which of two classes is the positive one."""

from collections.abc import Sequence

from itsframe.errors import UsageError, suggestion

AFFIRMATIVE = "1", "1.0", "true", "yes", "y", "positive"


def positive_class(classes: Sequence[str], named: str | None) -> str | None:
    """The one named. Else, of two: one such as `1` or `yes`, or the later in sorted order."""
    if named is not None and named not in classes:
        raise UsageError(f"--positive '{named}' is not a class. {suggestion(named, classes)}")
    if named is not None or len(classes) != 2:
        return named
    return max(classes, key=lambda name: (name.lower() in AFFIRMATIVE, name))
