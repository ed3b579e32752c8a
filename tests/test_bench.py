"""`bench`, with real worker processes, and a real Dask cluster on this machine."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import torch

import itsframe
from itsframe.bench.ledger import Ledger
from itsframe.bench.planning import run_key
from itsframe.bench.suite import Suite, shipped
from itsframe.registry import installed
from itsframe.training.runtime import share_out
from tables import parse, save, ward, write

SUITE = """
seeds = [0, 1]
models = ["cat", "gru_d"]
settings = { epochs = 2, device = "cpu" }
datasets.mpi = { series = 60, length = 20 }
sweep.dataset.signal_width = [0.1, 0.3]
"""
# Logs each run that starts or ends. While a file is there, a run of seed 1 waits or dies.
WITNESS = """
import json, os, pathlib, time, itsframe
here = pathlib.Path({folder!r})

@itsframe.hookimpl
def itsframe_event(event):
    if event.stage != "epoch":
        with (here / event.stage).open("a") as log:
            log.write(json.dumps([os.getpid(), event.config]) + "\\n")
    if event.stage == "start" and event.config["seed"] == 1:
        if (here / "crash").exists() and event.config["model"]["plugin"] == "cat":
            os._exit(1)
        while (here / "hold").exists():
            time.sleep(0.05)
"""
BENCH = "bench suite.toml --plugin witness.py --out out"


@pytest.fixture(autouse=True)
def suite(isolated):
    write(SUITE, "suite.toml")
    write(WITNESS.format(folder=str(Path.cwd())), "witness.py")


@pytest.fixture(scope="module")
def wanted(tmp_path_factory):
    """The suite's scores, from plain runs."""
    path = tmp_path_factory.mktemp("suite") / "suite.toml"
    path.write_text(SUITE)
    runs = (
        itsframe.run(progress=False, **c.config.to_dict()) for c in Suite.read(str(path)).cells({})
    )
    return sorted(json.dumps([run.result["config"], run.result["metrics"]]) for run in runs)


def scores():
    results = (json.loads(path.read_text()) for path in Path("out").glob("runs/*/result.json"))
    return sorted(json.dumps([result["config"], result["metrics"]]) for result in results)


