"""Finding, downloading and caching raw files."""

import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

import itsframe
from helpers import random_series
from itsframe import Source, UsageError, cached

CONTENT = b"the publisher's bytes"


@pytest.fixture
def source(tmp_path):
    (served := tmp_path / "served").mkdir()
    (served / "file.zip").write_bytes(CONTENT)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/file.zip"
        yield Source("toy", url, hashlib.sha256(CONTENT).hexdigest())
        server.shutdown()


def test_a_missing_file_is_downloaded_once_and_not_into_the_data_folder(source):
    path = source.fetch()
    Path("served/file.zip").unlink()
    assert source.fetch() == path
    assert path.read_bytes() == CONTENT
    assert not Path("data").exists()


def test_a_download_that_fails_its_checksum_is_not_kept(source):
    Path("served/file.zip").write_bytes(b"tampered")
    with pytest.raises(UsageError, match="SHA256"):
        source.fetch()
    assert source.find() is None


def test_a_users_own_copy_is_taken_as_it_is(source):
    Path("data/toy").mkdir(parents=True)
    Path("data/toy/file.zip").write_bytes(b"repacked")
    assert source.fetch().read_bytes() == b"repacked"


@pytest.mark.parametrize("has_data_folder", [True, False])
def test_a_failed_download_says_where_to_put_the_file(source, monkeypatch, has_data_folder):
    Path("served/file.zip").unlink()
    if not has_data_folder:
        monkeypatch.delenv("ITSFRAME_DATA")
    with pytest.raises(UsageError, match=source.url) as raised:
        source.fetch()
    place = Path(str(raised.value).partition("put it at ")[2].partition(", or set")[0])
    place.parent.mkdir(parents=True, exist_ok=True)
    place.write_bytes(b"by hand")
    assert source.fetch() == place


@pytest.fixture
def read():
    """Reads through the cache, and counts the parses in `read.parses`."""
    raw = Path("raw.txt")
    raw.write_text("5")

    def parse(files, note):
        read.parses += 1
        series = random_series(int(files[0].read_text()))
        return replace(series, groups=series.ids, notes={"note": np.array([note] * len(series))})

    def read(note="first"):
        return cached(parse, [raw], note)

    read.parses = 0
    return read


def test_a_file_is_parsed_once(read):
    parsed, again = read(), read()
    assert read.parses == 1
    assert again.fingerprint() == parsed.fingerprint()
    assert again.recordings.channels == parsed.recordings.channels
    assert (again.groups.tolist(), again.notes["note"][0]) == (parsed.ids.tolist(), "first")


def test_a_table_that_was_read_can_be_cached():
    Path("a.csv").write_text("id,time,x,label\nfirst,0,1,a\nfirst,1,2,a\n")

    def parse(files):
        return replace(itsframe.read(files), unit_seconds=1)

    parsed, again = (cached(parse, [Path("a.csv")]) for _ in range(2))
    assert (again.fingerprint(), again.ids.tolist()) == (parsed.fingerprint(), ["first"])
    assert again.unit_seconds == 1


def test_a_changed_file_or_argument_is_parsed_again(read):
    read()
    assert read("second").notes["note"][0] == "second"
    Path("raw.txt").write_text("12")
    assert len(read()) == 12


def test_a_damaged_cache_is_rebuilt(read):
    expected = read().fingerprint()
    next(Path("cache").rglob("3.npy")).write_bytes(b"")
    assert read().fingerprint() == read().fingerprint() == expected
    assert read.parses == 2


def test_a_cache_that_cannot_be_written_costs_only_time(read):
    Path("cache").write_text("a file where the folder should be")
    assert len(read()) == len(read()) == 5


def test_a_damaged_raw_file_is_named(read):
    Path("raw.txt").write_text("five")
    with pytest.raises(UsageError, match=r"Cannot read raw\.txt"):
        read()
