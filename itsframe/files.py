"""Where itsframe keeps its own files, and how it writes any file."""

import os
import uuid
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("ITSFRAME_CACHE") or platformdirs.user_cache_path("itsframe"))


def write_atomically(path: Path, content: bytes) -> None:
    """Leave `path` either as it was or complete, whenever the process dies."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