def logged(stage):
    return (
        [json.loads(line) for line in Path(stage).read_text().splitlines()]
        if Path(stage).exists()
        else []
    )


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_dead(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def started(module, command, **environment):
    words = [sys.executable, "-m", module, *command.split()]
    with subprocess.Popen(words, env=os.environ | environment) as process:
        try:
            yield process
        finally:
            process.kill()


def test_only_what_is_missing_is_run(cli, wanted):
    assert len(cli(f"{BENCH} --dry-run").out.splitlines()) == 8
    assert not Path("out").exists()
    printed = cli(f"{BENCH} --workers 1 --models cat")
    assert "mpi signal_width=0.3: test accuracy" in printed.out
    assert cli(f"{BENCH} --dry-run").out.startswith("gru_d on mpi dataset.signal_width=0.1, seed 0")
    cli(f"{BENCH} --workers 2 --threads 1")
    assert (scores(), len(logged("start"))) == (wanted, 8)
    assert "8 of 8 runs are done" in cli(BENCH).err
    assert len(logged("start")) == 8
    assert "0 of 8" in cli(f"{BENCH} --epochs 3 --dry-run").err
    cli("report out --out all.json.gz")
    reused = cli("bench suite.toml --plugin witness.py --out elsewhere --reuse all.json.gz")
    assert ("8 of 8 runs are done" in reused.err, len(logged("start"))) == (True, 8)
    assert cli("report elsewhere").out == cli("report out").out


def test_a_single_run_can_be_reused(cli):
    run = "run --dataset.series 60 --dataset.length 20 --dataset.signal-width 0.1 --epochs 2"
    cli(f"{run} --out single")
    assert "1 of 8 runs are done" in cli("bench suite.toml --out out --reuse single --dry-run").err


def test_an_experiment_may_have_its_own_seeds_and_a_missing_device_is_refused_at_once(cli):
    experiments = "[[experiments]]\nmodels = ['cat']\n[[experiments]]\nmodels = ['gru_d']\n"
    write(f"{SUITE}{experiments}seeds = [5]", "suite.toml")
    missing = cli(f"{BENCH} --dry-run --models gru_d").out.splitlines()
    assert [line[-6:] for line in missing] == ["seed 5"] * 2
    assert len(cli(f"{BENCH} --dry-run --seeds 1,2,3").out.splitlines()) == 12
    assert "is not available" in cli(f"{BENCH} --device cuda:63", status=2).err


def test_a_crash_and_a_time_out_fail_only_their_own_runs(cli):
    write(SUITE.replace(", 0.3]", "]"), "suite.toml")
    for name in "crash", "hold":
        Path(name).touch()
    printed = cli(f"{BENCH} --workers 2 --timeout 6", status=1)
    assert "2 of 4 runs failed" in printed.err
    assert "FAILED: cat on mpi dataset.signal_width=0.1, seed 1. Its process crashed" in printed.out
    assert "FAILED: gru_d on mpi dataset.signal_width=0.1, seed 1. It was stopped" in printed.out
    assert (len(scores()), cli("report out").out.count("1 failed")) == (2, 2)
    assert len(cli(f"{BENCH} --dry-run").out.splitlines()) == 2


def test_two_commands_on_one_folder_share_the_work(wanted):
    with (
        started("itsframe", f"{BENCH} --workers 1") as one,
        started("itsframe", f"{BENCH} --workers 1") as two,
    ):
        assert (one.wait(), two.wait()) == (0, 0)
    assert (scores(), len(logged("start")), len(Ledger(Path("out")).entries())) == (wanted, 8, 8)


@contextmanager
def cluster():
    """Its workers have temporary files of their own, as on another machine."""
    (elsewhere := Path("elsewhere").resolve()).mkdir()
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    with started(
        "distributed.cli.dask_scheduler", f"{local} --port 0 --scheduler-file scheduler.json"
    ):
        wait_for(
            lambda: (
                Path("scheduler.json").exists() and Path("scheduler.json").read_text().endswith("}")
            )
        )
        address = json.loads(Path("scheduler.json").read_text())["address"]
        worker = "distributed.cli.dask_worker", f"{address} {local} --nthreads 1 --no-nanny"
        with (
            started(*worker, TMPDIR=str(elsewhere)) as one,
            started(*worker, TMPDIR=str(elsewhere)) as two,
        ):
            yield address, (one, two)


def test_dask_gives_the_local_results_through_killed_workers_and_clients(cli, wanted):
    def held():
        return [pid for pid, config in logged("start") if config["seed"] == 1]

    Path("hold").touch()
    with cluster() as (address, workers):
        command = f"{BENCH} --scheduler {address}"
        with started("itsframe", f"{command} --workers 2") as client:
            wait_for(lambda: len(held()) == 2 and len(scores()) == 2)
            finished = {path: path.stat().st_mtime_ns for path in Path("out").glob("runs/*/*")}
            assert len(list(Path("elsewhere").glob("itsframe-*/*"))) == 1
            victim = held()[0]
            next(w for w in workers if w.pid == psutil.Process(victim).ppid()).kill()
            client.kill()
        wait_for(lambda: is_dead(victim))
        Path("hold").unlink()
        cli(command)
    assert scores() == wanted
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert sum(config["seed"] == 0 for _, config in logged("start")) == 4


def test_models_are_compared_on_a_users_own_data(cli):
    flags = "--models cat,gru_mean --seeds 0 --epochs 1 --workers 1 --out out"
    assert "ward: test accuracy" in cli(f"bench --data {save(ward())} {flags} --keep-models").out
    assert all(
        itsframe.load(folder).predict("ward.csv").size == 40
        for folder in Path("out/runs").iterdir()
    )
    shutil.copy("ward.csv", write("", "moved/ward.csv"))
    assert "2 of 2 runs are done" in cli(f"bench --data moved/ward.csv {flags} --dry-run").err
    save(ward(seed=1))
    assert "0 of 2 runs are done" in cli(f"bench --data ward.csv {flags} --dry-run").err


def test_neither_a_trial_nor_lost_data_takes_a_finished_runs_place(cli):
    write(
        'seeds = [0]\nmodels = ["gru_mean"]\nsettings.epochs = 2\n'
        '[datasets]\nmpi.series = 20\nown.data = "ward.csv"',
        "suite.toml",
    )
    save(ward())
    cli("bench suite.toml --workers 1 --out out")
    Path("ward.csv").unlink()
    cli("bench suite.toml --workers 1 --out out", status=1)
    cli("bench suite.toml --workers 1 --out out --datasets mpi --epochs 1")
    rows = parse(cli("report out --format csv").out)
    assert sorted((row["task"], row["model"], row["remark"]) for row in rows) == [
        ("mpi", "gru_mean", ""),
        ("mpi", "gru_mean epochs=1", ""),
        ("own", "gru_mean", ""),
    ]


def test_a_terminated_command_leaves_no_data_and_no_process():
    Path("hold").touch()
    (scratch := Path("scratch").resolve()).mkdir()
    with started("itsframe", f"{BENCH} --workers 1 --seeds 1", TMPDIR=str(scratch)) as command:
        wait_for(lambda: logged("start"))
        command.terminate()
        assert command.wait(60) == 130
    assert is_dead(logged("start")[0][0])
    assert not [*scratch.glob("itsframe-*"), *Path("out").glob("runs/*/*")]


def test_a_new_version_of_a_plugin_is_a_new_run(cli, monkeypatch):
    config = Suite.read("suite.toml").cells({})[0].config
    key = run_key(config, {"data": "a"})
    assert key != run_key(config, {"data": "b"})
    monkeypatch.setitem(installed().versions, "itsframe", "9")
    assert key != run_key(config, {"data": "a"})


def test_the_shipped_suites():
    cells = {name: Suite.read(name).cells({}) for name in shipped()}
    assert set(cells) == {"quick", "paper", "ablation", "standard"}
    assert {cell.model for cell in cells["standard"]} == set(installed().names("model"))
    for kind in "receptor", "policy":
        assert {cell.config.choices[kind].name for cell in cells["ablation"]} == set(
            installed().names(kind)
        )


def test_workers_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert [share_out("auto", worker).index for worker in range(3)] == [0, 1, 0]
    assert share_out("cuda:0", 1).index == 0


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (SUITE, "quik", "Did you mean 'quick'"),
        (SUITE + "modles = []", "suite.toml", "Did you mean 'models'"),
        (
            SUITE + "sweep.receptor.width = [0.1]",
            "suite.toml",
            "For 'gru_d' on 'mpi': The model 'gru_d' has no receptor",
        ),
        ("seeds = [0]", "suite.toml", "needs data sets and models"),
        (SUITE + "reference = 'catt'", "suite.toml", "Did you mean 'cat'"),
        (SUITE + "metrics.mpii = 'auroc'", "suite.toml", "Did you mean 'mpi'"),
        (SUITE + "sweep.seed = [1]", "suite.toml", "go in `seeds`"),
        (SUITE, "suite.toml --scheduler nonsense://", "Cannot reach a Dask scheduler"),
        (SUITE, "suite.toml --datasets uwave", "no data set 'uwave'"),
        (SUITE, "suite.toml --workers 0", "more than 0"),
        (SUITE, "--data absent.csv", "No such file"),
    ],
)
def test_a_mistake_is_refused_before_any_run(cli, text, flags, message):
    write(text, "suite.toml")
    assert message in cli(f"bench {flags} --out out", status=2).err
    assert not Path("out").exists()
