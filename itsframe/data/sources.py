"""Finding a data set's raw files, and downloading those that are missing."""

import os
from dataclasses import dataclass
from pathlib import Path

import pooch

from itsframe.errors import UsageError
from itsframe.files import cache_folder

RETRIES = 2


@dataclass(frozen=True)
class Source:
    """A publisher's file, kept in the subfolder `folder` under the name that ends its address."""

    folder: str
    url: str
    sha256: str | None = None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def download_folder(self) -> Path:
        return cache_folder() / "downloads" / self.folder

    @property
    def home(self) -> Path:
        """Where a user puts this file. `ITSFRAME_DATA` is only ever read."""
        root = os.environ.get("ITSFRAME_DATA")
        return Path(root).expanduser() / self.folder if root else self.download_folder

    def find(self) -> Path | None:
        places = self.home / self.name, self.download_folder / self.name
        return next((path for path in places if path.is_file()), None)

    def fetch(self) -> Path:
        """The file on disk. Only a download is checked: a user's own copy may be repacked."""
        if found := self.find():
            return found
        try:
            registry, urls = {self.name: self.sha256}, {self.name: self.url}
            fetcher = pooch.Pooch(self.download_folder, "", registry, urls, retry_if_failed=RETRIES)
            return Path(fetcher.fetch(self.name, progressbar=True))
        except (OSError, ValueError) as error:
            raise UsageError(
                f"Could not download {self.url}\n"
                f"Get that file by other means and put it at {self.home / self.name}, or set "
                f"ITSFRAME_DATA to a folder that holds {self.folder}/{self.name}.\n"
                f"The cause: {error}"
            ) from error
