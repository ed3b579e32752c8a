"""The files behind some paths. Archives are read in memory, so nothing is ever written."""

import gzip
import io
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Self

from itsframe.errors import UsageError
from itsframe.files import UNREADABLE

TARS = ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"
NOT_DATA = re.compile(r"(^|/)(\.[^./]|__macosx/|~\$|metadata/|(readme|licen[cs]e)[^/]*$)", re.I)
MOST_FILES = 1_000_000
MOST_EXPANSION, FREE_BYTES = 250, 2**28  # past `FREE_BYTES`, no real table packs tighter than this


@dataclass(frozen=True)
class File:
    """What a reader is given."""

    name: str
    """Its path, or its archive's path and then its own, for messages."""
    content: bytes
    spend: Callable[[int], None]
    """Call this with the size of whatever the content unpacks to, before unpacking it."""

    @property
    def path(self) -> PurePosixPath:
        return _unzipped(self.name)


class Allowance:
    """Counts the unpacked bytes of all the input against the limit."""

    def __init__(self, gigabytes: float) -> None:
        self._gigabytes, self._spent = gigabytes, 0

    def spend(self, name: str, size: int, packed: int | None = None) -> None:
        self._spent += size
        if self._spent > self._gigabytes * 1e9:
            raise UsageError(
                f"With {name}, the input unpacks to more than the limit of {self._gigabytes:g} GB. "
                "If this machine has the memory, raise --data.gigabytes."
            )
        if packed is not None:
            check_expansion(name, size, packed)


def check_expansion(name: str, size: int, packed: int) -> None:
    if size > max(FREE_BYTES, MOST_EXPANSION * packed):
        raise UsageError(
            f"{name} unpacks to over {MOST_EXPANSION} times its size, which is past the limit. If "
            "it really is data, unpack it first."
        )


class Walk:
    """Goes through paths. What it finds in a folder or an archive must be `wanted`."""

    def __init__(self, allowance: Allowance, wanted: Callable[[PurePosixPath], bool]) -> None:
        self._allowance, self._wanted, self._seen = allowance, wanted, set[Path]()
        self._count = 0
        self.skipped: list[str] = []

    def files(self, paths: Iterable[Path], without: Iterable[Path] = ()) -> Iterator[File]:
        others = {path.resolve() for path in without}
        for path in paths:
            with _reading(str(path)):
                if not path.is_dir():
                    yield from self._open(path)
                    continue
                for inner in self._within(path, {path.resolve()}):
                    elsewhere = others.intersection([inner.resolve(), *inner.resolve().parents])
                    if elsewhere - {path.resolve(), *path.resolve().parents}:
                        continue
                    if self._takes(str(inner), inner.relative_to(path).as_posix(), archives=True):
                        with _reading(str(inner)):
                            yield from self._open(inner)

    def _within(self, folder: Path, entered: set[Path]) -> Iterator[Path]:
        """Links are followed, but never into the same folder twice."""
        for path in sorted(folder.iterdir()):
            if path.is_file():
                yield path
            elif path.is_dir() and path.resolve() not in entered:
                entered.add(path.resolve())
                yield from self._within(path, entered)
            else:
                self.skipped.append(str(path))

    def _open(self, path: Path) -> Iterator[File]:
        if path.resolve() in self._seen:
            raise UsageError(f"{path} is given twice.")
        self._seen.add(path.resolve())
        size, name = path.stat().st_size, path.name.lower()
        if name.endswith(".zip"):
            with zipfile.ZipFile(path) as archive:
                members = [m for m in archive.infolist() if not m.is_dir()]
                members = [m for m in members if self._takes(f"{path}/{m.filename}", m.filename)]
                self._allowance.spend(str(path), sum(m.file_size for m in members), size)
                for member in members:
                    with archive.open(member) as content:  # never past the size that it declares
                        yield self._file(
                            f"{path}/{member.filename}", content.read(member.file_size)
                        )
        elif name.endswith(TARS):
            with tarfile.open(path, tarinfo=_SoundHeader) as tar:
                for entry in tar:
                    check_expansion(str(path), entry.offset_data + entry.size, size)
                    if entry.isdir() or not self._takes(f"{path}/{entry.name}", entry.name):
                        continue
                    self._allowance.spend(str(path), entry.size)
                    if entry.isfile() and (stream := tar.extractfile(entry)):
                        yield self._file(f"{path}/{entry.name}", stream.read())
                    else:
                        self.skipped.append(f"{path}/{entry.name}")
                while tar.fileobj and tar.fileobj.read(2**24):  # its checksum is at the very end
                    check_expansion(str(path), tar.fileobj.tell(), size)
        else:
            self._allowance.spend(str(path), size)
            yield self._file(str(path), path.read_bytes())

    def _takes(self, name: str, inner: str, *, archives: bool = False) -> bool:
        self._count += 1
        if self._count > MOST_FILES:
            raise UsageError(f"There are more files than the limit of {MOST_FILES:,}.")
        is_archive = archives and inner.lower().endswith((".zip", *TARS))
        taken = not NOT_DATA.search(inner) and (is_archive or self._wanted(_unzipped(inner)))
        if not taken:
            self.skipped.append(name)
        return taken

    def _file(self, name: str, content: bytes) -> File:
        if name.lower().endswith(".gz"):
            with _reading(name):
                self._measure(name, io.BytesIO(content))
                content = gzip.decompress(content)
        return File(name, content, partial(self._allowance.spend, name, packed=len(content)))

    def _measure(self, name: str, packed: IO[bytes]) -> None:
        """A gzip file does not say how large it is, so it is first unpacked to nowhere."""
        size = 0
        with gzip.open(packed) as stream:
            while piece := len(stream.read(2**24)):
                size += piece
                self._allowance.spend(name, piece)
                check_expansion(name, size, packed.tell())


class _SoundHeader(tarfile.TarInfo):
    """Left to itself, `tarfile` takes a damaged header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(f"it is damaged or cut short ({error})") from None


def _unzipped(name: str) -> PurePosixPath:
    return PurePosixPath(re.sub(r"\.gz$", "", name.replace("\\", "/"), flags=re.I))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (*UNREADABLE, RuntimeError) as error:  # a zip's password gives a RuntimeError
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot read {name}: {reason}.") from error
