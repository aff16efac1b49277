"""The panels that are timed, and the ways to run cavb on them."""

import argparse
import shutil
from pathlib import Path

import polars as pl
from common import FIRST_SEED, Measured, measure

HERE = Path(__file__).parent.parent
SIZES = {"small": 300, "paper": 3000, "tenfold": 30_000}


class Bench:
    def __init__(self, asked: argparse.Namespace) -> None:
        self.asked, self.folder = asked, asked.folder.absolute() / "speed"
        self.folder.mkdir(parents=True, exist_ok=True)

    def panel(self, size: str, design: str = "equity") -> Path:
        return self.simulated(SIZES[size], 516, 96, design)

    def simulated(self, stocks: int, months: int, columns: int, design: str = "equity") -> Path:
        path = self.folder / f"{design}-{stocks}-{months}-{columns}.parquet"
        if not path.exists():
            shape = "--stocks", stocks, "--months", months, "--characteristics", columns
            options = "--out", path, "--design", design, "--seed", FIRST_SEED, *shape
            self.command(f"simulate {path.stem}", "simulate", *options)
        return path

    def command(self, label: str, *arguments: object) -> Measured:
        return measure(label, "-m", "cavb", *arguments)

    def piece(self, name: str, *arguments: object) -> Measured:
        label = " ".join([name, *(getattr(each, "name", str(each)) for each in arguments)])
        return measure(label, HERE / "pieces.py", name, *arguments)

    def fresh(self, name: str) -> Path:
        """A place with nothing in it."""
        path = self.folder / name
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        return path

    def study(self, models: str, *options: object) -> tuple[Measured, pl.DataFrame]:
        """A whole command at the paper's size, and its scores."""
        out = self.fresh(f"study-{models}")
        run = "run", self.panel("paper"), "--out", out, "--models", models, *options
        return self.command(f"run {models}", *run), pl.read_csv(out / "metrics.csv")


def header(rival: str, score: str) -> list[str]:
    pairs = [f"{who}, {unit}" for unit in ("s", score, "GB") for who in ("cavb", rival)]
    return ["Work", *pairs[:2], "Faster", *pairs[2:]]


def versus(work: str, ours: dict[str, float], rival: dict[str, float], score: str) -> list[str]:
    """A row under `header`, with the `score` in percent."""
    cells = [
        f"{each[name] * scale:.{digits}f}" if name in each else ""
        for name, scale, digits in (("seconds", 1, 1), (score, 100, 3), ("gigabytes", 1, 1))
        for each in (ours, rival)
    ]
    return [work, *cells[:2], f"{rival['seconds'] / ours['seconds']:.2f}×", *cells[2:]]
