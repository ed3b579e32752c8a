"""The archives' formats, which have a whole series on each line, as long tables."""

import io
import re
from typing import final

import numpy as np
import pyarrow as pa

from itsframe import File, Reader, Request, Sheet
from itsframe_plugins.readers.text import as_utf8, lines
from itsframe_plugins.readers.ts import Case, plain_channel, read_ts

ARCHIVE_NAME = re.compile(r".*_(train|test)", re.IGNORECASE)
FEWEST_VALUES = 16  # in a line of a file that is not named as the archive's are


@final
class Ts(Reader):
    def read(self, file: File, request: Request) -> Sheet:
        return _long_table(file, read_ts(lines(file), file.name))


@final
class UcrTsv(Reader):
    def accepts(self, file: File, request: Request) -> bool:
        first = io.BytesIO(as_utf8(file)).readline(2**22).decode("utf-8-sig", "ignore")
        cells = first.rstrip().split("\t")
        if request.columns or request.unnamed or request.header([cells]).rows_above:
            return False
        return bool(ARCHIVE_NAME.fullmatch(file.path.stem)) or len(cells) > FEWEST_VALUES

    def read(self, file: File, request: Request) -> Sheet:
        cases = []
        for number, line in enumerate(lines(file), start=1):
            if line.strip():
                label, *cells = line.split("\t")
                try:
                    channel = plain_channel([cell.strip() or "?" for cell in cells])
                except ValueError as error:
                    raise ValueError(f"line {number}: {error}") from error
                cases.append(Case({"dim_0": channel}, label))
        return _long_table(file, cases)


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
