"""The examples in the docs run as they are written."""

import re
import runpy
import tarfile
import textwrap
import tomllib
from pathlib import Path

import numpy as np
import pytest

from itsframe.bench.suite import Suite, shipped
from itsframe.config import resolve
from tables import parse, save, ward, write

ROOT = Path(__file__).parent.parent
FEW_EPOCHS = "run --data", "run --epochs 2 --data"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_readmes_python(capsys):
    exec(blocks("README.md", "python")[0], {})
    assert float(capsys.readouterr().out.split()[0]) > 0.6


def test_the_config_file():
    config = resolve(tomllib.loads(blocks("docs/running.md", "toml")[0]))
    assert config.choices["dataset"].options.signal_width == 0.04


def run_commands(cli, page, *replacements):
    text = "\n".join(block.strip() for block in blocks(page, "sh"))
    for old, new in replacements:
        text = text.replace(old, new)
    return [cli(line.strip().removeprefix("itsframe ")) for line in text.splitlines()]


def test_the_plugin_tutorial(cli, monkeypatch):
    receptor, in_python, under_pytest, data, listener = blocks("docs/plugins.md", "python")
    assert len(receptor.splitlines()) <= 30
    for name, code in {"window_mean": receptor, "sources": data, "listener": listener}.items():
        Path(f"{name}.py").write_text(code)
    checked, helped, _, made = run_commands(cli, "docs/plugins.md")
    assert "All 11 checks passed" in checked.out
    assert "--receptor.width" in helped.out
    assert "pip install -e" in made.out
    config = tomllib.loads(Path("runs/cat-mpi-1/config.toml").read_text())
    assert config["receptor"] == {"plugin": "window_mean", "width": 0.1}

    Path("a.jsonl").write_text('{"time": 1, "x": 2}\n{"time": 2, "x": 3}')
    assert "2 observations" in cli("inspect a.jsonl --plugin sources.py").out
    printed = cli("run --plugin sources.py --plugin listener.py --dataset wards --epochs 30")
    assert "validation accuracy 1.0\n" in printed.err

    monkeypatch.syspath_prepend(Path.cwd())
    exec(in_python + under_pytest, names := {})
    assert type(names["run"].classifier.model.receptor) is names["WindowMean"]
    for check in names["test_the_contract"].pytestmark[0].args[1]:
        names["test_the_contract"](check)


@pytest.mark.parametrize("name", ["components", "leaderboard"])
def test_a_generated_page_is_fresh(name):
    page = runpy.run_path(str(ROOT / f"docs/{name}.py"))["page"]()
    assert (ROOT / f"docs/{name}.md").read_text("utf-8") == page, f"Run docs/{name}.py"


def test_every_link_leads_to_a_file_and_a_heading():
    for page in ROOT / "README.md", *ROOT.glob("docs/**/*.md"):
        for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), (page.name, link)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, (page.name, link)


@pytest.mark.filterwarnings("ignore:A strong signal")
def test_the_scikit_learn_example(capsys):
    exec(blocks("docs/your-data.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("[0 1 0 1] {'id': '0'")


def example_table(page, number, rows):
    """The page's own lines, and then more rows like them."""
    shown = textwrap.dedent(blocks(f"docs/how-to/{page}.md", "csv")[number])
    return shown + "".join(",".join(map(str, row)) + "\n" for row in rows)


def follow(cli, page):
    return run_commands(cli, f"docs/how-to/{page}.md", FEW_EPOCHS)


def test_the_clinical_how_to(cli):
    noise, stays = np.random.default_rng(0).normal, range(2, 40)
    events = [
        (f"s{n}", f"2024-03-0{day} 08:00", "heart_rate", noise(80)) for n in stays for day in "123"
    ]
    write(example_table("clinical", 0, events), "events.csv")
    facts = [(f"s{n}", f"p{n // 2}", n + 40, "MICU", 3, ("no", "yes")[n % 3 == 0]) for n in stays]
    write(example_table("clinical", 1, facts), "stays.csv")
    _, trained, *_ = follow(cli, "clinical")
    assert "group = patient_id" in trained.err
    assert "leave out 38 of 117 rows" in trained.err
    assert len(parse(Path("risks.csv").read_text())) == 39


def test_the_wearables_how_to(cli):
    noise = np.random.default_rng(0).normal
    for person in range(1, 6):
        times = (f"2024-03-02T{15 + m // 60}:{m % 60:02}:00Z" for m in range(180))
        rows = [
            (t, noise(), noise(), 80, ("walking", "sitting")[m // 40 % 2])
            for m, t in enumerate(times)
        ]
        write(example_table("wearables", 0, rows), f"logs/p0{person}_week1.csv")
    follow(cli, "wearables")
    assert parse(Path("timeline.csv").read_text())[0]["time"] == "2024-03-02 14:35:00Z"


def test_the_light_curve_how_to(cli):
    noise, stars = np.random.default_rng(0).normal, range(215153, 215183)
    with tarfile.open("stars.tar.gz", "w:gz") as archive:
        for star in stars:
            rows = [(1870 + night, noise(11), 0.02) for night in range(9)]
            archive.add(write(example_table("light-curves", 0, rows), f"{star}.dat"))
    classes = [(f"{star}.dat", ("RR_Lyrae", "Mira")[star % 2]) for star in stars[1:]]
    write(example_table("light-curves", 1, classes), "classes.csv")
    inspected, *_ = follow(cli, "light-curves")
    assert "uncertainty = err" in inspected.out
    assert len(parse(Path("stars.csv").read_text())) == 30


@pytest.mark.parametrize("page", ["long-series", "sparse-channels", "interactions"])
def test_the_other_how_tos(cli, page):
    rows = [row | {"channel": row["channel"].replace("temp", "rent")} for row in ward(12)]
    for name in "recordings", "tracts":
        save(rows, f"{name}.csv")
    save([{k: v for k, v in row.items() if k != "label"} for row in rows], "genes.csv")
    save([{"id": row["id"], "label": row["label"]} for row in rows], "classes.csv")
    quick = {
        "long-series": ("--model.kind", "--model.steps 3 --model.kind"),
        "sparse-channels": ("--imputer ", "--imputer.steps 1 --imputer "),
        "interactions": ("--out", "--method.steps 1 --method.penalties 2 --out"),
    }
    printed = run_commands(cli, f"docs/how-to/{page}.md", quick[page], FEW_EPOCHS)
    assert all("Saved" in each.err for each in printed)


def test_the_example_suite_and_the_sizes_of_the_shipped_ones():
    cells = Suite.read(write(blocks("docs/benchmarks.md", "toml")[0], "mine.toml")).cells({})
    assert len(cells) == 3 * (2 * 3 + 2 * 4)
    page = (ROOT / "docs/benchmarks.md").read_text("utf-8")
    for name in shipped():
        runs = {repr(cell.config.to_dict()) for cell in Suite.read(name).cells({})}
        assert f"| `{name}` | {len(runs)} |" in page
