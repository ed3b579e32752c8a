import gzip
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats

import itsframe
from helpers import QUICK
from itsframe.bench.ledger import Entry, Ledger
from itsframe.report.statistics import Estimate, Ranks
from tables import parse, save, train, ward

RESULT = json.loads((Path(__file__).parent / "fixtures/format_1/result.json").read_text())
SCORES = {"good": [0.9, 0.8, 0.85], "poor": [0.7, 0.65, 0.6]}


def record(folder="out", scores=SCORES, dataset="task", sweep=None, **changes):
    """Results as `bench` leaves them. A score of None is a failure."""
    ledger, entries = Ledger(Path(folder)), []
    for model, each in scores.items():
        for seed, score in enumerate(each):
            key = f"{len(ledger.entries()) + len(entries):x}"
            cell = {"dataset": dataset, "model": model, "sweep": sweep or {}, "seed": seed}
            entries.append(Entry(**cell, key=key, reference="good"))
            result = RESULT | {
                "config": RESULT["config"] | {"seed": seed},
                "metrics": {"test": {"accuracy": score, "log_loss": score}},
                "fingerprints": {"data": "same", "split": str(seed)},
            }
            files = {"result.json": json.dumps(result | changes).encode()}
            ledger.store(key, {"failure.txt": b"It broke."} if score is None else files)
    ledger.enter(entries)


def test_intervals_and_paired_differences_are_students(cli):
    record()
    good, poor = parse(cli("report out --format csv").out)
    assert [(row["model"], row["rank"]) for row in (good, poor)] == [("good", "1"), ("poor", "2")]
    interval = stats.ttest_rel(SCORES["poor"], SCORES["good"]).confidence_interval()
    difference, margin = float(poor["difference"]), float(poor["difference_margin"])
    assert (difference - margin, difference + margin) == pytest.approx(interval)
    assert float(good["margin"]) == pytest.approx(stats.sem(SCORES["good"]) * stats.t.ppf(0.975, 2))
    assert parse(cli("report out --format csv --metric log_loss").out)[0]["model"] == "poor"
    assert Estimate.of([0.5]) == (0.5, None)


def test_mean_ranks_follow_friedman_and_nemenyi():
    errors = np.random.default_rng(0).normal([0, 0.5, 2, 2.2], 0.5, (14, 4)).round(1)
    ranks = Ranks.of("abcd", errors)
    assert ranks.p_value == pytest.approx(stats.friedmanchisquare(*errors.T).pvalue)
    assert ranks.critical_difference == pytest.approx(2.569 * (4 * 5 / (6 * 14)) ** 0.5, abs=1e-3)
    a, b, c, d = ranks.means.values()
    assert ranks.cliques() == [(a, b), (b, c), (c, d)]
    assert ranks._replace(p_value=0.5).cliques() == [(a, d)]


def test_folders_merge_and_a_row_that_lacks_a_seed_is_not_ranked(cli):
    record()
    record("theirs", {"good": SCORES["good"], "lucky": [0.99, None, 0.99]})
    rows = parse(cli("report out theirs --format csv").out)
    assert [(row["model"], row["rank"], row["seeds"], row["remark"]) for row in rows] == [
        ("good", "1", "0 1 2", ""),
        ("poor", "2", "0 1 2", ""),
        ("lucky", "", "0 2", "1 failed"),
    ]


def test_a_capped_row_is_marked_and_not_ranked_and_fewer_seeds_can_be_chosen(cli):
    for dataset in "task", "other":
        record(scores=SCORES | {"few": [0.99, 0.99]}, dataset=dataset)
        record(scores={"cut": [1, 1, 1]}, dataset=dataset, capped=True)
    summary = cli("report out --summary --format markdown").out
    assert "| 1.0 | good | 0.850 | 0.850 |" in summary
    assert "| - | cut | 1.000 (3 capped) |" in summary
    assert "| - | few | 0.990 (seeds 0, 1) |" in summary
    assert "2.0        poor" in cli("report out --summary --datasets task").out
    rows = parse(cli("report out --format csv --seeds 0,1 --datasets task --models few,cut").out)
    assert [(row["model"], row["rank"]) for row in rows] == [("few", "1"), ("cut", "")]
    assert "No result is of the model 'god'" in cli("report out --models god", status=2).err


