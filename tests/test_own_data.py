"""`run`, `inspect` and `predict` on a user's own files."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow.csv import write_csv

import itsframe
from helpers import QUICK, same_weights
from itsframe import UsageError
from itsframe.config import resolve
from itsframe.harness.sourcing import source
from tables import parse, save, train, ward, write

pytestmark = pytest.mark.usefixtures("unchecked_shapes")


def parts(rows, **options):
    series, split, *_ = source(resolve({"data": {"path": save(rows), **options}}))
    return [series.take(part) for part in split]


def probabilities(text):
    return {row["id"]: float(row["p_ill"]) for row in parse(text)}


def test_one_command_trains_and_predict_repeats_its_test_pass(cli):
    printed = cli(f"run --data {save(ward(60))} --epochs 25 --json")
    assert (
        "Columns: id = id; channel = channel; value = value; label = label; time = time"
        in printed.err
    )
    assert json.loads(printed.out)["metrics"]["test"]["accuracy"] == 1
    tested = probabilities(Path("runs/cat-ward-1/predictions.csv").read_text())

    unlabelled = [{k.upper(): v for k, v in row.items() if k != "label"} for row in ward(60)[::-1]]
    printed = cli(f"predict runs/cat-ward-1 {save(unlabelled, 'new.csv')}")
    assert printed.out.startswith("id,label,p_ill,p_well\n059,ill,")
    assert {name: probabilities(printed.out)[name] for name in tested} == pytest.approx(
        tested, abs=1e-6
    )


def test_the_order_of_the_rows_does_not_matter_and_the_config_repeats_the_run():
    first = train(out="first")
    os.chdir("first")
    assert same_weights(first.classifier, itsframe.run("config.toml").classifier)
    assert same_weights(first.classifier, train(ward()[::-1]).classifier)


def test_predict_matches_channels_by_name(cli):
    train(out="run")
    rows = ward(3, seed=1)
    plain = cli(f"predict run {save(rows)}").out
    shouted = [row | {"channel": row["channel"].upper()} for row in rows]
    extra = cli(
        f"predict run {save([*shouted, rows[0] | {'channel': 'note', 'time': 999, 'value': 'x'}])}"
    )
    assert (extra.out, "does not know: note" in extra.err) == (plain, True)
    fewer = cli(f"predict run {save([row for row in rows if row['channel'] == 'hr'])}")
    assert (len(parse(fewer.out)), "taken as empty: temp" in fewer.err) == (3, True)
    assert (
        "matched by name" in cli(f"predict run {save([rows[0] | {'channel': 'x'}])}", status=2).err
    )


def test_predict_reads_as_training_did(cli):
    def export(rows, name):
        lines = (
            f"{r['id']};{int(r['time']) % 28 + 1:02}/02/2024;{r['value']:.2f};{r['label']}"
            for r in rows
        )
        return write("who;when;x;dx\n" + "\n".join(lines).replace(".", ","), name)

    flags = "--data.id who --data.time when --data.label dx --data.missing -99"
    cli(f"run --data {export(ward(), 'old.csv')} {flags} --epochs 1 --out run")
    doubtful = write(
        "who;when;x\na;01/02/2024;1,234\na;03/02/2024;-99\na;02/02/2024;70\n", "new.csv"
    )
    clear = write("id,time,x\na,1706745600000,1.2340\na,1706832000000,70\n", "clear.csv")
    assert cli(f"predict run {doubtful}").out == cli(f"predict run {clear}").out
    hours = write("id,time,x\na,0,1.2340\na,24,70\n", "hours.csv")
    assert "--data.time-unit" in cli(f"predict run {hours}", status=2).err
    assert cli(f"predict run {hours} --data.time-unit h").out == cli(f"predict run {clear}").out


def test_predict_overwrites_nothing_unasked(cli):
    train(out="run")
    write("mine", "out.csv")
    assert "--force" in cli("predict run ward.csv --out out.csv", status=2).err
    assert Path("out.csv").read_text() == "mine"
    cli("predict run ward.csv --out out.csv --force")
    assert len(parse(Path("out.csv").read_text())) == 40


@pytest.mark.filterwarnings("ignore::itsframe.DataWarning")
def test_categorical_covariates_are_fitted_on_training_data_and_reach_the_model():
    rows = [row | {"site": "ab"[int(row["id"]) // 2 % 2], "split": "train"} for row in ward()]
    rows = [row | {"site": "new", "split": "test"} if row["id"] > "034" else row for row in rows]
    classifier = train(rows, data={"static": "site"}).classifier
    assert classifier.profile.categories == {"site": ("a", "b")}
    one = {"id": [1, 1], "time": [0, 9], "channel": ["hr"] * 2, "value": [70, 80]}
    a, b, new, blank = (
        classifier.predict_proba(one | {"site": [site] * 2})[0, 0] for site in ("a", "b", "new", "")
    )
    assert len({a, b, new}) == 3
    assert new == blank


def test_a_patients_series_stay_in_one_split():
    split = parts([row | {"patient": int(row["id"]) // 4} for row in ward()])
    assert [len(set(part.groups)) for part in split] == [6, 2, 2]


def test_a_given_test_set_is_kept():
    rows = ward()
    test = save([row for row in rows if row["id"] >= "030"], "test.csv")
    wanted = [f"{n:03}" for n in range(30, 40)]
    assert parts([row for row in rows if row["id"] < "030"], test=test)[2].ids.tolist() == wanted
    marked = [row | {"fold": "Test" if row["id"] >= "030" else "train"} for row in rows]
    assert parts(marked, split="fold")[2].ids.tolist() == wanted
    with pytest.raises(UsageError, match=r"'030' is in both.*--data\.ids per-file"):
        parts(rows, test=test)
    assert parts(rows, test=test, ids="per-file")[2].ids[0] == "test/030"
    with pytest.raises(UsageError, match="group 'all' on both sides"):
        parts([row | {"patient": "all"} for row in marked], split="fold")


def test_a_split_in_time_tests_on_the_future():
    train, validation, test = parts(ward(), split="time")
    assert train.end.max() < validation.start.min() < validation.end.max() < test.start.min()
    assert (len(train), len(validation), len(test)) == (26, 6, 8)
    split = parts(ward(), test_from=3524)  # in the middle of a stay
    assert (split[2].ids[0], sum(map(len, split))) == ("036", 39)


def test_awkward_series_are_handled_and_reported():
    odd = [("blank", 70, ""), ("empty", "", "ill"), ("rare", 70, "rare")]
    rows = ward() + [
        {"id": i, "time": 1, "channel": "hr", "value": v, "label": c} for i, v, c in odd
    ]
    result = train(rows).result
    notes = "\n".join(result["notes"])
    assert sum(result["series"].values()) == 41
    assert result["classes"] == ["ill", "rare", "well"]
    for told in (
        "no label, of the ids blank",
        "no observations, of the ids empty",
        "not tested: rare",
        "imbalanced",
    ):
        assert told in notes


def test_inspect(cli):
    rows = ward() + [ward()[0] | {"time": -n, "value": -99.99} for n in (1, 2, 3)]
    facts = json.loads(cli(f"inspect {save(rows)} --json --plot plot.png").out)
    assert [facts[key] for key in ("series", "channels", "observations", "classes")] == [
        40,
        2,
        len(rows),
        2,
    ]
    assert facts["class_counts"] == {"well": 20, "ill": 20}
    assert facts["by_channel"]["hr"]["min"] == -99.99
    assert 0 < facts["gaps"]["min"] < facts["gaps"]["max"] < 48
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    assert "--data.missing 'hr=-99.99'" in cli("inspect ward.csv").out
    assert "recurs" in "".join(train(rows).result["notes"])
    assert "recurs" not in cli("inspect ward.csv --data.missing hr=-99.99").out


def test_a_built_in_data_sets_model_reads_files_too(cli):
    cli(f"{QUICK} --out run")
    write("t,value\n0,1\n1,2\n")
    assert len(parse(cli("predict run data.csv").out)) == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --data absent.csv", "No such file"),
        ("run --data ward.csv --dataset mpi", "not both"),
        ("run --labels ward.csv", "no --data"),
        ("run --data ward.csv --data.lable x", "Did you mean '--data.label'"),
        ("run --data ward.csv --data.ignore label", "has no labels"),
        ("run --data ward.csv --data.stride 2", "need --data.window"),
        ("run --data ward.csv --data.window soon", "a number and a unit"),
        ("run --data ward.csv --data.window 2h", "--data.time-unit"),
        ("run --data ward.csv --data.range hr=9", "LEAST:GREATEST"),
        ("run --data ward.csv --positive il", "Did you mean 'ill'"),
        ("run --data ward.csv ward.csv", "given twice"),
        ("predict absent ward.csv", "not a readable itsframe model"),
        ("predict ward.csv", "itsframe predict RUN_DIR DATA"),
        ("explain run --out a.gif", "must end in"),
    ],
)
def test_a_mistake_exits_with_2_and_leaves_nothing(cli, command, message):
    save(ward())
    assert message in cli(command, status=2).err
    assert not list(Path().glob("runs/*"))


def test_asas_trains_from_its_archive_and_label_table(cli, real_data):
    stem = Path(os.environ["ITSFRAME_DATA"], "asas", "asas_training_set")
    flags = f"--data {stem}.tar.gz --data.columns time,mag,err --labels {stem}_classes.dat"
    result = json.loads(cli(f"run {flags} --epochs 10 --json").out)
    assert (sum(result["series"].values()), len(result["classes"])) == (810, 28)
    assert result["metrics"]["validation"]["auroc"] > 0.6


def test_physionet_as_a_long_csv_gives_the_built_in_data_sets_model(real_data):
    series = resolve({"dataset": "physionet2012"}).choices["dataset"].build().read()
    flat = series.recordings
    rows = {
        "id": series.ids[flat.owners()],
        "hours": flat.time,
        "channel": np.array(flat.channels)[flat.channel],
    }
    blank = pa.table({"id": series.ids})  # a few stays have no observations
    both = [blank, pa.table(rows | {"value": flat.value})]
    write_csv(pa.concat_tables(both, promote_options="default"), "long.csv")
    part = np.where(series.notes["set"] == "a", "train", "test")
    pd.DataFrame({"id": series.ids, "label": series.labels, "split": part, **series.static}).to_csv(
        "labels.csv", index=False
    )
    quick, data = (
        {"model": {"plugin": "gru_d", "grid": 8}, "epochs": 1, "batch_size": 256},
        {"path": "long.csv", "static": list(series.static)},
    )
    exported = itsframe.run(data=data, labels="labels.csv", **quick)
    built_in = itsframe.run(dataset="physionet2012", **quick)
    assert exported.result["metrics"] == built_in.result["metrics"]


def test_predict_converts_units_of_time_or_asks():
    model = train(data={"time_unit": "h"}).classifier
    one = {"channel": ["hr"] * 2, "value": [70, 80]}
    hours, minutes = ({name: [0, end]} | one for name, end in (("time", 9), ("time_min", 540)))
    with pytest.warns(itsframe.DataWarning, match="lacks"):
        np.testing.assert_allclose(model.predict_proba(hours), model.predict_proba(minutes))
    renamed = [{"hours" if key == "time" else key: v for key, v in row.items()} for row in ward()]
    with pytest.raises(UsageError, match=r"--data\.time-unit"):
        train(renamed).classifier.predict(hours)


def test_series_are_not_merged_when_the_id_has_a_new_name():
    frame = {"mrn": [1, 2], "time": [0, 0], "channel": ["hr"] * 2, "value": [70, 80]}
    with pytest.raises(UsageError, match=r"no column 'id'.*--data\.id"):
        train().classifier.predict(frame)
