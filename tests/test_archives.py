"""Archives and folders that are damaged, linked or too large."""

import gzip
import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from itsframe import UsageError
from tables import LONG, SERIES, observations, read, write


def test_an_archive_writes_nothing_and_follows_no_link():
    write("time,x\n0,99\n", "secret.csv")
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        member, link = tarfile.TarInfo("../../escaped.csv"), tarfile.TarInfo("link.csv")
        member.size, link.type, link.linkname = len(LONG), tarfile.SYMTYPE, "secret.csv"
        archive.addfile(member, io.BytesIO(LONG.encode()))
        archive.addfile(link)
    series, told = read("a.tar.gz")
    assert observations(series) == SERIES
    assert "link.csv" in told
    assert not Path("../../escaped.csv").exists()
    assert {path.name for path in Path().iterdir()} == {"secret.csv", "a.tar.gz"}


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.tar.gz", "a.parquet", "a.xlsx", "a.csv"])
def test_a_damaged_file_is_named(name):
    with pytest.raises(UsageError, match=f"Cannot read {name}"):
        read(write(gzip.compress(LONG.encode() * 9)[:-20], name))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.tar.gz"])
def test_what_unpacks_too_far_is_refused(name, monkeypatch):
    content = (LONG + "7,0,hr,70,well\n" * 200_000).encode()
    if name == "a.csv.gz":
        write(gzip.compress(content), name)
    else:
        with (
            zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive,
            tarfile.open("a.tar.gz", "w:gz") as tar,
        ):
            archive.write(write(content))
            tar.add("data.csv")
    with pytest.raises(UsageError, match=r"limit of 0\.002 GB.*--data\.gigabytes"):
        read(name, gigabytes=0.002)
    monkeypatch.setattr("itsframe.reading.files.FREE_BYTES", 10**6)
    with pytest.raises(UsageError, match="over 250 times its size"):
        read(name)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"time": range(100_001), "channel": range(100_001), "value": range(100_001)}, "100,000"),
        (
            {"id": range(1001), "time": range(1001), "x": range(1001), "label": range(1001)},
            "1,000 classes",
        ),
        ({"time": [0]} | {f"x{n}": [0] for n in range(10_000)}, "10,001 columns"),
    ],
)
def test_the_limits_on_channels_and_classes(frame, message):
    with pytest.raises(UsageError, match=message):
        read(frame)


def tar_of_two():
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name in "a.csv", "b.csv":
            archive.add(write("time,x\n0,1.25\n", name))
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("a.tar", lambda content: content[:1200]),
        ("a.tar", lambda content: content.replace(b"b.csv", b"c.csv")),
        ("a.tar.gz", lambda content: gzip.compress(content, 0).replace(b"1.25", b"9.25")),
    ],
)
def test_a_tar_that_is_damaged_after_its_first_file_is_refused(name, damage):
    with pytest.raises(UsageError, match=f"Cannot read {name}"):
        read(write(damage(tar_of_two()), name))


def test_links_in_a_folder_are_followed_or_reported():
    write("time,x\n0,1\n", "elsewhere/a.csv")
    write("time,x\n0,1\n", "folder/b.csv")
    for name, target in {"more": "../elsewhere", "loop": ".", "lost.csv": "nowhere"}.items():
        Path("folder", name).symlink_to(target)
    series, told = read("folder")
    assert (series.ids.tolist(), "lost.csv" in told) == (["b", "a"], True)
