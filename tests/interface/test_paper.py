"""examples/paper.py goes from a panel to a paper that compiles."""

import runpy
from pathlib import Path

from typesetting import compiled, require_program

import cavb
from cavb.execution import choice

SCRIPT = Path(__file__).parents[2] / "examples/paper.py"


def test_the_example_is_short():
    assert len(SCRIPT.read_text(encoding="utf-8").splitlines()) < 60


def test_the_example_makes_a_paper_that_compiles(tmp_path, monkeypatch):
    require_program("pdflatex")
    require_program("chromium", "chromium-browser", "google-chrome")
    panel = cavb.simulate(stocks=60, months=146, characteristics=8).panel
    panel.rename({"size": "β_size %", "value": "價值 & é"}).write_parquet(tmp_path / "p.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(choice, "cpu_count", lambda: 1)
    monkeypatch.setattr("sys.argv", ["paper.py", "p.parquet", "--models", "ipca,pca,ridge"])
    runpy.run_path(str(SCRIPT))
    labels = compiled(tmp_path / "paper/main.tex")
    tables = {label: number for label, number in labels.items() if label.startswith("tab:")}
    assert sorted(tables.values()) == list(range(1, 14)) and len(labels) == 15
    assert (tmp_path / "paper/main.pdf").stat().st_size
