"""What knowing the costs is worth, on a real panel with quoted spreads and volumes.

    python benchmarks/manager.py taiwan_stocks.parquet --model cavb-alpha

The panel needs the columns sector, spread and dolvol. One set of fits is traded twice: first to
find the AUM at which costs take half of the deciles' profit, and then at that AUM.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl
from common import SPLITS, print_table

import cavb
from cavb.evaluation.intervals import Ratios
from cavb.evaluation.net_returns import charged
from cavb.portfolio.backtest import sharpe_ratio

SIDES = {"sector_column": "sector", "spread_column": "spread", "volume_column": "dolvol"}
CORE = {"long_only": True, "benchmark": "equal", "tracking_error": 0.04}
# Impact grows faster than risk, so the optimiser gets the banded rule's risk, and the deciles'.
PORTFOLIOS = {
    "calm": {"volatility": 0.03},
    "calm-blind": {"volatility": 0.03, "ignore_costs": True},
    "bold": {"volatility": 0.1},
    "bold-blind": {"volatility": 0.1, "ignore_costs": True},
    "core": CORE,
    "core-blind": CORE | {"ignore_costs": True},
}


def months_of(study: cavb.Study, portfolio: str, aum: float | None = None) -> pl.DataFrame:
    records = charged(study.backtests, study.manifest["settings"], aum)
    return records.filter(pl.col("weighting").fill_null("equal") == "equal", portfolio=portfolio)


def halving_aum(study: cavb.Study) -> float:
    """Impact grows as the root of the AUM, and no other cost depends on it."""
    deciles = months_of(study, "long_short", aum=1.0).filter("microcaps").mean()
    room = (deciles["gross"] / 2 - deciles["cost"] + deciles["impact"]).item()
    if room <= 0:
        sys.exit("Costs take half of the deciles' profit at any AUM. Lower --cost-bps.")
    return float(f"{(room / deciles['impact'].item()) ** 2:.3g}")


def compare(
    title: str, ratio: str, records: dict[str, pl.DataFrame], benchmark: np.ndarray | float = 0.0
) -> None:
    """Each row's p-value is for the difference of its ratio from the first row's."""
    nets = np.array([record["net"].to_numpy() - benchmark for record in records.values()])
    others = np.arange(1, len(nets))
    p_values = Ratios.sharpe(nets.T).differences(0 * others, others).p_value
    rows = [
        [
            label,
            f"{12 * (record['gross'].to_numpy() - benchmark).mean():.1%}",
            f"{12 * record['cost'].to_numpy().mean():.1%}",
            f"{np.sqrt(12) * net.std(ddof=1):.1%}",
            f"{record['turnover'].to_numpy().mean():.2f}",
            f"{sharpe_ratio(net):.2f}",
            p_value,
        ]
        for (label, record), net, p_value in zip(
            records.items(), nets, ["", *(f"{p:.3f}" for p in p_values)], strict=True
        )
    ]
    print_table(title, ["Portfolio", "Before costs", "Costs", "Risk", "Turnover", ratio, "p"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel", type=Path)
    parser.add_argument("--model", default="cavb-alpha")
    parser.add_argument("--cost-bps", type=float, default=0, help="On top of spreads and impact.")
    parser.add_argument("--end", metavar="YYYY-MM")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--folder", type=Path, default=Path("cavb-benchmarks"), help="Keeps fits.")
    asked = parser.parse_args()
    options = {"models": asked.model, "cost_bps": asked.cost_bps, "end": asked.end, "rules": True}
    options |= {"jobs": asked.jobs, "quiet": True, **SPLITS["Taiwan"][1], **SIDES}
    small = cavb.run(asked.panel, asked.folder / "manager", **options)
    aum = halving_aum(small)
    large = cavb.run(
        asked.panel, asked.folder / "manager", aum=aum, portfolio=PORTFOLIOS, **options
    )
    print(f"{asked.model}, {large.manifest['test_months']}, at an AUM of {aum:,.0f}")
    long_short = {
        "Optimiser at 3% that knows all costs": months_of(large, "calm"),
        "Optimiser at 3% that ignores costs": months_of(large, "calm-blind"),
        "Banded rule that knows spreads only": months_of(small, "chosen", aum),
        "Banded rule that knows all costs": months_of(large, "chosen"),
        "Optimiser at 10% that knows all costs": months_of(large, "bold"),
        "Optimiser at 10% that ignores costs": months_of(large, "bold-blind"),
        "Deciles": months_of(large, "long_short").filter("microcaps"),
    }
    compare("Long-short, a year", "Sharpe ratio", long_short)
    market = large.forecasts.group_by("month").agg(pl.col("realized").fill_null(0).mean())
    long_only = {
        "Optimiser that knows all costs": months_of(large, "core"),
        "Optimiser that ignores costs": months_of(large, "core-blind"),
        "Top decile": months_of(large, "long_only").filter("microcaps"),
    }
    title = "Long-only at a tracking error of 4%, a year, over the equal-weighted market"
    compare(title, "Information ratio", long_only, market.sort("month")["realized"].to_numpy())
