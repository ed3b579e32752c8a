import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import toys
from helpers import QUICK


def test_run_prints_its_result_and_fills_its_folder(cli):
    printed = cli(f"{QUICK} --receptor sqexp_interp --policy reinforce --out here --json")
    result = json.loads(printed.out)
    assert printed.out == Path("here/result.json").read_text()
    assert "epoch 1/2" in printed.err
    files = {"config.toml", "model.safetensors", "result.json", "history.csv", "predictions.csv"}
    assert {path.name for path in Path("here").iterdir()} == files
    names = {"accuracy", "balanced_accuracy", "f1_macro", "auroc", "auprc", "log_loss"}
    assert all(names <= set(result["metrics"][split]) for split in ("validation", "test"))
    assert set(result["seconds"]) == {"prepare", "train", "total"}
    assert (result["epochs"], result["steps"]) == (2, 4)


def test_json_is_all_that_stdout_holds(cli, register):
    register(toys.record("model", toys.Prior))
    printed = cli(f"{QUICK} --model toy --json")
    assert json.loads(printed.out)["steps"] == 0
    assert "a plugin that prints" in printed.err


def test_a_runs_config_repeats_it(cli):
    cli(f"{QUICK} --seed 5 --receptor.width 0.3 --receptor.learn-alpha --out first")
    cli("run --config first/config.toml --out second")
    for name in "config.toml", "model.safetensors", "history.csv", "predictions.csv":
        assert Path("first", name).read_bytes() == Path("second", name).read_bytes()


def test_flags_override_a_config_file(cli):
    text = 'seed = 3\npolicy = "random"\n[receptor]\nwidth = 0.3\nalpha = 50\n'
    Path("run.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    cli(f"{QUICK} --config run.toml --receptor.width=0.4 --out here")
    config = tomllib.loads(Path("here/config.toml").read_text())
    assert (config["seed"], config["policy"]["plugin"]) == (3, "random")
    assert (config["receptor"]["width"], config["receptor"]["alpha"]) == (0.4, 50)


@pytest.mark.parametrize("switch", ["no-density", "density=false", "density False", "density 0"])
def test_a_switch_can_be_turned_off_in_the_usual_ways(cli, switch):
    result = json.loads(cli(f"{QUICK} --receptor.{switch} --json").out)
    assert result["config"]["receptor"]["density"] is False


def test_each_run_gets_its_own_folder_by_default(cli):
    assert "accuracy" in cli(QUICK).out
    cli(QUICK)
    assert sorted(path.name for path in Path("runs").iterdir()) == ["cat-mpi-1", "cat-mpi-2"]


def test_help_shows_the_chosen_plugins_options(cli):
    default = cli("run --help").out
    assert all(f"--{flag}" in default for flag in ("policy.spread", "dataset.signal-width"))
    Path("run.toml").write_text('discriminator = "mlp"')
    chosen = cli("run --model cat_no_moment --dataset ucr --config run.toml --help").out
    assert all(f"--{flag}" in chosen for flag in ("dataset.name", "discriminator.hidden"))
    assert not any(f"--{flag}" in chosen for flag in ("policy.spread", "dataset.signal-width"))


def test_list_gives_records(cli):
    records = json.loads(cli("list policy --json").out)
    assert {record["kind"] for record in records} == {"policy"}
    assert [record["name"] for record in records][:3] == ["actor_critic", "grid", "pathwise"]
    assert records[0]["summary"] in cli("list").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --receptor sqexp", "Did you mean 'sqexp_interp'?"),
        ("run --receptor.widht 0.3", "Did you mean '--receptor.width'?"),
        ("run --epocs=3", "Did you mean '--epochs'?"),
        ("run --policy random --policy.spread 1", "policy has no option --policy.spread"),
        ("run --model gru_d --policy random", "The model 'gru_d' has no policy"),
        ("run --receptor.width 2", "--receptor.width cannot be 2"),
        ("run --epochs many", "--epochs"),
        ("run --epochs 2.7", "--epochs"),
        ("run --policy", "--policy"),
        ("run --config absent.toml", "absent.toml"),
        ("run --config broken.toml", "line 1"),
        ("run --config newer.toml", "format version 2"),
        ("run --device tpu", "Choose from"),
        ("run --out broken.toml", "Choose another --out"),
        ("run --dataset uwave", str(Path("data", "uwave", "UWaveGestureLibraryAll.zip"))),
        ("list polcy", "Did you mean 'policy'?"),
        ("rnu", "run"),
    ],
)
def test_a_mistake_exits_with_2_and_leaves_nothing(cli, command, message):
    Path("broken.toml").write_text("epochs = ?")
    Path("newer.toml").write_text("format_version = 2")
    printed = cli(command, status=2)
    assert message in printed.err
    assert len(printed.err) < 1000
    assert not printed.out
    assert not list(Path().glob("runs/*"))


@pytest.mark.parametrize("command", ["--help", "run --help", "list", "list --json"])
def test_help_and_list_import_nothing_heavy(command):
    python = [sys.executable, "-X", "importtime", "-m", "itsframe"]
    done = subprocess.run(python + command.split(), capture_output=True, check=True)
    imported = {line.rpartition(b"|")[2].strip() for line in done.stderr.splitlines()}
    assert b"cyclopts" in imported
    assert not imported & {b"torch", b"numpy", b"sklearn"}
