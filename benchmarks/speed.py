"""cavb beside ml4t-models, each model by itself, and each command at three sizes. Linux only.

Every measurement is a process of its own, with an empty compilation cache and nothing beside it.
"""

import argparse
import csv
import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from common import FIRST_SEED, Measured, measure, print_table

HERE = Path(__file__).parent
PEER = "ml4t-models[deep]==0.1.5"
SIZES = {"small": 300, "paper": 3000, "tenfold": 30_000}


class Bench:
    def __init__(self, asked: argparse.Namespace) -> None:
        self.asked, self.folder = asked, asked.folder.absolute() / "speed"
        self.folder.mkdir(parents=True, exist_ok=True)

    def panel(self, size: str) -> Path:
        path = self.folder / f"{size}.parquet"
        if not path.exists():
            shape = "--stocks", SIZES[size], "--months", 516, "--characteristics", 96
            self.command(
                f"simulate {size}", "simulate", "--out", path, "--seed", FIRST_SEED, *shape
            )
        return path

    def command(self, label: str, *arguments: object) -> Measured:
        return measure(label, "-m", "cavb", *arguments)

    def piece(self, name: str, *arguments: object) -> Measured:
        label = " ".join([name, *(getattr(each, "name", str(each)) for each in arguments)])
        return measure(label, HERE / "pieces.py", name, *arguments)

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return self.folder / name

    def study(self, models: str, factors: str) -> tuple[Measured, dict[tuple[str, int], float]]:
        """A whole command at the paper's size, and each model's total R²."""
        out, options = self.fresh(f"study-{models}"), ["--models", models, "--factors", factors]
        found = self.command(f"run {models}", "run", self.panel("paper"), "--out", out, *options)
        with (out / "metrics.csv").open() as file:
            scores = {(r["model"], int(r["k"])): float(r["total_r2"]) for r in csv.DictReader(file)}
        return found, scores

    def peer(self, model: str, k: int, *options: object, **settings: object) -> dict[str, float]:
        layout = "by-id" if model == "gan" else "by-place"
        if not (arrays := self.folder / layout).exists():
            self.piece("arrays", self.panel("paper"), arrays)
        script = "-W", "ignore", HERE / "peer.py", arrays, model, k, *options
        label = f"peer {model} K={k} {settings or ''}"
        found = measure(label, *script, "--settings", json.dumps(settings), python=self._python())
        return found.printed | {"gigabytes": found.gigabytes}

    def _python(self) -> Path:
        home = self.folder / "peer"
        if not (home / ".installed").exists():
            if not shutil.which(self.asked.python):
                raise SystemExit("The peer needs Python 3.12 or later. Name one with --python.")
            subprocess.run([self.asked.python, "-m", "venv", home], check=True)
            subprocess.run([home / "bin/pip", "install", "--quiet", PEER], check=True)
            (home / ".installed").touch()
        return home / "bin/python"


def versus(work: str, ours: dict[str, float], peer: dict[str, float]) -> list[str]:
    cells = [
        f"{each[name] * scale:.{digits}f}" if name in each else ""
        for name, scale, digits in (("seconds", 1, 1), ("total_r2", 100, 2), ("gigabytes", 1, 1))
        for each in (ours, peer)
    ]
    return [work, *cells[:2], f"{peer['seconds'] / ours['seconds']:.2f}×", *cells[2:]]


def peers(bench: Bench) -> None:
    def command(model: str) -> dict[str, float]:
        found, scores = bench.study(model, "6")
        return found._asdict() | {"total_r2": scores[model, 6]}

    def prepared(*arguments: object) -> dict[str, float]:
        found = bench.piece("prepared", bench.panel("paper"), *arguments)
        return found.printed | {"gigabytes": found.gigabytes}

    fits, whole = prepared("ipca", 6, 12), command("ipca")
    ipca, usual = bench.peer("ipca", 6), bench.peer("ipca", 6, tol=1e-6)
    cae, cavb = command("cae"), command("cavb")
    rival, hasty = bench.peer("cae", 6), bench.peer("cae", 6, patience=1)
    gan, other = prepared("gan", 1, 156), bench.peer("gan", 1, "--test-months", 156)
    rows = [
        versus("IPCA, prepared panel", fits, ipca),
        versus("… peer at its default tolerance", fits, usual),
        versus("IPCA, whole command", whole, ipca),
        versus("… peer at its default tolerance", whole, usual),
        versus("CAE, whole command", cae, rival),
        versus("… peer with a patience of 1", cae, hasty),
        versus("CAVB, whole command; peer's CAE", cavb, rival),
        versus("One GAN fit, K=1", gan, other),
    ]
    print_table("Beside ml4t-models", HEADER, rows)
    sharpes = (f"{each['factor_sharpe']:.2f}" for each in (gan, other))
    print("The discount factors' test Sharpe ratios are {} and the peer's {}.".format(*sharpes))
    if "paper" in bench.asked.parts:
        all_fits(bench, {("ipca", 6): ipca, ("cae", 6): rival})


