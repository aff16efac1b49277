"""The account of a loaded panel as text, for `cavb check`."""

from collections.abc import Mapping, Sequence
from typing import Any

from cavb.data.load import LoadedPanel
from cavb.words import counted

_PERIODS = 15


def overview(loaded: LoadedPanel, unusable: Mapping[str, str], first_test: str | None) -> str:
    """`unusable` gives the reason for each characteristic that the first window leaves out."""
    checks, timing = loaded.checks, loaded.checks["timing"]
    row_counts = checks["rows_used"] | {
        f"left out: {why}": n for why, n in checks["rows_dropped"].items()
    }
    characteristics = [
        (c["name"], f"{c['coverage']:.1%}", c["from"] or "never", unusable.get(c["name"], ""))
        for c in checks["characteristics"]
    ]
    gains = checks.get("large_gains", {}).get("largest", [])
    sections = {
        "Timing": [f"{timing['name']}: {timing['meaning']}.", timing["example"]],
        f"Rows ({checks['rows_read']:,} read)": aligned(
            [(fate, f"{n:,}") for fate, n in row_counts.items() if n]
        ),
        "Coverage over time": aligned(
            [
                ("return months", "stocks a month", "with a return", "values present"),
                *_periods(checks["years"]),
            ]
        ),
        "Characteristics": aligned(
            [("name", "present", "from", "left out of the first window as"), *characteristics]
            if unusable
            else [("name", "present", "from"), *(row[:3] for row in characteristics)]
        ),
        "Strongest rank correlations with the coming return (sampled)": aligned(
            [(p["name"], f"{p['correlation']:+.3f}") for p in checks["strongest_predictors"]]
        ),
        "Largest gains, all kept": aligned(
            [(f"id {gain['id']}", gain["month"], f"{gain['ret']:+,.0%}") for gain in gains]
        ),
        "How it was prepared": checks["prepared"],
        "First test month": [f"{first_test}, in a run with these settings."] * bool(first_test),
        "Notes": loaded.notes,
    }
    lines = [
        f"{loaded.name} passes: {counted(checks['stocks'], 'stock')}, "
        f"{counted(len(characteristics), 'characteristic')}, returns from "
        f"{checks['months']['first']} to {checks['months']['last']}."
    ]
    for title, body in sections.items():
        if body:
            lines += ["", title, *(f"  {line}" for line in body)]
    return "\n".join(lines)


def _periods(years: Sequence[Mapping[str, Any]]) -> list[tuple[str, ...]]:
    """Years in runs, so that a long history fits on a screen."""
    length = -(-len(years) // _PERIODS)
    rows: list[tuple[str, ...]] = []
    for start in range(0, len(years), length):
        run = years[start : start + length]
        size = max(sum(year["rows"] for year in run), 1)
        fewest, most = min(y["fewest_stocks"] for y in run), max(y["most_stocks"] for y in run)
        shares = (
            sum(y[key] * y["rows"] for y in run) / size for key in ("with_return", "coverage")
        )
        label = "-".join(dict.fromkeys(str(year["year"]) for year in (run[0], run[-1])))
        rows.append((label, f"{fewest:,} to {most:,}", *(f"{share:.1%}" for share in shares)))
    return rows


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]