def test_a_bundle_gives_the_report_of_its_folders(cli):
    record(sweep={"epochs": 3})
    record("theirs", {"good": [None], "broken": [0.5, None]}, sweep={"epochs": 3})
    cli("report theirs out --out all.json.gz")
    assert cli("report all.json.gz --format csv").out == cli("report theirs out --format csv").out
    assert "It broke." in cli("report all.json.gz out").out
    whole = Path("all.json.gz").read_bytes()
    for content in whole[:-20], b"text", gzip.compress(b"[]"):
        Path("bad.json.gz").write_bytes(content)
        assert "nor a sound bundle" in cli("report bad.json.gz", status=2).err
    Path("new.json.gz").write_bytes(gzip.compress(b'{"format_version": 2}'))
    assert "format version 2" in cli("report new.json.gz", status=2).err


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        ("new", {"fingerprints": {"data": "other", "split": "0"}}, "their data differ"),
        ("new", {"fingerprints": {"data": "same", "split": "other"}}, "their splits differ"),
        ("good", {"fingerprints": {"data": "same", "split": "other"}}, "data or splits differ"),
        ("good", {"config": RESULT["config"] | {"epochs": 999}}, "cannot be pooled"),
        ("new", {"format_version": 2}, "format version 2"),
    ],
)
def test_what_cannot_be_compared_is_refused(cli, model, changes, message):
    record()
    record("theirs", {model: [0.5]}, **changes)
    assert message in cli("report out theirs", status=2).err


def test_each_rows_command_repeats_it(cli):
    cli(f"{QUICK} --seed 3 --receptor.no-density --policy rloo --out runs/a")
    cli(f"{QUICK} --seed 3 --model gru_dt --transition.size 8 --out runs/b")
    train(out="runs/c", data={"missing": "-1", "split": "time"}, model="gru_mean")
    rows = parse(cli("report runs --format csv").out)
    for number, row in enumerate(rows):
        cli(f"{row['command'].removeprefix('itsframe ')} --out again/{number}")
    first, again = (
        {path.read_bytes() for path in Path(top).glob("*/model.*")} for top in ("runs", "again")
    )
    assert (len(first), first) == (3, again)
    assert max(len(shlex.split(row["command"])) for row in rows) <= 20


def test_names_stay_text_in_every_format(cli):
    record(scores={"good": [0.9], "=a|b_& <i>$x$": [0.8]})
    assert r"| =a\|b\_\& \<i\>\$x\$ | 0.800 |" in cli("report out --format markdown").out
    assert (
        r"=a\textbar{}b\_\& \textless{}i\textgreater{}\$x\$ & 0.800 & $-$0.100"
        in cli("report out --format latex").out
    )
    assert parse(cli("report out --format csv").out)[1]["model"].startswith("'=a")
    assert "<i>" not in cli("report out --format html").out


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_the_pages_work_in_a_browser_and_load_nothing(cli):
    for width in 0.1, 0.2:
        record(scores=SCORES | {"broken": [None]}, sweep={"dataset.signal_width": width})
    cli("report out --out report.html --figures figures")
    assert len(list(Path("figures").glob("*.pdf"))) == 3
    itsframe.explain(train().classifier, save(ward(2))).save("explain.html")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        for name, pictures, text in ("report", 3, "It broke."), ("explain", 2, "Glimpse"):
            page, address, heard = browser.new_page(), Path(f"{name}.html").resolve().as_uri(), []
            for event in "console", "pageerror", "request":
                page.on(
                    event,
                    lambda message, heard=heard: heard.append(getattr(message, "url", message)),
                )
            page.goto(address)
            assert [what for what in heard if not str(what).startswith("data:")] == [address]
            assert (
                page.evaluate("[...document.images].map(i => i.naturalWidth > 0)")
                == [True] * pictures
            )
            assert text in page.inner_text("main")
