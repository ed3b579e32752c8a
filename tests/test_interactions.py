import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

import itsframe
from helpers import CPU
from itsframe import Links, Method, Panel, SeriesSet, TrainingError, UsageError
from itsframe.interacting.panel import usual_step
from itsframe_plugins.methods.lasso import popularity, shrink

QUICK = {"steps": 20, "penalties": 3}
FLAGS = "--method var --method.steps 10 --method.penalties 2 --device cpu"


def chain(lag=1, link=lambda x: x, seed=0, steps=400):
    """a drives b, and c is noise."""
    a, b, c = np.random.default_rng(seed).normal(size=(3, steps))
    return {"a": a, "b": link(np.roll(a, lag)) + 0.3 * b, "c": c}


def series_of(channels):
    return SeriesSet.from_channels([{k: (np.arange(len(v)), v) for k, v in channels.items()}])


def write(name, tables, names="abc"):
    lines = [",".join(["id", "label", "time", *names])]
    for label, table in tables.items():
        rows = enumerate(zip(*table.values(), strict=True))
        lines += [",".join(map(str, [label, label, time, *row])) for time, row in rows]
    Path(name).write_text("\n".join(lines))


def read(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_panel_holds_values_forward_and_starts_afresh_after_a_silence():
    one = {"x": ([0, 2.1, 1.9, 1000], [1, 2, 4, 5]), "y": ([1], [7])}
    series = SeriesSet.from_channels([one, {"y": ([5, 6], [8, 9])}])
    panel = Panel.of(series, [0, 1], 1.0, CPU)
    assert panel.age.tolist() == [0, 1, 2, 0, 0, 1]
    assert panel.observed.T.int().tolist() == [[1, 0, 1, 1, 0, 0], [0, 1, 0, 0, 1, 1]]
    x = (np.array([1, 1, 3, 5]) - 3) / np.std([1, 2, 4, 5])
    np.testing.assert_allclose(panel.values[:, 0], [*x, 0, 0], atol=1e-6)
    assert panel.values[[0, 3], 1].tolist() == [0, 0]
    assert (
        panel.past(torch.tensor([2, 5]), 3)[:, 1].tolist()
        == panel.values[[[1, 0, 0], [4] * 3], 1].tolist()
    )


def test_the_usual_step_survives_missing_values():
    time = np.flatnonzero(np.random.default_rng(0).random(500) < 0.4) * 60.0
    assert usual_step(SeriesSet.from_channels([{"x": (time, time)}]), [0]) == 60


def test_the_proximal_step_solves_its_problem():
    given, by = torch.tensor([[2.0, 1.0, 0.1], [-1.0, 0.5, 0.2]]), 0.4

    def objective(flat):
        weights = flat.reshape(2, 3)
        nested = sum(np.linalg.norm(weights[:, lag:]) for lag in range(3))
        return np.square(weights - given.numpy()).sum() / 2 + by * nested

    shrunk = given.clone()[None, :, :, None]
    shrink(shrunk, torch.tensor([[by]]))
    assert shrunk[0, :, 2, 0].tolist() == [0, 0]
    np.testing.assert_allclose(shrunk.flatten(), minimize(objective, np.ones(6)).x, atol=2e-3)


def test_a_source_is_popular_only_beyond_chance():
    norms = torch.rand(40, 40, generator=torch.manual_seed(0))
    assert (popularity(norms) == 1).all()
    norms[:, 3] *= 5
    assert popularity(norms)[3] > 3


@pytest.mark.parametrize("name", ["var", "cmlp"])
def test_the_lag_is_selected_and_other_links_are_exactly_zero(name):
    found = itsframe.interactions(
        series_of(chain(lag=2)), {"plugin": name, "lags": 4} | QUICK | {"steps": 40}
    )
    assert found.lags.tolist() == [[0, 2, 0], [0, 0, 0], [0, 0, 0]]
    assert [found.rows()[0][end] for end in ("source", "target")] == ["a", "b"]


def test_the_default_finds_a_link_that_no_line_shows():
    channels = chain(link=lambda x: 2 * np.abs(x))
    series = series_of({name: channels[name] for name in "ab"})
    default, linear = (
        itsframe.interactions(series, {"plugin": name} | QUICK).scores for name in ("auto", "var")
    )
    assert default[0, 1] > 5 * default[1, 0]
    assert linear[0, 1] < default[0, 1] / 5


def test_a_rarely_seen_channel_is_no_target():
    rare = np.where(np.arange(400) % 60 == 7, np.random.default_rng(1).normal(size=400), np.nan)
    found = itsframe.interactions(series_of(chain() | {"rare": rare}), {"plugin": "var"} | QUICK)
    assert found.scores.argmax() == 1
    assert not found.scores[:, 3].any()


def test_oivae_recovers_planted_groups():
    generator, group = np.random.default_rng(0), np.arange(9) % 3
    values = np.tanh(2 * generator.normal(size=(3, 600)))[group] + 0.3 * generator.normal(
        size=(9, 600)
    )
    series = series_of(dict(zip("abcdefghi", values, strict=True)))
    scores = itsframe.interactions(series, {"plugin": "oivae"} | QUICK | {"steps": 40}).scores
    together = group[:, None] == group
    assert scores[together & ~np.eye(9, dtype=bool)].min() > scores[~together].max()


def test_the_command_writes_edges_and_a_heat_map_and_keeps_them(cli):
    write("data.csv", {"one": chain()}, ["=a", "$b$", "c"])
    command = f"interactions --data data.csv --out found {FLAGS}"
    assert "not proof of cause" in cli(command).err
    edges = read("found/edges.csv")
    assert (len(edges), list(edges[0])) == (6, ["source", "target", "score"])
    assert (edges[0]["source"], edges[0]["target"]) == ("'=a", "$b$")
    assert read("found/lags.csv")[0]["lag"] == "1"
    assert Path("found/heat-map.png").read_bytes().startswith(b"\x89PNG")
    assert "--force" in cli(command, status=2).err
    cli(f"{command.replace('var', 'clstm')} --force")
    assert not Path("found/lags.csv").exists()


def test_each_class_gets_its_own_links(cli):
    backwards = dict(zip("abc", reversed(chain().values()), strict=True))
    write("data.csv", {"forwards": chain(), "backwards": backwards})
    cli(f"interactions --data data.csv --out found --per-class {FLAGS}")
    best = [(row["class"], row["source"]) for row in read("found/edges.csv")[::6]]
    assert best == [("backwards", "c"), ("forwards", "a")]


@pytest.mark.parametrize(
    ("channels", "options", "message"),
    [
        ({"a": np.ones(50)}, {}, "from 2 to 500 channels"),
        (chain(steps=1), {}, "observed twice"),
        (chain(steps=9), {}, "has 8 steps"),
        (chain(), {"step": 1e-3}, "another --step"),
        (chain(), {"per_class": True}, "--per-class needs"),
        (chain(), {"method": "vra"}, "Did you mean 'var'"),
        (chain(), {"seed": -1}, "--seed cannot be"),
    ],
)
def test_what_cannot_work_is_refused(channels, options, message):
    with pytest.raises(UsageError, match=message):
        itsframe.interactions(series_of(channels), **options)


def test_a_strangers_faulty_methods_are_caught(register):
    class Backwards(Method):
        def links(self, panel):
            return Links(
                (panel.values[1:].T @ panel.values[:-1]).abs() + np.random.default_rng().random()
            )

    class Divides(Method):
        def links(self, panel):
            scaled = panel.values / panel.values[:9].std(0)
            return Links((scaled[:-1].T @ scaled[1:]).abs())

    faults = {Backwards: ["determinism", "planted_link"], Divides: ["awkward_channels"]}
    for method, names in faults.items():
        for check in itsframe.checks(method):
            if check.rule.__name__ in names:
                with pytest.raises(itsframe.CheckError):
                    check()
    with pytest.raises(TrainingError, match="finite numbers"):
        itsframe.interactions(series_of(chain() | {"d": np.ones(400)}), Divides)
