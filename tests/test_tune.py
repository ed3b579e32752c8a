import tomllib
from pathlib import Path

import pytest

from itsframe.bench import tuning
from itsframe.config import resolve, with_options
from itsframe.registry import installed
from tables import save, ward

pytestmark = pytest.mark.usefixtures("unchecked_shapes")

TUNE = "tune --data ward.csv --epochs 2 --device cpu"


@pytest.fixture(autouse=True)
def rows(isolated):
    marked = [row | {"split": "test" if row["id"] >= "030" else "train"} for row in ward()]
    save(marked)
    return marked


def trials(printed):
    return [line for line in printed.err.splitlines() if line.startswith("[")]


def test_the_best_trial_becomes_a_config_that_runs(cli):
    printed = cli(f"{TUNE} --trials 4 --receptor.width 0.3 --batch-size 8 --out found")
    scores = [float(line.split()[3]) for line in trials(printed)]
    assert len(set(scores)) == 4
    assert printed.out.startswith(f"cat: validation brier {min(scores):.4f}, from {scores[0]:.4f}")
    config = tomllib.loads(Path("found/config.toml").read_text())
    assert (config["receptor"]["width"], config["batch_size"]) == (0.3, 8)
    assert f"brier              {min(scores):.4f}" in cli("run --config found/config.toml").out


def test_an_interrupted_search_goes_on_as_an_unbroken_one(cli, monkeypatch):
    monkeypatch.setattr(tuning, "RANDOM_TRIALS", 2)
    unbroken, calls, evaluate = cli(f"{TUNE} --trials 5 --out one"), [], tuning._validation_error

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return evaluate(*arguments)

    monkeypatch.setattr(tuning, "_validation_error", interrupted)
    first, rest = (cli(f"{TUNE} --trials 5 --out two", status) for status in (130, 0))
    assert trials(first) + trials(rest) == trials(unbroken)
    assert "other settings or data" in cli(f"{TUNE} --seed 1 --out two", status=2).err


def test_it_is_blind_to_the_test_split_and_gives_models_equal_budgets(cli, rows):
    command = f"{TUNE} --trials 2 --models gru_d,boosted"
    before = trials(cli(f"{command} --out one"))
    save([row | {"value": 1e6, "label": "odd"} if row["split"] == "test" else row for row in rows])
    assert trials(cli(f"{command} --out two")) == before
    assert [line.split()[1] for line in before] == ["gru_d:"] * 2 + ["boosted:"] * 2
    assert "learning_rate" not in before[-1]
    assert Path("two/boosted/config.toml").exists()


def test_a_trial_that_raises_and_a_torn_log_do_not_stop_a_search(cli, monkeypatch):
    errors = iter([0.5, None, 0.25])
    monkeypatch.setattr(tuning, "_validation_error", lambda *_: next(errors) + 0)
    assert "FAILED" in cli(f"{TUNE} --trials 2 --out one").err
    with Path("one/study.log").open("a") as log:
        log.write('{"op_code":4,"wor')
    assert "0.2500, from 0.5000" in cli(f"{TUNE} --trials 3 --threads 2 --out one").out


def test_every_declared_value_is_valid():
    layers = [
        {kind: name} for kind in ("model", "receptor", "policy") for name in installed().names(kind)
    ]
    for config in map(resolve, layers):
        space = tuning.search_space(config, {})
        assert space
        for name, spread in space.items():
            for value in getattr(spread, "choices", None) or (spread.low, spread.high):
                with_options(config, {name: value})
