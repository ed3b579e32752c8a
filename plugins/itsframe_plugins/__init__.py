"""The built-in components. They register as any other package's do."""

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
    kinds = (
        models,
        receptors,
        transitions,
        policies,
        discriminators,
        imputers,
        datasets,
        readers,
        loggers,
        methods,
    )
    return [record for kind in kinds for record in kind.RECORDS]
