import re
from pathlib import Path

import numpy as np
import pytest

import itsframe
from tables import parse, save, train, ward

pytestmark = pytest.mark.usefixtures("unchecked_shapes")


def test_explain_gives_the_moments_in_the_users_own_time(cli):
    run = train(out="run")
    rows = parse(cli("explain run").out)
    assert [row["id"] for row in rows[::4]] == run.test.ids.tolist()
    start, span = run.test.start[0], run.test.end[0] - run.test.start[0]
    batch = next(itsframe.Batch.split(run.classifier.store(run.test), 1))
    moments = start + span * run.classifier.model.roll(batch).moments.detach().numpy()[:, 0]
    assert [float(row["moment"]) for row in rows[:4]] == pytest.approx(moments, abs=0.01)
    assert float(rows[0]["end"]) - float(rows[0]["start"]) == pytest.approx(0.2 * span, abs=0.02)
    cli("explain run ward.csv --id 003 --out one.png")
    assert Path("one.png").read_bytes().startswith(b"\x89PNG")
    assert "No series has the id '3'" in cli("explain run ward.csv --id 3", status=2).err


def test_a_series_is_explained_alike_alone_and_among_others():
    classifier, data = train().classifier, save(ward(4))
    alone = itsframe.explain(classifier, data, ids="002").rows()
    among = [row for row in itsframe.explain(classifier, data).rows() if row["id"] == "002"]
    assert len(alone) == 4
    for key in "probability", "importance":
        assert [row[key] for row in alone] == pytest.approx([r[key] for r in among], abs=1e-5)


def test_occlusion_finds_the_stretch_that_matters():
    generator, times = np.random.default_rng(0), np.arange(32.0)
    values = generator.normal(0, 0.1, (60, 32)) + 3 * np.outer(np.arange(60) % 2, (times == 21))
    model = itsframe.ITSClassifier("gru_mean", epochs=30, learning_rate=0.02).fit(
        values, np.arange(60) % 2
    )
    rows = itsframe.explain(model, values, ids=[1]).rows()
    top = max(rows, key=lambda row: row["importance"])
    assert (len(rows), top["moment"], top["label"]) == (16, "", "1")
    assert float(top["start"]) < 21 < float(top["end"])
    assert top["importance"] > 0.5


def test_ids_and_labels_stay_text_in_a_page_and_a_spreadsheet(cli):
    names = {"000": "<script>$\\x$", "001": "=1+1"}
    rows = [
        row | {"id": names.get(row["id"], row["id"]), "label": f"@{row['label']}<b>"}
        for row in ward()
    ]
    train(rows, out="run")
    cli("explain run ward.csv --limit 2 --out page.html")
    page = Path("page.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|<b>|(src|href)=\"(?!data:)", page)
    cli("explain run ward.csv --limit 1 --out page.svg")
    for command in "predict", "explain":
        row = next(row for row in parse(cli(f"{command} run ward.csv").out) if "1+1" in row["id"])
        assert (row["id"], row["label"][:2]) == ("'=1+1", "'@")


def test_explain_refuses_to_guess_the_test_series_of_changed_data(cli):
    train(out="run")
    save(ward(50))
    assert "data has changed" in cli("explain run", status=2).err
