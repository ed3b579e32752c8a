import os
import shlex
import socket
from pathlib import Path

import jaxtyping
import pytest
import torch
from hypothesis import settings

from itsframe import hookimpl, registry
from itsframe.cli.app import main

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)

REAL_DATA = os.environ.get("ITSFRAME_DATA") and Path(os.environ["ITSFRAME_DATA"]).resolve()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """aeon takes a minute to compile. With its tests first, only one process has to."""
    items.sort(key=lambda item: "minirocket" not in item.name)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own cache, data and working folders, and can reach only this machine."""
    monkeypatch.setenv("ITSFRAME_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ITSFRAME_DATA", str(tmp_path / "data"))
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.setenv(name, "*")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("itsframe.data.sources.RETRIES", 0)
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **keywords):
        if host != "127.0.0.1":
            raise socket.gaierror(f"tests do not connect to {host}")
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    yield
    registry.installed.cache_clear()  # forgets whatever the test registered


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command, checks its exit status, and gives what it printed."""
    monkeypatch.setenv("COLUMNS", "200")

    def call(command, status=0):
        returned, printed = main(shlex.split(command.replace("\\", "/"))), capsys.readouterr()
        assert returned == status, printed.err + printed.out
        return printed

    return call


@pytest.fixture
def without_numpy(monkeypatch):
    """The loops over steps call torch, as they do on a GPU."""
    monkeypatch.setattr("itsframe_plugins.numpy_ops.suits_numpy", lambda tensor: False)


@pytest.fixture
def unchecked_shapes(monkeypatch):
    """Checking annotated shapes at every call takes about half of a long run's time."""
    monkeypatch.setattr(jaxtyping.config, "jaxtyping_disable", True)


@pytest.fixture
def real_data(monkeypatch, tmp_path_factory, unchecked_shapes):
    if not REAL_DATA:
        pytest.skip("ITSFRAME_DATA is not set")
    monkeypatch.setenv("ITSFRAME_DATA", str(REAL_DATA))
    # One cache for them all, so that each data set is parsed once.
    monkeypatch.setenv("ITSFRAME_CACHE", str(tmp_path_factory.getbasetemp() / "real_cache"))


@pytest.fixture
def register():
    """Adds records to the registry for one test."""

    def add(*records, package="itsframe"):
        class Plugin:
            @hookimpl
            def itsframe_records(self):
                return records

        registry.installed().add(Plugin(), package)

    return add
