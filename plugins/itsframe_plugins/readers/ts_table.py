"""A `.ts` file as a long table."""

from typing import final

import numpy as np
import pyarrow as pa

from itsframe import File, Reader, Request, Sheet
from itsframe_plugins.readers.text import as_utf8
from itsframe_plugins.readers.ts import Case, read_ts


@final
class Ts(Reader):
    def read(self, file: File, request: Request) -> Sheet:
        return _long_table(file, read_ts(as_utf8(file).decode("utf-8-sig").splitlines(), file.name))


def _long_table(file: File, cases: list[Case]) -> Sheet:
    names = list(cases[0].channels)
    # An empty channel still takes a row, so that a series with no observations is not lost.
    pairs = [
        pair if len(pair[0]) else ([0.0], [np.nan])
        for case in cases
        for pair in case.channels.values()
    ]
    segment = np.arange(len(pairs), dtype=np.int32).repeat([len(time) for time, _ in pairs])
    case, channel = np.divmod(segment, len(names))
    ids = [f"{file.path.stem}-{number}" for number in range(len(cases))]
    value = np.concatenate([value for _, value in pairs])
    columns = {
        "id": pa.DictionaryArray.from_arrays(case, ids),
        "time": np.concatenate([time for time, _ in pairs]),
        # A gap has no channel, or it could be taken for an event with no value.
        "channel": pa.DictionaryArray.from_arrays(channel, names, mask=np.isnan(value)),
        "value": value,
    }
    if cases[0].label is not None:
        columns["label"] = pa.array([one.label for one in cases]).dictionary_encode().take(case)
    return Sheet(pa.table(columns))
