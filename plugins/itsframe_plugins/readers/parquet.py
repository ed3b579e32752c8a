from typing import final

import pyarrow as pa
from pyarrow import parquet

from itsframe import File, Reader, Request, Sheet

CELL_BYTES = 8


@final
class Parquet(Reader):
    def read(self, file: File, request: Request) -> Sheet:
        source = pa.BufferReader(file.content)
        metadata = parquet.read_metadata(source)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        cells = metadata.num_rows * metadata.num_columns
        file.spend(max(cells * CELL_BYTES, sum(group.total_byte_size for group in groups)))
        # As dictionaries, ids and channel names take four bytes a row.
        texts = [c.path for c in metadata.schema if c.physical_type == "BYTE_ARRAY"]
        return Sheet(parquet.ParquetFile(source, metadata=metadata, read_dictionary=texts).read())
