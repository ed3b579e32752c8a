"""The examples in the docs run as they are written."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import itsframe
from itsframe.config import resolve

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_readmes_python(capsys):
    exec(blocks("README.md", "python")[0], {})
    assert float(capsys.readouterr().out.split()[0]) > 0.6


def test_the_config_file():
    config = resolve(tomllib.loads(blocks("docs/running.md", "toml")[0]))
    assert config.choices["dataset"].options.signal_width == 0.04


def test_the_receptor_plugin_is_found_through_its_entry_point():
    Path("window_mean.py").write_text(blocks("docs/plugins.md", "python")[0])
    groups = tomllib.loads(blocks("docs/plugins.md", "toml")[0])["project"]["entry-points"]
    ((name, module),) = groups["itsframe"].items()
    (metadata := Path("their_package-1.0.dist-info")).mkdir()
    (metadata / "METADATA").write_text("Name: their-package\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[itsframe]\n{name} = {module}\n")
    flags = "--receptor window_mean --receptor.width 0.1 --dataset.series 50 --epochs 1 --json"
    done = subprocess.run(
        [sys.executable, "-m", "itsframe", "run", *flags.split()],
        env=os.environ | {"PYTHONPATH": str(Path.cwd())},
        capture_output=True,
        check=True,
    )
    result = json.loads(done.stdout)
    assert result["config"]["receptor"] == {"plugin": "window_mean", "width": 0.1}
    assert result["versions"]["their-package"] == "1.0"


def test_the_data_set_plugin(register, monkeypatch):
    Path("wards.py").write_text(blocks("docs/plugins.md", "python")[1])
    monkeypatch.syspath_prepend(Path.cwd())
    register(itsframe.Record("dataset", "wards", "Stays.", "wards:Wards"))
    assert itsframe.run(dataset="wards", epochs=30).result["metrics"]["test"]["accuracy"] == 1
