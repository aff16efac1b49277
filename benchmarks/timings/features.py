"""Each feature through the command and through the API, on small and large panels."""

from pathlib import Path
from typing import NamedTuple

from common import measure, print_table

from timings.bench import Bench

LIMITS = """
sector_column = "sector"
spread_column = "spread"
volume_column = "dolvol"

[portfolio.core]
long_only = true
benchmark = "cap"
tracking_error = 0.03
max_active_weight = 0.01
max_sector_active = 0.02
max_turnover = 0.3
aum = 5e7
"""


class Work(NamedTuple):
    """`call` is the same work in Python, with a {} for each of the command's paths in turn."""

    arguments: list[object]
    call: str
    is_command: bool = True

    @property
    def code(self) -> str:
        paths = [repr(str(each)) for each in self.arguments if isinstance(each, Path)]
        return f"import cavb; cavb.{self.call.format(*paths)}"


def _works(bench: Bench, size: str) -> dict[str, Work]:
    """Later ones read what earlier ones wrote."""
    panel, place = bench.panel(size, "mispricing"), bench.folder.joinpath
    if not (vendor := place(f"{size}.gkx.parquet")).exists():
        bench.piece("vendor", bench.panel(size), vendor)
    (limits := place("limits.toml")).write_text(LIMITS)

    def run(models: str) -> Work:
        options = "--models", models, "--test-months", 156
        call = f"run({{}}, {{}}, models={models!r}, test_months=156)"
        return Work(["run", panel, "--out", place(models), *options], call)

    return {
        "prepare": Work(
            ["prepare", "gkx", vendor, "--out", place("prepared.parquet")],
            "prepare('gkx', {}, out={})",
        ),
        "describe": Work(["describe", panel, "--out", place("described")], "describe({}, {})"),
        "run, the nine rivals": run("rivals"),
        "run, cavb-alpha": run("cavb-alpha"),
        "run, ridge within limits": Work(
            ["run", panel, "--out", place("limits"), "--config", limits, "--models", "ridge"],
            "run({}, {}, config={}, models='ridge')",
        ),
        "report": Work(
            ["report", place("rivals"), "--out", place("page.html")], "load({}).save_report({})"
        ),
        "compare": Work(
            ["compare", place("rivals"), place("cavb-alpha"), "--out", place("both.html")],
            "compare([{}, {}], {})",
        ),
        "fit, cavb-alpha": Work(
            ["fit", panel, "--out", place("model"), "--model", "cavb-alpha"],
            "fit({}, {}, model='cavb-alpha')",
        ),
        "predict": Work(
            ["predict", place("model"), panel, "--out", place("next.csv")], "predict({}, {}, {})"
        ),
        "estimator IPCA": Work([panel], "IPCA().fit({})", is_command=False),
        "estimator CAVB": Work([panel], "CAVB().fit({})", is_command=False),
    }


def _timed(bench: Bench, label: str, work: Work, *way: object) -> list[str]:
    if "--out" in work.arguments:
        bench.fresh(Path(str(work.arguments[work.arguments.index("--out") + 1])).name)
    return measure(label, *way).cells


def each_feature(bench: Bench) -> None:
    for size in bench.asked.sizes:
        rows = []
        for name, work in _works(bench, size).items():
            command = ["", ""]
            if work.is_command:
                command = _timed(bench, f"{name}, command", work, "-m", "cavb", *work.arguments)
            rows.append([name, *command, *_timed(bench, f"{name}, API", work, "-c", work.code)])
        print_table(f"The {size} size", ["Work", "Command, s", "GB", "API, s", "GB"], rows)
