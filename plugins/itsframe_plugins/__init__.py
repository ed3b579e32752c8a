"""The built-in components. They register as any other package's do."""

from dataclasses import replace

from itsframe import Record, hookimpl
from itsframe_plugins import (
    datasets,
    discriminators,
    imputers,
    loggers,
    methods,
    models,
    policies,
    readers,
    receptors,
    transitions,
)


@hookimpl
def itsframe_records() -> list[Record]:
    trained = models, receptors, transitions, policies, discriminators, imputers
    return [
        *(_replayable(record) for kind in trained for record in kind.RECORDS),
        *(record for kind in (datasets, readers, loggers, methods) for record in kind.RECORDS),
    ]


def _replayable(record: Record) -> Record:
    """No built-in training step depends on a Python value that changes, or on the host's dice."""
    return replace(record, traits={*record.traits, "replayable"})
