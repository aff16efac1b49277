"""The paper's models beside ml4t-models, which runs in an environment of its own."""

import json
import shutil
import subprocess
from functools import cache
from pathlib import Path

from common import measure, print_table

from timings.bench import HERE, Bench, header, versus

PEER = "ml4t-models[deep]==0.1.5", "lightgbm", "pandas", "pyarrow"
HEADER = header("Peer", "total R²")


def _python(bench: Bench) -> Path:
    home = bench.folder / "peer"
    if not (home / ".installed").exists():
        if not shutil.which(bench.asked.python):
            raise SystemExit("The peer needs Python 3.12 or later. Name one with --python.")
        subprocess.run([bench.asked.python, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *PEER], check=True)
        (home / ".installed").touch()
    return home / "bin/python"


@cache
def _peer(
    bench: Bench, model: str, k: int, *options: object, from_file: bool = False, **settings: object
) -> dict[str, float]:
    source = bench.folder / ("by-id" if model == "gan" else "by-place")
    if from_file:
        source = bench.panel("paper")
    elif not source.exists():
        bench.piece("arrays", bench.panel("paper"), source)
    script = "-W", "ignore", HERE / "peer.py", source, model, k, *options
    label = f"peer {model} K={k} {settings or ''}"
    found = measure(label, *script, "--settings", json.dumps(settings), python=_python(bench))
    return found.printed | {"gigabytes": found.gigabytes}


def _command(bench: Bench, model: str) -> dict[str, float]:
    found, scores = bench.study(model, "--factors", 6)
    return found._asdict() | scores.row(0, named=True)


def _prepared(bench: Bench, *arguments: object) -> dict[str, float]:
    found = bench.piece("prepared", bench.panel("paper"), *arguments)
    return found.printed | {"gigabytes": found.gigabytes}


def studies(bench: Bench) -> None:
    ipca, cae = _prepared(bench, "ipca", 6, 12), _peer(bench, "cae", 6)
    loaded = ipca | {"seconds": ipca["loading"] + ipca["seconds"]}
    with_pandas = _peer(bench, "ipca", 6, from_file=True)
    pairs = {
        "IPCA, from a prepared panel": (ipca, _peer(bench, "ipca", 6)),
        "IPCA, from the file to the forecasts": (loaded, with_pandas),
        "IPCA, whole command; peer from the file": (_command(bench, "ipca"), with_pandas),
        "CAE, whole command": (_command(bench, "cae"), cae),
        "CAVB, whole command; peer's CAE": (_command(bench, "cavb"), cae),
    }
    rows = [versus(work, *pair, "total_r2") for work, pair in pairs.items()]
    print_table("Beside ml4t-models", HEADER, rows)


def gan(bench: Bench) -> None:
    pair = _prepared(bench, "gan", 1, 156), _peer(bench, "gan", 1, "--test-months", 156)
    print_table("The GAN", HEADER, [versus("One fit, K=1", *pair, "total_r2")])
    sharpes = (f"{each['factor_sharpe']:.2f}" for each in pair)
    print("The discount factors' test Sharpe ratios are {} and the peer's {}.".format(*sharpes))


def all_fits(bench: Bench) -> None:
    ours, scores = bench.study("paper", "--factors", "1-6")
    found = {(model, k): _peer(bench, model, k) for model in ("ipca", "cae") for k in range(1, 7)}
    peer = {
        "seconds": sum(each["seconds"] for each in found.values()),
        "gigabytes": max(each["gigabytes"] for each in found.values()),
    }
    whole = versus("702 fits; peer's 156", ours._asdict(), peer, "total_r2")
    print_table("The paper's study", HEADER, [whole])
    rows = [
        [model, k, f"{100 * own:.2f}", f"{100 * found[model, k]['total_r2']:.2f}"]
        for model, k, own in scores.select("model", "k", "total_r2").rows()
        if (model, k) in found
    ]
    print_table("Total R², %", ["Model", "K", "cavb", "Peer"], rows)
    bench.command("its report alone", "report", bench.folder / "study-paper")