def all_fits(bench: Bench, done: dict[tuple[str, int], dict[str, float]]) -> None:
    ours, scores = bench.study("paper", "1-6")
    keys = [(model, k) for model in ("ipca", "cae") for k in range(1, 7)]
    found = {key: done.get(key) or bench.peer(*key) for key in keys}
    peer = {
        "seconds": sum(each["seconds"] for each in found.values()),
        "gigabytes": max(each["gigabytes"] for each in found.values()),
    }
    print_table("The paper's study", HEADER, [versus("702 fits; peer's 156", ours._asdict(), peer)])
    rows = [
        [model, k, f"{100 * scores[model, k]:.2f}", f"{100 * each['total_r2']:.2f}"]
        for (model, k), each in found.items()
    ]
    print_table("Total R², %", ["Model", "K", "cavb", "Peer"], rows)
    print("Its report alone:")
    bench.command("report", "report", bench.folder / "study-paper")


def models(bench: Bench) -> None:
    print(bench.piece("models", bench.panel("paper")).output)


def sizes(bench: Bench) -> None:
    rows = []
    for size in bench.asked.sizes:
        panel, vendor = bench.panel(size), bench.folder / f"{size}.gkx.parquet"
        if not vendor.exists():
            bench.piece("vendor", panel, vendor)
        study, model = bench.folder / "study", bench.folder / "model"
        prepared, forecast = bench.folder / "prepared.parquet", bench.folder / "next.csv"
        p, s, m = (repr(str(path)) for path in (panel, study, model))
        works = {
            "prepare": (
                ["prepare", "gkx", vendor, "--out", prepared],
                f"prepare('gkx', {str(vendor)!r}, out={str(prepared)!r})",
            ),
            "run": (["run", panel, "--out", study], f"run({p}, {s}, quiet=True)"),
            "report": (["report", study], f"load({s}).save_report({s} + '/report.html')"),
            "predict": (
                ["predict", model, panel, "--out", forecast],
                f"predict({m}, {p}, {str(forecast)!r})",
            ),
        }
        for name, (arguments, call) in works.items():
            if name == "predict":
                fit = "fit", panel, "--out", bench.fresh("model"), "--model", "cavb"
                rows.append([size, "fit", *bench.command(f"fit {size}", *fit).cells, "", ""])
            rows.append([size, name])
            for way in (["-m", "cavb", *arguments], ["-c", f"import cavb; cavb.{call}"]):
                prepared.unlink(missing_ok=True)
                if name == "run":
                    bench.fresh("study")
                rows[-1] += measure(f"{name} {size} {way[0]}", *way).cells
    print_table("By size", ["Size", "Work", "Command, s", "GB", "API, s", "GB"], rows)


HEADER = ["Work", "cavb, s", "Peer, s", "Faster", "cavb, R²", "Peer, R²", "cavb, GB", "Peer, GB"]
PARTS: dict[str, Callable[[Bench], None]] = {"peers": peers, "models": models, "sizes": sizes}


def main() -> None:
    parts = [*PARTS, "paper"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts, dest="parts")
    parser.add_argument("--sizes", choices=SIZES, nargs="+", default=list(SIZES))
    parser.add_argument("--python", default="python3.12", help="For the peer's environment.")
    parser.add_argument("--folder", type=Path, default=Path("cavb-benchmarks"))
    bench = Bench(parser.parse_args())
    for name, part in PARTS.items():
        if name in bench.asked.parts:
            part(bench)
    if "paper" in bench.asked.parts and "peers" not in bench.asked.parts:
        all_fits(bench, {})


if __name__ == "__main__":
    main()
