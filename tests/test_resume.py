import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import faulty
import itsframe
from helpers import QUICK, TINY
from itsframe import ItsframeError, UsageError
from tables import save, ward

pytestmark = pytest.mark.usefixtures("unchecked_shapes")

COMMAND = f"{QUICK} --epochs 6".replace("--epochs 2 ", "")
KILLER = """
import os, itsframe
@itsframe.hookimpl
def itsframe_event(event):
    if event.values.get("epoch") == 4:
        os._exit(9)
"""


class CtrlC:
    def __init__(self, epoch):
        self.epoch = epoch

    @itsframe.hookimpl
    def itsframe_event(self, event):
        if event.values.get("epoch") == self.epoch:
            self.epoch = 0
            raise KeyboardInterrupt


@pytest.fixture(autouse=True)
def save_every_epoch(monkeypatch):
    monkeypatch.setattr("itsframe.training.checkpoint.SECONDS_BETWEEN_SAVES", 0)


def assert_same_run(first, second):
    assert sorted(p.name for p in Path(first).iterdir()) == sorted(
        p.name for p in Path(second).iterdir()
    )
    for name in "model.safetensors", "history.csv", "predictions.csv":
        assert Path(first, name).read_bytes() == Path(second, name).read_bytes()


@pytest.mark.parametrize(
    "flags", ["--policy ppo", "--model ipn", "--patience 1 --learning-rate 0.05"]
)
def test_a_run_resumed_after_ctrl_c_equals_an_unbroken_one(cli, flags):
    cli(f"{COMMAND} {flags} --out unbroken")
    itsframe.register(CtrlC(2))
    assert "run --resume" in cli(f"{COMMAND} {flags}", status=130).err
    assert "epoch 1/" not in cli("run --resume").err
    assert_same_run("unbroken", next(Path("runs").iterdir()))


def test_a_run_resumed_after_a_kill_equals_an_unbroken_one(cli):
    Path("killer.py").write_text(KILLER)
    words = [
        sys.executable,
        "-m",
        "itsframe",
        *COMMAND.split(),
        "--plugin",
        "killer.py",
        "--out",
        "killed",
    ]
    assert subprocess.run(words, capture_output=True).returncode == 9
    assert "--resume" in cli(f"{COMMAND} --out killed", status=2).err
    assert "unfinished" in cli("explain killed", status=2).err
    cli(f"{COMMAND} --out killed --resume")
    cli(f"{COMMAND} --out unbroken")
    assert_same_run("unbroken", "killed")


def test_a_run_is_not_resumed_with_other_settings_or_data(cli):
    itsframe.register(CtrlC(2))
    cli(f"run --data {save(ward())} --epochs 3 --out run", status=130)
    before = Path("run/checkpoint.safetensors").read_bytes()
    assert "other settings for seed" in cli("run --resume --out run --seed 1", status=2).err
    save(ward(seed=1))
    assert "data has changed" in cli("run --resume --out run", status=2).err
    assert Path("run/checkpoint.safetensors").read_bytes() == before
    save(ward())
    Path("run/checkpoint.safetensors").write_bytes(before[:-9])
    assert "Delete it" in cli("run --resume --out run", status=2).err
    Path("run/checkpoint.safetensors").unlink()
    cli("run --resume --out run")
    assert "has finished" in cli("run --resume --out run", status=2).err


def test_a_run_is_not_resumed_with_a_changed_plugin(cli):
    code = Path(faulty.__file__).read_text()
    Path("mine.py").write_text(code)
    itsframe.register(CtrlC(2))
    hint = cli(f"{COMMAND} --plugin mine.py --receptor sound --out run", status=130).err
    assert "itsframe run --resume --out run --plugin mine.py" in hint
    Path("mine.py").write_text(f"{code}# edited")
    assert (
        "plugin mine.py has changed" in cli("run --resume --out run --plugin mine.py", status=2).err
    )


def test_a_folder_in_use_is_not_resumed():
    class Rival:
        @itsframe.hookimpl
        def itsframe_event(self, event):
            if event.stage == "start":
                with pytest.raises(UsageError, match="Another run") as self.refusal:
                    itsframe.run(out="run", resume=True)

    rival = itsframe.register(Rival())
    itsframe.run(dataset=TINY, epochs=1, out="run")
    assert rival.refusal.type is UsageError


@pytest.mark.parametrize("room", range(1, 7))
def test_a_full_disk_harms_nothing_and_the_run_goes_on_later(monkeypatch, room):
    settings, syncs = {"dataset": TINY, "epochs": 2, "device": "cpu"}, iter(range(room))

    def sync(descriptor):
        if next(syncs, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(ItsframeError, match=r"Cannot write .*: No space left"):
            itsframe.run(out="full", **settings)
    assert not list(Path().glob("full/.*"))
    itsframe.run(out="full", resume=True, **settings)
    itsframe.run(out="roomy", **settings)
    assert_same_run("full", "roomy")
