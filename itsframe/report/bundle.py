"""Many results in one small file, to publish or to keep under version control."""

import gzip
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from itsframe.bench.ledger import Entry
from itsframe.errors import UsageError, check_format_version

FORMAT_VERSION = 1
MOST_BYTES = 2**30  # unpacked: a few hundred thousand results


class Packed(BaseModel):
    entry: Entry
    result: dict[str, Any] | None
    failure: str | None


def pack(runs: Iterable[Packed]) -> bytes:
    contents = {"format_version": FORMAT_VERSION, "runs": [run.model_dump() for run in runs]}
    return gzip.compress(json.dumps(contents).encode(), mtime=0)


def unpack(path: Path) -> list[Packed]:
    try:
        with gzip.open(path) as file:
            if len(text := file.read(MOST_BYTES + 1)) > MOST_BYTES:
                raise UsageError(f"{path} unpacks to more than {MOST_BYTES // 2**30} GB.")
        contents = json.loads(text)
        check_format_version(contents["format_version"], FORMAT_VERSION, str(path))
        return [Packed(**run) for run in contents["runs"]]
    except UsageError:
        raise
    except (OSError, EOFError, zlib.error, KeyError, TypeError, ValueError) as error:
        raise UsageError(
            f"{path} is neither a folder of results nor a sound bundle of them, as written by "
            "itsframe report --out NAME.json.gz."
        ) from error
