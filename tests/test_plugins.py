"""How plugins are made, found and loaded, and how they fail."""

import json
import subprocess
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

import faulty
import itsframe
import toys
from helpers import QUICK, TINY
from itsframe import Record, UsageError
from itsframe.authoring.scaffold import KINDS
from itsframe.config import resolve
from itsframe.registry import Registry, installed

pytestmark = pytest.mark.usefixtures("unchecked_shapes")

HOOK = "import itsframe\n@itsframe.hookimpl\ndef itsframe_records():\n    return [{}]\n"
RECORD = "itsframe.Record('policy', 'mine', 'Mine.', 'toys:TwoUpdates'{})"


def run(**settings):
    return itsframe.run(progress=False, **{"dataset": TINY, "epochs": 2} | settings)


@pytest.fixture
def install(monkeypatch):
    """Lays out a package as pip does."""

    def add(package, module):
        (metadata := Path("site", f"{package.replace('-', '_')}-1.0.dist-info")).mkdir(parents=True)
        (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[itsframe]\nplugin = {module}\n")
        monkeypatch.syspath_prepend(Path("site").resolve())
        installed.cache_clear()
        return metadata

    return add


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_package_works_as_it_stands(cli, install, monkeypatch, kind):
    name = f"my-{kind}"
    assert f"--{kind} {name}" in cli(f"new {kind} {name} --out there").out
    project = tomllib.loads(Path("there/pyproject.toml").read_text())["project"]
    monkeypatch.syspath_prepend(Path("there").resolve())
    install(project["name"], project["entry-points"]["itsframe"][name])
    assert "checks passed" in cli(f"check {name}").out
    small = "" if kind == "dataset" else "--dataset.series 60"
    result = json.loads(cli(f"run --{kind} {name} {small} --epochs 1 --json").out)
    assert result["versions"][project["name"]] == "1.0"


def test_a_new_packages_own_test_passes(cli):
    cli("new receptor mine")
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd="mine", capture_output=True)
    assert b"11 passed" in done.stdout
    assert len(Path("mine/itsframe_mine/receptor.py").read_text().splitlines()) <= 30


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("new receptr mine", "Did you mean 'receptor'"),
        ("new receptor ../mine", "cannot name a plugin"),
        ("new receptor ode", "is taken"),
        ("new receptor mine --out .", "is not empty"),
        ("new receptor mine --out notes.txt", "Cannot write"),
        ("run --plugin absent.py", "must be an existing .py file"),
        ("run --plugin notes.txt", "must be an existing .py file"),
        ("run --plugin broken.py", "broken.py, line 2"),
        ("run --logger.folder x", "no option"),
    ],
)
def test_a_mistake_is_named_and_harms_nothing(cli, command, message):
    Path("notes.txt").write_text("mine")
    Path("broken.py").write_text("\n1 / 0")
    assert message in cli(command, status=2).err
    assert {path.name for path in Path().iterdir()} <= {"notes.txt", "broken.py", "__pycache__"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_module", "ModuleNotFoundError"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit('Bye')", "Bye"),
        ("x = 1", "defines no component"),
        (HOOK.format("").replace("records", "recrods"), "unknown hook"),
        (HOOK.format("'text'"), "must return itsframe.Record"),
        (HOOK.format(RECORD.format(", dict")), "subclass of itsframe.Options"),
        (HOOK.format(RECORD.format(", api=2")), "written for plugin API 2"),
        (HOOK.format(RECORD.format("").replace("policy", "polcy")), "has kind 'polcy'"),
        (HOOK.format(f"{RECORD},{RECORD}".format("", "")), "same kind and name"),
    ],
)
def test_a_broken_plugin_stops_no_other(monkeypatch, source, message):
    Path("theirs.py").write_text(source)
    monkeypatch.syspath_prepend(Path.cwd())
    registry = Registry()
    for name, module in ("broken", "theirs"), ("builtins", "itsframe_plugins"):
        registry.add_entry_point(EntryPoint(name, module, "itsframe"))
    sys.modules.pop("theirs", None)
    assert registry.find("model", "cat").package == "builtins"
    with pytest.raises(UsageError, match=f"'broken' failed to load: .*{message}"):
        registry.find("policy", "mine")


def test_a_clash_stops_neither_owner(cli, register):
    cli(f"{QUICK} --out before")
    register(Record("policy", "reinforce", "Another.", "toys:TwoUpdates"), package="rival")
    assert "offered by 'itsframe' and 'rival'" in cli("list").err
    assert "itsframe/reinforce or rival/reinforce" in cli("run --policy reinforce", status=2).err
    cli(f"{QUICK} --out ours")
    cli("run --config ours/config.toml --policy rival/reinforce --out theirs")
    policies = [type(itsframe.load(out).model.policy) for out in ("before", "ours", "theirs")]
    assert [policy.__name__ for policy in policies] == ["Reinforce", "Reinforce", "TwoUpdates"]

    installed.cache_clear()
    itsframe.load("ours")
    with pytest.raises(UsageError, match=r"needs the policy 'reinforce'\. Install .* 'rival'"):
        itsframe.load("theirs")


def test_a_model_from_a_file_plugin_says_which_file_it_needs(cli):
    result = json.loads(cli(f"{QUICK} --plugin {faulty.__file__} --receptor sound --json").out)
    assert result["versions"]["faulty.py"].startswith("sha256:")
    installed.cache_clear()
    with pytest.raises(UsageError, match=r"--plugin faulty\.py"):
        itsframe.load("runs/cat-mpi-1")
    itsframe.register(faulty.__file__)
    assert type(itsframe.load("runs/cat-mpi-1").model.receptor).__name__ == "Sound"


def test_a_class_can_be_passed_and_defined_again():
    for width in 0.2, 0.3:

        class Attention(toys.WindowMean):  # a built-in has this name too
            class Options(itsframe.Options):
                reach: float = width

        done = run(receptor=Attention, out=str(width))
        assert done.result["config"]["receptor"] == {"plugin": "python/attention", "reach": width}
        assert type(itsframe.load(str(width)).model.receptor) is Attention
    chosen = resolve({"receptor": {"plugin": Attention, "reach": 1}}).choices["receptor"]
    assert chosen.options.reach == 1
    installed.cache_clear()
    with pytest.raises(UsageError, match=r"itsframe\.register"):
        itsframe.load("0.2")


@pytest.mark.parametrize(
    ("component", "message"), [(toys.WindowMean, "is a receptor, not a policy"), (dict, "subclass")]
)
def test_a_class_of_the_wrong_kind_is_refused(component, message):
    with pytest.raises(UsageError, match=message):
        resolve({"policy": component})


def test_an_unfinished_class_is_told_what_it_lacks():
    class Empty(itsframe.Receptor):
        pass

    class Sizeless(itsframe.Receptor):
        def forward(self, batch, moment):
            return moment

    for component, message in (Empty, "does not implement `forward`"), (Sizeless, "self.size"):
        with pytest.raises(UsageError, match=message):
            run(receptor=component)
