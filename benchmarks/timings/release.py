"""A small study, and a large one run again at another cost, beside an earlier commit."""

import subprocess
import sys
from pathlib import Path

import polars as pl
from common import measure, print_table

from timings.bench import HERE, Bench, header, versus

# What earlier releases need, and this one does not install.
DROPPED = ("arch",)


def _checked_out(bench: Bench) -> Path:
    folder = bench.fresh("release")
    folder.mkdir()
    archive = subprocess.check_output(
        ["git", "archive", bench.asked.release, "src"], cwd=HERE.parent
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    install = "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder / "src"
    subprocess.run([sys.executable, *install, *DROPPED], check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder / "src"


def _timings(bench: Bench, label: str, source: Path) -> list[dict[str, float]]:
    def run(size: str, out: Path, *options: object) -> dict[str, float]:
        arguments = "-m", "cavb", "run", bench.panel(size), "--out", out, *options
        found = measure(f"{label}, {size} {options or ''}", *arguments, PYTHONPATH=str(source))
        scores = pl.read_csv(out / "metrics.csv").row(
            by_predicate=pl.col("model") == "cavb", named=True
        )
        return found._asdict() | scores

    small, out = run("small", bench.fresh("study")), bench.fresh("study-again")
    return [small, run("paper", out), run("paper", out, "--cost-bps", 10)]


def beside_the_release(bench: Bench) -> None:
    ours = _timings(bench, "now", HERE.parent / "src")
    earlier = _timings(bench, bench.asked.release, _checked_out(bench))
    works = "300 stocks", "3,000 stocks", "… again, at another cost"
    rows = [versus(*each, "total_r2") for each in zip(works, ours, earlier, strict=True)]
    print_table("`cavb run` with its default models", header("Release", "CAVB's total R²"), rows)
